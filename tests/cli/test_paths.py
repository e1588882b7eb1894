import subprocess
import sys
from pathlib import Path

import pytest

from mmdg_cli import paths

RIGHT = [
    *(
        ("data", name)
        for name in ("set", "set:val", "set:.", "set:", "set:set/a:b", "set:val:set", "set/a:b:val")
    ),
    *(("model", name) for name in ("set", "facebook/detr-resnet-50", "rtmdet_tiny_8xb32-300e_coco", "small")),
    ("checkpoint", Path("https://host/model.pth")),
    ("checkpoint", None),
    ("labeller", "set:set/a:b"),
    ("sweep", Path("configs/sweeps/suite.yml")),
]
WRONG = [
    ("data", "sets:val", "sets:val"),
    ("data", "set:val:images", "images"),
    ("data", "set:my/images", "my/images"),
    ("data", "x" * 5000, "x" * 5000),
    ("model", "set/export", "set/export"),
    ("model", "a/b/c", "a/b/c"),
    ("model", "my.py", "my.py"),
    ("checkpoint", "set", "set"),
    ("sweep", Path("configs/sweeps/none.yml"), "none.yml"),
]


def test_only_what_cannot_be_right_is_refused(tmp_path, monkeypatch):
    (tmp_path / "set" / "a:b").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    for kind, given in RIGHT:
        getattr(paths, f"require_{kind}")(given)
    for kind, given, named in WRONG:
        with pytest.raises(SystemExit, match=f"{named}: no such"):
            getattr(paths, f"require_{kind}")(given)


def test_every_command_reports_a_wrong_path_before_torch_is_imported():
    commands = [
        "check no.py",
        "export no.py a --out b",
        "analyze no.py a",
        "translate no a",
        "report no",
        "sweep no",
        "predict no/such/model .",
        "pick facebook/detr-resnet-50 no",
    ]
    program = f"""
import sys, mmdg_cli
for command in {commands}:
    try:
        mmdg_cli.app(command.split())
    except SystemExit as stop:
        print(stop)
assert "torch" not in sys.modules
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert output.stdout.count(": no such") == len(commands)
