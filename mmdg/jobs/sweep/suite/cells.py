"""The config of one row on one shift, from the code of ``mmdg adapt``."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....compat import read_checkpoint
from ....config import load_config
from ....errors import MmdgError
from ....files import write_text
from ....settings import type_name
from ...adapt.folder import RunFolder
from ...adapt.formats import absolute
from ...adapt.job import Job
from ...adapt.plan import TRIAL_STEPS
from ...export import export_files, write_export
from ..resolve import read_values, resolve
from ..runs import CONFIG, LABEL_FREE, STARTS, Run, RunStore
from .file import Control, Method
from .shifts import TargetLabels, data_root, request_of
from .timing import expected_seconds, kept, steps_of

Values = dict[str, Any]
CELLS = ".cells"
"""The folder in ``runs`` that says which cells have begun, and what their trials measured."""


class Composer:
    """A method's job on a shift. It composes that method's controls too, so that they share the detector."""

    def __init__(
        self,
        method: Method,
        shift: Mapping[str, Any],
        held_back: bool,
        store: RunStore,
        seed: int,
        start: Path | None,
    ) -> None:
        self.method, self.shift, self.held_back = method, shift, held_back
        starts, self._records = absolute(store.root / STARTS), store.root / CELLS
        # The job writes nothing, so its folder is never made.
        self.job = Job(request_of(shift, method, held_back, seed, start), RunFolder(starts / "run"))
        self._require_unseen_tests()
        detector = self.job.detector
        if detector.start != detector.checkpoint:
            detector.start = starts / f"{detector.start_digest[:16]}.pth"
            if not detector.start.is_file():
                detector.write_start(detector.start)

    def values(self) -> Values:
        """The method's. As in the command, a model that was chosen without labels is the one that counts."""
        values = _resolved(_read(self.job.compose().text), self.method.options)
        run = Run("", values)
        if self.job.fitted(steps := steps_of(run), math.inf):  # its length has a limit in minutes
            seconds = kept(
                self._records / f"{run.key}-seconds.txt", lambda: expected_seconds(run, TRIAL_STEPS)
            )
            if fitted := self.job.fitted(steps, seconds):
                values = _resolved(_read(fitted.text), self.method.options)
        if "LabelFreeSelectionHook" in map(type_name, values.get("custom_hooks") or ()):
            values["select"] = LABEL_FREE
        return values

    def control_values(self, control: Control, steps: int) -> Values:
        values = _read(self.job.control(steps))
        if control.kind == "oracle":
            labels = TargetLabels(self.shift, self.held_back)
            domains = values["train_dataloader"]["dataset"]["domains"]
            shared = ("classes", "role", "pipeline", "check_names", *self.job.request.reader_options)
            domains["source"] = labels.reader(labels.trained) | {
                key: each for key, each in domains["source"].items() if key in shared
            }
            values["model"].pop("objectives", None)  # they stand in for labels that the source lacks
        return _resolved(values, control.options)

    def _require_unseen_tests(self) -> None:
        data = self.job.data
        seen = {info["img_path"] for each in (*data.labelled, data.target) if each for info in each.infos}
        if both := seen & {info["img_path"] for each in data.tests.values() for info in each.infos}:
            raise MmdgError(
                f"{len(both):,} images would be both trained on and scored, such as {min(both)}. Take them "
                "out of `source` and `target`, or out of the test sets."
            )


def exported(run: Run, store: RunStore) -> Path | None:
    """The folder of the model that a run scored, as `mmdg export` writes it. None until it has finished."""
    if (result := store.result(run)) is None:
        return None
    folder, out = store.folder(run), absolute(store.root / STARTS / run.key)
    if not any(export_files(out, kind)[0].is_file() for kind in (False, True)):
        checkpoint = folder / result["checkpoint"]
        write_export(load_config(folder / CONFIG), read_checkpoint(checkpoint), checkpoint, out)
    return out


def _read(text: str) -> Values:
    with tempfile.TemporaryDirectory() as folder:
        write_text(path := Path(folder, "config.py"), text)
        return read_values(path, None, ())


def _resolved(values: Values, options: list[Mapping[str, Any]]) -> Values:
    return _from_data_root(resolve(values, options, None))


def _from_data_root(value: Any) -> Any:
    """Paths that begin as ``MMDG_DATA`` is spelt, so that a run's key ignores where the data lies."""
    if isinstance(value, dict):
        return {key: _from_data_root(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_from_data_root, value))
    if isinstance(value, str) and value.startswith(root := f"{absolute(data_root())}/"):
        return f"{data_root()}/{value.removeprefix(root)}"
    return value
