"""A teacher-student step of the small detector, against MMDetection's SoftTeacher on the same views."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import mmdet
import numpy as np
from mmdet.engine.hooks import MeanTeacherHook
from mmengine import Config

from .experiments import build, experiment, init_as_trained
from .steps import Batch, loop_step, tuned_step, views
from .work import Setup, Work

_SOFT_TEACHER = "soft_teacher/soft-teacher_faster-rcnn_r50-caffe_fpn_180k_semi-0.1-coco.py"


def soft_teacher_config() -> Config:
    return Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs" / _SOFT_TEACHER)


def ours(setup: Setup, adversary: bool = False, **options: Any) -> Work:
    return loop_step(setup, _config(setup, adversary), **options)


def baseline(setup: Setup, adversary: bool = False, precision: str = "fp32") -> Work:
    config, stock = _config(setup, adversary), soft_teacher_config().model
    stock.detector = config.model.detector
    stock.data_preprocessor.data_preprocessor = stock.detector.data_preprocessor
    model = build(stock, setup).train()
    model.student = build(config.model, setup).detector.train()  # with the weights that mmdg's side has
    init_as_trained(model.student)
    hook, runner = MeanTeacherHook(), SimpleNamespace(model=model, iter=0)
    hook.before_train(runner)
    update = partial(hook.after_train_iter, runner, 0)
    return tuned_step(setup, config, model, model.student.backbone, _losses, precision, update)


def _config(setup: Setup, adversary: bool) -> Config:
    """The adversary, which SoftTeacher lacks, sends the weak target views through the student too."""
    config = experiment(setup, "small")
    if not adversary:
        config.model.update(adversary=None, weighting=None)
    return config


def _losses(model: Any, batch: Batch) -> dict[str, Any]:
    for sample in batch["data_samples"]:  # an image's views have one geometry
        sample.set_metainfo(dict(homography_matrix=np.eye(3, dtype=np.float32), ori_shape=sample.img_shape))
    branches = dict(
        sup=views(batch, "source", 0, 1),
        unsup_teacher=views(batch, "target", 0),
        unsup_student=views(batch, "target", 1),
    )
    data = {key: {name: branch[key] for name, branch in branches.items()} for key in batch}
    return model(**model.data_preprocessor(data, True), mode="loss")
