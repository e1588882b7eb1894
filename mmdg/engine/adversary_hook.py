"""Shows whether an adversary acts on the detector."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from ..compat.runner import iterations_per_step
from ..models.heads import Losses, reduced
from ..settings import Packed
from .state import bare_model, warn

_DOMAIN_LOSS = re.compile(r"loss_(adv|img_dc|ins_dc)")
_ACCURACY = re.compile(r"acc_(domain|img\d+|ins\d+)")
_WINDOW, _MARGIN = 50, 3.0  # iterations, and points of accuracy
_LOSS_SCALE = 256  # so that fp16 keeps small gradients


@HOOKS.register_module()
class AdversaryHook(Hook):
    """Logs the domain losses' share of the backbone's gradient, and warns of classifiers that never learn.

    It changes nothing in training, and does nothing without an adversary.

    Args:
        interval: Iterations between measurements of ``adversary_share``. Each takes two backward passes.
            With 0 it only warns.
        patience: The iterations after warm-up within which each classifier should have left chance.
    """

    def __init__(self, interval: int = 50, patience: int = 500) -> None:
        self.interval, self.patience = interval, patience
        self._handle: RemovableHandle | None = None
        self._gains: dict[str, list[float | Tensor]] = defaultdict(list)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Packed | None = None) -> None:
        model = bare_model(runner)
        # A checkpointed block cannot be asked for its gradient.
        if self.every_n_train_iters(runner, self.interval) and not any(
            getattr(module, "with_cp", False) for module in model.modules()
        ):
            self._handle = model.register_forward_hook(_add_share)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Packed, outputs: Mapping[str, float | Tensor]
    ) -> None:
        if self._handle:
            self._handle.remove()
        warmup = getattr(bare_model(runner), "warmup_steps", 0) * iterations_per_step(runner)
        last = min(warmup + self.patience, runner.max_iters) - 1
        if runner.iter > last:
            return
        if outputs.get("acc_chance", 100) < 100:  # on a batch of one domain, nothing beats chance
            for name in filter(_ACCURACY.fullmatch, outputs):
                self._gains[name].append(outputs[name] - outputs["acc_chance"])
        if runner.iter == last and is_main_process():
            self._warn_of_guessing(runner)

    def _warn_of_guessing(self, runner: Runner) -> None:
        if names := [name for name, gains in self._gains.items() if stayed_at_chance(gains)]:
            warn(
                runner,
                "classifiers at chance",
                f"By iteration {runner.iter + 1}, the domain classifiers of {', '.join(names)} have never "
                "left chance, so they teach the detector nothing. Either the domains look alike, or a "
                "classifier cannot learn: check the domains' images with `mmdg check`, and the options of "
                "`model.adversary`.",
            )


def stayed_at_chance(gains: Sequence[float | Tensor]) -> bool:
    """Whether, of two or more windows of accuracy minus chance, none is clearly above zero."""
    count = len(gains) // _WINDOW
    windows = np.reshape([float(gain) for gain in gains[len(gains) % _WINDOW :]], (count, _WINDOW))
    luck = 3 * windows.std(axis=1) / _WINDOW**0.5
    return count > 1 and bool((windows.mean(axis=1) < np.maximum(luck, _MARGIN)).all())


def _add_share(model: nn.Module, inputs: object, results: Losses) -> None:
    """As one more of the step's results, it comes back from the device with the others."""
    backbone = getattr(getattr(model, "detector", model), "backbone", nn.Module())
    weights = [weight for weight in backbone.parameters() if weight.requires_grad]
    losses = {name: loss for name, loss in reduced(dict(results)).items() if "loss" in name}
    adversarial = [losses.pop(name) for name in list(losses) if _DOMAIN_LOSS.fullmatch(name)]
    if weights and adversarial and losses:
        own, rest = map(partial(_gradient_norm, weights), (adversarial, list(losses.values())))
        results["adversary_share"] = 100 * own / (own + rest)


def _gradient_norm(weights: Sequence[Tensor], losses: list[Tensor]) -> Tensor:
    loss = _LOSS_SCALE * torch.stack(losses).sum()
    with torch.autocast(loss.device.type, enabled=False):
        grads = torch.autograd.grad(loss, weights, retain_graph=True, allow_unused=True)
    return torch.stack([loss.new_zeros(()), *(grad.norm() for grad in grads if grad is not None)]).norm()
