"""Where a YOLO data set keeps its class names and images: Ultralytics' YAML and darknet's files."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from mmdg.datasets.images import list_images
from mmdg.datasets.limits import MAX_YAML_BYTES, read_lines, read_text
from mmdg.errors import MmdgError

from .paths import first_existing, spellings

_VALIDATION = ("val", "valid", "validation")


def read_settings(file: Path, split: str) -> dict[str, Any]:
    """The keys of a data.yaml, also where ``file`` is darknet's obj.data or a bare list of names."""
    if file.suffix.lower() == ".data":
        pairs = (line.partition("=") for line in read_lines(file, MAX_YAML_BYTES))
        return {key.strip(): value.strip() for key, _, value in pairs}
    if file.suffix.lower() in (".names", ".txt"):
        places = [f"{split}.txt", f"obj_{split}_data", f"images/{split}", f"{split}/images"]
        return {"names": file.name, split: next((p for p in places if (file.parent / p).exists()), split)}
    try:
        # BaseLoader obeys no tags, merges nothing, and leaves names such as `no` and `007` as text.
        settings = yaml.load(read_text(file, MAX_YAML_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        raise MmdgError(f"{file}: not valid YAML. Mend this:\n{error}") from error
    if not isinstance(settings, dict):
        raise MmdgError(f"{file}: expected keys such as `train` and `names`. Give the data set's data.yaml.")
    return {key: value for key, value in settings.items() if value not in ("", "~", "null")}


def _texts(file: Path, key: str, value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not values or not all(isinstance(each, str) for each in values):
        raise MmdgError(f"{file}: `{key}` is missing, or is not a text or a list of texts. Mend it.")
    return values


def class_names(file: Path, settings: dict[str, Any]) -> dict[int, str]:
    names = settings.get("names")
    if isinstance(names, dict):
        if not all(key.isdecimal() and len(key) < 10 for key in names):
            raise MmdgError(f"{file}: the keys of `names` must be class numbers, as in `0: person`.")
        return dict(sorted(zip(map(int, names), _texts(file, "names", list(names.values())), strict=True)))
    if isinstance(names, str):
        listed = first_existing(_places([file.parent], names))
        if listed is None:
            raise MmdgError(f'{file}: `names` is "{names}", which is no file. Write a list: [car, person].')
        names = read_lines(listed, MAX_YAML_BYTES)
    names = _texts(file, "names", names)
    count = settings.get("nc", settings.get("classes"))
    if isinstance(count, str) and count.isdecimal() and count.lstrip("0") != str(len(names)):
        raise MmdgError(f"{file}: it counts {count} classes but names {len(names)}. Make them agree.")
    return dict(enumerate(names))


def _places(folders: list[Path], written: str) -> Iterator[Path]:
    # Roboflow writes ../train/images for train/images, and darknet runs one folder above its data/.
    name = written.replace("\\", "/")
    for variant in dict.fromkeys([name, name.removeprefix("../"), name.removeprefix("data/")]):
        for folder in folders:
            yield from spellings(folder, variant)


def _root(file: Path, settings: dict[str, Any]) -> Path:
    """`path` starts from a folder that only Ultralytics' settings know, and often from another machine's."""
    here, path = file.parent, _texts(file, "path", settings.get("path", "."))[0]
    folders = [here, here / "datasets", here.absolute().parent]
    return first_existing(place for folder in folders for place in spellings(folder, path)) or here


def split_images(file: Path, settings: dict[str, Any], split: str) -> tuple[Path, list[Path]]:
    """The data set's root, and the images of the split."""
    keys = [key for key in (split, *(_VALIDATION if split in _VALIDATION else ())) if key in settings]
    if not keys:
        others = ", ".join(key for key in ("train", *_VALIDATION, "test") if key in settings) or "none"
        raise MmdgError(f'{file}: there is no split "{split}". Add it, or choose another ({others}).')
    root, images = _root(file, settings), []
    for entry in dict.fromkeys(_texts(file, keys[0], settings[keys[0]])):
        place = first_existing(_places([root], entry))
        if place is None:
            raise MmdgError(f'{file}: `{keys[0]}` is "{entry}", which is not in {root}. Correct the path.')
        if place.is_dir():
            images += list_images(place)
        else:
            for line in read_lines(place):
                images.append(first_existing(_places([place.parent, root], line)) or place.parent / line)
    # Wide enough for images that lie outside, so that their relative paths do not depend on the machine.
    folders = {root, *(image.parent for image in images)}
    return Path(os.path.commonpath([os.path.abspath(folder) for folder in folders])), images  # noqa: PTH100
