import json
import shutil
import sys

import pytest
import torch
from filelock import FileLock
from mmdet.registry import MODELS

import mmdg
from mmdg import MmdgError
from mmdg.apis.adapt import adapt
from mmdg.compat import read_checkpoint
from mmdg.config import load_config
from mmdg.datasets.formats import VocDomain
from mmdg_cli import main
from support import run, same
from voc_tree import write_voc_tree

CLASSES = ("owl", "it's {{fileDirname}}", "cat")  # not in the order that the data would give
CONFIG = f"""_base_ = {mmdg.config_path("_base_/models/faster_rcnn_tiny.py")!r}
model = dict(_base_.model.detector, _delete_=True)
model["roi_head"]["bbox_head"]["num_classes"] = 3
model["test_cfg"]["rcnn"]["max_per_img"] = 4
test_pipeline = [
    dict(type="LoadImageFromFile"), dict(type="Resize", scale=(64, 64), keep_ratio=True),
    dict(type="PackDetInputs"),
]
work_dir, launcher = "my_own_run", "pytorch"  # as training on several GPUs dumps them
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A user's folder, as the working directory."""
    home = tmp_path_factory.mktemp("home") / "it's {{$HOME:x}}"
    write_voc_tree(home / "day", CLASSES, dict(train=4, val=2), (64, 48))
    write_voc_tree(home / "dusk", CLASSES, dict(test=2), (64, 48), seed=1, style="drawing")
    write_voc_tree(home / "spare", CLASSES, dict(train=3), (64, 48), seed=2, style="drawing")
    write_voc_tree(home / "cats", ["Cat", "owls"], dict(train=2), (64, 48), seed=3)
    shutil.copytree(home / "spare" / "JPEGImages", home / "night")
    (home / "empty").mkdir()
    (home / "my.py").write_text(CONFIG)
    (home / "deeper.py").write_text(CONFIG + 'model["backbone"]["depth"] = 34')
    (home / "named.py").write_text(CONFIG + 'metainfo = dict(classes=("a", "b", "c"))')
    (home / "unknown.py").write_text(CONFIG + 'model["neck"]["type"] = "Giraffe"')
    (home / "pure.py").write_text("from mmdet.models import FCOS\nmodel = dict(type=FCOS)")
    for name in ("my", "deeper"):
        torch.manual_seed(0)
        detector = MODELS.build(load_config(home / f"{name}.py").model)
        meta = dict(dataset_meta=dict(classes=CLASSES))
        torch.save(dict(state_dict=detector.state_dict(), meta=meta), home / f"{name}.pth")
    torch.save(read_checkpoint(home / "my.pth")["state_dict"], home / "nameless.pth")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setattr("mmdg.jobs.adapt.plan.TRIAL_STEPS", 1)
        yield home


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("mmdg.apis.adapt.report", lambda *args, **options: None)


def call(out, source="day", **changes):
    usual = dict(target="night", test=dict(dusk="dusk"), config="my.py", checkpoint="my.pth")
    return adapt(source, out, **usual | dict(steps=4, batch_size=2) | changes)


def weights(path):
    return read_checkpoint(path)["state_dict"]


@pytest.fixture(scope="module")
def finished(home):
    return call("runs/whole")


def test_a_run_leaves_a_short_config_an_export_and_a_report(finished, home):
    out = home / "runs" / "whole"
    assert finished.export.classes == CLASSES and finished.export.needs == ()
    assert finished.plan.check.trial.run_seconds > 0 and finished.plan.check.trial.sheet.parent == out
    text = (out / "config.py").read_text()
    assert len(text.splitlines()) < 145 and "rpn_head" not in text
    scores = json.loads((out / "scores.json").read_text())
    assert scores["before"]["checkpoint"] == str(home / "my.pth")
    assert (scores["checkpoint"], list(scores["domains"])) == (str(finished.checkpoint), ["dusk"])
    chosen = out / json.loads((out / "selection.json").read_text())["chosen"]
    assert finished.checkpoint == chosen and same(weights(finished.export.weights), weights(chosen))
    assert finished.report.page == out / "report.html"


def test_the_config_trains_the_same_from_another_directory(finished, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config(home / "runs" / "whole" / "config.py")
    assert config.work_dir is None and config.val_cfg is None
    config.work_dir, config.launcher = "again", "none"  # as mim train does
    run(config)
    assert same(weights("again/iter_4.pth"), weights(home / "runs" / "whole" / "iter_4.pth"))


def test_the_same_command_goes_on_after_an_interruption(finished, no_report, monkeypatch):
    def interrupt(self, runner, batch_idx, **_):
        if batch_idx == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("mmdg.jobs.training.ProgressHook.before_train_iter", interrupt)
        call("runs/broken")
    result = call("runs/broken")
    assert result.plan.steps_done == 2
    assert same(weights("runs/broken/iter_4.pth"), weights("runs/whole/iter_4.pth"))
    again = call("runs/broken")
    assert (again.plan.steps_done, again.plan.check.trial) == (4, None)
    assert again.checkpoint == result.checkpoint


def test_another_command_may_not_use_the_folder(finished, home, tmp_path):
    changed = read_checkpoint("my.pth")
    changed["state_dict"]["backbone.conv1.weight"] += 1
    torch.save(changed, tmp_path / "my.pth")
    for changes, argument in [
        (dict(steps=6), "--steps"),
        (dict(source="spare"), "--source"),
        (dict(checkpoint=tmp_path / "my.pth"), "--checkpoint"),
    ]:
        with pytest.raises(MmdgError, match=f"differs in {argument}[.,]"):
            call("runs/whole", **changes)
    with FileLock(home / "runs" / "whole" / ".lock"), pytest.raises(MmdgError, match="is running"):
        call("runs/whole")


def test_layers_that_the_run_leaves_out_do_not_stop_the_report(home, tmp_path):
    saved = read_checkpoint("my.pth")
    saved["state_dict"]["roi_head.mask_head.conv_logits.bias"] = torch.zeros(3)
    torch.save(saved, tmp_path / "masks.pth")
    result = call(tmp_path / "run", checkpoint=tmp_path / "masks.pth", target=None, steps=2)
    before = json.loads(result.report.scores.read_text())["before"]["checkpoint"]
    assert same(weights(before), weights("my.pth"))


def test_a_run_starts_from_the_teacher_that_was_scored_and_not_from_its_student(home, no_report, tmp_path):
    saved = read_checkpoint("my.pth")
    teacher = saved["state_dict"]
    state = {f"teacher.{key}": value for key, value in teacher.items()}
    state |= {f"detector.{key}": torch.zeros_like(value) for key, value in teacher.items()}
    torch.save(saved | dict(state_dict=state | dict(teacher_ready=torch.tensor(True))), tmp_path / "both.pth")
    call(tmp_path / "run", checkpoint=tmp_path / "both.pth", steps=2)
    assert same(weights(tmp_path / "run" / "start.pth"), teacher)
    assert same(weights((tmp_path / "run" / "started_from").read_text()), teacher)


@pytest.mark.parametrize(("method", "loss"), [("mad", "loss_ins_dc"), ("sgat", "loss_adv")])
def test_the_papers_methods_run(home, no_report, method, loss):
    result = call(f"runs/{method}", method=method, steps=2, test=None)
    assert loss in result.checkpoint.with_name("output.log").read_text()
    assert any("without the images of --target" in note for note in result.plan.notes) == (method == "mad")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(source="dya"), "--source: dya: no such file or folder"),
        (dict(test=dict(dusk="no.json")), "--test dusk: no.json: no such file"),
        (dict(config="yours.py"), "no such config"),
        (dict(checkpoint="yours.pth"), "no such checkpoint"),
        (dict(source="night", target="day"), "holds no labels.*they go in --target"),
        (dict(config="my.pth", checkpoint="my.py"), "right order"),
        (dict(source="my.pth"), "not a data set"),
        (dict(target="empty"), "--target: .*holds no images"),
        (dict(source="day:all"), r"no such split.*\(train, val\)"),
        (dict(checkpoint="deeper.pth"), "not a checkpoint of this config's detector: .* that it lacks"),
        (dict(config="deeper.py"), "not a checkpoint of this config's detector: .* missing"),
        (dict(config="unknown.py"), "cannot be built.*Giraffe"),
        (dict(config="pure.py"), "pure-Python style"),
        (dict(config=None), "--checkpoint holds only weights"),
        (dict(config="named.py"), "has the classes owl.*has a, b, c"),
        (dict(checkpoint="nameless.pth"), "predicts 3 classes, but it and its config name none"),
        (dict(source="cats"), '--source: .*"owls".*Did you mean "owl".*\n.*--aliases'),
        (dict(test=dict(dusk="cats:train")), '--test dusk: .*"owls"'),
        (dict(test=dict(spare="spare")), "(?s)both a training and a test set: 3.*Take them out"),
        (dict(test={"a'b": "dusk"}), "cannot name a test set"),
        (dict(out="day/run"), "holds the data of --source"),
        (dict(out="night/deep/run"), "holds the data of --target"),
        (dict(out="cats"), "did not write"),
        (dict(out="my.py"), "is a file"),
        (dict(method="sgat", target=None), "Give them as --target"),
        (dict(batch_size=1), "must be 2 or more"),
        (dict(method="madd"), 'no recipe "madd". Choose one of adapt, adaptive_teacher'),
        (dict(imports=["nowhere"]), "nowhere cannot be imported"),
        (dict(steps=0), "--steps must be"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(home, changes, message):
    before = set(home.rglob("*"))
    with pytest.raises(MmdgError, match=message):
        call(**dict(out="runs/mistake") | changes)
    assert set(home.rglob("*")) == before


def test_the_command_takes_coco_and_aliases_and_says_what_it_does(home, monkeypatch, capsys):
    cats = VocDomain("cats")
    images, boxes = [], []
    for number, info in enumerate(map(cats.get_data_info, range(len(cats)))):
        images.append(dict(id=number, file_name=info["relative_path"]))
        for (x1, y1, x2, y2), label in ((box["bbox"], box["bbox_label"]) for box in info["instances"]):
            boxes.append(dict(image_id=number, category_id=label, bbox=[x1, y1, x2 - x1, y2 - y1]))
    categories = [dict(id=0, name="Cat"), dict(id=1, name="owl's")]
    (home / "cats.json").write_text(json.dumps(dict(images=images, annotations=boxes, categories=categories)))
    words = "--source cats.json:cats --aliases owl's=owl --config my.py --checkpoint my.pth --steps 2"
    monkeypatch.setattr(sys, "argv", ["mmdg", "adapt", *words.split(), "--out", "runs/command"])
    with pytest.raises(SystemExit) as stop:
        main()
        raise SystemExit(0)
    output = capsys.readouterr().out
    assert not stop.value.code
    for part in ("--source: COCO", "Method generalize", "Expect", "report.html"):
        assert part in output
