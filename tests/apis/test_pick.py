import json
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from mmdet.registry import DATASETS

from mmdg import MmdgError
from mmdg.apis.pick import pick
from mmdg.datasets.images import read_image
from mmdg.jobs.adapt.formats import detect
from mmdg.jobs.pick.choice import diverse
from mmdg.predictor import Predictor
from mmdg_cli import app
from videos import write_video


@pytest.fixture(scope="module")
def scenes(released):
    return [cv2.imread(str(file)) for file in sorted((released / "day").iterdir())[:12]]


def infos(data, role):
    dataset = DATASETS.build(detect(data, role)[1] | dict(labelled=role != "target", test_mode=True))
    return [dataset.get_data_info(index) for index in range(len(dataset))]


def test_the_picked_set_reads_back_and_shares_no_scene_with_the_test_set(released, scenes, tmp_path):
    model, images, out = released / "adapt_finished", tmp_path / "images", tmp_path / "out"
    for number, pixels in enumerate(scenes):
        (images / str(number)).mkdir(parents=True)
        cv2.imwrite(str(images / f"{number}/a b.png"), pixels)
        cv2.imwrite(str(images / f"{number}/a b.bmp"), cv2.add(pixels, (3, 3, 3, 0)))
    (images / "broken.jpg").touch()
    result = pick(model, images, out, count=4, test_count=3)
    train, test, rest = ({Path(n).parent for n in part} for part in (result.train, result.test, result.rest))
    assert (len(train), len(test), len(rest), len(result.unreadable)) == (4, 3, 9, 1) and not test & (
        train | rest
    )
    assert [len(infos(out, "test")), len(infos(result.target, "target"))] == [3, 14]
    assert not any(info["instances"] for info in infos(out, "test"))

    predictor, tasks = Predictor(model), json.loads((out / "label_studio/train.json").read_text())
    assert result.boxes > 4
    for name, info, task in zip(result.train, infos(out, "source"), tasks, strict=True):
        assert np.array_equal(read_image(info["img_path"]), read_image(images / name))
        found, boxes = (
            predictor.detect(images / name).by_falling_score(),
            [b["bbox"] for b in info["instances"]],
        )
        np.testing.assert_allclose(boxes, found.boxes[found.scores >= 0.5], atol=0.01)
        assert str(out / task["data"]["image"].partition("?d=")[2]) == info["img_path"]
        values = [region["value"] for region in task["predictions"][0]["result"]]
        np.testing.assert_allclose([(v["x"] * 0.64, v["y"] * 0.48) for v in values], np.array(boxes)[:, :2])
    assert len(zipfile.ZipFile(out / "cvat.zip").namelist()) == 2 + 4 + 3

    drawn = pick(model, images, tmp_path / "drawn", count=5, test_count=3, random=True)
    assert drawn.test == result.test and len({Path(name).parent for name in drawn.train} - test) == 5
    with pytest.raises(MmdgError, match="only 9 of its 24"):
        pick(model, images, tmp_path / "few", count=10, test_count=3)
    assert not list((tmp_path / "few").iterdir())


def test_a_videos_test_frames_have_no_neighbour_among_the_others(released, scenes, tmp_path, capsys):
    video, out = write_video(tmp_path / "clip.avi", scenes), tmp_path / "out"
    command = f"pick {released / 'adapt_finished'} {video} --out {out} --count 3 --test-count 1"
    app(command.split(), result_action="return_value")
    assert "model-labelled" in capsys.readouterr().out
    (test,), train, rest = (
        [int(file.stem[-6:]) for file in (out / place).iterdir()]
        for place in ("images/test", "images/train", "unlabelled")
    )
    assert len(train) == 3 and rest and not set(train) & set(rest)
    assert min(abs(number - test) for number in train + rest) > 1


def test_the_choice_covers_rare_kinds_and_leans_to_images_with_objects():
    rng = np.random.default_rng(0)
    kinds, thumbnails = np.repeat([0, 1, 2], [50, 3, 3]), rng.integers(256, size=(56, 8, 8), dtype=np.uint8)
    features = np.eye(3)[kinds] + rng.normal(0, 0.01, (56, 3))
    assert sorted(kinds[diverse(features, np.zeros(56), thumbnails, 3, 0)]) == [0, 1, 2]
    line = np.arange(56.0)[:, None]
    assert diverse(line, 100 * (line[:, 0] > 50), thumbnails, 1, 0)[0] > 45
