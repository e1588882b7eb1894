"""Restyled copies of a data set's images, to which its labels apply unchanged."""

from pathlib import Path

from mmdg.errors import MmdgError, UnreadableImage

from .counts import excerpt
from .images import image_size


def use_translations(infos: list[dict], folder: str | Path) -> None:
    """Point each ``img_path`` at its copy in ``folder``. Stops unless all are there, at the right size."""
    faults, folder = [], Path(folder).expanduser()
    for info in infos:
        copy = folder / info["relative_path"]
        info["img_path"] = str(copy)
        try:
            width, height = image_size(copy)
        except UnreadableImage:
            faults.append(f"{copy} is {'unreadable' if copy.exists() else 'missing'}")
            continue
        if (width, height) != (info["width"], info["height"]):
            faults.append(f"{copy} is {width}x{height}, its source {info['width']}x{info['height']}")
    if faults:
        raise MmdgError(
            f"{folder}: {len(faults):,} of {len(infos):,} images have no usable translation:"
            f"{excerpt(faults)}\nRun `mmdg translate` on this data set, with this folder as its output."
        )
