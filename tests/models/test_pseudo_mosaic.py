"""The student's view of an unlabelled image."""

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData

from mmdg.errors import MmdgError
from mmdg.models import StepContext
from mmdg.models.objectives.pseudo_mosaic import PseudoLabelMosaic
from released import pins
from support import run


def scene(boxes, unsure=(), shape=(96, 128)):
    """Class c is a bright patch in channel c, and an unsure box has stripes in the last channel."""
    image = torch.zeros(3, *shape)
    for left, top, right, bottom in unsure:
        image[2, top:bottom, left:right:2] = 1
    for label, (left, top, right, bottom) in enumerate(boxes):
        image[label, top:bottom, left:right] = 1
    found = InstanceData(
        bboxes=torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
        labels=torch.arange(len(boxes)),
        scores=torch.tensor([0.9, 0.6][: len(boxes)]),
        metainfo={"ignored": torch.tensor(unsure, dtype=torch.float32).reshape(-1, 4)},
    )
    return image, found


def views(mosaic, scenes, seed):
    torch.manual_seed(seed)
    return mosaic(*zip(*scenes, strict=True))


@pytest.mark.parametrize("prob", [0, 1])
def test_the_boxes_follow_the_pixels(prob):
    widths = []
    for seed in range(25):
        given = scene([(10, 20, 34, 40), (90, 50, 110, 80)])
        ((image, found),) = views(PseudoLabelMosaic(prob=prob, focus=1), [given], seed)
        assert image.shape == (3, 96, 128) and len(found) >= 1 + 3 * prob
        assert found.scores.tolist() == pytest.approx([[0.9, 0.6][label] for label in found.labels])
        for box, label in zip(found.bboxes.round().int().tolist(), found.labels, strict=True):
            assert image[label, box[1] + 1 : box[3] - 1, box[0] + 1 : box[2] - 1].min() > 0.9
        if not prob and 0 in found.labels:  # nothing of the object lies outside its box
            left, top, right, bottom = found.bboxes[found.labels == 0][0].tolist()
            assert int((image[0] > 0.5).sum()) == pytest.approx((right - left) * (bottom - top), rel=0.15)
            widths.append(right - left)
    assert prob or max(widths) > 1.5 * min(widths)


def test_unsure_boxes_are_painted_over_but_for_the_sure_ones_in_them():
    image, found = scene([(20, 20, 40, 40)], unsure=[(10, 10, 60, 60)])
    ((view, _),) = views(PseudoLabelMosaic(scales=(1, 1), prob=0), [(image, found)], 0)
    np.testing.assert_allclose(view[:, 20:40, 20:40], image[:, 20:40, 20:40], atol=1e-4)
    np.testing.assert_allclose(view[2, 45:60, 10:60], 0.5, atol=1e-4)
    assert image[2, 45:60, 10:60].std() > 0.4  # the teacher's view stays


def test_an_image_without_labels_gives_its_place_to_one_with():
    empty, other = scene([], shape=(128, 64)), scene([(10, 20, 34, 40)])
    (image, found), _ = views(PseudoLabelMosaic(focus=1), [empty, other], 0)
    assert image.shape == (3, 128, 64) and image[0].max() > 0.9 and len(found)
    ((image, found),) = views(PseudoLabelMosaic(), [empty], 0)
    assert not len(found) and not image.any()


def test_the_layout_follows_torchs_seed():
    first, again, other = (
        views(PseudoLabelMosaic(), [scene([(10, 20, 34, 40)])], seed) for seed in (0, 0, 1)
    )
    assert first[0][0].equal(again[0][0]) and not first[0][0].equal(other[0][0])


def test_wrong_settings_are_named():
    with pytest.raises(MmdgError, match="scales"):
        PseudoLabelMosaic(scales=(2, 1))


def test_the_student_is_trained_on_the_mosaic_and_its_boxes(released, tmp_path, monkeypatch):
    made, trained, call = [], [], PseudoLabelMosaic.__call__
    monkeypatch.setattr(PseudoLabelMosaic, "__call__", lambda *args: made.append(call(*args)) or made[-1])
    heads = StepContext.head_outputs

    def watched(context, rows, labels=None):
        if labels is not None:
            trained.append(list(zip(context.features(rows).inputs, labels, strict=True)))
        return heads(context, rows, labels)

    monkeypatch.setattr(StepContext, "head_outputs", watched)
    config = pins.method_config("adapt", released, tmp_path, 3)
    config.model.update(ignore_above=0.1, mosaic=dict(type="PseudoLabelMosaic"))
    run(config)
    assert made and any(len(found) for _, found in made[-1])
    for (view, found), (pixels, labels) in zip(made[-1], trained[-1], strict=True):
        assert pixels[:, : view.shape[1], : view.shape[2]].equal(view) and labels.bboxes.equal(found.bboxes)


def test_an_objective_that_needs_the_views_aligned_is_refused(released, tmp_path):
    config = pins.method_config("adapt", released, tmp_path, 3)
    config.model.update(mosaic=dict(type="PseudoLabelMosaic"), objectives=[dict(type="HeadDistillation")])
    with pytest.raises(MmdgError, match="share the strong view"):
        run(config)


def test_unsure_boxes_that_would_be_learnt_as_background_are_refused(released, tmp_path):
    config = pins.method_config("adapt", released, tmp_path, 3)
    config.model.ignore_above = 0.1
    with pytest.raises(MmdgError, match="a `mosaic` for its `ignore_above`"):
        run(config)
