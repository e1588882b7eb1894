"""Training and test pipelines at the image size of the user's detector."""

from dataclasses import asdict

from mmengine import Config

from ...config import building
from ...datasets.tiles import Tiling
from ...datasets.transforms import LoadImage
from ...errors import MmdgError
from ...pipelines import Step, inference_pipeline, resized, tiled, untiled
from ...settings import nested_dicts, type_name

_PLUMBING = ("Load", "Pack", "Pad", "Resize", "RandomFlip")


class Pipelines:
    """Training starts from the test pipeline: mosaics and the like need labels, and cannot resume exactly."""

    def __init__(self, config: Config, image_size: int | None = None, tiling: Tiling | None = None) -> None:
        own, stated = untiled(inference_pipeline(config))
        self.tiling = tiling or stated
        load, *steps = resized(own, image_size) if image_size else own
        odd = [type_name(part) for part in nested_dicts(steps) if type_name(part) == "Normalize"]
        if type_name(load) != "LoadImageFromFile":
            odd.append(type_name(load))
        if odd:
            raise MmdgError(
                f"{config.filename}: its test pipeline has {odd[0]}. mmdg needs one that loads a colour "
                "image and sizes it, and leaves normalisation to `model.data_preprocessor`."
            )
        arguments = {key: value for key, value in load.items() if key != "type" and value is not None}
        with building(f"The image loader of {config.filename}"):
            LoadImage(**arguments)
        self.test: list[Step] = tiled([dict(type="LoadImage", **arguments), *steps], self.tiling)
        steps = [_as_padding(step) for step in steps]
        self._sizing = [step for step in steps[:-1] if type_name(step) != "Pad"]
        if self.tiling:
            self._sizing.insert(0, dict(type="RandomTile", **asdict(self.tiling)))
        self.padding = [step for step in steps if type_name(step) == "Pad"]
        lists = [part.get("pipeline") for part in nested_dicts(config.to_dict().get("train_dataloader"))]
        self._training = [step for steps in lists for step in steps or ()]

    def weak(self, crop: float = 1, window: int | None = None) -> list[Step]:
        """Load, tile, size and flip. Below 1, ``crop`` is the share of each side to crop or shrink to.

        ``window`` is the side of a crop after sizing. ``padding`` comes later. The views need uint8, so no
        ``to_float32``.
        """
        steps = [dict(type="LoadImage"), dict(type="LoadAnnotations"), *self._sizing]
        if window:
            steps.append(dict(type="RandomTile", size=window))
        if crop < 1:  # crops alone would show no large object whole
            part = dict(
                type="RandomCrop", crop_type="relative", crop_size=(crop, crop), allow_negative_crop=True
            )
            steps.append(
                dict(type="RandomChoice", transforms=[[part], [dict(type="Resize", scale_factor=crop)]])
            )
        if not self._training:
            return [*steps, dict(type="RandomFlip", prob=0.5)]
        # Left and right may matter, so only the user's own flip is used.
        return steps + [step for step in self._training if type_name(step) == "RandomFlip"][:1]

    def notes(self) -> list[str]:
        kept = {type_name(step) for step in self._sizing}
        names = dict.fromkeys(type_name(step) for step in self._training)
        unused = [name for name in names if not name.startswith(_PLUMBING) and name not in kept]
        return [f"The method's own views replace {', '.join(unused)}."] if unused else []


def _as_padding(step: Step) -> Step:
    """CenterNet's and CornerNet's step centres the image in its padding, and leaves the boxes behind."""
    if type_name(step) != "RandomCenterCropPad":
        return step
    mode, number = step.get("test_pad_mode", ("logical_or", 127))
    return dict(type="Pad", size_divisor=number + 1 if mode == "logical_or" else number)
