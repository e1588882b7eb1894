"""The features that discriminators read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


def to_device(values: Sequence[int], like: Tensor) -> Tensor:
    """A list as a tensor on ``like``'s device, without waiting for that device."""
    return torch.tensor(values, dtype=torch.long).to(like.device, non_blocking=True)


def full_precision(values: Tensor) -> Tensor:
    """Half-precision values as fp32; others as they are."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


@dataclass(frozen=True)
class ImageFeatures:
    """A padded feature map ``values`` (B, C, H, W), of which image i fills ``sizes[i]`` = (height, width)."""

    values: Tensor
    sizes: Sequence[tuple[int, int]]

    def unpadded(self) -> Iterator[tuple[Tensor, Tensor]]:
        """The images of each size without their padding: indices (b,) and features (b, C, h, w)."""
        groups: dict[tuple[int, int], list[int]] = {}
        for index, size in enumerate(self.sizes):
            groups.setdefault(size, []).append(index)
        order = to_device([index for group in groups.values() for index in group], self.values)
        counts = [len(group) for group in groups.values()]
        values = self.values if len(groups) == 1 else self.values.index_select(0, order)
        for (height, width), indices, group in zip(
            groups, order.split(counts), values.split(counts), strict=True
        ):
            yield indices, group[..., :height, :width]


@dataclass(frozen=True)
class InstanceFeatures:
    """The classifier's input ``values`` (N, D) for each sampled RoI, and the index of its image (N,)."""

    values: Tensor
    images: Tensor
