"""A training step, as mmdg takes it and as a tuned script does. Both return their losses."""

import copy
import math
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from mmcv.ops import RoIAlign
from mmengine import Config
from mmengine.optim import build_optim_wrapper
from torch import nn

from mmdg.jobs.training import train
from mmdg.models.fast import keeping_freed_memory

from .experiments import init_as_trained, loader
from .measure import timings
from .work import Setup, Work

Batch = dict[str, Any]
_LAYOUTS = {"channels-last": torch.channels_last, "channels-first": torch.contiguous_format}


def loop_step(setup: Setup, config: Config, **options: Any) -> Work:
    """``DomainTrainLoop.run_iter``, with the guards, the optimizer and the config's hooks."""
    config.train_cfg.update(options, max_iters=0)  # so training returns with everything in place
    config.default_hooks.checkpoint = None
    for part in ("cfg", "dataloader", "evaluator"):
        config[f"val_{part}"] = config[f"test_{part}"] = None
    batch = first_batch(config)
    runner = train(config, Path(tempfile.mkdtemp(dir=setup.folder)))
    init_as_trained(runner.model.detector)
    loop, logged = runner.train_loop, runner.message_hub.log_scalars

    def step() -> dict[str, float]:
        loop.run_iter(copy.deepcopy(batch))
        values = {name.removeprefix("train/"): history.current() for name, history in logged.items()}
        if not loop.stepped or values.get("pseudo_boxes") == 0:
            raise RuntimeError(f"The step was skipped, or had no pseudo-labels: {values}")
        return values

    counts = Counter(sample.domain for sample in batch["data_samples"]).values()
    height, width = batch["inputs"][0].shape[-2:]
    size = f"{' + '.join(map(str, counts))} images of {width}x{height}"
    memory = keeping_freed_memory if loop.fast and setup.device == "cpu" else nullcontext  # as in `loop.run`
    return Work(step, size, precision=loop.precision, context=memory)


def tuned_step(
    setup: Setup,
    config: Config,
    model: Any,
    backbone: nn.Module,
    losses_of: Callable[[Any, Batch], dict],
    precision: str,
    update: Callable[[], Any] = tuple,
) -> Work:
    """Forward under autocast in the quicker layout, backward, a fused optimizer step, and ``update``."""
    autocast = partial(torch.autocast, setup.device, torch.bfloat16, enabled=precision == "bf16")
    layout = min(_LAYOUTS, key=lambda name: _trial(setup, backbone, _LAYOUTS[name], autocast))
    model.to(memory_format=_LAYOUTS[layout]).zero_grad()
    for layer in model.modules():
        if isinstance(layer, RoIAlign):  # mmcv's own kernel takes no other layout
            layer.register_forward_pre_hook(lambda _, args: (args[0].contiguous(), *args[1:]))
    if torch.__version__ >= "2.6":
        config.optim_wrapper.optimizer.fused = True
    batch, optimizer = first_batch(config), build_optim_wrapper(model, config.optim_wrapper)

    def step() -> dict[str, float]:
        with autocast():
            loss, values = model.parse_losses(losses_of(model, copy.deepcopy(batch)))
        optimizer.update_params(loss)
        update()
        if not math.isfinite(loss.item()):
            raise RuntimeError(f"The baseline's loss is not finite: {values}")
        return {name: value.item() for name, value in values.items()}

    return Work(step, precision=precision, layout=layout)


def _trial(setup: Setup, backbone: nn.Module, layout: torch.memory_format, autocast: Callable) -> float:
    """Channels-last is not always quicker: with AVX2, oneDNN's gradient of the weights is slow in it."""
    side = round((1024 if setup.device == "cuda" else 384) * setup.scale)
    images = torch.randn(1, 3, side, side, device=setup.device).contiguous(memory_format=layout)
    backbone.to(memory_format=layout)  # type: ignore[call-overload]

    def run() -> None:
        with autocast():
            backbone(images)[-1].sum().backward()

    return min(timings(setup, run, 2, 0))


def first_batch(config: Config) -> Batch:
    return next(iter(loader(config)))


def views(batch: Batch, domain: str, *numbers: int) -> Batch:
    """One domain's images as a stock loader gives them. Of two views, 0 is the weak one."""
    pairs = [
        (images if images.ndim == 3 else images[number], copy.deepcopy(sample))
        for images, sample in zip(batch["inputs"], batch["data_samples"], strict=True)
        for number in numbers
        if sample.domain == domain
    ]
    return dict(inputs=[image for image, _ in pairs], data_samples=[sample for _, sample in pairs])
