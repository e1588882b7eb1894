"""Readers for the common annotation formats."""

from .coco import CocoDomain
from .createml import CreateMlDomain
from .cvat import CvatDomain
from .folder import ImageFolderDomain
from .frames import VideoDomain
from .label_studio import LabelStudioDomain
from .table import CsvDomain
from .voc import VocDomain
from .yolo import YoloDomain

__all__ = [
    "CocoDomain",
    "CreateMlDomain",
    "CsvDomain",
    "CvatDomain",
    "ImageFolderDomain",
    "LabelStudioDomain",
    "VideoDomain",
    "VocDomain",
    "YoloDomain",
]
