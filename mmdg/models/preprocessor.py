"""Turns each image's views into rows of the batch."""

import copy

from mmengine.model import BaseDataPreprocessor
from torch import Tensor, nn

from ..settings import Packed


class RawImage:
    """A view (C, H, W) before the preprocessor. Copies of its sample share it, and it stays on the CPU."""

    def __init__(self, pixels: Tensor) -> None:
        self.pixels = pixels

    def __deepcopy__(self, memo: object) -> "RawImage":
        return self


class ViewPreprocessor(BaseDataPreprocessor):
    """Gives every view from ``PackDomainInputs`` a row of its own, then runs the detector's preprocessor.

    Each training sample gains ``image``, the number that its views share, ``strong`` and ``raw``.
    """

    def __init__(self, stock: nn.Module) -> None:
        super().__init__(non_blocking=True)
        self.stock = stock

    def forward(self, data: Packed, training: bool = False) -> Packed:
        return self.stock(self.cast_data(view_rows(data)) if training else data, training)


def view_rows(data: Packed) -> Packed:
    inputs, samples = [], []
    for image, (views, sample) in enumerate(zip(data["inputs"], data["data_samples"], strict=True)):
        for number, view in enumerate(views if views.ndim == 4 else [views]):
            inputs.append(view)
            samples.append(copy.deepcopy(sample) if number else sample)
            samples[-1].set_metainfo({"image": image, "strong": number > 0, "raw": RawImage(view)})
    return {"inputs": inputs, "data_samples": samples}
