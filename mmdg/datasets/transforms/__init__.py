"""Pipeline transforms."""

from .loading import LoadImage
from .packing import PackDomainInputs
from .scg import SpuriousCorrelationsGenerator

__all__ = ["LoadImage", "PackDomainInputs", "SpuriousCorrelationsGenerator"]
