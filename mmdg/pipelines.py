"""How a config prepares a test image."""

import math
from dataclasses import asdict
from typing import Any

from mmengine import Config

from .config import is_hugging_face
from .datasets.tiles import Tiling
from .errors import MmdgError
from .huggingface import model_config, open_pretrained
from .settings import nested_dicts, type_name

Step = dict[str, Any]
_STOCK_TRANSFORMS = {"LoadImage": "LoadImageFromFile", "PackDomainInputs": "PackDetInputs"}
_OF_VERSION_2 = ("MultiScaleFlipAug", "DefaultFormatBundle", "Collect")
_STRIDE = 32
_PLAIN_TILE = 1024  # where nothing resizes
EXPORTED_TILES, EXPORTED_WINDOW = "mmdg_tiles", "mmdg_window"
"""The key under which an export's config holds its `Tiling`. Stock libraries ignore it."""


def inference_pipeline(config: Config) -> list[Step]:
    """How the config prepares a test image, with MMDetection's own loading and packing."""
    steps, tiling = untiled(stated_pipeline(config))
    steps = [step for step in steps if type_name(step) != "LoadAnnotations"]
    steps = [{**step, "type": _STOCK_TRANSFORMS.get(type_name(step), step["type"])} for step in steps]
    return tiled(steps, tiling or _exported_tiling(config))


def untiled(steps: list[Step]) -> tuple[list[Step], Tiling | None]:
    """The steps as they prepare a single tile, and the tiling if they have one."""
    if type_name(steps[-1]) != "Tiles":
        return steps, None
    values = dict(steps[-1])
    if not values.keys() >= {"size", "overlap", "transforms"}:
        raise MmdgError("Tiles needs a `size`, an `overlap` and `transforms`. Add them to the test pipeline.")
    tiling = Tiling(values["size"], values["overlap"], values.get("whole", False))
    return [*steps[:-1], *values["transforms"]], tiling


def tiled(steps: list[Step], tiling: Tiling | None) -> list[Step]:
    return [steps[0], dict(type="Tiles", **asdict(tiling), transforms=steps[1:])] if tiling else steps


def tiles_at(steps: list[Step], scale: float, overlap: int, whole: bool) -> Tiling:
    """The tiles that the steps enlarge by ``scale``."""
    size = round(resize_factor(steps, 1, 1) / scale) if longest_side(steps) else _PLAIN_TILE
    return Tiling(max(size, 2 * overlap, 16), overlap, whole)


def resize_factor(steps: list[Step], width: int, height: int) -> float:
    """By how much the steps enlarge an image of that size. If they distort it, the geometric mean."""
    frame = processor_size(steps) or {}
    if "width" in frame:
        return math.sqrt(frame["width"] * frame["height"] / (width * height))
    shorter, longer = sorted((width, height))
    sides = dict(shortest_edge=shorter, longest_edge=longer, max_width=width, max_height=height)
    return min((frame[key] / sides[key] for key in frame.keys() & sides.keys()), default=1)


def _exported_tiling(config: Config) -> Tiling | None:
    """A training config may inherit an export's, and states its own pipeline."""
    model = config.get("model") or {}
    values = None if "detector" in model else config.get(EXPORTED_TILES)
    if is_hugging_face(model):
        values = getattr(model_config(model["name"]), EXPORTED_TILES, None)
    return Tiling(**values) if values else None


def stated_pipeline(config: Config) -> list[Step]:
    values = config.to_dict()
    loaders = [
        values.get("test_dataloader"),
        values.get("val_dataloader"),
        {"pipeline": values.get("test_pipeline")},
        (values.get("data") or {}).get("test"),  # where MMDetection 2 has it
    ]
    pipeline = next((part["pipeline"] for part in nested_dicts(loaders) if part.get("pipeline")), None)
    if pipeline is None:
        raise MmdgError(f"{config.filename} does not say how to prepare test images. Add a `test_pipeline`.")
    if old := [type_name(part) for part in nested_dicts(pipeline) if type_name(part) in _OF_VERSION_2]:
        raise MmdgError(
            f"{config.filename}: its test pipeline has {', '.join(old)}, as in MMDetection 2. Write it as "
            "LoadImageFromFile, Resize and PackDetInputs, and normalise in `model.data_preprocessor`."
        )
    return pipeline


def longest_side(steps: list[Step]) -> int | None:
    """Of the frame into which the steps resize an image. None if they do not."""
    return next((max(sides.values()) for step in untiled(steps)[0] if (sides := _frame(step))), None)


def resized(steps: list[Step], side: int) -> list[Step]:
    """The steps with their frame and padding scaled, so that its longest side is ``side``."""
    steps, tiling = untiled(steps)
    if tiling:
        return tiled(resized(steps, side), tiling)
    if (before := longest_side(steps)) is None:
        return [steps[0], dict(type="Resize", scale=(side, side), keep_ratio=True), *steps[1:]]
    scaled = []
    for step in steps:
        sides = {key: max(round(value * side / before), 1) for key, value in _frame(step).items()}
        if type_name(step) == "HuggingFaceResize":
            step = step | {"size": sides}
        elif sides:
            step = step | {"scale": tuple(sides.values())}
        elif type_name(step) == "Pad" and step.get("size"):
            step = step | {
                "size": tuple(-(-each * side // (before * _STRIDE)) * _STRIDE for each in step["size"])
            }
        scaled.append(step)
    return scaled


def processor_size(steps: list[Step]) -> dict[str, int] | None:
    """The frame, as a Hugging Face image processor states it."""
    for step in untiled(steps)[0]:
        if sides := _frame(step):
            if step.get("keep_ratio"):
                return {"shortest_edge": min(sides.values()), "longest_edge": max(sides.values())}
            return sides
    return None


def _frame(step: Step) -> dict[str, int]:
    if type_name(step) == "HuggingFaceResize":
        size = step.get("size") or open_pretrained("AutoImageProcessor", step["name"]).size
        return {key: value for key, value in dict(size).items() if value}
    if "Resize" in type_name(step) and (scale := step.get("scale")):
        return dict(
            zip(("width", "height"), (scale, scale) if isinstance(scale, int) else scale, strict=True)
        )
    return {}
