"""A recipe by its name, and applied to a config of source-only training."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmdet.registry import MODELS
from mmengine import ConfigDict, DefaultScope
from mmengine.utils import import_modules_from_strings

from ..datasets.domain import domain_spec
from ..errors import MmdgError
from ..settings import Settings, type_name
from .base import RECIPES, Budget, DetectorSpec, Domains, Recipe, require_recipe
from .target_labels import TARGET_LABELS, with_target_labels

_SPECS: dict[str, DetectorSpec] = {}  # a sweep's rows share one detector


class Applied(NamedTuple):
    """The variables of a config that a recipe changes."""

    model: dict[str, Any]
    custom_hooks: list[Settings]
    train_dataloader: dict[str, Any]


def make_recipe(
    name: str, detector: DetectorSpec, domains: Domains, budget: Budget, **options: Any
) -> Recipe:
    require_recipe(name, domains.target is not None, "Give their data set as the config's `target`.")
    labels = domains.target_labels
    given = domains._replace(source=domains.source or labels or {})
    recipe = RECIPES[name].function(detector, given, budget, **options)
    if labels is None or TARGET_LABELS in recipe.branches:
        return recipe
    return with_target_labels(recipe, domains, budget, augmented=name != "source")


def apply_recipe(name: str, config: Settings, **options: Any) -> Applied:
    """For a config's ``model, custom_hooks, train_dataloader = apply_recipe(name, _base_)``.

    ``config`` trains a ``SingleNetworkDetector`` on a ``DomainMix`` of one source, and its
    variable ``target`` is the unlabelled data set. It may have ``target_labels``, a labelled one.
    ``options`` go to the recipe's function.
    """
    base = ConfigDict(copy.deepcopy(dict(config)))
    try:
        detector, loader, steps = base.model.detector, base.train_dataloader, base.train_cfg.max_iters
        (source,) = (domain for domain in loader.dataset.domains.values() if domain is not None)
        is_plain = base.model.type == "SingleNetworkDetector" and loader.dataset.domains.source is source
    except (AttributeError, ValueError):
        is_plain = False
    if not is_plain or not domain_spec("source", source).labelled:
        raise MmdgError(
            f"The recipe {name} needs a config of source-only training: a SingleNetworkDetector, a DomainMix "
            'of one labelled domain named "source", and `train_cfg.max_iters`.'
        )
    if (target := base.get("target")) and domain_spec("target", target).labelled:
        target = dict(target, labelled=False)
    import_modules_from_strings(**base.get("custom_imports") or {"imports": None})
    steps //= (base.get("optim_wrapper") or {}).get("accumulative_counts", 1)
    budget = Budget(steps, loader.batch_size, trained=bool(base.get("load_from")))
    labels = dict(base.target_labels, role="target") if base.get("target_labels") else None
    domains = Domains(source, target, target_labels=labels)
    recipe = make_recipe(name, _detector_spec(detector), domains, budget, **options)
    weak = [step for step in source.pipeline if not type_name(step).startswith(("Pad", "Pack"))]
    padding = [step for step in source.pipeline if type_name(step) == "Pad"]
    hooks = [*(base.get("custom_hooks") or ()), *recipe.hooks]
    return Applied(recipe.model, hooks, recipe.train_dataloader(weak, padding))


def insert_step(pipeline: Sequence[Settings], step: Settings, after: str) -> list[Settings]:
    """A copy of ``pipeline`` with ``step`` behind the first transform of the type ``after``."""
    if after not in (types := [type_name(each) for each in pipeline]):
        raise MmdgError(f"The pipeline has no {after}. It has {', '.join(types)}.")
    place = types.index(after) + 1
    return [*pipeline[:place], step, *pipeline[place:]]


def _detector_spec(settings: Settings) -> DetectorSpec:
    if (key := repr(settings)) not in _SPECS:
        with torch.random.fork_rng([]), DefaultScope.overwrite_default_scope("mmdet"):
            _SPECS[key] = DetectorSpec.of(MODELS.build(settings))
    return _SPECS[key]
