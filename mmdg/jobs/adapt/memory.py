"""Fits a step to the device's memory by trial, with gradient accumulation making up the rest."""

from collections.abc import Callable

import torch
from mmengine import Config

from ...errors import OutOfMemory
from ..check.trial import Trial
from ..devices import release_memory

_USABLE = 0.75  # of a GPU. A few steps do not meet the largest batch, and DDP needs room too.


def fit_memory(composed: Callable[[int], Config], tried: Callable[[Config], Trial]) -> tuple[int, Trial]:
    """The fewest batches that a step needs, and their trial. ``composed`` gives the run for such a number.

    They divide the images of the largest domain, so that it keeps its number.
    """
    config = composed(1)
    most = _most_images(config)
    for batches in (each for each in range(1, most) if most % each == 0):
        try:
            if _leaves_room(trial := tried(config if batches == 1 else composed(batches))):
                return batches, trial
        except OutOfMemory:
            pass
        release_memory()
    try:
        return most, tried(composed(most))
    except OutOfMemory as error:
        raise SmallestBatch(error.fact) from error


class SmallestBatch(OutOfMemory):
    """One image of each domain does not fit."""


def _most_images(config: Config) -> int:
    """Of one domain in a batch."""
    loader = config.train_dataloader
    shares = [(loader.batch_sampler.get("shares") or {}).get(name, 1) for name in loader.dataset.domains]
    return loader.batch_size * max(shares) // sum(shares)


def _leaves_room(trial: Trial) -> bool:
    if not (torch.cuda.is_available() and trial.peak_bytes):
        return True
    return trial.peak_bytes <= _USABLE * (torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved())
