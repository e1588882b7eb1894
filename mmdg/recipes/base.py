"""The contract of a recipe, and the register of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from mmdet.models.detectors import BaseDetector

from ..errors import MmdgError
from ..models.families import family_of
from ..settings import Settings


class DetectorSpec(NamedTuple):
    """What a recipe may know about the detector. Each is its ``DetectorFamily``'s property of that name."""

    num_classes: int
    instance_channels: int | None
    confident_score: float
    likely_score: float
    takes_soft_targets: bool
    can_weight_images: bool
    spares_ignored: bool = False

    @classmethod
    def of(cls, detector: BaseDetector) -> "DetectorSpec":
        return cls(*(getattr(family_of(detector), name) for name in cls._fields))


class Domains(NamedTuple):
    """The configs of the labelled source, and of the unlabelled target if there is one."""

    source: Settings
    """Empty only for a recipe with ``needs_source=False``."""
    target: Settings | None = None
    trust: float = 0.0
    """In an outside labeller, from 0 without one to 1: its AP50 on the source, in its worst class."""
    target_labels: Settings | None = None
    """Labelled images of the target. They are added to a recipe that has no branch of this name."""


class Budget(NamedTuple):
    steps: int
    batch_size: int
    """The images that a step of plain training takes."""
    trained: bool = False
    """Whether the detector starts from a checkpoint."""

    @property
    def half(self) -> int:
        """Of the batch."""
        return max(self.batch_size // 2, 1)

    def share(self, fraction: float) -> int:
        """That part of the run, in steps."""
        return max(round(fraction * self.steps), 1)

    def momentum(self, fraction: float) -> float:
        """Of a moving average over about that part of the run."""
        rate = float(f"{1 - math.exp(-1 / (fraction * self.steps)):.2g}")
        return min(round(1 - rate, 6), 0.9996)


@dataclass(frozen=True)
class Branch:
    """One domain of the batch. Its pipeline is: load, resize and flip; ``augment``; pad; ``strong_view``."""

    dataset: Settings | None
    images: int
    """In each step."""
    augment: Sequence[Settings] = ()
    strong_view: Settings | None = None


@dataclass(frozen=True)
class Recipe:
    model: dict[str, Any]
    """The wrapper's type and arguments, without ``detector``."""
    branches: dict[str, Branch]
    hooks: list[Settings] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What ``mmdg adapt`` tells the user before it trains."""

    def train_dataloader(self, weak: Sequence[object], padding: Sequence[Settings]) -> dict[str, Any]:
        """``weak`` loads, resizes and flips. Padding would spoil the statistics that augmentations take."""
        domains = {}
        for name, branch in self.branches.items():
            if branch.dataset is None:
                raise MmdgError(
                    f'The recipe has no data set for "{name}". Register it with `needs_target=True`.'
                )
            strong = [branch.strong_view] if branch.strong_view else []
            pipeline = [*weak, *branch.augment, *padding, *strong, dict(type="PackDomainInputs")]
            domains[name] = {**branch.dataset, "pipeline": pipeline}
        counts = {name: branch.images for name, branch in self.branches.items()}
        sampler: dict[str, Any] = dict(type="DomainBatchSampler")
        if len(set(counts.values())) > 1:
            sampler["shares"] = {name: count // math.gcd(*counts.values()) for name, count in counts.items()}
        dataset = dict(type="DomainMix", domains=domains)
        return dict(batch_size=sum(counts.values()), batch_sampler=sampler, dataset=dataset)


class Registration(NamedTuple):
    function: Callable[..., Recipe]
    needs_target: bool
    needs_source: bool


RECIPES: dict[str, Registration] = {}
Function = TypeVar("Function", bound=Callable[..., Recipe])


def register_recipe(needs_target: bool = False, needs_source: bool = True) -> Callable[[Function], Function]:
    """Registers ``name(detector: DetectorSpec, domains: Domains, budget: Budget) -> Recipe`` by its name."""

    def register(function: Function) -> Function:
        if function.__name__ in RECIPES:
            raise MmdgError(f'A recipe named "{function.__name__}" is already registered. Rename yours.')
        RECIPES[function.__name__] = Registration(function, needs_target, needs_source)
        return function

    return register


def require_recipe(name: str, has_target: bool, how: str) -> None:
    """``how`` says how the user gives a target."""
    if name not in RECIPES:
        raise MmdgError(
            f'There is no recipe "{name}". Choose one of {", ".join(sorted(RECIPES))}, or import the module '
            "that registers it."
        )
    if RECIPES[name].needs_target and not has_target:
        raise MmdgError(f"The recipe {name} learns from unlabelled images. {how}")
