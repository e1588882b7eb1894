"""The arguments of ``mmdg adapt``, and what follows from them alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...datasets.tiles import Tiling
from ...errors import MmdgError, check_choice
from ...recipes import RECIPES
from ...recipes.base import require_recipe
from .data import SOURCE, TARGET_LABELS
from .domains import Given, Sets, as_sets

_SIDES = (32, 8192)
SMALL = "small"
"""As ``--model``: the ResNet-18 Faster R-CNN."""
ROLES = ("target", "source", "other")
NEEDS_A_MODEL = (
    "Without --source, there must be a trained detector to adapt. Give it as --model, such as an export's "
    "folder or facebook/detr-resnet-50, or as --config and --checkpoint."
)


@dataclass(frozen=True)
class Choices:
    """``None`` leaves one to the device and the data."""

    method: str
    steps: int | None
    batch_size: int | None
    lr: float | None
    seed: int
    imports: list[str] | None
    image_size: int | None = None
    minutes: float | None = None
    tiling: Tiling | None = None
    window: int | None = None
    """The side of the crops that training takes from the resized images."""
    gpus: int | None = None
    """The ranks, if there are several."""


@dataclass(frozen=True)
class Request:
    """The arguments of `mmdg.apis.adapt.adapt`."""

    source: Sets
    target: Sets = None
    test: Mapping[str, Given] = field(default_factory=dict)
    target_labels: Sets = None
    roles: Mapping[str, str] = field(default_factory=dict)
    control: bool = True
    config: str | Path | None = None
    checkpoint: str | Path | None = None
    model: str | Path | None = None
    labeller: str | Path | None = None
    classes: Sequence[str] = ()
    method: str | None = None
    steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None
    lr: float | None = None
    image_size: int | None = None
    seed: int = 0
    gpus: int = 1
    aliases: Mapping[str, str] = field(default_factory=dict)
    ignore_classes: Sequence[str] = ()
    wrong_size: str | None = None
    box_frame: str | None = None
    imports: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("source", "target", "target_labels"):
            object.__setattr__(self, name, as_sets(getattr(self, name)))
        if not (self.has_labels or self.target):
            raise MmdgError("There are no images to train on. Give --source, --target or --target-labels.")
        if not self.has_labels and not self.config and self.model in (None, SMALL):
            raise MmdgError(NEEDS_A_MODEL)
        if self.model and (self.config or self.checkpoint):
            raise MmdgError(
                "--model stands for --config and --checkpoint together. Give the one or the others."
            )
        if self.checkpoint and not self.config:
            raise MmdgError("--checkpoint holds only weights. Give the config that trained it as --config.")
        if self.labeller and not self.target:
            raise MmdgError("--labeller labels the images of --target. Give those too.")
        for name, role in self.roles.items():
            check_choice("--roles NAME", name, list(self.test))
            check_choice(f"--roles {name}", role, ROLES)
        for name, value, least in [("steps", self.steps, 2), ("batch-size", self.batch_size, 1)]:
            if value is not None and value < least:
                raise MmdgError(f"--{name} must be {least} or more, not {value}.")
        if self.batch_size and self.batch_size % self.gpus:
            raise MmdgError(
                f"--batch-size counts the images of all {self.gpus} ranks together, so it must be a multiple "
                f"of {self.gpus}, not {self.batch_size}."
            )
        if not (0 <= self.seed < 2**32 and (self.lr is None or 0 < self.lr < math.inf)):
            raise MmdgError("--lr must be above 0, and --seed from 0 to 2**32 - 1.")
        if self.minutes is not None and (self.steps or not 0 < self.minutes < math.inf):
            raise MmdgError("--minutes must be above 0, and stands in place of --steps.")
        if self.image_size is not None and not _SIDES[0] <= self.image_size <= _SIDES[1]:
            raise MmdgError(f"--image-size must be from {_SIDES[0]} to {_SIDES[1]}, not {self.image_size}.")

    @property
    def choices(self) -> Choices:
        method = self.method or self._usual_method
        imports = list(self.imports) or None
        given = self.steps, self.batch_size, self.lr, self.seed, imports, self.image_size, self.minutes
        return Choices(method, *given, gpus=self.gpus if self.gpus > 1 else None)

    @property
    def _usual_method(self) -> str:
        return "source_free" if not self.has_labels else "adapt" if self.target else "generalize"

    @property
    def has_labels(self) -> bool:
        return bool(self.source or self.target_labels)

    @property
    def labelled(self) -> tuple[str, Sets]:
        """The argument and the sets from which the classes and the start follow."""
        return (SOURCE, self.source) if self.source else (TARGET_LABELS, self.target_labels)

    @property
    def trains_on_labels(self) -> bool:
        return bool(self.target_labels) or RECIPES[self.choices.method].needs_source

    def require_recipe(self) -> None:
        method = self.choices.method
        require_recipe(method, bool(self.target), "Give them as --target.")
        if RECIPES[method].needs_source and not self.has_labels:
            raise MmdgError(
                f"The recipe {method} learns from labelled images. Give them as --source or --target-labels, "
                "or leave out --method to adapt without any."
            )

    def notes(self) -> list[str]:
        method, notes = self.choices.method, []
        if self.target and not RECIPES[method].needs_target:
            notes.append(f"--method {method} trains without the images of --target.")
        if self.source and not RECIPES[method].needs_source:
            notes.append(f"--method {method} trains without the images of --source.")
        if self.has_control:
            images = "the labelled images" if self.target_labels else "the source"
            notes.append(
                f"A control then trains as long on {images} alone, to show what the method adds. "
                "--no-control leaves it out."
            )
        if unstated := [name for name in self.test if name not in self.stated_roles]:
            notes.append(
                f"--roles does not say whether {', '.join(unstated)} is of the target or of the source, so "
                f"the report will give scores but no verdict. Add --roles {unstated[0]}=target, or =source."
            )
        return notes

    @property
    def stated_roles(self) -> dict[str, str]:
        """A test set that is named for a role has it."""
        return {name: name for name in self.test if name in ROLES} | dict(self.roles)

    @property
    def has_control(self) -> bool:
        """Without labels there is no plain training, and the start is the control."""
        return self.control and bool(self.test) and self.has_labels and self.choices.method != "source"

    @property
    def reader_options(self) -> dict[str, Any]:
        pairs = sorted(self.aliases.items())  # mmengine cannot print every name as a key
        return dict(
            aliases=pairs,
            ignore_classes=self.ignore_classes,
            wrong_size=self.wrong_size,
            box_frame=self.box_frame,
        )
