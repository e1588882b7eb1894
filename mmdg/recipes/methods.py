"""mmdg's own recipes. Every length of time is a share of the run."""

from dataclasses import replace

from ..settings import Settings
from .base import Branch, Budget, DetectorSpec, Domains, Recipe, register_recipe

_TRAINED_WARMUP = 0.3  # a detector that starts from a checkpoint needs less
_LATE = 0.7  # from then on, a teacher that started from ImageNet is worth learning from
_STRONG: Settings = dict(type="StrongView", haze_prob=0.5, blur_sigma=(0.1, 1.5), erasures=())
_TRUSTED = 0.4  # a labeller's AP50 on the source


@register_recipe()
def source(detector: DetectorSpec, domains: Domains, budget: Budget) -> Recipe:
    """Source-only training: the control of every other recipe."""
    return Recipe(dict(type="SingleNetworkDetector"), dict(source=Branch(domains.source, budget.batch_size)))


@register_recipe()
def generalize(detector: DetectorSpec, domains: Domains, budget: Budget, weak_view: bool = True) -> Recipe:
    """Single-image mosaics, a weak and a strong view, and an EMA of the weights."""
    strong = dict(_STRONG) if weak_view else dict(_STRONG, keep_weak=False)
    mosaic = dict(type="Collage", scales=(0.4, 1.3), prob=0.7)
    return Recipe(
        dict(type="TeacherStudentDetector", target=None, warmup_steps=0),
        dict(source=Branch(domains.source, budget.batch_size, [mosaic], strong)),
        hooks=[_average(budget)],
    )


@register_recipe(needs_target=True)
def adapt(
    detector: DetectorSpec, domains: Domains, budget: Budget, pseudo_mosaic: bool | None = None
) -> Recipe:
    """Generalize on a partly restyled source, then self-training with labels fused from several scales.

    ``pseudo_mosaic`` lays out the student's view around the pseudo-labels, and raises their threshold. By
    default that is for runs whose labels are good from the start: a weak teacher would have too few left.
    """
    if pseudo_mosaic is None:  # a detector that ignores unsure boxes need not have them painted over
        pseudo_mosaic = (budget.trained or domains.trust >= _TRUSTED) and not detector.spares_ignored
    warmup = budget.share(_TRAINED_WARMUP if budget.trained else _LATE)
    model: dict[str, object] = dict(type="TeacherStudentDetector", target="target", warmup_steps=warmup)
    model |= _pseudo_labels(detector, pseudo_mosaic)
    restyle = dict(type="Restyle", prob=0.5, reference=domains.target)
    labelled, strong = generalize(detector, domains, budget).branches["source"], dict(_STRONG)
    if pseudo_mosaic:  # a short run underfits, so a labelled image has one view, and that is mild
        mild = dict(strong, keep_weak=False, haze_prob=0.25, jitter_prob=0.5, grey_prob=0.1, blur_prob=0.25)
        mosaic = dict(type="Collage", scales=(0.5, 1.5), prob=0.4)
        labelled = replace(labelled, augment=[mosaic], strong_view=mild)
        strong |= dict(haze_prob=0.3, blur_prob=0.3)
    branches = dict(
        source=replace(labelled, augment=[restyle, *labelled.augment]),
        target=Branch(domains.target, budget.half, strong_view=strong),
    )
    if domains.trust >= _TRUSTED:
        # Its labels are good from the start, so most images are the target's, and the teacher joins late.
        model |= dict(warmup_steps=0, teacher_delay=budget.share(_LATE), scales=(1,))
        share, warmup = max(budget.batch_size // 4, 1), 0
        # A detector that starts from ImageNet underfits in a short run, even without augmentation.
        view = strong if budget.trained else None
        branches = dict(
            source=Branch(domains.source, share, [restyle], view and dict(view, keep_weak=False)),
            target=Branch(domains.target, max(budget.batch_size - share, 1), strong_view=view),
        )
    hooks: list[Settings] = [
        dict(_average(budget), begin=0),
        dict(type="PseudoLabelHook"),
        selection_hook(budget, warmup),
    ]
    hard = "This detector has no softmax RoI head, so it gets hard pseudo-labels only."
    return Recipe(model, branches, hooks, [] if detector.takes_soft_targets else [hard])


def _pseudo_labels(detector: DetectorSpec, mosaic: bool) -> dict[str, object]:
    """Which boxes are learnt, and how. Painting over the unsure ones allows a higher threshold."""
    values: dict[str, object] = dict(scales=(0.7, 1.2) if mosaic else (0.5, 0.7, 1, 1.4), regression=True)
    if detector.takes_soft_targets:
        threshold, sure = (0.4, 0.85) if mosaic else (0.25, 0.7)
        values |= dict(threshold=threshold, soft_labels=dict(type="SoftLabelLoss", sure=sure))
    else:  # fusing the scales lowers the scores, since few objects are found at all of them
        threshold = values["threshold"] = round(0.75 * detector.confident_score, 2)
    if mosaic:
        values |= dict(ignore_above=threshold / 2, mosaic=dict(type="PseudoLabelMosaic"))
    elif detector.spares_ignored:
        values["ignore_above"] = round(threshold / 4, 3)
    return values


def _average(budget: Budget) -> Settings:
    return dict(type="EMATeacherHook", momentum=budget.momentum(1 / 9))


def selection_hook(budget: Budget, warmup_steps: int) -> Settings:
    """Chooses among the start and three checkpoints after warm-up."""
    return dict(type="LabelFreeSelectionHook", interval=max(round((budget.steps - warmup_steps) / 3), 1))
