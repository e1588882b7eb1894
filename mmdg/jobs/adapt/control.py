"""The control of a run: the same start, trained as long on the labelled images alone."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from mmengine import Config

from ...config import load_config
from ...files import write_text
from ..check.trial import Trial, trial
from ..node import Node
from ..report.logs import logged_series, training_logs
from ..report.models import CONTROL_FOLDER
from .folder import RunFolder
from .job import Job
from .memory import fit_memory
from .plan import train_folder

_TRIAL_STEPS = 8  # the first few are slow
_FEWEST_SECONDS = 30  # a shorter run's time is mostly that of starting
_COSTLIEST_STEP = 3  # of the shipped recipes, in steps of source-only training


def train_control(job: Job, run: RunFolder, steps: int, scratch: Path, node: Node) -> None:
    """After the run's own ``steps``. The control takes as many as fit into the time that those took."""
    folder = RunFolder(run.path / CONTROL_FOLDER)
    if not folder.config.is_file():

        def composed(batches: int) -> Config:
            write_text(path := scratch / "control.py", job.control(steps, batches))
            return load_config(path)

        @cache
        def fitted() -> tuple[int, Trial]:
            sheet = scratch / "control.png"
            return fit_memory(composed, lambda config: trial(config, sheet, _TRIAL_STEPS, exports=False))

        length = control_steps(steps, training_seconds(run), lambda _: fitted()[1].run_seconds)
        is_tight = job.gpu or "accumulative_counts" in load_config(run.config).optim_wrapper
        batches = fitted()[0] if is_tight or fitted.cache_info().currsize else 1
        write_text(folder.config, job.control(length, batches))
    config = load_config(folder.config)
    if folder.iterations_done < config.train_cfg.max_iters:
        train_folder(config, folder, "Training the control", node)


def control_steps(steps: int, seconds: float, expected: Callable[[int], float]) -> int:
    """For a method whose ``steps`` took ``seconds``. Never fewer than those.

    ``expected`` gives the control's time for as many, from a trial of the length that it is given.
    """
    ratio = seconds / expected(_TRIAL_STEPS) if seconds >= _FEWEST_SECONDS else _COSTLIEST_STEP
    return round(steps * max(ratio, 1))


def training_seconds(run: RunFolder) -> float:
    """From its logs, where each record has the mean time of the latest iterations.

    A record in which the machine slept counts as a slow one.
    """
    if not (times := logged_series(training_logs(run.path)).get("time")):
        return 0
    longest = _COSTLIEST_STEP * median_low(times.values())
    times.setdefault(run.iterations_done, times[max(times)])
    return sum(min(times[end], longest) * (end - start) for start, end in pairwise([0, *sorted(times)]))
