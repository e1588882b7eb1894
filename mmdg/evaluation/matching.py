"""Match detections to their image's true boxes, by COCO's rules and by PASCAL VOC's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

FALSE, TRUE, IGNORED = 0, 1, 2  # what a detection counts as
COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)
COCO_MAX_DETECTIONS = 100  # an image and class, unless the image has more objects of that class
VOC_THRESHOLD = 0.5
COCO_SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
"""Areas in pixels of the image's file. As in pycocotools, both ends belong to a range."""

_PAIRS_AT_ONCE = 2**18  # of a detection and a box, of any classes
_RANGES = np.array([(-np.inf, np.inf), *COCO_SIZES.values()])
_BITS = 1 << np.arange(len(_RANGES) * len(COCO_THRESHOLDS), dtype=np.int64).reshape(len(_RANGES), -1)


@dataclass(frozen=True)
class Truth:
    """An image's (N, 4) true boxes as x1, y1, x2, y2, with (N,) labels and flags. Crowds are also ignored."""

    boxes: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray
    crowd: np.ndarray
    areas: np.ndarray | None = None
    """Where the labels state them, as COCO's do for its masks. Otherwise, or where NaN, the box's counts."""

    @cached_property
    def counted(self) -> np.ndarray:
        """(N, 1 + sizes): whether each box must be found, among all boxes and among those of each size."""
        areas = _areas(self.boxes)
        if self.areas is not None:
            areas = np.where(np.isnan(self.areas), areas, self.areas)
        return ~(self.ignored[:, None] | _other_size(areas))


@dataclass(frozen=True)
class Detections:
    """An image's (N, 4) predicted boxes as x1, y1, x2, y2, with (N,) labels and scores."""

    boxes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray

    def by_falling_score(self) -> "Detections":
        order = np.argsort(-self.scores, kind="stable")
        return Detections(self.boxes[order], self.labels[order], self.scores[order])


ScoredImage = tuple[Detections, Truth]


def joined(images: Sequence[ScoredImage], classes: int) -> ScoredImage:
    """Many images as one, in which class ``c`` of image ``i`` has the label ``i * classes + c``."""

    def join(parts: Sequence[Detections | Truth], *names: str) -> list[np.ndarray]:
        boxes, labels, *rest = (np.concatenate([getattr(each, name) for each in parts]) for name in names)
        starts = np.repeat(classes * np.arange(len(parts)), [len(each.labels) for each in parts])
        known = np.flatnonzero((labels >= 0) & (labels < classes))
        return [each.take(known, axis=0) for each in (boxes, starts + labels.astype(int), *rest)]

    found, truths = zip(*images, strict=True)
    truths = tuple(each if each.areas is not None else _without_areas(each) for each in truths)
    return (
        Detections(*join(found, "boxes", "labels", "scores")),
        Truth(*join(truths, "boxes", "labels", "ignored", "crowd", "areas")),
    )


def _without_areas(truth: Truth) -> Truth:
    return replace(truth, areas=np.full(len(truth.labels), np.nan))


def batches(images: Sequence[ScoredImage]) -> list[slice]:
    """Runs of images that are few enough to match at once."""
    pairs = np.cumsum([len(found.labels) * max(len(truth.labels), 1) for found, truth in images])
    starts = np.flatnonzero(np.diff(pairs // _PAIRS_AT_ONCE, prepend=-1))
    return [slice(*ends) for ends in pairwise([*starts.tolist(), len(images)])]


def match_voc(found: Detections, truth: Truth) -> np.ndarray:
    """(N,) outcomes of detections sorted by score. Each may claim only the box that it overlaps most.

    VOC has no crowds. As in the kits of KITTI and BDD100K, one excuses what would otherwise be false.
    """
    outcomes = np.full(len(found.labels), FALSE, np.int8)
    rows, columns, overlap = _candidates(found, truth, VOC_THRESHOLD)
    outcomes[rows[truth.crowd[columns]]] = IGNORED
    order = _best_first(rows, overlap, truth.ignored[columns], columns)
    order = order[~truth.crowd[columns[order]]]
    rows, best = np.unique(rows[order], return_index=True)
    columns = columns[order][best]
    outcomes[rows[np.unique(columns, return_index=True)[1]]] = TRUE
    outcomes[rows[truth.ignored[columns]]] = IGNORED
    return outcomes


def match_coco(found: Detections, truth: Truth) -> np.ndarray:
    """(N, 1 + sizes, thresholds) outcomes of detections sorted by score, for all boxes and for each size.

    Each takes the best box that is still free. One that does not count is taken only if no other fits.
    """
    rows, columns, overlap = _candidates(found, truth, COCO_THRESHOLDS[0])
    # Each size and threshold is one bit of a mask, so one pass over the pairs serves all forty.
    reached = ((1 << np.searchsorted(COCO_THRESHOLDS, overlap, "right")) - 1) * _BITS[:, 0].sum()
    counted = (truth.counted @ _BITS.sum(axis=1))[columns]
    # A detection's pairs in the order of its preference. Those with boxes that do not count come last.
    order = _best_first(rows, overlap, -columns)
    masks = np.concatenate([(reached & counted)[order], (reached & ~counted)[order]])
    pairs = np.flatnonzero(masks)
    pairs = pairs[np.argsort(np.tile(rows[order], 2)[pairs], kind="stable")]
    masks, excuses, pairs = masks[pairs], pairs >= len(rows), np.tile(order, 2)[pairs]
    rows, columns = rows[pairs], columns[pairs]
    matched, excused = np.zeros((2, len(found.labels)), np.int64)
    taken = np.zeros(len(truth.labels), np.int64)
    turns = _ranks(found.labels[rows])  # labels do not affect each other, so each gives a pair to a turn
    for turn in np.split(np.argsort(turns), np.bincount(turns).cumsum()[:-1]):
        row, column = rows[turn], columns[turn]
        won = masks[turn] & ~(matched[row] | taken[column])
        matched[row] |= won
        excused[row] |= won * excuses[turn]
        taken[column] |= won * ~truth.crowd[column]
    other_size = _other_size(_areas(found.boxes)) @ _BITS.sum(axis=1)
    outcomes = TRUE * _unpacked(matched & ~excused) + IGNORED * _unpacked(excused | other_size & ~matched)
    detections = np.bincount(found.labels)
    if detections.max(initial=0) > COCO_MAX_DETECTIONS:
        few = np.bincount(truth.labels[~truth.crowd], minlength=len(detections)) <= COCO_MAX_DETECTIONS
        outcomes[few[found.labels] & (_ranks(found.labels) >= COCO_MAX_DETECTIONS)] = IGNORED
    return outcomes


def _best_first(rows: np.ndarray, overlap: np.ndarray, *ties: np.ndarray) -> np.ndarray:
    """The order of pairs that are listed by row: within a row by falling overlap, and then by ``ties``."""
    order = np.arange(len(rows))
    shared = np.flatnonzero(np.bincount(rows)[rows] > 1)  # most detections have one box at most
    order[shared] = shared[np.lexsort([key[shared] for key in (*ties[::-1], -overlap, rows)])]
    return order


def _ranks(labels: np.ndarray) -> np.ndarray:
    """How often each one's label has come before."""
    order, ranks = np.argsort(labels, kind="stable"), np.empty(len(labels), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return ranks


def _unpacked(masks: np.ndarray) -> np.ndarray:
    """(N, 1 + sizes, thresholds): each bit as 0 or 1."""
    bits = np.unpackbits(masks.astype("<i8")[:, None].view(np.uint8), 1, _BITS.size, "little")
    return bits.view(np.int8).reshape(-1, *_BITS.shape)


def _areas(boxes: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.multiply(*np.subtract(boxes.T[2:], boxes.T[:2], dtype=float, order="C"))


def _other_size(areas: np.ndarray) -> np.ndarray:
    """(N, 1 + sizes): whether each area lies outside each range."""
    return (areas[:, None] < _RANGES[:, 0]) | (areas[:, None] > _RANGES[:, 1])


def _candidates(found: Detections, truth: Truth, threshold: float) -> tuple[np.ndarray, ...]:
    """Detection index, truth index and overlap of each pair of one class that reaches the threshold.

    The overlap is the IoU, or with a crowd the share of the detection that lies inside it.
    """
    by_label = np.argsort(truth.labels, kind="stable")
    own = found.labels.astype(int)
    boxes = np.bincount(truth.labels.astype(int), minlength=own.max(initial=0) + 1)
    counts, ends = boxes[own], boxes.cumsum()[own]
    rows = np.repeat(np.arange(len(counts)), counts)
    columns = by_label[np.arange(len(rows)) + (ends - counts.cumsum())[rows]]
    a, b = found.boxes.T.astype(float).take(rows, 1), truth.boxes.T.astype(float).take(columns, 1)
    with np.errstate(all="ignore"):  # empty and non-finite boxes overlap nothing
        sides = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
        common, own, other = sides.prod(0), (a[2:] - a[:2]).prod(0), (b[2:] - b[:2]).prod(0)
        overlap = common / np.where(truth.crowd[columns], own, own + other - common)
    keep = overlap >= threshold
    return rows[keep], columns[keep], overlap[keep]
