"""Compares the loss that `mmdg diagnose` estimates with the true one, leaving one shift out at a time.

    python tools/check_diagnose.py pairs.yml --cache work_dirs/diagnose

docs/diagnose.md describes the file. The last line gives the constants for mmdg/jobs/diagnose/loss.py.
"""

import argparse
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import yaml
from mmengine.registry import init_default_scope
from rich.progress import track
from scipy.stats import spearmanr

from mmdg.datasets.images import read_image
from mmdg.evaluation.intervals import MIN_IMAGES
from mmdg.evaluation.matching import Detections, ScoredImage
from mmdg.evaluation.scores import score_images
from mmdg.files import atomic_write, file_digest
from mmdg.jobs.adapt.folder import digest
from mmdg.jobs.diagnose.loss import RANGE, Formula, Loss, estimate_loss
from mmdg.jobs.diagnose.result import span
from mmdg.jobs.diagnose.sets import Classes, open_images
from mmdg.jobs.training import quiet_log
from mmdg.predictor import Predictor
from mmdg.settings import Settings

FORMULAS = [Formula(*each) for each in product((1, 2, 3, 5), (0, 0.25, 0.5))]
REAL, CORRUPTED, UNSHIFTED = "real", "corrupted", "unshifted"
DRAWS = 30
CORRUPTIONS = dict(
    haze=lambda pixels, level: pixels * (1 - level) + 200 * level,
    dark=lambda pixels, level: pixels * (1 - level),
    blur=lambda pixels, level: cv2.GaussianBlur(
        pixels.astype(np.float32), (0, 0), level * max(pixels.shape) / 100
    ),
    noise=lambda pixels, level: (
        pixels + np.random.default_rng(int(pixels.sum())).normal(0, 100 * level, pixels.shape)
    ),
)


class Pair(NamedTuple):
    shift: str
    model: str
    kind: str
    title: str
    true: float
    """The share of the AP on held-out source images that is lost."""
    true_by_class: dict[int, float]
    estimates: dict[Formula, tuple[Loss, dict[int, Loss]]]
    """Their ranges are those of the resamples alone."""
    target: Sequence[Detections]
    estimate: Callable[..., tuple[Loss, dict[int, Loss]] | None]
    """`estimate_loss`, for this model."""

    def error(self, formula: Formula) -> float:
        return max(self.true, 0) - max(self.estimates[formula][0].estimate, 0)


def corrupted(pixels: np.ndarray, how: str) -> np.ndarray:
    if not how:
        return pixels
    name, level = how.split()
    return CORRUPTIONS[name](pixels, float(level)).clip(0, 255).round().astype(np.uint8)


def predictions(predictor: Predictor, paths: Sequence[str], how: str, folder: Path) -> list[Detections]:
    """Each image passes the model once, in all runs with this ``folder``."""
    file = folder / f"{digest([predictor.identity, how])[:24]}.pkl"
    known = pickle.loads(file.read_bytes()) if file.is_file() else {}
    keys = list(map(file_digest, paths))
    if new := [(key, path) for key, path in zip(keys, paths, strict=True) if key not in known]:
        for key, path in track(new, "Predicting", transient=True):
            known[key] = predictor.detect(corrupted(read_image(path), how))
        with atomic_write(file) as staged:
            staged.write_bytes(pickle.dumps(known))
    return [known[key] for key in keys]


def pairs_of(entry: Settings, model: str, count: int, folder: Path) -> Iterator[Pair]:
    predictor, aliases = Predictor(model, most=entry.get("longest_side")), entry.get("aliases", {})
    opened = cache(lambda key: open_images(key, entry[key], aliases))
    names = Classes(predictor.classes, opened("source"), (), aliases).names
    estimate = partial(estimate_loss, classes=len(names), likely_score=predictor.likely_score, errors=(0, 0))

    def scored(key: str, how: str = "") -> list[ScoredImage]:
        infos = opened(key).infos[: count // 2 if how else count]
        classes = Classes(predictor.classes, opened(key), names, aliases)
        found = predictions(predictor, [info["img_path"] for info in infos], how, folder)
        return list(zip(map(classes.found, found), map(classes.truth, infos), strict=True))

    def pair(kind: str, title: str, *sets: Sequence[ScoredImage]) -> Pair:
        """The estimate compares the first two sets, and the truth the second with the last."""
        source, target = ([found for found, _ in images] for images in sets[:2])
        after, before = (score_images(images, names) for images in (sets[1], sets[-1]))
        aps = [(before["classes"][name]["AP"], after["classes"][name]["AP"]) for name in names]
        by_class = {label: 1 - new / old for label, (old, new) in enumerate(aps) if old and new is not None}
        estimates = {}
        for formula in FORMULAS:
            losses = estimate(source, target, formula=formula)
            if losses is None or not before["AP"]:
                raise SystemExit(f"{model} finds nothing in the source of {entry['shift']}. Take it out.")
            estimates[formula] = losses
        true = 1 - (after["AP"] or 0) / (before["AP"] or 1)
        return Pair(entry["shift"], model, kind, title, true, by_class, estimates, target, estimate)

    held_key = "source_test" if "source_test" in entry else "source"
    source, held, target = scored("source"), scored(held_key), scored("target")
    yield pair(REAL, "target", source, target, held)
    if "source_test" in entry:
        aps = (f"{score_images(images, names)['AP']:.1f}" for images in (source, held))
        yield pair(UNSHIFTED, f"splits of {' and '.join(aps)} AP", source, held)
    for how in entry.get("corruptions", ()):
        changed = scored(held_key, how)
        yield pair(CORRUPTED, how, source, changed, held[: len(changed)])


def fit(pairs: Sequence[Pair]) -> Formula:
    return min(FORMULAS, key=lambda formula: sum(abs(pair.error(formula)) for pair in pairs))


def left_out(pairs: Sequence[Pair]) -> list[Formula]:
    """For each pair, the formula that the other shifts choose."""
    return [fit([other for other in pairs if other.shift != pair.shift]) for pair in pairs]


def error_range(pairs: Sequence[Pair]) -> tuple[float, float]:
    chosen = zip(pairs, left_out(pairs), strict=True)
    errors = [pair.error(own) / pair.estimates[own][0].unit for pair, own in chosen]
    low, high = np.quantile(errors, RANGE).round(2).tolist()
    return low, high


def false_alarms(pair: Pair, formula: Formula, count: int) -> int:
    """Among `DRAWS` pairs of disjoint samples of the target, each of ``count`` images at most."""
    generator, alarms, count = np.random.default_rng(0), 0, min(count, len(pair.target) // 2)
    for _ in range(DRAWS):
        images = [pair.target[index] for index in generator.permutation(len(pair.target))]
        losses = pair.estimate(images[:count], images[-count:], formula=formula)
        alarms += bool(losses and losses[0].is_clear)
    return alarms


def report(pairs: Sequence[Pair]) -> Iterator[str]:
    rows, by_class, chosen = [], [], list(zip(pairs, left_out(pairs), strict=True))
    for pair, formula in chosen:
        loss, classes = pair.estimates[formula]
        loss = loss.widened(error_range([other for other in pairs if other.shift != pair.shift]))
        is_inside = loss.low <= max(pair.true, 0) <= loss.high
        rows.append((pair.true, loss.estimate, abs(pair.error(formula)), is_inside, loss.is_clear))
        if len(classes) > 1 and pair.kind != UNSHIFTED:
            by_class += [
                (true, classes[key].estimate) for key, true in pair.true_by_class.items() if key in classes
            ]
        yield (
            f"{pair.shift}, {Path(pair.model).name}, {pair.kind} {pair.title}: true {pair.true:.0%}, "
            f"estimated {loss.estimate:.0%} ({span(loss)}){', alarm' if loss.is_clear else ''}"
        )
    for kind in (REAL, CORRUPTED, UNSHIFTED, "all"):
        if members := [row for row, pair in zip(rows, pairs, strict=True) if kind in (pair.kind, "all")]:
            true, estimate, error, inside, alarms = np.array(members, float).T
            ranks = f"rank correlation {spearmanr(true, estimate)[0]:.2f}, " if np.ptp(true) else ""
            yield (
                f"{kind}: {len(true)} pairs, {ranks}mean error {error.mean():.0%}, "
                f"{inside.sum():.0f} in range, {alarms.sum():.0f} alarms"
            )
    if by_class:
        yield f"single classes: {len(by_class)}, rank correlation {spearmanr(by_class)[0]:.2f}"
    for count in (MIN_IMAGES, max(len(pair.target) for pair in pairs) // 2):
        raised = [false_alarms(pair, formula, count) for pair, formula in chosen if pair.kind == REAL]
        yield f"two samples of one set, of {count} images: {sum(raised)} alarms in {DRAWS * len(raised)}"
    yield f"From {len({pair.model for pair in pairs})} models: {fit(pairs)}, ERRORS = {error_range(pairs)}"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("work_dirs/diagnose"))
    parser.add_argument("--count", type=int, default=96, help="images of a set; half as many are corrupted")
    given = parser.parse_args(arguments)
    entries = yaml.safe_load(given.pairs.read_text(encoding="utf-8"))
    if len({entry["shift"] for entry in entries}) < 3:
        parser.error("leaving one out needs three or more shifts")
    init_default_scope("mmdet")
    with quiet_log():
        runs = [(entry, model) for entry in entries for model in entry["models"]]
        pairs = [pair for entry, model in runs for pair in pairs_of(entry, model, given.count, given.cache)]
    print(*report(pairs), sep="\n")


if __name__ == "__main__":
    main()
