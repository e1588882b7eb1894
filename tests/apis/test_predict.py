import json
import os
import shutil

import cv2
import numpy as np
import pytest
from mmdet.registry import DATASETS
from PIL import Image

from mmdg import MmdgError
from mmdg.apis.predict import predict
from mmdg.datasets.images import read_image
from mmdg.jobs.adapt.formats import detect
from mmdg.jobs.predict.journal import Journal
from mmdg.jobs.predict.labels import Labels, write_coco
from mmdg.jobs.predict.ranks import rank_and_count
from mmdg.predictor import Predictor
from mmdg_cli import app
from videos import write_video

NAMES = ["a.png", "a.bmp", "deep/er/a.png", " é <&> #1.v2.PNG", "classes.png", os.fsdecode(b"\xff.png")]


@pytest.fixture(scope="module")
def model(released):
    return released / "adapt_finished"


@pytest.fixture(scope="module")
def folder(released, tmp_path_factory):
    root, files = tmp_path_factory.mktemp("photos"), sorted((released / "day").iterdir())
    for name, file in zip(NAMES, files, strict=False):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(file).save(root / name)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(files[9]).transpose(Image.Transpose.ROTATE_90).save(root / "turned.jpg", exif=exif, quality=95)
    Image.new("RGB", (50, 40)).save(root / "blank.png")
    return root


def read_back(data):
    """For each image, its class names and boxes."""
    dataset = DATASETS.build(detect(data, "source")[1])
    names, infos = dataset.metainfo["classes"], map(dataset.get_data_info, range(len(dataset)))
    return {
        info["img_path"]: (
            [names[b["bbox_label"]] for b in info["instances"]],
            [b["bbox"] for b in info["instances"]],
        )
        for info in infos
    }


@pytest.mark.parametrize("format, tolerance", [("coco", 0.01), ("yolo", 0.01), ("voc", 0.51)])
def test_mmdgs_readers_get_the_models_boxes_back(model, folder, tmp_path, format, tolerance):
    result = predict(model, folder, tmp_path, format=format, pictures=True)
    read, predictor = read_back(f"{result.labels}:{folder}"), Predictor(model)
    assert len(read) == result.images == len(list(tmp_path.glob("pictures/**/*.jpg"))) == len(NAMES) + 2
    assert result.boxes == sum(len(boxes) for _, boxes in read.values()) > 10
    for path, (names, boxes) in read.items():
        found = predictor.detect(path).by_falling_score()
        assert names == [predictor.classes[label] for label in found.labels[found.scores >= 0.5]]
        np.testing.assert_allclose(np.reshape(boxes, (-1, 4)), found.boxes[: len(boxes)], atol=tolerance)
    assert read[str(folder / "turned.jpg")][0] and read_image(tmp_path / "pictures/turned.jpg").shape[:2] == (
        48,
        64,
    )


def test_it_goes_on_after_an_interruption_and_follows_changed_files(model, folder, tmp_path, monkeypatch):
    images, out, add = shutil.copytree(folder, tmp_path / "images"), tmp_path / "out", Journal.add
    (images / "zero.jpg").touch()

    def stop(journal, item, result):
        if len(journal.entries()) == 3:
            raise KeyboardInterrupt
        add(journal, item, result)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "add", stop)
        predict(model, images, out)
    with next(out.glob(".predict/*.jsonl")).open("a") as journal:
        journal.write('["half a li')
    result = predict(model, images, out)
    assert (result.kept, result.images, len(result.unreadable)) == (
        3,
        8,
        1,
    ) and "zero.jpg" in result.unreadable[0]
    whole = read_back(f"{predict(model, images, tmp_path / 'whole').labels}:{images}")
    for path, (names, boxes) in read_back(f"{result.labels}:{images}").items():
        assert names == whole[path][0] and np.allclose(boxes, whole[path][1], atol=0.01)
    result.labels.write_text("corrected")
    assert predict(model, images, out).labels.read_text() == "corrected"
    shutil.copy(images / "blank.png", images / "a.png")
    shutil.copy(images / "a.bmp", images / "zero.jpg")
    again = predict(model, images, out)
    assert (again.kept, again.images, again.unreadable) == (7, 9, [])
    assert [file.read_text() for file in again.edited] == ["corrected"]
    (images / "a.png").unlink()
    assert not predict(model, images, out).edited
    with pytest.raises(MmdgError, match="differ in --threshold"):
        predict(model, images, out, threshold=0.1)


def test_an_edited_label_file_survives_a_change_of_its_image(model, folder, tmp_path):
    images, out = shutil.copytree(folder / "deep/er", tmp_path / "images"), tmp_path / "out"
    file = predict(model, images, out, format="yolo").labels / "a.txt"
    first = file.read_text()
    shutil.copy(folder / "classes.png", images / "a.png")
    assert not predict(model, images, out, format="yolo").edited and file.read_text() != first
    for stamp in (1, 2):
        file.write_text(f"correction {stamp}")
        os.utime(images / "a.png", (stamp, stamp))
        predict(model, images, out, format="yolo")
    assert [(out / f"edited/{n}/labels/a.txt").read_text() for n in "12"] == ["correction 1", "correction 2"]


def test_ranks_share_a_video_and_the_last_writes_the_result(model, released, tmp_path, monkeypatch, capsys):
    frames = [cv2.imread(str(file)) for file in sorted((released / "day").iterdir())[:9]]
    video, out = write_video(tmp_path / "clip.avi", frames), tmp_path / "out"
    monkeypatch.setenv("SLURM_NTASKS", "2")
    monkeypatch.setenv("SLURM_PROCID", "1")
    assert rank_and_count() == (0, 1)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    first = predict(model, video, out, every=2, frames=True)
    assert (first.images, first.left, first.labels.exists()) == (2, 3, False)
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    app(f"predict {model} {video} --out {out} --every 2 --frames".split(), result_action="return_value")
    assert "in 5 images" in capsys.readouterr().out
    names = [image["file_name"] for image in json.loads(first.labels.read_text())["images"]]
    assert names == [f"clip_00000{number}.jpg" for number in range(0, 9, 2)]
    assert all(boxes for _, boxes in read_back(out).values())


def test_a_name_that_a_model_repeats_is_one_category(tmp_path):
    image = Labels("a.jpg", 9, 9, [[0, 0, 4, 4, 0.9, label] for label in range(3)])
    write_coco(tmp_path / "out.json", lambda: [image], ["N/A", "car", "N/A"], "")
    content = json.loads((tmp_path / "out.json").read_text())
    assert content["categories"] == [dict(id=1, name="N/A"), dict(id=2, name="car")]
    assert [each["category_id"] for each in content["annotations"]] == [1, 2, 1]


def test_it_reads_only_a_few_batches_ahead(model):
    drawn = []
    next(Predictor(model).predict(drawn.append(n) or np.zeros((900, 900, 3), np.uint8) for n in range(999)))
    assert len(drawn) < 40


def test_it_writes_neither_among_the_images_nor_over_other_files(model, folder, tmp_path):
    (tmp_path / "mine.txt").touch()
    for images, out, message in [
        (folder, folder / "out", "inside"),
        (folder, tmp_path, "in use"),
        (tmp_path, folder, "no images"),
    ]:
        with pytest.raises(MmdgError, match=message):
            predict(model, images, out)
    assert list(tmp_path.iterdir()) == [tmp_path / "mine.txt"]
