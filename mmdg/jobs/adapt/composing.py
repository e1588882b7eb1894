"""Puts detector, data, recipe and schedule together as config.py."""

from dataclasses import replace
from typing import Any, NamedTuple

from ...config import config_path, load_config, other_imports
from ...config_text import Code, config_text
from ...datasets.domain import domain_spec
from ...pipelines import EXPORTED_WINDOW
from ...recipes import RECIPES, Budget, Domains, Recipe, make_recipe
from ...recipes.methods import selection_hook
from ...settings import Settings, type_name
from .data import Data
from .detector import Detector
from .domains import Domain
from .economy import Economy
from .outside import Outside
from .pipelines import Pipelines
from .request import Choices
from .schedule import default_batch_size, default_steps, fit_schedule, in_batches, with_batch_size

_CHECKPOINTS, _LONGEST_INTERVAL = 10, 1000
_GPU_WORKERS = 4
_STEADY_BATCH = 8  # for batch norm in training mode


class Composition(NamedTuple):
    text: str
    notes: list[str]
    """On what it changes or leaves out."""
    warnings: list[str]
    """Those that bear on the result, and so go into the report too."""


def compose(
    detector: Detector,
    data: Data,
    choices: Choices,
    base: Any,
    gpu: bool,
    labeller: Outside | None = None,
    economy: Economy | None = None,
    accumulation: int = 1,
) -> Composition:
    """A config that inherits ``base``. On each rank, ``accumulation`` batches make a step."""
    own, classes, trained = detector.config, data.classes, detector.trained
    if not RECIPES[choices.method].needs_source:
        data = replace(data, source=None)
    batch_size = choices.batch_size or (economy.batch_size if economy else default_batch_size(own, gpu))
    ranks = choices.gpus or 1
    scale = 1 if choices.batch_size else ranks  # which counts the images of all ranks already
    steps = choices.steps or default_steps(next(iter(data)).images, batch_size * scale, trained, gpu)
    recipe = _recipe(detector, data, choices, Budget(steps, batch_size, trained), accumulation, labeller)
    pipelines, iterations = Pipelines(own, choices.image_size, choices.tiling), steps * accumulation
    schedule = fit_schedule(own, iterations, batch_size, trained, gpu, choices.lr, scale)
    workers = _GPU_WORKERS if gpu else 0
    loader = recipe.train_dataloader([Code("*weak")], pipelines.padding)
    notes = [*data.notes(), *detector.notes(classes), *recipe.notes, *pipelines.notes(), *schedule.notes]
    model, hooks, warnings = dict(recipe.model), list(recipe.hooks), data.warnings()
    if economy:  # only the start and the end are candidates
        few = dict(interval=iterations, images=economy.selection_images)
        hooks = [dict(hook, **few) if hook["type"] == "LabelFreeSelectionHook" else hook for hook in hooks]
    if labeller:
        notes, warnings = [*notes, *labeller.notes], [*warnings, *labeller.warnings]

    if replaced := [type_name(hook) for hook in own.get("custom_hooks") or ()]:
        notes.append(f"The method's own hooks replace {', '.join(replaced)}.")
    if accumulation > 1:
        schedule.optim_wrapper["accumulative_counts"] = accumulation
        notes.append(
            f"To fit the memory, a step accumulates {accumulation} batches of {loader['batch_size']}."
        )
    if detector.has_training_norm and detector.load_from:
        hooks.append(dict(type="FrozenNormHook"))
        notes.append("Batch norm keeps the statistics that it has.")
    elif detector.has_training_norm and (size := loader["batch_size"]) < _STEADY_BATCH:
        warnings.append(
            f"Batch norm learns from only {size} images at a time. Raise --batch-size if you can."
        )
    if trained and not any(map(detector.knows, range(len(classes)))):
        warnings.append("The starting model knows none of the classes, so beating it says nothing.")
    boxes, arguments = data.boxes, " or ".join(each.argument for each in data.labelled)
    absent = [label for label, name in enumerate(classes) if data.labelled and not boxes[name]]
    known = list(filter(detector.knows, absent))
    if known:
        model["objectives"] = [*model.get("objectives", ()), _keep_classes(detector, known)]
    for labels, outcome in [
        (known, "the starting model's own detections stand in for those labels."),
        ([label for label in absent if label not in known], "the detector cannot learn to find that."),
    ]:
        if labels:
            names = ", ".join(classes[each] for each in labels)
            warnings.append(f"There is no box of {names} in {arguments}, so {outcome}")

    changes, limit = detector.changes(classes), detector.most_detections
    if economy and economy.frozen_backbone:
        changes[f"{detector.key}.frozen_backbone"] = True
    if room := detector.room_for(most := max((each.most_boxes for each in data.labelled), default=0)):
        changes, limit = changes | room, 2 * most
        notes.append(f"`max_per_img` becomes {limit}, since a labelled image has half as many objects.")
    warnings += [
        f"{domain.argument} has an image with {domain.most_boxes} objects, and the detector returns at most "
        f"{limit}. Raise `max_per_img` in the config's `test_cfg`, and for a DETR take one with more queries."
        for domain in data
        if domain.most_boxes > limit
    ]

    imports = dict.fromkeys([*other_imports(own), *(choices.imports or ()), "mmdg"])
    sections = [
        {"_base_": base, "custom_imports": dict(imports=list(imports))},
        {
            **{f"_base_.{place}": value for place, value in changes.items()},
            "model": model | dict(detector=Code(f"_base_.{detector.key}")),
            "custom_hooks": hooks,
            "load_from": detector.load_from,
        },
        {
            "classes": classes,
            **({EXPORTED_WINDOW: choices.window} if choices.window != own.get(EXPORTED_WINDOW) else {}),
            "weak": pipelines.weak(economy.crop if economy else 1, choices.window),
            "train_dataloader": dict(num_workers=workers, sampler=dict(type="DefaultSampler"), **loader),
        },
        {"test_pipeline": pipelines.test, **_testing(data, workers)},
        {
            "train_cfg": dict(type="DomainTrainLoop", max_iters=iterations),
            "optim_wrapper": schedule.optim_wrapper,
            "param_scheduler": schedule.param_scheduler,
        },
        _runtime(detector, iterations, choices.seed),
    ]
    title = f"# Written by `mmdg adapt --method {choices.method}`. `mim train mmdet` accepts it.\n"
    if ranks > 1:
        title += f"# The batch is that of each of {ranks} ranks.\n"
    return Composition(title + "\n".join(config_text(each, own.keys()) for each in sections), notes, warnings)


def _recipe(
    detector: Detector,
    data: Data,
    choices: Choices,
    budget: Budget,
    accumulation: int,
    labeller: Outside | None,
) -> Recipe:
    """The recipe as this run trains it, with one batch of one rank."""
    source = _dataset(data.source, role="source") if data.source else {}
    target, labels = (
        _dataset(each, role="target") if each else None for each in (data.target, data.target_labels)
    )
    spec = detector.spec._replace(num_classes=len(data.classes))
    domains = Domains(source, target, labeller.trust if labeller else 0, labels)
    recipe = make_recipe(choices.method, spec, domains, budget)
    ranks = choices.gpus or 1
    if labeller:
        recipe = labeller.added_to(
            recipe, choices.method, budget.steps * (1 if choices.batch_size else ranks)
        )
    if choices.batch_size:
        recipe = with_batch_size(recipe, choices.batch_size, ranks)
    recipe = in_batches(recipe, accumulation)
    if not all(domain_spec(name, each.dataset or {}).labelled for name, each in recipe.branches.items()):
        # The command exports the best model, whether or not the recipe chooses one.
        usual = selection_hook(budget, recipe.model.get("warmup_steps", 0))
        hook = next((hook for hook in recipe.hooks if hook["type"] == usual["type"]), usual)
        others = [each for each in recipe.hooks if each is not hook]
        recipe = replace(recipe, hooks=[*others, dict(hook, interval=hook["interval"] * accumulation)])
    return recipe


def _keep_classes(detector: Detector, labels: list[int]) -> Settings:
    network = Code(f"_base_.{detector.key}")
    labeller = dict(type="FrozenLabeller", detector=network, checkpoint=str(detector.start))
    return dict(type="KeepClasses", labeller=labeller, labels=labels, threshold=detector.spec.likely_score)


def _testing(data: Data, workers: int) -> dict[str, Any]:
    """Nothing validates, so that test labels can choose nothing."""
    values: dict[str, Any] = dict.fromkeys(["val_dataloader", "val_evaluator", "val_cfg"])
    if not data.tests:
        return values | dict.fromkeys(["test_dataloader", "test_evaluator", "test_cfg"])
    domains = {
        name: _dataset(domain, test_mode=True, pipeline=Code("test_pipeline"))
        for name, domain in data.tests.items()
    }
    sampler, dataset = dict(type="DefaultSampler", shuffle=False), dict(type="DomainMix", domains=domains)
    return values | dict(
        test_dataloader=dict(batch_size=1, num_workers=workers, sampler=sampler, dataset=dataset),
        test_evaluator=dict(type="DomainMetric"),
        test_cfg=dict(type="TestLoop"),
    )


def _dataset(domain: Domain, **more: Any) -> dict[str, Any]:
    return dict(domain.settings, classes=Code("classes"), **more)


def _runtime(detector: Detector, iterations: int, seed: int) -> dict[str, Any]:
    """The shipped runtime, where the user's differs. A second base may not repeat the first one's keys."""
    own, shipped = detector.config, load_config(config_path("_base_/runtime.py")).to_dict()
    values = {key: shipped[key] for key in ("default_scope", "default_hooks", "log_processor", "visualizer")}
    values["default_hooks"]["checkpoint"]["interval"] = min(
        max(iterations // _CHECKPOINTS, 1), _LONGEST_INTERVAL
    )
    values |= dict(env_cfg=own.get("env_cfg", shipped["env_cfg"]), randomness=dict(seed=seed))
    # A config that training has dumped names its own work folder.
    values |= {key: None for key in ("work_dir", "resume", "experiment_name") if own.get(key)}
    if (own.get("auto_scale_lr") or {}).get("enable"):
        values["auto_scale_lr"] = None
    return {key: value for key, value in values.items() if value != own.get(key)}
