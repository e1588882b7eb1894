"""What a diagnosis found, as numbers and as sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from .differences import OBJECT_SIZE, Difference, Distance
from .loss import Loss

Verdict = Literal["loss", "shift", "none"]
_HEADLINES: dict[Verdict, str] = {
    "loss": "The detector is probably worse on the target.",
    "shift": "The sets differ, but the detector's scores show no clear loss. Only labels can rule one out.",
    "none": "No shift and no loss were found.",
}


class ClassChange(NamedTuple):
    name: str
    source: float
    """Likely boxes per image."""
    target: float
    loss: Loss | None
    """None if the source shows it too seldom."""


@dataclass(frozen=True)
class Diagnosis:
    page: Path
    images: tuple[int, int]
    """Those that were compared, of the source and of the target."""
    loss: Loss
    source_ap: float | None
    """COCO's AP in percent, on those of the source, if it has labels."""
    distance: Distance
    differences: list[Difference]
    classes: list[ClassChange]
    """Those with a likely box in either set, the greatest loss first."""
    commands: dict[str, str]
    """From a purpose to a command line, the most useful first."""
    notes: list[str]

    @property
    def verdict(self) -> Verdict:
        if self.loss.is_clear:
            return "loss"
        differs = self.distance.is_clear or any(each.change for each in self.differences)
        return "shift" if differs or self.suffering else "none"

    @property
    def suffering(self) -> list[ClassChange]:
        return [each for each in self.classes if each.loss and each.loss.is_clear]

    @property
    def sentences(self) -> list[str]:
        """The verdict comes first."""
        lost = f"Estimated loss: {percent(self.loss.estimate)} of its AP, probably {span(self.loss)}."
        if (ap := self.source_ap) is not None:
            points = max(self.loss.estimate, 0) * ap
            lost += f" On the source it scores {ap:.1f} AP, so that is about {points:.0f} points."
        sentences = [
            _HEADLINES[self.verdict],
            lost,
            f"Distance: {self.distance.value:.1f} of 2. By the detector's features, "
            f"{percent(self.distance.accuracy)} of the images go to the right set; guessing gives 50%.",
        ]
        changes = {each.name: each.change for each in self.differences if each.change}
        of_objects = changes.pop(OBJECT_SIZE, "")
        if changes:
            sentences.append(f"The target's images are {_listed(list(changes.values()))}.")
        if of_objects:
            sentences.append(f"The objects that it finds there are {of_objects}.")
        if len(self.classes) > 1 and self.suffering and self.loss.is_clear:
            names = [f"{each.name} ({percent(each.loss.estimate)})" for each in self.suffering if each.loss]
            sentences.append(f"The classes that suffer: {_listed(names)}.")
        elif self.suffering and not self.loss.is_clear:
            names = [each.name for each in self.suffering]
            sentences.append(f"Found less often or less surely, perhaps for being rarer: {_listed(names)}.")
        return sentences


def percent(share: float) -> str:
    """A gain reads as no loss, since gains were not checked."""
    return f"{max(share, 0.0):.0%}"


def span(loss: Loss) -> str:
    return f"{percent(loss.low)} to {percent(loss.high)}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
