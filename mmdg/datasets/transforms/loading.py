"""The first step of every pipeline."""

from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from mmdg.datasets.images import read_image


@TRANSFORMS.register_module()
class LoadImage(BaseTransform):
    """Read ``img_path`` into ``img``, ``img_shape`` and ``ori_shape``, in place of ``LoadImageFromFile``.

    It decodes as the readers measure, so boxes fit, and raises `UnreadableImage` for a damaged file.
    """

    def transform(self, results: dict) -> dict:
        results["img"] = read_image(results["img_path"])
        results["img_shape"] = results["ori_shape"] = results["img"].shape[:2]
        return results
