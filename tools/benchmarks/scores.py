"""Scores and their bootstrap against hotcoco, which is written in Rust. Predictions are in memory.

It and ultrafast-pycocotools are the fastest COCO libraries on PyPI, and only hotcoco has a bootstrap.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import hotcoco
import numpy as np
import torch

from mmdg.evaluation import DomainMetric, score_images
from mmdg.evaluation.intervals import score_intervals

from .work import Setup, Work

Samples = list[dict[str, Any]]
_IMAGES, _PAIRED_IMAGES, _RESAMPLES = 5000, 300, 1000
_TRUE, _FOUND = 7, 100
_CLASSES = [f"class {label}" for label in range(20)]


def ours(setup: Setup, bootstrap: bool = False) -> Work:
    def images(samples: Samples) -> list:
        metric = DomainMetric()
        metric.dataset_meta = dict(classes=_CLASSES)
        metric.process({}, samples)
        return [(found, truth) for _, found, truth in metric.results]

    def score(*models: Samples) -> list[float]:
        found = [images(samples) for samples in models]
        values: list = [score_images(each, _CLASSES)["AP"] for each in found]
        if bootstrap:
            values += score_intervals(found[1], _CLASSES, None, found[0], _RESAMPLES)["AP"]
        return values

    return _work(setup, bootstrap, score)


def baseline(setup: Setup, bootstrap: bool = False) -> Work:
    def score(*models: Samples) -> list[float]:
        scorers = [_evaluated(samples) for samples in models]
        if bootstrap:
            found = hotcoco.compare(scorers[0], scorers[1], n_bootstrap=_RESAMPLES)
            values = [found[key]["AP"] for key in ("metrics_a", "metrics_b")]
            return [
                100 * value for value in (*values, found["ci"]["AP"]["lower"], found["ci"]["AP"]["upper"])
            ]
        scorers[0].accumulate()
        scorers[0].summarize()
        return [100 * scorers[0].stats[0]]

    return _work(setup, bootstrap, score)


def _work(setup: Setup, bootstrap: bool, score: Callable[..., list[float]]) -> Work:
    """``score`` gives each model's AP and, for two, the interval of their difference."""
    count, models = setup.count(_PAIRED_IMAGES if bootstrap else _IMAGES), []
    for noise in (30, 25) if bootstrap else (30,):
        rng = np.random.default_rng(0)
        models.append([_sample(rng, noise) for _ in range(count)])
    size = f"{count:,} images x {_FOUND} boxes" + (f", {_RESAMPLES:,} resamples" if bootstrap else "")
    return Work(partial(score, *models), size, warm_up=partial(score, *(each[:10] for each in models)))


def _sample(rng: np.random.Generator, noise: float) -> dict[str, Any]:
    """Detections crowd around the objects, the nearer the higher their score, and half have a wrong class."""
    corners, labels = rng.uniform(0, 400, (_TRUE, 2)), rng.integers(0, len(_CLASSES), _TRUE)
    boxes = np.hstack([corners, corners + rng.uniform(60, 200, corners.shape)])
    near, scores = rng.integers(0, _TRUE, _FOUND), rng.random(_FOUND)
    found = boxes[near] + rng.uniform(-noise, noise, (_FOUND, 4)) * (1 - scores[:, None])
    guesses = np.where(rng.random(_FOUND) < 0.5, labels[near], rng.integers(0, len(_CLASSES), _FOUND))
    return dict(
        instances=[dict(bbox=b, bbox_label=n) for b, n in zip(boxes.tolist(), labels.tolist(), strict=True)],
        pred_instances=dict(
            bboxes=torch.tensor(found).float(),
            scores=torch.tensor(scores).float(),
            labels=torch.tensor(guesses),
        ),
    )


def _evaluated(samples: Samples) -> hotcoco.COCOeval:
    """By way of arrays, which is its quickest."""
    owners = np.arange(len(samples))
    true = [item for sample in samples for item in sample["instances"]]
    truth = hotcoco.COCO.from_arrays(
        [dict(id=image, width=640, height=640) for image in range(len(samples))],
        [dict(id=label, name=name) for label, name in enumerate(_CLASSES)],
        owners.repeat(_TRUE),
        [item["bbox_label"] for item in true],
        _with_sides(np.array([item["bbox"] for item in true])),
    )
    boxes, scores, labels = (
        torch.cat([sample["pred_instances"][key] for sample in samples]).double().numpy()
        for key in ("bboxes", "scores", "labels")
    )
    found = truth.load_res(np.column_stack([owners.repeat(_FOUND), _with_sides(boxes), scores, labels]))
    scorer = hotcoco.COCOeval(truth, found, "bbox")
    scorer.evaluate()
    return scorer


def _with_sides(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
