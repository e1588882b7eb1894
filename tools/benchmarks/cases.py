"""The rows of the table."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Case:
    title: str
    module: str
    baseline: str | None = None
    target: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    """For both sides."""
    runs: int = 3
    """The fewest that are timed. Short runs are repeated for some seconds."""
    uses: str = "device"
    """Or "cpu", or "core" for one thread."""
    trains: bool = False


_SCIPY, _LOOP = "float64 SciPy, cached mask", "fp32 read-translate-write loop"

CASES = {
    "mad": Case("MAD step", "mad", "a pass for each domain", "1.5x", runs=2, trains=True),
    "sgat": Case("SGAT mutual step", "sgat", "Adaptive Teacher's schedule", "2x", runs=2, trains=True),
    "small": Case("Teacher-student step, small detector", "small", "SoftTeacher", "2x", trains=True),
    "small-sgat": Case(
        "The same with SGAT's adversary and weights",
        "small",
        "SoftTeacher",
        options=dict(adversary=True),
        trains=True,
    ),
    "detr": Case("Fine-tuning step, Hugging Face DETR", "detr", "its own loop", "1.3x", trains=True),
    "views": Case("Weak and strong views, a core", "views", "stock transforms", "2x", uses="core"),
    "scg": Case("SCG", "scg", _SCIPY, "2x", dict(height=600), uses="core"),
    "scg-large": Case("SCG", "scg", _SCIPY, "2x", dict(height=1024), uses="core"),
    "translate": Case("translate, ResNet generator", "translate", _LOOP, "2x", runs=1),
    "translate-light": Case("translate, light generator", "translate", _LOOP, "", dict(light=True), runs=1),
    "predict": Case("predict, small detector", "predict", "DetInferencer", runs=1),
    "scores": Case("All scores", "scores", "hotcoco, COCO's alone", uses="cpu"),
    "bootstrap": Case(
        "Two models' scores and their bootstrap",
        "scores",
        "hotcoco",
        "1x",
        dict(bootstrap=True),
        runs=1,
        uses="cpu",
    ),
    "loader-jpeg": Case("SGAT's loader, a core", "loader", options=dict(method="sgat"), uses="core"),
    "loader-png": Case("MAD's loader, a core", "loader", options=dict(method="mad"), uses="core"),
    "help": Case("mmdg --help", "startup", target="0.5 s", uses="cpu"),
}
