"""This process among those that torchrun or ``srun`` has started. They need no process group."""

import os

import torch

from ..devices import usable_device


def rank_and_count() -> tuple[int, int]:
    """A batch script has ``SLURM_NTASKS`` too, but is one process. Only ``srun`` states a step's tasks."""
    for number, count in [("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")]:
        if number in os.environ and count in os.environ:
            return int(os.environ[number]), int(os.environ[count])
    return 0, 1


def own_device(name: str | None) -> torch.device:
    """Slurm may show each task all of a node's GPUs, or only its own."""
    local = os.environ.get("LOCAL_RANK", os.environ.get("SLURM_LOCALID"))
    if name in (None, "cuda") and local and torch.cuda.is_available():
        name = f"cuda:{int(local) % torch.cuda.device_count()}"
    return usable_device(name)
