"""Translation inside the data pipeline. It lives here because data sets may not import models."""

from pathlib import Path

from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from .loading import load_generator
from .restyling import restyle


@TRANSFORMS.register_module()
class Translate(BaseTransform):
    """Restyles ``img`` (uint8 BGR) with a frozen generator, on the CPU. Size and boxes do not change.

    The checkpoint is read when the pipeline is built, so a bad one stops training before its first step.
    """

    def __init__(self, checkpoint: str | Path, reverse: bool = False) -> None:
        self.generator = load_generator(checkpoint, reverse)

    def transform(self, results: dict) -> dict:
        results["img"] = restyle(self.generator, results["img"])
        return results
