"""`mmdg adapt --model`, `--labeller` and the control."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import mmdet
import pytest
import torch
from mmengine.dataset import Compose
from PIL import Image
from torch.testing import assert_close

import mmdg
from mmdg import MmdgError
from mmdg.apis.adapt import adapt
from mmdg.apis.check import check
from mmdg.apis.export import export
from mmdg.checkpoints import fitting_network, save_detector
from mmdg.compat import read_checkpoint
from mmdg.config import load_config, plain_detector
from mmdg.inference import predict
from mmdg.jobs.adapt.control import training_seconds
from mmdg.jobs.adapt.folder import RunFolder
from mmdg.jobs.adapt.job import Job
from mmdg.jobs.adapt.request import Request
from mmdg.jobs.check.trial import Trial
from mmdg.pretrained import find_model
from released.pins import CLASSES


class Stop(Exception):
    pass


def stop(plan):
    raise Stop(plan)


@pytest.fixture
def call(released, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdg.jobs.adapt.plan.TRIAL_STEPS", 1)
    return lambda out="run", **more: adapt(released / "day.json", tmp_path / out, **dict(steps=2) | more)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("detr", "adapt"),
        ("deformable_detr", "sgat"),
        ("rt_detr", "mad"),
        ("d_fine", "adapt"),
        ("yolos", "generalize"),
    ],
)
def test_the_export_predicts_in_transformers_what_was_scored(call, tiny_hf, released, kind, method):
    from transformers import pipeline

    tests = {"target": released / "test.json"}
    options = dict(target=released / "night", test=tests, control=False, image_size=128, batch_size=2)
    result = call(model=tiny_hf(kind), method=method, **options)
    assert result.export.classes == CLASSES and "keeps WBC, RBC" in " ".join(result.plan.notes)
    assert json.loads(result.report.scores.read_text())["before"]["domains"]["target"]["images"]

    config, image = result.plan.config, released / "test/30.png"
    detector = plain_detector(config)[0].eval()
    detector.load_state_dict(fitting_network(read_checkpoint(result.checkpoint), detector, "").weights)
    scored = predict(detector, Compose(config.test_pipeline)({"img_path": str(image), "img_id": 0}))
    scored = scored.pred_instances[scored.pred_instances.scores.argsort(descending=True)]
    found = pipeline("object-detection", str(result.export.config.parent))(Image.open(image), threshold=0.0)
    found.sort(key=lambda each: -each["score"])
    assert_close(torch.tensor([each["score"] for each in found]), scored.scores, atol=1e-4, rtol=0)
    best = torch.tensor(list(found[0]["box"].values()))
    assert found[0]["label"] == CLASSES[scored.labels[0]] and (best - scored.bboxes[0]).abs().max() < 1.01


def test_a_general_model_on_a_cpu_trains_on_crops_within_its_time(call, tiny_hf, released, monkeypatch):
    monkeypatch.setattr("mmdg.jobs.adapt.economy.CPU_SIDE", 100)
    monkeypatch.setattr("mmdg.jobs.adapt.plan.trial", lambda config, sheet, steps: slow(config, sheet))

    def slow(config, sheet):
        sheet.touch()
        return Trial("CPU", 0, 4.0, 4.0 * config.train_cfg.max_iters, sheet)

    for out, options, steps in [("a", {}, 90), ("b", dict(minutes=30), 450), ("c", dict(steps=120), 120)]:
        with pytest.raises(Stop) as stopped:
            call(out, model=tiny_hf(), target=released / "night", announce=stop, **dict(steps=None) | options)
        (plan,) = stopped.value.args
        assert (plan.steps, plan.check.trial.run_seconds) == (steps, 4.0 * steps)
        assert load_config(plan.check.findings_file.parent / "config.py").train_cfg.max_iters == steps
        assert plan.config.model.detector.get("frozen_backbone", False) == (out != "b")
    assert plan.config.test_pipeline[1].size == dict(shortest_edge=60, longest_edge=100)
    assert [step.type for step in plan.config.weak[2:4]] == ["HuggingFaceResize", "RandomChoice"]


def test_a_hugging_face_run_resumes_exactly_and_is_checked(call, tiny_hf, released, tmp_path):
    options = dict(model=tiny_hf(), target=released / "night", steps=4, batch_size=2)
    call(**options)
    last = tmp_path / "run/iter_4.pth"
    whole = read_checkpoint(last)["state_dict"]
    start = read_checkpoint(tmp_path / "run/before.pth")["state_dict"]
    moved = {key for key, value in start.items() if not value.equal(whole[f"detector.{key}"])}
    assert moved and not any("backbone" in key for key in moved)
    last.unlink()
    assert call(**options).plan.steps_done == 3
    assert all(value.equal(whole[key]) for key, value in read_checkpoint(last)["state_dict"].items())
    with pytest.raises(MmdgError, match="differs in --aliases"):
        call(aliases={"cat": "Platelets"}, **options)
    assert check(tmp_path / "run/config.py", tmp_path / "check", steps=1).trial
    with pytest.raises(MmdgError, match="model that training began with"):
        export(tmp_path / "run/config.py", last, tiny_hf(), overwrite=True)


def test_a_zoo_model_comes_by_name_and_keeps_its_rows(released, tmp_path, monkeypatch):
    name, served = "rtmdet_tiny_8xb32-300e_coco", tmp_path / "served"
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("MMDG_ZOO_MIRROR", f"http://127.0.0.1:{server.server_port}/")
    with pytest.raises(MmdgError, match="could not be downloaded") as error:
        find_model(name)
    weights = plain_detector(load_config(f"{mmdet.__path__[0]}/.mim/configs/rtmdet/{name}.py"))[
        0
    ].state_dict()
    save_detector(served / str(error.value).split()[0].split("/", 3)[3], weights, {})
    job = Job(
        Request(released / "day.json", model="rtmdet-t", aliases={"orange": "RBC"}),
        RunFolder(tmp_path / "run"),
    )
    server.shutdown(), server.server_close()
    job.detector.write_start(tmp_path / "start.pth")
    key = "bbox_head.rtm_cls.0.weight"
    kept = read_checkpoint(tmp_path / "start.pth")["state_dict"][key]
    assert (
        len(kept) == 3 and kept[1].equal(weights[key][49]) and "RBC (from orange)" in str(job.compose().notes)
    )
    assert find_model(name).checkpoint == job.detector.checkpoint  # from the cache
    with pytest.raises(MmdgError, match=f'Did you mean "{name}"'):
        find_model("rtmdet_tiny_8xb32-300e")


def test_a_checkpoint_gains_the_sources_new_class(call, released, tmp_path):
    saved = read_checkpoint(released / "start.pth")
    save_detector(tmp_path / "model.pth", saved["state_dict"], {"classes": ("WBC", "RBC", "parasite")})
    config = load_config(released / "detector.py")
    config.metainfo = None
    config.dump(tmp_path / "my.py")
    tests = {"source": released / "test.json"}
    result = call(config=tmp_path / "my.py", checkpoint=tmp_path / "model.pth", method="source", test=tests)
    assert result.export.classes == ("WBC", "RBC", "parasite", "Platelets")
    before = json.loads(result.report.scores.read_text())["before"]["domains"]["source"]["classes"]
    assert before["RBC"]["AP50"] > 50 and "no box of parasite" in result.report.verdict


def test_a_labeller_is_trusted_by_the_source_or_left_out(call, released, tmp_path):
    exported = export(released / "detector.py", released / "start.pth", tmp_path / "export").config.parent
    options = dict(config=released / "detector.py", target=released / "night")
    result = call(labeller=exported, **options)
    assert "the labeller is trusted for WBC" in " ".join(result.plan.notes)
    assert not any("labeller" in key for key in read_checkpoint(tmp_path / "run/iter_2.pth")["state_dict"])
    for other in ({}, dict(labeller=exported, aliases={"Platelets": "RBC"})):
        with pytest.raises(MmdgError, match="differs in --labeller"):
            call(**options | other)
    with pytest.raises(MmdgError, match="cannot use a --labeller"):
        call("mad", labeller=exported, method="mad", **options)

    saved = read_checkpoint(exported / "model.pth")
    saved["state_dict"]["roi_head.bbox_head.fc_reg.bias"] += 20  # sure of itself, and beside every object
    save_detector(exported / "model.pth", saved["state_dict"], {"classes": CLASSES})
    wrong, plain = (
        Job(Request(released / "day.json", labeller=each, **options), RunFolder(tmp_path / "x")).compose()
        for each in (exported, None)
    )
    assert wrong.text == plain.text and "it is left out" in wrong.warnings[0]


def test_a_runs_time_has_its_last_steps_and_no_sleep(tmp_path):
    (tmp_path / "log/vis_data").mkdir(parents=True), (tmp_path / "iter_170.pth").touch()
    records = [dict(step=step, time=time, loss=1) for step, time in [(50, 1), (100, 500), (150, 2)]]
    (tmp_path / "log/vis_data/scalars.json").write_text("\n".join(map(json.dumps, records)))
    assert training_seconds(RunFolder(tmp_path)) == 50 * 1 + 50 * 6 + 70 * 2


def test_an_alias_for_one_of_a_checkpoints_classes_renames_only_the_data(released, tmp_path):
    files = dict(config=released / "detector.py", checkpoint=released / "start.pth")
    job = Job(
        Request(released / "day.json", aliases=dict(RBC="WBC", WBC="RBC"), **files), RunFolder(tmp_path)
    )
    assert job.detector.rows is None and job.data.source.classes == CLASSES


def test_the_control_trains_as_long_from_the_same_start(call, released, tmp_path, monkeypatch):
    monkeypatch.setattr("mmdg.jobs.adapt.control._FEWEST_SECONDS", 0)
    files = dict(
        config=released / "detector.py", checkpoint=released / "start.pth", target=released / "night"
    )
    options = dict(test={"night": released / "test.json"}, steps=8, **files)
    with pytest.raises(Stop, match="Add --roles night=target"):
        call(announce=stop, **options)
    result = call(roles={"night": "target"}, **options)
    control = load_config(tmp_path / "run/control/config.py")
    assert control.load_from == result.plan.config.load_from and control.model.type == "SingleNetworkDetector"
    assert control.train_cfg.max_iters > 8
    scores = json.loads(result.report.scores.read_text())
    assert scores["control"]["checkpoint"].endswith(f"iter_{control.train_cfg.max_iters}.pth")
    assert scores["comparison"]["night"]["role"] == "target"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(model="a/b", config="c.py"), "Give the one or the others"),
        (dict(model="./nowhere/model"), "no such folder"),
        (dict(model=__file__), "holds no weights"),
        (dict(model=mmdg.__path__[0]), "Ultralytics"),
        (dict(labeller="a/b"), "Give those too"),
        (dict(roles={"night": "target"}), "--roles NAME"),
        (dict(minutes=5), "in place of --steps"),
        (dict(image_size=8), "--image-size must"),
    ],
)
def test_mistakes_are_named(call, options, message, tmp_path):
    with pytest.raises(MmdgError, match=message):
        call(**options)
    assert not (tmp_path / "run").exists()
