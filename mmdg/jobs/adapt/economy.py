"""How a large detector is trained on a CPU."""

import math
from typing import NamedTuple

from ...config import is_hugging_face
from ...pipelines import inference_pipeline, longest_side
from .detector import Detector
from .outside import CPU_SIDE
from .request import Request

_CROP = 0.6
_SHORT_RUN = 300
_WITHOUT_ADVERSARY = ("source", "generalize", "adapt", "source_free")


class Economy(NamedTuple):
    batch_size: int = 2
    minutes: float = 6
    selection_images: int = 24
    crop: float = 1
    """The share of each side of an image that a step takes."""
    frozen_backbone: bool = False
    image_size: int | None = None
    notes: tuple[str, ...] = ()


def economise(request: Request, detector: Detector) -> Economy:
    side, economy = longest_side(inference_pipeline(detector.config)), Economy()
    is_short = not (request.steps or request.minutes) or (request.steps or math.inf) <= _SHORT_RUN
    # At its low learning rate, a backbone hardly moves in a short run. But an adversary acts on it.
    if is_short and request.choices.method in _WITHOUT_ADVERSARY and is_hugging_face(detector.settings):
        economy = Economy(frozen_backbone=True, notes=("In so short a run, the backbone is frozen.",))
    if request.image_size or not side or side <= CPU_SIDE:
        return economy
    note = (
        f"On a CPU, images are at most {CPU_SIDE} px long, in place of the model's {side}, and training "
        "crops or shrinks them further. --image-size changes that."
    )
    return economy._replace(crop=_CROP, image_size=CPU_SIDE, notes=(*economy.notes, note))
