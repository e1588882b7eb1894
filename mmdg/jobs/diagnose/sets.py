"""The two sets of images, and the classes on which they are compared."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import batched_nms

from ...class_rows import matching_rows
from ...datasets.classes import check_spelling, name_key
from ...datasets.counts import OptionError, excerpt
from ...datasets.formats.splits import split_kind
from ...errors import MmdgError
from ...evaluation.matching import Detections, Truth
from ...evaluation.metric import truth_of
from ...settings import Settings
from ..adapt.data import SOURCE
from ..adapt.domains import PLACES, Given, data_folders, open_domain, reader_settings

_SAME_BOX = 0.7  # IoU
_NAMED = 8  # classes in a message


@dataclass(frozen=True)
class Images:
    argument: str
    settings: Settings
    infos: Sequence[Settings]
    """In a random order, which depends on their paths alone."""
    classes: tuple[str, ...]
    """Those with a box. Empty without labels."""
    names: Sequence[str]
    """Those that its labels count."""
    spellings: Sequence[str]
    """Those in its files, before aliases."""
    folders: set[Path]
    notes: list[str]

    @property
    def is_held_out(self) -> bool:
        """Whether its split, or else its file or folder, is named as a test or validation set."""
        path = Path(next(self.settings[key] for key in PLACES if key in self.settings))
        for name in (self.settings.get("split") or "", path.name, path.parent.name * path.is_file()):
            if kinds := set(filter(None, map(split_kind, re.split(r"[\W_]", name)))):
                return kinds <= {"val", "test"}
        return False


def open_images(argument: str, given: Given, aliases: Mapping[str, str] | None = None) -> Images:
    """Its labels are read only with ``aliases``, which may be empty."""
    role, options = "target", dict[str, object](labelled=False)
    if aliases is not None:
        role, options = "source", dict(aliases=dict(aliases), check_names=False)
    path, settings, dataset = open_domain(argument, given, role, None, options)
    infos = sorted(map(dataset.get_data_info, range(len(dataset))), key=lambda info: info["img_path"])
    infos = [infos[index] for index in np.random.default_rng(0).permutation(len(infos))]
    names, skipped = dataset.metainfo["classes"], dataset.counts.problems.get("skipped_images")
    notes = [f"{argument}: images that cannot be read: {len(skipped):,}{excerpt(skipped)}"] if skipped else []
    classes = tuple(name for name in names if dataset.counts.plain_boxes[name])
    folders = data_folders(path, settings, (info["img_path"] for info in infos))
    return Images(argument, settings, infos, classes, names, dataset.own_names, folders, notes)


def open_source(given: Given, aliases: Mapping[str, str]) -> Images:
    """With its labels, if it has any. The comparison does not need them, so faulty ones do not stop it."""
    try:
        reader_settings(given, "source")
    except MmdgError:
        return open_images(SOURCE, given)
    try:
        return open_images(SOURCE, given, aliases)
    except MmdgError as error:
        images = open_images(SOURCE, given)
        images.notes.append(f"The source's labels are not used. `mmdg adapt` would say: {error}")
        return images


def check_aliases(known: Sequence[str], source: Images, aliases: Mapping[str, str]) -> None:
    try:
        check_spelling([*known, *source.spellings], [*aliases.values()], aliases, (), True)
    except OptionError as error:
        raise MmdgError(error.for_command()) from error


class Classes:
    """Those that were ``wanted``, or else the source's that the model knows, or else all of the model's."""

    def __init__(
        self, known: Sequence[str], source: Images, wanted: Sequence[str], aliases: Mapping[str, str]
    ) -> None:
        renamed = {name_key(name): alias for name, alias in aliases.items()}
        named = wanted or source.classes or [renamed.get(name_key(name), name) for name in known]
        named = list({name_key(name): name for name in named}.values())
        rows = dict(zip(named, matching_rows(known, named, aliases), strict=True))
        self.names = [name for name in named if rows[name]]
        self.unknown = [name for name in named if not rows[name]]
        if self.unknown and (wanted or not self.names):
            lacks, has = (
                ", ".join(each[:_NAMED]) + (", ..." if each[_NAMED:] else "")
                for each in (self.unknown, known)
            )
            raise MmdgError(
                f"The model has no class {lacks}. It has {has}. Say which is which with --aliases NAME=CLASS."
            )
        self._of_model, self._of_source = np.full(len(known), -1), np.full(len(source.names), -1)
        for label, own in enumerate(matching_rows(source.names, self.names)):
            self._of_model[rows[self.names[label]]], self._of_source[own] = label, label
        self._joins = any(len(each) > 1 for each in rows.values())

    def found(self, own: Detections) -> Detections:
        """The model's boxes in these classes. Where several are joined, an object keeps its best box."""
        labels = self._of_model[own.labels]
        kept = np.flatnonzero(labels >= 0)
        if self._joins:
            parts = (torch.from_numpy(each[kept]) for each in (own.boxes, own.scores, labels))
            kept = kept[batched_nms(*parts, _SAME_BOX).numpy()]
        return Detections(own.boxes[kept], labels[kept], own.scores[kept])

    def truth(self, info: Settings) -> Truth:
        """Of an image of ``source``."""
        boxes = [dict(box, bbox_label=self._of_source[box["bbox_label"]]) for box in info["instances"]]
        return truth_of([box for box in boxes if box["bbox_label"] >= 0], True)
