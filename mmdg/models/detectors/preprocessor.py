"""Turns each image's views into rows of the batch."""

import copy
from typing import Any

from mmengine.model import BaseDataPreprocessor
from torch import nn


class ViewPreprocessor(BaseDataPreprocessor):
    """Gives every view from ``PackDomainInputs`` a row of its own, then runs the detector's preprocessor.

    Each training sample gains ``image``, which its views share, and ``strong``.
    """

    def __init__(self, stock: nn.Module) -> None:
        super().__init__()
        self.stock = stock

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        if not training:
            return self.stock(data, training)
        inputs, samples = [], []
        for image, (views, sample) in enumerate(zip(data["inputs"], data["data_samples"], strict=True)):
            for number, view in enumerate(views if views.ndim == 4 else [views]):
                inputs.append(view)
                samples.append(copy.deepcopy(sample) if number else sample)
                samples[-1].set_metainfo({"image": image, "strong": number > 0})
        return self.stock({"inputs": inputs, "data_samples": samples}, training)
