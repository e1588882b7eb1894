"""Runs a stock detector's heads on features that are already computed, and records their outputs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar, cast

import torch
from mmdet.models.detectors import BaseDetector
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torchvision.ops import clip_boxes_to_image

from .batch import Batch, encode
from .families import family_of
from .features import InstanceFeatures, full_precision
from .gradients import scale_gradient

Losses = dict[str, Tensor]
"""Scalars to log. Those with "loss" in their name are added up and minimised."""
SAME_OBJECT = 0.5
"""The IoU above which two boxes are taken for one object."""
Nested = TypeVar("Nested")


@dataclass
class HeadOutputs:
    """One pass of the heads. The lists have an entry for each RoI stage, and so none without an RoI head."""

    losses: Losses = field(default_factory=dict)
    """The detector's own."""
    dense: tuple[list[Tensor] | Tensor, ...] = ()
    """What the RPN or the one-stage head returned: usually class logits first, with a map for each level."""
    rois: list[Tensor] = field(default_factory=list)
    """(N, 5): each RoI's position among the rows that were passed, and its corners."""
    class_logits: list[Tensor] = field(default_factory=list)
    """(N, classes + 1), with the background last."""
    box_deltas: list[Tensor] = field(default_factory=list)
    instances: InstanceFeatures | None = None
    """The input of the first stage's classifier."""


@contextmanager
def reusing_features(
    detector: BaseDetector, levels: tuple[Tensor, ...], weights: Tensor | None = None
) -> Iterator[HeadOutputs]:
    """Within the block, ``detector`` uses ``levels`` as its features, and forward hooks fill the result.

    The heads' outputs become fp32, so that no box is decoded in half precision. ``weights`` (B,) scale their
    gradients, which weights each image's loss for every parameter and leaves the normalisers alone.
    """
    family, found = family_of(detector), HeadOutputs()

    def after_dense_head(module: nn.Module, args: object, outputs: tuple[Tensor, ...]) -> object:
        found.dense = _finish(outputs, weights, family.batch_dim)
        return found.dense

    def before_extractor(module: nn.Module, args: tuple[object, Tensor]) -> None:
        found.rois.append(args[1])

    def before_classifier(module: nn.Module, args: tuple[Tensor]) -> None:
        found.instances = InstanceFeatures(
            full_precision(args[0]).flatten(0, -2), found.rois[-1][:, 0].long()
        )

    def after_box_head(module: nn.Module, args: object, outputs: tuple[Tensor, ...]) -> object:
        outputs = _finish(outputs, None if weights is None else weights[found.rois[-1][:, 0].long()], 0)
        found.class_logits.append(outputs[0])
        found.box_deltas.append(outputs[1])
        return outputs

    with ExitStack() as hooks:
        detector.extract_feat = lambda inputs: levels
        hooks.callback(delattr, detector, "extract_feat")
        if family.dense_head is not None:
            hooks.enter_context(family.dense_head.register_forward_hook(after_dense_head))
        for number, stage in enumerate(family.roi_stages):
            hooks.enter_context(stage.extractor.register_forward_pre_hook(before_extractor))
            hooks.enter_context(stage.head.register_forward_hook(after_box_head))
            if number == 0:
                hooks.enter_context(stage.classifier.register_forward_pre_hook(before_classifier))
        yield found


@torch.no_grad()
def detect(detector: BaseDetector, batch: Batch) -> list[InstanceData]:
    """A frozen detector's boxes, in the pixels of ``batch.inputs``. They are fp32 under autocast too."""
    family, found = family_of(detector), []
    encoded = encode(detector, batch.padded(family.least_side))
    for part in (
        [encoded] if family.predicts_batches else [encoded.subset([row]) for row in range(len(batch))]
    ):
        with reusing_features(detector, part.levels):
            found += family.predict(part.inputs, part.samples, rescale=False)
    return [_within(each.pred_instances, each.img_shape) for each in found]


def reduced(losses: dict[str, Tensor | list[Tensor]]) -> Losses:
    """One number for each name, as mmengine reduces a detector's losses."""
    parts = {name: value if isinstance(value, list) else [value] for name, value in losses.items()}
    return {name: sum((part.mean() for part in rest), first.mean()) for name, (first, *rest) in parts.items()}


def mean_over_stages(stages: list[Losses]) -> Losses:
    return {name: torch.stack([stage[name] for stage in stages]).mean() for name in stages[0]}


def _within(found: InstanceData, shape: tuple[int, ...]) -> InstanceData:
    """Some heads, such as YOLO's, do not clip their boxes, and cannot train on one outside the image."""
    found.bboxes = boxes = clip_boxes_to_image(found.bboxes, shape[:2])
    return found[(boxes[:, 2:] > boxes[:, :2]).all(dim=1).nonzero()[:, 0]]


def _finish(outputs: Nested, weights: Tensor | None, dim: int) -> Nested:
    if isinstance(outputs, list | tuple):
        return type(outputs)(_finish(output, weights, dim) for output in outputs)
    if not isinstance(outputs, Tensor) or not outputs.is_floating_point():
        return outputs
    values = full_precision(outputs)
    if weights is not None:
        values = scale_gradient(values, weights.view(-1, *[1] * (values.ndim - dim - 1)))
    return cast(Nested, values)
