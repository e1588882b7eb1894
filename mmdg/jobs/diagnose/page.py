"""A diagnosis as one page with its pictures. Jinja escapes every value, and the page holds no script."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ...analysis.image_sets import printable
from ...datasets.drawing import draw_boxes
from ...datasets.formats.paths import inside
from ...datasets.images import read_image
from ...errors import MmdgError
from ...files import write_text
from ..report.page import jpeg_text
from .result import Diagnosis, percent
from .sets import Images
from .survey import Seen

_MARK = "mmdg diagnose"
_SHOWN = 3


def require_free(page: Path, sets: Sequence[Images]) -> None:
    """Only an earlier diagnosis is replaced."""
    if page.suffix.lower() != ".html" or page.is_dir():
        raise MmdgError(f"--out: {page} is not the name of an HTML file. Give one such as diagnosis.html.")
    for images in sets:
        if holding := [folder for folder in images.folders if inside(page, folder)]:
            raise MmdgError(
                f"--out: {page} is inside {min(holding)}, which holds the data of {images.argument}. "
                "mmdg writes nothing into data folders: choose a place outside."
            )
    if page.exists() and f'content="{_MARK}"'.encode() not in page.read_bytes():
        raise MmdgError(f"--out: {page} exists, and is no diagnosis. Choose another name.")


def write_page(
    result: Diagnosis,
    source: Sequence[Seen],
    target: Sequence[Seen],
    classes: Sequence[str],
    likely_score: float,
    given: Mapping[str, object],
) -> None:
    def picture(seen: Seen) -> tuple[str, str]:
        found = seen.found.by_falling_score()
        kept = found.scores >= likely_score
        boxes, labels, scores = found.boxes[kept], found.labels[kept], found.scores[kept]
        drawn = draw_boxes(read_image(seen.info["img_path"]), boxes, labels, classes, scores)
        return seen.info["relative_path"], jpeg_text(drawn)

    rows = {title: list(map(picture, row)) for title, row in _examples(source, target).items()}
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    environment.filters |= dict(percent=percent)
    values = dict(result=result, rows=rows, likely_score=likely_score, given=given, mark=_MARK)
    write_text(result.page, printable(environment.get_template("page.html.j2").render(values)))


def _examples(source: Sequence[Seen], target: Sequence[Seen]) -> dict[str, Sequence[Seen]]:
    """The samples are in a random order. No image is shown twice."""
    features = np.stack([each.features for each in source])
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-6
    rest = sorted(target[_SHOWN:], key=lambda each: -np.linalg.norm((each.features - mean) / spread))
    unsure = sorted(rest[_SHOWN:], key=lambda each: each.found.scores.max(initial=0))
    return {
        "The source, at random": source[:_SHOWN],
        "The target, at random": target[:_SHOWN],
        "The target's images that are least like the source": rest[:_SHOWN],
        "The target's images whose best box has the lowest score": unsure[:_SHOWN],
    }
