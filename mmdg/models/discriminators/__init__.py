"""Domain classifiers behind gradient reversal."""

from .domain import DomainDiscriminator
from .mvdc import MultiViewDomainClassifier
from .pixels import PixelDiscriminator

__all__ = ["DomainDiscriminator", "MultiViewDomainClassifier", "PixelDiscriminator"]
