"""Domain classifiers behind gradient reversal."""

from .domain import DomainDiscriminator
from .mvdc import MultiViewDomainClassifier

__all__ = ["DomainDiscriminator", "MultiViewDomainClassifier"]
