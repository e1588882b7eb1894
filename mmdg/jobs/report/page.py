"""Fills the template. Jinja escapes every value, and the page holds no script."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from ...datasets.drawing import class_colour
from ...evaluation import SIZE_VARIANTS, VARIANTS
from ...evaluation.intervals import LEVEL, MIN_IMAGES
from ...runs import START
from .comparison import FAILING_AP50, TITLES

_LONG_SIDE = 800


class _Photos:
    """Each image is embedded once, however many panels show it."""

    def __init__(self) -> None:
        self.images: dict[int, np.ndarray] = {}

    def number(self, image: np.ndarray) -> int:
        self.images.setdefault(id(image), image)
        return list(self.images).index(id(image))


def render(**values: Any) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "jpeg": jpeg_text,
        "colour": lambda n: "#{:02x}{:02x}{:02x}".format(*class_colour(n)),
    }
    constants = dict(variants=VARIANTS, level=LEVEL, min_images=MIN_IMAGES, start=START, photos=_Photos())
    constants |= dict(sizes=SIZE_VARIANTS, titles=TITLES, failing_ap50=FAILING_AP50)
    return environment.get_template("page.html.j2").render(**values, **constants)


def jpeg_text(image: np.ndarray) -> str:
    picture = Image.fromarray(image[..., ::-1])
    picture.thumbnail((_LONG_SIDE, _LONG_SIDE))
    picture.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
