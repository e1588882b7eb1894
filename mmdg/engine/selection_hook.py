"""Model selection without the target's labels."""

from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean

import numpy as np
from mmdet.models.detectors import BaseDetector
from mmdet.registry import HOOKS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.dist import all_gather_object, get_dist_info, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from ..checkpoints import save_detector
from ..compat.runner import iterations_per_step, start_of
from ..datasets.domain import DomainSpec
from ..datasets.mix import DomainMix, Draw
from ..errors import MmdgError
from ..evaluation.label_free import as_truth, confident_counts, prediction_consistency
from ..evaluation.matching import Detections, Truth
from ..evaluation.scores import score_images
from ..models import DetectorWrapper
from ..models.families import family_of
from ..models.fast import FastLayers
from ..models.prediction import predict_many
from ..runs import START, Selection, WorkFolder
from ..settings import Packed
from .state import model_for

_BATCH = 16
_KEPT_BYTES = 256 << 20  # of images, from one scoring to the next


@HOOKS.register_module()
class LabelFreeSelectionHook(Hook):
    """Scores the starting model, every ``interval``-th iteration after warm-up, and the last.

    The score is the geometric mean of `prediction_consistency` on ``images`` unlabelled images and of COCO AP
    on as many labelled training images, in which the source's and the target's count equally; without any of
    those, it is the first alone. ``selection.json`` in the work folder has the scores, and names the file
    there that holds the best model as a plain detector. A tie keeps the earlier one. The start is
    ``load_from``, or else the model with which warm-up ends. To replace it, a model must score higher by the
    share ``margin``. Several ranks share the images.
    """

    priority = "LOW"  # after the teacher's update, and before a checkpoint lets a resumed run pass this step

    def __init__(self, interval: int, images: int = 64, margin: float = 0) -> None:
        if min(interval, images) < 1:
            raise MmdgError(f"LabelFreeSelectionHook: got {interval=} and {images=}. Both are 1 or more.")
        self.interval, self.images, self.margin = interval, images, margin
        self._kept: dict[Draw, Packed] = {}
        self._kept_bytes = 0

    def before_train(self, runner: Runner) -> None:
        self._model, self._folder = model_for(self, runner, DetectorWrapper), WorkFolder(runner.work_dir)
        self._data: DomainMix = runner.train_dataloader.dataset
        self._domains = self._model.roles(list(self._data.specs.values()))
        if all(domain.labelled for domain in self._domains):
            raise MmdgError("LabelFreeSelectionHook scores on unlabelled images, and no domain has any.")
        self._selection = (self._folder.selection() if runner.iter else None) or Selection()
        if runner.iter == 0 and start_of(runner)[0]:
            self._consider(runner, START)

    def after_train_iter(self, runner: Runner, *args: object, **kwargs: object) -> None:
        since = runner.iter + 1 - self._model.warmup_steps * iterations_per_step(runner)
        if self.is_last_train_iter(runner) or (since >= 0 and since % self.interval == 0):
            self._consider(runner, f"step_{runner.iter + 1}.pth" if self._selection.scores else START)

    def _consider(self, runner: Runner, name: str) -> None:
        selection, folder = self._selection, self._folder.path
        if name in selection.scores:  # scored before an interruption
            return
        self._model.eval()
        selection.scores[name] = score = self.score(self._model.deployed)
        self._model.train()
        previous = selection.chosen
        lead = 1 + self.margin if previous == START else 1
        if previous is None or score > lead * (selection.scores[previous] or 0):
            selection.chosen = name
        if not is_main_process():
            return
        if selection.chosen == name:
            meta = {"classes": self._data.metainfo["classes"]}
            save_detector(folder / name, self._model.deployed.state_dict(), meta)
        self._folder.record_selection(selection)
        if previous and previous not in (START, selection.chosen):
            (folder / previous).unlink(missing_ok=True)
        runner.logger.info(f"Label-free score: {score:.3f}. The best is {selection.chosen}.")

    def score(self, detector: BaseDetector) -> float:
        pairs: list[tuple[Detections, Detections]] = []
        for views, _ in self._batches([each for each in self._domains if not each.labelled]):
            weak, strong = ([each[view] for each in views] for view in (0, -1))
            pairs += zip(_detect(detector, weak), _detect(detector, strong, mirrored=True), strict=True)
        first, second = map(list, zip(*_of_all_ranks(pairs), strict=True))
        family = family_of(detector)
        threshold, classes = family.likely_score, family.num_classes
        at_start = self._selection.boxes_at_start or confident_counts(first, threshold, classes)
        self._selection.boxes_at_start = at_start
        labelled = [each for each in self._domains if each.labelled]
        source, target = ([each for each in labelled if each.role == role] for role in ("source", "target"))
        # The target's labels show a lost class, and may rightly have taught that the start found too many.
        consistency = prediction_consistency(first, second, threshold, [0] * classes if target else at_start)
        known = [self._labelled_ap(detector, domains) for domains in (source, target) if domains]
        return (fmean(known) / 100 * consistency) ** 0.5 if known else consistency

    def _labelled_ap(self, detector: BaseDetector, domains: Sequence[DomainSpec]) -> float:
        known: list[tuple[Detections, Truth]] = []
        for views, samples in self._batches(domains):
            for found, sample in zip(_detect(detector, [each[0] for each in views]), samples, strict=True):
                truth = sample.gt_instances
                known.append((found, as_truth(get_box_tensor(truth.bboxes).numpy(), truth.labels.numpy())))
        classes = [str(label) for label in range(family_of(detector).num_classes)]
        return score_images(_of_all_ranks(known), classes)["AP"] or 0

    def _batches(self, domains: Sequence[DomainSpec]) -> Iterator[tuple[list[Tensor], list[DetDataSample]]]:
        """This rank's images, with the same augmentation for every model: views (V, C, H, W) and samples."""
        indices = [index for each in domains for index in self._data.span(each.name)]
        rank, ranks = get_dist_info()
        places = iter(np.random.default_rng(0).permutation(len(indices))[: self.images][rank::ranks].tolist())
        while batch := [self._packed(Draw(indices[place], place)) for place in islice(places, _BATCH)]:
            views = [each["inputs"].reshape(-1, *each["inputs"].shape[-3:]) for each in batch]
            yield views, [each["data_samples"] for each in batch]

    def _packed(self, draw: Draw) -> Packed:
        if draw in self._kept:
            return self._kept[draw]
        packed = self._data[draw]
        self._kept_bytes += packed["inputs"].nbytes
        if self._kept_bytes <= _KEPT_BYTES:
            self._kept[draw] = packed
        return packed


def _of_all_ranks(own: list) -> list:
    return [item for share in all_gather_object(own) for item in share]


def _detect(detector: BaseDetector, images: Sequence[Tensor], mirrored: bool = False) -> list[Detections]:
    packed, detections = [], []
    for image in images:
        shape = tuple(image.shape[1:])
        sample = DetDataSample(metainfo={"img_shape": shape, "ori_shape": shape, "scale_factor": (1.0, 1.0)})
        packed.append({"inputs": image.flip(2) if mirrored else image, "data_samples": sample})
    with FastLayers(detector):
        samples = predict_many(detector, packed)
    for image, sample in zip(images, samples, strict=True):
        found, width = sample.pred_instances.cpu().numpy(), image.shape[2]
        boxes = found.bboxes
        if mirrored:
            boxes = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]
        detections.append(Detections(boxes, found.labels, found.scores))
    return detections
