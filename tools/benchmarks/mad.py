"""MAD's step, against the same network run as its authors run it: each domain on its own."""

from dataclasses import replace
from typing import Any

from mmdg.models.features import ImageFeatures, InstanceFeatures

from .experiments import build, experiment, init_as_trained
from .steps import Batch, loop_step, tuned_step, views
from .work import Setup, Work


def ours(setup: Setup, **options: Any) -> Work:
    return loop_step(setup, experiment(setup, "mad", scaled=True), **options)


def baseline(setup: Setup, precision: str = "fp32") -> Work:
    config = experiment(setup, "mad", scaled=True)
    model = build(config.model, setup).train()
    init_as_trained(model.detector)
    return replace(
        tuned_step(setup, config, model, model.detector.backbone, _losses, precision), repeated_flops=0
    )


def _losses(model: Any, batch: Batch) -> dict[str, Any]:
    passes = [_one_pass(model, views(batch, domain, 0)) for domain in model.adversary.domains]
    return {name: sum(losses[name] for losses in passes) / len(passes) for name in passes[0]}


def _one_pass(model: Any, batch: Batch) -> dict[str, Any]:
    detector, head = model.detector, model.detector.roi_head
    captured: dict[str, Any] = {}
    data = detector.data_preprocessor(batch, True)
    with (
        head.bbox_roi_extractor.register_forward_pre_hook(lambda _, args: captured.update(rois=args[1])),
        head.bbox_head.fc_cls.register_forward_pre_hook(lambda _, args: captured.update(fc7=args[0])),
        detector.rpn_head.register_forward_pre_hook(
            lambda _, args: captured.update(maps=args[0][model.level.position])
        ),
    ):
        losses = detector.loss(data["inputs"], data["data_samples"])
    domains = [sample.domain for sample in data["data_samples"]]
    image = ImageFeatures(captured["maps"].float(), [captured["maps"].shape[2:]] * len(domains))
    losses |= model.adversary(
        image, InstanceFeatures(captured["fc7"].float(), captured["rois"][:, 0].long()), domains
    )
    return {name: sum(loss) if isinstance(loss, list) else loss for name, loss in losses.items()}
