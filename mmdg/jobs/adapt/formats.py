"""From a path on the command line to the settings of the reader for it."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...datasets.formats.cvat import read_cvat
from ...datasets.formats.paths import LABEL_SUFFIXES, all_files, child, children, is_image, tails
from ...datasets.formats.recognition import reader_of, refuse_unread
from ...datasets.formats.splits import SPLIT_WORD, by_split, find_split, require_split, split_kind
from ...datasets.formats.voc import image_folder, image_sets
from ...datasets.formats.yolo_layout import NAME_LISTS, Layout
from ...datasets.images import list_images
from ...datasets.video import is_video
from ...errors import MmdgError

Settings = dict[str, Any]

_TRAINING, _TESTING = ("train", "trainval", "default"), ("test", "val")
_WHOLE = "."
_FORMATS = "Give a COCO, VOC, YOLO, Create ML, CSV, CVAT or Label Studio export."
_PARTS = ("images", "jpegimages", "annotations", "labels")
_PER_IMAGE = {".xml": "VOC", ".txt": "YOLO", ".json": "Create ML"}


def absolute(path: str | Path) -> Path:
    """Links are not followed: a reader looks for images beside the link."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100


def detect(given: str | Path, role: str) -> tuple[Path, Settings]:
    """The path in ``given``, and its reader's settings. ``role`` is "source", "target" or "test".

    ``PATH:SPLIT`` names a split, ``PATH:FOLDER`` the place of the images or the labels, and
    ``PATH:SPLIT:FOLDER`` both.
    """
    path, part = _split_part(str(given))
    if is_video(path):
        if role != "target" or part:
            raise MmdgError(
                f"{path} is a video, which has no labels and no splits. Give it as --target alone."
            )
        return path, dict(type="VideoDomain", root=str(path))
    request = _Request(role, part)
    if part and part != _WHOLE and not split_kind(part):
        split, _, place = ("", "", part) if os.path.exists(absolute(part)) else part.partition(":")  # noqa: PTH110
        if place and not os.path.exists(absolute(place)):  # noqa: PTH110
            raise MmdgError(f"{place}: no such file or folder. Check the path.")
        if place and (split or part not in _declared_splits(path)):
            return path, _apart(path, absolute(place), _Request(role, split or None))
    return path, _folder(path, request) if path.is_dir() else _file(path, request)


def _split_part(given: str) -> tuple[Path, str | None]:
    cuts = [(given[:place], given[place + 1 :]) for place, sign in enumerate(given) if sign == ":"]
    for head, part in [(given, None), *cuts]:
        if head and os.path.exists(absolute(head)):  # noqa: PTH110 (it also answers for a name too long)
            return absolute(head), part or None
    raise MmdgError(f"{given}: no such file or folder. Check the path.")


def _declared_splits(path: Path) -> Collection[str]:
    """These come before a folder of the same name."""
    files = [path] if path.is_file() else _label_files(path)
    names = {*image_sets(path, of_classes=True), *map(_split_of, files if len(files) > 1 else ())}
    for file in files:
        if (reader := reader_of(file)) == "CvatDomain":
            names.update(read_cvat(file)[1])
        elif reader == "YoloDomain":
            names.update(Layout(file).settings)
    return names


@dataclass
class _Request:
    role: str
    split: str | None
    images: Path | None = None
    labels: Path | None = None

    def choose(self, where: Path, splits: Collection[str], whole: bool = False) -> str | None:
        """The split that was named, the only one, or the role's. With ``whole``, all may be asked for."""
        if self.split:
            return None if whole and self.split == _WHOLE else require_split(where, self.split, splits)
        if len(splits) < 2:
            return next(iter(splits), None)
        for usual in _TESTING if self.role == "test" else _TRAINING:
            if found := find_split(usual, splits):
                return found
        raise self.ambiguous(where, splits, whole)

    def ambiguous(self, where: Path, splits: Collection[str], whole: bool) -> MmdgError:
        every = f", or all its images, as {where}:{_WHOLE}" if whole else ""
        return MmdgError(f"{where} has the splits {', '.join(splits)}. Name one, as {where}:SPLIT{every}.")

    def settings(self, reader: str, **values: Any) -> Settings:
        values |= dict(images=self.images, labels=self.labels)
        return dict(type=reader, **{key: str(value) for key, value in values.items() if value})


def _apart(path: Path, other: Path, request: _Request) -> Settings:
    """Images and labels lie in two places, named in either order."""
    if _is_voc(other) and path.is_dir() and not _is_voc(path) and not _label_files(path):
        path, other = other, path
    files = all_files(other) if other.is_dir() else [other]
    suffixes = {file.suffix.lower() for file in files}
    own = [path] if path.is_file() else _label_files(path)
    readers = set(map(reader_of, own))
    has_labels = suffixes & set(LABEL_SUFFIXES) and not any(map(is_image, files))
    names_classes = "YoloDomain" in readers and (path.is_file() or not _yolo_files(_label_files(other)))
    if not has_labels or (path.is_file() and not names_classes):
        request.images = other
    elif (names_classes and ".txt" in suffixes) or (_is_voc(path) and ".xml" in suffixes):
        request.labels = other
    else:
        path, request.images = other, path
    return _folder(path, request) if path.is_dir() else _file(path, request)


def _file(file: Path, request: _Request) -> Settings:
    reader, suffix = reader_of(file), file.suffix.lower()
    if reader is None:
        refuse_unread([file])
        if root := next((top for top in file.parents[1:3] if file in image_sets(top, True).values()), None):
            request.split = file.stem
            return _folder(root, request)
        beside = _yolo_files(_label_files(file.parent)) if suffix == ".txt" else []
        if any(file.stem in Layout(each).splits for each in beside):
            request.split = file.stem
            return _folder(file.parent, request)
        if file.name in ("notes.json", "labelmap.txt"):  # Label Studio's and CVAT's, beside the labels
            return _folder(file.parent, request)
        reader = {".json": "CocoDomain", ".csv": "CsvDomain"}.get(suffix)
        if suffix in (".yaml", ".yml", ".data") or (suffix == ".txt" and re.search("class|name", file.stem)):
            reader = "YoloDomain"
    if reader is None:
        fix = "If it labels one image, give its folder." if suffix in _PER_IMAGE else _FORMATS
        raise MmdgError(f"{file} is not a data set. {fix} Are the arguments in the right order?")
    if reader == "YoloDomain":
        return request.settings(reader, data_yaml=file, split=_yolo_split(file, request))
    if reader == "CvatDomain":
        return request.settings(reader, ann_file=file, split=request.choose(file, read_cvat(file)[1]))
    if request.split:  # the file has no splits, so this is a folder
        request.images = absolute(request.split)
    return request.settings(reader, ann_file=file)


def _yolo_split(file: Path, request: _Request) -> str:
    layout = Layout(file, request.split, request.images)
    splits = layout.splits
    if request.role == "test" and not request.split and find_split("val", splits):
        # Roboflow lists a test split whether or not it has one.
        splits = [key for key in splits if split_kind(key) != "test" or any(layout.places(key).values())]
    return request.choose(file, splits) or "train"


def _near(folder: Path) -> list[Path]:
    """What lies where tools put the file that labels a whole data set or names its classes."""
    places = [folder, *(child(folder, name) for name in ("annotations", "labels", "images"))]
    return [path for place in places if place for path in children(place)]


def _label_files(folder: Path) -> list[Path]:
    files = _near(folder)
    names = _names(filter(is_image, files))
    return [file for file in files if file.stem not in names and reader_of(file)]


def _names(images: Iterable[Path]) -> set[str]:
    """What their own label files would be called, less the suffix."""
    return {name for image in images for name in (image.name, image.stem)}


def _yolo_files(label_files: Sequence[Path]) -> list[Path]:
    """The YAML files, or else darknet's settings, or else the lists of names."""
    files = [file for file in label_files if reader_of(file) == "YoloDomain"]
    kinds = [(".yaml", ".yml"), (".data",), NAME_LISTS]
    return next(filter(None, ([file for file in files if file.suffix.lower() in kind] for kind in kinds)), [])


def _split_of(file: Path) -> str:
    word = re.search(rf"(?<![a-z]){SPLIT_WORD}(?![a-z])", file.stem.lower())
    return word[0] if word else file.stem.removeprefix("instances_")


def _names_a_split(file: Path) -> bool:
    return file.stem.startswith("instances_") or bool(split_kind(_split_of(file)))


def _choose_file(folder: Path, files: Sequence[Path], request: _Request) -> Path:
    """Of files that each label one split."""
    splits = {_split_of(file): file for file in files}
    part = request.split
    if len(files) == 1 and (not part or (not find_split(part, splits) and absolute(part).is_dir())):
        return files[0]  # and the part is the folder of its images
    if len(splits) < len(files) or not (part or any(map(_names_a_split, files))):
        names = ", ".join(str(file.relative_to(folder)) for file in files[:4])
        more = ", ..." if len(files) > 4 else ""
        raise MmdgError(f"{folder} holds {len(files):,} files that may be labels ({names}{more}). Give one.")
    chosen, request.split = request.choose(folder, splits, whole=request.role == "target"), None
    return splits[str(chosen)]


def _folder(folder: Path, request: _Request) -> Settings:
    if (folder / "data.yaml").is_file() and request.split != _WHOLE:
        return _file(folder / "data.yaml", request)
    if _is_voc(folder):
        return _voc(folder, request)
    entries = children(folder)
    alone = len(entries) == 1 and entries[0].name.lower() not in _PARTS and not split_kind(entries[0].name)
    if alone and _is_export(entries[0]):  # an archive that unpacked into a folder of its own
        return _folder(entries[0], request)
    yolo = _yolo_files(label_files := _label_files(folder))
    declares_splits = yolo and yolo[0].suffix.lower() not in NAME_LISTS and Layout(yolo[0]).splits
    if declares_splits and request.split != _WHOLE:
        return _file(yolo[0] if len(yolo) == 1 else _choose_file(folder, yolo, request), request)
    files = all_files(folder)
    images = list_images(request.images) if request.images else list(filter(is_image, files))
    listings = _listings(label_files, files, _names(images))
    if request.role == "target":
        return _target(folder, images, listings, yolo, request)
    if len(listings) == 1 and reader_of(listings[0]) == "CvatDomain":
        return _file(listings[0], request)
    if listings:
        return _file(_choose_file(folder, listings, request), request)
    splits = {path.name: path for path in entries if path.is_dir() and split_kind(path.name)}
    if not yolo and request.split != _WHOLE and any(map(_is_export, splits.values())):
        chosen, request.split = request.choose(folder, splits), None
        return _folder(splits[str(chosen)], request)
    return _per_image(folder, files, images, yolo, request)


def _is_voc(folder: Path) -> bool:
    return bool(child(folder, "JPEGImages") or image_sets(folder))


def _is_export(folder: Path) -> bool:
    divided = any(split_kind(path.name) and path.is_dir() for path in children(folder))
    return divided or _is_voc(folder) or bool(_label_files(folder))


def _listings(label_files: Sequence[Path], files: Sequence[Path], names: set[str]) -> list[Path]:
    """The files that list images with their labels. COCO comes first, then a file for each image."""
    if coco := [file for file in label_files if reader_of(file) == "CocoDomain"]:
        return coco
    if any(file.suffix.lower() in (".xml", ".json") and file.stem in names for file in files):
        return []
    return [file for file in label_files if reader_of(file) != "YoloDomain"]


def _target(
    folder: Path, images: list[Path], listings: list[Path], yolo: list[Path], request: _Request
) -> Settings:
    """A label file is taken only where it tells the splits apart, or names images that lie elsewhere."""
    if request.split != _WHOLE:
        if len(listings) == 1 and reader_of(listings[0]) == "CvatDomain":
            if not images or len(read_cvat(listings[0])[1]) > 1:
                return _file(listings[0], request)
        elif (listings[1:] and any(map(_names_a_split, listings))) or (listings and not images):
            return _file(_choose_file(folder, listings, request), request)
        if yolo and len(Layout(yolo[0], images=request.images).splits) > 1:
            return _file(yolo[0], request)
    folder = request.images or folder
    if not images:
        video = next(filter(is_video, all_files(folder)), None)
        fix = f"Give each video itself, such as {video}." if video else "Check the path."
        raise MmdgError(f"{folder} holds no images. {fix}")
    split = _folder_split(folder, images, request)
    return _Request("target", None).settings("ImageFolderDomain", root=folder, split=split)


def _folder_split(folder: Path, images: list[Path], request: _Request) -> str | None:
    groups = by_split(images, folder)
    splits = [name for name in groups if name]
    if not request.split and len(splits) == 1 and "" in groups:
        if split_kind(splits[0]) == "train":  # one folder among others, such as car, bus and train
            return None
        raise request.ambiguous(folder, [*splits, "and images in none"], whole=True)
    return request.choose(folder, splits, whole=True)


def _voc(root: Path, request: _Request) -> Settings:
    if not (lists := image_sets(root)):
        folder = request.images or image_folder(root)
        split = _folder_split(folder, list_images(folder), request)
    elif request.split in (None, _WHOLE):
        split = request.choose(root, lists, whole=True)
    else:
        split = request.split  # perhaps the list of one class
    return request.settings("VocDomain", root=root, split=split)


def _per_image(
    folder: Path, files: list[Path], images: list[Path], yolo: list[Path], request: _Request
) -> Settings:
    """The format whose files are named after the images."""
    files = all_files(request.labels) if request.labels else files
    stems = {name: image.stem for image in images for name in (image.name, image.stem)}
    labelled: dict[str, dict[str, Path]] = {suffix: {} for suffix in _PER_IMAGE}
    for file in files:
        names = tails(file.stem) if file.suffix.lower() in labelled else []
        if stem := next(filter(None, map(stems.get, names)), None):
            labelled[file.suffix.lower()][stem] = file
    if labelled[".xml"] and not yolo:
        labelled[".txt"] = {}  # captions, say
    suffix = max(labelled, key=lambda suffix: len(labelled[suffix]))
    found = labelled[suffix]
    refuse_unread(list(found.values())[:1] or files)
    _refuse_mixed(folder, suffix, labelled, bool(yolo))
    if not (found or yolo):
        # Their readers say what is wrong with them.
        if unknown := [file for file in _near(folder) if file.suffix.lower() in (".json", ".yaml", ".yml")]:
            return _file(_choose_file(folder, unknown, request), request)
        if not images:
            raise MmdgError(
                f"{folder} holds no images. Check the path, or name their folder as LABELS:IMAGES."
            )
        hint = " If these are the unlabelled images, they go in --target." if request.role == "source" else ""
        raise MmdgError(
            f"{folder} holds no labels that mmdg can tell. {_FORMATS} "
            f"Name a folder of labels elsewhere as IMAGES:LABELS.{hint}"
        )
    if found and suffix == ".xml":
        return _voc(folder, request)
    if suffix == ".json":
        split = _folder_split(folder, list(found.values()), request)
        labels = by_split(found.values(), folder)[split] if split else found.values()
        return request.settings("CreateMlDomain", ann_file=os.path.commonpath([f.parent for f in labels]))
    if not yolo:
        raise MmdgError(
            f"{folder} holds YOLO labels, but no names of classes. "
            "Give their data.yaml, as data.yaml:SPLIT, or list the names in classes.txt there."
        )
    if yolo[0].parent.name.lower() == "annotations":
        request.images = request.images or image_folder(folder)
    return _file(yolo[0], request)


def _refuse_mixed(
    folder: Path, own: str, labelled: Mapping[str, Mapping[str, Path]], has_names: bool
) -> None:
    """LabelImg saves each image in the format that was chosen last."""
    for suffix, files in labelled.items():
        for stem in files.keys() - labelled[own].keys():
            if (suffix == ".txt" and has_names) or suffix == ".xml" or reader_of(files[stem]):
                raise MmdgError(
                    f"{folder}: most labels are {_PER_IMAGE[own]}, but {files[stem].name} is "
                    f"{_PER_IMAGE[suffix]}. Save them all in one format."
                )
