"""What a case is given, and what it gives back."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Setup:
    folder: Path
    """Scratch space that all cases share."""
    device: str = "cpu"
    scale: float = 1.0
    """Of image sides. Counts, such as that of RoIs, follow the area."""
    quick: bool = False
    cpu_time: bool = False

    def count(self, full: int) -> int:
        return max(1, round(full * self.scale**2))


@dataclass(frozen=True)
class Work:
    """One side of a case, ready to be timed."""

    run: Callable[[], Any]
    size: str = ""
    """What one run does, in words."""
    images: int | None = None
    """In one run, if the result is to be given in images a second."""
    precision: str = "fp32"
    warm_up: Callable[[], Any] | None = None
    """A shorter job on the same code. By default a whole run."""
    layout: str = ""
    context: Callable[[], AbstractContextManager] = nullcontext
    """Holds around all the runs."""
    repeated_flops: int | None = None
    """Has a run's FLOPs counted. These are the ones among them that mmdg's schedule does not repeat."""
