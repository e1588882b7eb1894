"""An unlabelled image's two views from its JPEG file, against the same steps in stock transforms."""

from typing import Any

import numpy as np
import torch
from mmdet.registry import DATASETS
from torchvision.transforms import v2

from mmdg.datasets.transforms import StrongView

from .experiments import experiment
from .work import Setup, Work

_IMAGES = 40  # enough for each random transform to take its turn


def ours(setup: Setup) -> Work:
    return _work(experiment(setup, "sgat").train_dataloader.dataset.domains.target)


def baseline(setup: Setup) -> Work:
    """MMDetection's loading, resizing, flipping and packing, and then torchvision on uint8 tensors."""
    member = experiment(setup, "sgat").train_dataloader.dataset.domains.target
    _, *weak, strong, _ = member.pipeline
    augment = stock_strong_view(StrongView(**{key: value for key, value in strong.items() if key != "type"}))

    def add_view(packed: dict[str, Any]) -> dict[str, Any]:
        return packed | {"inputs": [packed["inputs"], augment(packed["inputs"].flip(0)).flip(0)]}

    steps = [dict(type="LoadImageFromFile"), *weak, dict(type="PackDetInputs"), add_view]
    return _work(dict(member, pipeline=steps))


def stock_strong_view(view: StrongView) -> v2.Compose:
    """For RGB. The blur reaches three of its mean deviations to each side, as OpenCV's does of each."""
    jitter = view.jitter.brightness, view.jitter.contrast, view.jitter.saturation, view.jitter.hue
    return v2.Compose(
        [
            v2.RandomApply([v2.ColorJitter(*jitter)], view.jitter_prob),
            v2.RandomGrayscale(view.grey_prob),
            v2.RandomApply(
                [v2.GaussianBlur(round(3 * sum(view.blur_sigma)) | 1, view.blur_sigma)], view.blur_prob
            ),
            *(v2.RandomErasing(each.p, each.scale, each.ratio, "random") for each in view.erasures),
        ]
    )


def _work(member: dict[str, Any]) -> Work:
    dataset = DATASETS.build(member)
    np.random.seed(0)
    torch.manual_seed(0)

    def run() -> dict[str, Any]:
        for number in range(_IMAGES):
            sample = dataset[number % len(dataset)]
        return sample

    return Work(run, "JPEG 500x375 to 800x600", _IMAGES)
