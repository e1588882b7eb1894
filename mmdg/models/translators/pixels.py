"""Between the pipeline's pixels (uint8, BGR) and the generators' (float, RGB in [-1, 1])."""

import torch
from torch import Tensor


def encode_pixels(images: Tensor) -> Tensor:
    """(N, 3, H, W) as the generators take it: channels-last, the faster layout for their convolutions."""
    return images.flip(1).to(torch.float32, memory_format=torch.channels_last).div_(127.5).sub_(1)


def decode_pixels(images: Tensor) -> Tensor:
    """The inverse of ``encode_pixels``, rounded and clipped."""
    return images.float().add(1).mul_(127.5).round_().clamp_(0, 255).to(torch.uint8).flip(1)
