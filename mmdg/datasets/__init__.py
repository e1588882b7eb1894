"""Readers, transforms and the sampler."""

from . import benchmarks, classification, formats, transforms
from .choice import domain_choice
from .dataset import DomainDataset
from .domain import DomainSpec
from .images import read_image
from .mix import DomainMix
from .pool import PooledDomain
from .sampler import DomainBatchSampler

__all__ = [
    "DomainBatchSampler",
    "DomainDataset",
    "DomainMix",
    "DomainSpec",
    "PooledDomain",
    "benchmarks",
    "classification",
    "domain_choice",
    "formats",
    "read_image",
    "transforms",
]
