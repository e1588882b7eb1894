"""The picked images as a COCO set, and in the forms that CVAT and Label Studio take."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import cv2

from ...datasets.images import image_format, is_ordinary, read_image
from ...files import naming_full_disk, write_json
from ..predict.labels import Labels, write_bytes, write_coco, xml_text

_SUFFIXES = dict(JPEG=".jpg", PNG=".png")
_LONGEST_NAME = 150
_ABOUT = dict(train="Model-labelled by mmdg pick, to be corrected", test="Drawn at random, to be labelled")


def write_set(out: Path, root: Path, splits: Mapping[str, Sequence[Labels]], classes: Sequence[str]) -> None:
    """The labels name their images within ``root``."""
    taken: set[str] = set()
    for split, originals in splits.items():
        images = [_copied(root, image, out / "images" / split, taken).clipped() for image in originals]
        write_coco(
            out / "annotations" / f"instances_{split}.json", partial(iter, images), classes, _ABOUT[split]
        )
        write_json(out / "label_studio" / f"{split}.json", [_task(image, split, classes) for image in images])
    write_bytes(out / "label_studio" / "interface.xml", _interface(classes))
    with naming_full_disk(out), zipfile.ZipFile(out / "cvat.zip", "w") as archive:
        for file in sorted([*out.glob("annotations/*"), *out.glob("images/*/*")]):
            archive.write(file, file.relative_to(out))


def _copied(root: Path, image: Labels, folder: Path, taken: set[str]) -> Labels:
    """Under a plain name of its own. A file that tools may show in different ways becomes an upright PNG."""
    path, stem = root / image.name, re.sub(r"[^\w-]", "_", image.name.rpartition(".")[0], flags=re.ASCII)
    stem = stem[-_LONGEST_NAME:]
    while stem.lower() in taken:
        stem += f"_{len(taken)}"
    taken.add(stem.lower())
    suffix = _SUFFIXES.get(image_format(path)) if is_ordinary(path) else None
    content = path.read_bytes() if suffix else cv2.imencode(".png", read_image(path))[1].tobytes()
    write_bytes(file := folder / f"{stem}{suffix or '.png'}", content)
    return image._replace(name=file.name)


def _task(image: Labels, split: str, classes: Sequence[str]) -> dict:
    """Label Studio's own converter from COCO would drop the images without a box."""
    regions = []
    for number, (x1, y1, x2, y2, _, label) in enumerate(image.rows):
        across, down = 100 / image.width, 100 / image.height
        box = dict(x=x1 * across, y=y1 * down, width=(x2 - x1) * across, height=(y2 - y1) * down, rotation=0)
        region = dict(id=f"box{number}", type="rectanglelabels", from_name="label", to_name="image")
        size = dict(original_width=image.width, original_height=image.height, image_rotation=0)
        regions.append(region | size | dict(value=box | dict(rectanglelabels=[xml_text(classes[label])])))
    data = dict(image=f"/data/local-files/?d=images/{split}/{image.name}")
    return dict(data=data, predictions=[dict(model_version="mmdg pick", result=regions)] if regions else [])


def _interface(classes: Sequence[str]) -> bytes:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image", zoom="true")
    labels = ElementTree.SubElement(view, "RectangleLabels", name="label", toName="image")
    for name in dict.fromkeys(classes):
        ElementTree.SubElement(labels, "Label", value=xml_text(name))
    ElementTree.indent(view)
    return ElementTree.tostring(view, "utf-8") + b"\n"
