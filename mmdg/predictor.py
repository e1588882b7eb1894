"""Any trained detector, applied to a stream of images."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from mmdet.models.detectors import BaseDetector
from mmengine.dataset import Compose
from mmengine.device import get_device

from .checkpoints import fitting_network
from .compat import read_checkpoint
from .config import building, is_hugging_face, plain_detector
from .config_classes import model_classes
from .datasets.images import read_image
from .errors import MmdgError, UnreadableImage
from .evaluation.matching import Detections
from .files import file_digest
from .huggingface import class_names, hub_identity, model_config
from .models.families import family_of
from .models.fast import FastLayers
from .models.prediction import batch_pixels, predict_many
from .pipelines import inference_pipeline, longest_side, resized, tiled, tiles_at, untiled
from .pretrained import ModelFiles, find_model
from .settings import Packed, Settings

Image = str | Path | np.ndarray
"""A file, or upright (H, W, 3) uint8 BGR pixels."""
_READERS = 4  # threads, and images that are read ahead
_HELD = 48  # bytes of a waiting photo that count as one pixel of input


class Prediction(NamedTuple):
    pixels: np.ndarray
    """The upright image."""
    found: Detections
    """In its pixels, with every score that the detector returns."""
    features: np.ndarray | None = None
    """On request, the mean of each of the detector's feature maps, joined."""


class Predictor:
    """Its boxes are those that ``mim test`` scores, but for rounding.

    Args:
        model: An export, a run folder of ``mmdg adapt``, a Hugging Face name or folder, a name in
            MMDetection's zoo, or a config.
        checkpoint: The weights of a config.
        device: By default the accelerator, if there is one.
        most: The detector's frame is shrunk to this side, if it is longer.
        tiles: For a model without its own: the ``scale``, ``overlap`` and ``whole`` of tiles to run on.
        options: Changes to the config, as ``--cfg-options``.
    """

    def __init__(
        self,
        model: str | Path | ModelFiles,
        checkpoint: str | Path | None = None,
        *,
        device: str | torch.device | None = None,
        most: int | None = None,
        tiles: Settings | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self.files = model if isinstance(model, ModelFiles) else find_model(model, checkpoint)
        self.config, self.device = self.files.load_config(options), torch.device(device or get_device())
        steps = inference_pipeline(self.config)
        if most and (longest_side(steps) or 0) > most:
            steps = resized(steps, most)
        if tiles and not untiled(steps)[1]:
            steps = tiled(steps, tiles_at(steps, **tiles))
        self.steps = [dict(type="LoadImage"), *steps[1:]]
        self._type = np.float32 if steps[0].get("to_float32") else np.uint8
        if (file := self.files.checkpoint) is None:
            self.classes = class_names(model_config(self.config.model.name))
            return
        outputs = family_of(self.detector).num_classes
        self.classes = model_classes(self.config, read_checkpoint(file), file, outputs)
        if len(self.classes) != outputs:
            raise MmdgError(
                f"{file} predicts {outputs} classes, but it and its config name "
                f"{', '.join(self.classes) or 'none'}. Add `metainfo = dict(classes=(...))` to the config, "
                "with all of them in order."
            )

    @cached_property
    def identity(self) -> str:
        """What its boxes depend on, besides the image."""
        model, file = self.config.to_dict()["model"], self.files.checkpoint
        weights = hub_identity(model["name"]) if file is None else file_digest(file).hex()
        return ascii([weights, model, self.steps])

    @cached_property
    def detector(self) -> BaseDetector:
        """The plain detector, in eval mode. It is built on first use, and again after `release`."""
        with torch.random.fork_rng([]):
            (detector, settings), file = plain_detector(self.config), self.files.checkpoint
            if file is not None:
                weights = fitting_network(read_checkpoint(file), detector, file).weights
            elif is_hugging_face(settings):
                weights = detector.pretrained_weights()
            else:
                raise MmdgError(f"{self.files.config} has no weights. Give its checkpoint too.")
        detector.load_state_dict(weights, strict=False)
        return detector.to(self.device).eval()

    def release(self) -> None:
        vars(self).pop("detector", None)

    @property
    def likely_score(self) -> float:
        """From which a box is more likely true than false."""
        return family_of(self.detector).likely_score

    @cached_property
    def _pipeline(self) -> Compose:
        with building(f"The test pipeline of {self.config.filename}"):
            return Compose(self.steps[1:])

    def prepare(self, image: Image) -> tuple[np.ndarray, Packed]:
        """Its pixels, and what the test pipeline makes of them."""
        pixels, path = (image, None) if isinstance(image, np.ndarray) else (read_image(image), str(image))
        shape = pixels.shape[:2]
        loaded = dict(img_path=path, img_id=0, img_shape=shape, ori_shape=shape)
        return pixels, self._pipeline(loaded | dict(img=pixels.astype(self._type, copy=False)))

    def detect(self, image: Image) -> Detections:
        """One image. A damaged file raises ``UnreadableImage``."""
        return self._predict([self.prepare(image)], False)[0].found

    def predict(
        self, images: Iterable[Image], features: bool = False
    ) -> Iterator[Prediction | UnreadableImage]:
        """One answer for each image, in order. Threads read ahead, and only a few batches are held."""
        waiting: list[tuple[np.ndarray, Packed]] = []
        room = most = 2 * batch_pixels(self.device)
        for each in self._read_ahead(images):
            if not isinstance(each, UnreadableImage):
                waiting.append(each)
                pixels, packed = each
                room -= max(packed["inputs"][0].numel(), pixels.size // _HELD)
                if room > 0 and "tiles" not in packed["data_samples"]:
                    continue
            yield from self._predict(waiting, features)
            waiting, room = [], most
            if isinstance(each, UnreadableImage):
                yield each
        yield from self._predict(waiting, features)

    def _read_ahead(self, images: Iterable[Image]) -> Iterator[tuple[np.ndarray, Packed] | UnreadableImage]:
        def read(image: Image) -> tuple[np.ndarray, Packed] | UnreadableImage:
            try:
                return self.prepare(image)
            except UnreadableImage as error:
                return error

        self._pipeline  # noqa: B018 (built once, and not by each thread)
        with ThreadPoolExecutor(_READERS) as threads:
            jobs = []
            for image in images:
                jobs.append(threads.submit(read, image))
                if len(jobs) > _READERS:
                    yield jobs.pop(0).result()
            yield from (job.result() for job in jobs)

    def _predict(self, images: list[tuple[np.ndarray, Packed]], features: bool) -> list[Prediction]:
        detector = self.detector
        with FastLayers(detector):
            samples = predict_many(detector, [packed for _, packed in images], features)
        predictions = []
        for (pixels, _), sample in zip(images, samples, strict=True):
            own = sample.pred_instances.cpu()
            found = Detections(own.bboxes.float().numpy(), own.labels.numpy(), own.scores.float().numpy())
            predictions.append(Prediction(pixels, found, sample.features.cpu().numpy() if features else None))
        return predictions
