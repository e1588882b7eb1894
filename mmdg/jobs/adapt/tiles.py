"""Whether the source's objects need tiles, and at what scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...datasets.tiles import Tiling
from ...pipelines import Step, longest_side, processor_size, resize_factor, tiles_at, untiled
from ...settings import Settings

_TOO_SMALL, _WANTED = 9, 24  # the median object's side in the detector's frame
_MOST_SCALE = 2  # enlarging a file's pixels further adds time, and no detail
_LEAST_GAIN = 1.5
_FITTING, _LARGE = 0.95, 0.99  # quantiles of the boxes' longer sides


class TileChoice(NamedTuple):
    tiling: Tiling
    scale: float
    """From the file's pixels to the detector's."""
    note: str

    @property
    def for_labeller(self) -> Settings:
        """Another model gets tiles of its own frame, at the same scale."""
        return dict(scale=self.scale, overlap=self.tiling.overlap, whole=self.tiling.whole)

    def seen(self, images: Sequence[Settings]) -> list[Settings]:
        """The images, each with the size of its tiles. Their boxes keep their sizes."""
        size = self.tiling.size
        return [{**each, **{key: min(each[key], size) for key in ("width", "height")}} for each in images]


def choose_tiles(images: Sequence[Settings], steps: list[Step]) -> TileChoice | None:
    """For labelled images with ``width``, ``height`` and ``instances``, and the detector's test pipeline.

    A pipeline that has tiles keeps them. None means whole images.
    """
    steps, tiling = untiled(steps)
    if tiling:
        return _choice(steps, tiling, "As the model was trained, it sees")
    boxes = [
        (image, each["bbox"]) for image in images for each in image["instances"] if not each["ignore_flag"]
    ]
    if not (boxes and longest_side(steps)):
        return None
    frame = [dict(type="HuggingFaceResize", size=processor_size(steps))]  # opens a processor only once
    factors = np.array([resize_factor(frame, image["width"], image["height"]) for image, _ in boxes])
    sides = np.array([(x2 - x1, y2 - y1) for _, (x1, y1, x2, y2) in boxes])
    sizes = np.sqrt(sides.prod(axis=1))
    shrunk, scale = np.median(sizes * factors), min(_WANTED / float(np.median(sizes)), _MOST_SCALE)
    if shrunk >= _TOO_SMALL or scale < _LEAST_GAIN * np.median(factors):
        return None
    size = tiles_at(steps, scale, 1, False).size
    fitting, large = np.quantile(sides.max(axis=1), [_FITTING, _LARGE])
    tiling = Tiling(size, round(np.clip(1.25 * fitting, size / 8, size / 3)), bool(large > size / 2))
    reason = f"In a whole image the median object would be {shrunk:.0f} px, so the detector sees"
    choice = _choice(steps, tiling, reason)
    more = f" There it is {choice.scale * np.median(sizes):.0f} px. A larger --image-size needs fewer tiles."
    return choice._replace(note=choice.note + more)


def _choice(steps: list[Step], tiling: Tiling, reason: str) -> TileChoice:
    whole = ", and the whole image for large objects" if tiling.whole else ""
    note = f"{reason} tiles of {tiling.size} px that overlap by {tiling.overlap}{whole}."
    return TileChoice(tiling, resize_factor(steps, tiling.size, tiling.size), note)
