"""From a trained detector and images or a video to label files."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import MmdgError, UnreadableImage, check_choice
from ..files import write_text
from ..jobs.adapt.folder import digest
from ..jobs.predict.inputs import Files, Frames, Item, open_inputs
from ..jobs.predict.journal import Journal
from ..jobs.predict.labels import Labels, jpeg, picture, voc_text, write_bytes, yolo_names, yolo_text
from ..jobs.predict.ranks import own_device, rank_and_count
from ..jobs.training import progress_bars, quiet_log
from ..predictor import Image, Prediction, Predictor

_PLACES = dict(coco="predictions.json", yolo="labels", voc="Annotations")


@dataclass(frozen=True)
class Predictions:
    """The counts are of all ranks."""

    labels: Path
    """The COCO file, or the folder of YOLO or VOC files."""
    threshold: float
    images: int
    boxes: int
    kept: int
    """Images that were done before this call."""
    unreadable: list[str]
    """A message for each image that has no labels."""
    left: int
    """Images that other ranks have yet to do. The last to finish writes the COCO file."""
    missing_frames: int
    """Those that a video states, and that did not decode."""
    edited: list[Path]
    """Where this rank has moved label files that had been edited, before it wrote new ones."""


def predict(
    model: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    checkpoint: str | Path | None = None,
    format: str = "coco",
    threshold: float | None = None,
    pictures: bool = False,
    every: int = 1,
    frames: bool = False,
    device: str | None = None,
    progress: bool = True,
    options: Mapping[str, Any] | None = None,
) -> Predictions:
    """``mmdg predict``, with the same arguments. The same call on the same ``out`` does what is missing."""
    check_choice("--format", format, list(_PLACES))
    if every < 1 or not 0 <= (threshold or 0) <= 1:
        raise MmdgError("--every must be 1 or more, and --threshold from 0 to 1.")
    path, out = Path(images).expanduser(), Path(out).expanduser()
    inputs, (rank, ranks) = open_inputs(path, out, every), rank_and_count()
    if isinstance(inputs, Files) and (frames or every > 1):
        raise MmdgError(f"--every and --frames are for a video, and {path} is none. Leave them out.")
    with quiet_log():
        predictor = Predictor(model, checkpoint, device=own_device(device), options=options)
        least = predictor.likely_score if threshold is None else threshold
    settings = dict(format=format, threshold=least, pictures=pictures, every=every, frames=frames)
    files = {"the model": digest([predictor.identity]), "the images": str(path.resolve())}
    journal = Journal(out, files | {f"--{key}": value for key, value in settings.items()})
    done = {item for item, entry in journal.entries().items() if not entry.fault}
    place, classes = out / _PLACES[format], predictor.classes
    is_shown = progress and not rank
    with progress_bars() as bars:
        task = bars.add_task("Predicting", total=inputs.expected or None, visible=is_shown)

        def advance() -> None:
            bars.advance(task)
            count, total = int(bars.tasks[task].completed), inputs.expected
            if is_shown and total and not bars.console.is_terminal and 10 * count % total < 10:
                bars.console.print(f"Predicting: {count}/{total}")  # a log file shows no bar

        def wanted(number: int, item: Item) -> bool:
            if not (own := number % ranks == rank and item not in done):
                advance()
            return own

        for item, answer in _answers(predictor, inputs, wanted):
            if isinstance(answer, UnreadableImage):
                journal.add(item, answer)
            else:
                labels, stem = Labels.of(item.name, answer, least), inputs.stem(item.name)
                if format == "yolo":
                    journal.write_labels(place / f"{stem}.txt", labels, yolo_text)
                elif format == "voc":
                    journal.write_labels(place / f"{stem}.xml", labels, partial(voc_text, classes=classes))
                if pictures:
                    write_bytes(out / "pictures" / f"{stem}.jpg", picture(answer.pixels, labels, classes))
                if frames:
                    write_bytes(out / "images" / item.name, jpeg(answer.pixels))
                journal.add(item, labels)
            advance()
    with journal.lock:
        known = journal.entries()
        entries = [known[item] for item in inputs.items if item in known]
        good, left = [entry for entry in entries if not entry.fault], len(inputs.items) - len(entries)
        if format == "yolo" and not (place / "classes.txt").is_file():
            write_text(place / "classes.txt", yolo_names(classes))
        elif format == "coco" and not left:
            journal.write_coco(place, good, classes)
    faults, boxes = [entry.fault for entry in entries if entry.fault], sum(entry.boxes for entry in good)
    kept, missing = len(done.intersection(inputs.items)), max(inputs.expected - len(inputs.items), 0)
    return Predictions(place, least, len(good), boxes, kept, faults, left, missing, journal.edited)


def _answers(
    predictor: Predictor, inputs: Files | Frames, wanted: Callable[[int, Item], bool]
) -> Iterator[tuple[Item, Prediction | UnreadableImage]]:
    waiting = deque[Item]()

    def images() -> Iterator[Image]:
        for item, image in inputs.read(wanted):
            waiting.append(item)
            yield image

    return ((waiting.popleft(), answer) for answer in predictor.predict(images()))
