"""Shipped configs, made to run on generated images and random weights."""

import math
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from mmdg import config_path
from mmdg.config import load_config
from mmdg.settings import nested_dicts

from .pictures import CLASS, labelled_pictures
from .work import Setup

CONFIGS = {
    "mad": ("mad/faster_rcnn_vgg16_mad_city2foggy.py", "cityscapes"),
    "sgat": ("sgat/faster_rcnn_r101_sgat_voc2clipart.py", "voc"),
    "small": ("sgat/faster_rcnn_r18_sgat_pbc2bccd.py", "blood"),
    "detr": ("baselines/faster_rcnn_r101_source_voc2clipart.py", "voc"),  # for its data
}
PSEUDO_LABELS = 8
LEARNING_RATE = 1e-7  # so that the weights stay, and every step has the same work


def experiment(setup: Setup, method: str, scaled: bool = False) -> Config:
    """A teacher is past its warm-up. With ``scaled``, images and RoIs follow ``setup.scale``."""
    name, kind = CONFIGS[method]
    config, labels = load_config(config_path(name)), labelled_pictures(setup.folder, kind)
    domains = config.train_dataloader.dataset.domains
    for domain, member in domains.items():
        kept = {key: member[key] for key in ("classes", "pipeline", "labelled") if key in member}
        files = dict(ann_file=str(labels), images=str(labels.with_name("images")))
        domains[domain] = dict(type="CocoDomain", aliases={CLASS: member.classes[0]}, **files, **kept)
    for part in nested_dicts(config.model):
        part.update(dict.fromkeys(part.keys() & {"pretrained", "init_cfg"}))
    if "warmup_steps" in config.model:
        config.model.warmup_steps = 0
        config.model.detector.test_cfg.rcnn.max_per_img = PSEUDO_LABELS
    config.train_dataloader.num_workers = 0
    config.optim_wrapper.optimizer.lr, config.param_scheduler = LEARNING_RATE, None
    if scaled:
        _scale(config, setup)
    return config


def _scale(config: Config, setup: Setup) -> None:
    detector = config.model.detector
    for proposals in (detector.train_cfg.rpn_proposal, detector.test_cfg.rpn):
        proposals.update({key: setup.count(proposals[key]) for key in ("nms_pre", "max_per_img")})
    detector.train_cfg.rcnn.sampler.num = setup.count(detector.train_cfg.rcnn.sampler.num)
    for member in config.train_dataloader.dataset.domains.values():
        member.pipeline = [
            dict(step, scale=tuple(round(side * setup.scale) for side in step.scale))
            if step.type == "Resize"
            else step
            for step in member.pipeline
        ]


def loader(config: Config) -> DataLoader:
    return Runner.build_dataloader(config.train_dataloader, seed=0)


def build(model: dict[str, Any], setup: Setup) -> Any:
    """The weights that a run with seed 0 starts from."""
    torch.manual_seed(0)
    built = MODELS.build(model)
    built.init_weights()
    return built.to(setup.device)


@torch.no_grad()
def init_as_trained(detector: Any) -> None:
    """Give random weights a trained detector's work: no branch is dead, and a teacher finds objects."""
    for norm in detector.modules():
        if (
            "Norm" in type(norm).__name__
            and getattr(norm, "weight", None) is not None
            and not norm.weight.any()
        ):
            norm.weight.fill_(0.2)
    if hasattr(detector, "roi_head"):
        scores = detector.roi_head.bbox_head.fc_cls
        scores.bias[0] = math.log(20 * scores.out_features)
