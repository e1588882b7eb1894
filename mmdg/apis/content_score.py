"""How much of an image's content survives a change of style."""

from itertools import pairwise, product

import cv2
import numpy as np

FLAG_BELOW = 0.5
"""Under this score, most of what set a region apart is gone."""

_SIDE = 12  # Regions are compared at this size, where fine texture, which is style, has averaged out.
_MARGIN = 0.2  # A plain object shows only against its surroundings.
_FAINT = 3.0  # Grey levels. CycleGAN hides what it erases in traces fainter than this.
_PLAIN = 6.0  # Grey levels. A region with less contrast has nothing to lose.


def content_scores(before: np.ndarray, after: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each (x1, y1, x2, y2) box, the share of its variance in ``before`` that ``after`` explains.

    It is the R² of a ridge regression from the new colours to the old ones, so a change of colours
    scores near 1, and an erased object near 0.
    """
    old, new = (np.stack([_centred_patch(image, box) for box in boxes]) for image in (before, after))
    covariance = new.swapaxes(1, 2) @ new / _SIDE**2 + _FAINT**2 * np.eye(3)
    shared = new.swapaxes(1, 2) @ old / _SIDE**2
    explained = (shared * np.linalg.solve(covariance, shared)).sum(axis=(1, 2)) / 3
    return (explained + _PLAIN**2) / (np.square(old).mean(axis=(1, 2)) + _PLAIN**2)


def grid_boxes(height: int, width: int, cells: int = 8) -> np.ndarray:
    """The regions to score where there are no labels."""
    rows, columns = (pairwise(np.linspace(0, side, cells + 1)) for side in (height, width))
    return np.array([(x1, y1, x2, y2) for (y1, y2), (x1, x2) in product(rows, columns)])


def _centred_patch(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    size, margin = np.array(image.shape[1::-1]), _MARGIN * (box[2:] - box[:2])
    start = np.floor(box[:2] - margin).astype(int).clip(0, size - 1)
    end = np.ceil(box[2:] + margin).astype(int).clip(start + 1, size)
    patch = cv2.resize(
        image[start[1] : end[1], start[0] : end[0]], (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
    )
    pixels = patch.reshape(-1, 3)
    return pixels - pixels.mean(axis=0)
