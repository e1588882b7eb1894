"""Lets a new classifier learn under an SGD that was set up to fine-tune a detector.

Adam's steps ignore a loss's weight. SGD's are the weight times a small rate, and leave the classifier at
chance. A larger gradient would make clipping shrink the detector's, so it is changed only as the optimizer
steps: after clipping, loss scaling, accumulation and DDP's mean. Nothing is kept from step to step.
"""

from functools import lru_cache
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

STEP = 0.03
"""With this length, a classifier learns about as it does with AdamW at 1e-3."""
_LENGTHS: WeakKeyDictionary[nn.Module, float] = WeakKeyDictionary()


def normalise_sgd_steps(module: nn.Module, length: float) -> None:
    """Have any SGD move each of the module's tensors by up to ``length`` a step, times its schedule."""
    _watch_optimizers()
    _LENGTHS[module] = length


@lru_cache(maxsize=1)
def _watch_optimizers() -> None:
    """A model never sees its optimizer, so this is torch's hook for all of them."""
    register_optimizer_step_pre_hook(_normalise)


def _normalise(optimizer: torch.optim.Optimizer, *_: object) -> None:
    if not isinstance(optimizer, torch.optim.SGD):
        return
    groups = {weight: group for group in optimizer.param_groups for weight in group["params"]}
    for module, length in _LENGTHS.items():
        grads, factors = [], []
        for weight in module.parameters():
            group = groups.get(weight)
            if group and weight.grad is not None and (rate := group.get("initial_lr", group["lr"])):
                grads.append(weight.grad)
                factors.append(length * (1 - group["momentum"]) / rate)
        if grads:
            torch._foreach_div_(grads, torch._foreach_add(torch._foreach_norm(grads), 1e-12))
            torch._foreach_mul_(grads, factors)
