"""The papers' equations."""

from .density_ratio import DensityRatioLoss

__all__ = ["DensityRatioLoss"]
