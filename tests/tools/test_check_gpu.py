import runpy
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

SCRIPT = str(Path(__file__).parents[2] / "tools/check_gpu.py")


def exit_code(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [SCRIPT, *arguments])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(SCRIPT, run_name="__main__")
    return stop.value.code


def test_every_method_passes_on_the_cpu(monkeypatch, capsys):
    code = exit_code(monkeypatch, "--device", "cpu")
    assert (code, capsys.readouterr().out.count(" ok ")) == (0, 8)


def test_a_fault_is_reported(monkeypatch, capsys):
    monkeypatch.setattr("mmdg.engine.guards.NonFiniteGuard.accept", lambda *_: False)
    assert exit_code(monkeypatch, "--device", "cpu", "--methods", "Source only") == "2 checks failed."
    assert "only 0 of 4 steps" in capsys.readouterr().out


def test_a_wrong_gradient_in_a_small_part_is_reported(monkeypatch, capsys):
    def halve_and_reverse(model, half):
        for parameter in model.adversary.instance_views.parameters():
            parameter.register_hook(lambda gradient: -gradient / 2)
        return nullcontext()

    monkeypatch.setattr("mmdg.models.fast.FastLayers", halve_and_reverse)
    assert exit_code(monkeypatch, "--device", "cpu", "--methods", "MAD") == "2 checks failed."
    assert capsys.readouterr().out.count("gradient of adversary.instance_views differs") == 2


def test_other_proposals_than_the_cpus_are_reported(monkeypatch, capsys):
    monkeypatch.setattr("mmdg.models.fast.suppression.nms", lambda boxes, *_: torch.arange(len(boxes)))
    assert exit_code(monkeypatch, "--device", "cpu", "--methods", "Source only") == "2 checks failed."
    assert capsys.readouterr().out.count("keeps other boxes") == 2
