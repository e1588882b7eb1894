"""A trained detector by name: an export, a run, a model of MMDetection's zoo, or a Hugging Face one."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import mmdet
import torch
import yaml
from mmengine import Config

from .checkpoints import Weights
from .class_rows import carry_rows, matching_rows
from .compat.checkpoints import download
from .config import build_detector, config_path, load_config, with_classes
from .datasets.classes import nearest_name
from .errors import MmdgError
from .runs import WorkFolder
from .settings import Settings

_ZOO_HOST = "https://download.openmmlab.com"


@dataclass(frozen=True)
class ModelFiles:
    config: Path
    checkpoint: Path | None = None
    """None where the config's detector fetches its own weights."""
    options: Mapping[str, object] = field(default_factory=dict)
    """For the config, as ``--cfg-options``."""

    def load_config(self, options: Mapping[str, object] | None = None) -> Config:
        return load_config(self.config, {**self.options, **(options or {})})


def find_model(name: str | Path, checkpoint: str | Path | None = None) -> ModelFiles:
    """A folder goes first. Then a name with an owner is Hugging Face's, and one without the zoo's.

    With a ``checkpoint``, the name is its config, or a folder with config.py.
    """
    path, name = Path(name).expanduser().absolute(), str(name)
    if checkpoint is not None:
        return ModelFiles(path / "config.py" if path.is_dir() else path, Path(checkpoint).expanduser())
    if (path / "adapt.json").is_file():
        if any((path / "export" / file).is_file() for file in ("config.json", "config.py")):
            return find_model(path / "export")
        return ModelFiles(path / "config.py", WorkFolder(path).result_checkpoint())
    if path.suffix == ".py" and path.is_file():
        raise MmdgError(f"{path} is a config, which holds no weights. Give it with its --checkpoint.")
    if (path / "config.json").is_file():
        return _hugging_face(str(path))
    if (path / "config.py").is_file() and (path / "model.pth").is_file():
        return ModelFiles(path / "config.py", path / "model.pth")
    if path.exists():
        raise MmdgError(
            f"{path} is neither a `save_pretrained` folder, with config.json, nor an export, with config.py "
            "and model.pth, nor a run of `mmdg adapt`. Give other MMDetection files as a config with its "
            "--checkpoint. An Ultralytics model cannot be opened, but its predictions can be the --labeller "
            "of `mmdg adapt`."
        )
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not path.parent.is_dir():
        return _hugging_face(name)
    if len(Path(name).parts) > 1:
        raise MmdgError(f"{path}: no such folder.")
    return _from_zoo(name)


def _hugging_face(name: str) -> ModelFiles:
    options = {"model.name": name, "test_pipeline.HuggingFaceResize.name": name}
    return ModelFiles(Path(config_path("_base_/detectors/huggingface.py")), None, options)


def _from_zoo(name: str) -> ModelFiles:
    """The index and the configs come with MMDetection. ``MMDG_ZOO_MIRROR`` replaces the weights' host."""
    root = Path(mmdet.__file__).parent / ".mim"
    models: dict[str, Settings] = {}
    for file in sorted(root.glob("configs/*/metafile.yml")):
        index = yaml.safe_load(file.read_text(encoding="utf-8"))
        for model in index if isinstance(index, list) else index.get("Models", ()):
            aliases = model.get("Alias") or []
            if model.get("Weights") and (root / model["Config"]).is_file():
                names = [model["Name"], *([aliases] if isinstance(aliases, str) else aliases)]
                models |= dict.fromkeys(names, model)
    if name not in models:
        hint = f' Did you mean "{nearest}"?' if (nearest := nearest_name(name, models, 0.6)) else ""
        raise MmdgError(
            f'"{name}" is no folder, and no model of MMDetection\'s zoo.{hint} A Hugging Face name has its '
            "owner, as in facebook/detr-resnet-50."
        )
    mirror = os.environ.get("MMDG_ZOO_MIRROR", _ZOO_HOST).rstrip("/")
    return ModelFiles(
        root / models[name]["Config"], download(models[name]["Weights"].replace(_ZOO_HOST, mirror))
    )


def weights_for_classes(
    settings: Settings,
    weights: Weights,
    old: Sequence[str],
    new: Sequence[str],
    aliases: Mapping[str, str] | None = None,
) -> Weights:
    """``weights`` of a detector with the ``old`` classes, for the same detector with the ``new`` ones."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        fresh, wider = (build_detector(with_classes(settings, names)) for names in (new, [*new, ""]))
        fresh.init_weights()
    rows = matching_rows(old, new, aliases)
    return carry_rows(weights, len(old), fresh.state_dict(), wider.state_dict(), rows)
