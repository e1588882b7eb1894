"""Whether a command is the one that started a run."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ...config import load_config
from ..check.audit import data_sets
from .data import Data
from .detector import Detector
from .folder import IMAGES, RunFolder, digest
from .request import Choices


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
