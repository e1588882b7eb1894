"""Which detector `mmdg adapt` starts from when it is given none."""

import json

import cv2
import numpy as np
import pytest
from mmdet.structures.bbox import get_box_tensor

from mmdg.apis.export import export
from mmdg.checkpoints import save_detector
from mmdg.compat import read_checkpoint
from mmdg.config import load_config, plain_detector
from mmdg.datasets.domain import build_dataset
from mmdg.jobs.adapt.default import inferred_aliases
from mmdg.jobs.adapt.folder import RunFolder
from mmdg.jobs.adapt.job import Job
from mmdg.jobs.adapt.request import Request
from mmdg.jobs.adapt.sizes import larger_side
from mmdg.pipelines import longest_side
from released.pins import CLASSES


@pytest.fixture
def general(released, tmp_path, monkeypatch):
    """Stands for the COCO detector. It knows the ellipses, one of them under another name."""
    files = export(released / "detector.py", released / "start.pth", tmp_path / "general")
    names = ("WBC", "donut", "Platelets")
    save_detector(files.weights, read_checkpoint(files.weights)["state_dict"], {"classes": names})
    files.config.write_text(files.config.read_text().replace("RBC", "donut"))
    monkeypatch.setattr("mmdg.jobs.adapt.default.COCO_DETECTOR", str(files.config.parent))
    monkeypatch.setattr("mmdg.jobs.adapt.default._SURE", 0.5)
    return files.weights


def job(released, tmp_path):
    return Job(Request(released / "day.json", steps=2), RunFolder(tmp_path / "run"))


def test_a_detector_that_finds_the_objects_is_the_start_and_a_run_keeps_it(
    general, released, tmp_path, monkeypatch
):
    first = job(released, tmp_path)
    assert first.default.aliases == {"donut": "RBC"} and first.detector.checkpoint == general
    assert first.detector.classes == CLASSES and "AP50 on --source" in first.compose().notes[0]
    with RunFolder(tmp_path / "run").claimed(first.command, "", first.unchanged, first.default):
        monkeypatch.setattr("mmdg.jobs.adapt.job.choose_start", None)
    assert job(released, tmp_path).default == first.default


def test_one_that_does_not_gives_way_to_imagenet(general, released, tmp_path):
    saved = read_checkpoint(general)
    saved["state_dict"]["roi_head.bbox_head.fc_reg.bias"] += 20
    save_detector(general, saved["state_dict"], saved["meta"]["dataset_meta"])
    chosen = job(released, tmp_path)
    assert not chosen.detector.trained and "finds too few" in chosen.compose().notes[0]


def test_one_that_cannot_be_had_does_too_and_an_earlier_run_stays_with_imagenet(
    released, tmp_path, monkeypatch
):
    monkeypatch.setattr("mmdg.jobs.adapt.default.COCO_DETECTOR", "./nowhere/model")
    chosen = job(released, tmp_path)
    assert not chosen.detector.trained and "could not be tried" in chosen.compose().notes[0]
    (tmp_path / "run").mkdir()
    (tmp_path / "run/adapt.json").write_text(json.dumps({"format": 1, "command": chosen.command}))
    monkeypatch.setattr("mmdg.jobs.adapt.job.choose_start", None)
    assert job(released, tmp_path).detector.path == chosen.detector.path


def test_aliases_follow_the_boxes_and_leave_matched_classes_alone():
    names, classes = ("car", "bus", "boat", "person", "kite", "dog"), ("Vehicles", "person", "drone")
    boxes = [[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]]
    image = {"instances": [dict(bbox=box, bbox_label=label) for label, box in enumerate(boxes)]}
    far = [0, 50, 9, 59]
    rows = [
        [*boxes[2], 0.9, 4],
        [*boxes[1], 0.9, 5],
        [*boxes[0], 0.9, 2],
        [*far, 0.9, 2],
        [*boxes[2], 0.3, 2],
    ]
    found = inferred_aliases([(image, np.array(rows, np.float32))] * 3, names, classes, {})
    assert found == {"car": "Vehicles", "bus": "Vehicles", "kite": "drone"}


@pytest.mark.parametrize(("image_size", "scales"), [(48, [1.5, 3]), (192, [3]), (1024, [3, 6])])
def test_the_small_detectors_anchors_follow_the_boxes(released, tmp_path, image_size, scales):
    request = Request(released / "day.json", model="small", image_size=image_size)
    (tmp_path / "config.py").write_text(Job(request, RunFolder(tmp_path / "run")).compose().text)
    assert load_config(tmp_path / "config.py").model.detector.rpn_head.anchor_generator.scales == scales


def scenes(side, boxes):
    instances = [dict(bbox=[0, 0, width, height], ignore_flag=0) for width, height in boxes]
    return [dict(width=side, height=side // 2, instances=instances)]


@pytest.mark.parametrize(
    ("images", "side"),
    [
        (scenes(1280, [(96, 96)]), 640),
        (scenes(512, [(16, 16)]), 512),  # the file's own size
        (scenes(4000, [(60, 60)]), 1024),
        (scenes(1280, [(180, 180)]), None),
        (scenes(1280, [(96, 96)] * 3 + [(300, 1000)] * 2), None),  # no crop would hold the large ones
    ],
)
def test_the_image_size_follows_the_boxes(images, side):
    assert larger_side(images, 320) == side


def test_small_objects_are_trained_on_crops_and_scored_on_larger_images(tmp_path):
    (source := tmp_path / "source").mkdir()
    picture = np.zeros((400, 640, 3), np.uint8)
    picture[300:330, 500:530] = 255
    cv2.imwrite(str(source / "a.png"), picture)
    labels = dict(
        images=[dict(id=1, file_name="a.png", width=640, height=400)],
        annotations=[dict(id=1, image_id=1, category_id=1, bbox=[500, 300, 30, 30])],
        categories=[dict(id=1, name="square")],
    )
    (source / "labels.json").write_text(json.dumps(labels))
    job = Job(Request(source, model="small", method="source"), RunFolder(tmp_path / "run"))
    (tmp_path / "config.py").write_text(job.control(10))
    config = load_config(tmp_path / "config.py")
    assert longest_side(config.test_pipeline) == 640 and "images are 640 px" in " ".join(job.compose().notes)
    np.random.seed(0)
    data = build_dataset(config.train_dataloader.dataset.domains.source)
    drawn = [data[0] for _ in range(20)]
    assert {each["inputs"].shape for each in drawn} == {(3, 256, 256)}
    areas = [float(get_box_tensor(each["data_samples"].gt_instances.bboxes).sum()) for each in drawn]
    assert sum(map(bool, areas)) > 12  # one in five random crops would hold the square

    weights = plain_detector(config)[0].state_dict()
    save_detector(tmp_path / "weights.pth", weights, {"classes": ("square",)})
    files = export(tmp_path / "config.py", tmp_path / "weights.pth", tmp_path / "export")
    again = Job(Request(source, model=files.config.parent, method="source"), RunFolder(tmp_path / "again"))
    (tmp_path / "again.py").write_text(again.control(10))
    assert load_config(tmp_path / "again.py").weak == config.weak
