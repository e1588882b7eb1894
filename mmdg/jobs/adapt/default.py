"""The start without ``--model`` or ``--config``: a COCO detector, if it finds the source's objects."""

from collections.abc import Mapping, Sequence
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from torchvision.ops import box_iou

from ...class_rows import matching_rows
from ...datasets.classes import name_key
from ...errors import MmdgError
from ...settings import Settings
from .domains import Domain
from .outside import labeller_for

COCO_DETECTOR = "facebook/detr-resnet-50"
_LEAST_AP50 = 0.3  # on the source; below it, a detector that learns the objects anew ends higher
_SURE, _FEWEST_HITS, _LEAST_PRECISION = 0.8, 3, 0.6
# Names that users give to several of COCO's classes at once.
_KINDS = dict(
    vehicle=("car", "bus", "truck"),
    animal=("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"),
)


class DefaultStart(NamedTuple):
    model: str | None = None
    """None for the detector that starts from ImageNet."""
    aliases: Mapping[str, str] = {}
    """From the model's classes to the source's, besides the user's."""
    reason: str = ""


def choose_start(source: Domain, aliases: Mapping[str, str]) -> DefaultStart:
    try:
        labeller = labeller_for(COCO_DETECTOR, aliases)[0]
        labeller.open(source.classes, source.infos, ())
        found = labeller.own_boxes(source.infos)
    except MmdgError as error:
        return DefaultStart(reason=f"The COCO detector could not be tried: {error}")
    inferred = inferred_aliases(found, labeller.source.names, source.classes, aliases)
    labeller.match(source.classes, inferred | dict(aliases))
    labeller.measure(source.infos)
    boxes = source.boxes
    score = mean(trust for trust, name in zip(labeller.trust, source.classes, strict=True) if boxes[name])
    if score >= _LEAST_AP50:
        return DefaultStart(
            COCO_DETECTOR, inferred, f"Untrained, it scores {100 * score:.0f} AP50 on {source.argument}."
        )
    return DefaultStart(reason=f"The COCO detector {COCO_DETECTOR} finds too few of the labelled objects.")


def inferred_aliases(
    found: Sequence[tuple[Settings, np.ndarray]],
    names: Sequence[str],
    classes: Sequence[str],
    aliases: Mapping[str, str],
) -> dict[str, str]:
    """For the ``classes`` that the model has no name for, those of its ``names`` that lie on their boxes.

    ``found`` has each labelled image with the model's rows: corners, score and label.
    """
    hits, sure = np.zeros((len(names), len(classes))), np.zeros(len(names))
    for image, rows in found:
        rows = rows[rows[:, 4] > _SURE]
        np.add.at(sure, rows[:, 5].astype(int), 1)
        if len(rows) and image["instances"]:
            truth = torch.tensor([each["bbox"] for each in image["instances"]], dtype=torch.float32)
            overlaps, nearest = box_iou(torch.from_numpy(rows[:, :4]), truth).max(dim=1)
            for row, overlap, index in zip(rows, overlaps.tolist(), nearest.tolist(), strict=True):
                hits[int(row[5]), image["instances"][index]["bbox_label"]] += overlap >= 0.5
    matched = matching_rows(names, classes, aliases)
    free = set(range(len(names))).difference(*matched)
    return {
        names[row]: name
        for label, name in enumerate(classes)
        for row in (sorted(free) if not matched[label] else ())
        if hits[row, label] >= max(_FEWEST_HITS, _LEAST_PRECISION * sure[row])
        or names[row] in _KINDS.get(name_key(name).removesuffix("s"), ())
    }
