"""From a trained detector and two sets of images to what the change costs it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..datasets.classes import name_key
from ..errors import MmdgError
from ..evaluation.intervals import MIN_IMAGES
from ..evaluation.scores import score_images
from ..jobs.adapt.classes import knows_coco
from ..jobs.adapt.data import TARGET
from ..jobs.devices import usable_device
from ..jobs.diagnose.commands import next_commands
from ..jobs.diagnose.differences import differences, distance
from ..jobs.diagnose.loss import estimate_loss, likely_counts
from ..jobs.diagnose.page import require_free, write_page
from ..jobs.diagnose.result import ClassChange, Diagnosis
from ..jobs.diagnose.sets import Classes, check_aliases, open_images, open_source
from ..jobs.diagnose.survey import require_enough, survey
from ..jobs.training import progress_bars, quiet_log
from ..predictor import Predictor

_TRAINING_SET = "SOURCE_TRAINING_SET"
_FEW = 48  # images of a set. The estimate was checked on no fewer


def diagnose(
    model: str | Path,
    source: str | Path,
    target: str | Path,
    out: str | Path = "diagnosis.html",
    *,
    checkpoint: str | Path | None = None,
    classes: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    count: int = 500,
    seconds: float = 40,
    device: str | None = None,
) -> Diagnosis:
    """``mmdg diagnose``, with the same arguments."""
    if count < MIN_IMAGES or not seconds >= 0:
        raise MmdgError(f"--count must be {MIN_IMAGES} or more, and --seconds 0 or more.")
    end, page, aliases = time.monotonic() + seconds, Path(out).expanduser(), aliases or {}
    with quiet_log():
        old, new = sets = open_source(source, aliases), open_images(TARGET, target)
        require_free(page, sets)
        for images in sets:
            require_enough(images, len(images.infos))
        predictor = Predictor(model, checkpoint, device=usable_device(device))
        check_aliases(predictor.classes, old, aliases)
        chosen, likely = Classes(predictor.classes, old, classes, aliases), predictor.likely_score
    with progress_bars() as bars:
        before, after = seen = survey(predictor, sets, chosen, count, end, bars)

    names, (on_source, on_target) = chosen.names, ([each.found for each in side] for side in seen)
    if (losses := estimate_loss(on_source, on_target, len(names), likely)) is None:
        raise MmdgError(
            f"The model finds nothing in {len(before)} images of --source, so there is nothing to lose. "
            "Give images on which it works, such as those that it was trained on."
        )
    boxes = [likely_counts(found, len(names), likely).mean(axis=0) for found in (on_source, on_target)]
    changes = [
        ClassChange(name, float(boxes[0][label]), float(boxes[1][label]), losses[1].get(label))
        for label, name in enumerate(names)
        if boxes[0][label] or boxes[1][label]
    ]
    changes.sort(key=lambda each: (not each.loss, -(each.loss.estimate if each.loss else each.target)))
    notes = [*old.notes, *new.notes]
    if chosen.unknown:
        notes.append(f"Left out, as the model has no such class: {', '.join(chosen.unknown)}.")
    if (fewest := min(map(len, seen))) < _FEW:
        notes.append(
            f"On only {fewest} images of a set, a loss can go unseen. --seconds and --count allow more."
        )
    result = Diagnosis(
        page,
        (len(before), len(after)),
        losses[0],
        score_images([(each.found, chosen.truth(each.info)) for each in before], names)["AP"],
        distance(*([each.features for each in side] for side in seen)),
        differences(*([each.measures for each in side] for side in seen)),
        changes,
        {},
        notes,
    )
    if not (classes or old.classes) and knows_coco(predictor.classes):  # adapting needs them named
        classes = [each.name for each in changes if each.loss] or [each.name for each in changes]
    ignored = [name for name in old.classes if classes and name_key(name) not in map(name_key, classes)]
    labelled = source if old.classes else None
    if labelled and old.is_held_out and result.verdict != "none":
        labelled = _TRAINING_SET
        notes.append(f"{source} is named as held out, so put your training images in place of {labelled}.")
    commands = next_commands(
        result.verdict, model, checkpoint, labelled, target, new, classes, ignored, aliases
    )
    result = replace(result, commands=commands)
    given = {
        "Model": checkpoint or model,
        "Source": f"{source}, {len(before):,} of {len(old.infos):,} images",
        "Target": f"{target}, {len(after):,} of {len(new.infos):,} images",
    }
    write_page(result, before, after, names, likely, given)
    return result
