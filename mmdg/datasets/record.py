"""What every reader produces. Nothing after this knows the format."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

Corners = tuple[float, float, float, float]  # x1, y1, x2, y2; the first pixel spans 0 to 1


class Box(NamedTuple):
    name: str  # of the class, as the data set spells it
    corners: Corners
    difficult: bool = False
    crowd: bool = False
    area: float | None = None


class Record(NamedTuple):
    """One image and its labels, as the annotation gives them."""

    path: Path
    boxes: Sequence[Box] = ()
    label_file: Path | None = None
    stated_size: tuple[int, int] | None = None  # the width and height that the annotation claims
    normalised: bool = False  # corners are shares of the width and height, not pixels
    image_id: int | str | None = None


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """The size in an annotation. Tools that do not know it write 0, a word or nothing."""
    try:
        size = round(float(width)), round(float(height))
    except (TypeError, ValueError, OverflowError):
        return None
    return size if min(size) > 0 else None


@dataclass
class Listing:
    """A whole data set."""

    root: Path
    records: list[Record]
    classes: Sequence[str] | None = None  # None where the format declares none
    labels_without_image: Sequence[str] = ()

    def relative_path(self, record: Record) -> str:
        """Where the image lies below the root. Copies are written there, so it never leads upward."""
        path, root = (Path(os.path.abspath(each)) for each in (record.path, self.root))  # noqa: PTH100
        inside = path.parts[: len(root.parts)] == root.parts
        return "/".join(path.parts[len(root.parts) if inside else 1 :])
