"""A discriminator for density ratios that adversarial training cannot confuse."""

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from ..batch import Batch
from ..features import ImageFeatures
from ..heads import Losses
from .domain import classify_cells
from .sgd_steps import STEP, normalise_sgd_steps

_BANDS = 4
_FLOOR = 0.1  # where the domains do not overlap, a ratio of probabilities near 0 is noise


class _BandEnergies(nn.Module):
    """For each patch of 16 pixels, the log amplitude of each channel in each octave."""

    def forward(self, images: Tensor) -> Tensor:
        height, width = (-(-side // 2**_BANDS) for side in images.shape[2:])
        bands = []
        for _ in range(_BANDS):
            coarse = F.avg_pool2d(images, 2, ceil_mode=True)
            detail = images - F.interpolate(coarse, images.shape[2:])
            bands.append(F.adaptive_avg_pool2d(detail.abs(), (height, width)))
            images = coarse
        return (torch.cat(bands, dim=1) / 0.05 + 0.1).log()


@MODELS.register_module()
class PixelDiscriminator(nn.Module):
    """Tells target from source by the texture of each patch of the image itself, for ``DensityRatioLoss``."""

    def __init__(self, loss_weight: float = 0.1) -> None:
        super().__init__()
        self.loss_weight = loss_weight
        self.layers = nn.Sequential(
            _BandEnergies(), nn.Conv2d(3 * _BANDS, 64, 3, padding=1), nn.LeakyReLU(0.2), nn.Conv2d(64, 1, 1)
        )

    def forward(self, batch: Batch, is_target: Tensor) -> tuple[Losses, Tensor]:
        """The weighted loss and the accuracy, and D(x) (B,): each image's mean probability, detached."""
        if self.training:
            normalise_sgd_steps(self, STEP)
        images = ImageFeatures(batch.inputs, [tuple(sample.img_shape[:2]) for sample in batch.samples])
        loss, accuracy, probabilities = classify_cells(self.layers, images, is_target)
        return {"loss_pixels": self.loss_weight * loss, "acc_pixels": accuracy}, probabilities.clamp(
            min=_FLOOR
        )
