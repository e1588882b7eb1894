"""What the loop and the hooks ask of a runner."""

from typing import Any

from mmengine.model import is_model_wrapper
from mmengine.runner import BaseLoop, Runner


def bare_model(runner: Runner) -> Any:
    """The model without its DDP wrapper."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def iterations_per_step(runner: Runner) -> int:
    return runner.optim_wrapper._accumulative_counts


def current_step(runner: Runner) -> int:
    """The one clock: optimizer steps since the start, skipped ones included."""
    return runner.iter // iterations_per_step(runner)


def is_training(runner: Runner) -> bool:
    """As against ``mim test``, for which the runner builds no training loop."""
    return isinstance(runner._train_loop, BaseLoop)
