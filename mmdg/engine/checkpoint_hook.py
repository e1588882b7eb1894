"""Saves checkpoints so that a kill, a full disk or a second run loses none."""

import re
import sys
from pathlib import Path
from typing import Any

from mmdet.registry import HOOKS
from mmengine import Config
from mmengine.dist import barrier, is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from ..errors import MmdgError
from ..files import atomic_write, remove_partial_files, write_text
from .preflight import check_checkpoint
from .state import is_training, iterations_per_step

FORMAT = 1


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """``CheckpointHook`` for a local work folder, whose files appear whole and before older ones go.

    It refuses to start a new run among another's checkpoints, and to score or resume one that does not fit.
    The files hold only tensors and plain values.
    """

    def __init__(self, by_epoch: bool = False, **options: Any) -> None:
        super().__init__(by_epoch=by_epoch, **options)
        if self.out_dir is not None:
            raise MmdgError("SafeCheckpointHook saves in the work folder. Use --work-dir, not `out_dir`.")

    def _saved(self, runner: Runner) -> list[Path]:
        """The checkpoints in the work folder, oldest first."""
        pattern = r"(\d+)".join(map(re.escape, re.split(r"\{.*?\}", self.filename_tmpl)))
        found = [(re.fullmatch(pattern, path.name), path) for path in Path(runner.work_dir).iterdir()]
        return [path for _, path in sorted((int(match[1]), path) for match, path in found if match)]

    def before_run(self, runner: Runner) -> None:
        if not is_training(runner):
            return
        folder, saved = Path(runner.work_dir), self._saved(runner)
        start = runner._load_from
        if saved and not (
            runner._resume and (start is None or Path(start).resolve().parent == folder.resolve())
        ):
            raise MmdgError(
                f"{folder} already holds another run's checkpoints, up to {saved[-1].name}. "
                "Add --resume to go on with that run, or choose another --work-dir."
            )
        if runner._resume and start is None:
            if saved:
                runner._load_from = str(saved[-1])
            else:
                runner._resume, runner._load_from = False, _starting_weights(runner)
                runner.logger.info(
                    f"No checkpoint to resume yet. Starting with load_from={runner._load_from}."
                )
        barrier()
        if is_main_process():
            remove_partial_files(folder)
            if not runner._resume:
                write_text(folder / "started_from", str(runner._load_from or ""))

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        check_checkpoint(runner, checkpoint)

    def before_train(self, runner: Runner) -> None:
        runner.message_hub.pop_info("keep_ckpt_ids")  # the folder is the record
        super().before_train(runner)
        # Each save would have yapf lay the config out again, which takes a second and leaves memory behind.
        object.__setattr__(runner.cfg, "_format_python_code", False)
        if not self.by_epoch and self.interval > 0:  # gradients that are still accumulating are not saved
            self.interval += -self.interval % iterations_per_step(runner)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"]["mmdg_format"] = FORMAT
        hub = checkpoint["message_hub"]
        hub["log_scalars"] = {}  # the log files have them
        hub["runtime_info"].pop("eta", None)
        hub["resumed_keys"] = {key: True for key in hub["runtime_info"]}

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        path = Path(runner.work_dir, self.filename_tmpl.format(step))
        self.last_ckpt = str(path)
        if not is_main_process():
            return
        try:
            with atomic_write(path) as partial:
                runner.save_checkpoint(
                    str(partial.parent),
                    partial.name,
                    save_optimizer=self.save_optimizer,
                    save_param_scheduler=self.save_param_scheduler,
                    meta=meta,
                    by_epoch=self.by_epoch,
                )
            write_text(path.with_name("last_checkpoint"), str(path))
        except OSError as error:
            raise MmdgError(
                f"{path} could not be saved: {error.strerror}. Earlier checkpoints are whole; "
                "make room, then go on with --resume."
            ) from error
        saved = self._saved(runner)
        if self.max_keep_ckpts > 0:
            for old in saved[: saved.index(path) + 1][: -self.max_keep_ckpts]:
                old.unlink()


def _starting_weights(runner: Runner) -> str | None:
    """The ``load_from`` that ``--resume`` has erased, for a run that has saved nothing yet."""
    for argument in sys.argv:
        if argument.startswith("load_from="):  # in --cfg-options
            return None if argument == "load_from=None" else argument.removeprefix("load_from=")
    record = Path(runner.work_dir, "started_from")
    if record.is_file() and (start := record.read_text(encoding="utf-8")):
        return start
    return Config.fromfile(runner.cfg.filename).get("load_from") if runner.cfg.filename else None
