"""MMDetection's SoftTeacher as a loss term."""

import numpy as np
import torch
from mmdet.models.detectors import SoftTeacher
from mmdet.registry import MODELS
from mmengine import ConfigDict
from torch import nn

from ...errors import MmdgError
from ...settings import Settings
from ..batch import Batch, Rows
from ..context import StepContext
from ..heads import Losses, reduced, reusing_features
from .base import Objective


@MODELS.register_module()
class SoftTeacherLoss(Objective):
    """Has MMDetection's ``SoftTeacher`` compute its unsupervised losses, for the wrapper's two networks.

    ``semi_train_cfg`` is that class's argument.
    """

    needs = ("teacher", "softmax_rois")
    pairs_views = True

    def __init__(self, semi_train_cfg: Settings) -> None:
        super().__init__()
        self.semi_train_cfg = ConfigDict(semi_train_cfg)

    def rows(self, batch: Batch) -> Rows:
        return batch.select(labelled=False, view="strong")

    def loss(self, context: StepContext, rows: Rows) -> Losses:
        if len(context.family.roi_stages) > 1:
            raise MmdgError("MMDetection's SoftTeacher cannot train a cascade. Choose another method.")
        weak = context.teacher_features(context.batch.views(rows, "weak"))
        strong = context.features(rows).relabelled()
        for sample in (*weak.samples, *strong.samples):  # an image's views have one geometry
            sample.set_metainfo(dict(homography_matrix=np.eye(3, dtype="f4"), ori_shape=sample.img_shape))
        stock = SoftTeacher(dict(type=nn.Identity), self.semi_train_cfg)
        stock.student, stock.teacher = context.detector, context.teacher
        stock.data_preprocessor = context.detector.data_preprocessor  # which names the device
        with (
            torch.autocast(strong.inputs.device.type, enabled=False),  # it moves boxes by matrix products
            reusing_features(stock.student, strong.levels),
            reusing_features(stock.teacher, weak.levels),
        ):
            labelled, seen = stock.get_pseudo_instances(weak.inputs, weak.samples)
            samples = stock.project_pseudo_instances(labelled, strong.samples)
            return reduced(stock.loss_by_pseudo_instances(strong.inputs, samples, seen))
