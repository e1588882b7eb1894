"""Backbones that MMDetection lacks."""

from .vgg import VGG16, VGG16BBoxHead

__all__ = ["VGG16", "VGG16BBoxHead"]
