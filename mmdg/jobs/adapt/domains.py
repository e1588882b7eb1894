"""One of the user's data sets, read once so that each mistake is named with its argument."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmdet.registry import DATASETS

from ...config import building
from ...datasets.counts import OptionError
from ...datasets.dataset import DomainDataset
from ...errors import MmdgError
from ...files import file_digest
from ...settings import Settings
from .folder import digest
from .formats import detect

Given = str | Path | Settings
"""A path as the command takes it, or a reader's config."""
Sets = Given | Sequence[Given] | None
PLACES = ("ann_file", "data_yaml", "root")
"""Every reader has one of these arguments."""
_THREADS = 8
_FORMATS = dict(
    CocoDomain="COCO",
    CreateMlDomain="Create ML",
    CsvDomain="CSV",
    CvatDomain="CVAT",
    ImageFolderDomain="images in",
    LabelStudioDomain="Label Studio",
    VideoDomain="frames of",
    VocDomain="VOC",
    YoloDomain="YOLO",
)


@dataclass(frozen=True)
class Domain:
    argument: str
    settings: dict[str, Any]
    """For its reader, without classes and pipeline."""
    classes: tuple[str, ...]
    declared: Collection[str]
    """Those of `classes` that its labels name, with or without a box."""
    own_names: Sequence[str]
    """Of the classes, as its labels spell them."""
    infos: Sequence[Settings]
    """Each image's path and boxes."""
    files: Mapping[str, bytes]
    """For each image's path, the digest of its bytes."""
    folders: set[Path]
    parts: Sequence["Domain"] = ()
    """The data sets that it pools, if it does."""

    @property
    def images(self) -> int:
        return len(self.infos)

    @property
    def boxes(self) -> Counter[str]:
        """By class, those that are neither crowds nor difficult."""
        plain = (box for info in self.infos for box in info["instances"] if not box["ignore_flag"])
        found = Counter(box["bbox_label"] for box in plain)
        return Counter(
            {name: found[label] for label, name in enumerate(self.classes) if name in self.declared}
        )

    @property
    def most_boxes(self) -> int:
        """In one image."""
        return max(len(info["instances"]) for info in self.infos)

    @property
    def digest(self) -> str:
        """Of the images' paths and boxes."""
        return digest((info["img_path"], info["instances"]) for info in self.infos)

    @property
    def content(self) -> str:
        """Of the image files' bytes."""
        return digest(self.files[info["img_path"]] for info in self.infos)

    def __str__(self) -> str:
        """What its path was taken for."""
        settings = self.settings
        path = next(settings[key] for key in PLACES if key in settings)
        more = "".join(f", {key} {settings[key]}" for key in ("split", "images", "labels") if key in settings)
        return f"{_FORMATS.get(settings['type'], settings['type'])} {path}{more}"

    def only(self, positions: Sequence[int]) -> "Domain":
        among = self.settings.get("indices")
        indices = [among[each] for each in positions] if isinstance(among, Sequence) else list(positions)
        infos = [self.infos[each] for each in positions]
        return replace(self, settings=self.settings | dict(indices=indices), infos=infos)


def as_sets(given: Sets) -> list[Given]:
    return [given] if isinstance(given, str | Path | Mapping) else list(given or ())


def pooled(parts: Sequence[Domain], without: Collection[str] = ()) -> Domain:
    """They have the same argument and classes. ``without`` has paths of images."""
    if len(parts) == 1 and not without:
        return parts[0]
    settings: dict[str, Any] = dict(type="PooledDomain", parts=[part.settings for part in parts])
    if not parts[0].settings.get("labelled", True):
        settings["labelled"] = False
    if without:
        settings["without"] = sorted(without)
    infos: dict[str, Settings] = {}
    for info in (info for part in parts for info in part.infos if info["img_path"] not in without):
        infos.setdefault(info["img_path"], info)
    return Domain(
        parts[0].argument,
        settings,
        parts[0].classes,
        {name for part in parts for name in part.declared},
        [name for part in parts for name in part.own_names],
        list(infos.values()),
        {path: content for part in parts for path, content in part.files.items()},
        {folder for part in parts for folder in part.folders},
        parts,
    )


def reader_settings(given: Given, role: str) -> tuple[Path, dict[str, Any]]:
    """As `detect`, but ``given`` may also be a reader's config."""
    if not isinstance(given, Mapping):
        return detect(given, role)
    if "type" not in given or not (places := [given[key] for key in PLACES if key in given]):
        raise MmdgError(f"a reader's config needs a `type`, and one of {', '.join(PLACES)}.")
    return Path(places[0]), dict(given)


def open_domain(
    argument: str, given: Given, role: str, classes: Sequence[str] | None, options: Mapping[str, Any]
) -> tuple[Path, dict[str, Any], DomainDataset]:
    try:
        path, settings = reader_settings(given, role)
        settings |= options
        with building(settings["type"]):
            return path, settings, DATASETS.build(dict(settings, classes=classes, test_mode=role == "test"))
    except MmdgError as error:
        message = error.for_command() if isinstance(error, OptionError) else error
        raise MmdgError(f"{argument}: {message}") from error


def read_domain(
    argument: str, given: Given, role: str, classes: Sequence[str] | None, options: Mapping[str, Any]
) -> Domain:
    path, settings, dataset = open_domain(argument, given, role, classes, options)
    counts = dataset.counts
    if dataset.labelled and not counts.boxes.total():
        raise MmdgError(f"{argument}: {path} has no boxes. Only --target may be without labels.")
    if dataset.labelled and not counts.plain_boxes.total():
        raise MmdgError(
            f"{argument}: all {counts.flagged_boxes:,} boxes of {path} are crowds or difficult, so none is "
            "trained on or scored. Clear `iscrowd`, `ignore` or `difficult` for ordinary objects."
        )
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]
    images = [info["img_path"] for info in infos]
    with ThreadPoolExecutor(_THREADS) as pool:
        files = dict(zip(images, pool.map(file_digest, images), strict=True))
    names, folders = tuple(dataset.metainfo["classes"]), data_folders(path, settings, images)
    return Domain(argument, settings, names, set(counts.boxes), dataset.own_names, infos, files, folders)


def data_folders(given: Path, settings: Mapping[str, Any], images: Iterable[str]) -> set[Path]:
    """Where nothing may be written. Beside a COCO file is allowed: that is often a project's folder."""
    folders = {folder.resolve() for folder in {Path(image).parent for image in images}}
    if "data_yaml" in settings:
        root = Path(settings["data_yaml"]).parent.resolve()
        folders |= {root for folder in folders if folder.is_relative_to(root)}
    return (
        folders
        | {Path(settings.get(key, given)).resolve() for key in ("root", "images", "labels")}
        | {given.resolve()}
    )
