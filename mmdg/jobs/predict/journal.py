"""What has been predicted into a folder. Each process appends to a file of its own, a line for an image."""

import json
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import FileLock

from ...errors import MmdgError
from ...files import file_digest, naming_full_disk, write_json, write_text
from ..adapt.folder import digest
from .inputs import Item, require_empty
from .labels import Labels, write_bytes, write_coco

FORMAT = 1


class Entry(NamedTuple):
    file: Path
    offset: int
    boxes: int
    fault: str | None
    """Why the image could not be read."""


class Journal:
    """``command`` is what the result depends on. A folder that another command began is refused."""

    def __init__(self, out: Path, command: Mapping[str, object]) -> None:
        self.out, self.folder = out, out / ".predict"
        self.edited: list[Path] = []
        """Where the label files now lie that had been edited, and had to make way."""
        self._own, record = self.folder / f"{uuid.uuid4().hex}.jsonl", self.folder / "command.json"
        try:
            require_empty(out)
        except MmdgError:
            if not self.folder.is_dir():  # asked last, since another rank may be ahead
                raise
        self.folder.mkdir(parents=True, exist_ok=True)
        self.lock = FileLock(self.folder / "lock")
        values = {"mmdg's version": FORMAT, **command}
        with self.lock:
            if not record.is_file():
                write_json(record, values)
            earlier = json.loads(record.read_bytes())
        if changed := [key for key in values if earlier.get(key) != values[key]]:
            raise MmdgError(
                f"--out: {out} holds predictions that differ in {', '.join(changed)}. Run their own command "
                "to go on with them, or choose another --out."
            )

    def add(self, item: Item, result: Labels | Exception) -> None:
        line = json.dumps([*item, result if isinstance(result, Labels) else str(result)])
        with naming_full_disk(self._own), self._own.open("a", encoding="ascii") as stream:
            stream.write(line + "\n")

    def entries(self) -> dict[Item, Entry]:
        """Of all processes, past and present. Boxes go before a fault."""
        found: dict[Item, Entry] = {}
        for file in sorted(self.folder.glob("*.jsonl")):
            with file.open("rb") as stream:
                offset = 0
                for line in stream:
                    with suppress(ValueError):  # a killed process leaves half a line
                        name, stamp, result = json.loads(line)
                        if isinstance(result, str):
                            found.setdefault(Item(name, stamp), Entry(file, offset, 0, result))
                        else:
                            found[Item(name, stamp)] = Entry(file, offset, len(Labels(*result).rows), None)
                    offset += len(line)
        return found

    @cached_property
    def _versions(self) -> dict[str, list[Entry]]:
        found = defaultdict[str, list[Entry]](list)
        for item, entry in self.entries().items():
            found[item.name] += [] if entry.fault else [entry]
        return found

    def write_labels(self, file: Path, labels: Labels, text: Callable[[Labels], bytes]) -> None:
        """One image's file. An image that has changed has one already."""
        content = text(labels)
        if file.is_file():
            own = [content, *map(text, _labels(self._versions[labels.name]))]
            if file.read_bytes() not in own:
                self._set_aside(file)
        write_bytes(file, content)

    def write_coco(self, file: Path, entries: Sequence[Entry], classes: Sequence[str]) -> None:
        """Unless the file is of just these entries: its boxes may have been corrected since."""
        mark, state = self.folder / "written", digest((each.file.name, each.offset) for each in entries)
        written, _, content = (mark.read_text(encoding="ascii") if mark.is_file() else "").partition(" ")
        if file.is_file() and written == state:
            return
        if file.is_file() and file_digest(file).hex() != content:
            self._set_aside(file)
        write_coco(file, lambda: _labels(entries), classes, "Model-labelled by mmdg predict")
        write_text(mark, f"{state} {file_digest(file).hex()}")

    def _set_aside(self, file: Path) -> None:
        places = (self.out / "edited" / str(number) / file.relative_to(self.out) for number in count(1))
        place = next(each for each in places if not each.exists())
        place.parent.mkdir(parents=True, exist_ok=True)
        self.edited.append(file.replace(place))


def _labels(entries: Iterable[Entry]) -> Iterator[Labels]:
    with ExitStack() as stack:
        streams: dict[Path, BinaryIO] = {}
        for file, offset, *_ in entries:
            if file not in streams:
                streams[file] = stack.enter_context(file.open("rb"))
            streams[file].seek(offset)
            yield Labels(*json.loads(streams[file].readline())[2])
