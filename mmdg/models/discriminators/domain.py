"""The image-level discriminator of Adaptive Teacher and SGAT."""

from collections.abc import Callable, Sequence

import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from ...datasets.domain import DomainSpec
from ...errors import MmdgError
from ..batch import Batch, Rows
from ..context import StepContext
from ..features import ImageFeatures, full_precision
from ..gradients import reverse_gradient
from ..heads import Losses
from ..objectives import Objective
from .accuracy import balanced_accuracy


@MODELS.register_module()
class DomainDiscriminator(Objective):
    """Adversarial alignment: tells target (1) from source (0) at each cell of a map (SGAT, Eq. 1 and 2).

    Args:
        loss_weight: The paper's lambda_adv.
        reversal: The coefficient of gradient reversal. With 0 the discriminator learns, and so can give
            density ratios, but the detector gets no adversarial gradient.
        image_channels: The width of the input, which the others follow. The detector wrapper fills it in.
    """

    runs_first = True
    has_idle_modules = False

    def __init__(self, loss_weight: float = 0.1, reversal: float = 1.0, image_channels: int = 1024) -> None:
        super().__init__()
        self.loss_weight, self.reversal = loss_weight, reversal
        wide, narrow = max(32, image_channels // 4), max(32, image_channels // 8)
        self.layers = nn.Sequential(
            nn.Conv2d(image_channels, wide, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(wide, narrow, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(narrow, narrow, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(narrow, 1, 3, padding=1),
        )

    def check(self, domains: Sequence[DomainSpec], classes: Sequence[str]) -> None:
        if len({domain.role for domain in domains}) < 2:
            raise MmdgError(
                f"DomainDiscriminator tells source images from target images, and all here are of the "
                f'{domains[0].role}. Give a domain `role="target"`, or set `model.adversary=None`.'
            )

    def rows(self, batch: Batch) -> Rows:
        return batch.select(view="weak")

    def loss(self, context: StepContext, rows: Rows) -> Losses:
        self.check([context.batch.samples[row].domain_spec for row in rows], ())
        losses, context.target_probabilities = self(context.feature_map(rows), context.batch.is_target(rows))
        return losses

    def forward(self, image: ImageFeatures, is_target: Tensor) -> tuple[Losses, Tensor]:
        """The weighted loss and the accuracy, and D(x) (B,): each image's mean probability, detached."""
        loss, accuracy, probabilities = classify_cells(
            lambda features: self.layers(reverse_gradient(features, self.reversal)), image, is_target
        )
        results = {"loss_adv": self.loss_weight * loss, "acc_domain": accuracy}
        return results | {"acc_chance": loss.new_full((), 50)}, probabilities


def classify_cells(
    layers: Callable[[Tensor], Tensor], image: ImageFeatures, is_target: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Eq. 1 and the accuracy over the unpadded cells, and each image's mean probability of "target"."""
    losses, correct, probabilities = (image.values.new_zeros(len(is_target)) for _ in range(3))
    for indices, features in image.unpadded():
        logits = full_precision(layers(features)).flatten(1)
        truth = is_target[indices, None].expand_as(logits)
        cell_losses = F.binary_cross_entropy_with_logits(logits, truth.to(logits.dtype), reduction="none")
        losses[indices] = cell_losses.mean(dim=1)
        correct[indices] = ((logits > 0) == truth).to(logits.dtype).mean(dim=1)
        probabilities[indices] = logits.detach().sigmoid().mean(dim=1)
    return losses.mean(), balanced_accuracy(correct, is_target.long(), 2), probabilities
