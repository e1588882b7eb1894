"""Training from Python, with a progress bar in place of the log."""

import gc
import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed
from mmengine.hooks import Hook
from mmengine.model import MMDistributedDataParallel, convert_sync_batchnorm
from mmengine.runner import Runner
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from torch import nn

from ..config import building
from ..files import naming_full_disk
from ..settings import nested_dicts

_TIMES = {"val_interval", "warmup_steps", "teacher_delay", "delay", "begin", "end", "T_max", "step_size"}


def progress_bars() -> Progress:
    parts = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(*parts, console=Console(stderr=True), redirect_stdout=False)


class ProgressHook(Hook):
    """Shows a run as one of ``progress``'s bars."""

    def __init__(self, progress: Progress, title: str) -> None:
        self.progress, self.task = progress, progress.add_task(title, total=None)

    def before_train(self, runner: Runner) -> None:
        self.progress.update(self.task, completed=runner.iter, total=runner.max_iters)

    def after_train_iter(self, runner: Runner, *args: Any, **kwargs: Any) -> None:
        done, total = runner.iter + 1, runner.max_iters
        self.progress.update(self.task, completed=done, total=total)
        if not self.progress.console.is_terminal and 5 * done % total < 5:  # a log file shows no bar
            self.progress.console.print(f"{self.progress.tasks[self.task].description}: {done}/{total}")


def scale_schedule(config: Config, iterations: int) -> None:
    """Make the run last ``iterations``, with its warm-up and learning-rate schedule in proportion."""
    ratio = iterations / config.train_cfg.max_iters
    config.train_cfg.max_iters = iterations
    parts = [config.train_cfg, config.model, config.model.get("weighting") or {}]
    for part in [*parts, *nested_dicts(config.get("param_scheduler"))]:
        scale_times(part, ratio)


def scale_times(part: dict[str, Any], ratio: float) -> None:
    """Multiply the moments and the lengths of time in one part of a config."""
    for key in part.keys() & _TIMES:
        if part[key]:
            part[key] = max(round(part[key] * ratio), 2 if key == "end" else 1)
    if "milestones" in part:
        part["milestones"] = [round(milestone * ratio) for milestone in part["milestones"]]


@contextmanager
def quick_collections() -> Iterator[None]:
    """Hide what exists now from the garbage collector, which mmengine runs for each data set that it builds.

    With the stack imported, a full collection takes a quarter of a second.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


class _Runner(Runner):
    """Trains with DDP in the process group that exists, if any. mmengine's launchers need GPUs."""

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        if not is_distributed():
            return super().wrap_model(model_wrapper_cfg, model)
        if get_device() == "cpu":  # where SyncBN cannot run
            model, devices = super().wrap_model(None, model), None
        else:
            sync_bn, devices = self.cfg.get("sync_bn"), [torch.cuda.current_device()]
            model = (convert_sync_batchnorm(model, sync_bn) if sync_bn else model).to(get_device())
        unused = self.cfg.get("find_unused_parameters", False)
        return MMDistributedDataParallel(
            module=model, device_ids=devices, broadcast_buffers=False, find_unused_parameters=unused
        )


@quick_collections()
def train(config: Config, work_dir: Path, *hooks: Hook) -> Runner:
    """Run ``config`` as ``mim train mmdet`` would. What that prints goes to ``work_dir/output.log``."""
    config.work_dir, config.launcher = str(work_dir), "none"  # a dumped config names its own launcher
    name = f"{work_dir.name}_{uuid.uuid4().hex[:8]}"  # in one process, runs of one name share their logs
    config.merge_from_dict({"experiment_name": name, "visualizer.name": name})
    work_dir.mkdir(parents=True, exist_ok=True)
    # The runner's logger keeps this stream for as long as it lives, so it is not closed here.
    log = (work_dir / "output.log").open("a", buffering=1, encoding="utf-8")
    with naming_full_disk(work_dir / "output.log"), redirect_stdout(log):
        with building("The config's model, or one of its hooks,"):
            runner = _Runner.from_cfg(config)
        with building("The config's optimizer"):
            runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
        for hook in hooks:
            runner.register_hook(hook)
        runner.train()
    return runner


@contextmanager
def quiet_log() -> Iterator[None]:
    """The data sets log what the audit is about to report."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
