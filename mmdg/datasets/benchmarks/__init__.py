"""Readers for public benchmarks, each as it unpacks."""

from .cityscapes import CityscapesDomain
from .pascal import ArtDomain, PascalVocDomain
from .txl_pbc import TxlPbcDomain

__all__ = ["ArtDomain", "CityscapesDomain", "PascalVocDomain", "TxlPbcDomain"]
