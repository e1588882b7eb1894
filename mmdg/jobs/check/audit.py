"""Reads every image and label that a config names, and says what is wrong with them."""

import os
from collections import Counter
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mmengine import Config
from rich.progress import Progress

from ...config import building
from ...datasets.benchmarks.download import NotOnDisk
from ...datasets.counts import PROBLEMS, tally
from ...datasets.degenerate import degenerate_images
from ...datasets.domain import DomainSpec, build_dataset, domain_spec
from ...datasets.images import read_image
from ...datasets.translations import use_translations
from ...errors import MmdgError, UnreadableImage
from .leaks import Fingerprint, find_leaks, fingerprint


@dataclass(frozen=True)
class DataFault:
    title: str
    details: list[str]
    fatal: bool
    """Whether it would stop training or spoil the scores. Other findings are handled as the title says."""


@dataclass
class DomainCounts:
    role: str
    name: str
    images: int
    published_images: int | None
    boxes: dict[str, int] | None
    """For each class; ``None`` where the labels are not read."""
    without_objects: int


@dataclass
class Audit:
    domains: list[DomainCounts] = field(default_factory=list)
    findings: list[DataFault] = field(default_factory=list)
    trainable: bool = True
    """Whether every data set could be built as the config has it."""


def audit(config: Config, progress: Progress) -> Audit:
    result = Audit()
    originals: dict[str, dict[str, None]] = {"train": {}, "test": {}}
    copies: list[str] = []
    degenerate: dict[str, None] = {}
    may_skip = (config.get("test_dataloader") or {}).get("dataset", {}).get("skip_missing", False)
    for role, name, settings in data_sets(config):
        try:
            translations = settings.get("translations")
            with building("The data set"):
                dataset = build_dataset({**settings, "translations": None} if translations else settings)
            spec = domain_spec(name, settings, dataset)
            infos = _summarise(dataset, role, spec, result, originals[role])
            originals[role] |= dict.fromkeys(info["img_path"] for info in infos)
            degenerate |= dict.fromkeys(degenerate_images(dataset, infos))
            if translations:
                use_translations(infos, translations)
                copies += [info["img_path"] for info in infos]
        except (MmdgError, FileNotFoundError) as error:
            skipped = may_skip and role == "test" and isinstance(error, NotOnDisk)
            verdict = "is not on disk, and will not be scored" if skipped else "cannot be used"
            result.findings.append(DataFault(f"{role} domain {name} {verdict}", [str(error)], not skipped))
            result.trainable &= skipped

    result.trainable &= not degenerate
    corrupt, leaks = _decode(list(originals["train"]), list(originals["test"]), copies, progress)
    for title, details in [
        ("corrupt images", corrupt),
        ("degenerate images", list(degenerate)),
        ("images in both a training and a test set", leaks),
    ]:
        if details:
            result.findings.append(DataFault(title, details, True))
    return result


def data_sets(config: Config) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The role, name and settings of each data set. One that both validation and testing use comes once."""
    seen = []
    for role, key in [("train", "train_dataloader"), ("test", "val_dataloader"), ("test", "test_dataloader")]:
        settings = (config.get(key) or {}).get("dataset")
        if settings is not None:
            members = settings["domains"] if "domains" in settings else {key.split("_")[0]: settings}
            for name, member in members.items():
                if member is not None and (role, member) not in seen:
                    seen.append((role, member))
                    yield role, name, member


def _summarise(
    dataset: Any, role: str, spec: DomainSpec, result: Audit, earlier: Container[str]
) -> list[dict[str, Any]]:
    """Add the data set's counts and oddities to ``result``, and list its images without their boxes.

    An image that an ``earlier`` set has is not left out.
    """
    name, classes = spec.name, dataset.metainfo.get("classes") or ()
    labels: Counter[int] = Counter()
    infos, empty = [], 0
    for info in map(dataset.get_data_info, range(len(dataset))):
        instances = info.pop("instances", [])
        labels.update(instance["bbox_label"] for instance in instances)
        empty += not instances
        infos.append(info)
    boxes = {name: labels[label] for label, name in enumerate(classes)} if spec.labelled else None
    counts = getattr(dataset, "counts", None)  # MMDetection's own data sets keep none
    result.domains.append(
        DomainCounts(role, name, len(infos), counts and counts.published_images, boxes, empty)
    )
    problems, title = dict(counts.problems) if counts else {}, f"{name} (test)" if role == "test" else name
    used = {info["img_path"] for info in infos}  # `indices` may have left the others out
    problems["no_label_file"] = [path for path in problems.get("no_label_file", ()) if path in used]
    problems["unlisted_images"] = [
        path for path in problems.get("unlisted_images", ()) if path not in earlier
    ]
    for kind, details in problems.items():
        if (
            details
            and kind != "corrupt_images"
            and all(details != known.details for known in result.findings)
        ):
            result.findings.append(DataFault(f"{title}: {PROBLEMS[kind]}", details, kind == "skipped_images"))
    if counts and counts.dropped_boxes:
        dropped = [tally(counts.dropped_boxes)]
        result.findings.append(DataFault(f"{title}: boxes dropped on purpose", dropped, False))
    return infos


def _decode(
    train: list[str], test: list[str], more: list[str], progress: Progress
) -> tuple[list[str], list[str]]:
    """A message for each corrupt image, and for each pair of a training image and its copy in a test set."""
    pool = ThreadPoolExecutor(os.cpu_count())

    def each(description: str, work: Callable, items: list) -> list:
        return (
            list(progress.track(pool.map(work, items), len(items), description=description)) if items else []
        )

    try:
        paths = list(dict.fromkeys([*train, *test, *more]))
        found = dict(zip(paths, each("Reading images", _fingerprint, paths), strict=True))
        known = {path: value for path, value in found.items() if isinstance(value, Fingerprint)}
        trained, tested = ({path: known[path] for path in part if path in known} for part in (train, test))
        leaks = find_leaks(trained, tested, partial(each, "Comparing similar images"))
    finally:
        pool.shutdown(cancel_futures=True)
    return [value for value in found.values() if isinstance(value, str)], [" = ".join(pair) for pair in leaks]


def _fingerprint(path: str) -> Fingerprint | str:
    try:
        return fingerprint(read_image(path))
    except UnreadableImage as error:
        return str(error)
