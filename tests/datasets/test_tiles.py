import numpy as np
import pytest
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.dataset import Compose

from mmdg import MmdgError
from mmdg.datasets.tiles import Tiling
from support import overlap


def objects(rng, longest):
    """Rows of corners, score and label, which lie apart in 700x500 pixels."""
    rows = []
    for side in [longest] * 3 + [longest / 2] * 5 + [14] * 80:
        size = rng.uniform(0.6 * side, side, 2)
        corner = rng.uniform(0, (700, 500) - size)
        box = [*corner, *corner + size]
        if all(overlap(np.add(box, [-4, -4, 4, 4]), row) == 0 for row in rows):
            rows.append([*box, rng.uniform(0.6, 0.9), rng.integers(2)])
    return np.array(rows)


def seen(truth, window, rng):
    """What a detector finds that boxes every piece, a little loosely, and may be surer of a piece."""
    boxes = (truth[:, :4] - np.tile(window[:2], 2)).clip(0, np.tile(window[2:] - window[:2], 2))
    rows = np.column_stack([boxes, truth[:, 4] + rng.uniform(0, 0.1, len(truth)), truth[:, 5]])
    rows = rows[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 2]
    rows[:, :4] += rng.uniform(-0.5, 0.5, (len(rows), 4))
    return rows


@pytest.mark.parametrize("longest, whole", [(20, False), (60, False), (260, False), (260, True)])
def test_every_object_is_found_once_and_uncut(longest, whole):
    tiling = Tiling(128, 32, whole)
    windows = tiling.windows(700, 500)
    for rng in map(np.random.default_rng, range(4)):
        truth = objects(rng, longest)
        merged = tiling.merge(windows, [seen(truth, window, rng) for window in windows])
        assert len(merged) == len(truth) and (np.diff(merged[:, 4]) <= 0).all()
        for row in truth:
            best = max(merged, key=lambda found: overlap(found, row))
            assert np.abs(best[:4] - row[:4]).max() < 1 and best[5] == row[5]


def test_boxes_that_one_tile_keeps_apart_stay_apart():
    tiling, crowd = Tiling(100, 50), np.array([[60, 10, 80, 40, 0.9, 0], [63, 10, 83, 40, 0.8, 0]])
    merged = tiling.merge(tiling.windows(150, 100), [crowd, crowd - [50, 0, 50, 0, 0, 0]])
    np.testing.assert_allclose(merged, crowd, atol=1e-5)
    assert tiling.merge(tiling.windows(150, 100), [crowd[:0]] * 2).shape == (0, 6)


@pytest.mark.parametrize("width, height", [(1, 1), (128, 128), (129, 40), (1000, 225)])
def test_tiles_are_equal_and_cover_the_image(width, height):
    windows = Tiling(128, 32).windows(width, height)
    assert {(x2 - x1, y2 - y1) for x1, y1, x2, y2 in windows} == {(min(width, 128), min(height, 128))}
    assert windows.min(axis=0)[:2].tolist() == [0, 0] and windows.max(axis=0)[2:].tolist() == [width, height]
    assert all((np.diff(np.unique(starts)) <= 128 - 32).all() for starts in windows.T[:2])
    with pytest.raises(MmdgError, match="in pixels"):
        Tiling(128, 0.2)


def test_training_tiles_mostly_hold_an_object_and_record_their_geometry():
    image, box = np.zeros((600, 800, 3), np.uint8), np.array([[500, 100, 510, 112]], np.float32)
    image[100:112, 500:510] = 255
    sizing = [dict(type="Resize", scale=(128, 128), keep_ratio=True), dict(type="RandomFlip", prob=0.5)]
    pipeline, held = Compose([dict(type="RandomTile", size=64, overlap=16), *sizing]), 0
    np.random.seed(0)
    for _ in range(50):
        truth = dict(
            gt_bboxes=HorizontalBoxes(box), gt_bboxes_labels=np.ones(1), gt_ignore_flags=np.zeros(1, bool)
        )
        tile = pipeline(dict(img=image, img_shape=(600, 800), **truth))
        assert tile["img"].shape == (128, 128, 3) and len(tile["gt_bboxes_labels"]) == tile["img"].any()
        if tile["img"].any():
            held, (ys, xs), moved = held + 1, (tile["img"][..., 0] > 127).nonzero(), HorizontalBoxes(box)
            moved.project_(tile["homography_matrix"])
            moved.clip_((128, 128))
            shown = [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]
            assert tile["gt_bboxes"].numpy()[0].tolist() == moved.numpy()[0].tolist() == shown
    assert 32 < held < 48
    corners = {tuple(pipeline(dict(img=image))["homography_matrix"][:2, 2]) for _ in range(10)}
    assert len(corners) == 10
