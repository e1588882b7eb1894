"""Checks and tries a composed run, and then trains it."""

import copy
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from mmengine import Config

from ...config import load_config
from ...datasets.counts import excerpt
from ...errors import MmdgError
from ...files import atomic_write, write_text
from ...runs import RunWarning
from ...settings import nested_dicts
from ..check.findings import Check, audit_into
from ..check.trial import Trial, trial
from ..devices import release_memory
from ..node import Node
from ..training import ProgressHook, progress_bars
from .composing import Composition
from .detector import Detector
from .folder import RunFolder
from .job import Job
from .memory import fit_memory

TRIAL_STEPS = 3
_TRIAL_IMAGES = 64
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


def make_plan(job: Job, folder: RunFolder, scratch: Path) -> Plan:
    """Read every image and try a few steps, all in ``scratch``.

    The trial fits a new run's batch to the memory, and its length to the time. A run that has begun stays.
    """
    is_new, findings, tried = not folder.config.is_file(), scratch / "findings.txt", None

    def drafted(composed: Composition) -> Config:
        write_text(scratch / "config.py", composed.text)
        return load_config(scratch / "config.py")

    config = drafted(job.compose()) if is_new else load_config(folder.config)
    data, done = audit_into(findings, config), folder.iterations_done
    for finding in data.findings:
        if finding.fatal:
            fix = _FIXES.get(finding.title, "")
            raise MmdgError(
                f"Found {finding.title}: {len(finding.details):,}{excerpt(finding.details)}\n{fix}"
            )
    batches, try_out = config.optim_wrapper.get("accumulative_counts", 1), partial(_try_out, job, scratch)
    steps = config.train_cfg.max_iters // batches
    if is_new:
        batches, tried = fit_memory(lambda count: drafted(job.compose(accumulation=count)), try_out)
    elif done < steps * batches:
        tried = try_out(config)
    composed = job.compose(accumulation=batches)
    if is_new and tried:
        config = drafted(composed := job.fitted(steps, tried.run_seconds, batches) or composed)
    if tried:
        left = config.train_cfg.max_iters - done
        tried = replace(tried, run_seconds=tried.run_seconds / (steps * batches) * left)
    progress = config.train_cfg.max_iters // batches, done // batches
    notes, check = composed.notes, Check(data, findings, tried)
    if ranks := job.choices.gpus:
        images = ranks * batches * config.train_dataloader.batch_size
        kind = "GPUs" if job.gpu else "CPU processes"
        notes = [*notes, f"Each of {ranks} {kind} takes the images stated below, so a step has {images}."]
    return Plan(job.choices.method, config, *progress, notes, composed.warnings, check, composed.text)


def _try_out(job: Job, scratch: Path, config: Config) -> Trial:
    config, start, before = copy.deepcopy(config), job.detector.start, scratch / "before.pth"
    if start and not start.is_file():
        if not before.is_file():
            job.detector.write_start(before)
        for part in [config, *nested_dicts(config.model)]:
            for key in {"load_from", "checkpoint"} & {*part.keys()}:
                if part[key] == str(start):  # which is not written yet
                    part[key] = str(before)
    target = config.train_dataloader.dataset.domains.get("target")
    if job.choices.gpus and target and config.model.get("labeller"):  # the ranks will share the labelling
        target.setdefault("indices", _TRIAL_IMAGES)
    return trial(config, scratch / "views.png", TRIAL_STEPS)


def keep_findings(plan: Plan, folder: RunFolder) -> Plan:
    """Move them from the scratch folder into the run's, where the report finds the warnings."""

    def kept(file: Path) -> Path:
        with atomic_write(folder.path / file.name) as hidden:
            shutil.copyfile(file, hidden)
        return folder.path / file.name

    old = plan.check
    faults = [f"{each.title} ({len(each.details):,}); findings.txt lists them." for each in old.data.findings]
    folder.add_warnings(RunWarning(message, message) for message in [*plan.warnings, *faults])
    tried = old.trial and replace(old.trial, sheet=kept(old.trial.sheet))
    return replace(plan, check=Check(old.data, kept(old.findings_file), tried))


def train_plan(plan: Plan, folder: RunFolder, detector: Detector, node: Node) -> None:
    if detector.start and not detector.start.is_file():
        detector.write_start(detector.start)
    train_folder(plan.config, folder, "Training", node)


def train_folder(config: Config, folder: RunFolder, title: str, node: Node) -> None:
    """Start the folder's run, or go on with it."""
    values: dict[str, Any] = config.to_dict()
    if folder.iterations_done:
        values |= dict(resume=True, load_from=None)
    # The runner dumps its config, in full, under that config's name. It must not replace config.py.
    config = Config(values, config.text, folder.path / "resolved_config.py", format_python_code=False)
    with progress_bars() as progress:
        node.train(config, folder.path, ProgressHook(progress, title))
    release_memory()
