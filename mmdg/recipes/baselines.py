"""Other authors' methods, for comparison. Their lengths of time are scaled to the run."""

from typing import Any

from ..settings import Settings
from .base import Branch, Budget, DetectorSpec, Domains, Recipe, register_recipe
from .papers import adaptive_teacher


@register_recipe(needs_target=True)
def aldi(
    detector: DetectorSpec, domains: Domains, budget: Budget, threshold: float = 0.8, block: int = 32
) -> Recipe:
    """ALDI++: burn-in on strong views, then both networks start from the EMA, and the teacher is distilled.

    Burn-in lasts as long as Adaptive Teacher's warm-up.
    """
    warmup = adaptive_teacher(detector, domains, budget).model["warmup_steps"]
    colours: dict[str, Any] = dict(jitter=(0.4, 0.4, 0.4, 0))
    erased = dict(colours, type="StrongView", keep_weak=False)
    masked = dict(colours, type="MaskedStrongView", block=block, erasures=())
    # The authors' momentum of 0.9996 averages over a sixth of their 15,000 steps of adaptation.
    momentum = budget.momentum(max(1 - warmup / budget.steps, 1 / budget.steps) / 6)
    return Recipe(
        _model(warmup, dict(type="HeadDistillation", threshold=threshold)),
        dict(
            source=Branch(domains.source, budget.batch_size, strong_view=erased),
            target=Branch(domains.target, budget.batch_size, strong_view=masked),
        ),
        [dict(type="EMATeacherHook", momentum=momentum, begin=0), dict(type="StudentRestartHook")],
    )


@register_recipe(needs_target=True)
def soft_teacher(detector: DetectorSpec, domains: Domains, budget: Budget, **semi_train_cfg: Any) -> Recipe:
    """MMDetection's SoftTeacher, with Adaptive Teacher's batches, warm-up and EMA.

    The thresholds are those of MMDetection's configs. Their weight of 4 is for four unlabelled images to
    each labelled one, and here there is one.
    """
    base = adaptive_teacher(detector, domains, budget)
    usual = dict(
        unsup_weight=1.0,
        pseudo_label_initial_score_thr=0.5,
        rpn_pseudo_thr=0.9,
        cls_pseudo_thr=0.9,
        reg_pseudo_thr=0.02,
        jitter_times=10,
        jitter_scale=0.06,
    )
    objective = dict(type="SoftTeacherLoss", semi_train_cfg=usual | semi_train_cfg)
    hooks = [hook for hook in base.hooks if hook["type"] == "EMATeacherHook"]
    return Recipe(_model(base.model["warmup_steps"], objective), base.branches, hooks)


def _model(warmup_steps: int, objective: Settings) -> dict[str, Any]:
    """A teacher and a student, with ``objective`` in place of the wrapper's own self-training."""
    return dict(type="TeacherStudentDetector", target=None, warmup_steps=warmup_steps, objectives=[objective])
