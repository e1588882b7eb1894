"""`mmdg adapt` without a source, with a few target labels, and with several sets and videos."""

import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from mmdet.datasets import CocoDataset
from mmdet.registry import DATASETS

from mmdg import MmdgError
from mmdg.apis.adapt import adapt
from mmdg.compat import read_checkpoint
from mmdg.config import load_config
from mmdg.datasets.formats import VideoDomain
from mmdg.files import write_json, write_text
from mmdg.jobs.adapt.classes import classes_without_labels
from mmdg.jobs.adapt.data import read_data
from mmdg.jobs.adapt.folder import RunFolder
from mmdg.jobs.adapt.job import Job
from mmdg.jobs.adapt.request import Request
from mmdg.jobs.check.audit import audit
from mmdg.jobs.check.trial import trial
from mmdg.jobs.training import progress_bars
from mmdg.recipes import RECIPES, Budget, DetectorSpec, Domains, make_recipe
from released.pins import CLASSES

SPEC = DetectorSpec(3, 16, 0.8, 0.5, True, True)
SOURCE, TARGET, LABELS = dict(root="a"), dict(root="b", labelled=False), dict(root="c", role="target")


@pytest.fixture
def start(released, monkeypatch):
    monkeypatch.setattr("mmdg.jobs.adapt.plan.TRIAL_STEPS", 1)
    return dict(config=released / "detector.py", checkpoint=released / "start.pth", steps=2)


@pytest.fixture
def composed(tmp_path, start):
    def compose(*sets, **more):
        result = Job(Request(*sets, **start | more), RunFolder(tmp_path / "run")).compose()
        write_text(tmp_path / "config.py", result.text)
        return load_config(tmp_path / "config.py"), " ".join([*result.notes, *result.warnings])

    return compose


def subset(released, name, out, positions, rename=lambda name: name, boxed=None, classes=CLASSES):
    """A COCO file of some of a released set's images, with the boxes of those at ``boxed``."""
    coco = json.loads((released / f"{name}.json").read_text())
    images = [coco["images"][each] for each in positions]
    wanted = {coco["images"][each]["id"] for each in boxed or positions}
    categories = [each for each in coco["categories"] if each["name"] in classes]
    kinds = {each["id"] for each in categories}
    boxes = [
        each for each in coco["annotations"] if each["image_id"] in wanted and each["category_id"] in kinds
    ]
    files = [released / name / each["file_name"].rpartition("/")[2] for each in images]
    images = [dict(each, file_name=rename(str(file))) for each, file in zip(images, files, strict=True)]
    write_json(out, dict(images=images, annotations=boxes, categories=categories))
    return files


def files_of(settings):
    built = DATASETS.build({key: each for key, each in settings.items() if key not in ("role", "pipeline")})
    return [built.get_data_info(index)["img_path"] for index in range(len(built))]


def write_video(path, images):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"FFV1"), 10, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()


def test_a_model_and_a_target_adapt_source_free_and_the_start_is_the_control(released, start, tmp_path):
    tests = {"target": released / "test.json"}
    result = adapt(None, tmp_path / "run", target=released / "night", test=tests, **start)
    config = result.plan.config
    assert result.plan.method == "source_free" and list(config.train_dataloader.dataset.domains) == ["target"]
    assert result.export.classes == CLASSES and not (tmp_path / "run/control").exists()
    before, after = (
        read_checkpoint(tmp_path / "run" / name)["state_dict"] for name in ("start.pth", "iter_2.pth")
    )
    assert any(not value.equal(after[f"teacher.{key}"]) for key, value in before.items())
    assert "for the starting model" in result.report.verdict and "control" not in result.report.verdict


def test_a_source_free_run_that_collapses_hands_back_its_start(released, start, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdg.apis.adapt.report", lambda *args, **options: None)
    assert adapt(None, tmp_path / "run", target=released / "night", lr=0.5, **start).kept_start


@pytest.mark.parametrize("steps", [100, 1500, 50_000])
def test_the_source_free_teacher_keeps_as_much_of_the_start_in_a_run_of_any_length(steps):
    recipe = make_recipe("source_free", SPEC, Domains({}, TARGET), Budget(steps, 4, trained=True))
    assert recipe.hooks[0]["momentum"] ** steps == pytest.approx(np.exp(-2), rel=0.03)


def test_only_a_coco_model_takes_its_classes_from_the_tests():
    coco = CocoDataset.METAINFO["classes"]
    assert classes_without_labels(coco, lambda: ["car", "bus"], {}) == ("car", "bus")
    assert classes_without_labels(coco[:9], lambda: ["car"], {"bus": "car"}) == (*coco[:5], *coco[6:9])
    with pytest.raises(MmdgError, match="Name them with --classes"):
        classes_without_labels(coco, list, {})


def test_a_hugging_face_model_adapts_source_free_and_on_labels_alone(released, tiny_hf, tmp_path):
    for name, more in [
        ("free", dict(classes=["WBC", "RBC"])),
        ("few", dict(target_labels=released / "test.json")),
    ]:
        request = Request(None, released / "night", model=tiny_hf(), steps=2, image_size=64, **more)
        job = Job(request, RunFolder(tmp_path / name))
        job.detector.write_start(job.detector.start)
        write_text(tmp_path / "config.py", job.compose().text)
        config = load_config(tmp_path / "config.py")
        assert config.model.get("supervised", True) == (name == "few")
        assert trial(config, tmp_path / "views.png", 1).run_seconds > 0


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(
    "method", [name for name, each in RECIPES.items() if "mmdg" in each.function.__module__]
)
def test_any_recipe_gives_target_labels_half_of_its_labelled_images(method, has_source):
    domains = Domains(SOURCE if has_source else {}, TARGET, target_labels=LABELS)
    recipe = make_recipe(method, SPEC, domains, Budget(100, 4, trained=True))
    own = recipe.branches["target_labels"]
    others = sum(each.images for each in recipe.branches.values() if each.dataset not in (TARGET, LABELS))
    assert own.dataset == LABELS and own.images >= max(others, 2) and recipe.model.get("supervised", True)
    assert bool(others) == (has_source and method != "source_free")
    assert bool(own.augment) == bool(own.strong_view) == (method != "source")


@pytest.mark.parametrize("method", ["mad", "mad_revised", "sgat"])
def test_the_adversaries_take_target_labels(composed, released, tmp_path, method):
    sets = released / "day.json", released / "night", {}, released / "test.json"
    assert trial(composed(*sets, method=method)[0], tmp_path / "views.png", 1).run_seconds > 0


def test_several_sets_a_video_and_labels_give_a_verdict_for_each_against_the_same_labels(
    released, start, tmp_path
):
    subset(released, "day", tmp_path / "a.json", range(4))
    subset(released, "day", tmp_path / "b.json", range(4, 8), classes=CLASSES[1:])
    subset(released, "night", tmp_path / "few.json", [0, 1])
    (
        subset(released, "test", tmp_path / "dusk.json", [0, 1]),
        subset(released, "test", tmp_path / "dawn.json", [2, 3]),
    )
    (tmp_path / "clips").mkdir()
    scenes = [cv2.imread(str(path))[::-1].copy() for path in sorted(released.glob("night/*"))[:2]]
    write_video(tmp_path / "clips/night.avi", [scenes[0]] * 5 + [scenes[1]] * 5)
    result = adapt(
        [tmp_path / "a.json", tmp_path / "b.json"],
        tmp_path / "run",
        target=[released / "night", tmp_path / "clips/night.avi"],
        target_labels=tmp_path / "few.json",
        test={name: tmp_path / f"{name}.json" for name in ("dusk", "dawn")},
        roles=dict(dusk="target", dawn="target"),
        **start,
    )
    domains = result.plan.config.train_dataloader.dataset.domains
    counts = {name: len(files_of(each)) for name, each in domains.items()}
    assert counts == dict(source=8, target=6 + 2, target_labels=2)
    assert [path.name for path in (tmp_path / "clips").iterdir()] == ["night.avi"]
    assert f"b.json has no class {CLASSES[0]}" in " ".join(result.plan.warnings)
    control = load_config(tmp_path / "run/control/config.py").train_dataloader.dataset.domains
    assert list(control) == ["source", "target_labels"]
    assert files_of(control.target_labels) == files_of(domains.target_labels)
    lead = result.report.verdict.splitlines()[0]
    assert (
        "dusk" in lead
        and "dawn" in lead
        and "Against plain training on the same labels" in result.report.verdict
    )


@pytest.mark.parametrize(
    ("file", "rename", "copied"),
    [
        ("annotations/instances_default.json", "{}", "images/default/{}"),  # CVAT
        ("annotations/instances_default.json", "{}", None),
        ("result.json", "images/0a1b2c3d-{}", "images/0a1b2c3d-{}"),  # Label Studio
        ("result.json", "/data/upload/1/0a1b2c3d-{}", None),
    ],
)
def test_a_tools_export_is_read_without_the_images_that_nobody_labelled(
    composed, released, tmp_path, file, rename, copied
):
    export = tmp_path / "a/b/export"
    files = subset(
        released, "night", export / file, range(4), lambda path: rename.format(path.split("/")[-1]), [1, 3]
    )
    for path in files if copied else ():
        (copy := export / copied.format(path.name)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    config, said = composed(released / "day.json", released / "night", {}, export / file)
    wanted = [export / copied.format(path.name) if copied else path for path in files[1::2]]
    assert files_of(config.train_dataloader.dataset.domains.target_labels) == list(map(str, wanted))
    assert "left out of --target-labels: 2" in said and not audit(config, progress_bars()).findings


def test_test_images_are_left_out_of_a_target_and_of_its_video(composed, released, tmp_path):
    (tested,) = subset(released, "night", tmp_path / "held.json", [2])
    write_video(tmp_path / "night.avi", [cv2.imread(str(path)) for path in sorted(released.glob("night/*"))])
    sets = [released / "night", tmp_path / "night.avi"], {"target": tmp_path / "held.json"}
    config, said = composed(None, *sets)
    trained = files_of(config.train_dataloader.dataset.domains.target)
    assert len(trained) == 10 and str(tested) not in trained and "left out of --target: 2" in said
    assert not [each for each in audit(config, progress_bars()).findings if each.fatal]


def test_findings_tell_a_test_set_from_the_training_domain_of_its_name(composed, released, tmp_path):
    subset(released, "test", tmp_path / "part.json", [0, 1])
    config, _ = composed(None, released / "night", {"target": tmp_path / "part.json"})
    assert [each.title.split(":")[0] for each in audit(config, progress_bars()).findings] == ["target (test)"]


def test_sources_share_the_classes_that_any_of_them_names(released, tmp_path):
    subset(released, "day", tmp_path / "a.json", range(6), classes=CLASSES[2:])
    subset(released, "day", tmp_path / "b.json", range(6, 12), classes=CLASSES[:2])
    data = read_data([tmp_path / "a.json", tmp_path / "b.json"], None, {}, None, {})
    built = DATASETS.build(dict(data.source.settings, classes=data.classes))
    labels = [{box["bbox_label"] for box in built.get_data_info(i)["instances"]} for i in range(12)]
    assert data.classes == (CLASSES[2], *CLASSES[:2])
    assert set().union(*labels[:6]) == {0} and set().union(*labels[6:]) == {1, 2}


def test_a_videos_frames_come_back_when_the_cache_loses_one_and_follow_the_file(tmp_path):
    scenes = [np.full((32, 48, 3), level, np.uint8) for level in (0, 80, 160, 240)]
    write_video(tmp_path / "a.avi", scenes)
    first = VideoDomain(tmp_path / "a.avi", frames=2).get_data_info(1)["img_path"]
    shutil.move(first, tmp_path / "lost.jpg")
    assert len(VideoDomain(tmp_path / "a.avi", frames=2)) == 2 and cv2.imread(first).mean() == 240
    write_video(tmp_path / "a.avi", scenes[::-1])
    assert cv2.imread(VideoDomain(tmp_path / "a.avi", frames=2).get_data_info(1)["img_path"]).mean() == 0


def test_a_full_cache_drops_the_frames_that_no_run_has_opened_for_long(tmp_path, monkeypatch):
    def frames_of(name):
        write_video(video := tmp_path / f"{name}.avi", [np.zeros((32, 48, 3), np.uint8)])
        VideoDomain(video)
        return {file.name[0]: file.with_name("frames.json") for file in tmp_path.glob("frames/*/*.jpg")}

    monkeypatch.setenv("MMDG_CACHE", str(tmp_path))
    for name in "ab":
        os.utime(frames_of(name)[name], (0, 0))
    assert frames_of("a").keys() == {"a", "b"}
    monkeypatch.setattr("mmdg.datasets.formats.frames._MOST_BYTES", 0)
    assert frames_of("c").keys() == {"a", "c"}


def test_mistakes_are_named_and_nothing_is_written(released, start, tmp_path):
    night, labels = released / "night", released / "test.json"
    (tmp_path / "clips").mkdir(), (tmp_path / "clips/a.mp4").write_text("no video")
    for source, changes, message in [
        (None, {}, "no images to train on"),
        (None, dict(target=night, config=None, checkpoint=None), "must be a trained detector"),
        (None, dict(target=night, checkpoint=None), "must be a trained detector"),
        (None, dict(target=night, method="adapt"), "learns from labelled images"),
        (None, dict(target=night, classes=["WBC", "worm"]), 'no class "worm", and cannot learn'),
        (None, dict(target=tmp_path / "clips"), "Give each video itself"),
        (None, dict(target=tmp_path / "clips/a.mp4"), "--target: .*cannot decode"),
        (tmp_path / "clips/a.mp4", {}, "--source: .*is a video"),
        (None, dict(target_labels=night), "--target-labels: .*holds no labels"),
        (None, dict(target_labels=labels, test={"target": labels}), "(?s)both a training.*--target-labels"),
    ]:
        with pytest.raises(MmdgError, match=message):
            adapt(source, tmp_path / "run", **start | changes)
    assert not (tmp_path / "run").exists()


def test_the_command_names_a_wrong_path_before_torch_is_imported(tmp_path):
    script = """import sys
from mmdg_cli import app
for flag in "source target target-labels test config checkpoint model labeller".split():
    path = "a=./no/such/x" if flag == "test" else "./no/such/x"
    try:
        app(["adapt", "--source", ".:train", "--out", "run", f"--{flag}", path])
    except SystemExit as stop:
        assert "no/such/x: no such" in str(stop.code), (flag, stop.code)
assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
