"""What ``MaxIoUAssigner`` and ``RandomSampler`` choose, for a batch and with one wait for the device."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmdet.models.task_modules import BaseAssigner, BaseSampler, BboxOverlaps2D, MaxIoUAssigner, RandomSampler
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..features import to_device

BACKGROUND, LEFT_OUT = -1, -2
_PAIRS_ON_CPU, _PAIRS_ON_GPU = 2**18, 2**24  # at a time: what stays in the cache, and what fills a card


class Sample(NamedTuple):
    """The chosen priors, image by image, and each image's positives first."""

    images: Tensor
    priors: Tensor
    positives: Tensor
    """Positions in those two."""
    counts: list[tuple[int, int]]
    """Each image's positives and negatives."""


def can_batch(assigner: BaseAssigner, sampler: BaseSampler) -> bool:
    return (
        type(assigner) is MaxIoUAssigner
        and type(sampler) is RandomSampler
        and type(assigner.iou_calculator) is BboxOverlaps2D
        and assigner.iou_calculator.dtype is assigner.perm_repeat_gt_cfg is None
        and isinstance(assigner.neg_iou_thr, float)
        and 0 < assigner.neg_iou_thr <= assigner.pos_iou_thr
        and assigner.gt_max_assign_all
        and max(assigner.ignore_iof_thr, assigner.gpu_assign_thr) <= 0
    )


def padded(rows: Sequence[Tensor]) -> Tensor:
    """As one tensor (B, N, ...), with zeros after each row's end. N is at least 1."""
    return pad_sequence([*rows, rows[0].new_zeros(1, *rows[0].shape[1:])], batch_first=True)[:-1]


def filled(rows: Sequence[Tensor]) -> Tensor:
    """(B, N): where `padded` holds a value."""
    lengths = [len(row) for row in rows]
    return torch.arange(max(*lengths, 1), device=rows[0].device) < to_device(lengths, rows[0])[:, None]


def assign(assigner: MaxIoUAssigner, priors: Tensor, usable: Tensor, truths: Sequence[Tensor]) -> Tensor:
    """For ``priors`` (B, N, 4): the index of each one's true box, `BACKGROUND` or `LEFT_OUT`."""
    pairs = priors.shape[1] * max(*map(len, truths), 1)
    step = max((_PAIRS_ON_CPU if priors.is_cpu else _PAIRS_ON_GPU) // pairs, 1)
    parts = (slice(start, start + step) for start in range(0, len(truths), step))
    return torch.cat([_assign(assigner, priors[part], usable[part], truths[part]) for part in parts])


def _assign(assigner: MaxIoUAssigner, priors: Tensor, usable: Tensor, truths: Sequence[Tensor]) -> Tensor:
    overlaps = _iou(padded(truths), priors * usable[..., None])
    best, nearest = overlaps.max(dim=1)
    unmatched = torch.where(best < assigner.neg_iou_thr, BACKGROUND, LEFT_OUT)
    matches = torch.where(best >= assigner.pos_iou_thr, nearest, unmatched)
    if assigner.match_low_quality:  # each box also takes its best priors, and the last box wins
        highest = overlaps.amax(dim=2, keepdim=True)
        numbers = torch.arange(1, overlaps.shape[1] + 1, device=priors.device)[:, None]
        numbers = numbers * (filled(truths)[..., None] & (highest >= assigner.min_pos_iou))
        last = overlaps.eq_(highest).mul_(numbers.to(overlaps)).amax(dim=1).long()
        matches = torch.where(last > 0, last - 1, matches)
    return matches.masked_fill_(~usable, LEFT_OUT)


def _iou(truths: Tensor, priors: Tensor) -> Tensor:
    """(B, G, N). It rounds as MMDetection's does, since ties decide the matches."""
    a, b = truths.movedim(2, 0)[..., None], priors.movedim(2, 0).contiguous()[:, :, None]
    width, height = (a[i + 2].minimum(b[i + 2]).sub_(a[i].maximum(b[i])).clamp_(min=0) for i in (0, 1))
    shared = width.mul_(height)
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return shared.div_(areas.sub_(shared).clamp_(min=1e-6))


def sample(sampler: RandomSampler, matches: Tensor) -> Sample:
    """It draws the stock sampler's random numbers in their order, so a seed chooses the same priors."""
    kinds = torch.stack([matches >= 0, matches == BACKGROUND], dim=1)
    ranks, counts = [], []
    positives: list[int] = []
    seen = taken = 0
    for objects, others in kinds.sum(dim=2).tolist():
        wanted = min(objects, int(sampler.num * sampler.pos_fraction))
        rest = min(others, sampler.num - wanted)
        if sampler.neg_pos_ub >= 0:
            rest = min(rest, int(sampler.neg_pos_ub * max(wanted, 1)))
        for offered, count in (objects, wanted), (others, rest):
            every = torch.arange(seen + 1, seen + offered + 1)
            ranks.append(every if count == offered else sampler.random_choice(every, count))
            seen += offered
        counts.append((wanted, rest))
        positives += range(taken, taken + wanted)
        taken += wanted + rest
    chosen = torch.cat(ranks).sort().values.to(matches.device, non_blocking=True)
    places, length = torch.searchsorted(kinds.flatten().cumsum(0), chosen), matches.shape[1]
    return Sample(places // (2 * length), places % length, to_device(positives, matches), counts)
