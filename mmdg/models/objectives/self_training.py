"""Self-training on pseudo-labels."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from mmdet.models.detectors import BaseDetector
from mmdet.registry import MODELS
from mmengine.structures import InstanceData

from ...datasets.domain import DomainSpec
from ...errors import MmdgError
from ...settings import Settings
from ..batch import Batch, Rows
from ..context import StepContext
from ..heads import HeadOutputs, Losses, mean_over_stages
from ..labellers import Labeller, build_labeller, detect, fuse_by_trust, multi_scale
from ..losses import SoftLabelLoss
from .base import Objective
from .pseudo_mosaic import PseudoLabelMosaic

PSEUDO_COUNTS = "pseudo_class_"
"""The prefix of the logged counts of pseudo-labels per image, one for each class index."""
_CUT = 1 / 3  # the probability that gives the best F1 is half of that F1, and a good labeller's is about 2/3


@MODELS.register_module()
class SelfTraining(Objective):
    """Labels the weak view of each unlabelled image, and trains on its strong view (SGAT, Eq. 8).

    Args:
        labeller: A ``Labeller``. By default the EMA teacher labels.
        loss_weight: The paper's lambda_semi.
        threshold: The least score of a pseudo-label. By default one that suits the labeller's scores.
        regression: Whether pseudo-labels also train the box regressors.
        soft_labels: A ``SoftLabelLoss``, in place of the RoI head's own losses.
        scales: The factors of test-time augmentation. The boxes from all of them are fused.
        confident_score: The detector's usual threshold. The wrapper fills it in.
        teacher_delay: Steps after warm-up in which a labeller with a ``trust`` labels alone.
        ignore_above: A box between this and ``threshold`` is learnt neither as an object nor as background.
            That takes ``mosaic``, or a detector that spares ignored boxes.
        mosaic: A ``PseudoLabelMosaic``, which lays out the strong view anew.
    """

    def __init__(
        self,
        labeller: Settings | Labeller | None = None,
        loss_weight: float = 1.0,
        threshold: float | None = None,
        regression: bool = False,
        soft_labels: Settings | None = None,
        scales: Sequence[float] = (1,),
        confident_score: float = 0.8,
        teacher_delay: int = 0,
        ignore_above: float | None = None,
        mosaic: Settings | None = None,
    ) -> None:
        super().__init__()
        if not (isinstance(scales, Sequence) and scales and all(0.25 <= scale <= 4 for scale in scales)):
            raise MmdgError(f"Self-training: got {scales=}. Use a list of factors from 0.25 to 4.")
        self.labeller = None if labeller is None else build_labeller(labeller)
        if threshold is None:
            threshold = getattr(self.labeller, "confident_score", None) or confident_score
        self.loss_weight, self.threshold, self.regression = loss_weight, threshold, regression
        self.scales, self.teacher_delay, self.ignore_above = scales, teacher_delay, ignore_above
        self.soft_labels: SoftLabelLoss | None = None
        self.mosaic: PseudoLabelMosaic | None = None if mosaic is None else MODELS.build(mosaic)
        needs = ["teacher"] if labeller is None else []
        if ignore_above is not None and mosaic is None:
            needs.append("ignored_boxes")
        if soft_labels is not None:
            self.soft_labels = MODELS.build({**soft_labels, "threshold": threshold})
            needs.append("softmax_rois")
        self.needs, self.pairs_views = needs, True

    def check(self, domains: Sequence[DomainSpec], classes: Sequence[str]) -> None:
        if self.labeller is not None:
            self.labeller.check(classes)

    def rows(self, batch: Batch) -> Rows:
        return batch.select(labelled=False, view="strong")

    def prepare(self, batch: Batch, teacher: BaseDetector | None, step: int | None) -> Batch:
        if self.mosaic is None:
            return batch
        rows, inputs = self.rows(batch), batch.inputs.clone()
        shapes = (batch.samples[row].img_shape for row in rows)
        images = [inputs[row, :, : shape[0], : shape[1]] for row, shape in zip(rows, shapes, strict=True)]
        views = self.mosaic(images, self._labels_at(step or 0, batch, rows, teacher))
        for row, image, (view, labels) in zip(rows, images, views, strict=True):
            image.copy_(view)
            batch.samples[row].pseudo_instances = labels
        return Batch(inputs, batch.samples)

    def loss(self, context: StepContext, rows: Rows) -> Losses:
        if self.mosaic is None:
            labels = self._labels_at(
                self.teacher_delay and context.step, context.batch, rows, context.teacher
            )
        else:
            labels = [context.batch.samples[row].pseudo_instances for row in rows]
        outputs, family = context.head_outputs(rows, labels), context.family
        losses = outputs.losses if self.soft_labels is None else self._soft_losses(context, outputs, labels)
        weighted = {
            f"pseudo_{name}": self.loss_weight * loss
            for name, loss in losses.items()
            if family.is_classification_loss(name) or (self.regression and "loss" in name)
        }
        return weighted | self._counts(labels, family.num_classes)

    def _labels_at(
        self, step: int, batch: Batch, rows: Rows, teacher: BaseDetector | None
    ) -> list[InstanceData]:
        waits = self.labeller is not None and step < self.teacher_delay
        return self.pseudo_labels(batch, batch.views(rows, "weak"), None if waits else teacher)

    def pseudo_labels(self, batch: Batch, rows: Rows, teacher: BaseDetector | None) -> list[InstanceData]:
        """The confident boxes on those rows."""
        batch = batch.relabelled().take(rows)
        if self.labeller is None:
            assert teacher is not None
            found = self._teacher_boxes(teacher, batch)
        elif self.labeller.trust is None:
            found = multi_scale(self.labeller, batch, self.scales)
        else:
            found = [self._on_own_scale(boxes) for boxes in self.labeller(batch)]
            if teacher is not None and min(self.labeller.trust) < 1:
                trust = torch.tensor(self.labeller.trust).to(batch.inputs.device, non_blocking=True)
                pairs = zip(found, self._teacher_boxes(teacher, batch), strict=True)
                found = [fuse_by_trust(*pair, trust) for pair in pairs]
        labels = [boxes[boxes.scores > self.threshold] for boxes in found]
        for sure, boxes in zip(labels, found, strict=True) if self.ignore_above is not None else ():
            unsure = (boxes.scores > self.ignore_above) & (boxes.scores <= self.threshold)
            sure.set_metainfo({"ignored": boxes.bboxes[unsure]})
        return labels

    def _teacher_boxes(self, teacher: BaseDetector, batch: Batch) -> list[InstanceData]:
        divisor = teacher.data_preprocessor.pad_size_divisor
        return multi_scale(partial(detect, teacher), batch, self.scales, divisor)

    def _on_own_scale(self, boxes: InstanceData) -> InstanceData:
        """The thresholds suit the teacher's scores. Probabilities are bent so that `_CUT` meets them."""
        cut = self.threshold if self.soft_labels is None else (self.threshold + self.soft_labels.sure) / 2
        if 0 < cut < 1:
            boxes.scores = boxes.scores ** math.log(cut, _CUT)
        return boxes

    def _soft_losses(self, context: StepContext, outputs: HeadOutputs, labels: list[InstanceData]) -> Losses:
        """The RPN keeps its own losses."""
        assert self.soft_labels is not None
        parts = zip(outputs.rois, outputs.class_logits, outputs.box_deltas, strict=True)
        stages = [
            self.soft_labels(rois, (logits, deltas), labels, stage.head.bbox_coder, stage.positive_iou)
            for (rois, logits, deltas), stage in zip(parts, context.family.roi_stages, strict=True)
        ]
        return {name: loss for name, loss in outputs.losses.items() if "rpn" in name} | mean_over_stages(
            stages
        )

    def _counts(self, labels: list[InstanceData], classes: int) -> Losses:
        """Pseudo-labels per image, for the log. A soft one counts by its confidence weight."""
        found = InstanceData.cat([InstanceData(labels=each.labels, scores=each.scores) for each in labels])
        members = found.labels[:, None] == torch.arange(classes, device=found.labels.device)
        if self.soft_labels is not None:
            members = members * self.soft_labels.confidence_weights(found.scores)[:, None]
        counts = members.sum(dim=0) / len(labels)
        by_class = {f"{PSEUDO_COUNTS}{label}": count for label, count in enumerate(counts)}
        return {"pseudo_boxes": counts.sum()} | by_class
