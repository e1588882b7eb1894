"""The user's data sets together: source, target, the target's labels, and the test sets."""

import keyword
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...datasets.classes import as_names, check_spelling, name_key
from ...datasets.counts import OptionError
from ...datasets.images import read_image
from ...errors import MmdgError
from ...settings import Settings
from ..check.leaks import find_leaks, fingerprint
from .domains import Domain, Given, Sets, as_sets, open_domain, pooled, read_domain, reader_settings

SOURCE, TARGET, TARGET_LABELS = "--source", "--target", "--target-labels"
_UNLABELLED = {"labelled": False}


@dataclass(frozen=True)
class Data:
    classes: tuple[str, ...]
    source: Domain | None
    target: Domain | None
    target_labels: Domain | None
    tests: dict[str, Domain]

    def __iter__(self) -> Iterator[Domain]:
        return filter(None, [self.source, self.target, self.target_labels, *self.tests.values()])

    @property
    def labelled(self) -> list[Domain]:
        """The training sets that have labels."""
        return [each for each in (self.source, self.target_labels) if each]

    @property
    def labelled_infos(self) -> list[Settings]:
        return [info for each in self.labelled for info in each.infos]

    @property
    def boxes(self) -> Counter[str]:
        """By class, those that are trained on."""
        return sum((each.boxes for each in self.labelled), Counter())

    def notes(self) -> list[str]:
        notes = [f"{domain.argument}: {part}" for domain in self for part in domain.parts or [domain]]
        if self.target and (copies := self.target.settings.get("without")):
            notes.append(f"Test images are left out of {TARGET}: {len(copies):,}.")
        if (labels := self.target_labels) and (empty := len(labels.files) - labels.images):
            notes.append(
                f"Images without a box, perhaps not labelled yet, are left out of {TARGET_LABELS}: {empty:,}."
            )
        return notes

    def warnings(self) -> list[str]:
        parts, present = [part for each in self.labelled for part in each.parts or [each]], self.boxes
        return [
            f"{part.argument}: {part} has no class {', '.join(lacking)}, which other labels have. Any such "
            "object in its images is learnt as background."
            for part in parts
            if (lacking := [name for name in present if name not in part.declared])
        ]


def read_data(
    source: Sets,
    target: Sets,
    tests: Mapping[str, Given],
    classes: Sequence[str] | None,
    options: Mapping[str, Any],
    model_names: Callable[[Data], Sequence[str]] = lambda data: (),
    target_labels: Sets = None,
) -> Data:
    """Without ``classes``, those of the labelled images are taken. ``options`` go to every reader of labels.

    An alias may also be for one of ``model_names``.
    """
    for name in tests:
        if not re.fullmatch(r"[\w.-]+", name) or keyword.iskeyword(name):
            raise MmdgError(f'--test: "{name}" cannot name a test set. Choose a word such as "night".')
    options, used, labelled = _reader_options(options), classes, {}
    aliases, ignored = dict(options.get("aliases", ())), as_names(options.get("ignore_classes", ()))
    for argument, given in [(SOURCE, source), (TARGET_LABELS, target_labels)]:
        if as_sets(given):
            labelled[argument] = read_labelled(argument, given, used, options)
            used = labelled[argument].classes
    targets = [read_domain(TARGET, each, "target", None, _UNLABELLED) for each in as_sets(target)]
    tested = {name: read_domain(f"--test {name}", tests[name], "test", used, options) for name in tests}
    unlabelled = pooled(targets, _copies(targets, list(tested.values()))) if targets else None
    data = Data(tuple(used or ()), labelled.get(SOURCE), unlabelled, labelled.get(TARGET_LABELS), tested)
    others = set(map(name_key, model_names(data)))
    names = [name for each in data for name in each.own_names]
    for_models = {name: alias for name, alias in aliases.items() if name_key(name) in others}
    try:
        check_spelling(list(for_models), data.classes, for_models, (), True)
        for_data = {name: alias for name, alias in aliases.items() if name not in for_models}
        check_spelling(names, classes, for_data, ignored, True)
    except OptionError as error:
        raise MmdgError(error.for_command()) from error
    return data


def read_labelled(
    argument: str, given: Sets, classes: Sequence[str] | None, options: Mapping[str, Any]
) -> Domain:
    """Without ``classes``, it has all that its sets name."""
    sets, options = as_sets(given), _reader_options(options)
    if classes is None and len(sets) > 1:
        classes = list(declared_classes(argument, sets, options)) or None
    parts = [read_domain(argument, each, "source", classes, options) for each in sets]
    return pooled(list(map(_with_boxes, parts)) if argument == TARGET_LABELS else parts)


def declared_classes(argument: str, given: Sets, options: Mapping[str, Any]) -> dict[str, int]:
    """The boxes of each class that the sets name, after aliases. Empty if none can be read by itself."""
    role, spellings, boxes = "test" if argument == "--test" else "source", dict[str, str](), Counter[str]()
    for each in as_sets(given):
        # As without a file of names. With a model's classes, the reader says what is left.
        with suppress(MmdgError):
            dataset = open_domain(argument, each, role, None, _reader_options(options))[2]
            for name in dataset.metainfo["classes"]:
                boxes[spellings.setdefault(name_key(name), name)] += dataset.counts.boxes[name]
    return dict(boxes)


def with_images(labels: Given, targets: Sets) -> Given:
    """A tool may export a label file without its images. If one target alone has them all, it gives them."""
    try:
        settings = reader_settings(labels, "source")[1]
    except MmdgError:  # reading it will say so
        return labels
    if "ann_file" not in settings or "images" in settings or _finds_images(settings):
        return labels
    places = (dict(settings, images=_image_folder(each)) for each in as_sets(targets))
    fitting = list(filter(_finds_images, places))
    return fitting[0] if len(fitting) == 1 else labels


def _finds_images(settings: Settings) -> bool:
    with suppress(MmdgError):
        counts = open_domain(TARGET_LABELS, settings, "source", None, _UNLABELLED)[2].counts
        return "skipped_images" not in counts.problems
    return False


def _image_folder(target: Given) -> str:
    images = open_domain(TARGET, target, "target", None, _UNLABELLED)[2]
    return os.path.commonpath({Path(images.get_data_info(i)["img_path"]).parent for i in range(len(images))})


def _with_boxes(domain: Domain) -> Domain:
    """A tool's export also lists the images that nobody has come to, which must not be learnt as empty."""
    kept = [position for position, info in enumerate(domain.infos) if info["instances"]]
    if not kept:
        raise MmdgError(f"{domain.argument}: none of its {domain.images} images has a box. Label some more.")
    return domain if len(kept) == domain.images else domain.only(kept)


def _copies(targets: Sequence[Domain], tests: Sequence[Domain]) -> set[str]:
    """The target's images that are test images too. None if all are, which is a mistake to refuse."""
    tested = {path: content for each in tests for path, content in each.files.items()}
    contents = set(tested.values())
    copies = {path for each in targets for path, content in each.files.items() if content in contents}
    # A frame was saved by another program, and the user cannot take it out of the video.
    frames = [path for each in targets if each.settings["type"] == "VideoDomain" for path in each.files]
    if frames and tested:
        sides = ({path: fingerprint(read_image(path)) for path in paths} for paths in (frames, tested))
        copies |= {frame for frame, _ in find_leaks(next(sides), next(sides))}
    return set() if all(each.files.keys() <= copies for each in targets) else copies


def _reader_options(options: Mapping[str, Any]) -> dict[str, Any]:
    options = {key: value for key, value in options.items() if value}
    if options.keys() & {"aliases", "ignore_classes"}:
        options["check_names"] = False  # one list serves all, so it is checked against them together
    return options
