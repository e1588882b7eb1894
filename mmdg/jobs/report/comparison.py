"""The result's scores on one labelled set, against those of the start and of the control."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...analysis.image_sets import ImageSet
from ...evaluation import score_domains
from ...evaluation.intervals import score_intervals
from ...evaluation.scores import ScoredImage

BEFORE, CONTROL, AFTER = "before", "control", "after"
TITLES = {BEFORE: "Start", CONTROL: "Control", AFTER: "Result"}
JUDGED = "AP"
"""The variant that decides. AP50 would hide boxes that have become looser."""
LEAST_CHANGE = 0.1
"""In points. A smaller difference does not count, however sure it is."""
FAILING_AP50 = 1
"""In points. Among a hundred detections per image, a few hit a box by chance."""

Interval = Sequence[float] | None


@dataclass(frozen=True)
class Change:
    """The result's score less another model's."""

    points: float
    interval: Interval

    @property
    def sign(self) -> int:
        """0 unless it lies beyond its interval."""
        if self.interval is None or abs(self.points) < LEAST_CHANGE:
            return 0
        return int(self.interval[0] > 0) - int(self.interval[1] < 0)

    @property
    def is_nil(self) -> bool:
        if self.interval is None or abs(self.points) >= LEAST_CHANGE:
            return False
        low, high = self.interval
        return high - low < LEAST_CHANGE or not low <= 0 <= high


@dataclass(frozen=True)
class Row:
    """One variant's scores, of the mean or of one class."""

    scores: dict[str, Any]
    changes: dict[str, Change]
    interval: Interval
    """Of the result's own score, where there is no other model."""
    failing: bool


@dataclass(frozen=True)
class Comparison:
    images: ImageSet
    found: Mapping[str, list[ScoredImage]]
    """Under AFTER, and under BEFORE and CONTROL where those exist."""
    scores: Mapping[str, Mapping]
    """Likewise, each as a domain in ``scores.json``."""
    intervals: Mapping[str, Mapping]
    """Of the change from BEFORE and from CONTROL. Without a BEFORE, AFTER has those of the score."""
    role: str | None = None
    trained_on: int = 0
    start_is_lost: bool = False
    start_is_control: bool = False
    """As for a run without labels: plain training would have left the start as it is."""

    def row(self, variant: str = JUDGED, name: str | None = None) -> Row:
        def value(values: Mapping, key: str = variant) -> Any:
            return (values if name is None else values["classes"][name]).get(key)

        scores = {model: value(each) for model, each in self.scores.items()}
        if scores[AFTER] is None:
            return Row(scores, {}, None, False)
        changes = {
            model: Change(scores[AFTER] - score, value(self.intervals[model]))
            for model, score in scores.items()
            if model != AFTER
        }
        interval = None if changes else value(self.intervals[AFTER])
        return Row(scores, changes, interval, value(self.scores[AFTER], "AP50") < FAILING_AP50)

    @property
    def failing_classes(self) -> list[str]:
        return [name for name in self.scores[AFTER]["classes"] if self.row(JUDGED, name).failing]

    def outcome(self, name: str | None = None) -> str:
        """Of the mean or of one class, in the words of ``scores.json``."""
        row = self.row(JUDGED, name)
        signs = {model: change.sign for model, change in row.changes.items()}
        hurt = self.role is not None and -1 in signs.values()
        if row.scores[AFTER] is None:
            return "no boxes"
        if row.failing and not (hurt and name is None):
            return "failing"
        if self.role is None or not signs:
            return "not compared"
        if any(change.interval is None for change in row.changes.values()):
            return "too few images"
        if hurt:
            return "hurt"
        if CONTROL not in signs:
            unclear = "no change" if row.changes[BEFORE].is_nil else "within interval"
            better = "helped" if self.start_is_control else "better than start"
            return better if signs[BEFORE] else unclear
        if not signs[CONTROL]:
            return "no better than control"
        if self.start_is_lost:
            return "better than control"
        return "helped" if all(signs.values()) else "no better than start"


def compare(
    images: ImageSet, found: Mapping[str, list[ScoredImage]], classes: Sequence[str], **facts: Any
) -> Comparison:
    name, meta = images.name, images.dataset.metainfo
    scores = {
        model: score_domains({name: each}, {"classes": classes, "domains": {name: meta}})["domains"][name]
        for model, each in found.items()
    }
    baselines = {model: each for model, each in found.items() if model != AFTER}
    intervals = {
        model: score_intervals(found[AFTER], classes, meta.get("scored_classes"), baselines.get(model))
        for model in found
        if model != AFTER or BEFORE not in found
    }
    return Comparison(images, found, scores, intervals, **facts)
