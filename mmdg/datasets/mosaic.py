"""The geometry of a mosaic whose tiles show parts of one image, each at a scale of its own."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

_CUTS = (0.3, 0.7)  # of the width and of the height


class Tile(NamedTuple):
    """The image's point p lies at ``scale * p + shift`` from ``corner``. Pairs are (x, y)."""

    corner: np.ndarray
    size: np.ndarray
    scale: float
    shift: np.ndarray

    @property
    def area(self) -> tuple[slice, slice]:
        """Its rows and columns in the mosaic."""
        (left, top), (right, bottom) = self.corner.tolist(), (self.corner + self.size).tolist()
        return slice(top, bottom), slice(left, right)


def quarters(size: np.ndarray, uniform: Callable[[float, float], float]) -> Iterator[np.ndarray]:
    """The corner and the size of each of four tiles that fill ``size``."""
    cuts = [(0, int(side * uniform(*_CUTS)), side) for side in size]
    for (left, right), (top, bottom) in product(*map(pairwise, cuts)):
        yield np.array([(left, top), (right - left, bottom - top)])


def boxes_in(tiles: Sequence[Tile], boxes: np.ndarray, least_visible: float) -> tuple[np.ndarray, np.ndarray]:
    """The mosaic's boxes, and the index of each in ``boxes``. ``least_visible`` is a share of the area."""
    moved, visible = [], []
    for corner, size, scale, shift in tiles:
        whole = scale * boxes + np.tile(shift, 2)
        part = whole.clip(0, np.tile(size, 2))
        moved.append(part + np.tile(corner, 2))
        visible.append(_areas(part) > least_visible * _areas(whole))
    kept = np.concatenate(visible)
    return np.concatenate(moved)[kept].astype(np.float32), np.tile(np.arange(len(boxes)), len(tiles))[kept]


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
