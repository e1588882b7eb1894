"""Times one side of a case, in the process that it has to itself."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import cv2
import torch
from mmengine.registry import init_default_scope
from torch.utils.flop_counter import FlopCounterMode

from .cases import Case
from .children import find
from .work import Setup, Work

_WARM_UP_SECONDS, _SECONDS, _QUICK_SECONDS = 0.5, 3.0, 1.5


def measure(setup: Setup, case: Case, side: str, options: dict[str, Any]) -> dict[str, Any]:
    init_default_scope("mmdet")
    if case.uses == "core" or setup.cpu_time:
        torch.set_num_threads(1)
        cv2.setNumThreads(0)
    work: Work = find(f"{case.module}.{side}")(setup, **case.options, **options)
    flops = None
    with work.context():
        if work.repeated_flops is not None:
            with FlopCounterMode(display=False) as counter:
                work.run()
            flops = counter.get_total_flops() - work.repeated_flops
        if flops is None or setup.device == "cuda":  # on a CPU the counted run has warmed up
            timings(setup, work.warm_up or work.run, 1, _WARM_UP_SECONDS)
        seconds = timings(setup, work.run, *((1, _QUICK_SECONDS) if setup.quick else (case.runs, _SECONDS)))
    return dict(
        size=work.size,
        images=work.images,
        precision=work.precision,
        layout=work.layout,
        median=statistics.median(seconds),
        seconds=seconds,
        peak_bytes=_peak_bytes(setup.device if case.uses == "device" else "cpu"),
        flops=flops,
    )


def timings(setup: Setup, run: Callable[[], Any], fewest: int, seconds: float) -> list[float]:
    """The time of each of ``fewest`` runs, and of as many more as it takes to fill ``seconds``."""
    times: list[float] = []
    while len(times) < fewest or sum(times) < seconds:
        start = _clock(setup)
        run()
        times.append(_clock(setup) - start)
    return times


def _clock(setup: Setup) -> float:
    if setup.cpu_time:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak_bytes(device: str) -> int:
    if device == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
