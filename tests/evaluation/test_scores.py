import numpy as np
import pytest
from mmdet.evaluation import eval_map
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmdg.evaluation import VARIANTS, Detections, Truth, score_images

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
            if isinstance(part, Truth):  # only an area out of range makes pycocotools ignore a single object
                entry.update(iscrowd=int(part.crowd[i]), area=1e11 if part.ignored[i] else 1)
            else:
                entry.update(score=float(part.scores[i]), area=1)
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


@pytest.mark.parametrize(("variant", "mode"), [("VOC07", "11points"), ("VOC12", "area")])
@pytest.mark.parametrize("options", [{}, dict(grid=True, count=80), dict(most=500, count=4)])
def test_voc_variants_equal_eval_map(variant, mode, options):
    images = random_images(5, **options)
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
