"""Every model's detections on the test sets, and on a few unlabelled images."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from mmdet.models.detectors import BaseDetector
from rich.progress import Progress
from torch.utils.data import DataLoader

from ...analysis.image_sets import ImageSet
from ...evaluation import Detections, DomainMetric
from ...evaluation.scores import ScoredImage
from ...inference import predict
from .comparison import TITLES
from .models import Models

SHOWN = 4


@dataclass(frozen=True)
class Found:
    tested: dict[ImageSet, dict[str, list[ScoredImage]]] = field(default_factory=dict)
    """By set and model."""
    unlabelled: dict[ImageSet, dict[int, dict[str, Detections]]] = field(default_factory=dict)
    """By set, image and model."""


def detect_all(
    models: Models,
    tests: Mapping[ImageSet, Sequence[str]],
    sets: Sequence[ImageSet],
    workers: int,
    progress: Progress,
) -> Found:
    """``tests`` gives each labelled test set's classes."""
    found = Found()
    unlabelled = {s: list(s.sample(SHOWN)) for s in sets if not s.original and not s.labelled}
    first_with: dict[bytes, str] = {}
    for model, detector in models.in_turn():
        twin = first_with.setdefault(_weights_digest(detector), model)  # as where the start is the result
        for images, classes in tests.items():
            scored = found.tested.setdefault(images, {})
            scored[model] = scored.get(twin) or _scored(
                detector, images, classes, workers, progress, TITLES[model]
            )
        for images, samples in unlabelled.items():
            for index, packed in samples:
                boxes = predict(detector, packed).pred_instances.cpu().numpy()
                by_model = found.unlabelled.setdefault(images, {}).setdefault(index, {})
                by_model[model] = Detections(boxes.bboxes, boxes.labels, boxes.scores)
    return found


def _weights_digest(detector: BaseDetector) -> bytes:
    total = hashlib.sha256()
    for weight in detector.state_dict().values():
        total.update(weight.cpu().flatten().view(torch.uint8).numpy().data)
    return total.digest()


def _scored(
    detector: BaseDetector,
    images: ImageSet,
    classes: Sequence[str],
    workers: int,
    progress: Progress,
    title: str,
) -> list[ScoredImage]:
    metric = DomainMetric()
    metric.dataset_meta = {"classes": classes}
    loader: Any = DataLoader(images, batch_size=None, collate_fn=dict, num_workers=workers)  # type: ignore
    for index, packed in enumerate(progress.track(loader, description=f"Scoring the {title.lower()}")):
        truth = {"instances": images.dataset.get_data_info(index).get("instances", [])}
        metric.process({}, [predict(detector, packed).to_dict() | truth])
    return [result[1:] for result in metric.results]
