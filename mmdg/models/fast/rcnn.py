"""Faster R-CNN's targets, proposals and detections, a batch at a time where the stock heads take an image.

Each function stands in for a method of a stock head, and gives its results.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

import torch
from mmdet.models.dense_heads import RPNHead
from mmdet.models.losses import CrossEntropyLoss, L1Loss, SmoothL1Loss
from mmdet.models.roi_heads import BBoxHead, StandardRoIHead
from mmdet.models.task_modules import AnchorGenerator, DeltaXYWHBBoxCoder, anchor_inside_flags
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ...settings import Settings
from ..features import full_precision, to_device
from .sampling import LEFT_OUT, assign, can_batch, filled, padded, sample
from .suppression import best_boxes

Maps = Sequence[Tensor]
"""One (B, C, H, W) for each level."""
_BOX_HEAD_METHODS = "loss_and_target get_targets _get_targets_single predict_by_feat _predict_by_feat_single"


def batched_methods(model: nn.Module) -> Iterator[tuple[nn.Module, str, Callable[..., object]]]:
    """A head, a method's name and its stand-in, for the heads whose every part is known here."""
    for head in model.modules():
        if _is_stock_rpn(head):
            yield head, "predict_by_feat", partial(_propose, head)
            if _has_plain_targets(head, "assigner", "sampler") and _has_plain_rpn_losses(head):
                yield head, "loss_by_feat", partial(_rpn_loss, head)
        elif _is_stock_box_head(head):
            yield head, "predict_by_feat", partial(_detect, head)
        elif _is_stock_roi_head(head) and _has_plain_targets(head, "bbox_assigner", "bbox_sampler"):
            yield head, "loss", partial(_roi_loss, head)


def _is_stock_rpn(head: RPNHead) -> bool:
    return (
        type(head) is RPNHead
        and type(head.prior_generator) is AnchorGenerator
        and not head.prior_generator.use_box_type
        and head.cls_out_channels == 1
        and _has_plain_coder(head)
    )


def _is_stock_box_head(head: BBoxHead) -> bool:
    return (
        all(getattr(type(head), name, None) is getattr(BBoxHead, name) for name in _BOX_HEAD_METHODS.split())
        and head.with_cls
        and head.with_reg
        and not head.custom_cls_channels
        and _has_plain_coder(head)
    )


def _is_stock_roi_head(head: StandardRoIHead) -> bool:
    return type(head) is StandardRoIHead and head.with_bbox and _is_stock_box_head(head.bbox_head)


def _has_plain_coder(head: RPNHead | BBoxHead) -> bool:
    coder = head.bbox_coder
    is_plain = type(coder) is DeltaXYWHBBoxCoder and coder.clip_border and not coder.use_box_type
    return is_plain and not head.reg_decoded_bbox


def _has_plain_targets(head: RPNHead | StandardRoIHead, assigner: str, sampler: str) -> bool:
    parts = getattr(head, assigner, None), getattr(head, sampler, None)
    return can_batch(*parts) and head.train_cfg.get("pos_weight", 1) <= 0


def _has_plain_rpn_losses(head: RPNHead) -> bool:
    return (
        type(head.loss_cls) is CrossEntropyLoss
        and head.loss_cls.ignore_index is None
        and type(head.loss_bbox) in {L1Loss, SmoothL1Loss}
        and not head.sampler.add_gt_as_proposals
    )


def _has_plain_nms(settings: Settings | None) -> bool:
    if not settings or settings.get("max_per_img", 0) <= 0:
        return False
    options = {"type": "nms", **(settings.get("nms") or {})}
    return options.keys() == {"type", "iou_threshold"} and options["type"] == "nms"


def _rpn_loss(
    head: RPNHead,
    cls_scores: Maps,
    bbox_preds: Maps,
    batch_gt_instances: Sequence[InstanceData],
    batch_img_metas: Sequence[Settings],
    batch_gt_instances_ignore: object = None,
) -> dict[str, list[Tensor]]:
    """Only the sampled anchors reach the losses, as the others have no weight."""
    sizes, device = tuple(level.shape[2:] for level in cls_scores), cls_scores[0].device
    anchors = torch.cat(_anchors(head.prior_generator, sizes, device))
    shapes = [(tuple(image["pad_shape"]), tuple(image["img_shape"])) for image in batch_img_metas]
    inside = {
        (padding, shape): anchor_inside_flags(
            anchors,
            torch.cat(head.prior_generator.valid_flags(sizes, padding, device)),
            shape,
            head.train_cfg["allowed_border"],
        )
        for padding, shape in set(shapes)
    }
    truths = [get_box_tensor(each.bboxes) for each in batch_gt_instances]
    usable = torch.stack([inside[shape] for shape in shapes])
    matches = assign(head.assigner, anchors.expand(len(shapes), -1, -1), usable, truths)
    chosen = sample(head.sampler, matches)
    if (0, 0) in chosen.counts and not usable.any(dim=1).all():  # which the stock head refuses
        return RPNHead.loss_by_feat(head, cls_scores, bbox_preds, batch_gt_instances, batch_img_metas)
    images, priors = chosen.images[chosen.positives], chosen.priors[chosen.positives]
    wanted = head.bbox_coder.encode(anchors[priors], padded(truths)[images, matches[images, priors]])
    logits = torch.cat(_by_anchor(cls_scores, 1), dim=1)[chosen.images, chosen.priors]
    is_object = matches[chosen.images, chosen.priors, None] >= 0
    deltas = torch.cat(_by_anchor(bbox_preds, 4), dim=1)[images, priors]
    total = sum(max(count, 1) for pair in chosen.counts for count in pair)
    return {
        "loss_rpn_cls": [head.loss_cls(logits, is_object.long(), avg_factor=total)],
        "loss_rpn_bbox": [head.loss_bbox(deltas, wanted, avg_factor=total)],
    }


@torch.no_grad()
def _propose(
    head: RPNHead,
    cls_scores: Maps,
    bbox_preds: Maps,
    score_factors: Maps | None = None,
    batch_img_metas: Sequence[Settings] = (),
    cfg: Settings | None = None,
    rescale: bool = False,
    with_nms: bool = True,
) -> list[InstanceData]:
    cfg = head.test_cfg if cfg is None else cfg
    if rescale or not _has_plain_nms(cfg):
        options = score_factors, batch_img_metas, cfg, rescale, with_nms
        return RPNHead.predict_by_feat(head, cls_scores, bbox_preds, *options)
    sizes, most = tuple(level.shape[2:] for level in cls_scores), cfg.get("nms_pre", -1)
    grids, levels = _anchors(head.prior_generator, sizes, cls_scores[0].device), []
    outputs = zip(_by_anchor(cls_scores, 1), _by_anchor(bbox_preds, 4), grids, strict=True)
    for level, (logits, deltas, anchors) in enumerate(outputs):
        scores, order = logits[..., 0].sigmoid().sort(dim=1, descending=True, stable=True)
        order = order[:, :most] if most > 0 else order
        deltas = deltas.gather(1, order[..., None].expand(-1, -1, 4))
        numbers = torch.full_like(order[:1], level)
        levels.append((scores[:, : order.shape[1]], deltas, anchors[order], numbers))
    scores, deltas, anchors, numbers = (torch.cat(parts, dim=1) for parts in zip(*levels, strict=True))
    boxes = _decoded(head, anchors, deltas, batch_img_metas)
    usable = (boxes[..., 2:] - boxes[..., :2] > cfg.get("min_bbox_size", -1)).all(dim=2)
    kept = best_boxes(boxes, scores, numbers[0], usable, cfg["nms"]["iou_threshold"], cfg["max_per_img"])
    return [
        InstanceData(bboxes=boxes[image][own], scores=scores[image][own], labels=torch.zeros_like(own))
        for image, own in enumerate(kept)
    ]


def _roi_loss(
    head: StandardRoIHead,
    x: Maps,
    rpn_results_list: list[InstanceData],
    batch_data_samples: list[DetDataSample],
) -> dict[str, Tensor]:
    if head.with_mask:
        return StandardRoIHead.loss(head, x, rpn_results_list, batch_data_samples)
    truths = [get_box_tensor(each.gt_instances.bboxes) for each in batch_data_samples]
    proposals = [get_box_tensor(each.bboxes) for each in rpn_results_list]
    true_boxes, boxes = padded(truths), padded(proposals)
    matches = assign(head.bbox_assigner, boxes, filled(proposals), truths)
    if head.bbox_sampler.add_gt_as_proposals:
        own = torch.where(filled(truths), torch.arange(true_boxes.shape[1], device=boxes.device), LEFT_OUT)
        boxes, matches = torch.cat([true_boxes, boxes], dim=1), torch.cat([own, matches], dim=1)
    images, priors, positives, _ = sample(head.bbox_sampler, matches)
    boxes, box_head = boxes[images, priors], head.bbox_head
    objects = images[positives], matches[images, priors][positives]
    labels = torch.full_like(images, box_head.num_classes)
    labels[positives] = padded([each.gt_instances.labels for each in batch_data_samples])[objects]
    wanted = torch.zeros_like(boxes)
    wanted[positives] = box_head.bbox_coder.encode(boxes[positives], true_boxes[objects]).to(boxes)
    rois, weights = torch.cat([images[:, None].to(boxes), boxes], dim=1), torch.ones_like(boxes)
    found = head._bbox_forward(x, rois)
    return box_head.loss(found["cls_score"], found["bbox_pred"], rois, labels, weights[:, 0], wanted, weights)


def _detect(
    head: BBoxHead,
    rois: Sequence[Tensor],
    cls_scores: Sequence[Tensor],
    bbox_preds: Sequence[Tensor],
    batch_img_metas: Sequence[Settings],
    rcnn_test_cfg: Settings | None = None,
    rescale: bool = False,
) -> list[InstanceData]:
    if rcnn_test_cfg is None or rescale or not _has_plain_nms(rcnn_test_cfg):
        return BBoxHead.predict_by_feat(
            head, rois, cls_scores, bbox_preds, batch_img_metas, rcnn_test_cfg, rescale
        )
    scores = full_precision(padded(cls_scores)).softmax(dim=2)[..., :-1]
    boxes = _decoded(head, padded(rois)[..., 1:], padded(bbox_preds), batch_img_metas)
    boxes = boxes.unflatten(2, (-1, 4)).expand(*scores.shape, 4).flatten(1, 2)
    labels = torch.arange(scores.shape[2], device=scores.device).repeat(scores.shape[1])
    usable = ((scores > rcnn_test_cfg["score_thr"]) & filled(rois)[..., None]).flatten(1)
    scores, limits = scores.flatten(1), (rcnn_test_cfg["nms"]["iou_threshold"], rcnn_test_cfg["max_per_img"])
    return [
        InstanceData(bboxes=boxes[image][own], scores=scores[image][own], labels=labels[own])
        for image, own in enumerate(best_boxes(boxes, scores, labels, usable, *limits))
    ]


@lru_cache(maxsize=8)
def _anchors(generator: AnchorGenerator, sizes: tuple[torch.Size, ...], device: torch.device) -> list[Tensor]:
    return [level.to(device, non_blocking=True) for level in generator.grid_priors(sizes, device="cpu")]


def _by_anchor(levels: Maps, values: int) -> list[Tensor]:
    """Each as (B, anchors, values)."""
    return [full_precision(level).permute(0, 2, 3, 1).reshape(len(level), -1, values) for level in levels]


def _decoded(head: RPNHead | BBoxHead, priors: Tensor, deltas: Tensor, images: Sequence[Settings]) -> Tensor:
    """From ``priors`` (B, N, 4) and ``deltas`` (B, N, 4K), boxes like the latter, each within its image."""
    boxes = head.bbox_coder.decode(priors.flatten(0, 1), full_precision(deltas).flatten(0, 1))
    sides = to_device([side for image in images for side in image["img_shape"][1::-1]], boxes)
    return boxes.view(len(images), -1, 2).clamp(min=0).minimum(sides.view(-1, 1, 2)).view_as(deltas)
