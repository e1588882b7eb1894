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
    """Affine instance norm, which equals the authors' batch norm on one image, even on a single cell."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels)

    def forward(self, values: Tensor) -> Tensor:
        return torch.group_norm(values, self.num_groups, self.weight, self.bias, self.eps).relu()


class ImageView(nn.Module):
    """Dilated convolutions from a map (B, C, H, W) to latents (B, C/4, H/4, W/4), and a 1x1 classifier."""

    def __init__(self, channels: int, domains: int, dilation: int, encoder: bool, decoder: bool) -> None:
        super().__init__()
        widths = [channels, *_widths(channels, 2, 1, 1 / 2, 1 / 4)] if encoder else [channels]
        self.encoder = nn.Sequential()
        self.decoder = nn.ModuleList()
        for (wide, narrow), stride in zip(pairwise(widths), _STRIDES, strict=False):
            self.encoder.append(nn.Conv2d(wide, narrow, 3, stride, dilation, dilation=dilation))
            self.encoder.append(_NormAndReLU(narrow))
            if decoder:
                up = nn.ConvTranspose2d(narrow, wide, 3, stride, dilation, dilation=dilation)
                self.decoder.append(
                    nn.ModuleList([up, _NormAndReLU(wide) if self.decoder else nn.Identity()])
                )
        (hidden,) = _widths(channels, 1)
        self.classifier = nn.Sequential(
            nn.Conv2d(widths[-1], hidden, 1), nn.ReLU(), nn.Conv2d(hidden, domains, 1)
        )

    def encode(self, features: Tensor) -> Tensor:
        return _normalise(self.encoder(features))

    def decode(self, latents: Tensor, shape: torch.Size) -> Tensor:
        sizes = [list(shape[2:])]
        for stride in _STRIDES[:-1]:
            sizes.append([-(-side // stride) for side in sizes[-1]])
        for (up, activate), size in reversed(list(zip(self.decoder, sizes, strict=True))):  # type: ignore[misc]
            latents = activate(up(latents, output_size=size))  # type: ignore[has-type]
        return latents


class InstanceView(nn.Module):
    """Linear layers from RoI features (N, D) to latents (N, D/8), and a classifier with dropout."""

    def __init__(self, channels: int, domains: int, encoder: bool, decoder: bool) -> None:
        super().__init__()
        widths = [channels, *_widths(channels, 1 / 2, 1 / 4, 1 / 8)] if encoder else [channels]
        self.encoder = _perceptron(widths)
        self.decoder = _perceptron(widths[::-1] if decoder else [])
        self.classifier = _perceptron([widths[-1], *_widths(channels, 1 / 16, 1 / 64), domains], dropout=0.5)

    def encode(self, features: Tensor) -> Tensor:
        return _normalise(self.encoder(features))

    def decode(self, latents: Tensor, shape: torch.Size) -> Tensor:
        return self.decoder(latents)


def _perceptron(widths: list[int], dropout: float = 0.0) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        if layers:
            layers += [nn.ReLU(), nn.Dropout(dropout)] if dropout else [nn.ReLU()]
        layers.append(nn.Linear(before, after))
    return nn.Sequential(*layers)
