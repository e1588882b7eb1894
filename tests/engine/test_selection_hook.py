"""Choosing a model without the target's labels."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from scipy import ndimage

from mmdg.engine import LabelFreeSelectionHook
from mmdg.engine.state import bare_model
from mmdg.evaluation.label_free import prediction_consistency
from mmdg.evaluation.matching import Detections
from released.pins import method_config, write_images
from support import SGAT, instances, make_runner, run, same, small_config, state


def found(*rows):
    """Each row is a box's left edge, its class and its score."""
    left, labels, scores = np.array(rows, float).reshape(-1, 3).T
    return Detections(left[:, None] * [1, 0, 1, 0] + [0, 0, 10, 10], labels.astype(int), scores)


def test_prediction_consistency_falls_when_boxes_move_or_dry_up():
    healthy = [found((0, 0, 0.9), (20, 0, 0.9), (40, 1, 0.9))]
    moved = [found((2, 0, 0.9), (22, 0, 0.9), (40, 1, 0.9))]  # an overlap of 2/3 passes 4 of 10 thresholds
    dried = [found((0, 0, 0.9), (20, 0, 0.2), (40, 1, 0.2))]
    assert prediction_consistency(healthy, healthy, 0.5, [2, 1]) == pytest.approx(1)
    assert prediction_consistency(healthy, moved, 0.5, [2, 1]) == pytest.approx(0.7)
    assert prediction_consistency(dried, dried, 0.5, [2, 1]) == pytest.approx(0.25)
    assert prediction_consistency([found()], [found()], 0.5, [2, 1]) == 0


def selecting(streets, folder, margin=0, **options):
    config = small_config(SGAT, streets, folder, options=options)
    config.custom_hooks.append(dict(type="LabelFreeSelectionHook", interval=2, images=2, margin=margin))
    return config


@pytest.mark.parametrize(
    ("scores", "chosen", "step"),
    [((5, 7, 1), "step_4.pth", 4), ((5, 5.4, 0), "start.pth", 2), ((0, 0, 0), "start.pth", 2)],
)
def test_a_collapsed_run_hands_back_its_best_model(scores, chosen, step, streets, tmp_path, monkeypatch):
    turns = iter(scores)
    monkeypatch.setattr(LabelFreeSelectionHook, "score", lambda self, detector: next(turns))
    models = []
    run(
        selecting(streets, tmp_path, margin=0.1),
        after=lambda runner, _: models.append(state(bare_model(runner).deployed)),
    )
    record = json.loads((tmp_path / "selection.json").read_text())
    assert record["chosen"] == chosen
    assert record["scores"] == dict(zip(["start.pth", "step_4.pth", "step_6.pth"], scores, strict=True))
    assert same(torch.load(tmp_path / chosen, weights_only=True)["state_dict"], models[step - 1])
    assert {path.name for path in tmp_path.glob("st*.pth")} == {"start.pth", chosen}


def test_judging_changes_no_weight_and_goes_on_after_a_resume(streets, tmp_path):
    plain = run(small_config(SGAT, streets, tmp_path / "plain"))
    run(selecting(streets, tmp_path / "run", **{"train_cfg.max_iters": 4}))
    resumed = run(selecting(streets, tmp_path / "run", resume=True))
    assert same(state(plain.model), state(resumed.model))
    record = json.loads((tmp_path / "run/selection.json").read_text())
    assert list(record["scores"]) == ["start.pth", "step_4.pth", "step_6.pth"]


class Blobs(torch.nn.Module):
    """Finds the red, green and blue ellipses by their colour, ``shift`` pixels too far to the right."""

    def __init__(self, shift):
        super().__init__()
        self.shift, self.data_preprocessor = shift, MODELS.build(dict(type="DetDataPreprocessor"))
        self.bbox_head = SimpleNamespace(num_classes=3)
        self.weight = torch.nn.Parameter(torch.zeros(()))  # which tells its device

    def predict(self, inputs, samples, rescale=True):
        for image, sample in zip(inputs, samples, strict=True):
            sample.pred_instances = instances(
                [
                    [across.start + self.shift, down.start, across.stop + self.shift, down.stop, 1, label]
                    for label, plane in enumerate(image.flip(0).numpy() > 200)
                    for down, across in ndimage.find_objects(ndimage.label(plane)[0])
                ]
            )
        return samples


def test_the_real_score_is_1_for_a_perfect_detector_and_falls_as_its_boxes_move(tmp_path):
    write_images(tmp_path, "day", range(8), 10), write_images(tmp_path, "night", range(20, 28), 40)
    runner = make_runner(method_config("da-faster", tmp_path, tmp_path / "run"))
    runner._load_from, hook = None, LabelFreeSelectionHook(interval=1)
    hook.before_train(runner)
    assert hook.score(Blobs(0)) == pytest.approx(1)
    # Boxes of 14 to 23 px have an IoU of 0.75 to 0.84 when 2 px off, and of 0.56 to 0.70 with their mirror.
    assert (0.5 * 0.2) ** 0.5 <= hook.score(Blobs(2)) <= (0.7 * 0.5) ** 0.5
    assert hook.score(Blobs(30)) < 0.1


def test_a_few_labelled_target_images_count_as_much_as_the_source(tmp_path):
    write_images(tmp_path, "day", range(8), 10), write_images(tmp_path, "night", range(20, 28), 40)
    labels = json.loads((tmp_path / "day.json").read_text())
    for box in labels["annotations"]:
        box["bbox"] = [0, 0, 2, 2]  # which nothing finds
    (tmp_path / "few.json").write_text(json.dumps(labels))
    config = method_config("da-faster", tmp_path, tmp_path / "run")
    domains = config.train_dataloader.dataset.domains
    few = dict(ann_file=str(tmp_path / "few.json"), images=str(tmp_path / "day"), role="target", indices=2)
    domains.few, config.train_dataloader.batch_size = dict(domains.source, **few), len(domains) + 1
    runner, hook = make_runner(config), LabelFreeSelectionHook(interval=1)
    hook.before_train(runner)
    hook._selection.boxes_at_start = [99, 99, 99]  # finding fewer than the start costs nothing here
    assert hook.score(Blobs(0)) == pytest.approx(0.5**0.5)
