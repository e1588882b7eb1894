"""Average precision in four variants, for the images as they are or for resamples of them."""

from collections.abc import Collection, Sequence
from typing import Literal, get_args

import numpy as np
from scipy.sparse import csr_matrix

from .matching import COCO_SIZES, FALSE, TRUE, ScoredImage, batches, joined, match_coco, match_voc

Variant = Literal["AP", "AP50", "VOC07", "VOC12"]
VARIANTS: tuple[Variant, ...] = get_args(Variant)
SizeVariant = Literal["APs", "APm", "APl"]
SIZE_VARIANTS: dict[SizeVariant, str] = dict(zip(get_args(SizeVariant), COCO_SIZES, strict=True))
"""COCO's AP on the boxes of one size, and that size's name."""

_COCO_RECALLS = 101
_RECALLS = {samples: np.linspace(0, 1, samples) for samples in (11, _COCO_RECALLS)}


class AveragePrecision:
    """Matches detections to boxes once. Each call then only weights the outcomes."""

    def __init__(
        self, images: Sequence[ScoredImage], classes: Sequence[str], scored_classes: Collection[str] | None
    ) -> None:
        counts = np.zeros((len(images), len(classes), 1 + len(COCO_SIZES)), int)
        parts = []
        for batch in batches(images):
            found, truth = joined(images[batch], len(classes))
            np.add.at(counts[batch].reshape(-1, counts.shape[2]), truth.labels, truth.counted)
            found = found.by_falling_score()
            places = found.labels + batch.start * len(classes)
            parts.append((places, found.scores, match_voc(found, truth), match_coco(found, truth)))
        counts[:, [scored_classes is not None and name not in scored_classes for name in classes]] = 0
        self.boxes = counts[..., 0]
        """(images, classes): the true boxes that count."""
        self.boxes_by_size = counts[..., 1:].sum(axis=0)
        """(classes, sizes)."""
        places, scores, voc, coco = map(np.concatenate, zip(*parts, strict=True))
        owners, labels = np.divmod(places, len(classes))
        self._curves, self._outcomes_by_size = {}, {}
        for label in np.flatnonzero(self.boxes.any(axis=0)):
            rows = np.flatnonzero(labels == label)
            rows = rows[np.argsort(-scores[rows], kind="stable")]
            outcomes, own = np.ascontiguousarray(coco[rows].transpose(1, 2, 0)), owners[rows]
            self._curves[label] = [_Curve(each, own, len(images)) for each in (voc[rows], *outcomes[0])]
            self._outcomes_by_size[label] = outcomes[1:]

    def __call__(self, counts: np.ndarray) -> np.ndarray:
        """(classes + 1, variants, R) in percent, from how often each image is drawn, (R, images).

        The mean comes last. A class without a box in a resample is NaN there, and is left out of that mean.
        """
        weights = np.ascontiguousarray(counts.T, float)
        boxes = self.boxes.T @ weights
        values = np.zeros((len(boxes), len(VARIANTS), len(counts)))
        for label, (voc, *coco) in self._curves.items():
            total = np.maximum(boxes[label], 1)
            sampled = [_area(*curve.points(weights), total, samples=_COCO_RECALLS) for curve in coco]
            points = *voc.points(weights), total
            values[label] = np.mean(sampled, axis=0), sampled[0], _area(*points, samples=11), _area(*points)
        return _with_mean(values, boxes[:, None])

    def by_size(self) -> np.ndarray:
        """(classes + 1, sizes): COCO's AP in percent, on the images as they are. The mean comes last."""
        values = np.zeros(self.boxes_by_size.shape)
        for label, size in np.argwhere(self.boxes_by_size):
            boxes, columns = self.boxes_by_size[label, size], self._outcomes_by_size[label][size]
            values[label, size] = np.mean([_area(*_points(each), boxes, _COCO_RECALLS) for each in columns])
        return _with_mean(values, self.boxes_by_size)


class _Curve:
    """One class under one matching rule: the image of each hit, and those of the false boxes before it."""

    def __init__(self, outcomes: np.ndarray, owners: np.ndarray, images: int) -> None:
        hits, false = np.flatnonzero(outcomes == TRUE), np.flatnonzero(outcomes == FALSE)
        ends = np.append(0, np.searchsorted(false, hits))
        cells = np.ones(ends[-1]), owners[false[: ends[-1]]], ends
        self.hits, self.misses = owners[hits], csr_matrix(cells, shape=(len(hits), images))

    def points(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(hits, R): the true positives up to each hit, and the best precision there or further on."""
        true, false = weights[self.hits].cumsum(axis=0), (self.misses @ weights).cumsum(axis=0)
        return true, _best_precision(true, false)


def _points(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `_Curve.points`, where each image counts once."""
    hits = np.flatnonzero(outcomes == TRUE)
    true = np.arange(1, len(hits) + 1)
    return true, _best_precision(true, np.searchsorted(np.flatnonzero(outcomes == FALSE), hits))


def _best_precision(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate((true / np.maximum(true + false, 1))[::-1])[::-1]


def _with_mean(values: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Each class's values in percent, NaN where it has no box, and last the mean of the others."""
    with np.errstate(invalid="ignore"):
        mean = values.sum(axis=0) / np.count_nonzero(boxes, axis=0)
    return 100 * np.concatenate([np.where(boxes > 0, values, np.nan), mean[None]])


def _area(true: np.ndarray, precision: np.ndarray, boxes: np.ndarray, samples: int = 0) -> np.ndarray:
    """The area under each precision-recall curve, or its mean at so many evenly spaced recalls."""
    reached = np.searchsorted(_RECALLS[samples], true / boxes, "right") if samples else true
    gains = np.concatenate([reached[:1], reached[1:] - reached[:-1]])
    return (precision * gains).sum(axis=0) / (samples or boxes)
