"""Pipeline transforms."""

from .collage import Collage
from .loading import LoadImage
from .masked import MaskedStrongView
from .match_bands import MatchBands
from .mix_amplitudes import MixAmplitudes
from .packing import PackDomainInputs
from .processor_resize import HuggingFaceResize
from .restyle import Restyle
from .scg import SpuriousCorrelationsGenerator
from .strong import StrongView
from .tiles import RandomTile, Tiles

__all__ = [
    "Collage",
    "HuggingFaceResize",
    "LoadImage",
    "MaskedStrongView",
    "MatchBands",
    "MixAmplitudes",
    "PackDomainInputs",
    "RandomTile",
    "Restyle",
    "SpuriousCorrelationsGenerator",
    "StrongView",
    "Tiles",
]
