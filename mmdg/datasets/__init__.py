"""Readers, transforms and the sampler."""

from . import benchmarks, formats, transforms
from .dataset import DomainDataset
from .mix import DomainMix
from .sampler import DomainBatchSampler

__all__ = ["DomainBatchSampler", "DomainDataset", "DomainMix", "benchmarks", "formats", "transforms"]
