"""A video as a domain without labels."""

import hashlib
import json
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
from filelock import FileLock
from mmdet.registry import DATASETS
from rich.console import Console
from rich.markup import escape

from mmdg.datasets.cache import cache_folder
from mmdg.datasets.dataset import DomainDataset
from mmdg.datasets.record import Listing, Record
from mmdg.datasets.video import frame_name, is_video, sample_frames
from mmdg.errors import MmdgError
from mmdg.files import atomic_write, write_json

_END = 1 << 20  # bytes at either end of the file, which with its size tell it from another
_MOST_BYTES = 4 << 30  # of all videos' frames
_IN_USE = 7 * 24 * 3600  # seconds since they were opened, in which a run may still be reading them
_QUALITY = (cv2.IMWRITE_JPEG_QUALITY, 95)


@DATASETS.register_module()
class VideoDomain(DomainDataset):
    """At most ``frames`` frames of the video ``root``, spread evenly, and without near-equal ones.

    They are kept as files in mmdg's cache, and are written again if any is gone.
    """

    def __init__(self, root: str | Path, frames: int = 500, labelled: bool = False, **common: Any) -> None:
        if labelled or frames < 1:
            raise MmdgError(f"{root}: a video has no labels, and `frames` is 1 or more.")
        self.frames = frames
        super().__init__(root, labelled=False, **common)

    def read(self) -> Listing:
        if not is_video(self.location):
            raise MmdgError(f"{self.location}: no such video file. Check the path.")
        folder = cache_folder("frames") / f"{_identity(self.location)}-{self.frames}"
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):  # every rank asks
            names = _kept(folder) or self._write(folder)
            with suppress(OSError):  # as in another user's cache
                (folder / "frames.json").touch()
        return Listing(folder, [Record(folder / name) for name in names])

    def _write(self, folder: Path) -> list[str]:
        names = []
        with Console(stderr=True).status(escape(f"Sampling the frames of {self.location.name}")):
            for number, pixels in sample_frames(self.location, self.frames):
                names.append(f"{frame_name(self.location, number)}.jpg")
                with atomic_write(folder / names[-1]) as partial:
                    partial.write_bytes(cv2.imencode(".jpg", pixels, _QUALITY)[1].tobytes())
        write_json(folder / "frames.json", names)
        with suppress(OSError):  # another process is making room too
            _make_room(folder.parent)
        return names


def _kept(folder: Path) -> list[str]:
    names = json.loads(listing.read_bytes()) if (listing := folder / "frames.json").is_file() else []
    return names if all((folder / name).is_file() for name in names) else []


def _make_room(cache: Path) -> None:
    """Past the bound, the videos that were opened longest ago lose their frames."""
    opened = sorted(
        ((file.stat().st_mtime, file.parent) for file in cache.glob("*/frames.json")), reverse=True
    )
    total = 0
    for when, folder in opened:
        total += sum(file.stat().st_size for file in folder.iterdir())
        if total > _MOST_BYTES and when < time.time() - _IN_USE:
            shutil.rmtree(folder)


def _identity(video: Path) -> str:
    size = video.stat().st_size
    with video.open("rb") as file:
        head = file.read(_END)
        file.seek(max(size - _END, 0))
        return hashlib.sha256(ascii([video.name, size]).encode() + head + file.read()).hexdigest()[:24]
