"""Readers, transforms and the sampler."""
