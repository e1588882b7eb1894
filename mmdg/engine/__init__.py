"""The training loop and hooks."""

from .checkpoint_hook import SafeCheckpointHook
from .ema_teacher_hook import EMATeacherHook
from .loop import DomainTrainLoop
from .pseudo_label_hook import PseudoLabelHook
from .sample_sheet_hook import SampleSheetHook

__all__ = ["DomainTrainLoop", "EMATeacherHook", "PseudoLabelHook", "SafeCheckpointHook", "SampleSheetHook"]
