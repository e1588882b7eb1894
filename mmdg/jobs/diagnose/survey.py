"""Passes as many images of both sets through the detector as there is time for."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
from rich.progress import Progress

from ...datasets.counts import excerpt
from ...errors import MmdgError, UnreadableImage
from ...evaluation.intervals import MIN_IMAGES
from ...evaluation.matching import Detections
from ...predictor import Predictor
from ...settings import Settings
from .differences import measure
from .sets import Classes, Images


@dataclass(frozen=True)
class Seen:
    info: Settings
    found: Detections
    features: np.ndarray
    measures: dict[str, float]


def survey(
    predictor: Predictor, sets: Sequence[Images], classes: Classes, count: int, end: float, bars: Progress
) -> list[list[Seen]]:
    """Up to ``count`` of each set. They take turns until ``end``, a time of `time.monotonic`."""
    turns = zip_longest(*([(side, info) for info in each.infos[:count]] for side, each in enumerate(sets)))
    order = list(filter(None, chain.from_iterable(turns)))
    seen, faults = [list[Seen]() for _ in sets], [list[str]() for _ in sets]
    task, start = bars.add_task("Comparing", total=len(order)), time.monotonic()
    answers = predictor.predict((info["img_path"] for _, info in order), features=True)
    for done, ((side, info), answer) in enumerate(zip(order, answers, strict=True), 1):
        if isinstance(answer, UnreadableImage):
            faults[side].append(str(answer))
        else:
            found = classes.found(answer.found)
            measures = measure(answer.pixels, found.boxes[found.scores >= predictor.likely_score])
            seen[side].append(Seen(info, found, np.asarray(answer.features), measures))
        now = time.monotonic()
        fitting = max(int(done * (end - start) / max(now - start, 1e-3)), len(sets) * MIN_IMAGES, done)
        bars.update(task, completed=done, total=min(fitting, len(order)))
        if now > end and min(map(len, seen)) >= MIN_IMAGES:
            break
    for images, own, damaged in zip(sets, seen, faults, strict=True):
        if damaged:
            images.notes.append(f"{images.argument}: damaged images: {len(damaged):,}{excerpt(damaged)}")
        require_enough(images, len(own))
    return seen


def require_enough(images: Images, count: int) -> None:
    if count < MIN_IMAGES:
        problem = (
            f"{images.argument} gives {count} usable images, and a comparison needs {MIN_IMAGES}. Add some."
        )
        raise MmdgError("\n".join([problem, *images.notes]))
