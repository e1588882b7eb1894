"""SGAT's mutual step, against Adaptive Teacher's schedule: 5B images through the student's backbone."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine import Config
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from mmdg.models.gradients import reverse_gradient

from .experiments import build, experiment, init_as_trained
from .steps import Batch, first_batch, loop_step, tuned_step, views
from .work import Setup, Work


def ours(setup: Setup, **options: Any) -> Work:
    return loop_step(setup, _config(setup), **options)


def baseline(setup: Setup, precision: str = "fp32") -> Work:
    config = _config(setup)
    model = build(config.model, setup).train()
    init_as_trained(model.detector)
    _update_teacher(model, 0.0)
    (momentum,) = (hook.momentum for hook in config.custom_hooks if hook.type == "EMATeacherHook")
    update = partial(_update_teacher, model, momentum)
    work = tuned_step(setup, config, model, model.detector.backbone, _losses, precision, update)
    return replace(work, repeated_flops=_fifth_pass_flops(config))


def _config(setup: Setup) -> Config:
    config = experiment(setup, "sgat", scaled=True)
    if setup.device == "cpu":
        config.train_dataloader.batch_size = 2
    return config


def _losses(model: Any, batch: Batch) -> dict[str, Any]:
    student = model.detector

    def rows(domain: str, *numbers: int) -> tuple[Tensor, list]:
        data = student.data_preprocessor(views(batch, domain, *numbers), True)
        return data["inputs"], data["data_samples"]

    weak_target, (strong_target, samples) = rows("target", 0), rows("target", 1)
    with torch.no_grad():
        predictions = model.teacher.predict(*weak_target, rescale=False)
    for sample, prediction in zip(samples, predictions, strict=True):
        sample.gt_instances = prediction.pred_instances[
            prediction.pred_instances.scores > model.self_training.threshold
        ]
    losses = student.loss(*rows("source", 0, 1))
    pseudo = student.loss(strong_target, samples)
    losses |= {f"pseudo_{name}": loss for name, loss in pseudo.items() if "cls" in name}
    domain_losses = [_domain_loss(model, rows("source", 0)[0], 0), _domain_loss(model, weak_target[0], 1)]
    return losses | {"loss_adv": model.adversary.loss_weight * sum(domain_losses) / 2}


def _domain_loss(model: Any, images: Tensor, label: int) -> Tensor:
    logits = model.adversary.layers(
        reverse_gradient(model.detector.extract_feat(images)[model.level.position], 1)
    )
    return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, label))


def _update_teacher(model: Any, momentum: float) -> None:
    for own, other in zip(
        model.teacher.state_dict().values(), model.detector.state_dict().values(), strict=True
    ):
        if own.is_floating_point():
            own.lerp_(other, 1 - momentum)


def _fifth_pass_flops(config: Config) -> int:
    """Of the weak source views' second trip through the backbone, forward and back. Nothing is computed."""
    images = torch.stack(views(first_batch(config), "source", 0)["inputs"]).to("meta", torch.float32)
    with torch.device("meta"):
        backbone = MODELS.build(config.model.detector.backbone)
    backbone.train()
    with FlopCounterMode(display=False) as counter:
        backbone(images)[-1].sum().backward()
    return counter.get_total_flops()
