"""The result in plain sentences: one that gives the verdict, and then the details."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...evaluation.intervals import LEVEL, MIN_IMAGES
from .comparison import AFTER, BEFORE, CONTROL, JUDGED, Change, Comparison
from .roles import OTHER, SOURCE, TARGET

_ROLES = {SOURCE: "the source", TARGET: "the target", OTHER: "another domain", None: "role not stated"}
SOURCE_ONLY, SAME_LABELS = "source-only training", "plain training on the same labels"
_CLAUSES = {
    "helped": "{method} helped on {sets}",
    "better than control": "{method} beat {control} on {sets}, but its start could not be scored",
    "no better than start": "{method} beat {control} on {sets}, but not the starting model",
    "no better than control": "{method} was no better than {control} on {sets}",
    "hurt": "{method} hurt on {sets}",
    "better than start": "the result is better than the starting model on {sets}",
    "within interval": "the result does not clearly differ from the starting model on {sets}",
    "no change": "the result scores the same as the starting model on {sets}",
    "too few images": "there are too few images to tell on {sets}",
    "not compared": "the result has no other model to be compared with on {sets}",
    "failing": "the result fails on {sets}, where it finds next to nothing",
}
_WITHOUT_CONTROL = _CLAUSES | {"hurt": "the result is worse than the starting model on {sets}"}
_NO_CONTROL = (
    "The control is the same start, trained as long on the labelled images alone. `mmdg report --control "
    "CHECKPOINT` takes one."
)


class Statement(NamedTuple):
    tone: str
    lead: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.lead} {self.detail}".strip()


def verdict(comparisons: Sequence[Comparison], adapts: bool, control: str = SOURCE_ONLY) -> list[Statement]:
    """The first is the verdict, in one sentence. ``adapts`` says whether the run had a target."""
    titles = {CONTROL: control, BEFORE: "the starting model"}
    scored = [each for each in comparisons if each.outcome() != "no boxes"]
    targets = [each for each in scored if each.role == TARGET]
    unknown = [each.images.name for each in scored if each.role is None]
    statements = [_lead(targets, scored, adapts, titles)] if targets else _unverified(unknown)
    for comparison in comparisons:
        statements += _on_one_set(comparison, titles)
    if unknown:
        detail = (
            f"State a role with `mmdg report RUN_FOLDER --roles {unknown[0]}=target` (or source, or other), "
        )
        detail += 'or with `role="target"` in the test set\'s config.'
        statements.append(Statement("note", f"No verdict is drawn from {_listed(unknown)}.", detail))
    if targets and not (CONTROL in targets[0].scores or targets[0].start_is_control):
        lead = f"Without a control, this does not show whether {_method(adapts)} helped."
        statements.append(Statement("note", lead, _NO_CONTROL))
    return statements


def _method(adapts: bool) -> str:
    return "adaptation" if adapts else "the method"


def _lead(
    targets: Sequence[Comparison], scored: Sequence[Comparison], adapts: bool, titles: Mapping[str, str]
) -> Statement:
    outcomes: dict[str, list[str]] = {}
    for each in targets:
        outcomes.setdefault(each.outcome(), []).append(each.images.name)
    clauses = _CLAUSES if CONTROL in targets[0].scores else _WITHOUT_CONTROL
    words = dict(method=_method(adapts), control=titles[CONTROL])
    text = "; ".join(clauses[key].format(sets=_listed(sets), **words) for key, sets in outcomes.items())
    if len(targets) == 1:
        scores = targets[0].row().scores
        others = [f"{scores[model]:.1f} for {title}" for model, title in titles.items() if model in scores]
        text += f" ({scores[AFTER]:.1f} {JUDGED}{', against ' + _listed(others) if others else ''})"
    if "better than start" in outcomes:
        text += ", which longer training alone may explain"
    if lost := [each.images.name for each in scored if each.role == SOURCE and each.outcome() == "hurt"]:
        text += f", and accuracy on the source ({_listed(lost)}) is lower"
    bad, good = outcomes.keys() & {"hurt", "failing"}, outcomes.keys() == {"helped"}
    return Statement("hurt" if bad else "helped" if good else "unclear", f"{text[0].upper()}{text[1:]}.")


def _unverified(unknown: Sequence[str]) -> list[Statement]:
    if unknown:
        lead = f"The result is unverified, because the role of {_listed(unknown)} is not stated."
        return [Statement("unverified", lead)]
    advice = "Label some images from where the detector will run, and add them as a test set."
    lead = "The result is unverified, because no labelled test set shows the target."
    return [Statement("unverified", lead), Statement("note", "", advice)]


def _on_one_set(comparison: Comparison, titles: Mapping[str, str]) -> Iterator[Statement]:
    name, row, loose = comparison.images.name, comparison.row(), comparison.row("AP50")
    if row.scores[AFTER] is None:
        yield Statement("note", f"There are no true boxes to score on {name}.")
        return
    interval = " ({}% interval {:.1f} to {:.1f})".format(LEVEL, *row.interval) if row.interval else ""
    lead = f"On {name} ({_ROLES[comparison.role]}), {JUDGED} is {row.scores[AFTER]:.1f}{interval} "
    lead += f"and AP50 is {loose.scores[AFTER]:.1f}."
    details = [
        f"Against {title}, that is {_points(row.changes[model])} and {loose.changes[model].points:+.1f} AP50."
        for model, title in titles.items()
        if model in row.changes
    ]
    if any(change.interval is None for change in row.changes.values()):
        details.append(f"An interval needs true boxes in {MIN_IMAGES} or more images.")
    yield Statement("hurt" if comparison.outcome() == "hurt" else "note", lead, " ".join(details))
    yield from _failing_classes(comparison)
    if comparison.trained_on:
        detail = f"Training saw {comparison.trained_on:,} of its images with their labels."
        yield Statement("warning", f"The scores on {name} are too high.", detail)


def _failing_classes(comparison: Comparison) -> Iterator[Statement]:
    classes = comparison.scores[AFTER]["classes"]
    if failing := comparison.failing_classes:
        never = [name for name in failing if classes[name]["AP50"] == 0]
        hardly = [name for name in failing if name not in never]
        detail = " ".join(
            f"The result {how} finds {_listed(names, 'or')}."
            for how, names in [("never", never), ("almost never", hardly)]
            if names
        )
        count = "One class is" if len(failing) == 1 else f"{len(failing)} classes are"
        yield Statement("hurt", f"{count} failing on {comparison.images.name}.", detail)


def _points(change: Change) -> str:
    interval = " ({}% interval {:+.1f} to {:+.1f})".format(LEVEL, *change.interval) if change.interval else ""
    return f"{change.points:+.1f} {JUDGED}{interval}"


def _listed(names: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
