"""What the writers of generated data share."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from mmdg.errors import MmdgError

PREFIX = "generated"  # of every image and annotation file
MIN_SIDE, MAX_SIDE = 32, 4096


def check_size(size: tuple[int, int], aspect: tuple[float, float]) -> None:
    """Refuse a (width, height) that is out of bounds, or whose ratio lies outside ``aspect``."""
    if not (min(size) >= MIN_SIDE and max(size) <= MAX_SIDE and aspect[0] <= size[0] / size[1] <= aspect[1]):
        raise MmdgError(
            f"Cannot generate {size[0]} x {size[1]} pixels. Use sides of {MIN_SIDE} to {MAX_SIDE}, "
            f"and a width of {aspect[0]} to {aspect[1]} times the height."
        )


def clear_generated(folders: Iterable[Path]) -> None:
    """Delete an earlier run's files, unless there is any other file among them."""
    files = [
        path for folder in folders for path in folder.rglob("[!.]*") if not path.is_dir() or path.is_symlink()
    ]
    for path in files:
        if not path.name.startswith(f"{PREFIX}_"):
            raise MmdgError(f"{path}: generated data would be mixed with this file. Choose an empty folder.")
    for path in files:
        path.unlink()


def write_image(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
