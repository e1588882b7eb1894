"""Overlapping tiles of an image, and one set of boxes from what a detector finds in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..errors import MmdgError

_SAME_OBJECT = 0.5  # IoU, within the part of the image that two views share
_MARGIN = 0.01  # of a tile's side. A box that ends nearer to an edge may go on beyond it
_CREDIBLE = 0.5  # of an object's best score


@dataclass(frozen=True)
class Tiling:
    """In the pixels of the image's file.

    Args:
        size: A tile's side.
        overlap: The least by which neighbours overlap.
        whole: Whether the whole image is one more view, for objects that are longer than the overlap.
    """

    size: int
    overlap: int
    whole: bool = False

    def __post_init__(self) -> None:
        size, overlap = self.size, self.overlap
        if not (
            isinstance(size, int) and isinstance(overlap, int) and 1 <= overlap <= size / 2 and size >= 16
        ):
            raise MmdgError(
                f"Tiles: got {size=} and {overlap=}. Give both in pixels: a size of 16 or more, and an "
                "overlap from 1 to half of it."
            )

    def windows(self, width: int, height: int) -> np.ndarray:
        """(N, 4) corners of the views. The tiles are equal, and spread evenly. The whole image comes last."""
        tiles = [(x1, y1, x2, y2) for y1, y2 in self._spans(height) for x1, x2 in self._spans(width)]
        return np.array([*tiles, (0, 0, width, height)] if self.whole and len(tiles) > 1 else tiles)

    def _spans(self, length: int) -> list[tuple[int, int]]:
        side = min(self.size, length)
        gaps = ceil((length - side) / (self.size - self.overlap))
        starts = (gap * (length - side) // max(gaps, 1) for gap in range(gaps + 1))
        return [(start, start + side) for start in starts]

    def merge(self, windows: np.ndarray, found: Sequence[np.ndarray]) -> np.ndarray:
        """From each window's (N, 6) rows of corners, score and label, those of the image, best first.

        An object keeps its best score, and the box that lies farthest from its tile's inner edges. If it is
        cut in every tile, it gets the whole image's box, or else the one around its pieces.
        """
        if len(windows) == 1:
            return found[0]
        views = [self._placed(window, windows, rows) for window, rows in zip(windows, found, strict=True)]
        rows, starts = np.concatenate(views), np.cumsum([0, *map(len, views)])
        if not len(rows):
            return rows[:, :6]
        links = [
            (starts[one] + first, starts[other] + second)
            for one, other, shared in _neighbours(windows)
            for first, second in _matches(views[one], views[other], shared)
        ]
        ends = np.array(links, int).reshape(-1, 2).T
        count, objects = connected_components(coo_array((np.ones(len(links)), ends), (len(rows),) * 2), False)
        scores = np.zeros(count, np.float32)
        np.maximum.at(scores, objects, rows[:, 4])
        credible = rows[:, 4] >= _CREDIBLE * scores[objects]
        rows, objects = rows[credible], objects[credible]
        around = np.tile(np.array([np.inf, np.inf, -np.inf, -np.inf], np.float32), (count, 1))
        np.minimum.at(around[:, :2], objects, rows[:, :2])
        np.maximum.at(around[:, 2:], objects, rows[:, 2:4])
        order = np.argsort(-rows[:, 6], kind="stable")
        best = rows[order[np.unique(objects[order], return_index=True)[1]]]
        boxes = np.where(best[:, 6:] < 0, around, best[:, :4])
        return np.column_stack([boxes, scores, best[:, 5]])[np.argsort(-scores, kind="stable")]

    def _placed(self, window: np.ndarray, windows: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """In the image, without what another view sees better. A seventh column is below 0 for a cut box."""
        boxes = rows[:, :4].clip(0, np.tile(window[2:] - window[:2], 2)) + np.tile(window[:2], 2)
        sides, inner = boxes[:, 2:] - boxes[:, :2], window != [0, 0, *windows[-1, 2:]]
        if not inner.any():
            room, kept = np.zeros(len(rows)), sides.max(axis=1) > self.overlap
        else:
            margins = np.tile(np.maximum(0.1 * sides.clip(max=self.overlap), _MARGIN * self.size), 2)
            gaps = np.where(inner, abs(boxes - window) - margins, np.inf)
            # The next tile has more of a cut object, unless the piece reaches right across their overlap.
            is_short = np.tile(sides, 2) + 2 * margins < self.overlap
            room, kept = gaps.min(axis=1), ~((gaps < 0) & is_short).any(axis=1)
        return np.column_stack([boxes, rows[:, 4:], room]).astype(np.float32)[kept & sides.all(axis=1)]


def _neighbours(windows: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each two windows that overlap, and where."""
    for one, window in enumerate(windows):
        shared = _within(windows[:one], window)
        yield from ((one, int(other), shared[other]) for other in np.flatnonzero(_area(shared)))


def _matches(one: np.ndarray, other: np.ndarray, shared: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of rows that agree in the ``shared`` part, the surest first. No row is in two."""
    a, b = _within(one[:, None, :4], shared), _within(other[None, :, :4], shared)
    common = _area(_within(a, b))
    agree = (common > _SAME_OBJECT * (_area(a) + _area(b) - common)) & (one[:, None, 5] == other[:, 5])
    firsts, seconds = agree.nonzero()
    free_first, free_second = set(firsts.tolist()), set(seconds.tolist())
    order = np.argsort(-one[firsts, 4] * other[seconds, 4], kind="stable")
    for first, second in zip(firsts[order].tolist(), seconds[order].tolist(), strict=True):
        if first in free_first and second in free_second:
            free_first.remove(first)
            free_second.remove(second)
            yield first, second


def _within(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    return boxes.clip(window[..., [0, 1, 0, 1]], window[..., [2, 3, 2, 3]])


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
