"""Multi-scale test-time augmentation with box fusion."""

from collections.abc import Callable, Sequence
from math import ceil

import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import batched_nms, box_iou

from ..batch import Batch
from ..heads import SAME_OBJECT

_STRIDE = 32  # necks that join their levels need multiples of it, and may leave the padding to the pipeline


@torch.no_grad()
def multi_scale(
    label: Callable[[Batch], list[InstanceData]], batch: Batch, scales: Sequence[float], divisor: int = 1
) -> list[InstanceData]:
    """The boxes that ``label`` finds on each image at these factors, fused, in the image's own pixels.

    A rescaled batch is padded to a multiple of ``divisor``.
    """
    views = [
        [
            InstanceData(bboxes=found.bboxes / scale, scores=found.scores, labels=found.labels)
            for found in label(batch if scale == 1 else _rescaled(batch, scale, max(_STRIDE, divisor)))
        ]
        for scale in scales
    ]
    return views[0] if len(views) == 1 else [fuse_boxes(found) for found in zip(*views, strict=True)]


def fuse_boxes(views: Sequence[InstanceData]) -> InstanceData:
    """Weighted box fusion. Each view votes for an object with the square of its best score there, or 0.

    The object's box is the mean weighted by the votes, and its score the root of their mean.
    """
    voters = [view for view in views if len(view)]
    if not voters:
        return views[0]
    found = InstanceData.cat(voters)
    boxes, scores, labels = found.bboxes, found.scores, found.labels
    objects = batched_nms(boxes, scores, labels, SAME_OBJECT)
    same = (box_iou(boxes[objects], boxes) > SAME_OBJECT) & (labels[objects, None] == labels)
    offers = (same * scores**2).split([len(view) for view in voters], dim=1)
    votes = torch.cat([offer * F.one_hot(offer.argmax(dim=1), offer.shape[1]) for offer in offers], dim=1)
    total = votes.sum(dim=1)
    return InstanceData(
        bboxes=(votes[..., None] * boxes).sum(dim=1) / total[:, None],  # a matrix product would be autocast
        scores=(total / len(views)).sqrt(),
        labels=labels[objects],
    )


def fuse_by_trust(outside: InstanceData, teacher: InstanceData, trust: Tensor) -> InstanceData:
    """A labeller's boxes with the teacher's, whose scores count by 1 - ``trust`` in their class.

    An object is there unless both are wrong (noisy-or). Its box is the mean weighted by the squared scores.
    """
    scores = teacher.scores * (1 - trust[teacher.labels])
    teacher = InstanceData(bboxes=teacher.bboxes, scores=scores, labels=teacher.labels)[scores > 0]
    if not (len(outside) and len(teacher)):
        return outside if len(outside) else teacher
    overlaps = box_iou(outside.bboxes, teacher.bboxes) * (outside.labels[:, None] == teacher.labels)
    same = overlaps > SAME_OBJECT
    support, partner = (same * teacher.scores).max(dim=1)
    share = support**2 / (support**2 + outside.scores**2).clamp(min=1e-12)
    joined = InstanceData(
        bboxes=torch.lerp(outside.bboxes, teacher.bboxes[partner], share[:, None]),
        scores=1 - (1 - outside.scores) * (1 - support),
        labels=outside.labels,
    )
    return InstanceData.cat([joined, teacher[~same.any(dim=0)]])


def _rescaled(batch: Batch, scale: float, stride: int) -> Batch:
    inputs = F.interpolate(batch.inputs, scale_factor=scale, mode="bilinear")
    inputs = F.pad(inputs, (0, -inputs.shape[3] % stride, 0, -inputs.shape[2] % stride))
    samples = []
    for sample in batch.samples:
        shape = tuple(max(int(side * scale), 1) for side in sample.img_shape[:2])
        padded = tuple(stride * ceil(side / stride) for side in shape)
        samples.append(DetDataSample(metainfo=sample.metainfo | {"img_shape": shape, "pad_shape": padded}))
    return Batch(inputs, samples).take(list(range(len(samples))))
