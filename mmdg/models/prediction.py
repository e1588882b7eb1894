"""A detector applied to images from a test pipeline, in batches and on their tiles."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import torch
from mmdet.models.detectors import BaseDetector
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from ..settings import Packed
from .batch import Batch
from .families import family_of
from .preprocessor import view_rows

_TILES = 32  # that are cut at a time


def preprocessed(detector: BaseDetector, *images: Packed) -> Batch:
    """Images from a test pipeline, normalised and on the detector's device."""
    samples = [copy.deepcopy(packed["data_samples"]) for packed in images]
    data = {"inputs": [packed["inputs"] for packed in images], "data_samples": samples}
    data = detector.data_preprocessor(view_rows(data), False)
    return Batch(data["inputs"], data["data_samples"])


def batch_pixels(device: torch.device) -> int:
    """Of the inputs that run together."""
    return 500_000 if device.type == "cpu" else 4_000_000


@torch.no_grad()
def predict_many(
    detector: BaseDetector, images: Sequence[Packed], features: bool = False
) -> list[DetDataSample]:
    """Each sample with ``pred_instances``, in the pixels of the image's file. The detector is in eval mode.

    Only images of one size share a batch, since padding would change their boxes. With ``features``, a
    sample gains the means of its feature maps under that name.
    """
    family, found, by_size = family_of(detector), dict[int, DetDataSample](), defaultdict(list)
    for number, packed in enumerate(images):
        if "tiles" in packed["data_samples"]:
            found[number] = predict_on_tiles(detector, packed["data_samples"], features)
        else:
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


def predict_on_tiles(detector: BaseDetector, sample: DetDataSample, features: bool = False) -> DetDataSample:
    """A copy of the sample, with the merged boxes in place of its ``tiles``."""
    sample, rows, means = copy.deepcopy(sample), [], []
    image = sample.pop("tiles")
    windows = image.windows
    for start in range(0, len(windows), _TILES):
        for view in predict_many(detector, list(map(image.view, windows[start : start + _TILES])), features):
            own = view.pred_instances
            rows.append(torch.column_stack([own.bboxes.float(), own.scores, own.labels]).cpu().numpy())
            means.append(view.get("features"))
    merged = torch.as_tensor(image.tiling.merge(windows, rows), device=own.bboxes.device)
    sample.pred_instances = InstanceData(
        bboxes=merged[:, :4], scores=merged[:, 4], labels=merged[:, 5].long()
    )
    if features:
        sample.features = torch.stack(means).mean(dim=0)
    return sample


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
