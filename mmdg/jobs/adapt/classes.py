"""The classes of a run that starts from a trained model."""

from collections.abc import Callable, Collection, Mapping, Sequence

from mmdet.datasets import CocoDataset

from ...datasets.classes import name_key, nearest_name
from ...errors import MmdgError

_LIKELY_MISSPELT = 0.8  # difflib's ratio
_MOST_OF_COCO = 60  # of its 80 names; some models spell a few of them as VOC does


def knows_coco(known: Sequence[str]) -> bool:
    names = {name_key(name).replace("_", " ") for name in known}
    return len(names.intersection(CocoDataset.METAINFO["classes"])) >= _MOST_OF_COCO


def classes_without_labels(
    known: Sequence[str], tested: Callable[[], Collection[str]], aliases: Mapping[str, str]
) -> tuple[str, ...]:
    """A model keeps its own. Only one with COCO's, or with no name, takes those that the test sets name."""
    if known and not knows_coco(known):
        return run_classes(known, {}, aliases, False)
    if not (classes := tuple(tested())):
        has = f"has COCO's {len(CocoDataset.METAINFO['classes'])} classes" if known else "names no class"
        raise MmdgError(
            f"The model {has}, and without --source nothing says which you need. Name them with --classes, "
            "or give a --test set."
        )
    return classes


def run_classes(
    known: Sequence[str],
    boxes: Mapping[str, int],
    aliases: Mapping[str, str],
    may_drop: bool,
    argument: str = "--source",
) -> tuple[str, ...]:
    """For a model that has the ``known`` classes, and a source with these ``boxes`` of its own.

    The model keeps its classes, and gains the source's others. It takes the source's alone if the two share
    none, or if it ``may_drop`` some and the source has under half of them, as with a COCO detector.
    """
    renamed = {name_key(name): alias for name, alias in aliases.items()}
    kept = {name_key(name): name for name in (renamed.get(name_key(each), each) for each in known)}
    new = [name for name, count in boxes.items() if count and name_key(name) not in kept]
    unused = [name for key, name in kept.items() if key not in set(map(name_key, boxes))]
    for name in new:
        if nearest := nearest_name(name, unused, _LIKELY_MISSPELT):
            raise MmdgError(
                f'{argument}: class "{name}" is not one of the model\'s. Did you mean "{nearest}"?\nAdd it '
                "to --aliases, as NAME=CLASS. If it is a new class, name all the classes with --classes."
            )
    shared = len(kept) - len(unused)
    if boxes and not shared and (len(known) == len(boxes) or known[0] == "LABEL_0"):
        pair = f"{known[0]}={next(iter(boxes))}"
        raise MmdgError(
            f"The model's classes ({', '.join(known[:5])}) share no name with {argument}'s "
            f"({', '.join(boxes)}). Say which is which, as in --aliases {pair}. If they are other things, "
            "name the new ones with --classes."
        )
    if boxes and (not shared or (may_drop and shared < len(kept) / 2)):
        return tuple(boxes)
    return (*kept.values(), *new)
