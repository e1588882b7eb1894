"""The contract of what an ``OfflineLabeller`` reads, and the models that meet it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from mmengine.device import get_device
from torchvision.ops import batched_nms

from ..class_rows import matching_rows
from ..datasets.images import read_image
from ..evaluation.matching import Detections
from ..huggingface import hub_identity, is_open_vocabulary, model_config, open_pretrained
from ..models.families import family_of
from ..models.fast import fastest_precision
from ..pipelines import tiles_at
from ..predictor import Predictor
from ..pretrained import ModelFiles, find_model
from ..settings import Settings
from .prediction_files import open_predictions

_LEAST_SCORE = 0.02


class Source(Protocol):
    names: Sequence[str]
    """Its own classes, which its labels count."""
    is_slow: bool
    """Whether its boxes are worth keeping."""

    @property
    def identity(self) -> str:
        """What its boxes depend on, besides the image."""

    def covers(self, path: str) -> bool:
        """Whether it has an answer for that image, if only that nothing is there."""

    def detect(self, path: str) -> Detections:
        """In the pixels of the upright image."""

    def release(self) -> None:
        """Free the memory that the next `detect` can fill again."""


def open_source(
    name: str,
    classes: Sequence[str],
    image_sets: Sequence[Sequence[Settings]],
    aliases: Mapping[str, str],
    most: int | None,
    tiles: Settings | None = None,
) -> Source:
    """``most`` and ``tiles`` are as for a `Predictor`."""
    if (predictions := open_predictions(name, image_sets)) is not None:
        return predictions
    files = find_model(name)
    hub_name = str(files.options.get("model.name", ""))
    if hub_name and is_open_vocabulary(model_config(hub_name)):
        # An alias gives a class another prompt, such as "white blood cell" for WBC.
        more = [list(aliases)[row] for rows in matching_rows(list(aliases), classes, aliases) for row in rows]
        return OpenVocabularyModel(hub_name, list(dict.fromkeys([*classes, *more])), tiles)
    return DetectorModel(files, most, tiles)


class _Model:
    names: Sequence[str]
    is_slow = True

    def covers(self, path: str) -> bool:
        return True


class DetectorModel(_Model):
    """An MMDetection or Hugging Face detector, with its own test pipeline."""

    def __init__(self, files: ModelFiles, most: int | None, tiles: Settings | None = None) -> None:
        self._predictor = Predictor(files, most=most, tiles=tiles)
        self.names = self._predictor.classes

    @property
    def identity(self) -> str:
        return self._predictor.identity

    def detect(self, path: str) -> Detections:
        with _autocast(family_of(self._predictor.detector).suits_bf16):
            return _likely(self._predictor.detect(path))

    def release(self) -> None:
        self._predictor.release()


class OpenVocabularyModel(_Model):
    """``AutoModelForZeroShotObjectDetection``, asked for each of ``names``."""

    def __init__(self, name: str, prompts: Sequence[str], tiles: Settings | None = None) -> None:
        self._name, self.names = name, tuple(prompts)
        self._tiling = tiles_at([dict(type="HuggingFaceResize", name=name)], **tiles) if tiles else None

    @property
    def identity(self) -> str:
        return ascii([hub_identity(self._name), self.names, *filter(None, [self._tiling])])

    @cached_property
    def _network(self) -> tuple:
        model = open_pretrained("AutoModelForZeroShotObjectDetection", self._name, dtype=torch.float32)
        return model.to(get_device()).eval(), open_pretrained("AutoProcessor", self._name)

    def release(self) -> None:
        vars(self).pop("_network", None)

    def detect(self, path: str) -> Detections:
        image = read_image(path)
        if self._tiling:
            windows = self._tiling.windows(*image.shape[1::-1])
            rows = self._tiling.merge(
                windows, [self._rows(image[y1:y2, x1:x2]) for x1, y1, x2, y2 in windows]
            )
        else:
            rows = self._rows(image)
        return _likely(Detections(rows[:, :4], rows[:, 5].astype(np.int64), rows[:, 4]))

    @torch.no_grad()
    def _rows(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 6): corners, score and label."""
        (model, processor), image = self._network, np.ascontiguousarray(pixels[..., ::-1])
        prompts = [name.replace("_", " ").replace(".", " ").lower() for name in self.names]
        inputs = processor(
            images=image, text=[prompts], return_tensors="pt", input_data_format="channels_last"
        ).to(model.device)
        (found,) = processor.post_process_grounded_object_detection(
            model(**inputs), threshold=_LEAST_SCORE, target_sizes=[image.shape[:2]], text_labels=[prompts]
        )
        # Grounding DINO answers with the words that it found, which may be no prompt.
        labels = [prompts.index(text) if text in prompts else -1 for text in found["text_labels"]]
        boxes, scores = found["boxes"].cpu(), found["scores"].cpu()
        numbers = torch.tensor(labels, dtype=torch.long)[: len(scores)]
        kept = batched_nms(boxes, scores, numbers, 0.5)
        kept = kept[numbers[kept] >= 0]
        return torch.column_stack([boxes, scores, numbers])[kept].numpy()


def _autocast(suits_bf16: bool) -> torch.autocast:
    device = torch.device(get_device())
    return torch.autocast(device.type, torch.bfloat16, suits_bf16 and fastest_precision(device) == "bf16")


def _likely(found: Detections) -> Detections:
    kept = found.scores > _LEAST_SCORE
    return Detections(found.boxes[kept], found.labels[kept], found.scores[kept])
