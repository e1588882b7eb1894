"""The images of a folder, a file or a video, each with a name of its own."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...datasets.formats.paths import inside, is_image
from ...datasets.images import list_images
from ...datasets.video import VIDEO_SUFFIXES, frame_count, frame_name, is_video, read_frames
from ...errors import MmdgError
from ...predictor import Image


class Item(NamedTuple):
    name: str
    """Its path within the folder."""
    stamp: str
    """Changes with its file."""


class Files:
    """A folder at any depth, or one image."""

    def __init__(self, path: Path) -> None:
        if not (path.is_dir() or (path.is_file() and is_image(path))):
            raise MmdgError(
                f"{path} is neither a folder, an image nor a video ({', '.join(VIDEO_SUFFIXES)}). "
                "Are the arguments in the right order?"
            )
        self.root, found = (path, list_images(path)) if path.is_dir() else (path.parent, [path])
        if not found:
            raise MmdgError(f"{path} holds no images. Check the path, or name one video.")
        self.items = [Item(file.relative_to(self.root).as_posix(), _stamp(file)) for file in found]
        self.expected = len(found)
        stems = Counter(_stem(item.name).casefold() for item in self.items)
        self._taken = {stem for stem, count in stems.items() if count > 1} | {"classes"}

    def read(self, wanted: Callable[[int, Item], bool]) -> Iterator[tuple[Item, Image]]:
        return ((item, self.root / item.name) for place, item in enumerate(self.items) if wanted(place, item))

    def stem(self, name: str) -> str:
        """For its label file. The suffix stays where two files would otherwise share one."""
        return name if _stem(name).casefold() in self._taken else _stem(name)


class Frames:
    """Each ``every``-th frame. ``items`` is complete only once they have been read."""

    def __init__(self, path: Path, every: int) -> None:
        self.path, self.every, self.items = path, every, list[Item]()
        self.expected = -(-frame_count(path) // every)

    def read(self, wanted: Callable[[int, Item], bool]) -> Iterator[tuple[Item, Image]]:
        stamp = _stamp(self.path)

        def is_wanted(number: int) -> bool:
            if number % self.every:
                return False
            self.items.append(Item(f"{frame_name(self.path, number)}.jpg", stamp))
            return wanted(len(self.items) - 1, self.items[-1])

        return ((self.items[-1], pixels) for _, pixels in read_frames(self.path, is_wanted))

    def stem(self, name: str) -> str:
        return _stem(name)


def open_inputs(path: Path, out: Path, every: int = 1) -> Files | Frames:
    if path.is_dir() and inside(out, path):
        raise MmdgError(
            f"--out: {out} is inside {path}. mmdg writes nothing into data folders: choose one outside."
        )
    return Frames(path, every) if is_video(path) else Files(path)


def require_empty(out: Path) -> None:
    if out.is_file() or any(out.glob("[!.]*")):
        raise MmdgError(f"--out: {out} is in use. Choose a new or empty folder.")


def _stem(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(""))


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:  # such as a broken link, which is reported when it is read
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"
