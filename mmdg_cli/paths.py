"""Reports a wrong path at once, before torch is imported.

Each check stops only at what ``mmdg`` would refuse too, with the same words. ``None`` passes.
"""

import os
import re
import sys
from pathlib import Path

Given = str | Path | None


def require_file(given: Given, kind: str) -> None:
    if given is not None and not os.path.isfile(_full(given)):  # noqa: PTH113
        sys.exit(f"{given}: no such {kind} file.")


def require_config(given: Given) -> None:
    require_file(given, "config")


def require_checkpoint(given: Given) -> None:
    """An address is left to its loader."""
    if not re.search(r"\w\w:/", str(given)):
        require_file(given, "checkpoint")


def require_folder(given: Given) -> None:
    if given is not None and not os.path.isdir(_full(given)):  # noqa: PTH112
        sys.exit(f"{given}: no such folder. Check the path.")


def require_path(given: Given) -> None:
    if given is not None and not _exists(given):
        sys.exit(f"{given}: no such file or folder. Check the path.")


def require_data(given: Given) -> None:
    """``PATH``, ``PATH:SPLIT``, ``PATH:FOLDER`` or ``PATH:SPLIT:FOLDER``. Only a reader knows the splits."""
    if given is None or _exists(text := str(given)):
        return
    cuts = [(text[:place], text[place + 1 :]) for place, sign in enumerate(text) if sign == ":" and place]
    part = next((part for head, part in cuts if _exists(head)), None)
    if part is None:
        require_path(text)
    elif part and not _exists(part):
        split, _, place = part.partition(":")
        if place or len(Path(split).parts) > 1:
            require_path(place or split)


def require_model(given: Given) -> None:
    """A path, unless it has the form of a name on the Hugging Face Hub or in MMDetection's zoo."""
    if given is None or _exists(given):
        return
    if Path(given).suffix in (".py", ".pth", ".pt", ".json", ".safetensors"):
        require_path(given)
    on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(given)) and not _exists(Path(given).parent)
    if len(Path(given).parts) > 1 and not on_hub:
        sys.exit(f"{_full(given)}: no such folder.")


def require_labeller(given: Given) -> None:
    """A model, or ``PREDICTIONS:NAMES``."""
    (require_data if ":" in str(given) else require_model)(given)


def require_sweep(given: Path) -> None:
    """A file, or a shipped one."""
    root, name = Path(__file__).parents[1], given.as_posix().removeprefix("configs/")
    if not any(map(_exists, (given, root / "configs" / name, root / "mmdg" / "configs" / name))):
        sys.exit(f"{given}: no such sweep file, and mmdg ships none of that name.")


def _exists(given: str | Path) -> bool:
    return os.path.exists(_full(given))  # noqa: PTH110 (it also answers for a name that is too long)


def _full(given: str | Path) -> str:
    return os.path.abspath(os.path.expanduser(given))  # noqa: PTH100, PTH111
