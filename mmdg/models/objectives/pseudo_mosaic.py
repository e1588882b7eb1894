"""The student's view of an unlabelled image, laid out anew around its pseudo-labels."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor

from ...datasets.mosaic import Tile, boxes_in, quarters
from ...errors import MmdgError

_LEAST_VISIBLE = 0.4  # of a box's area


@MODELS.register_module()
class PseudoLabelMosaic:
    """Scale jitter and mosaics that follow the pseudo-labels, and leave out what is unsure.

    The student sees each object at another size than the teacher did. Unsure boxes are painted over, so that
    any detector learns them neither as objects nor as background. An image without pseudo-labels may be one
    on which the labeller fails, so it gives its place to another of the batch.

    Args:
        scales: The range of each tile's factor.
        prob: The chance of four tiles in place of one.
        focus: The chance that a tile is placed on a pseudo-label.
    """

    def __init__(
        self, scales: tuple[float, float] = (0.6, 1.5), prob: float = 0.3, focus: float = 0.6
    ) -> None:
        if not (0 < scales[0] <= scales[1] and 0 <= prob <= 1 and 0 <= focus <= 1):
            raise MmdgError(
                f"PseudoLabelMosaic: got {scales=}, {prob=} and {focus=}. Use 0 < low <= high, and 0 to 1."
            )
        self.scales, self.prob, self.focus = scales, prob, focus

    def __call__(
        self, images: Sequence[Tensor], labels: Sequence[InstanceData]
    ) -> list[tuple[Tensor, InstanceData]]:
        """For each normalised, unpadded image (C, H, W): a new one of its size, and that one's labels."""
        rng = np.random.default_rng(int(torch.randint(2**62, ())))  # torch's follow the seed and the step
        labelled, views = [place for place, found in enumerate(labels) if len(found)], []
        for place, image in enumerate(images):
            donor = rng.choice(labelled) if labelled and place not in labelled else place
            views.append(self._view(images[donor], labels[donor], np.array(image.shape[:0:-1]), rng))
        return views

    def _view(
        self, image: Tensor, found: InstanceData, size: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, InstanceData]:
        unsure = found.get("ignored", found.bboxes[:0])
        boxes, unsure = np.split(torch.cat([found.bboxes, unsure]).cpu().numpy(), [len(found)])
        # Rare classes and sure boxes are shown more often.
        chances = (
            (found.scores**2 / (found.labels[:, None] == found.labels).sum(dim=1)).cpu().double().numpy()
        )
        tiles, own = [], np.array(image.shape[:0:-1])
        for corner, tile in quarters(size, rng.uniform) if rng.random() < self.prob else [(0 * size, size)]:
            is_focused = len(boxes) and rng.random() < self.focus
            box = rng.choice(boxes, p=chances / chances.sum()) if is_focused else None
            tiles.append(Tile(corner, tile, *self._placement(own, tile, box, rng)))
        moved, index = (
            torch.from_numpy(each).to(image.device, non_blocking=True)
            for each in boxes_in(tiles, boxes, _LEAST_VISIBLE)
        )
        labels = InstanceData(bboxes=moved, scores=found.scores[index], labels=found.labels[index])
        return _drawn(_painted_over(image, unsure, boxes), tiles, size), labels

    def _placement(
        self, image: np.ndarray, tile: np.ndarray, box: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """A scale and a shift that fill the tile as far as the image can, and show ``box`` if it fits."""
        scale = np.exp(rng.uniform(*np.log(self.scales)))
        if box is not None:
            scale = max(min(scale, *(tile / np.maximum(box[2:] - box[:2], 1))), self.scales[0])
        low, high = np.sort([0 * tile, tile - scale * image], axis=0)
        if box is not None:
            low, high = np.sort([-scale * box[:2], tile - scale * box[2:]], axis=0).clip(low, high)
        return scale, np.asarray(rng.uniform(low, high))


def _painted_over(image: Tensor, unsure: np.ndarray, sure: np.ndarray) -> Tensor:
    """Each unsure box takes its mean colour, but where a sure one lies."""
    painted = image.clone()
    for boxes in (unsure, sure):
        for left, top, right, bottom in boxes.round().clip(0).astype(int).tolist():
            part = image[:, top:bottom, left:right]
            painted[:, top:bottom, left:right] = (
                part if boxes is sure else part.mean(dim=(1, 2), keepdim=True)
            )
    return painted


def _drawn(image: Tensor, tiles: Sequence[Tile], size: np.ndarray) -> Tensor:
    """What lies beyond the image takes its mean colour."""
    grid = image.new_empty(*size[::-1].tolist(), 2)
    for tile in tiles:
        for axis, side in enumerate(image.shape[:0:-1]):
            centres = torch.arange(int(tile.size[axis]), device=image.device) + float(0.5 - tile.shift[axis])
            places = centres * float(2 / (tile.scale * side)) - 1
            grid[tile.area][..., axis] = places[:, None] if axis else places
    mean = image.mean(dim=(1, 2), keepdim=True)
    return mean + F.grid_sample((image - mean)[None], grid[None], align_corners=False)[0]
