import os
import subprocess
import sys

import cv2
import pytest

from mmdg_cli import main


def call(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["mmdg", *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        main()
        raise SystemExit(0)
    return stop.value.code or 0


def test_help_imports_nothing_heavy():
    output = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mmdg_cli", "--help"], capture_output=True, text=True
    )
    assert "doctor" in output.stdout
    assert not {"torch", "numpy", "mmdg"} & set(output.stderr.split())


def test_doctor_passes_here(monkeypatch, capsys):
    assert call(monkeypatch, "doctor") == 0
    assert "ok    RoIAlign" in capsys.readouterr().out


def test_doctor_really_runs_the_operators(monkeypatch, capsys):
    monkeypatch.setattr("mmcv._ext.nms", lambda boxes, scores, **_: scores.argsort())
    monkeypatch.setattr("mmcv._ext.roi_align_backward", lambda *_, **__: None)
    assert "To fix it" in call(monkeypatch, "doctor")
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines() if "FAIL" in line] == [
        "NMS",
        "RoIAlign",
    ]


def test_a_server_without_libgl_gets_one_line_with_the_fix(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    command = [sys.executable, "-m", "mmdg_cli", "demo"]
    output = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    (line,) = output.stderr.splitlines()
    assert output.returncode == 1
    assert "opencv-python-headless" in line


def test_a_users_mistake_is_a_message_and_no_traceback(monkeypatch, tmp_path):
    assert (
        call(monkeypatch, "export", "none.py", "none.pth", "--out", tmp_path)
        == "none.py: no such config file."
    )


def test_an_unclosed_list_in_an_option_is_named(monkeypatch):
    assert call(monkeypatch, "check", __file__, "--cfg-options", "a=[1,2").startswith("--cfg-options: ")


def test_the_demo_prints_its_own_runs_scores(monkeypatch, capsys, tmp_path):
    assert call(monkeypatch, "demo", "--out", tmp_path, "--steps", 4, "--scenes", 8) == 0
    output = capsys.readouterr()
    assert "SGAT: 4/4" in output.err
    assert all(name in output.out for name in ("Source only", "MAD", "SGAT", "Foggy"))
    assert len(list(tmp_path.glob("*/iter_4.pth"))) == len(list(tmp_path.glob("*/*/scores.json"))) == 3
    assert len(list(tmp_path.glob("*/*/vis_data/scalars.json"))) == 3
    assert cv2.imread(str(tmp_path / "detections.png")).shape[1] > 4 * 512
    assert "not an empty folder" in call(monkeypatch, "demo", "--out", tmp_path)
