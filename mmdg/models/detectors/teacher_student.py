"""A student and its EMA teacher (mean teacher): SGAT, Adaptive Teacher and the recipes."""

import copy
from collections.abc import Sequence

import torch
from mmdet.models.detectors import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor

from ...errors import MmdgError
from ...settings import Settings
from ..families import family_of
from ..heads import Losses
from ..labellers import build_labeller
from ..objectives import Objective, SelfTraining
from .base import DetectorWrapper

NO_HOOK = 'TeacherStudentDetector needs `custom_hooks = [dict(type="EMATeacherHook")]`.'


@MODELS.register_module()
class TeacherStudentDetector(DetectorWrapper):
    """Warm-up on the labelled domains, then self-training on the unlabelled ones (SGAT, Eq. 8).

    ``detector`` is the student. ``EMATeacherHook`` updates the teacher, which is what is scored.

    Args:
        warmup_steps: Optimizer steps with the supervised loss alone.
        target: ``None`` switches self-training off, which leaves an average of the student's weights.
        pseudo_weight, threshold, regression, soft_labels, labeller, scales, teacher_delay, ignore_above,
            mosaic: For ``SelfTraining``.
        adversary, weighting, agreement: Objectives, such as a ``DomainDiscriminator``, a
            ``DensityRatioLoss`` and a ``SoftDistillation``.
        objectives: More loss terms.
        supervised: Whether labelled images get the detection loss. Off, adaptation is source-free.
    """

    teacher: BaseDetector
    teacher_ready: Tensor

    def __init__(
        self,
        detector: Settings,
        warmup_steps: int,
        target: str | None = "target",
        pseudo_weight: float = 1.0,
        threshold: float | None = None,
        regression: bool = False,
        adversary: Settings | None = None,
        weighting: Settings | None = None,
        stride: int = 16,
        soft_labels: Settings | None = None,
        agreement: Settings | None = None,
        labeller: Settings | None = None,
        scales: Sequence[float] = (1,),
        objectives: Sequence[Settings] = (),
        supervised: bool = True,
        data_preprocessor: Settings | None = None,
        teacher_delay: int = 0,
        ignore_above: float | None = None,
        mosaic: Settings | None = None,
    ) -> None:
        super().__init__(detector, stride, target, data_preprocessor)
        if target is None and (labeller or soft_labels):
            raise MmdgError(
                "`model.target=None` switches self-training off, so `model.labeller` and `model.soft_labels` "
                "cannot act. Set them to None too."
            )
        self.warmup_steps = warmup_steps
        self.adversary, self.weighting, self.agreement = map(self._build, (adversary, weighting, agreement))
        self.labeller = None if labeller is None else build_labeller(labeller)
        self.teacher = copy.deepcopy(self.detector).requires_grad_(False)
        self.teacher.eval()
        self.teacher._is_init = True  # it starts as a copy of the student, so it needs no pretrained weights
        self.register_buffer("teacher_ready", torch.tensor(False))

        own = {"adversary": self.adversary, "weighting": self.weighting, "agreement": self.agreement}
        self._idle: list[Objective] = []
        if target is not None:
            term = SelfTraining(
                self.labeller,
                loss_weight=pseudo_weight,
                threshold=threshold,
                regression=regression,
                soft_labels=soft_labels,
                scales=scales,
                confident_score=family_of(self.detector).confident_score,
                teacher_delay=teacher_delay,
                ignore_above=ignore_above,
                mosaic=mosaic,
            )
            if pseudo_weight:
                own["soft_labels" if soft_labels else "target"] = term
            else:  # an ablation: the target is still loaded, and its pseudo-labels can still be drawn
                self._idle.append(term)
        self._set_objectives(supervised, own, objectives)

    @property
    def _readers(self) -> list[Objective]:
        return super()._readers + self._idle

    @property
    def deployed(self) -> BaseDetector:
        return self.teacher if self.teacher_ready else self.detector

    def train(self, mode: bool = True) -> "TeacherStudentDetector":
        super().train(mode)
        self.teacher.eval()
        return self

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> Losses:
        if self.step is None:
            raise MmdgError(NO_HOOK)
        return super().loss(batch_inputs, batch_data_samples)
