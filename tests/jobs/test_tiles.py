import json
from dataclasses import asdict

import cv2
import numpy as np
import pytest
from mmengine import Config

from mmdg.apis.adapt import adapt
from mmdg.apis.export import export
from mmdg.checkpoints import save_detector
from mmdg.config import load_config
from mmdg.config_text import config_text
from mmdg.datasets.tiles import Tiling
from mmdg.jobs.adapt.pipelines import Pipelines
from mmdg.jobs.adapt.tiles import choose_tiles
from mmdg.labelling.sources import open_source
from mmdg.pipelines import inference_pipeline, tiled, untiled
from mmdg.predictor import Predictor
from support import make_runner

TILING = Tiling(64, 24)


def steps(*scale):
    resize = dict(type="Resize", scale=scale, keep_ratio=True)
    return [dict(type="LoadImageFromFile"), resize, dict(type="PackDetInputs")]


def images(width, height, sides):
    boxes = [dict(bbox=[0, 0, side, side], ignore_flag=0) for side in sides]
    return [dict(width=width, height=height, instances=boxes)]


def test_only_small_objects_in_large_images_get_tiles():
    assert choose_tiles(images(512, 410, [10, 18, 40]), steps(320, 320)) is None
    assert choose_tiles(images(160, 160, [3]), steps(320, 320)) is None  # it is enlarged already
    assert choose_tiles(images(2000, 1500, []), steps(320, 320)) is None
    choice = choose_tiles(images(2000, 1500, [40, 44, 48]), steps(320, 320))
    assert (choice.tiling.size, choice.tiling.whole) == (587, False) and choice.tiling.overlap > 48
    assert "would be 7 px" in choice.note and "it is 24 px" in choice.note
    tiny = choose_tiles(images(2000, 1500, [7] * 9 + [900]), steps(1333, 800))
    assert (tiny.tiling.size, tiny.scale, tiny.tiling.whole) == (400, 2, True)
    assert choose_tiles(images(64, 64, [30]), tiled(steps(64, 64), TILING)).tiling == TILING


def test_training_crops_a_tile_before_it_resizes():
    pipelines = Pipelines(Config(dict(test_pipeline=tiled(steps(64, 64), TILING))), 128)
    assert pipelines.weak()[2:4] == [dict(type="RandomTile", **asdict(TILING)), steps(128, 128)[1]]
    assert untiled(pipelines.test) == ([dict(type="LoadImage"), *steps(128, 128)[1:]], TILING)


@pytest.fixture(scope="module")
def canvas(released, tmp_path_factory):
    """The four test images, each three times, side by side."""
    folder, content = tmp_path_factory.mktemp("canvas"), json.loads((released / "test.json").read_text())
    pixels, boxes = np.zeros((144, 256, 3), np.uint8), []
    for cell in range(12):
        image, left, top = content["images"][cell * 5 // 4 % 4], cell % 4 * 64, cell // 4 * 48
        pixels[top : top + 48, left : left + 64] = cv2.imread(str(released / "test" / image["file_name"]))
        own = (each for each in content["annotations"] if each["image_id"] == image["id"])
        boxes += [
            each | dict(image_id=0, bbox=np.add(each["bbox"], [left, top, 0, 0]).tolist()) for each in own
        ]
    cv2.imwrite(str(folder / "canvas.png"), pixels)
    content |= dict(images=[dict(id=0, file_name="canvas.png")], annotations=boxes)
    (folder / "labels.json").write_text(json.dumps(content))
    return folder


def test_tiles_are_scored_exported_and_labelled_alike(released, canvas, tmp_path):
    plain = Predictor(released / "adapt_finished")

    def scored(tiling):
        data = dict(type="CocoDomain", ann_file=str(canvas / "labels.json"), test_mode=True)
        data |= dict(pipeline=tiled(plain.steps, tiling))
        values = dict(
            default_scope="mmdet",
            visualizer=dict(type="Visualizer"),
            model=dict(type="SingleNetworkDetector", detector=plain.config.to_dict()["model"]),
            test_dataloader=dict(
                sampler=dict(type="DefaultSampler"), dataset=dict(type="DomainMix", domains=dict(big=data))
            ),
            test_evaluator=dict(type="DomainMetric"),
            test_cfg=dict(type="TestLoop"),
            load_from=str(plain.files.checkpoint),
            work_dir=str(tmp_path),
        )
        (tmp_path / "tested.py").write_text(config_text(values))
        runner = make_runner(load_config(tmp_path / "tested.py"))
        score, loader = runner.test()["big/AP50"], runner.test_dataloader
        return score, runner.model.test_step(next(iter(loader)))[0].pred_instances

    (before, _), (after, found) = scored(None), scored(TILING)
    assert before < 10 and after > 80
    result = export(tmp_path / "tested.py", plain.files.checkpoint, tmp_path / "export")
    assert (result.tiles, result.needs) == (TILING, ())
    assert load_config(result.config).test_dataloader.dataset.pipeline == steps(64, 64)
    image, tiles = str(canvas / "canvas.png"), dict(scale=1, overlap=24, whole=False)
    labeller = open_source(str(released / "adapt_finished"), plain.classes, [], {}, None, tiles)
    for own in (Predictor(tmp_path / "export").detect(image), labeller.detect(image)):
        np.testing.assert_allclose(own.boxes, found.bboxes, atol=0.01)


def test_adapt_tiles_the_student_its_labeller_and_the_report(released, canvas, tmp_path):
    model, source = released / "adapt_finished", tmp_path / "source"
    content, pixels = json.loads((canvas / "labels.json").read_text()), cv2.imread(str(canvas / "canvas.png"))
    for folder, image in [(source, cv2.add(pixels, (0, 20, 0, 0))), (tmp_path / "target", pixels[::-1])]:
        folder.mkdir()
        cv2.imwrite(str(folder / "canvas.png"), image)
    (source / "labels.json").write_text(json.dumps(content))
    given = dict(target=tmp_path / "target", test=dict(target=canvas), model=model, labeller=model)
    result = adapt(source, tmp_path / "run", **given, steps=2, control=False)
    assert result.export.tiles and "so the detector sees tiles" in " ".join(result.plan.notes)
    assert result.plan.config.model.labeller.tiles.overlap == result.export.tiles.overlap
    assert json.loads(result.report.scores.read_text())["domains"]["target"]["AP50"] > 10


def test_a_hugging_face_export_keeps_its_tiles_until_it_is_trained_without(tiny_hf, canvas, tmp_path):
    def exported(model, tiling, out):
        start = Predictor(model)
        pipeline = tiled(untiled(inference_pipeline(start.config))[0], tiling)
        wrapper = dict(type="SingleNetworkDetector", detector=start.config.to_dict()["model"])
        (tmp_path / "run.py").write_text(config_text(dict(model=wrapper, test_pipeline=pipeline)))
        save_detector(tmp_path / "run.pth", start.detector.state_dict(), dict(classes=start.classes))
        export(tmp_path / "run.py", tmp_path / "run.pth", out)
        return Predictor(out)

    first = exported(tiny_hf(), Tiling(160, 32), tmp_path / "first")
    second = exported(tmp_path / "first", None, tmp_path / "second")
    assert (untiled(first.steps)[1], untiled(second.steps)[1]) == (Tiling(160, 32), None)
    pixels = cv2.imread(str(canvas / "canvas.png"))
    windows = Tiling(160, 32).windows(256, 144)
    parts = [second.detect(pixels[y1:y2, x1:x2].copy()) for x1, y1, x2, y2 in windows]
    rows = Tiling(160, 32).merge(windows, [np.column_stack([p.boxes, p.scores, p.labels]) for p in parts])
    assert len(rows) > 0
    np.testing.assert_allclose(np.sort(first.detect(pixels).boxes, 0), np.sort(rows[:, :4], 0), atol=0.01)
