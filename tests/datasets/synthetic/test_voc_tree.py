import cv2
import numpy as np
import pytest
from mmdet.datasets import XMLDataset

from mmdg.datasets.synthetic import write_voc_tree
from mmdg.errors import MmdgError

CLASSES = ("cat", "dog", "bird", "R&D <lab>", "tv", "vélo")


def read(folder, split):
    dataset = XMLDataset(
        data_root=str(folder),
        data_prefix=dict(sub_data_root=""),
        ann_file=f"ImageSets/Main/{split}.txt",
        metainfo=dict(classes=CLASSES),
        test_mode=True,
    )
    return [dataset.get_data_info(i) for i in range(len(dataset))]


@pytest.mark.parametrize("style", ["photo", "drawing"])
def test_mmdetection_finds_every_class_in_every_split(tmp_path, style):
    write_voc_tree(tmp_path, CLASSES, dict(train=5, test=3), (96, 64), style=style)
    train, test = read(tmp_path, "train"), read(tmp_path, "test")
    assert len({image["img_path"] for image in train + test}) == 8
    for images in (train, test):
        assert {item["bbox_label"] for image in images for item in image["instances"]} == set(range(6))
        assert {(image["width"], image["height"]) for image in images} == {(96, 64), (64, 96)}


def test_boxes_fit_the_shapes(tmp_path):
    write_voc_tree(tmp_path, CLASSES, dict(train=4), style="drawing")
    for image in read(tmp_path, "train"):
        ink = cv2.imread(image["img_path"], cv2.IMREAD_GRAYSCALE) < 70
        covered = np.zeros_like(ink)
        for x1, y1, x2, y2 in (item["bbox"] for item in image["instances"]):  # with both end pixels
            inside = ink[y1 : y2 + 1, x1 : x2 + 1]
            assert cv2.boundingRect(inside.astype(np.uint8)) == (0, 0, x2 - x1 + 1, y2 - y1 + 1)
            covered[y1 : y2 + 1, x1 : x2 + 1] = True
        assert not ink[~covered].any()


def test_real_data_and_unknown_styles_are_refused(tmp_path):
    with pytest.raises(MmdgError, match="sketch"):
        write_voc_tree(tmp_path, CLASSES, dict(train=1), style="sketch")
    (tmp_path / "JPEGImages").mkdir()
    (tmp_path / "JPEGImages" / "000005.jpg").touch()
    with pytest.raises(MmdgError, match="000005"):
        write_voc_tree(tmp_path, CLASSES, dict(train=1))
