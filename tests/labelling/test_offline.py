"""Boxes from a file or a model: where they land, how far they are trusted, and how they are fused."""

import json

import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.dataset import Compose
from mmengine.logging import MessageHub
from PIL import Image
from torch.testing import assert_close

from mmdg import MmdgError
from mmdg.apis.export import export
from mmdg.evaluation.label_free import as_truth
from mmdg.evaluation.matching import Detections
from mmdg.labelling import OfflineLabeller
from mmdg.labelling.sources import DetectorModel
from mmdg.labelling.trust import Calibration, calibrate, spread_over_classes
from mmdg.models import Batch, Labeller, SelfTraining
from mmdg.models.labellers import fuse_by_trust
from mmdg.models.preprocessor import ViewPreprocessor
from released import pins
from support import instances, run

CLASSES, BOX = ("vehicle", "person"), [10.0, 8.0, 30.0, 24.0]


@pytest.fixture
def image(tmp_path):
    path = tmp_path / "night/a.1.png"
    path.parent.mkdir()
    Image.new("RGB", (80, 40)).save(path)
    return {"img_path": str(path), "instances": [dict(bbox=BOX, bbox_label=0, ignore_flag=0)]}


def predictions(folder, form):
    """One car at BOX, with a score of 0.9, and a dog."""
    car = dict(image_id=7, category_id=3, bbox=[10, 8, 20, 16], score=0.9)
    results = [car, car | dict(category_id=5)]
    if form.startswith("yolo"):
        (folder / "labels").mkdir()
        (folder / "labels/a.1.txt").write_bytes(b"\xef\xbb\xbf1 0.25 0.4 0.25 0.4 0.9\r\n\r\n0 .5 .5 .1 .1 1")
        if form == "yolo":
            (folder / "labels/classes.txt").write_text("dog\ncar\n")
        else:
            (folder / "data.yaml").write_text("names: {1: car, 0: dog}")
        return folder / "labels"
    categories = [dict(id=5, name="dog"), dict(id=3, name="Car")]
    content = {
        "coco": dict(
            images=[dict(id=7, file_name="C:\\x\\a.1.jpg")], categories=categories, annotations=results
        ),
        "results": [car | dict(image_id="a.1", category_name=name) for name in ("car", "dog")],
        "halved": dict(
            images=[dict(id=7, file_name="a.1.png", width=40, height=20)],
            categories=categories,
            annotations=[car | dict(bbox=[5, 4, 10, 8])],
        ),
        "with its set": results,
        "numbers": results,
        "nameless": dict(categories=categories, annotations=results),
        "elsewhere": [car | dict(file_name="b.png", category_name="car")],
        "percent": [car | dict(image_id="a.1", category_name="car", score=90)],
    }[form]
    (folder / "found.json").write_text(json.dumps(content))
    if form == "with its set":
        (folder / "set.json").write_text(
            json.dumps(dict(images=[dict(id=7, file_name="a.1.png")], categories=categories))
        )
        return f"{folder / 'found.json'}:{folder / 'set.json'}"
    return folder / "found.json"


def labelled(labeller, image, *steps):
    pipeline = [dict(type="LoadImage"), dict(type="LoadAnnotations"), *steps, dict(type="PackDomainInputs")]
    sample = Compose(pipeline)(dict(image))["data_samples"]
    return labeller(Batch(torch.empty(1, 0), [sample]))[0], sample


@pytest.mark.parametrize("form", ["coco", "results", "halved", "with its set", "yolo", "yolo with yaml"])
def test_a_files_boxes_move_as_true_ones_do(image, tmp_path, form):
    labeller = OfflineLabeller(predictions(tmp_path, form), {"car": "vehicle"})
    labeller.prepare(CLASSES, [image | {"img_path": str(tmp_path / "night/labelled.png")}], [image])
    assert not labeller.is_measured and labeller.trust == [0.5, 0] and not labeller.state_dict()
    crop = dict(type="RandomCrop", crop_type="relative", crop_size=(0.8, 0.8))
    steps = [dict(type="Resize", scale=(120, 80)), dict(type="RandomFlip", prob=1.0)]
    steps.append(dict(type="RandomChoice", transforms=[[crop], [dict(type="Resize", scale_factor=0.6)]]))
    for seed in range(4):
        np.random.seed(seed)
        found, sample = labelled(labeller, image, *steps)
        assert_close(found.bboxes, sample.gt_instances.bboxes.tensor, atol=1e-3, rtol=0)
        assert (found.labels.tolist(), found.scores.tolist()) == ([0], [pytest.approx(0.9)])
    with pytest.raises(MmdgError, match="cannot follow"):
        labelled(labeller, image, dict(type="Collage", prob=1))


def test_boxes_follow_a_preprocessor_that_resizes_the_batch_as_yoloxs_does(image, tmp_path, monkeypatch):
    labeller = OfflineLabeller(predictions(tmp_path, "coco"), {"car": "vehicle"})
    labeller.prepare(CLASSES, [], [image])
    steps = [dict(type=name) for name in ("LoadImage", "LoadAnnotations", "PackDomainInputs")]
    resize = dict(type="BatchSyncRandomResize", random_size_range=(32, 96))
    stock = MODELS.build(dict(type="DetDataPreprocessor", batch_augments=[resize]))
    stock.batch_augments[0]._input_size = (60, 160)
    monkeypatch.setitem(MessageHub.get_current_instance().runtime_info, "iter", 0)
    packed = {key: [value] for key, value in Compose(steps)(dict(image)).items()}
    batch = Batch(*ViewPreprocessor(stock)(packed, True).values())
    assert batch.samples[0].gt_instances.bboxes.tolist() == [[20, 12, 60, 36]]
    assert_close(labeller(batch)[0].bboxes, batch.samples[0].gt_instances.bboxes)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ("numbers", "class only as a number"),
        ("nameless", "image has only a number"),
        ("elsewhere", "none of the unlabelled images"),
        ("percent", "prediction 1 is not valid: its score is 90"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(image, tmp_path, form, message):
    with pytest.raises(MmdgError, match=message):
        OfflineLabeller(predictions(tmp_path, form)).prepare(CLASSES, [], [image])


def test_trust_is_ap50_and_probabilities_are_the_share_that_is_right():
    """Class 0 is right as often as the square of its score says, class 1 never, and class 2 has no box."""
    random, images = np.random.default_rng(0), []
    for score in random.uniform(0.1, 0.99, 1500):
        shift = 0 if random.random() < score**2 else 100
        found = Detections(np.add([BOX, BOX], [[shift], [100]]), np.array([0, 1]), np.array([score, 0.99]))
        images.append((found, as_truth(np.array([BOX, BOX]), np.array([0, 1]))))
    calibration = calibrate(images, np.array([True, True, True, False]))
    # Recall ends at the mean of the squares, and the precision on the way is above it.
    assert 0.2 < calibration.trust[0] < 0.37 and calibration.trust[1] == calibration.trust[3] == 0
    scores = np.array([0.3, 0.6, 0.9, 0.99])
    found = calibration.probabilities(scores, np.array([0, 0, 0, 1]))
    assert found == pytest.approx([0.09, 0.36, 0.81, 0], abs=0.06)


def test_scores_that_all_fall_on_the_target_mean_what_they_did():
    logits, labels = np.random.default_rng(0).normal(3, 1, 200), np.zeros(200, int)
    source, lower, higher = (
        [Detections(np.zeros((200, 4)), labels, 1 / (1 + np.exp(-logits - change)))]
        for change in (0, -1.2, 1)
    )
    plain = Calibration(np.ones(1), 0.8, np.array([-0.5]))
    wanted = plain.probabilities(source[0].scores, labels)
    assert plain.shifted(source, lower).probabilities(lower[0].scores, labels) == pytest.approx(
        wanted, abs=0.01
    )
    assert plain.shifted(source, higher).offsets == plain.shifted(source, []).offsets == plain.offsets


def test_a_rare_class_is_among_the_images_that_measure_it():
    images = [dict(instances=[dict(bbox_label=int(number % 100 == 7))]) for number in range(300)]
    assert sum(each["instances"][0]["bbox_label"] for each in spread_over_classes(images, 8)) == 3


def test_fusion_is_a_noisy_or_with_the_teacher_discounted():
    outside = instances([[0, 0, 10, 10, 0.6, 0], [50, 50, 60, 60, 0.9, 0]])
    teacher = instances([[0, 0, 10, 12, 0.8, 0], [0, 0, 10, 10, 0.7, 1], [20, 20, 30, 30, 1.0, 0]])
    found = fuse_by_trust(outside, teacher, torch.tensor([0.75, 0.0]))
    wanted = [[0, 0, 10, 10 + 2 * 0.04 / 0.4, 1 - 0.4 * 0.8, 0], [50, 50, 60, 60, 0.9, 0]]
    wanted = instances([*wanted, [0, 0, 10, 10, 0.7, 1], [20, 20, 30, 30, 0.25, 0]])
    assert_close(dict(found.items()), dict(wanted.items()))


def test_a_third_is_the_threshold_and_less_likely_boxes_are_ignored():
    class Given(Labeller):
        trust = (1.0,)

        def label(self, batch):
            return [instances([[n, 0, 9, 9, chance, 0] for n, chance in enumerate([0.34, 0.32, 0.001])])]

    sample = DetDataSample(metainfo=dict(pad_shape=(8, 8)))
    term = SelfTraining(Given(), threshold=0.6, ignore_above=0.15)
    (found,) = term.pseudo_labels(Batch(torch.zeros(1, 3, 8, 8), [sample]), [0], None)
    assert (found.bboxes[:, 0].tolist(), found.ignored[:, 0].tolist()) == ([0], [1])


def test_a_model_sees_each_image_once_and_teaches_an_untrained_student(released, tmp_path, monkeypatch):
    monkeypatch.setenv("MMDG_CACHE", str(tmp_path / "cache"))
    seen, detect = [], DetectorModel.detect
    monkeypatch.setattr(DetectorModel, "detect", lambda self, path: seen.append(path) or detect(self, path))
    export(released / "detector.py", released / "start.pth", tmp_path / "export")
    labeller, logs = dict(type="OfflineLabeller", name=str(tmp_path / "export")), []
    for number, own in enumerate([labeller, labeller, None]):
        config = pins.method_config("adapt", released, tmp_path / str(number), 3)
        config.merge_from_dict({"load_from": None, "model.labeller": own, "model.threshold": 0.4})
        run(config, after=lambda _, outputs: logs.append(outputs))
    assert seen and len(seen) == len(set(seen))
    assert logs[2]["pseudo_boxes"] > 1 > logs[8]["pseudo_boxes"]
    assert logs[2]["loss"] == logs[5]["loss"]  # from the cache


@pytest.mark.parametrize("step", [dict(type="RandomShift"), dict(type="PackDetInputs")])
def test_a_pipeline_that_loses_the_geometry_is_refused(released, tmp_path, step):
    export(released / "detector.py", released / "start.pth", tmp_path / "export")
    config = pins.method_config("adapt", released, tmp_path, 2)
    config.model.labeller = dict(type="OfflineLabeller", name=str(tmp_path / "export"))
    pipeline = config.train_dataloader.dataset.domains.target.pipeline
    pipeline[-2:] = [step] if "Pack" in step["type"] else [step, *pipeline[-2:]]
    with pytest.raises(MmdgError, match="cannot follow"):
        run(config)


def test_an_open_vocabulary_model_is_asked_for_the_classes(image, tmp_path):
    from tiny_transformers import tiny_owl

    labeller = OfflineLabeller(tiny_owl(tmp_path / "owl"), {"car": "vehicle", "bus": "vehicle"})
    labeller.open(CLASSES, [], [image])
    found = labeller.source.detect(image["img_path"])
    assert labeller.source.names == ("vehicle", "person", "car", "bus") and len(found.boxes)
    assert set(found.labels) <= {0, 1, 2, 3}
