"""Adaptation of a trained detector without its source data."""

from typing import Any

from ..errors import MmdgError
from ..settings import Settings
from .base import Branch, Budget, DetectorSpec, Domains, Recipe, register_recipe
from .methods import selection_hook

_SPAN = 1 / 2  # of the run, over which the teacher averages
_MARGIN = 0.03  # self-training makes a model a little more consistent, even where it makes it no better


@register_recipe(needs_target=True, needs_source=False)
def source_free(detector: DetectorSpec, domains: Domains, budget: Budget) -> Recipe:
    """A slow mean teacher, whose labels are fused from four scales.

    No true label checks the teacher's mistakes, and each time that it catches up with the student they grow.
    So it catches up only twice in a run of any length, and the start stays a seventh of its weights.
    """
    if not budget.trained:
        raise MmdgError("The recipe source_free adapts a trained detector. Give one to start from.")
    model: dict[str, Any] = dict(
        type="TeacherStudentDetector",
        supervised=False,
        warmup_steps=0,
        scales=(0.5, 0.7, 1, 1.4),
        regression=True,
    )
    if detector.takes_soft_targets:
        model |= dict(threshold=0.15, soft_labels=dict(type="SoftLabelLoss", sure=0.7))
    else:
        model["threshold"] = detector.likely_score
        if detector.spares_ignored:
            model["ignore_above"] = detector.likely_score / 4
    strong = dict(type="StrongView", blur_sigma=(0.1, 1.5), erasures=())
    hooks: list[Settings] = [
        dict(type="EMATeacherHook", momentum=round(1 - 1 / max(_SPAN * budget.steps, 2), 6)),
        dict(type="PseudoLabelHook"),
        dict(selection_hook(budget, 0), margin=_MARGIN),
    ]
    return Recipe(model, dict(target=Branch(domains.target, budget.batch_size, strong_view=strong)), hooks)
