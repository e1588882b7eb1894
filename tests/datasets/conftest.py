import json
from pathlib import Path
from typing import NamedTuple

import pytest
from mmdet.registry import DATASETS
from PIL import Image

import mmdg.datasets.benchmarks
import mmdg.datasets.formats  # noqa: F401


class Picture(NamedTuple):
    name: str
    boxes: list = ()  # of (class, x1, y1, x2, y2), in pixels from 0
    size: tuple = (40, 20)  # as stored
    stated: tuple | None = None
    orientation: int | None = None


class Tree:
    """Writes small data sets below one folder, and builds them from the registry."""

    Picture = Picture

    def __init__(self, root):
        self.root = root

    def text(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def image(self, name, size=(40, 20), orientation=None):
        exif = Image.Exif()
        if orientation:
            exif[0x112] = orientation
        path = self.text(name, b"")
        Image.new("RGB", size).save(path, exif=exif)
        return path

    def xml(self, name, boxes, size=(40, 20)):
        objects = "".join(
            f"<object><name>{label}</name><bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
            for label, x1, y1, x2, y2 in boxes
        )
        size = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
        return self.text(name, f"<annotation>\n{size}\n{objects}</annotation>\n")

    def write(self, kind, pictures):
        """The same pictures in any format. Returns the data set's config."""
        pictures = [each._replace(stated=each.stated or each.size) for each in pictures]
        for picture in pictures:
            self.image(f"images/{picture.name}", picture.size, picture.orientation)
        names = list(dict.fromkeys(box[0] for picture in pictures for box in picture.boxes)) or ["car"]
        return getattr(self, f"_{kind}")(pictures, names)

    def _coco(self, pictures, names):
        content = dict(
            categories=[dict(id=10 + i, name=name) for i, name in enumerate(names)],
            images=[
                dict(id=100 + i, file_name=each.name, width=each.stated[0], height=each.stated[1])
                for i, each in enumerate(pictures)
            ],
            annotations=[
                dict(image_id=100 + i, category_id=10 + names.index(name), bbox=[x1, y1, x2 - x1, y2 - y1])
                for i, picture in enumerate(pictures)
                for name, x1, y1, x2, y2 in picture.boxes
            ],
        )
        file = self.text("labels.json", json.dumps(content, indent=1, ensure_ascii=False))
        return dict(type="CocoDomain", ann_file=file)

    def _voc(self, pictures, names):
        for picture in pictures:
            self.xml(f"Annotations/{Path(picture.name).stem}.xml", picture.boxes, picture.stated)
        self.text("ImageSets/Main/train.txt", "\n".join(Path(each.name).stem for each in pictures))
        return dict(type="VocDomain", root=self.root, split="train")

    def _yolo(self, pictures, names):
        for picture in pictures:
            w, h = picture.stated
            rows = [
                f"{names.index(name)} {(x1 + x2) / 2 / w} {(y1 + y2) / 2 / h} {(x2 - x1) / w} {(y2 - y1) / h}"
                for name, x1, y1, x2, y2 in picture.boxes
            ]
            self.text(f"labels/{Path(picture.name).stem}.txt", "\n".join(rows))
        file = self.text("data.yaml", f"train: images\nnames: {names}\n")
        return dict(type="YoloDomain", data_yaml=file, split="train")

    def label_files(self):
        return [
            path for folder in ("Annotations", "labels") for path in sorted((self.root / folder).glob("*"))
        ]

    @staticmethod
    def build(config, **options):
        return DATASETS.build({**config, **options})

    @staticmethod
    def infos(dataset):
        return [dataset.get_data_info(i) for i in range(len(dataset))]

    @classmethod
    def boxes(cls, dataset):
        """From each image's path below the root to its boxes, spelt as `Picture` spells them."""
        classes = dataset.metainfo["classes"]
        return {
            info["relative_path"].removeprefix("images/"): [
                (classes[each["bbox_label"]], *(round(value, 3) for value in each["bbox"]))
                for each in info["instances"]
            ]
            for info in cls.infos(dataset)
        }


@pytest.fixture
def tree(tmp_path, monkeypatch):
    # mmengine collects garbage after building each data set, which takes longer than these tests do.
    monkeypatch.setattr("mmengine.dataset.base_dataset.gc.collect", lambda: 0)
    return Tree(tmp_path)


@pytest.fixture(params=["coco", "voc", "yolo"])
def kind(request):
    return request.param


@pytest.fixture
def log(monkeypatch):
    lines = []
    monkeypatch.setattr("mmdg.datasets.counts.print_log", lambda message, *_: lines.append(message))
    return lines
