from dataclasses import replace

import numpy as np
import pytest
from mmdet.evaluation import eval_map
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmdg.evaluation import (
    SIZE_VARIANTS,
    VARIANTS,
    Detections,
    Truth,
    class_table,
    score_domains,
    score_images,
)
from mmdg.evaluation.intervals import score_intervals

CLASSES = ["car", "bus", "absent"]


def random_images(seed, count=12, most=30, grid=False, ties=False):
    """Crowded images. On a coarse grid, overlaps tie and fall exactly on the thresholds."""
    rng = np.random.default_rng(seed)
    images = []
    for _ in range(count):
        true, found = rng.integers(0, 9), rng.integers(0, most)
        corner = rng.uniform(0, 8, (true + 2, 2))
        boxes = np.hstack([corner, corner + rng.uniform(4, 12, corner.shape)])
        labels = np.append(rng.integers(0, 2, true), [0, 2])
        near = rng.integers(0, true + 2, found)
        guesses = boxes[near] + rng.normal(0, 0.6, (found, 4))
        if grid:
            boxes, guesses = ((values / 2).round() * 2 for values in (boxes, guesses))
        scores = rng.random(found).round(1 if ties else 9).astype(np.float32)
        kind = rng.choice(3, true, p=[0.7, 0.15, 0.15])
        truth = Truth(boxes[:true], labels[:true], kind > 0, kind == 2)
        images.append((Detections(guesses.astype(np.float32), labels[near], scores), truth))
    return images


def as_coco(parts):
    annotations = []
    for image, part in enumerate(parts):
        for i, (x1, y1, x2, y2) in enumerate(part.boxes.tolist()):
            entry = dict(id=len(annotations) + 1, image_id=image, category_id=int(part.labels[i]))
            area = (x2 - x1) * (y2 - y1)
            if isinstance(part, Truth):  # only an area out of range makes pycocotools ignore a single object
                area = area if part.areas is None or np.isnan(part.areas[i]) else part.areas[i]
                entry.update(iscrowd=int(part.crowd[i]), area=1e11 if part.ignored[i] else area)
            else:
                entry.update(score=float(part.scores[i]), area=area)
            annotations.append(dict(entry, bbox=[x1, y1, x2 - x1, y2 - y1]))
    coco = COCO()
    images, categories = ([dict(id=i) for i in range(len(items))] for items in (parts, CLASSES))
    coco.dataset = dict(images=images, categories=categories, annotations=annotations)
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("options", [{}, dict(grid=True, ties=True, count=40), dict(most=500, count=4)])
def test_coco_variants_equal_pycocotools(seed, options):
    images = random_images(seed, **options)
    reference = COCOeval(as_coco([t for _, t in images]), as_coco([d for d, _ in images]), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    scores = score_images(images, CLASSES)
    assert [scores["AP"], scores["AP50"]] == pytest.approx(100 * reference.stats[:2], abs=1e-8)
    for label, name in enumerate(CLASSES[:2]):
        precision = 100 * reference.eval["precision"][:, :, label, 0, -1]
        assert scores["classes"][name]["AP"] == pytest.approx(precision.mean(), abs=1e-8)
        assert scores["classes"][name]["AP50"] == pytest.approx(precision[0].mean(), abs=1e-8)


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("options", [{}, dict(grid=True, ties=True, count=40), dict(most=500, count=6)])
def test_ap_by_size_equals_pycocotools(stated, options):
    """Boxes of all sizes compete for a detection. On the grid, some areas lie exactly on a range's end."""
    rng, images = np.random.default_rng(0), []
    for number, (found, truth) in enumerate(random_images(1, **options)):
        scale, count = (4, 12)[number % 2], len(truth.labels)
        areas = rng.choice([np.nan, 500, 32**2, 5000, 96**2, 20000], count) if stated else None
        truth = replace(truth, boxes=truth.boxes * scale, areas=areas)
        images.append((replace(found, boxes=found.boxes * scale), truth))
    reference = COCOeval(as_coco([t for _, t in images]), as_coco([d for d, _ in images]), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    scores = score_images(images, CLASSES)
    assert min(reference.stats[3:6]) > 0
    assert [scores[each] for each in SIZE_VARIANTS] == pytest.approx(100 * reference.stats[3:6], abs=1e-8)
    per_class = reference.eval["precision"][:, :, :, 1:, -1].mean(axis=(0, 1))
    found = np.array([[own[each] for each in SIZE_VARIANTS] for own in scores["classes"].values()], float)
    np.testing.assert_allclose(found, np.where(per_class < 0, np.nan, 100 * per_class), atol=1e-8)


@pytest.mark.parametrize(("variant", "mode"), [("VOC07", "11points"), ("VOC12", "area")])
@pytest.mark.parametrize("options", [{}, dict(grid=True, count=80), dict(most=500, count=4)])
def test_voc_variants_equal_eval_map(variant, mode, options):
    images = [(d, replace(t, crowd=t.crowd & False)) for d, t in random_images(5, **options)]  # VOC has none
    found = [[np.column_stack([d.boxes, d.scores])[d.labels == c] for c in range(3)] for d, _ in images]
    true = [
        dict(
            bboxes=t.boxes[~t.ignored],
            labels=t.labels[~t.ignored],
            bboxes_ignore=t.boxes[t.ignored],
            labels_ignore=t.labels[t.ignored],
        )
        for _, t in images
    ]
    mean, classes = eval_map(found, true, eval_mode=mode, nproc=1, logger="silent")
    scores = score_images(images, CLASSES)
    assert scores[variant] == pytest.approx(100 * mean, abs=1e-4)
    for name, expected in zip(CLASSES[:2], classes, strict=False):
        assert scores["classes"][name][variant] == pytest.approx(100 * expected["ap"], abs=1e-4)


def test_coco_drops_a_hit_past_the_hundredth_detection_and_voc_keeps_it():
    boxes = np.array([[50, 50, 60, 60]] * 100 + [[0, 0, 9, 9]])
    truth = Truth(boxes[-1:], np.array([0]), np.array([False]), np.array([False]))
    for misses, expected in [(99, 1), (100, 0)]:
        found = Detections(boxes[-misses - 1 :], np.zeros(misses + 1, int), np.linspace(1, 0.1, misses + 1))
        scores = score_images([(found, truth)], ["car"])
        assert (scores["AP"], scores["VOC12"]) == pytest.approx((expected, 100 / (misses + 1)))


def objects(count):
    corners = np.column_stack(divmod(np.arange(count), 20)) * 10.0
    return np.hstack([corners, corners + 8])


@pytest.mark.parametrize(("count", "difficult"), [(101, 0), (300, 0), (120, 30)])
def test_perfect_detections_score_100_in_a_dense_image(count, difficult):
    boxes, labels = objects(count), np.zeros(count, int)
    truth = Truth(boxes, labels, np.arange(count) < difficult, np.zeros(count, bool))
    images = [(Detections(boxes, labels, np.linspace(1, 0.1, count)), truth)] * 10
    scores, intervals = score_images(images, ["car"]), score_intervals(images, ["car"], resamples=5)
    assert [[scores[variant], *intervals[variant]] for variant in VARIANTS] == [[100] * 3] * 4


def test_a_dense_class_scores_as_in_pycocotools_without_its_limit_and_the_others_as_with_it():
    rng, boxes, labels = np.random.default_rng(0), objects(250), np.repeat([0, 1], [150, 100])
    truth, near = Truth(boxes, labels, *np.zeros((2, 250), bool)), rng.integers(250, size=600)
    found = Detections(boxes[near] + rng.normal(0, 0.6, (600, 4)), labels[near], rng.random(600))
    reference = COCOeval(as_coco([truth]), as_coco([found]), "bbox")
    reference.params.maxDets = [100, 600]
    reference.evaluate()
    reference.accumulate()
    limited, unlimited = 100 * reference.eval["precision"][:, :, :, 0].mean(axis=(0, 1)).T
    scores = score_images([(found, truth)], CLASSES)["classes"]
    assert [scores["car"]["AP"], scores["bus"]["AP"]] == pytest.approx([unlimited[0], limited[1]])


@pytest.mark.parametrize(
    ("extra", "crowd", "expected"),
    [
        ([[10, 10, 20, 20], [30, 30, 40, 40]], True, 100),  # inside the region, with a tiny IoU
        ([[94, 0, 104, 10]], True, 100),
        ([[96, 0, 106, 10]], True, 50),  # mostly outside
        ([[0, 0, 200, 200]], True, 50),
        ([[10, 10, 20, 20]], False, 50),  # a difficult box excuses by IoU
    ],
)
def test_a_region_excuses_a_false_detection_by_its_share_inside(extra, crowd, expected):
    """The one object lies in the region too, and its detection is still a hit."""
    boxes, flags = np.array([[0, 0, 100, 100], [50, 50, 60, 60]]), np.array([True, False])
    guesses = np.array([*extra, [50, 50, 60, 61]])
    found = Detections(guesses, np.zeros(len(guesses), int), np.linspace(1, 0.5, len(guesses)))
    scores = score_images([(found, Truth(boxes, np.zeros(2, int), flags, flags & crowd))], ["car"])
    assert [scores[variant] for variant in ("AP50", "VOC07", "VOC12")] == [expected] * 3


def test_tables_show_names_as_they_are_written():
    name = "[bold]:car: " * 20 + "end"
    scores = score_domains({}, dict(classes=[name], domains={"[/night]": {}}))
    assert [line.split("|")[1:-1] for line in class_table(scores, "AP").splitlines()[1::2]] == [
        [f" {'AP':{len(name)}} ", " [/night] "],
        [f" {name} ", "      n/a "],
    ]


def test_unscored_and_absent_classes_count_in_no_mean():
    scores = score_images(random_images(0), CLASSES, scored_classes=["bus", "absent"])
    for variant in VARIANTS:
        assert scores["classes"]["car"][variant] is scores["classes"]["absent"][variant] is None
        assert scores[variant] == scores["classes"]["bus"][variant] > 0


def test_no_detections_score_zero_and_no_images_are_not_applicable():
    assert [score_images(random_images(0, most=1), CLASSES)[v] for v in VARIANTS] == [0] * 4
    assert [score_images([], CLASSES)[v] for v in VARIANTS] == [None] * 4


def test_a_non_finite_box_is_a_false_positive():
    boxes = np.array([[np.nan, 0, np.inf, 9], [0, 0, 9, 9]])
    truth = Truth(boxes[1:], np.array([0]), np.array([False]), np.array([False]))
    scores = score_images([(Detections(boxes, np.array([0, 0]), np.array([0.9, 0.8])), truth)], ["car"])
    assert [scores[variant] for variant in VARIANTS] == [50] * 4


def test_scores_do_not_depend_on_how_many_images_are_matched_at_once(monkeypatch):
    images = random_images(0, count=40, grid=True, ties=True)
    together = score_images(images, CLASSES)
    for pairs in (1, 500):
        monkeypatch.setattr("mmdg.evaluation.matching._PAIRS_AT_ONCE", pairs)
        assert score_images(images, CLASSES) == together


def test_a_class_that_is_not_listed_counts_for_no_other_image():
    images = random_images(0)
    assert score_images(images, CLASSES[:1])["AP"] == score_images(images, CLASSES)["classes"]["car"]["AP"]
