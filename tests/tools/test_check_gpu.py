import runpy
import sys
from pathlib import Path

import pytest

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
