"""mmdg's own recipes. Every length of time is a share of the run."""

from dataclasses import replace

from ..settings import Settings
from .base import Branch, Budget, DetectorSpec, Domains, Recipe, register_recipe

_TRAINED_WARMUP = 0.3  # a detector that starts from a checkpoint needs less
_LATE = 0.7  # from then on, a teacher that started from ImageNet is worth learning from
_TRUSTED = 0.4  # a labeller's AP50 on the source


@register_recipe()
def source(detector: DetectorSpec, domains: Domains, budget: Budget) -> Recipe:
    """Source-only training: the control of every other recipe."""
    return Recipe(dict(type="SingleNetworkDetector"), dict(source=Branch(domains.source, budget.batch_size)))


@register_recipe()
def generalize(detector: DetectorSpec, domains: Domains, budget: Budget, weak_view: bool = True) -> Recipe:
    """Single-image mosaics, a weak and a strong view, and an EMA of the weights."""
    strong: Settings = dict(type="StrongView", haze_prob=0.5, blur_sigma=(0.1, 1.5), erasures=())
    if not weak_view:
        strong = dict(strong, keep_weak=False)
    mosaic = dict(type="Collage", scales=(0.4, 1.3), prob=0.7)
    return Recipe(
        dict(type="TeacherStudentDetector", target=None, warmup_steps=0),
        dict(source=Branch(domains.source, budget.batch_size, [mosaic], strong)),
        hooks=[dict(type="EMATeacherHook", momentum=budget.momentum(1 / 9))],
    )


@register_recipe(needs_target=True)
def adapt(detector: DetectorSpec, domains: Domains, budget: Budget) -> Recipe:
    """Generalize on a partly restyled source, then self-training with labels fused from four scales."""
    base = generalize(detector, domains, budget)
    warmup = budget.share(_TRAINED_WARMUP if budget.trained else _LATE)
    model = base.model | dict(
        target="target", warmup_steps=warmup, scales=(0.5, 0.7, 1, 1.4), regression=True
    )
    notes = []
    if detector.takes_soft_targets:
        model |= dict(threshold=0.25, soft_labels=dict(type="SoftLabelLoss", sure=0.7))
    else:  # fusing the scales lowers the scores, since few objects are found at all of them
        threshold = model["threshold"] = round(0.75 * detector.confident_score, 2)
        if detector.spares_ignored:
            model["ignore_above"] = round(threshold / 4, 3)
        notes.append("This detector has no softmax RoI head, so it gets hard pseudo-labels only.")
    labelled, restyle = base.branches["source"], dict(type="Restyle", prob=0.5, reference=domains.target)
    branches = dict(
        source=replace(labelled, augment=[restyle, *labelled.augment]),
        target=Branch(domains.target, budget.half, strong_view=labelled.strong_view),
    )
    if domains.trust >= _TRUSTED:
        # Its labels are good from the start, so most images are the target's, and the teacher joins late.
        model |= dict(warmup_steps=0, teacher_delay=budget.share(_LATE), scales=(1,))
        share, warmup = max(budget.batch_size // 4, 1), 0
        # A detector that starts from ImageNet underfits in a short run, even without augmentation.
        strong = labelled.strong_view if budget.trained else None
        branches = dict(
            source=Branch(domains.source, share, [restyle], strong and dict(strong, keep_weak=False)),
            target=Branch(domains.target, max(budget.batch_size - share, 1), strong_view=strong),
        )
    (teacher,) = base.hooks
    hooks: list[Settings] = [
        dict(teacher, begin=0),
        dict(type="PseudoLabelHook"),
        selection_hook(budget, warmup),
    ]
    return Recipe(model, branches, hooks, notes)


def selection_hook(budget: Budget, warmup_steps: int) -> Settings:
    """Chooses among the start and three checkpoints after warm-up."""
    return dict(type="LabelFreeSelectionHook", interval=max(round((budget.steps - warmup_steps) / 3), 1))
