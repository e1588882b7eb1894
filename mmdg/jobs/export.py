"""Writes the plain detector of a config and a checkpoint."""

import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from mmdet.registry import HOOKS, MODELS, TRANSFORMS
from mmengine import Config
from mmengine.registry import Registry
from safetensors import SafetensorError

from ..checkpoints import Checkpoint, agreed_classes, fitting_network, save_detector, saved_classes
from ..config import other_imports, plain_detector
from ..config_text import config_text
from ..datasets.drawing import class_colour
from ..datasets.tiles import Tiling
from ..errors import DiskFull, MmdgError
from ..files import atomic_write, naming_full_disk
from ..huggingface import open_pretrained, quiet
from ..models import HuggingFaceDetector
from ..pipelines import EXPORTED_TILES, EXPORTED_WINDOW, Step, processor_size, untiled
from ..recipes import RECIPES
from ..settings import nested_dicts
from .pipelines import export_pipeline


@dataclass(frozen=True)
class Export:
    config: Path
    weights: Path
    classes: tuple[str, ...]
    network: str
    """Whose weights these are: "teacher", or "detector" where there is no teacher yet or at all."""
    needs: tuple[str, ...]
    """The parts from mmdg that it still uses. Without any, it runs in its stock library."""
    tiles: Tiling | None = None
    """Those that mmdg predicts on. Its stock library takes each image for one tile."""

    @property
    def is_hugging_face(self) -> bool:
        """Whether it is a ``save_pretrained`` folder, and not an MMDetection config with its weights."""
        return self.config.suffix == ".json"


def export_files(out: Path, hugging_face: bool = False) -> tuple[Path, Path]:
    names = ("config.json", "model.safetensors") if hugging_face else ("config.py", "model.pth")
    return out / names[0], out / names[1]


def write_export(config: Config, saved: Checkpoint, address: object, out: Path) -> Export:
    detector, settings = plain_detector(config)
    network, weights = fitting_network(saved, detector, address)
    if not (classes := saved_classes(saved, address)):
        raise MmdgError(f"{address} holds no class names. Export a checkpoint that training saved.")
    pipeline, decoder = export_pipeline(config)
    pipeline, tiling = untiled(pipeline)
    if isinstance(detector, HuggingFaceDetector):
        agreed_classes({str(address): classes, str(config.filename): detector.classes})
        detector.load_state_dict(weights)
        _save_pretrained(detector, pipeline, tiling, out)
        return Export(*export_files(out, True), classes, network, decoder, tiling)
    for part in nested_dicts(settings):
        if part.get("type") == "MMSyncBN":  # the same weights, in a layer that one process can build
            part["type"] = "SyncBN"
    metainfo = {"classes": classes, "palette": [class_colour(label) for label in range(len(classes))]}
    values = {
        "default_scope": "mmdet",
        "model": settings,
        "test_dataloader": {"dataset": {"type": "CocoDataset", "metainfo": metainfo, "pipeline": pipeline}},
        "visualizer": {"type": "DetLocalVisualizer", "name": "visualizer"},
    }
    used = _packages(settings, MODELS) | _packages(pipeline, TRANSFORMS)
    needs = (*(name for name, package in used.items() if package == "mmdg"), *decoder)
    for_training = _training_packages(config) - set(used.values())
    imports = [name for name in other_imports(config) if name.partition(".")[0] not in for_training]
    if needs:
        imports.append("mmdg")
    if imports:
        values["custom_imports"] = {"imports": imports}
    if tiling:
        values[EXPORTED_TILES] = asdict(tiling)
    if window := config.get(EXPORTED_WINDOW):
        values[EXPORTED_WINDOW] = window
    files = export_files(out)
    with atomic_write(files[0]) as text:
        text.write_text(config_text(values), encoding="utf-8")
        save_detector(files[1], weights, metainfo)
    return Export(*files, classes, network, needs, tiling)


def _save_pretrained(
    detector: HuggingFaceDetector, pipeline: list[Step], tiling: Tiling | None, out: Path
) -> None:
    """The image processor resizes as the test pipeline does. config.json is the last file to appear."""
    size = processor_size(pipeline)
    processor = open_pretrained(
        "AutoImageProcessor", detector.name, **{"size": size} if size else {"do_resize": False}
    )
    vars(detector.model.config).pop(EXPORTED_TILES, None)  # of the export that training began with
    if tiling:
        setattr(detector.model.config, EXPORTED_TILES, asdict(tiling))
    out.mkdir(parents=True, exist_ok=True)
    with naming_full_disk(out), tempfile.TemporaryDirectory(prefix=".", dir=out) as partial, quiet():
        try:
            detector.model.save_pretrained(partial)
        except SafetensorError as error:
            raise DiskFull(f"{out} could not be written: {error}.", "Make room, then try again.") from error
        processor.save_pretrained(partial)
        for file in sorted(Path(partial).iterdir(), key=lambda file: file.name == "config.json"):
            file.replace(out / file.name)


def _packages(settings: object, registry: Registry) -> dict[str, str]:
    """For each type that is named and registered there, the top-level package that defines it."""
    names = (part["type"] for part in nested_dicts(settings) if isinstance(part.get("type"), str))
    return {name: kind.__module__.partition(".")[0] for name in names if (kind := registry.get(name))}


def _training_packages(config: Config) -> set[str]:
    """Those that define a recipe, or a part that is trained with."""
    places = [
        (config.model, MODELS),
        (config.get("train_dataloader"), TRANSFORMS),
        (config.get("custom_hooks"), HOOKS),
    ]
    packages = {package for place in places for package in _packages(*place).values()}
    return packages | {recipe.function.__module__.partition(".")[0] for recipe in RECIPES.values()}
