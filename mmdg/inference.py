"""A detector applied to images from a test pipeline, as ``mim test`` applies it."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from mmdet.models.detectors import BaseDetector
from mmdet.structures import DetDataSample
from torch import Tensor

from .models.batch import Batch
from .models.families import family_of
from .models.fast import FastLayers
from .models.huggingface import HuggingFaceDetector
from .models.preprocessor import view_rows
from .settings import Packed


def preprocessed(detector: BaseDetector, *images: Packed) -> Batch:
    """Images from a test pipeline, normalised and on the detector's device."""
    samples = [copy.deepcopy(packed["data_samples"]) for packed in images]
    data = {"inputs": [packed["inputs"] for packed in images], "data_samples": samples}
    data = detector.data_preprocessor(view_rows(data), False)
    return Batch(data["inputs"], data["data_samples"])


def predict(detector: BaseDetector, packed: Packed) -> DetDataSample:
    """The sample with ``pred_instances``, in the pixels of the image's file. The detector is in eval mode."""
    # transformers' frozen batch norm is several passes over each map.
    with FastLayers(detector) if isinstance(detector, HuggingFaceDetector) else nullcontext():
        return predict_many(detector, [packed])[0]


def batch_pixels(device: torch.device) -> int:
    """Of the inputs that run together."""
    return 500_000 if device.type == "cpu" else 4_000_000


@torch.no_grad()
def predict_many(
    detector: BaseDetector, images: Sequence[Packed], features: bool = False
) -> list[DetDataSample]:
    """As `predict` gives each. Only images of one size share a batch, since padding would change boxes.

    With ``features``, a sample gains the means of its feature maps under that name.
    """
    family, found, by_size = family_of(detector), dict[int, DetDataSample](), defaultdict(list)
    for number, packed in enumerate(images):
        by_size[packed["inputs"].shape[-2:]].append(number)
    for size, numbers in by_size.items():
        fitting = batch_pixels(next(detector.parameters()).device) // size.numel()
        step = max(fitting, 1) if family.predicts_batches else 1
        for start in range(0, len(numbers), step):
            part = numbers[start : start + step]
            batch = preprocessed(detector, *(images[number] for number in part))
            means: list[Tensor] = []
            with _pooling(detector, means) if features else nullcontext():
                samples = family.predict(batch.inputs, batch.samples, rescale=True)
            for sample, mean in zip(samples, means[0] if features else (), strict=False):
                sample.features = mean
            found.update(zip(part, samples, strict=False))
    return [found[number] for number in range(len(images))]


@contextmanager
def _pooling(detector: BaseDetector, means: list[Tensor]) -> Iterator[None]:
    """Collects (B, C) for each pass through the backbone and the neck."""
    extract = detector.extract_feat

    def extract_feat(inputs: Tensor) -> tuple[Tensor, ...]:
        levels = extract(inputs)
        means.append(torch.cat([level.float().mean((2, 3)) for level in levels], dim=1))
        return levels

    vars(detector)["extract_feat"] = extract_feat
    try:
        yield
    finally:
        del vars(detector)["extract_feat"]
