"""The small detector's image size and anchors, from the sizes of the labelled boxes."""

from collections.abc import Sequence

import numpy as np

from ...settings import Settings

WINDOW = 256
"""The side of the crops on which a detector with a fitted image size is trained."""
_WANTED = 48  # the median object's side, which is that of the middle anchors
_LONGEST_SIDE, _STRIDE = 1024, 32
_LEAST_GAIN = 1.25
_SHARE = 0.1  # of the boxes, which may lie beyond the anchors at either end, or be longer than a crop
_REACH = 1.2  # an anchor still matches a box whose side is this much longer or shorter


def larger_side(images: Sequence[Settings], side: int) -> int | None:
    """The length to which to resize an image's longer side, if at ``side`` most objects would be small.

    It enlarges no file, and leaves all but the largest objects shorter than a crop.
    """
    boxes = _relative_sides(images)
    fitted = min(
        _WANTED / np.median(np.sqrt(boxes.prod(axis=1))),
        WINDOW / np.quantile(boxes.max(axis=1), 1 - _SHARE),
        np.median([max(image["width"], image["height"]) for image in images]),
        _LONGEST_SIDE,
    )
    return _STRIDE * round(fitted / _STRIDE) if fitted >= _LEAST_GAIN * side else None


def anchor_scales(images: Sequence[Settings], side: int, generator: Settings) -> list[float]:
    """The generator's scales, with a half or a double where many boxes are too small or too large for them.

    ``side`` is the length to which an image's longer side is resized.
    """
    small, large = np.quantile(side * np.sqrt(_relative_sides(images).prod(axis=1)), [_SHARE, 1 - _SHARE])
    scales, strides = list(generator["scales"]), generator["strides"]
    if small * _REACH < scales[0] * min(strides):
        scales.insert(0, scales[0] / 2)
    if large / _REACH > scales[-1] * max(strides):
        scales.append(scales[-1] * 2)
    return scales


def _relative_sides(images: Sequence[Settings]) -> np.ndarray:
    """(N, 2): each box's width and height, as shares of its image's longer side."""
    return np.array(
        [
            np.subtract(each["bbox"][2:], each["bbox"][:2]) / max(image["width"], image["height"])
            for image in images
            for each in image["instances"]
            if not each["ignore_flag"]
        ]
    )
