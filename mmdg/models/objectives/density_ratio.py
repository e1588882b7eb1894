"""SGAT's sample denoising: importance weights for the detection losses."""

import torch
from mmdet.registry import MODELS
from mmengine.dist import all_reduce
from torch import Tensor

from ...errors import MmdgError
from ...settings import Settings
from ..batch import Batch, Rows
from ..context import StepContext
from ..heads import Losses
from .base import Objective


@MODELS.register_module()
class DensityRatioLoss(Objective):
    """The weight of each image's detection loss: how target-like the discriminator finds it (SGAT, Eq. 3-7).

    Args:
        source, target: Whether the supervised loss, and the pseudo-label loss, is weighted.
        normalise: Divide D(x) by the mean on the image's own domain (Eq. 5 and 7), or else on the other
            one (Eq. 4 and 6).
        momentum: Of the running means, which make the weights work at one image a batch. With 0 they are
            the batch's means.
        clip: The least and the greatest weight.
        delay: Steps after warm-up during which the weights stay 1, while the discriminator learns.
        discriminator: Its own source of D(x), such as a ``PixelDiscriminator``, in place of the adversary,
            which the detector is trained to confuse.
    """

    runs_first = True
    sums: Tensor

    def __init__(
        self,
        source: bool = True,
        target: bool = True,
        normalise: bool = True,
        momentum: float = 0.99,
        clip: tuple[float, float] = (0.1, 5.0),
        delay: int = 500,
        eps: float = 1e-8,
        discriminator: Settings | None = None,
    ) -> None:
        super().__init__()
        if not 0 <= momentum < 1 or not 0 <= clip[0] <= 1 <= clip[1]:
            raise MmdgError(
                f"DensityRatioLoss needs 0 <= momentum < 1 and clip around 1, not {momentum}, {clip}."
            )
        self.source, self.target, self.normalise = source, target, normalise
        self.momentum, self.clip, self.delay, self.eps = momentum, clip, delay, eps
        self.discriminator = None if discriminator is None else MODELS.build(discriminator)
        self.needs = ("discriminator", "image_weights") if discriminator is None else ("image_weights",)
        # Decaying sums of D(x) (row 0) and of the number of images (row 1), for the source and the target.
        self.register_buffer("sums", torch.zeros(2, 2))

    def rows(self, batch: Batch) -> Rows:
        return batch.select(view="weak")

    def loss(self, context: StepContext, rows: Rows) -> Losses:
        is_target, losses, probabilities = context.batch.is_target(rows), {}, context.target_probabilities
        if self.discriminator is not None:
            losses, probabilities = self.discriminator(context.features(rows), is_target)
        weights = self(probabilities, is_target, context.step)
        context.weight_images(rows, weights)
        return losses | {
            "weight_min": weights.min(),
            "weight_max": weights.max(),
            "weight_std": weights.std(),
        }

    @torch.no_grad()
    def forward(self, probabilities: Tensor, is_target: Tensor, step: int) -> Tensor:
        """Weights (N,) from D(x) (N,) and domains (N,), at ``step`` steps after the end of warm-up."""
        probabilities = probabilities.float()
        member = torch.stack([~is_target, is_target])
        batch = torch.stack([(member * probabilities).sum(dim=1), member.sum(dim=1)])
        all_reduce(batch)
        self.sums.mul_(self.momentum).add_(batch)
        if step < self.delay:
            return torch.ones_like(probabilities)
        means = self.sums[0] / self.sums[1].clamp(min=self.eps)
        reference = means[(is_target if self.normalise else ~is_target).long()]
        weights = (probabilities / (reference + self.eps)).clamp(*self.clip)
        weighted = (~is_target & self.source) | (is_target & self.target)
        return torch.where(weighted, weights, 1.0)
