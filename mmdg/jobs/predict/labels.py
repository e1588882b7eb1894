"""A model's boxes as COCO, YOLO and VOC files, and as pictures."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np

from ...datasets.drawing import draw_boxes
from ...files import atomic_write, naming_full_disk
from ...predictor import Prediction


class Labels(NamedTuple):
    """Of one upright image."""

    name: str
    width: int
    height: int
    rows: list[list]
    """Four corners, a score and a label, the best first."""

    @classmethod
    def of(cls, name: str, prediction: Prediction, threshold: float) -> "Labels":
        found, (height, width) = prediction.found.by_falling_score(), prediction.pixels.shape[:2]
        rows = [
            [*(round(value, 3) for value in box), round(score, 6), label]
            for box, score, label in zip(
                found.boxes.tolist(), found.scores.tolist(), found.labels.tolist(), strict=True
            )
            if score >= threshold
        ]
        return cls(name, width, height, rows)

    def clipped(self) -> "Labels":
        """A DETR's boxes may overhang the image. Those under a pixel wide or high are left out."""
        rows = [[*np.clip(row[:4], 0, [self.width, self.height] * 2).tolist(), *row[4:]] for row in self.rows]
        return self._replace(rows=[row for row in rows if min(row[2] - row[0], row[3] - row[1]) >= 1])


def write_coco(
    file: Path, images: Callable[[], Iterable[Labels]], classes: Sequence[str], about: str
) -> None:
    """It goes through ``images`` twice, and holds one at a time. Ids count from 1, as CVAT needs."""
    ids = {name: number for number, name in reversed(list(enumerate(classes, 1)))}  # DETR repeats "N/A"

    def entries() -> Iterator[dict]:
        for number, image in enumerate(images(), 1):
            name = f"./{image.name}" if image.name[0].isspace() else image.name  # readers strip names
            yield dict(id=number, file_name=name, width=image.width, height=image.height)

    def annotations() -> Iterator[dict]:
        rows = ((number, row) for number, image in enumerate(images(), 1) for row in image.rows)
        for own, (number, (x1, y1, x2, y2, score, label)) in enumerate(rows, 1):
            box = [x1, y1, round(x2 - x1, 3), round(y2 - y1, 3)]
            shape = dict(bbox=box, area=round(box[2] * box[3], 3), iscrowd=0, segmentation=[])
            yield dict(id=own, image_id=number, category_id=ids[classes[label]], score=score, **shape)

    categories = (dict(id=ids[name], name=name) for name in dict.fromkeys(classes))
    with atomic_write(file) as partial, partial.open("w", encoding="ascii") as stream:
        stream.write(f'{{"info": {json.dumps(dict(description=about))}, "licenses": []')
        for key, values in dict(categories=categories, images=entries(), annotations=annotations()).items():
            stream.write(f',\n"{key}": [')
            stream.writelines(f"{',' * bool(place)}\n{json.dumps(each)}" for place, each in enumerate(values))
            stream.write("]")
        stream.write("}\n")


def yolo_text(image: Labels) -> bytes:
    lines = []
    for x1, y1, x2, y2, _, label in image.clipped().rows:
        shares = np.divide([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1], [image.width, image.height] * 2)
        lines.append(f"{label} {' '.join(f'{share:.6f}' for share in shares)}\n")
    return "".join(lines).encode()


def yolo_names(classes: Sequence[str]) -> str:
    return "".join(f"{' '.join(name.split())}\n" for name in classes)


def voc_text(image: Labels, classes: Sequence[str]) -> bytes:
    """In whole pixels, which count from 1."""
    root = ElementTree.Element("annotation")
    _add(root, filename=Path(image.name).name, size=dict(width=image.width, height=image.height, depth=3))
    for x1, y1, x2, y2, score, label in image.clipped().rows:
        box = dict(xmin=int(x1 + 0.5) + 1, ymin=int(y1 + 0.5) + 1, xmax=int(x2 + 0.5), ymax=int(y2 + 0.5))
        _add(root, object=dict(name=classes[label], truncated=0, difficult=0, score=score, bndbox=box))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8") + b"\n"


def xml_text(value: object) -> str:
    """XML has no way to write control characters, or a file name's stray bytes."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", str(value))


def _add(parent: ElementTree.Element, **children: object) -> None:
    for tag, value in children.items():
        child = ElementTree.SubElement(parent, tag)
        if isinstance(value, dict):
            _add(child, **value)
        else:
            child.text = xml_text(value)


def picture(pixels: np.ndarray, image: Labels, classes: Sequence[str]) -> bytes:
    rows = np.reshape(image.rows, (-1, 6))
    return jpeg(draw_boxes(pixels, rows[:, :4], rows[:, 5], classes, rows[:, 4]))


def jpeg(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", pixels)[1].tobytes()


def write_bytes(file: Path, content: bytes) -> None:
    """Not atomic: it is for files that count only once something else records them."""
    with naming_full_disk(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
