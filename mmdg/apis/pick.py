"""From a trained detector and unlabelled images to the few that are worth labelling."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from ..datasets.images import read_image
from ..datasets.video import frame_name, sample_frames, thumbnail
from ..errors import MmdgError, UnreadableImage
from ..jobs.devices import usable_device
from ..jobs.pick.choice import apart_from, diverse, first_distinct
from ..jobs.pick.folder import write_set
from ..jobs.predict.inputs import Files, Frames, open_inputs, require_empty
from ..jobs.predict.labels import Labels, jpeg, write_bytes, write_coco
from ..jobs.training import progress_bars, quiet_log
from ..predictor import Predictor


@dataclass(frozen=True)
class Picked:
    """Images go by their paths within the given folder, and frames by their files' names."""

    train: list[str]
    test: list[str]
    rest: list[str]
    """The others that were considered, without near-copies of test images."""
    target: str
    """Those others, as ``--target`` takes them."""
    boxes: int
    unreadable: list[str]


def pick(
    model: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    checkpoint: str | Path | None = None,
    count: int = 20,
    test_count: int = 10,
    random: bool = False,
    pool: int = 1000,
    seed: int = 0,
    device: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Picked:
    """``mmdg pick``, with the same arguments. Nothing appears in ``out`` before all is done."""
    if count < 1 or test_count < 0 or pool < count + test_count or not 0 <= seed < 2**32:
        raise MmdgError(
            "--count must be 1 or more, --test-count 0 or more, --pool at least both together, and --seed "
            "from 0 to 2**32 - 1."
        )
    path, out = Path(images).expanduser(), Path(out).expanduser()
    inputs = open_inputs(path, out)
    require_empty(out)
    with quiet_log():
        predictor = Predictor(model, checkpoint, device=usable_device(device), options=options)
        threshold = predictor.likely_score
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch, progress_bars() as bars:
        staged, faults, is_video = Path(scratch), list[str](), isinstance(inputs, Frames)
        files = _sampled(path, pool, staged / "unlabelled", bars) if isinstance(inputs, Frames) else inputs
        order = np.random.default_rng(seed).permutation(len(files.items)).tolist()
        readable = islice(_readable(files, order, faults), pool)
        seen = list(bars.track(readable, min(pool, len(order)), description="Reading"))
        if not seen:
            raise MmdgError(f"None of the images can be read. {faults[0]}")
        places, bare, small = zip(*seen, strict=True)
        thumbnails = np.stack(small)
        test = first_distinct(range(len(seen)), thumbnails, test_count)
        free = apart_from(test, thumbnails, np.array(places) if is_video else None)
        tried = first_distinct(free, thumbnails, count)
        if len(tried) < count:
            raise MmdgError(
                f"{path}: beside {len(test)} test images and their near-copies, only {len(tried)} of its "
                f"{len(seen)} images differ from each other. Lower --count or --test-count."
            )
        tried = tried if random else free
        labels, features = _predicted(predictor, files.root, [bare[i].name for i in tried], threshold, bars)
        objects = np.array([len(each.rows) for each in labels])
        chosen = range(count) if random else diverse(features, objects, thumbnails[tried], count, seed)
        splits = dict(train=sorted(labels[i] for i in chosen), test=sorted(bare[i] for i in test))
        rest = sorted(bare[i] for i in set(free).difference(tried[i] for i in chosen))
        write_set(staged, files.root, {key: each for key, each in splits.items() if each}, predictor.classes)
        if is_video:
            target = str(out / "unlabelled")
            for name in {item.name for item in files.items}.difference(each.name for each in rest):
                (files.root / name).unlink()
        else:
            target = f"{out / 'unlabelled.json'}:{files.root}"
            write_coco(staged / "unlabelled.json", lambda: rest, (), "Neither picked nor like a test image")
        for entry in list(staged.iterdir()):
            entry.replace(out / entry.name)
    train, tested, others = ([each.name for each in part] for part in (*splits.values(), rest))
    return Picked(train, tested, others, target, sum(len(each.rows) for each in splits["train"]), faults)


def _sampled(video: Path, count: int, folder: Path, bars: Progress) -> Files:
    task = bars.add_task("Sampling the video", total=None)
    for number, pixels in sample_frames(video, count):
        write_bytes(folder / f"{frame_name(video, number).lstrip('.')}.jpg", jpeg(pixels))
        bars.advance(task)
    return Files(folder)


def _readable(
    files: Files, order: Sequence[int], faults: list[str]
) -> Iterator[tuple[int, Labels, np.ndarray]]:
    """Each image's place among the files, its labels without a box, and its thumbnail."""
    for place in order:
        name = files.items[place].name
        try:
            pixels = read_image(files.root / name)
        except UnreadableImage as error:
            faults.append(str(error))
        else:
            yield place, Labels(name, pixels.shape[1], pixels.shape[0], []), thumbnail(pixels)


def _predicted(
    predictor: Predictor, root: Path, names: Sequence[str], threshold: float, bars: Progress
) -> tuple[list[Labels], np.ndarray]:
    labels, features = [], []
    answers = predictor.predict((root / name for name in names), features=True)
    for name, answer in zip(names, bars.track(answers, len(names), description="Predicting"), strict=True):
        if isinstance(answer, UnreadableImage):  # it was readable a moment ago
            raise answer
        labels.append(Labels.of(name, answer, threshold).clipped())
        features.append(answer.features)
    return labels, np.array(features)
