"""``--labeller``: measured on the labelled images, and then given to the recipe."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch
from mmdet.registry import MODELS

from ...errors import MmdgError
from ...labelling import OfflineLabeller
from ...labelling.prediction_files import local_files
from ...recipes import Recipe
from ...settings import Settings
from .data import Data
from .folder import digest
from .formats import absolute

CPU_SIDE = 960  # half the pixels of DETR's own 1333; at 640 it loses several points of AP


def labeller_for(name: str | Path, aliases: Mapping[str, str]) -> tuple[OfflineLabeller, Settings]:
    """It, and its config."""
    name = ":".join(map(str, map(absolute, files))) if (files := local_files(str(name))) else name
    settings: dict[str, object] = dict(
        type="OfflineLabeller", name=str(name), aliases=sorted(aliases.items())
    )
    if not torch.cuda.is_available():
        settings["longest_side"] = CPU_SIDE
    return MODELS.build(settings), settings


class Outside:
    """``is_start`` marks the model that the run starts from, which the user did not ask for as a labeller."""

    def __init__(self, name: str | Path, aliases: Mapping[str, str], is_start: bool = False) -> None:
        self.is_start = is_start
        self._labeller, self.settings = labeller_for(name, aliases)

    def open(self, data: Data, tiles: Settings | None = None) -> list[str]:
        """Its own class names."""
        assert data.target is not None
        self._data = data
        if tiles:
            self._labeller.tiles, self.settings = tiles, dict(self.settings, tiles=tiles)
        self._labeller.open(data.classes, data.labelled_infos, data.target.infos)
        return list(self._labeller.source.names)

    @property
    def digest(self) -> str:
        return digest([self._labeller.identity])

    @cached_property
    def _trusts(self) -> dict[str, float]:
        self._labeller.measure(self._data.labelled_infos)
        self._labeller.source.release()
        return dict(zip(self._data.classes, self._labeller.trust, strict=True))

    @property
    def trust(self) -> float:
        """In the worst of the classes that have labelled boxes."""
        return min(self._trusts[name] for name in self._data.boxes or self._trusts)

    @property
    def is_used(self) -> bool:
        return any(self._trusts.values())

    @property
    def notes(self) -> list[str]:
        if not (self.is_used and self._labeller.is_measured):
            return []
        trusted = (
            f"{name} {trust:.0%}" if trust else f"{name} not at all" for name, trust in self._trusts.items()
        )
        who = "the starting model, as a labeller," if self.is_start else "the labeller"
        return [f"By its AP50 on the labelled images, {who} is trusted for {', '.join(trusted)}."]

    @property
    def warnings(self) -> list[str]:
        if self.is_start:
            return []
        if not self.is_used:
            return [
                "--labeller finds none of the labelled objects, so it is left out. If it has other "
                "names for them, give those as --aliases ITS_NAME=CLASS."
            ]
        if not self._labeller.is_measured:
            return [
                "--labeller has no predictions on labelled images, so its scores are taken as they are. Add "
                "some, to have it trusted only as far as it is right."
            ]
        return []

    def added_to(self, recipe: Recipe, method: str, steps: int) -> Recipe:
        if recipe.model["type"] != "TeacherStudentDetector" or recipe.model.get("target", "target") is None:
            raise MmdgError(f"--method {method} has no self-training, so it cannot use a --labeller.")
        if not self.is_used:
            return recipe
        assert self._data.target is not None
        drawn = steps * sum(branch.images for name, branch in recipe.branches.items() if name == "target")
        settings = dict(self.settings, ahead=self._data.target.images <= drawn)
        return replace(recipe, model=recipe.model | dict(labeller=settings))
