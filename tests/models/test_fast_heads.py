"""The batched assignment, sampling, proposals and NMS against MMDetection's own."""

import copy

import pytest
import torch
from mmdet.models.task_modules import MaxIoUAssigner
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.structures import InstanceData
from torchvision.ops import batched_nms

from mmdg.models.fast import FastLayers, sampling, suppression
from mmdg.models.fast.rcnn import batched_methods
from support import batch, detector_config, gradient, total


def grid_boxes(count, side=60):
    """On a coarse grid, so that many overlaps tie."""
    corners = torch.randint(side // 6, (count, 2)) * 4
    return torch.cat([corners, corners + torch.randint(1, 8, (count, 2)) * 4], dim=1).float()


@pytest.mark.parametrize("pairs", [1, 2**18])
@pytest.mark.parametrize("options", [dict(match_low_quality=False), dict(min_pos_iou=0.3), {}])
def test_assignment_equals_the_stock_assigners(options, pairs, monkeypatch):
    monkeypatch.setattr(sampling, "_PAIRS_ON_CPU", pairs)
    torch.manual_seed(0)
    assigner, truths = MaxIoUAssigner(0.6, 0.25, **options), [grid_boxes(count) for count in (30, 0, 1, 7)]
    truths[3][-1] += 500  # beyond every prior
    priors, usable = grid_boxes(800).view(4, -1, 4), torch.rand(4, 200) < 0.8
    matches = sampling.assign(assigner, priors, usable, truths)
    assert (matches[~usable] == sampling.LEFT_OUT).all()
    for found, own, kept, boxes in zip(matches, priors, usable, truths, strict=True):
        truth = InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes), dtype=torch.long))
        assert found[kept].equal(assigner.assign(InstanceData(priors=own[kept]), truth).gt_inds - 1)


@pytest.mark.parametrize("most", [1, 20, 1000])
def test_nms_that_stops_early_keeps_the_same_boxes(most, monkeypatch):
    monkeypatch.setattr(suppression, "_FEWEST_ON_CPU", 1)
    torch.manual_seed(0)
    boxes, scores = grid_boxes(900, 18).view(3, -1, 4), torch.randint(50, (3, 300)) / 50
    groups, usable = torch.randint(2, (300,)), torch.rand(3, 300) < torch.tensor([[1], [0], [0.5]])
    for image, kept in enumerate(suppression.best_boxes(boxes, scores, groups, usable, 0.3, most)):
        own = usable[image].nonzero()[:, 0]
        assert kept.equal(own[batched_nms(boxes[image, own], scores[image, own], groups[own], 0.3)][:most])


def detector_with(changes):
    config = Config(dict(model=detector_config()))
    config.merge_from_dict({f"model.{key}": value for key, value in changes.items()})
    torch.manual_seed(0)
    detector = MODELS.build(config.model)
    for layer in (detector.rpn_head.rpn_reg, detector.roi_head.bbox_head.fc_reg):
        layer.weight.data *= 0.5
    return detector


def scene(detector, counts=(25, 0, 3)):
    data = batch([None] * 3, [(64, 96), (70, 50), (48, 96)])
    for sample, count in zip(data["data_samples"], counts, strict=True):
        sample.gt_instances = InstanceData(bboxes=grid_boxes(count, 36), labels=torch.arange(count) % 3)
    return detector.data_preprocessor(data, True).values()


def outcome(detector, inputs, samples):
    torch.manual_seed(1)
    losses = detector.loss(inputs, copy.deepcopy(samples))
    with torch.no_grad():
        found = [
            each.pred_instances.to_dict() for each in detector.predict(inputs, copy.deepcopy(samples), False)
        ]
    sums = {name: sum(loss) if isinstance(loss, list) else loss for name, loss in losses.items()}
    return sums, gradient(total(losses), detector), found, torch.rand(1)


@pytest.mark.parametrize(
    ("changes", "counts", "methods"),
    [
        ({}, (25, 0, 3), 4),
        ({}, (0, 0, 0), 4),
        (
            {
                "train_cfg.rpn.allowed_border": 0,
                "train_cfg.rpn.sampler.num": 16,
                "train_cfg.rpn_proposal.min_bbox_size": 20,
                "train_cfg.rcnn.sampler": dict(neg_pos_ub=2, add_gt_as_proposals=False),
                "test_cfg.rpn.nms_pre": -1,
                "test_cfg.rcnn.score_thr": 0.25,
                "rpn_head.loss_bbox": dict(type="SmoothL1Loss", beta=0.1, loss_weight=2.0),
                "roi_head.bbox_head.reg_class_agnostic": True,
            },
            (25, 0, 3),
            4,
        ),
        ({"train_cfg.rpn_proposal.min_bbox_size": 999, "test_cfg.rpn.min_bbox_size": 60}, (2, 0, 0), 4),
        (
            {
                "train_cfg.rpn.assigner.ignore_iof_thr": 0.5,
                "train_cfg.rcnn.sampler.type": "InstanceBalancedPosSampler",
                "test_cfg.rcnn.nms.type": "soft_nms",
            },
            (3, 0, 1),
            2,
        ),
    ],
)
def test_losses_gradients_detections_and_draws_are_the_stock_ones(changes, counts, methods):
    detector = detector_with(changes)
    inputs, samples = scene(detector, counts)
    stock, lent = outcome(detector, inputs, samples), list(batched_methods(detector))
    assert len(lent) == methods and len(stock[2][0]["bboxes"])
    for head, name, method in lent:
        vars(head)[name] = method
    torch.testing.assert_close(outcome(detector, inputs, samples), stock, rtol=1e-4, atol=1e-5)


def test_the_fast_path_lends_them_for_a_block_and_refuses_what_the_stock_head_refuses():
    detector = detector_with({"train_cfg.rpn.allowed_border": 0, "rpn_head.anchor_generator.scales": [30]})
    with FastLayers(detector), pytest.raises(ValueError, match="no valid anchor"):
        assert "loss" in vars(detector.roi_head)
        detector.loss(*scene(detector))
    assert "loss" not in vars(detector.roi_head)
