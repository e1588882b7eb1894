"""The run's length and batch, and the user's optimizer and schedule fitted to them."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from mmengine import Config

from ...errors import MmdgError
from ...recipes import Recipe
from ...settings import type_name
from ..training import scale_times

_PASSES = 12  # over the source, within these numbers of steps; twice as many without a checkpoint
_CPU_STEPS, _GPU_STEPS = (200, 300), (1000, 10000)
_BATCH, _LARGEST_BATCH = 4, 16

_FINE_TUNING = 0.25  # of the rate that the config would use from scratch at this batch
_HIGHEST_SGD_RATE, _HIGHEST_ADAPTIVE_RATE = 2e-3, 1e-4  # for fine-tuning
_OPTIMIZER: dict[str, Any] = dict(type="AdamW", lr=2e-4, weight_decay=1e-4)  # for a config that has none
_CLIP = dict(max_norm=35)

_WARMUP_SHARE = 0.1
_RAMPS = ("LinearLR", "ConstantLR", "QuadraticWarmupLR")
_SCALABLE = (*_RAMPS, "MultiStepLR", "StepLR", "CosineAnnealingLR", "PolyLR")


@dataclass(frozen=True)
class Schedule:
    optim_wrapper: dict[str, Any]
    param_scheduler: list[dict[str, Any]]
    notes: list[str]


def default_batch_size(config: Config, gpu: bool) -> int:
    """The labelled images of a plain step. Methods split a batch in two, so it is even."""
    return min(max(_own_batch_size(config) // 2 * 2, _BATCH), _LARGEST_BATCH) if gpu else _BATCH


def with_batch_size(recipe: Recipe, images: int, ranks: int = 1) -> Recipe:
    """The recipe with a rank's share of ``images``, divided among its domains nearly as its own are."""
    wanted = {name: branch.images for name, branch in recipe.branches.items()}
    if images < (least := len(wanted) * ranks):
        raise MmdgError(
            f"--batch-size must be {least} or more: each of {', '.join(wanted)} needs an image"
            f"{' on each rank' if ranks > 1 else ''}."
        )
    counts = dict.fromkeys(wanted, 1)
    for _ in range(images // ranks - len(wanted)):
        counts[min(counts, key=lambda name: counts[name] / wanted[name])] += 1
    return _with_counts(recipe, counts)


def in_batches(recipe: Recipe, batches: int) -> Recipe:
    """The recipe for one of the ``batches`` that make a step. A domain's images are rounded up."""
    return _with_counts(recipe, {name: -(-each.images // batches) for name, each in recipe.branches.items()})


def _with_counts(recipe: Recipe, counts: dict[str, int]) -> Recipe:
    branches = {name: replace(branch, images=counts[name]) for name, branch in recipe.branches.items()}
    return replace(recipe, branches=branches)


def default_steps(images: int, batch_size: int, trained: bool, gpu: bool) -> int:
    least, most = _GPU_STEPS if gpu else _CPU_STEPS
    return min(max(round(_PASSES * images // batch_size, -2), least), most) * (1 if trained else 2)


def fit_schedule(
    config: Config,
    steps: int,
    batch_size: int,
    trained: bool,
    gpu: bool,
    lr: float | None = None,
    ranks: int = 1,
) -> Schedule:
    """Each of the ``ranks`` takes ``batch_size`` images."""
    values, notes = config.to_dict(), []
    own = values.get("optim_wrapper") or {}
    optimizer = own.get("optimizer") or {}
    if "lr" not in optimizer:
        own, optimizer = {}, _OPTIMIZER
        notes.append("The config states no learning rate, so mmdg's own optimizer is used.")
    # MMDetection's rates are for all GPUs together, which only `auto_scale_lr` records.
    stated = (values.get("auto_scale_lr") or {}).get("base_batch_size", 0)
    meant_for = max(stated, _own_batch_size(config) * own.get("accumulative_counts", 1))
    lr = lr or _rate(optimizer, min(batch_size / meant_for, 1) * ranks, trained)

    wrapper = dict(type="OptimWrapper", optimizer=optimizer | {"lr": lr})
    wrapper["clip_grad"] = own.get("clip_grad") or _CLIP
    if type_name(own) == "AmpOptimWrapper" and gpu:
        wrapper |= {key: own[key] for key in ("type", "loss_scale", "dtype") if key in own}
    if (constructor := own.get("constructor")) not in (None, "DefaultOptimWrapperConstructor"):
        notes.append(f"{constructor} cannot see into the method's wrapper, so all layers get one rate.")
    elif own.get("paramwise_cfg"):
        wrapper["paramwise_cfg"] = own["paramwise_cfg"]
    return Schedule(wrapper, _schedulers(values, steps, lr / optimizer["lr"], notes), notes)


def _own_batch_size(config: Config) -> int:
    return (config.get("train_dataloader") or {}).get("batch_size") or _BATCH


def _rate(optimizer: dict[str, Any], batch_ratio: float, trained: bool) -> float:
    """SGD's rate follows the batch in proportion, and an adaptive one by its square root."""
    sgd = type_name(optimizer) == "SGD"
    lr = optimizer["lr"] * batch_ratio ** (1 if sgd else 0.5)
    if trained:
        lr = min(lr * _FINE_TUNING, _HIGHEST_SGD_RATE if sgd else _HIGHEST_ADAPTIVE_RATE)
    return float(f"{lr:.3g}")


def _schedulers(
    values: dict[str, Any], steps: int, lr_ratio: float, notes: list[str]
) -> list[dict[str, Any]]:
    """The config's schedule over ``steps``. It always starts with a warm-up, as the optimizer is new."""
    own, loop = values.get("param_scheduler") or [], values.get("train_cfg") or {}
    parts = copy.deepcopy(own if isinstance(own, list | tuple) else [own])
    length, in_epochs = loop.get("max_epochs") or loop.get("max_iters"), bool(loop.get("max_epochs"))
    warmup = max(round(_WARMUP_SHARE * steps), 2)
    ramp = dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=warmup)
    if not length or not all(_converts(part, in_epochs) for part in parts):
        if parts:
            notes.append(
                f"The schedule ({', '.join(map(type_name, parts))}) cannot be scaled. A cosine replaces it."
            )
        return [ramp, dict(type="CosineAnnealingLR", by_epoch=False, end=steps)]

    # In a run of epochs, what is counted in iterations is a warm-up, whose share depends on the old data.
    old_warmup = max((part.get("end", 0) for part in parts if not part.get("by_epoch", True)), default=0)
    for part in parts:
        same_unit = part.get("by_epoch", True) == in_epochs
        scale_times(part, steps / length if same_unit else min(warmup / old_warmup, 1))
        part.pop("convert_to_iter_based", None)
        part["by_epoch"] = False
        if part.get("eta_min"):
            part["eta_min"] = float(f"{part['eta_min'] * lr_ratio:.3g}")
    parts = [part for part in parts if part.get("end", steps) - part.get("begin", 0) >= 2]
    if in_epochs:
        notes.append(f"The schedule of {length:,} epochs is scaled to {steps:,} steps.")
    warms_up = any(type_name(part) in _RAMPS and not part.get("begin") for part in parts)
    return parts if warms_up else [ramp, *parts]


def _converts(part: dict[str, Any], in_epochs: bool) -> bool:
    if part.get("by_epoch", True) == in_epochs:
        return type_name(part) in _SCALABLE
    return in_epochs and type_name(part) in _RAMPS and "end" in part
