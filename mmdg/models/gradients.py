"""Changing a gradient while leaving the value alone."""

from typing import Any

import torch
from torch import Tensor


class _ScaleGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, factor: float | Tensor) -> Tensor:
        ctx.factor = factor
        return values.view_as(values)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        return grads[0] * ctx.factor, None


def scale_gradient(values: Tensor, factor: float | Tensor) -> Tensor:
    """The identity, whose gradient is multiplied by ``factor``. It must broadcast to ``values``."""
    return _ScaleGradient.apply(values, factor)


def reverse_gradient(values: Tensor, coefficient: float) -> Tensor:
    """Gradient reversal: what lies before it maximises the loss that what lies after it minimises."""
    return scale_gradient(values, -coefficient)
