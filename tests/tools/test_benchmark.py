"""The baselines must do the work that mmdg does, or the ratios mean nothing."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet.models.task_modules import RandomSampler
from torch.utils.flop_counter import FlopCounterMode

from mmdg.datasets.images import list_images, read_image
from mmdg.models.translators import ResnetGenerator
from support import MAD
from tools.benchmarks import (
    compare,
    experiments,
    loader,
    mad,
    predict,
    scg,
    scores,
    sgat,
    small,
    translate,
    views,
)
from tools.benchmarks import steps as step_makers
from tools.benchmarks.cases import CASES
from tools.benchmarks.table import print_results
from tools.benchmarks.work import Setup

SCRIPT = Path(__file__).parents[2] / "tools/benchmark.py"
TEACHER = "baselines/faster_rcnn_tiny_adaptive-teacher_streets2foggy.py"


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    return Setup(tmp_path_factory.mktemp("benchmark"))


@pytest.fixture
def tiny(monkeypatch):
    """Tiny detectors that learn, with none of the random draws whose order differs between the sides."""
    for method, config in dict(mad=MAD, sgat=TEACHER, small=TEACHER).items():
        monkeypatch.setitem(experiments.CONFIGS, method, (config, "blood"))
    monkeypatch.setattr(experiments, "LEARNING_RATE", 1e-4)
    monkeypatch.setattr(step_makers, "_trial", lambda *_: 0)  # and so channels-last
    monkeypatch.setattr(RandomSampler, "random_choice", lambda _, gallery, count: gallery[:count])
    monkeypatch.setattr(torch.nn.Dropout, "forward", lambda _, values: values)


def losses(values, prefix=""):
    return {name.removeprefix(prefix): value for name, value in values.items() if f"{prefix}loss" in name}


@pytest.mark.parametrize("case", [mad, sgat])
def test_a_plain_step_has_mmdgs_losses_before_and_after_an_update(setup, tiny, case):
    ours, plain = case.ours(setup, precision="fp32"), case.baseline(setup)
    steps = [(losses(ours.run()), losses(plain.run())) for _ in range(2)]
    for own, other in steps:
        assert len(own) > 7 and own == pytest.approx(other, rel=2e-3)
    assert steps[0][0] != pytest.approx(steps[1][0], rel=1e-2)


def test_the_flops_that_count_for_sgat_are_those_of_its_own_schedule(setup, tiny):
    def flops(work):
        with FlopCounterMode(display=False) as counter:
            work.run()
        return counter.get_total_flops()

    plain, own = sgat.baseline(setup), flops(sgat.ours(setup, precision="fp32", fast=False))
    assert flops(plain) - plain.repeated_flops == pytest.approx(own, rel=0.05)
    assert plain.repeated_flops > 0.1 * own


def test_soft_teacher_has_the_same_labelled_work_and_pseudo_labels_to_learn(setup, tiny):
    ours, stock = small.ours(setup, precision="fp32").run(), small.baseline(setup).run()
    labelled = {name: stock[f"sup_{name}"] for name in ours if name.startswith("loss_")}
    assert len(labelled) == 4 and labelled == pytest.approx({name: ours[name] for name in labelled}, rel=1e-3)
    assert ours["pseudo_boxes"] == experiments.PSEUDO_LABELS
    assert stock["unsup_loss_rpn_bbox"] > 0


def test_detrs_own_loop_has_mmdgs_loss_before_and_after_an_update(setup, tiny, monkeypatch):
    pytest.importorskip("tiny_transformers")
    from tools.benchmarks import detr

    backbone = dict(model_type="timm_backbone", backbone="test_resnet", out_indices=[3, 4])
    layers = dict(d_model=32, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=32, decoder_ffn_dim=32)
    monkeypatch.setattr(detr, "ARCHITECTURE", dict(layers, backbone_config=backbone, dropout=0.0))
    monkeypatch.setattr(detr, "LEARNING_RATE", 1e-3)
    sides = detr.ours(replace(setup, scale=0.25), precision="fp32"), detr.baseline(replace(setup, scale=0.25))
    first, second = ([side.run()["loss"] for side in sides] for _ in range(2))
    assert [first[0], second[0]] == pytest.approx([first[1], second[1]], rel=2e-3)
    assert first[0] != pytest.approx(second[0], rel=1e-2)


def test_both_pipelines_give_two_views_of_the_size_that_the_table_states(setup, monkeypatch):
    monkeypatch.setattr(views, "_IMAGES", 1)
    (weak, strong), stock = (side(setup).run()["inputs"] for side in (views.ours, views.baseline))
    assert [view.shape for view in (weak, strong, *stock)] == [(3, 600, 800)] * 4
    assert weak.equal(stock[0]) and not weak.equal(stock[1])


def test_the_loader_counts_its_images(setup, tiny):
    work = loader.ours(setup, "mad")
    assert work.run() == work.images


def test_scg_equals_its_formula(setup):
    np.random.seed(0)
    ours = scg.ours(setup, 200).run()
    np.random.seed(0)
    np.random.rand()  # the transform's draw for `prob`
    assert np.abs(ours.astype(int) - scg.baseline(setup, 200).run()).max() <= 1


@pytest.mark.parametrize("light", [False, True])
def test_the_plain_loop_writes_the_same_pictures(setup, monkeypatch, light):
    monkeypatch.setattr(translate, "ResnetGenerator", partial(ResnetGenerator, 4, 1))
    sides = translate.ours, translate.baseline
    (ours,), (plain,) = (list_images(side(replace(setup, scale=0.01), light).run()) for side in sides)
    assert np.abs(read_image(ours).astype(int) - read_image(plain)).mean() < 0.1
    assert np.abs(read_image(ours).astype(int) - read_image(setup.folder / "voc/images/0.jpg")).mean() > 2


def test_det_inferencer_writes_the_same_boxes(setup, tiny):
    ours, stock = (side(replace(setup, scale=0.01)).run() for side in (predict.ours, predict.baseline))
    boxes = json.loads((ours / "predictions.json").read_text())["annotations"]
    other = json.loads((stock / "preds/0.json").read_text())
    assert boxes and [box["score"] for box in boxes] == pytest.approx(other["scores"], abs=1e-4)


def test_hotcoco_gives_the_same_scores_and_about_the_same_interval(setup, monkeypatch):
    monkeypatch.setattr(scores, "_RESAMPLES", 100)
    sides = scores.ours, scores.baseline
    ours, stock = (side(replace(setup, scale=0.1)).run() for side in sides)
    assert stock == pytest.approx(ours, abs=1e-3) and 5 < stock[0] < 95
    (*ours, low, high), stock = (side(replace(setup, scale=0.3), bootstrap=True).run() for side in sides)
    assert stock[:2] == pytest.approx(ours, abs=1e-3) and 0 < low < ours[1] - ours[0] < high
    assert stock[2] < ours[1] - ours[0] < stock[3]


def test_the_baseline_trains_in_the_precision_that_mmdg_chose(setup, monkeypatch, capsys):
    def measured(setup, function, case, side, options):
        assert options.get("precision") == ("bf16" if side == "baseline" or options else None)
        median = 12 if side == "baseline" else 8 if options else 2
        return dict(median=median, precision="bf16", flops=3e9, size="", layout="", images=None, peak_bytes=1)

    monkeypatch.setattr(compare, "in_child", measured)
    machine = dict(cpu="", gpu="", threads=1, torch="", python="", flops_a_second=dict(fp32=1e9, bf16=3e9))
    row = compare.compare(CASES["mad"], setup, machine, plain=True)
    assert row["ratios"] == dict(mmdg=6, plain=1.5)
    print_results(dict(machine=machine, scale=1, cpu_time=False, cases=dict(mad=row)))
    assert "50% of the bf16" in capsys.readouterr().out


def test_the_script_prints_a_table_and_writes_it(tmp_path):
    command = [sys.executable, SCRIPT, "--quick", "--only", "scg", "--json", tmp_path / "out.json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    row = json.loads((tmp_path / "out.json").read_text())["cases"]["scg"]
    assert row["ratios"]["mmdg"] == row["sides"]["baseline"]["median"] / row["sides"]["mmdg"]["median"]
    assert f"{row['ratios']['mmdg']:.2f}x" in printed and "1200x600" in printed
