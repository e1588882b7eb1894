"""Where a job runs its network."""

import gc
import os

import torch
from mmengine.device import get_device

from ..compat.gpu import unused_gpu
from ..errors import MmdgError

__all__ = ["release_memory", "unused_gpu", "usable_device"]


def usable_device(name: str | None) -> torch.device:
    """By default the accelerator if there is one; under torchrun, this rank's."""
    name = name or get_device()
    try:
        device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" else name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:  # A build of torch without CUDA asserts.
        advice = unused_gpu() or 'Leave it out, or give "cpu".'
        raise MmdgError(f'The device "{name}" cannot be used. {advice}') from error
    return device


def release_memory() -> None:
    """A runner and its model refer to each other, so they outlive their run."""
    gc.collect()
    torch.cuda.empty_cache()
