"""COCO's JSON."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from mmdet.registry import DATASETS

from mmdg.datasets.dataset import DomainDataset
from mmdg.datasets.limits import MAX_DATASET_FILE_BYTES, read_text
from mmdg.datasets.record import Box, Listing, Record, stated_size
from mmdg.errors import MmdgError

from .paths import first_existing, spellings

T = TypeVar("T")


@DATASETS.register_module()
class CocoDomain(DomainDataset):
    """The images that ``ann_file`` lists. They lie in ``images``, or in a usual place near the file."""

    def __init__(self, ann_file: str | Path, images: str | Path | None = None, **common: Any) -> None:
        self.images = None if images is None else Path(images).expanduser()
        super().__init__(ann_file, **common)

    def read(self) -> Listing:
        file = self.location
        content = _load(file)
        names = _parse(file, content, "images", lambda image: image["file_name"].strip())
        root = self.images or _image_folder(file, names)
        paths = [first_existing(spellings(root, name)) or root / name for name in names]
        if not self.labelled:
            return Listing(root, [Record(path) for path in paths])

        categories = _by_id(file, content, "categories", lambda category: str(category["name"]))
        images = _by_id(file, content, "images", _id_and_size)
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise MmdgError(
                f"{file}: two images have the file_name {repeated[0]}. Merge them, or rename one."
            )
        boxes = defaultdict(list)
        for image_id, box in _parse(file, content, "annotations", lambda entry: _box(entry, categories)):
            boxes[image_id].append(box)
        records = [
            Record(path, boxes.pop(key, ()), file, size, image_id=image_id)
            for path, (key, (image_id, size)) in zip(paths, images.items(), strict=True)
        ]
        # By id, as pycocotools orders them. Among whole numbers, the shorter is the smaller.
        classes = [categories[key] for key in sorted(categories, key=lambda key: (len(key), key))]
        return Listing(root, records, classes, [f"{file}: image_id {key}" for key in boxes])


def _without_mask(entry: dict) -> dict:
    entry.pop("segmentation", None)  # most of a large file; dropped while parsing, it never fills memory
    return entry


def _load(file: Path) -> Any:
    try:
        return json.loads(read_text(file, MAX_DATASET_FILE_BYTES), object_hook=_without_mask)
    except (ValueError, RecursionError) as error:
        raise MmdgError(f"{file}: not valid JSON: {error}. Mend it or export it again.") from error


def _parse(file: Path, content: Any, section: str, parse: Callable[[Any], T]) -> list[T]:
    if not isinstance(content, dict) or not isinstance(content.get(section), list):
        fix = "Give a COCO annotation file" if section == "images" else "Without labels, set `labelled=False`"
        raise MmdgError(f'{file}: there is no "{section}" list. {fix}.')
    parsed = []
    try:
        for entry in content[section]:
            parsed.append(parse(entry))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        causes = {KeyError: f"it has no {error}", ValueError: str(error)}
        cause = causes.get(type(error), "a value is null or of the wrong type")
        raise MmdgError(f"{file}: {section}[{len(parsed)}] is not valid COCO: {cause}. Mend it.") from error
    return parsed


def _key(identifier: Any) -> str:
    """Exports mix 1, 1.0 and "1"."""
    return str(int(identifier) if isinstance(identifier, float) and identifier.is_integer() else identifier)


def _by_id(file: Path, content: Any, section: str, parse: Callable[[Any], T]) -> dict[str, T]:
    table: dict[str, T] = {}
    for key, value in _parse(file, content, section, lambda entry: (_key(entry["id"]), parse(entry))):
        if key in table:
            raise MmdgError(f"{file}: two {section} have the id {key}. Give each its own.")
        table[key] = value
    return table


def _id_and_size(image: dict) -> tuple[int | str, tuple[int, int] | None]:
    return image["id"], stated_size(image.get("width"), image.get("height"))


def _box(entry: dict, categories: dict[str, str]) -> tuple[str, Box]:
    if (category := _key(entry["category_id"])) not in categories:
        raise ValueError(f'category_id {category} is not among the "categories"')
    if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4:
        raise ValueError('"bbox" must be [x, y, width, height]')
    x, y, width, height = map(float, entry["bbox"])
    difficult, crowd = (bool(int(entry.get(flag) or 0)) for flag in ("ignore", "iscrowd"))
    area = float(entry.get("area") or 0)  # exports without masks often write 0
    corners = (x, y, x + width, y + height)
    return _key(entry["image_id"]), Box(categories[category], corners, difficult, crowd, area or None)


def _image_folder(file: Path, names: list[str]) -> Path:
    """The first of the usual places that holds one of the first images."""
    here, split = file.parent, file.stem.removeprefix("instances_")
    above = here.absolute().parent
    own = [here / "images" / split, here / split, here / "images", here / "data", here]
    for folder in [*own, above / "images" / split, above / split, above / "images", above]:
        if not names or first_existing(path for name in names[:20] for path in spellings(folder, name)):
            return folder
    raise MmdgError(f'{file}: cannot find its images, such as "{names[0]}". Set `images` to their folder.')
