"""Matching a data set's class names to the detector's."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from mmdg.errors import MmdgError


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """``("car")`` in a config is a string, and means one class."""
    return (names,) if isinstance(names, str) else tuple(names)


class ClassMap:
    """Gives each name in a data set a label, by name and never by position.

    Args:
        own: The data set's names.
        classes: The detector's names, in order. None takes ``own``, after aliases and ignored classes.
        aliases: From a name in the data set to one of ``classes``.
        ignored: Names whose boxes are dropped.
        synonyms: Other spellings that a benchmark accepts for its own names.
    """

    def __init__(
        self,
        own: Iterable[str],
        classes: Sequence[str] | None,
        aliases: Mapping[str, str],
        ignored: Iterable[str],
        synonyms: Mapping[str, Sequence[str]],
    ) -> None:
        self._aliases = {_key(name): target for name, target in aliases.items()}
        self._ignored = {_key(name) for name in ignored}
        self._synonyms = synonyms
        kept = [names for name in dict.fromkeys(own) if (names := self._spellings(name))]
        if classes is None:
            first_spellings: dict[str, str] = {}
            for names in kept:
                first_spellings.setdefault(_key(names[0]), names[0].strip())
            classes = list(first_spellings.values())
        self.classes = tuple(classes)
        self._labels: dict[str, int] = {}
        for label, name in enumerate(self.classes):
            if self._labels.setdefault(_key(name), label) != label:
                raise MmdgError(f'`classes` holds "{name}" twice (case does not count). Remove one.')
        labelled = {self._find(names) for names in kept}
        self.scored_classes = tuple(name for label, name in enumerate(self.classes) if label in labelled)
        self._known: dict[str, int | None] = {}

    def _spellings(self, name: str) -> list[str]:
        """The names under which to look for ``name`` in ``classes``; none if it is ignored."""
        names = [name, *self._synonyms.get(name, ())]
        targets = [self._aliases[_key(each)] for each in names if _key(each) in self._aliases]
        if any(_key(each) in self._ignored for each in names + targets):
            return []
        return targets or names

    def _find(self, names: list[str]) -> int | None:
        return next((self._labels[_key(name)] for name in names if _key(name) in self._labels), None)

    def label(self, name: str, where: object) -> int | None:
        """The index in ``classes``, or None for an ignored class. ``where`` names the file in the error."""
        if name not in self._known:
            names = self._spellings(name)
            label = self._find(names)
            if names and label is None:
                raise MmdgError(f"{where}: {self._unknown(name, names[0])}")
            self._known[name] = label
        return self._known[name]

    def _unknown(self, name: str, target: str) -> str:
        nearest = difflib.get_close_matches(_key(target), self._labels, n=1, cutoff=0.5)
        hint = f' Did you mean "{self.classes[self._labels[nearest[0]]]}"?' if nearest else ""
        verdict = f"is not one of {', '.join(map(str, self.classes))}.{hint}"
        if target != name:
            return f'class "{name}" has the alias "{target}", which {verdict}\nCorrect `aliases`.'
        return f'class "{name}" {verdict}\nAdd it to `aliases`, or to `ignore_classes` to drop it.'
