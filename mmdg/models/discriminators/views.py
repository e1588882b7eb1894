"""The networks of one view of the multi-view domain classifier. Widths follow the input's."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..features import full_precision

_NARROWEST = 16
_STRIDES = (1, 2, 1, 2)


def _widths(channels: int, *factors: float) -> list[int]:
    return [max(_NARROWEST, round(channels * factor)) for factor in factors]


def _normalise(latents: Tensor) -> Tensor:
    """Layer norm over channels. It has no gain, which the view-difference loss would inflate for ever."""
    return F.layer_norm(full_precision(latents).movedim(1, -1), latents.shape[1:2]).movedim(-1, 1)


class _NormAndReLU(nn.GroupNorm):
    """Affine layer norm over an image's map, or instance norm, which is the authors' batch norm on one image.

    Over the few cells of a small image, instance norm leaves no signal and an exploding gradient.
    """

    def __init__(self, channels: int, norm: str) -> None:
        super().__init__(channels if norm == "instance" else 1, channels)

    def forward(self, values: Tensor) -> Tensor:
        return torch.group_norm(values, self.num_groups, self.weight, self.bias, self.eps).relu()


class Standardiser(nn.Module):
    """Batch norm without a gain, over the batches that hold several domains. Others use running statistics.

    While a detector learns, all its features drift together by far more than the domains differ.
    """

    moments: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.stack([torch.ones(channels), torch.zeros(channels)]))

    def fit(self, cells: Tensor) -> Tensor:
        """The variance and the mean (2, C) of ``cells`` (N, C), which the running ones move towards."""
        moments = torch.stack(torch.var_mean(cells, dim=0, unbiased=False))
        self.moments.lerp_(moments.detach().to(self.moments.dtype), 0.1)
        return moments

    def forward(self, features: Tensor, moments: Tensor | None = None) -> Tensor:
        variance, mean = self.moments if moments is None else moments
        scale = (variance + 0.01 * variance.mean() + 1e-8).rsqrt()  # a dead channel is not blown up
        return ((features.movedim(1, -1) - mean) * scale).movedim(-1, 1).contiguous()


class _View(nn.Module):
    encoder: nn.Sequential

    def __init__(self) -> None:
        super().__init__()
        self.standardiser: Standardiser | None = None
        """The views of a level share one."""

    def encode(self, features: Tensor) -> Tensor:
        """The latents of the detector's features, outside training."""
        return self.project(self.standardiser(features) if self.standardiser else features)

    def project(self, standardised: Tensor) -> Tensor:
        return _normalise(self.encoder(standardised))


class ImageView(_View):
    """Dilated convolutions from a map (B, C, H, W) to latents (B, C/4, H/4, W/4), and a 1x1 classifier."""

    def __init__(
        self, channels: int, domains: int, dilation: int, norm: str, encoder: bool, decoder: bool
    ) -> None:
        super().__init__()
        widths = [channels, *_widths(channels, 2, 1, 1 / 2, 1 / 4)] if encoder else [channels]
        self.encoder = nn.Sequential()
        self.decoder = nn.ModuleList()
        for (wide, narrow), stride in zip(pairwise(widths), _STRIDES, strict=False):
            self.encoder.append(nn.Conv2d(wide, narrow, 3, stride, dilation, dilation=dilation))
            self.encoder.append(_NormAndReLU(narrow, norm))
            if decoder:
                up = nn.ConvTranspose2d(narrow, wide, 3, stride, dilation, dilation=dilation)
                self.decoder.append(
                    nn.ModuleList([up, _NormAndReLU(wide, norm) if self.decoder else nn.Identity()])
                )
        (hidden,) = _widths(channels, 1)
        self.classifier = nn.Sequential(
            nn.Conv2d(widths[-1], hidden, 1), nn.ReLU(), nn.Conv2d(hidden, domains, 1)
        )

    def decode(self, latents: Tensor, shape: torch.Size) -> Tensor:
        sizes = [list(shape[2:])]
        for stride in _STRIDES[:-1]:
            sizes.append([-(-side // stride) for side in sizes[-1]])
        for (up, activate), size in reversed(list(zip(self.decoder, sizes, strict=True))):  # type: ignore[misc]
            latents = activate(up(latents, output_size=size))  # type: ignore[has-type]
        return latents


class InstanceView(_View):
    """Linear layers from RoI features (N, D) to latents (N, D/8), and a classifier with dropout."""

    def __init__(self, channels: int, domains: int, encoder: bool, decoder: bool) -> None:
        super().__init__()
        widths = [channels, *_widths(channels, 1 / 2, 1 / 4, 1 / 8)] if encoder else [channels]
        self.encoder = _perceptron(widths)
        self.decoder = _perceptron(widths[::-1] if decoder else [])
        self.classifier = _perceptron([widths[-1], *_widths(channels, 1 / 16, 1 / 64), domains], dropout=0.5)

    def decode(self, latents: Tensor, shape: torch.Size) -> Tensor:
        return self.decoder(latents)


def _perceptron(widths: list[int], dropout: float = 0.0) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        if layers:
            layers += [nn.ReLU(), nn.Dropout(dropout)] if dropout else [nn.ReLU()]
        layers.append(nn.Linear(before, after))
    return nn.Sequential(*layers)
