"""Adds a few labelled images of the target to any recipe."""

from dataclasses import replace

from ..datasets.domain import domain_spec
from .base import Branch, Budget, Domains, Recipe

TARGET_LABELS = "target_labels"
"""The name of their domain."""
_MOSAIC = dict(type="Collage", scales=(0.5, 1.5), prob=0.5)
_COLOURS = dict(type="StrongView", blur_sigma=(0.1, 1.5), grey_prob=0.1, erasures=())


def with_target_labels(recipe: Recipe, domains: Domains, budget: Budget, augmented: bool) -> Recipe:
    """They take half of the labelled images' places in a step, and without a source all of them.

    A run shows each of ten images about a hundred times. If ``augmented``, no two of those are alike.
    """
    branches, model = dict(recipe.branches), dict(recipe.model)
    labelled = {
        name: each for name, each in branches.items() if domain_spec(name, each.dataset or {}).labelled
    }
    images = budget.half
    if domains.source:
        branches |= {name: replace(each, images=-(-each.images // 2)) for name, each in labelled.items()}
    elif "source" in branches:
        images = max(images, branches.pop("source").images)
    branches[TARGET_LABELS] = branch = Branch(domains.target_labels, images)
    if augmented:
        paired = any(
            each.strong_view and each.strong_view.get("keep_weak", True) for each in labelled.values()
        )
        branches[TARGET_LABELS] = replace(
            branch, augment=[_MOSAIC], strong_view=dict(_COLOURS, keep_weak=paired)
        )
    model.pop("supervised", None)
    if (model.get("adversary") or {}).get("type") == "MultiViewDomainClassifier":
        model["adversary"] = dict(model["adversary"], domains=list(branches))
    return replace(recipe, model=model, branches=branches)
