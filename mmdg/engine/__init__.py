"""The training loop and hooks."""

from .adversary_hook import AdversaryHook
from .checkpoint_hook import SafeCheckpointHook
from .ema_teacher_hook import EMATeacherHook
from .frozen_norm_hook import FrozenNormHook
from .loop import DomainTrainLoop
from .pseudo_label_hook import PseudoLabelHook
from .sample_sheet_hook import SampleSheetHook
from .selection_hook import LabelFreeSelectionHook
from .student_restart_hook import StudentRestartHook

__all__ = [
    "AdversaryHook",
    "DomainTrainLoop",
    "EMATeacherHook",
    "FrozenNormHook",
    "LabelFreeSelectionHook",
    "PseudoLabelHook",
    "SafeCheckpointHook",
    "SampleSheetHook",
    "StudentRestartHook",
]
