"""Finding the files that annotations name."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path


def first_existing(candidates: Iterable[Path]) -> Path | None:
    # Unlike Path.exists, this also answers for a name that is too long.
    return next(filter(os.path.exists, candidates), None)


def spellings(folder: Path, written: str) -> Iterable[Path]:
    """Where a path written in an annotation may lie. Windows writes backslashes; macOS splits accents."""
    name = written.replace("\\", "/")
    yield folder / name
    if not name.isascii():
        yield from (folder / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
