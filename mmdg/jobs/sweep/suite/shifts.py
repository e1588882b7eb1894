"""From a shift and a method to the arguments of ``mmdg adapt``."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....datasets.formats.splits import split_kind
from ....errors import MmdgError
from ...adapt.domains import PLACES, open_domain, reader_settings
from ...adapt.formats import absolute
from ...adapt.request import SMALL, Request
from ...training import quiet_log
from .file import READING, Method

_BLOCKS, _EVERY = 20, 4
_NEEDS_LABELS = "the oracle, `target_labels` and --held-back need the labels of `target`."


def data_root() -> str:
    return os.getenv("MMDG_DATA", "data")


def request_of(
    shift: Mapping[str, Any], method: Method, held_back: bool, seed: int = 0, start: Path | None = None
) -> Request:
    """Its test sets are named "target" and "source". With ``held_back``, no test split is opened."""
    arguments = method.arguments
    values = {key: shift[key] for key in READING if key in shift} | arguments
    if arguments.keys() & {"labeller", "checkpoint"} or arguments.get("model", SMALL) != SMALL:
        values["aliases"] = shift.get("model_aliases", {}) | shift.get("aliases", {})
    if start:
        values["model"] = start
    labels = TargetLabels(shift, held_back) if held_back or method.target_labels else None
    if labels and held_back:
        values["target"], values["test"] = labels.unlabelled(), dict(target=labels.reader(labels.held))
    else:
        keys = dict(target="test", source="source_test")
        values["target"] = _located(shift["target"])
        values["test"] = {name: _located(shift[key]) for name, key in keys.items() if key in shift}
    if labels and method.target_labels:
        values["target_labels"] = labels.drawn(method.target_labels, seed)
    return Request(_located(shift["source"]) if method.use_source else None, control=False, **values)


class TargetLabels:
    """The target's training split, with its labels. ``held`` and ``trained`` are positions in it.

    The held-back quarter is every fourth block in the order of the paths, since neighbours are often frames
    of one video.
    """

    def __init__(self, shift: Mapping[str, Any], held_back: bool) -> None:
        try:
            self._settings = reader_settings(_located(shift["target"]), "source")[1]
        except MmdgError as error:
            raise MmdgError(f"{_NEEDS_LABELS} {error}") from error
        if self._settings["type"] in ("ImageFolderDomain", "VideoDomain"):
            raise MmdgError(f"{_NEEDS_LABELS} Give it with them.")
        self._images = self._read({key: shift[key] for key in ("wrong_size", "box_frame") if key in shift})
        count = len(self._images)
        if held_back and count < _EVERY:
            raise MmdgError(f"--held-back needs {_EVERY} or more images in `target`, which has {count}.")
        order = sorted(range(count), key=lambda index: self._images[index]["relative_path"])
        blocks = (rank * min(_BLOCKS, count) // count + 1 for rank in range(count))
        held = {
            index for index, block in zip(order, blocks, strict=True) if held_back and block % _EVERY == 0
        }
        self.held, self.trained = sorted(held), [index for index in order if index not in held]

    def reader(self, positions: Sequence[int]) -> dict[str, Any]:
        if len(positions) == len(self._images):
            return dict(self._settings)
        if "indices" in self._settings:
            raise MmdgError("the suite chooses among the images of `target` itself. Take out its `indices`.")
        return dict(self._settings, indices=sorted(positions))

    def unlabelled(self) -> dict[str, Any]:
        """Without its labels, a reader may list more images, and so number them otherwise."""
        held, images = (
            {self._images[index]["img_path"] for index in self.held},
            self._read({"labelled": False}),
        )
        return dict(
            self._settings, indices=[i for i, info in enumerate(images) if info["img_path"] not in held]
        )

    def drawn(self, count: int, seed: int) -> dict[str, Any]:
        """A larger ``count`` has the images of a smaller one."""
        if count > len(self.trained):
            raise MmdgError(
                f"`target_labels` is {count}, but `target` has {len(self.trained)} images to train on."
            )
        return self.reader(np.random.default_rng(seed).permutation(self.trained)[:count].tolist())

    def _read(self, options: Mapping[str, Any]) -> list[dict]:
        with quiet_log():
            images = open_domain("`target`", self._settings, "source", None, options)[2]
        return [images.get_data_info(index) for index in range(len(images))]


def _located(given: str | Mapping[str, Any]) -> Any:
    """With its paths taken from ``MMDG_DATA``."""

    def inside(path: Any) -> Path:
        return absolute(data_root() / Path(str(path)).expanduser())

    if not isinstance(given, str):
        paths = (*PLACES, "images", "labels")
        return {key: str(inside(each)) if key in paths else each for key, each in given.items()}
    path, *parts = given.split(":")
    folders = {
        part for part in parts if part not in ("", ".") and not split_kind(part) and inside(part).exists()
    }
    return ":".join([str(inside(path)), *(str(inside(part)) if part in folders else part for part in parts)])
