"""The training loop of every method."""

import copy
import gc
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial

import numpy as np
import torch
from mmdet.registry import LOOPS
from mmengine.dist import get_rank, is_main_process
from mmengine.optim import AmpOptimWrapper
from mmengine.runner import BaseLoop, Runner
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from ..compat.runner import iterations_per_step
from ..datasets.sampler import DomainBatchSampler
from ..errors import MmdgError
from ..models import DomainModel
from ..models.discriminators import MultiViewDomainClassifier
from ..models.fast import FastLayers, fastest_precision, fused, keeping_freed_memory, release_freed_memory
from ..runs import WorkFolder
from ..settings import Packed, Settings
from .adversary_hook import AdversaryHook
from .guards import NonFiniteGuard, UnreadableImageGuard, naming_lack_of_memory
from .preflight import check_training
from .state import bare_model, current_step, warn

_LOG_HISTORY = 1000
_RELEASE_INTERVAL = 25


def iteration_seed(seed: int, rank: int, iteration: int) -> int:
    return int(np.random.SeedSequence([seed, rank, iteration]).generate_state(1)[0])


@LOOPS.register_module()
class DomainTrainLoop(BaseLoop):
    """Trains for ``max_iters`` batches, validating every ``val_interval`` and at the end.

    Batches and random numbers depend on the seed, the rank and the iteration alone, so a run resumes
    exactly and at once. A step that is not finite changes nothing.

    Args:
        precision: "fp32", "bf16", or "auto": bf16 where the device has instructions for it and the model
            says that it ``suits_bf16``. fp16 needs loss scaling, which ``--amp`` brings.
        fast: Whether steps take the fast path, which changes only their rounding.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: Settings | DataLoader,
        max_iters: int,
        val_interval: int | None = None,
        precision: str = "auto",
        fast: bool = True,
    ) -> None:
        if precision not in {"auto", "fp32", "bf16"}:
            raise MmdgError(
                f'train_cfg.precision is "auto", "fp32" or "bf16", not "{precision}". For fp16, use --amp.'
            )
        super().__init__(runner, dataloader)
        if not isinstance(self.dataloader.batch_sampler, DomainBatchSampler):
            raise MmdgError('DomainTrainLoop needs `batch_sampler=dict(type="DomainBatchSampler")`.')
        self.max_iters, self.max_epochs = max_iters, 1
        self._device = next(runner.model.parameters()).device
        model = bare_model(runner)
        self._model = model if isinstance(model, DomainModel) else None
        if precision == "auto":
            precision = fastest_precision(self._device) if self._model and self._model.suits_bf16 else "fp32"
        self.precision, self.fast = precision, fast
        self.val_interval, self.val_begin = val_interval or max_iters, 1
        self._iter = self._epoch = 0  # Runner.resume sets these
        self.stop_training = False  # EarlyStoppingHook sets this
        self.stepped = False
        """Whether the last iteration changed the weights."""
        self._non_finite = NonFiniteGuard(model, partial(warn, runner))
        self._unreadable = UnreadableImageGuard(len(self.dataloader.dataset), partial(warn, runner))
        runner.visualizer.dataset_meta = self.dataloader.dataset.metainfo

    @property
    def iter(self) -> int:
        return self._iter

    @property
    def epoch(self) -> int:
        return self._epoch

    @cached_property
    def _layers(self) -> AbstractContextManager[None]:
        """Made at the first step, since the runner and the hooks may change the model until then."""
        half = self.precision == "bf16" or isinstance(self.runner.optim_wrapper, AmpOptimWrapper)
        return FastLayers(self.runner.model, half) if self.fast else nullcontext()

    def run(self) -> nn.Module:
        runner = self.runner
        if is_main_process():
            WorkFolder(runner.work_dir).forget_warnings(since=self._iter)
        check_training(runner)
        _watch_domain_classifiers(runner)
        if self._model and self._model.has_idle_modules:
            runner.model = _allow_idle_modules(runner.model)
        late = self._model.start_steps(list(self.dataloader.dataset.specs.values())) if self._model else {}
        joins_at = {domain: step * iterations_per_step(runner) for domain, step in late.items()}
        self.dataloader.batch_sampler.plan(range(self._iter, self.max_iters), runner.seed, joins_at)
        if not isinstance(runner.optim_wrapper, AmpOptimWrapper):
            runner.logger.info(f"Training in {self.precision} on {self._device}.")
        runner.call_hook("before_train")
        runner.call_hook("before_train_epoch")
        runner.model.train()
        keeps_memory = self.fast and self._device.type == "cpu"
        with keeping_freed_memory() if keeps_memory else nullcontext():
            self._train(keeps_memory)
        runner.call_hook("after_train_epoch")
        runner.call_hook("after_train")
        return runner.model

    def _train(self, keeps_memory: bool) -> None:
        runner = self.runner
        for batch in _batches(self.dataloader):
            with naming_lack_of_memory(batch["data_samples"]):
                self.run_iter(batch)
            if keeps_memory and self._iter % _RELEASE_INTERVAL == 0:
                release_freed_memory()
            if self._iter % self.val_interval == 0 or self._iter == self.max_iters:
                if runner.val_loop is not None:
                    runner.val_loop.run()
                runner.model.train()
            if self.stop_training:
                break

    def run_iter(self, batch: Packed) -> None:
        runner, optimizer = self.runner, self.runner.optim_wrapper
        self._unreadable.observe(batch["data_samples"])
        if self._model:
            self._model.step = current_step(runner)
        runner.call_hook("before_train_iter", batch_idx=self._iter, data_batch=batch)
        if self._iter % iterations_per_step(runner) == 0:
            self._non_finite.begin()
        values = self._backward(batch)
        self._non_finite.observe(values, batch["data_samples"])
        self.stepped = False
        if optimizer.should_update():
            self.stepped = self._non_finite.accept(
                current_step(runner), getattr(optimizer, "loss_scaler", None)
            )
            if self.stepped:
                with fused(optimizer.optimizer) if self.fast else nullcontext():
                    optimizer.step()
            optimizer.zero_grad()
        finite = {name: value for name, value in values.items() if math.isfinite(value)}
        runner.call_hook("after_train_iter", batch_idx=self._iter, data_batch=batch, outputs=finite)
        for history in runner.message_hub.log_scalars.values():
            history.max_length = _LOG_HISTORY  # each update copies the whole history
        self._iter += 1

    def _backward(self, batch: Packed) -> dict[str, float]:
        """Add this batch's gradients, and return the values to log."""
        runner, optimizer, model = self.runner, self.runner.optim_wrapper, bare_model(self.runner)
        torch.manual_seed(iteration_seed(runner.seed, get_rank(), self._iter))
        data = model.data_preprocessor(batch, True)
        with self._layers:
            with optimizer.optim_context(runner.model), self._autocast():
                loss, values = model.parse_losses(runner.model(**data, mode="loss"))
            optimizer.backward(optimizer.scale_loss(loss))
        numbers = torch.stack([value.detach().float() for value in values.values()]).tolist()
        return dict(zip(values, numbers, strict=True))

    def _autocast(self) -> AbstractContextManager[object]:
        if self.precision == "fp32" or isinstance(self.runner.optim_wrapper, AmpOptimWrapper):
            return nullcontext()
        return torch.autocast(self._device.type, torch.bfloat16)


def _watch_domain_classifiers(runner: Runner) -> None:
    """Every run with MVDC warns of classifiers that stay at chance, whatever hooks its config has."""
    has_mvdc = any(isinstance(module, MultiViewDomainClassifier) for module in runner.model.modules())
    if has_mvdc and not any(isinstance(hook, AdversaryHook) for hook in runner.hooks):
        runner.register_hook(AdversaryHook(interval=0))


def _batches(loader: DataLoader) -> Iterator[Packed]:
    """Iterate with what exists now hidden from the garbage collector.

    A full collection writes to every object, and so copies the memory that forked workers share.
    """
    gc.freeze()
    try:
        yield from loader
    finally:
        gc.unfreeze()


def _allow_idle_modules(model: nn.Module) -> nn.Module:
    """Have DDP expect modules that get no gradient, such as a discriminator during warm-up."""
    if not isinstance(model, DistributedDataParallel) or model.find_unused_parameters:
        return model
    model.find_unused_parameters = True
    return copy.copy(model)  # which builds the reducer anew, with all the other options as they are
