"""Small objects in large images: every tile for scoring, and a random one for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import autocast_box_type
from mmengine.dataset import Compose

from ...errors import MmdgError
from ...settings import Packed, Settings, type_name
from ..tiles import Tiling

_ON_AN_OBJECT, _WHOLE = 0.8, 0.2  # shares of the draws
_LEAST_VISIBLE = 0.3  # of a box's area


@dataclass(frozen=True, eq=False)
class TiledImage:
    """A sample's ``tiles``. They are cut as they are needed, and copies of the sample share the image."""

    pixels: np.ndarray
    tiling: Tiling
    prepare: Compose

    @property
    def windows(self) -> np.ndarray:
        return self.tiling.windows(*self.pixels.shape[1::-1])

    def view(self, window: np.ndarray) -> Packed:
        """That part, prepared as an image of its own."""
        pixels = self.pixels[window[1] : window[3], window[0] : window[2]].copy()
        shape = pixels.shape[:2]
        return self.prepare(dict(img=pixels, img_path=None, img_id=0, img_shape=shape, ori_shape=shape))

    def __deepcopy__(self, memo: object) -> "TiledImage":
        return self


@TRANSFORMS.register_module()
class Tiles(BaseTransform):
    """The last step of a test pipeline: the detector then runs on each tile, and the boxes are merged.

    ``transforms`` size and pack a tile as they would an image. The other arguments are those of `Tiling`.
    """

    def __init__(self, size: int, overlap: int, transforms: Sequence[Settings], whole: bool = False) -> None:
        if not (transforms and type_name(transforms[-1]).startswith("Pack")):
            raise MmdgError("Tiles must be the last step. Move those after it into its `transforms`.")
        self.tiling, self.prepare = Tiling(size, overlap, whole), Compose(transforms)

    def transform(self, results: dict) -> Packed:
        image, packed = TiledImage(results["img"], self.tiling, self.prepare), self.prepare(results)
        packed["data_samples"].set_metainfo({"tiles": image})
        return packed


@TRANSFORMS.register_module()
class RandomTile(BaseTransform):
    """Crop a tile. Of an image with boxes, most tiles hold one of them.

    A box that is mostly cut off is marked as ignored. With ``whole``, some draws keep the whole image, and
    ignore the objects that are left to the tiles. The arguments are those of `Tiling`.
    """

    def __init__(self, size: int, overlap: int = 1, whole: bool = False) -> None:
        self.tiling = Tiling(size, overlap, whole)

    @autocast_box_type()
    def transform(self, results: dict) -> dict:
        if results.keys() & {"gt_masks", "gt_seg_map"}:
            raise MmdgError("RandomTile crops boxes, but no masks. Use RandomCrop in its place.")
        image, truth = results["img"], results.get("gt_bboxes")
        size = np.array(image.shape[1::-1])
        if size.max() <= self.tiling.size:
            return results
        boxes = np.zeros((0, 4)) if truth is None else truth.numpy()
        ignored = results.get("gt_ignore_flags", np.zeros(len(boxes), bool))
        if self.tiling.whole and np.random.rand() < _WHOLE:
            small = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) <= self.tiling.overlap
            return results if truth is None else results | {"gt_ignore_flags": ignored | small}
        tile = np.minimum(size, self.tiling.size)
        (left, top), (width, height) = _corner(boxes[~ignored], size, tile).tolist(), tile.tolist()
        shift, earlier = (
            np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]], np.float32),
            results.get("homography_matrix"),
        )
        results |= {
            "img": image[top : top + height, left : left + width].copy(),
            "img_shape": (height, width),
            "homography_matrix": shift if earlier is None else shift @ earlier,
        }
        if truth is not None:
            areas = truth.areas.numpy()
            truth.translate_((-left, -top))
            truth.clip_((height, width))
            visible = truth.areas.numpy()
            results["gt_ignore_flags"] = ignored | (visible < _LEAST_VISIBLE * areas)
            for key in results.keys() & {"gt_bboxes", "gt_bboxes_labels", "gt_ignore_flags"}:
                results[key] = results[key][visible > 0]
        return results


def _corner(boxes: np.ndarray, size: np.ndarray, tile: np.ndarray) -> np.ndarray:
    """Tiles that would overhang are moved in, so that the image's edges are drawn too."""
    low, high = -tile / 2, size - tile / 2
    if len(boxes) and np.random.rand() < _ON_AN_OBJECT:
        box = boxes[np.random.randint(len(boxes))]
        low, high = box[2:] - tile, box[:2]
    return (low + np.random.rand(2) * (high - low)).round().clip(0, size - tile).astype(int)
