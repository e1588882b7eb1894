"""A few real training steps, to see what a run will cost and what it will be shown."""

import copy
import resource
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...compat import read_checkpoint
from ...compat.runner import iterations_per_step, stop_formatting
from ...config import load_config, plain_detector
from ...datasets.drawing import draw_boxes, save_sheet
from ...datasets.transforms.packing import view_images
from ...engine.state import bare_model
from ...errors import MmdgError, one_line
from ...inference import predict
from ...labelling.sources import DetectorModel
from ...models import DetectorWrapper
from ...pretrained import find_model
from ...settings import Settings, nested_dicts
from ..devices import release_memory
from ..export import write_export
from ..training import quick_collections, train

_COLUMNS = 6


@dataclass(frozen=True)
class Trial:
    device: str
    peak_bytes: int
    """On a GPU, what torch reserved there. On a CPU, this process's memory, without loader workers."""
    iteration_seconds: float
    """In the costliest phase."""
    run_seconds: float
    """For the whole run on this one device, without validation and the choice of a checkpoint."""
    sheet: Path


class _Enough(Exception):
    pass


class _Probe(Hook):
    """Times iterations, keeps a few pictures from each domain, and ends the run."""

    def __init__(self, steps: int, ends_without_labels: bool) -> None:
        self.steps, self.ends_without_labels = steps, ends_without_labels
        self.ends: list[float] = []
        self.pictures: dict[str, list[Any]] = {}

    def before_train(self, runner: Runner) -> None:
        self.total, self.per_step = runner.max_iters, iterations_per_step(runner)
        self.device = next(runner.model.parameters()).device
        self.classes = runner.train_dataloader.dataset.metainfo.get("classes", ())
        self.model, self.image = bare_model(runner), runner.train_dataloader.dataset.get_data_info(0)
        self.ends.append(time.perf_counter())

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        """The last step has no pseudo-label. Most runs have such a step, and a head may fail on it."""
        term = getattr(self.model, "self_training", None)
        if (
            term
            and self.ends_without_labels
            and len(self.ends) == min(self.steps * self.per_step, self.total)
        ):
            label = term.pseudo_labels
            term.pseudo_labels = lambda *args, **options: [found[:0] for found in label(*args, **options)]

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        for inputs, sample in zip(data_batch["inputs"], data_batch["data_samples"], strict=True):
            row, truth = (
                self.pictures.setdefault(sample.get("domain", "train"), []),
                sample.get("gt_instances", {}),
            )
            if len(row) < _COLUMNS:
                boxes, labels = (
                    (get_box_tensor(truth.bboxes), truth.labels) if "labels" in truth else ([], [])
                )
                row += [draw_boxes(image, boxes, labels, self.classes) for image in view_images(inputs)]
        self.ends.append(time.perf_counter())
        if len(self.ends) > self.steps * self.per_step:
            raise _Enough


def trial(config: Config, sheet: Path, steps: int, exports: bool = True) -> Trial:
    """Run ``steps`` of each phase in a temporary folder, then export, and predict with the export.

    The training views are drawn into ``sheet``.
    """
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    result = _trial(config, sheet, steps, exports)
    release_memory()
    return result


def _trial(config: Config, sheet: Path, steps: int, exports: bool) -> Trial:
    whole, config = config, copy.deepcopy(config)
    stop_formatting(config)
    warmup = config.model.get("warmup_steps", 0)
    config.merge_from_dict({"default_hooks.checkpoint": None, "resume": False})
    config.val_cfg = config.val_dataloader = config.val_evaluator = None
    hooks = config.get("custom_hooks") or ()
    config.custom_hooks = [hook for hook in hooks if hook.get("type") != "LabelFreeSelectionHook"]
    if "warmup_steps" in config.model:  # an untrained teacher would give no boxes, which costs less
        config.merge_from_dict({"model.warmup_steps": min(warmup, steps), "model.threshold": 0.0})
        _keep_faint_boxes(config.model.detector)
    if config.model.get("teacher_delay"):
        config.model.teacher_delay = steps - 1
    probe = _Probe(steps + min(warmup, steps), ends_without_labels=steps > 1)
    with tempfile.TemporaryDirectory() as folder:
        with _refusing(config, "train"), suppress(_Enough):
            train(config, Path(folder), probe)
        peak = _peak_memory(probe.device)
        has_pipeline = whole.get("test_dataloader") or whole.get("test_pipeline")
        if exports and has_pipeline and isinstance(probe.model, DetectorWrapper):
            with _refusing(config, "export or predict"):
                _export_and_predict(whole, probe, Path(folder))
    save_sheet([row[:_COLUMNS] for row in probe.pictures.values()], sheet, row_titles=list(probe.pictures))

    seconds = [end - start for start, end in zip(probe.ends, probe.ends[1:], strict=False)]
    split = min(warmup, steps) * probe.per_step
    early, late = median(seconds[:split] or seconds), median(seconds[split:] or seconds)
    warming = min(warmup * probe.per_step, probe.total)
    return Trial(*peak, late, warming * early + (probe.total - warming) * late, sheet)


@contextmanager
def _refusing(config: Config, action: str) -> Iterator[None]:
    """A detector is a program, and may fail in any way. Its last line of code is named."""
    try:
        yield
    except (MmdgError, OSError):
        raise
    except Exception as error:
        name, frame = (
            config.model.get("detector", config.model).type,
            traceback.extract_tb(error.__traceback__)[-1],
        )
        raise MmdgError(
            f"In a trial, this {name} failed to {action} ({frame.filename}:{frame.lineno}). {one_line(error)}"
        ) from error


@quick_collections()
def _export_and_predict(config: Config, probe: _Probe, folder: Path) -> None:
    saved = {"state_dict": probe.model.state_dict(), "meta": {"dataset_meta": {"classes": probe.classes}}}
    exported = write_export(config, saved, "The trial's checkpoint", folder / "export")
    if exported.is_hugging_face:
        DetectorModel(find_model(folder / "export"), None).detect(probe.image["img_path"])
        return
    plain = load_config(exported.config)
    _keep_faint_boxes(plain.model)
    detector = plain_detector(plain)[0]
    detector.load_state_dict(read_checkpoint(exported.weights)["state_dict"], strict=False)
    prepare = Compose(plain.test_dataloader.dataset.pipeline)
    detector.to(probe.device).eval()
    predict(detector, prepare({"img_path": probe.image["img_path"], "img_id": 0}))


def _keep_faint_boxes(detector: Settings) -> None:
    """An untrained detector would keep no box, and so skip NMS."""
    for part in nested_dicts(detector.get("test_cfg")):
        if "score_thr" in part:
            part["score_thr"] = min(part["score_thr"], 1e-3)


def _peak_memory(device: torch.device) -> tuple[str, int]:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device), torch.cuda.max_memory_reserved(device)
    unit = 1 if sys.platform == "darwin" else 1024
    return device.type.upper(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
