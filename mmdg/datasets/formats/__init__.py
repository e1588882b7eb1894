"""Readers for the common annotation formats."""

from .coco import CocoDomain
from .folder import ImageFolderDomain
from .voc import VocDomain
from .yolo import YoloDomain

__all__ = ["CocoDomain", "ImageFolderDomain", "VocDomain", "YoloDomain"]
