"""A fine-tuning step of Hugging Face's DETR, against a plain loop around the same model."""

from typing import Any

import torch
import transformers
from mmdet.structures.bbox import bbox_xyxy_to_cxcywh
from mmengine import Config

from mmdg import config_path
from mmdg.config import load_config

from .experiments import LEARNING_RATE, build, experiment, init_as_trained
from .steps import Batch, loop_step, tuned_step
from .work import Setup, Work

ARCHITECTURE: dict[str, Any] = {}
"""Where it differs from facebook/detr-resnet-50's."""


def ours(setup: Setup, **options: Any) -> Work:
    return loop_step(setup, _config(setup), **options)


def baseline(setup: Setup, precision: str = "fp32") -> Work:
    config = _config(setup)
    model = build(config.model, setup).train()
    init_as_trained(model.detector)
    return tuned_step(setup, config, model, model.detector.resnet, _losses, precision)


def _config(setup: Setup) -> Config:
    folder, config = setup.folder / "detr", experiment(setup, "detr")
    transformers.DetrConfig(**ARCHITECTURE).save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)
    shipped = load_config(config_path("_base_/detectors/huggingface.py"))
    source = config.train_dataloader.dataset.domains.source
    config.model.detector = dict(shipped.model, name=str(folder), classes=source.classes, pretrained=False)
    config.optim_wrapper = shipped.optim_wrapper
    config.optim_wrapper.optimizer.lr = LEARNING_RATE
    side, config.train_dataloader.batch_size = (384, 2) if setup.device == "cpu" else (800, 4)
    scale = round(2 * side * setup.scale), round(side * setup.scale)
    source.pipeline = [dict(step, scale=scale) if step.type == "Resize" else step for step in source.pipeline]
    return config


def _losses(model: Any, batch: Batch) -> dict[str, Any]:
    """The images have one size, so nothing is padded."""
    data = model.detector.data_preprocessor(batch, True)
    images = data["inputs"]
    sides = images.new_tensor(images.shape[:1:-1] * 2)
    labels = [
        dict(class_labels=truth.labels, boxes=bbox_xyxy_to_cxcywh(truth.bboxes / sides))
        for truth in (sample.gt_instances for sample in data["data_samples"])
    ]
    mask = torch.ones_like(images[:, 0], dtype=torch.long)
    return {"loss_all": model.detector.model(pixel_values=images, pixel_mask=mask, labels=labels).loss}
