"""The user's detector: what its config and its checkpoint say, and what must change in it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.device import get_device

from ...checkpoints import Checkpoint, fitting_network, save_detector
from ...class_rows import matching_rows
from ...compat import read_checkpoint
from ...config import building, by_position, is_hugging_face, plain_detector, pretraining_keys
from ...config_classes import config_classes, model_classes
from ...datasets.classes import name_key
from ...errors import MmdgError
from ...files import file_digest
from ...huggingface import hub_identity
from ...joined_rows import fit_joined_rows
from ...models.batch import has_training_norm
from ...models.families.configs import adjust, require_boxes_suffice
from ...pretrained import ModelFiles, weights_for_classes
from ...recipes import DetectorSpec
from ...settings import Settings, nested_dicts
from .folder import digest
from .formats import absolute


class Detector:
    """``classes`` are the model's or the config's, in order, or ``None`` where neither names any.

    Unless the run can start from the checkpoint as it is, the detector's weights go to ``before.pth`` in
    ``out``.
    """

    def __init__(self, files: ModelFiles, out: Path) -> None:
        self.files, self.path, self.checkpoint = files, files.config, files.checkpoint
        self.config = files.load_config()
        self.digests = {"--config": digest([self.config.to_dict()])}
        model = self.config.get("model") or {}
        self.key, self.settings = (
            "model.detector" if "detector" in model else "model",
            model.get("detector", model),
        )
        require_boxes_suffice(self.settings, str(self.path))
        self._adjusted = adjust(self.settings)
        self.module, self._plain, self.spec = _build(self.config)
        self.outputs = self.spec.num_classes
        self.classes = config_classes(self.config) or None
        self.start, self._before = self.checkpoint, out / "before.pth"
        self.rows: list[list[int]] | None = None
        """For each class of the run, the model's own that it starts from; once the classes differ."""
        if self.checkpoint is not None:
            saved = read_checkpoint(self.checkpoint)
            self._weights = fitting_network(saved, self.module, self.checkpoint).weights
            if self._weights.keys() != saved.get("state_dict", saved).keys():
                self.start = self._before
            self.classes = self._checkpoint_classes(self.checkpoint, saved)
            self.digests["--checkpoint"] = file_digest(self.checkpoint).hex()
        elif is_hugging_face(self.settings) and self.settings.get("pretrained", True):
            with torch.random.fork_rng([]):
                self._weights, self.classes = self.module.pretrained_weights(), self.module.classes
            self.start = self._before
            self.digests["--model"] = digest([hub_identity(self.settings.name)])
        self.own_classes = self.classes
        self._samples: tuple[list[str], list[Settings]] | None = None

    @property
    def trained(self) -> bool:
        return self.start is not None

    def adjust(self, place: str, value: object, note: str) -> None:
        """Change a place in the detector's settings, such as ``rpn_head.anchor_generator.scales``."""
        self._adjusted.values[place] = value
        self._adjusted.notes.append(note)

    def take_classes(self, classes: Sequence[str], aliases: Mapping[str, str]) -> None:
        """Start a trained detector with these classes. Those that it knows keep their weights."""
        own = self.own_classes
        rows = matching_rows(own, classes, aliases) if own else [[0]] + [[]] * (len(classes) - 1)
        if rows != [[row] for row in range(self.outputs)]:
            settings = self._plain
            self.module.load_state_dict(self._weights, strict=False)
            self._weights = weights_for_classes(settings, self._weights, own or classes[:1], classes, aliases)
            self.rows, self.start = rows, self._before
        elif own and list(map(name_key, own)) != list(map(name_key, classes)):
            self.start = self._before  # the same outputs, under other names
        self.classes = tuple(classes)

    def fit_joined_rows_on(self, paths: Sequence[str], pipeline: Sequence[Settings]) -> None:
        """The images on which `write_start` fits the classes that join several of the model's own."""
        if self.rows and len(self.rows) != self.outputs and max(map(len, self.rows)) > 1:
            self._samples = list(paths), list(pipeline)

    @property
    def start_digest(self) -> str:
        """Of all that `write_start` depends on. Ask before that."""
        fitted = [[*map(file_digest, self._samples[0])]] if self._samples else []
        return digest([self.digests, self.classes, self.rows, *fitted])

    def knows(self, label: int) -> bool:
        return self.trained and (self.rows is None or bool(self.rows[label]))

    @property
    def load_from(self) -> str | None:
        """The checkpoint, or else the weights from which the config itself starts."""
        return str(self.start) if self.start else _anchored(self.config.get("load_from"))

    @property
    def has_training_norm(self) -> bool:
        self.module.train()
        return has_training_norm(self.module)

    def changes(self, classes: Sequence[str]) -> dict[str, Any]:
        """New values for places in the config, such as ``model.roi_head.bbox_head[0].num_classes``."""
        changes = {f"{self.key}.{place}": value for place, value in self._adjusted.values.items()}
        changes |= {
            _expression(by_position(self.config, key)): new for key, new in self.files.options.items()
        }
        if is_hugging_face(self.settings):
            changes |= {f"{self.key}.classes": tuple(classes), f"{self.key}.pretrained": False}
        for place, part in _places(self.settings, self.key):
            if part.get("num_classes", len(classes)) != len(classes) and "semantic_head" not in place:
                changes[f"{place}.num_classes"] = len(classes)
            for key in pretraining_keys(part):
                own = part[key]
                moved = _anchored(own) if key == "pretrained" else own | _anchored_checkpoint(own)
                if self.trained or moved != own:  # a checkpoint holds every weight, so nothing is fetched
                    changes[f"{place}.{key}"] = None if self.trained else moved
        if (shared := self.config.get("data_preprocessor")) and "data_preprocessor" not in self.settings:
            changes[f"{self.key}.data_preprocessor"] = shared.to_dict()
        return changes

    def room_for(self, objects: int) -> dict[str, Any]:
        """Changes that let it return twice ``objects`` boxes, if it could not return as many."""
        if "num_queries" in self.settings:  # a DETR cannot
            return {}
        return {
            f"{place}.{key}": 2 * objects
            for place, part in _places(self.settings.get("test_cfg"), f"{self.key}.test_cfg")
            for key in ("max_per_img", "nms_pre")
            if 0 < part.get(key, 0) < 2 * objects and self.most_detections < objects
        }

    @property
    def most_detections(self) -> float:
        if is_hugging_face(self.settings):
            return self.module.most_detections
        parts = nested_dicts(self.settings.get("test_cfg"))
        return min(
            (part["max_per_img"] for part in parts if part.get("max_per_img", 0) > 0), default=math.inf
        )

    def notes(self, classes: Sequence[str]) -> list[str]:
        notes = []
        if self.rows is not None:
            notes.append(self._what_is_kept(classes, self.rows))
        elif len(classes) != self.outputs:
            notes.append(f"`num_classes` becomes {len(classes)}, from {self.outputs}.")
        return notes + self._adjusted.notes

    def _what_is_kept(self, classes: Sequence[str], rows: list[list[int]]) -> str:
        own, kept, new = self.own_classes or classes, [], []
        for name, sources in zip(classes, rows, strict=True):
            names = [own[row] for row in sources]
            if not names:
                new.append(name)
            else:
                kept.append(
                    name
                    if list(map(name_key, names)) == [name_key(name)]
                    else f"{name} (from {', '.join(names)})"
                )
        parts = [f"Of the model's {self.outputs} classes, the head keeps {', '.join(kept) or 'none'}."]
        if new:
            parts.append(f"It starts anew for {', '.join(new)}, unless --aliases NAME=CLASS gives it one.")
        return " ".join(parts)

    def write_start(self, path: Path) -> None:
        """The checkpoint's detector alone."""
        if self._samples and self.rows:
            (paths, steps), self._samples = self._samples, None
            prepare, module = Compose(steps), self.module.to(get_device())
            images = (prepare({"img_path": path, "img_id": 0}) for path in paths)
            self._weights = fit_joined_rows(module, self.outputs, self._weights, self.rows, images)
            module.cpu()
        save_detector(path, self._weights, {"classes": self.classes})

    def _checkpoint_classes(self, checkpoint: Path, saved: Checkpoint) -> tuple[str, ...] | None:
        classes = model_classes(self.config, saved, checkpoint, self.outputs)
        if (len(classes) or 1) != self.outputs:  # a single class needs no name
            raise MmdgError(
                f"{checkpoint} predicts {self.outputs} classes, but it and its config name "
                f"{', '.join(classes or ['none'])}. Add `metainfo = dict(classes=(...))` to the config, with "
                "all of them in order."
            )
        return classes or None


def _build(config: Config) -> tuple[Any, Settings, DetectorSpec]:
    """The detector without weights, its settings, and what recipes know of it."""
    model = config.get("model") or {}
    if not isinstance(model.get("type", ""), str):
        raise MmdgError(
            f"{config.filename} is in mmengine's pure-Python style, which config.py cannot inherit. "
            "Give the copy that training wrote into its work folder."
        )
    module, settings = plain_detector(config)
    with building(f"The detector of {config.filename}"):
        return module, settings, DetectorSpec.of(module)


def _expression(key: str) -> str:
    """``pipeline.1.name`` as ``pipeline[1].name``."""
    return re.sub(r"\.(\d+)", r"[\1]", key)


def _places(value: Any, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every dict in a config's value, with the expression that reaches it."""
    if isinstance(value, dict):
        yield place, value
        for key, item in value.items():
            yield from _places(item, f"{place}.{key}" if str(key).isidentifier() else f"{place}[{key!r}]")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _places(item, f"{place}[{index}]")


def _anchored(weights: str | None) -> str | None:
    """A local file's name, made good for any working directory."""
    return weights if weights is None or "://" in weights else str(absolute(weights))


def _anchored_checkpoint(init_cfg: dict[str, Any]) -> dict[str, Any]:
    return {"checkpoint": _anchored(init_cfg.get("checkpoint"))}
