"""What `mmdg adapt` keeps of the user's detector, and what it tells."""

import errno
import json
import shutil
from pathlib import Path

import pytest
import torch
from mmdet.models import FasterRCNN
from mmdet.registry import DATASETS
from mmengine import Config
from PIL import Image

from mmdg import MmdgError
from mmdg.apis.adapt import adapt
from mmdg.apis.report import report
from mmdg.jobs.adapt.detector import Detector
from mmdg.pretrained import ModelFiles
from released.pins import CLASSES, write_images


@pytest.fixture
def call(released, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdg.jobs.adapt.plan.TRIAL_STEPS", 1)
    usual = dict(config=released / "detector.py", checkpoint=released / "start.pth", steps=2, batch_size=2)
    return lambda source=released / "day.json", **more: adapt(source, tmp_path / "run", **usual | more)


def edited(released, tmp_path, edit):
    content = json.loads((released / "day.json").read_text())
    edit(content)
    (tmp_path / "edited.json").write_text(json.dumps(content))
    return f"{tmp_path / 'edited.json'}:{released / 'day'}"


@pytest.mark.parametrize("keeps", [True, False])
def test_a_class_without_boxes_is_kept_by_the_starting_models_labels(
    call, keeps, released, tmp_path, monkeypatch
):
    def drop(content):
        content["annotations"] = [box for box in content["annotations"] if box["category_id"] != 1]

    if not keeps:
        monkeypatch.setattr("mmdg.models.StepContext.add_labels", lambda *_: None)
    write_images(tmp_path, "more", range(40, 60), 10)
    options = dict(method="source", steps=100, lr=0.004, test={"more": tmp_path / "more.json"})
    result = call(edited(released, tmp_path, drop), **options)
    scores = json.loads(result.report.scores.read_text())
    before, after = (each["domains"]["more"]["classes"]["RBC"]["AP50"] for each in (scores["before"], scores))
    assert before > 80 and (after > 75 if keeps else after < 40)
    assert "no box of RBC" in result.report.verdict


def test_warnings_from_the_data_and_from_training_reach_the_verdict_and_the_page(call, released, tmp_path):
    source = edited(released, tmp_path, lambda content: content["annotations"][0].update(bbox=[5, 5, 0, 0]))
    (tmp_path / "flat").mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "flat/20.png")
    result = call(source, target=tmp_path / "flat", method="sgat")
    for text in (result.report.verdict, result.report.page.read_text(), report(tmp_path / "run").verdict):
        assert "boxes dropped" in text and "the teacher finds almost no" in text


def test_other_images_under_the_same_names_are_another_run(call, released, tmp_path):
    night = shutil.copytree(released / "night", tmp_path / "night")
    call(target=night)
    shutil.copy(released / "test/30.png", night / "20.png")
    with pytest.raises(MmdgError, match="differs in --target's images"):
        call(target=night)


def test_a_detector_that_cannot_predict_is_refused_in_one_line_before_training(call, tmp_path, monkeypatch):
    monkeypatch.setattr(FasterRCNN, "predict", lambda *_, **__: {}["two\nlines"])
    with pytest.raises(
        MmdgError, match=r"^In a trial, this FasterRCNN failed to export or predict .*KeyError.*$"
    ):
        call()
    assert not (tmp_path / "run").exists()


def test_a_head_that_fails_without_pseudo_labels_is_refused_before_training(call, released, monkeypatch):
    def loss(self, inputs, samples):
        if not any(len(sample.gt_instances) for sample in samples):
            raise IndexError("no box")
        return stock(self, inputs, samples)

    stock = FasterRCNN.loss
    monkeypatch.setattr(FasterRCNN, "loss", loss)
    monkeypatch.setattr("mmdg.jobs.adapt.plan.TRIAL_STEPS", 2)
    with pytest.raises(MmdgError, match=r"^In a trial, this FasterRCNN failed to train .*no box"):
        call(target=released / "night")


@pytest.mark.parametrize("name", ["start", "iter_2", "model"])
def test_a_full_disk_names_the_file_and_the_same_command_goes_on(call, name, released, tmp_path, monkeypatch):
    def replace(self, target, real=Path.replace):
        if Path(target).name == f"{name}.pth" and tmp_path in Path(target).parents:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        with pytest.raises(
            MmdgError, match=rf"{name}\.pth could not be written: No space.*the same command again"
        ):
            call(target=released / "night")
    assert call(target=released / "night").export.weights.is_file()


def test_too_little_memory_names_an_image_and_an_option_of_the_command(call, monkeypatch):
    monkeypatch.setattr(FasterRCNN, "loss", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(MmdgError, match=r"too little memory.*day/\d+\.png.*Lower --image-size"):
        call()


def test_an_unusable_gpu_does_not_bring_the_cpus_detector_unasked(call, monkeypatch):
    monkeypatch.setattr("mmdg.jobs.adapt.job.unused_gpu", lambda: "The driver is too old.")
    with pytest.raises(MmdgError, match=r"driver is too old.*CUDA_VISIBLE_DEVICES"):
        call(config=None, checkpoint=None)


def test_the_detector_may_return_as_many_boxes_as_the_source_has(call, released, tmp_path):
    def crowd(content):
        content["annotations"] += [dict(image_id=0, category_id=0, bbox=[x, 5, 9, 9]) for x in range(13)]

    tests = Config.fromfile(call(edited(released, tmp_path, crowd)).export.config).model.test_cfg
    assert (tests.rcnn.max_per_img, tests.rpn.max_per_img) == (30, 30)


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        (f"data = dict(train=dict(classes={CLASSES}))", CLASSES),
        (f"train_dataloader = dict(dataset=dict(metainfo=dict(CLASSES={CLASSES})))", CLASSES),
        ("val_dataloader = dict(dataset=dict(metainfo=dict(classes='names.txt')))", ("a b", "c", "d")),
        ("test_dataloader = dict(dataset=dict(type='ThreeThings'))", ("x", "y", "z")),
    ],
)
def test_a_nameless_checkpoint_takes_its_classes_from_the_config(text, classes, released, tmp_path):
    DATASETS.register_module("ThreeThings", True, type("T", (), {"METAINFO": {"classes": ("x", "y", "z")}}))
    (tmp_path / "names.txt").write_bytes(b"\xef\xbb\xbfa b\r\nc\r\nd\r\n\r\n")
    (tmp_path / "my.py").write_text(f"{(released / 'detector.py').read_text()}\n{text}")
    torch.save(torch.load(released / "start.pth")["state_dict"], tmp_path / "my.pth")
    assert Detector(ModelFiles(tmp_path / "my.py", tmp_path / "my.pth"), tmp_path).classes == classes
