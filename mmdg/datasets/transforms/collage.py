"""Scale jitter that shows four scales of one image at once."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes, autocast_box_type

from mmdg.datasets.mosaic import Tile, boxes_in, quarters
from mmdg.errors import MmdgError

_LEAST_VISIBLE = 0.2  # of a box's area
_PER_BOX = ("gt_bboxes_labels", "gt_ignore_flags")


@TRANSFORMS.register_module()
class Collage(BaseTransform):
    """Cut ``img`` into four tiles, and fill each with a random part of the image at a scale of its own.

    The size stays, and no other file is read. Put it after ``Resize``.

    Args:
        scales: The range of each tile's factor.
        prob: The chance of applying it.
    """

    def __init__(self, scales: tuple[float, float] = (0.4, 1.3), prob: float = 0.7) -> None:
        if not (0 < scales[0] <= scales[1] and 0 <= prob <= 1):
            raise MmdgError(f"Collage: got {scales=} and {prob=}. Use 0 < low <= high, and 0 to 1.")
        self.scales, self.prob = scales, prob

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        if results.keys() & {"gt_masks", "gt_seg_map"}:
            raise MmdgError("Collage moves boxes, but no masks. Use RandomResize in its place.")
        if np.random.rand() >= self.prob:
            return results
        image, truth = results["img"], results.get("gt_bboxes")
        size, collage = np.array(image.shape[1::-1]), np.empty_like(image)
        tiles = []
        for corner, tile in quarters(size, np.random.uniform):
            scale = np.random.uniform(*self.scales)
            tiles.append(Tile(corner, tile, scale, np.random.rand(2) * (tile - scale * size)))
            if tile.all():
                collage[tiles[-1].area] = _draw(image, tiles[-1])
        results |= {"img": collage, "homography_matrix": None}  # no one matrix moves all four tiles
        if truth is not None:
            moved, index = boxes_in(tiles, truth.numpy(), _LEAST_VISIBLE)
            results["gt_bboxes"] = HorizontalBoxes(moved)
            results |= {key: results[key][index] for key in _PER_BOX if key in results}
        return results


def _draw(image: np.ndarray, tile: Tile) -> np.ndarray:
    """OpenCV counts from the first pixel's centre, and boxes from its corner."""
    matrix = np.column_stack([tile.scale * np.eye(2), tile.shift + (tile.scale - 1) / 2])
    return cv2.warpAffine(image, matrix, tile.size.tolist(), borderValue=cv2.mean(image))
