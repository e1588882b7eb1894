"""A detector applied to single images, as ``mim test`` applies it."""

from contextlib import nullcontext

from mmdet.models.detectors import BaseDetector
from mmdet.structures import DetDataSample

from .models.fast import FastLayers
from .models.huggingface import HuggingFaceDetector
from .models.prediction import predict_many, preprocessed
from .settings import Packed

__all__ = ["predict", "preprocessed"]


def predict(detector: BaseDetector, packed: Packed) -> DetDataSample:
    """The sample with ``pred_instances``, in the pixels of the image's file. The detector is in eval mode."""
    # transformers' frozen batch norm is several passes over each map.
    with FastLayers(detector) if isinstance(detector, HuggingFaceDetector) else nullcontext():
        return predict_many(detector, [packed])[0]
