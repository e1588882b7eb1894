"""ALDI++'s soft distillation of both stages (Kay et al., "Align and Distill")."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet.models.dense_heads import RPNHead
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor

from ...errors import MmdgError
from ..batch import Batch, EncodedBatch, Rows
from ..context import StepContext
from ..families import family_of
from ..heads import HeadOutputs, Losses, mean_over_stages, reusing_features
from .base import Objective


class Predictions(NamedTuple):
    """For anchors, (B, N) and (B, N, 4). For RoIs, (N, K + 1) with the background last, and (N, 4K or 4)."""

    logits: Tensor
    deltas: Tensor


@MODELS.register_module()
class HeadDistillation(Objective):
    """On an unlabelled image's strong view, the RPN and the RoI head learn the teacher's outputs on the weak.

    There are no hard labels: the teacher's boxes above ``threshold`` only steer which anchors and RoIs are
    sampled. As in the detector's own losses, each sum is divided by the number of those.
    """

    needs = ("teacher", "softmax_rois")
    pairs_views = True

    def __init__(self, loss_weight: float = 1.0, threshold: float = 0.8) -> None:
        super().__init__()
        self.loss_weight, self.threshold = loss_weight, threshold

    def rows(self, batch: Batch) -> Rows:
        return batch.select(labelled=False, view="strong")

    def loss(self, context: StepContext, rows: Rows) -> Losses:
        rpn = context.family.dense_head
        if not (isinstance(rpn, RPNHead) and rpn.use_sigmoid_cls):
            raise MmdgError("HeadDistillation needs an RPNHead with a sigmoid. Choose another method.")
        weak, family = context.teacher_features(context.batch.views(rows, "weak")), family_of(context.teacher)
        with torch.no_grad(), reusing_features(context.teacher, weak.levels) as seen:
            found = [each.pred_instances for each in family.predict(weak.inputs, weak.samples, rescale=False)]
        labels = [boxes[boxes.scores > self.threshold] for boxes in found]
        student = context.head_outputs(rows, labels)
        with torch.no_grad(), reusing_features(context.teacher, weak.levels) as teacher:
            for stage, rois in enumerate(student.rois):
                family.score_rois(weak.levels, stage, rois)

        sizes = [level.shape[2:] for level in seen.dense[0]]
        sampled, positive = _sample_anchors(rpn, sizes, weak, labels)
        losses = anchor_losses(_by_anchor(student, sizes), _by_anchor(seen, sizes), sampled, positive)
        losses |= mean_over_stages(list(map(roi_losses, _by_stage(student), _by_stage(teacher))))
        count = weak.inputs.new_full((), sum(map(len, labels)) / len(labels))
        return {name: self.loss_weight * loss for name, loss in losses.items()} | {"steering_boxes": count}


def anchor_losses(student: Predictions, teacher: Predictions, sampled: Tensor, positive: Tensor) -> Losses:
    """Objectness on the ``sampled`` anchors, and L1 on the ``positive`` ones' offsets. Both are masks."""
    count = sampled.sum().clamp(min=1)
    entropy = F.binary_cross_entropy_with_logits(student.logits, teacher.logits.sigmoid(), reduction="none")
    distances = (student.deltas - teacher.deltas).abs().sum(dim=-1)
    return {
        "distill_loss_rpn_cls": (entropy * sampled).sum() / count,
        "distill_loss_rpn_bbox": (distances * positive).sum() / count,
    }


def roi_losses(student: Predictions, teacher: Predictions) -> Losses:
    """Cross-entropy to the teacher's softmax, and L1 on the offsets of its best class, if not background."""
    count, best = max(len(student.logits), 1), teacher.logits.argmax(dim=1)
    entropy = -(teacher.logits.softmax(dim=1) * student.logits.log_softmax(dim=1)).sum()
    by_class = (student.deltas - teacher.deltas).unflatten(1, (-1, 4)).abs().sum(dim=2)
    distances = by_class.gather(1, best[:, None] % by_class.shape[1])[:, 0]
    foreground = best < teacher.logits.shape[1] - 1
    return {"distill_loss_cls": entropy / count, "distill_loss_bbox": (distances * foreground).sum() / count}


def _sample_anchors(
    rpn: RPNHead, sizes: Sequence[torch.Size], batch: EncodedBatch, labels: list[InstanceData]
) -> tuple[Tensor, Tensor]:
    """Masks (B, N) of the anchors that the RPN would train on, and of the positive ones among them."""
    metas = [sample.metainfo for sample in batch.samples]
    _, weights, _, box_weights, _ = rpn.get_targets(
        *rpn.get_anchors(sizes, metas, batch.inputs.device), labels, metas
    )
    return torch.cat(weights, dim=1) > 0, torch.cat(box_weights, dim=1)[..., 0] > 0


def _by_anchor(outputs: HeadOutputs, sizes: Sequence[torch.Size]) -> Predictions:
    """Cut to ``sizes``, since the student's maps are also padded for the batch's other images."""

    def flat(maps: Sequence[Tensor] | Tensor) -> Tensor:
        cut = (level[..., :height, :width] for level, (height, width) in zip(maps, sizes, strict=True))
        return torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in cut], dim=1)

    return Predictions(flat(outputs.dense[0]), flat(outputs.dense[1]).unflatten(1, (-1, 4)))


def _by_stage(outputs: HeadOutputs) -> list[Predictions]:
    return list(map(Predictions, outputs.class_logits, outputs.box_deltas))
