"""Shows what the teacher is teaching."""

from pathlib import Path

import numpy as np
from mmdet.registry import HOOKS
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..datasets.drawing import draw_boxes, save_sheet
from ..datasets.transforms.packing import view_images
from ..files import atomic_write
from ..models import DetectorWrapper
from ..models.objectives.self_training import PSEUDO_COUNTS
from ..settings import Packed
from .state import bare_model, model_for, warn

_TOO_FEW, _TOO_MANY = 0.1, 5.0  # times the labelled images' boxes per image


@HOOKS.register_module()
class PseudoLabelHook(Hook):
    """Logs pseudo-labels per image for each class, warns when they dry up or explode, and draws them.

    It reports every ``interval`` iterations of self-training, and draws into ``pseudo_labels/`` in the
    work folder at the first report and every ``draw_every`` reports.
    """

    priority = "HIGHEST"  # it takes the counts out of the outputs before they reach the one-line log

    def __init__(self, interval: int = 50, draw_every: int = 20) -> None:
        self.interval, self.draw_every = interval, draw_every
        self._pseudo: list[list[float]] = []
        self._labelled: list[np.ndarray] = []
        self._reports = 0
        self._warned: set[str] = set()

    def before_train(self, runner: Runner) -> None:
        model_for(self, runner, DetectorWrapper)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Packed, outputs: dict[str, float]
    ) -> None:
        counts = [float(outputs.pop(key)) for key in list(outputs) if key.startswith(PSEUDO_COUNTS)]
        if not counts:
            return
        self._pseudo.append(counts)
        self._labelled += [
            np.bincount(sample.gt_instances.labels.numpy(), minlength=len(counts))
            for sample in data_batch["data_samples"]
            if bare_model(runner).spec_of(sample).labelled
        ]
        if len(self._pseudo) == self.interval or self.is_last_train_iter(runner):
            classes = runner.train_dataloader.dataset.metainfo["classes"]
            labelled = np.mean(self._labelled or [np.zeros(len(counts))], axis=0)
            self._report(runner, classes, np.mean(self._pseudo, axis=0), labelled)
            if self._reports % self.draw_every == 0 or self.is_last_train_iter(runner):
                self._draw(runner, classes, data_batch)
            self._pseudo, self._labelled, self._reports = [], [], self._reports + 1

    def _report(self, runner: Runner, classes: list[str], pseudo: np.ndarray, labelled: np.ndarray) -> None:
        rows = list(zip(classes, pseudo, labelled, strict=False))
        form, others = (
            ("{} {:.2f} ({:.2f})", " (labelled images have)") if self._labelled else ("{} {:.2f}", "")
        )
        runner.logger.info(f"Pseudo-labels per image{others}: {', '.join(form.format(*row) for row in rows)}")
        scalars = {f"pseudo_labels/{name}": float(found) for name, found, _ in rows}
        runner.visualizer.add_scalars(scalars, step=runner.iter + 1)
        scarce = [name for name, found, known in rows if found < _TOO_FEW * known]
        if not set(scarce) <= self._warned:
            self._warned.update(scarce)
            warn(
                runner,
                f"few {' '.join(scarce)}",
                f"At iteration {runner.iter + 1}, the teacher finds almost no {', '.join(scarce)}. If the "
                "target has them, the student is learning them as background. A longer warm-up, or a lower "
                "`model.threshold` in the config, gives more pseudo-labels.",
            )
        if self._labelled and pseudo.sum() > _TOO_MANY * labelled.sum():
            warn(
                runner,
                "many pseudo-labels",
                f"At iteration {runner.iter + 1}, the teacher finds {pseudo.sum():.1f} boxes per image, and "
                f"labelled images have {labelled.sum():.1f}. Unless the target is that crowded, many are "
                "false. A higher `model.threshold` in the config gives fewer.",
            )

    def _draw(self, runner: Runner, classes: list[str], batch: Packed) -> None:
        model = bare_model(runner)
        data = model.data_preprocessor(batch, True)
        if not is_main_process():  # only now, since a preprocessor may talk to the other ranks
            return
        rows = model.batch_of(data["inputs"], data["data_samples"])
        weak, sheet = rows.select(labelled=False, view="weak")[:8], []
        for row, found in zip(weak, model.pseudo_labels(rows, weak), strict=True):
            sample, found = rows.samples[row], found.cpu().numpy()
            images = view_images(batch["inputs"][sample.image])
            boxes = found.bboxes * images[0].shape[1] / sample.img_shape[1]  # the preprocessor may resize
            sheet.append([draw_boxes(image, boxes, found.labels, classes, found.scores) for image in images])
        with atomic_write(Path(runner.work_dir, "pseudo_labels", f"iter_{runner.iter + 1}.png")) as path:
            save_sheet(
                sheet, path, column_titles=["weak view (labelled)", "strong view (student)"][: len(sheet[0])]
            )
