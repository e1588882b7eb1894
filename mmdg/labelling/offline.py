"""A labeller that sees each image file once, and is trusted as far as it proves right."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_project
from mmengine.dist import barrier, get_dist_info
from mmengine.structures import InstanceData
from rich.console import Console
from rich.markup import escape
from rich.progress import track
from torchvision.ops import batched_nms, box_area, clip_boxes_to_image

from ..class_rows import matching_rows
from ..datasets.cache import cache_folder
from ..errors import MmdgError, UnreadableImage
from ..evaluation.matching import Detections
from ..evaluation.metric import truth_of
from ..files import atomic_write, file_digest
from ..models import Batch, Labeller
from ..settings import Settings
from .sources import Source, open_source
from .trust import calibrate, spread_over_classes, unmeasured

_LEAST_PROBABILITY = 0.02
_LEAST_VISIBLE = 0.2  # of a box's area, after a crop
_SAME_BOX = 0.7  # IoU


@MODELS.register_module()
class OfflineLabeller(Labeller):
    """Any detector's boxes, calibrated on the labelled images and fused with the teacher's.

    It is no part of a checkpoint. Its boxes are kept in mmdg's cache, by the content of model and image.

    Args:
        name: A Hugging Face detector, a model of MMDetection's zoo, an export's folder, a file of COCO
            predictions, or a folder of YOLO ones.
        aliases: From its class names to the student's. For an open-vocabulary model, the prompts.
        longest_side: A model's frame is shrunk to this, if it is longer.
        calibration_images: The labelled images on which it is measured.
        ahead: Whether it labels all images before training, or each when the run first draws it.
        tiles: The ``scale``, ``overlap`` and ``whole`` of the tiles for a model without its own.
    """

    def __init__(
        self,
        name: str,
        aliases: Mapping[str, str] | Sequence[tuple[str, str]] = (),
        longest_side: int | None = None,
        calibration_images: int = 64,
        ahead: bool = True,
        tiles: Settings | None = None,
    ) -> None:
        super().__init__()
        self.name, self.aliases, self.longest_side = str(name), dict(aliases), longest_side
        self.calibration_images, self.ahead, self.tiles = calibration_images, ahead, tiles
        self.trust: Sequence[float] = ()
        self.confident_score = None
        self.is_measured = False
        """Whether it has boxes on the labelled images, as a file of predictions may not."""
        self._found: dict[str, Detections] = {}

    def open(
        self, classes: Sequence[str], labelled: Sequence[Settings], unlabelled: Sequence[Settings]
    ) -> None:
        """Find the model or read the file, and match its classes to the student's."""
        sets = [unlabelled, labelled]
        source = open_source(self.name, classes, sets, self.aliases, self.longest_side, self.tiles)
        if unlabelled and not any(source.covers(image["img_path"]) for image in unlabelled):
            raise MmdgError(
                f"{self.name} has predictions for none of the unlabelled images, such as "
                f"{unlabelled[0]['img_path']}. They are matched by file name."
            )
        self.source: Source = source
        digest = hashlib.sha256(source.identity.encode()).hexdigest()
        self._folder = cache_folder("labels") / digest[:24] if source.is_slow else None
        self.match(classes, self.aliases)

    def match(self, classes: Sequence[str], aliases: Mapping[str, str]) -> None:
        self._labels = np.full(len(self.source.names), -1)
        for label, rows in enumerate(matching_rows(self.source.names, classes, aliases)):
            self._labels[rows] = label
        self._known, self._found = np.isin(range(len(classes)), self._labels), {}

    @property
    def identity(self) -> str:
        """What its boxes depend on."""
        return ascii([self.source.identity, self._labels.tolist()])

    def own_boxes(self, labelled: Sequence[Settings]) -> list[tuple[Settings, np.ndarray]]:
        """The images that `measure` takes, each with rows of corners, score and the source's own label."""
        sample = spread_over_classes(labelled, self.calibration_images)
        self._label_ahead(sample, f"Trying {self.name}")
        return [
            (image, self._rows(image["img_path"])) for image in sample if image["img_path"] in self._found
        ]

    def measure(self, labelled: Sequence[Settings]) -> None:
        """Set `trust`."""
        source, known = self.source, self._known
        covered = [image for image in labelled if known.any() and source.covers(image["img_path"])]
        sample = spread_over_classes(covered, self.calibration_images)
        self._label_ahead(sample, "Measuring the labeller")
        pairs = [
            (self._found[each["img_path"]], truth_of(each["instances"], True))
            for each in sample
            if each["img_path"] in self._found
        ]
        self._on_source = [found for found, _ in pairs]
        self.is_measured = bool(pairs) or not known.any()
        self._calibration = calibrate(pairs, known) if pairs else unmeasured(known)
        self.trust = self._calibration.trust.tolist()

    def prepare(
        self, classes: Sequence[str], labelled: Sequence[Settings], unlabelled: Sequence[Settings]
    ) -> None:
        self.open(classes, labelled, unlabelled)
        self.measure(labelled)
        if any(self.trust):
            sample = spread_over_classes(unlabelled, self.calibration_images)
            self._label_ahead(unlabelled if self.ahead else sample, "Labelling")
            on_target = [self._found[each["img_path"]] for each in sample if each["img_path"] in self._found]
            self._calibration = self._calibration.shifted(self._on_source, on_target)
        self.source.release()

    def label(self, batch: Batch) -> list[InstanceData]:
        if not self.trust:
            raise MmdgError('An OfflineLabeller needs `train_cfg.type="DomainTrainLoop"`.')
        return [self._in_view(sample) for sample in batch.samples]

    def _in_view(self, sample: DetDataSample) -> InstanceData:
        """The image's boxes, moved as its pipeline moved the pixels."""
        if not any(self.trust):
            return InstanceData(bboxes=torch.zeros(0, 4), scores=torch.zeros(0), labels=torch.zeros(0))
        matrix = sample.get("homography_matrix")
        if matrix is None:
            raise MmdgError(
                "An OfflineLabeller cannot follow the target's pipeline. End it with PackDomainInputs, "
                "and take out any Collage."
            )
        if "raw" in sample:  # a preprocessor may have resized the batch since, as YOLOX's does
            matrix = (
                np.diag([*np.divide(sample.img_shape[1::-1], sample.raw.pixels.shape[:0:-1]), 1]) @ matrix
            )
        found = self._detect(sample.img_path)
        scores = torch.from_numpy(self._calibration.probabilities(found.scores, found.labels)).float()
        whole = bbox_project(torch.from_numpy(found.boxes), torch.tensor(matrix, dtype=torch.float32))
        boxes = clip_boxes_to_image(whole, sample.img_shape[:2])
        kept = (scores > _LEAST_PROBABILITY) & (box_area(boxes) > _LEAST_VISIBLE * box_area(whole))
        return InstanceData(bboxes=boxes, scores=scores, labels=torch.from_numpy(found.labels))[kept]

    def _label_ahead(self, images: Sequence[Settings], title: str) -> None:
        """Each rank labels its share, and then reads the others' from the cache."""
        (rank, ranks), paths = get_dist_info(), [image["img_path"] for image in images]
        console, known = Console(stderr=True), sum(self._is_stored(path) for path in paths)
        for share in (paths[rank::ranks], paths):
            for path in track(
                share, escape(title), console=console, disable=bool(rank) or known == len(paths)
            ):
                with suppress(UnreadableImage):  # training names it, and draws another
                    self._detect(path)
            barrier()
            known = len(paths)

    def _is_stored(self, path: str) -> bool:
        return not self._folder or path in self._found or self._file(path).is_file()

    def _file(self, path: str) -> Path:
        assert self._folder is not None
        return self._folder / f"{file_digest(path).hex()[:32]}.npy"

    def _detect(self, path: str) -> Detections:
        """In the student's classes. Where aliases join several, an object keeps its best box."""
        if path not in self._found:
            rows = self._rows(path)
            rows[:, 5] = self._labels[rows[:, 5].astype(int)]
            rows = rows[rows[:, 5] >= 0]
            table = torch.from_numpy(rows)
            rows = rows[batched_nms(table[:, :4], table[:, 4], table[:, 5], _SAME_BOX).numpy()]
            self._found[path] = Detections(rows[:, :4], rows[:, 5].astype(np.int64), rows[:, 4])
        return self._found[path]

    def _rows(self, path: str) -> np.ndarray:
        """(N, 6): corners, score, and the source's own label."""
        file = self._file(path) if self._folder else None
        if file and file.is_file():
            return np.load(file)
        with torch.random.fork_rng([]):  # a run must draw the same numbers with and without the cache
            found = self.source.detect(path)
        rows = np.column_stack([found.boxes, found.scores, found.labels]).astype(np.float32)
        if file:
            np.save(content := io.BytesIO(), rows)
            with suppress(OSError), atomic_write(file) as partial:  # as where the cache is read-only
                partial.write_bytes(content.getbuffer())
        return rows
