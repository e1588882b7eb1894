"""Shows what the teacher is teaching."""

from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import HOOKS
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..datasets.drawing import draw_boxes, save_sheet
from ..datasets.transforms.packing import view_images
from ..models.detectors.teacher_student import PSEUDO_COUNTS
from .state import bare_model

_TOO_FEW, _TOO_MANY = 0.1, 5.0  # times the labelled images' boxes an image


@HOOKS.register_module()
class PseudoLabelHook(Hook):
    """Logs pseudo-labels an image for each class, warns when they dry up or explode, and draws them.

    It reports every ``interval`` iterations of mutual learning, and draws into ``pseudo_labels/`` in the
    work folder at the first report and every ``draw_every`` reports.
    """

    priority = "HIGHEST"  # it takes the counts out of the outputs before they reach the one-line log

    def __init__(self, interval: int = 50, draw_every: int = 20) -> None:
        self.interval, self.draw_every = interval, draw_every
        self._pseudo: list[list[float]] = []
        self._labelled: list[np.ndarray] = []
        self._reports = 0
        self._warned: set[str] = set()

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        counts = [float(outputs.pop(key)) for key in list(outputs) if key.startswith(PSEUDO_COUNTS)]
        if not counts:
            return
        self._pseudo.append(counts)
        self._labelled += [
            np.bincount(sample.gt_instances.labels.numpy(), minlength=len(counts))
            for sample in data_batch["data_samples"]
            if sample.domain != bare_model(runner).target
        ]
        if len(self._pseudo) == self.interval or self.is_last_train_iter(runner):
            classes = runner.train_dataloader.dataset.metainfo["classes"]
            self._report(runner, classes, np.mean(self._pseudo, axis=0), np.mean(self._labelled, axis=0))
            if self._reports % self.draw_every == 0 or self.is_last_train_iter(runner):
                self._draw(runner, classes, data_batch)
            self._pseudo, self._labelled, self._reports = [], [], self._reports + 1

    def _report(self, runner: Runner, classes: list[str], pseudo: np.ndarray, labelled: np.ndarray) -> None:
        rows = list(zip(classes, pseudo, labelled, strict=False))
        listing = ", ".join(f"{name} {found:.2f} ({known:.2f})" for name, found, known in rows)
        runner.logger.info(f"Pseudo-labels an image (labelled images have): {listing}")
        scalars = {f"pseudo_labels/{name}": float(found) for name, found, _ in rows}
        runner.visualizer.add_scalars(scalars, step=runner.iter + 1)
        scarce = [name for name, found, known in rows if found < _TOO_FEW * known]
        if not set(scarce) <= self._warned:
            self._warned.update(scarce)
            runner.logger.warning(
                f"The teacher finds almost no {', '.join(scarce)}. If the target has them, the student is "
                "learning them as background: lower `model.threshold`, or warm up longer."
            )
        if pseudo.sum() > _TOO_MANY * labelled.sum():
            runner.logger.warning(
                f"The teacher finds {pseudo.sum():.1f} boxes an image, and labelled images have "
                f"{labelled.sum():.1f}. Unless the target is that crowded, raise `model.threshold`."
            )

    def _draw(self, runner: Runner, classes: list[str], batch: dict[str, Any]) -> None:
        model = bare_model(runner)
        data = model.data_preprocessor(batch, True)
        if not is_main_process():  # only now, since a preprocessor may talk to the other ranks
            return
        weak = model.target_rows(data["data_samples"])[0][:8]
        row = []
        for index, found in zip(
            weak, model.pseudo_labels(data["inputs"], data["data_samples"], weak), strict=True
        ):
            sample, found = data["data_samples"][index], found.cpu().numpy()
            images = view_images(batch["inputs"][sample.image])
            boxes = found.bboxes * images[0].shape[1] / sample.img_shape[1]  # the preprocessor may resize
            row.append([draw_boxes(image, boxes, found.labels, classes, found.scores) for image in images])
        path = Path(runner.work_dir, "pseudo_labels", f"iter_{runner.iter + 1}.png")
        path.parent.mkdir(exist_ok=True)
        save_sheet(row, path, column_titles=["teacher's view", "student's view"][: len(row[0])])
