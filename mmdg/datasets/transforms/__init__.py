"""Pipeline transforms."""

from .loading import LoadImage
from .packing import PackDomainInputs
from .restyle import Restyle
from .scg import SpuriousCorrelationsGenerator
from .strong import StrongView

__all__ = ["LoadImage", "PackDomainInputs", "Restyle", "SpuriousCorrelationsGenerator", "StrongView"]
