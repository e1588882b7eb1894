"""From a work folder to ``report.html`` and ``scores.json``."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine import Config

from ..analysis.figures import figure_style
from ..config import load_config
from ..errors import MmdgError
from ..evaluation.scores import FORMAT
from ..files import atomic_write, write_json
from ..jobs.inputs import classes_of, image_sets
from ..jobs.report.comparison import AFTER, BEFORE, CONTROL, JUDGED, Comparison, compare
from ..jobs.report.curves import charts
from ..jobs.report.detection import detect_all
from ..jobs.report.examples import examples, weighted_examples
from ..jobs.report.logs import find_config, logged_series, training_logs
from ..jobs.report.models import Models, on_selection, with_discriminator
from ..jobs.report.page import render
from ..jobs.report.roles import SOURCE, TARGET, check_roles, is_target, role_of, trained_on
from ..jobs.report.verdict import SAME_LABELS, SOURCE_ONLY, Statement, verdict
from ..jobs.training import progress_bars, quick_collections
from ..models.families import family_of
from ..runs import WorkFolder
from ..settings import nested_dicts


@dataclass(frozen=True)
class Report:
    verdict: str
    """The verdict in one sentence on the first line, and then a finding on each line."""
    page: Path
    scores: Path


@quick_collections()
def report(
    run: str | Path,
    before: str | Path | None = None,
    checkpoint: str | Path | None = None,
    *,
    control: str | Path | None = None,
    roles: Mapping[str, str] | None = None,
    targets: Sequence[str] = (),
    device: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Report:
    """Score a run against its start and its control, and write ``report.html`` and ``scores.json`` into it.

    Args:
        before: The starting model. By default the checkpoint that the run started from, if any.
        checkpoint: The run's result. By default the one that ``selection.json`` chose, or else the last.
        control: The same start, trained as long on the labelled images alone. By default the last
            checkpoint of a finished run in the folder ``control``, if any.
        roles: "target", "source" or "other" for test sets by name, in place of what the config says.
        targets: Test sets whose role is "target".
    """
    if not (run := Path(run)).is_dir():
        raise MmdgError(f"{run} is not a folder. Give a run's work folder, which holds its checkpoints.")
    logs, selection = training_logs(run), WorkFolder(run).selection()
    config = load_config(find_config(run, logs), options)
    sets, missing = image_sets(config)
    tests = [images for images in sets if images.is_test and images.labelled]
    if not tests and (faults := [why for name, why in missing.items() if name.endswith("(test)")]):
        raise MmdgError(faults[0])
    roles = {**dict.fromkeys(targets, TARGET), **(roles or {})}
    check_roles(roles, tests)
    models = Models(run, config, tests, {BEFORE: before, CONTROL: control, AFTER: checkpoint}, device)
    classes = classes_of(models.network, sets)
    named = {images: images.dataset.metainfo.get("classes") or classes for images in tests}
    workers = (config.get("test_dataloader") or config.get("val_dataloader") or {}).get("num_workers", 0)
    with progress_bars() as progress, figure_style():
        found = detect_all(models, named, sets, workers, progress)
        comparisons = [
            compare(
                images,
                each,
                named[images],
                role=roles.get(images.name) or role_of(images, sets),
                trained_on=trained_on(images, sets),
                start_is_lost=models.start_is_lost,
                start_is_control=config.model.get("supervised") is False,
            )
            for images, each in found.tested.items()
        ]
        comparisons.sort(key=lambda each: (each.role != TARGET, each.role == SOURCE))
        targeted = list(filter(is_target, sets))
        plain = SAME_LABELS if any(images.labelled for images in targeted) else SOURCE_ONLY
        findings = [
            *verdict(comparisons, adapts=bool(targeted), control=plain),
            *_warnings(run),
            *on_selection(selection, models.files[AFTER]),
            *models.notes,
            *(Statement("note", f"The set {name} was left out.", why) for name, why in missing.items()),
        ]
        weighted = None
        if config.model.get("weighting"):
            whole = with_discriminator(run, config, models.files[AFTER], device)
            weighted = weighted_examples(*whole, sets, len(models.files) * sum(map(len, tests)), progress)
        threshold = min(0.5, family_of(models.network.deployed).confident_score)
        page = render(
            name=run.resolve().name,
            config=config.filename,
            files=models.files,
            selection=selection,
            classes=classes,
            findings=findings,
            comparisons=comparisons,
            examples=examples(found, sets, comparisons, threshold),
            charts=list(charts(logged_series(logs), _headline(config))),
            weighted=weighted,
        )
    result = Report("\n".join(map(str, findings)), run / "report.html", run / "scores.json")
    write_json(result.scores, _scores(models, comparisons, findings))
    with atomic_write(result.page) as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")
    return result


def _warnings(run: Path) -> Iterator[Statement]:
    """The last of each kind."""
    kinds: dict[str, list[str]] = {}
    for warning in WorkFolder(run).warnings():
        kinds.setdefault(warning.kind, []).append(warning.message)
    for *earlier, last in kinds.values():
        more = f" The log has {len(earlier):,} more like it." if earlier else ""
        yield Statement("warning", "Warning:", last + more)


def _headline(config: Config) -> str:
    evaluators = nested_dicts([config.get("test_evaluator"), config.get("val_evaluator")])
    return next((each["headline"] for each in evaluators if "headline" in each), "AP50")


def _scores(models: Models, comparisons: list[Comparison], findings: list[Statement]) -> dict:
    """What ``mim test`` would write for the run's result, and the comparison beside it."""
    scored = {
        when: {"checkpoint": file, "domains": {each.images.name: each.scores[when] for each in comparisons}}
        for when, file in models.files.items()
    }
    compared = {
        each.images.name: {
            "role": each.role,
            "outcome": each.outcome(),
            "failing": each.failing_classes,
            "intervals": each.intervals.get(BEFORE) or each.intervals[AFTER],
            "control_intervals": each.intervals.get(CONTROL),
        }
        for each in comparisons
    }
    return {
        "format": FORMAT,
        "verdict": list(map(str, findings)),
        "verified": all(finding.tone != "unverified" for finding in findings),
        "headline": JUDGED,
        **scored[AFTER],
        "before": scored.get(BEFORE),
        "control": scored.get(CONTROL),
        "comparison": compared,
    }
