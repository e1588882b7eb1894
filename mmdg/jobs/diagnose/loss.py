"""The share of its AP that a detector loses on the target, estimated from its scores alone.

``tools/check_diagnose.py`` chooses `FORMULA` and measures `ERRORS`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...evaluation.matching import Detections


class Formula(NamedTuple):
    power: float
    """Of the scores, in a class's sureness: the mean of that power, in which each box weighs its score."""
    count_power: float
    """Of the fall in summed scores per image. It is below 1, since the target may just have fewer objects."""


FORMULA = Formula(3, 0.25)
ERRORS = (-0.36, 0.7)
"""The true loss less the estimate, in `Loss.unit`, at the quantiles `RANGE` over left-out shifts."""
RANGE = (0.05, 0.95)
_LEAST_SCORE = 0.05  # MMDetection's usual cut, so that detectors without one are treated alike
_FEWEST_IMAGES = 5  # of the source, with a likely box of a class
_DRAWS = 1000
_NOTABLE, _DOUBT, _CHANCE = 0.1, 0.025, 0.005
_TINY = 1e-12


class Loss(NamedTuple):
    """Shares of the source's AP. A gain is negative."""

    estimate: float
    low: float
    high: float
    is_clear: bool
    """Whether nearly every resample shows a notable loss, and hardly any shuffle of the sets one as large."""

    @property
    def unit(self) -> float:
        """Of the estimate's errors, which grow with it."""
        return 0.2 + max(self.estimate, 0)

    def widened(self, errors: tuple[float, float]) -> "Loss":
        """With a range, from 0 to 1, that also holds the estimate's own errors."""
        low, high = (max(self.estimate, 0) + error * self.unit for error in errors)
        return self._replace(low=max(min(self.low, low), 0), high=min(max(self.high, high, 0), 1))


def estimate_loss(
    source: Sequence[Detections],
    target: Sequence[Detections],
    classes: int,
    likely_score: float,
    formula: Formula = FORMULA,
    errors: tuple[float, float] = ERRORS,
) -> tuple[Loss, dict[int, Loss]] | None:
    """Over all classes, and for each label that the source shows often enough. None if it shows nothing."""
    shown = (likely_counts(source, classes, likely_score) > 0).sum(axis=0)
    labels = np.flatnonzero(shown >= _FEWEST_IMAGES)
    if not shown.any():
        return None
    sums = np.stack([_sums([*source, *target], classes, power) for power in (1, 1 + formula.power)])
    sums = sums[..., labels] if len(labels) else sums.sum(axis=2, keepdims=True)
    mass, sure_mass = np.moveaxis(_weights(len(source), len(target))[:, None] @ sums, 1, 0)
    before, after = sure_mass / np.maximum(mass, _TINY)
    after = after * np.minimum(mass[1] / np.maximum(mass[0], _TINY), 1) ** formula.count_power
    each = {label: _loss(before[:, i], after[:, i], errors) for i, label in enumerate(labels.tolist())}
    return _loss(before.sum(axis=1), after.sum(axis=1), errors), each


def likely_counts(images: Sequence[Detections], classes: int, likely_score: float) -> np.ndarray:
    """(images, classes)."""
    return np.array([np.bincount(each.labels[each.scores >= likely_score], None, classes) for each in images])


def _sums(images: Sequence[Detections], classes: int, power: float) -> np.ndarray:
    """(images, classes): of that power of the scores."""
    return np.array(
        [
            np.bincount(each.labels, (each.scores >= _LEAST_SCORE) * each.scores**power, classes)
            for each in images
        ]
    )


def _weights(*sizes: int) -> np.ndarray:
    """(2, draws, images): each image's weight in the source's and the target's mean.

    The first draw is the sample. Resamples within each set follow, and then shuffles between the sets.
    """
    generator = np.random.default_rng(0)
    sides = np.repeat([0, 1], sizes)
    shuffled, weights = generator.permuted(np.tile(sides, (_DRAWS, 1)), axis=1), []
    for side, size in enumerate(sizes):
        resampled = np.zeros(shuffled.shape)
        resampled[:, sides == side] = generator.multinomial(size, np.full(size, 1 / size), _DRAWS)
        weights.append(np.vstack([sides == side, resampled, shuffled == side]) / size)
    return np.stack(weights)


def _loss(before: np.ndarray, after: np.ndarray, errors: tuple[float, float]) -> Loss:
    """From a value for each draw. The resamples widen the range of a small sample."""
    (estimate,), resampled, shuffled = np.split(1 - after / np.maximum(before, _TINY), [1, 1 + _DRAWS])
    least, low, high = np.quantile(resampled, [_DOUBT, *RANGE]).tolist()
    is_clear = least > _NOTABLE and np.mean(shuffled >= estimate) < _CHANCE
    return Loss(float(estimate), low, high, bool(is_clear)).widened(errors)
