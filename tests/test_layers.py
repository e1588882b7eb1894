"""Imports run downward only."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import mmdg

LAYERS = [
    "errors settings config_text",
    "files compat",
    "huggingface runs",
    "datasets",
    "checkpoints class_rows evaluation",
    "models",
    "inference recipes config config_classes",
    "joined_rows pipelines pretrained",
    "predictor",
    "engine analysis labelling",
    "jobs",
    "apis",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
ROOT = Path(mmdg.__file__).parent


def test_no_module_imports_one_beside_or_above_its_own_layer():
    upward = []
    for path in ROOT.glob("**/*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if parts[0] != "__init__" else ():
            if isinstance(node, ast.ImportFrom):
                name = resolve_name("." * node.level + (node.module or ""), ".".join(["mmdg", *parts[:-1]]))
                package, other, *_ = [*name.split("."), None]
                if package == "mmdg" and other not in (None, parts[0]) and HEIGHT[other] >= HEIGHT[parts[0]]:
                    upward.append(f"{'.'.join(parts)} imports {name}")
    assert upward == []
