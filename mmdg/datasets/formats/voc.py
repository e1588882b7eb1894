"""PASCAL VOC's XML, one file an image."""

import re
import unicodedata
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree
from mmdet.registry import DATASETS

from mmdg.datasets.dataset import DomainDataset
from mmdg.datasets.images import IMAGE_SUFFIXES, list_files, list_images
from mmdg.datasets.limits import MAX_IMAGE_LABEL_BYTES, read_limited, read_lines
from mmdg.datasets.record import Box, Listing, Record, stated_size
from mmdg.errors import MmdgError

from .paths import first_existing, spellings

_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


@DATASETS.register_module()
class VocDomain(DomainDataset):
    """The images in ``root`` that ``ImageSets/Main/<split>.txt`` lists, or all of them."""

    def __init__(self, root: str | Path, split: str | None = None, **common: Any) -> None:
        self.split = split
        super().__init__(root, {} if split is None else dict(split=split), **common)

    def read(self) -> Listing:
        return read_voc(self.location, self.split, self.labelled)


def read_voc(root: Path, split: str | None, labelled: bool) -> Listing:
    images = first_existing([root / "JPEGImages", root / "images"]) or root
    labels = first_existing([root / "Annotations", root / "annotations"]) or images
    found = _by_id(list_images(images), images)
    ids = list(found) if split is None else _split_ids(root, split, found)
    paths = [found.get(name) or images / f"{name}.jpg" for name in ids]
    if not labelled:
        return Listing(root, [Record(path) for path in paths])
    if split is not None:  # Annotations/ may hold dummy labels for other images
        return Listing(root, [_record(p, _xml_of(labels, name)) for name, p in zip(ids, paths, strict=True)])

    files = _by_id(list_files(labels, (".xml",)), labels)
    if found and not found.keys() & files.keys():
        raise MmdgError(
            f"{labels}: no XML file is named after an image in {images}. "
            "Check `root`, or set `labelled=False`."
        )
    records = [
        _record(path, files.pop(name)) if name in files else Record(path) for name, path in found.items()
    ]
    return Listing(root, records, labels_without_image=[str(file) for file in files.values()])


def _by_id(paths: list[Path], folder: Path) -> dict[str, Path]:
    table: dict[str, Path] = {}
    for path in paths:
        name = unicodedata.normalize("NFC", path.relative_to(folder).as_posix().rpartition(".")[0])
        if table.setdefault(name, path) is not path:
            raise MmdgError(f"{table[name]} and {path} share a name, which must be one image's. Rename one.")
    return table


def _split_ids(root: Path, split: str, images: dict[str, Path]) -> list[str]:
    file = root / "ImageSets" / "Main" / f"{split}.txt"
    if not file.is_file():
        others = ", ".join(sorted(path.stem for path in file.parent.glob("[!.]*.txt"))) or "none"
        raise MmdgError(f"{file}: no such split. Choose another ({others}), or leave `split` out.")
    ids = []
    for line in read_lines(file):
        name = unicodedata.normalize("NFC", line).replace("\\", "/")
        if name not in images:  # the lists of single classes end in a flag, and some tools write the suffix
            name = re.sub(r"\s(-1|0|1)$", "", name).rstrip()
            name = name.rpartition(".")[0] if name.lower().endswith(IMAGE_SUFFIXES) else name
        ids.append(name)
    return ids


def _xml_of(labels: Path, name: str) -> Path:
    candidates = [path for suffix in ("xml", "XML") for path in spellings(labels, f"{name}.{suffix}")]
    if file := first_existing(candidates):
        return file
    raise MmdgError(
        f"{candidates[0]}: missing, though the split lists it. Restore it, or set `labelled=False`."
    )


def _record(image: Path, file: Path) -> Record:
    try:
        # As bytes, since XML declares its own encoding.
        tree = ElementTree.fromstring(read_limited(file, MAX_IMAGE_LABEL_BYTES).lstrip())
        if tree.tag.rpartition("}")[2].lower() != "annotation":
            raise ValueError(f"its root is <{tree.tag}>, not <annotation>")
        # Direct children only: the boxes of <part> lie deeper.
        objects = tree.findall("{*}object") + tree.findall("{*}objects/{*}object")
        boxes = [_box(element, number) for number, element in enumerate(objects, 1)]
    except DefusedXmlException as error:
        raise MmdgError(f"{file}: XML entities are not read. Remove the DOCTYPE.") from error
    except (ParseError, ValueError, LookupError) as error:
        raise MmdgError(f"{file}: not a valid VOC file: {error}. Mend it or export it again.") from error
    size = stated_size(tree.findtext("{*}size/{*}width"), tree.findtext("{*}size/{*}height"))
    return Record(image, boxes, file, size)


def _box(element: Element, number: int) -> Box:
    def text(*tags: str) -> str:
        if value := element.findtext("/".join("{*}" + tag for tag in tags), "").strip():
            return value
        raise ValueError(f"object {number} has no <{'><'.join(tags)}>")

    x1, y1, x2, y2 = (float(text("bndbox", tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
    if x2 > x1 and y2 > y1:  # pixels count from 1 and the last is included; an empty box stays empty
        x1, y1 = x1 - 1, y1 - 1
    difficult = element.findtext("{*}difficult", "").strip()
    if difficult.lower() not in _FLAGS:
        raise ValueError(f'<difficult> of object {number} is "{difficult}", not 0 or 1')
    return Box(text("name"), (x1, y1, x2, y2), _FLAGS[difficult.lower()])
