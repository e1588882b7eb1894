"""Checks and tries a composed run, and then trains it."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from mmengine import Config

from ...config import load_config
from ...datasets.counts import excerpt
from ...errors import MmdgError
from ...files import atomic_write, write_text
from ...runs import RunWarning
from ...settings import nested_dicts
from ..check.audit import data_sets
from ..check.findings import Check, audit_into
from ..check.trial import trial
from ..training import ProgressHook, progress_bars, train
from .composing import Composition
from .data import Data
from .detector import Detector
from .folder import IMAGES, RunFolder, digest
from .request import Choices

TRIAL_STEPS = 3
_FIXES = {
    "corrupt images": "Restore or remove them.",
    "images in both a training and a test set": (
        "Take them out of --source, --target and --target-labels, or out of --test."
    ),
}


@dataclass(frozen=True)
class Plan:
    """What is about to be trained. ``check.trial`` has the expected time of the steps that are left."""

    method: str
    config: Config
    steps: int
    steps_done: int
    notes: list[str]
    warnings: list[str]
    check: Check
    text: str
    """Of the config, as this command composes it."""


def command_of(choices: Choices, detector: Detector, data: Data) -> dict[str, Any]:
    """What makes two commands the same. Files count by what they hold."""
    values = {f"--{key}".replace("_", "-"): value for key, value in asdict(choices).items()}
    for domain in data:
        values[domain.argument] = digest([domain.classes, domain.digest])
        values[domain.argument + IMAGES] = domain.content
    return values | detector.digests


def unchanged_data(folder: RunFolder, data: Data) -> Iterator[str]:
    """The arguments whose settings are those in the folder's config, and whose files are older than it."""
    if not folder.config.is_file():
        return
    written, options = folder.config.stat().st_mtime, {"aliases", "ignore_classes", "wrong_size", "box_frame"}
    stored = data_sets(load_config(folder.config))
    stored_by = {f"--test {name}" if role == "test" else f"--{name}": each for role, name, each in stored}
    for domain in data:
        own = stored_by.get(domain.argument, {"type": None})
        keys = {*own, *options} - {"pipeline", "classes", "test_mode", "role"}
        files = (path for place in domain.folders for path in (place, *place.rglob("*")))
        if all(own.get(key) == domain.settings.get(key) for key in keys) and all(
            path.stat().st_mtime <= written for path in files
        ):
            yield domain.argument


def make_plan(
    folder: RunFolder,
    scratch: Path,
    composed: Composition,
    method: str,
    detector: Detector,
    fitted: Callable[[int, float], Composition | None],
) -> Plan:
    """Read every image and try a few steps, all in ``scratch``.

    Given a new run's steps and expected seconds, ``fitted`` may compose it with another length.
    """
    path = folder.config
    if not path.is_file():
        write_text(path := scratch / "config.py", composed.text)
    config, findings = load_config(path), scratch / "findings.txt"
    data, tried = audit_into(findings, config), None
    for finding in data.findings:
        if finding.fatal:
            fix = _FIXES.get(finding.title, "")
            raise MmdgError(
                f"Found {finding.title}: {len(finding.details):,}{excerpt(finding.details)}\n{fix}"
            )
    done, total = folder.iterations_done, config.train_cfg.max_iters
    per_step = config.optim_wrapper.get("accumulative_counts", 1)
    if done < total:
        tried_config = load_config(path)
        if detector.start and not detector.start.is_file():
            detector.write_start(scratch / "before.pth")
            for part in [tried_config, *nested_dicts(tried_config.model)]:
                for key in {"load_from", "checkpoint"} & {*part.keys()}:
                    if part[key] == str(detector.start):  # which is not written yet
                        part[key] = str(scratch / "before.pth")
        tried = trial(tried_config, scratch / "views.png", TRIAL_STEPS)
        seconds = tried.run_seconds / total
        if path != folder.config and (other := fitted(total // per_step, tried.run_seconds)):
            write_text(path, (composed := other).text)
            config = load_config(path)
            total = config.train_cfg.max_iters
        tried = replace(tried, run_seconds=seconds * (total - done))
    steps = total // per_step, done // per_step
    return Plan(
        method, config, *steps, composed.notes, composed.warnings, Check(data, findings, tried), composed.text
    )


def keep_findings(plan: Plan, folder: RunFolder) -> Plan:
    """Move them from the scratch folder into the run's, where the report finds the warnings."""

    def kept(file: Path) -> Path:
        with atomic_write(folder.path / file.name) as partial:
            shutil.copyfile(file, partial)
        return folder.path / file.name

    old = plan.check
    faults = [f"{each.title} ({len(each.details):,}); findings.txt lists them." for each in old.data.findings]
    folder.add_warnings(RunWarning(message, message) for message in [*plan.warnings, *faults])
    tried = old.trial and replace(old.trial, sheet=kept(old.trial.sheet))
    return replace(plan, check=Check(old.data, kept(old.findings_file), tried))


def train_plan(plan: Plan, folder: RunFolder, detector: Detector) -> None:
    if detector.start and not detector.start.is_file():
        detector.write_start(detector.start)
    train_folder(plan.config, folder, "Training")


def train_folder(config: Config, folder: RunFolder, title: str) -> None:
    """Start the folder's run, or go on with it."""
    values: dict[str, Any] = config.to_dict()
    if folder.iterations_done:
        values |= dict(resume=True, load_from=None)
    # The runner dumps its config, in full, under that config's name. It must not replace config.py.
    config = Config(values, config.text, folder.path / "resolved_config.py", format_python_code=False)
    with progress_bars() as progress:
        train(config, folder.path, ProgressHook(progress, title))
