"""YOLO's rows of normalised boxes, one file an image."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmdet.registry import DATASETS

from mmdg.datasets.dataset import DomainDataset
from mmdg.datasets.limits import MAX_IMAGE_LABEL_BYTES, read_text
from mmdg.datasets.record import Box, Listing, Record
from mmdg.errors import MmdgError

from .paths import first_existing
from .yolo_layout import class_names, read_settings, split_images


@DATASETS.register_module()
class YoloDomain(DomainDataset):
    """One split of a YOLO data set. ``data_yaml`` may also be darknet's obj.data or a list of names."""

    def __init__(self, data_yaml: str | Path, split: str, **common: Any) -> None:
        self.split = split
        super().__init__(data_yaml, dict(split=split), **common)

    def read(self) -> Listing:
        settings = read_settings(self.location, self.split)
        root, images = split_images(self.location, settings, self.split)
        if not self.labelled:
            return Listing(root, [Record(path) for path in images])
        names = class_names(self.location, settings)
        return Listing(root, yolo_records(images, names, "kpt_shape" in settings), list(names.values()))


def yolo_records(images: Sequence[Path], names: Mapping[int, str], keypoints: bool = False) -> list[Record]:
    """Each image with the rows of its label file. An image without objects need not have one."""
    files = [first_existing(_label_files(image)) for image in images]
    if images and not any(files):
        raise MmdgError(
            f"{images[0].parent}: no image has a label file, such as {next(_label_files(images[0]))}. "
            "Put the labels there, or set `labelled=False`."
        )
    return [
        Record(image, _boxes(file, names, keypoints) if file else (), file, normalised=True)
        for image, file in zip(images, files, strict=True)
    ]


def _label_files(image: Path) -> Iterator[Path]:
    """In labels/ in place of the innermost images/, or else beside the image."""
    parts = image.absolute().parts[:-1]
    depths = [depth for depth, part in enumerate(parts) if part.lower() in ("images", "jpegimages")]
    mirrored = [Path(*parts[:depth], "labels", *parts[depth + 1 :]) for depth in depths[-1:]]
    return (folder / (image.stem + end) for folder in [*mirrored, image.parent] for end in (".txt", ".TXT"))


def _boxes(file: Path, names: Mapping[int, str], keypoints: bool) -> list[Box]:
    boxes = []
    for number, line in enumerate(read_text(file, MAX_IMAGE_LABEL_BYTES).splitlines(), 1):
        try:
            if fields := line.partition("#")[0].split():
                boxes.append(_box(fields[:5] if keypoints else fields, names))
        except ValueError as error:
            raise MmdgError(
                f"{file}, line {number}: {error}. A row is `class x_centre y_centre width height` or "
                "`class x1 y1 x2 y2 x3 y3 ...`, with coordinates from 0 to 1."
            ) from error
    return boxes


def _box(fields: list[str], names: Mapping[int, str]) -> Box:
    index, *values = map(float, fields)
    if index not in names:
        raise ValueError(f"class {fields[0]} is not among the {len(names)} names, which count from 0")
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"it has {len(fields)} values")
    if max(values) > 2:  # a box may overhang the frame, but not by this much
        raise ValueError(f"{max(values):g} looks like pixels")
    if len(values) == 4:
        x, y, width, height = values
        return Box(names[int(index)], (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    xs, ys = values[::2], values[1::2]
    return Box(names[int(index)], (min(xs), min(ys), max(xs), max(ys)))
