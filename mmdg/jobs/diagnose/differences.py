"""How far apart two sets of images are, and in what."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.stats import mannwhitneyu

from ...analysis.distance import a_distance
from ...analysis.folds import FOLDS, ProbeData

OBJECT_SIZE = "Object size"
_SIDE = 320  # at which every image is measured, so that sharpness does not follow its size
_SEPARATION, _CHANCE = 0.75, 0.001


class _Measure(NamedTuple):
    unit: str
    less: str
    more: str
    least: float
    """The smallest change of the median that is worth a word."""


_MEASURES = {
    "Brightness": _Measure("mean L*, from 0 to 100", "darker", "brighter", 5),
    "Contrast": _Measure("standard deviation of L*", "lower in contrast", "higher in contrast", 2),
    "Saturation": _Measure("mean chroma", "greyer", "more colourful", 2),
    "Blue to yellow": _Measure("mean b*", "bluer", "yellower", 3),
    "Green to red": _Measure("mean a*", "greener", "redder", 3),
    "Sharpness": _Measure("fine detail, in % of the contrast", "blurrier", "sharper or noisier", 5),
    "Image size": _Measure("longer side, in pixels", "smaller", "larger", 32),
    OBJECT_SIZE: _Measure("in % of the image's side", "smaller", "larger", 1),
}


class Difference(NamedTuple):
    name: str
    unit: str
    source: float
    """The median over its images."""
    target: float
    change: str
    """What the target's images or objects are, such as "darker". Empty unless most of them differ so."""


class Distance(NamedTuple):
    value: float
    """The A-distance: 0 if the detector's features cannot tell the sets apart, and 2 if they always can."""
    accuracy: float
    is_clear: bool


def measure(pixels: np.ndarray, boxes: np.ndarray) -> dict[str, float]:
    side = max(pixels.shape[:2])
    size = [max(round(length * _SIDE / side), 1) for length in pixels.shape[1::-1]]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if side > _SIDE else cv2.INTER_LINEAR)
    light, red, yellow = cv2.split(cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_BGR2Lab))
    detail = 100 * cv2.Laplacian(light, cv2.CV_32F).std() / max(light.std(), 1)
    values = [
        light.mean(),
        light.std(),
        np.hypot(red, yellow).mean(),
        yellow.mean(),
        red.mean(),
        detail,
        side,
    ]
    if len(boxes):
        values.append(100 * np.median(np.sqrt(abs(boxes[:, 2:] - boxes[:, :2]).prod(axis=1))) / side)
    return dict(zip(_MEASURES, map(float, values), strict=False))


def differences(
    source: Sequence[Mapping[str, float]], target: Sequence[Mapping[str, float]]
) -> list[Difference]:
    """From what `measure` gave for each image."""
    found = []
    for name, kind in _MEASURES.items():
        first, second = ([each[name] for each in images if name in each] for images in (source, target))
        if first and second:
            test, before, after = mannwhitneyu(second, first), np.median(first), np.median(second)
            higher = test.statistic / (len(first) * len(second))  # the share of all pairs
            is_clear = max(higher, 1 - higher) >= _SEPARATION and test.pvalue < _CHANCE
            change = kind.more if after > before else kind.less
            change = change if is_clear and abs(after - before) >= kind.least else ""
            found.append(Difference(name, kind.unit, float(before), float(after), change))
    return found


def distance(source: Sequence[np.ndarray], target: Sequence[np.ndarray]) -> Distance:
    """From each image's features. Sets of twins are in the same order, so twins share a fold."""
    count = min(len(source), len(target))
    vectors, folds = np.stack([*source[:count], *target[:count]]), np.tile(np.arange(count) % FOLDS, 2)
    result = a_distance(ProbeData(vectors, np.repeat([0, 1], count), folds))
    accuracy = 1 - result["error"]
    # Folds share training images, which about doubles the binomial variance.
    is_clear = accuracy >= max(_SEPARATION, 0.5 + 2.33 * (0.25 / count) ** 0.5)
    return Distance(result["distance"], accuracy, is_clear)
