"""The last step of a training pipeline."""

from typing import Any

import numpy as np
import torch
from mmdet.datasets.transforms import PackDetInputs
from mmdet.registry import TRANSFORMS

from ...errors import MmdgError


@TRANSFORMS.register_module()
class PackDomainInputs(PackDetInputs):
    """``PackDetInputs`` that keeps the domain label, and the strong view if there is one.

    With a strong view, ``inputs`` is (2, C, H, W), the weak view first.
    """

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        packed = super().transform(results)
        if "domain" in results:
            packed["data_samples"].set_metainfo({"domain": results["domain"]})
        if "strong_img" in results:
            if results["img"] is not results["weak_img"]:
                raise MmdgError(
                    "The image changed after StrongView, so the boxes may not fit the strong view. "
                    "Put StrongView just before PackDomainInputs."
                )
            strong = torch.from_numpy(np.ascontiguousarray(results["strong_img"])).permute(2, 0, 1)
            packed["inputs"] = torch.stack([packed["inputs"], strong])
        return packed


def view_images(inputs: torch.Tensor) -> list[np.ndarray]:
    """One packed sample's views, as (H, W, C) uint8 pictures."""
    return list(inputs.reshape(-1, *inputs.shape[-3:]).permute(0, 2, 3, 1).byte().contiguous().numpy())
