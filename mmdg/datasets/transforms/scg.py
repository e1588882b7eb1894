"""MAD's Spurious Correlations Generator: randomise an image's lowest and highest frequencies."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from scipy import fft

from mmdg.errors import MmdgError, check_choice

FORMS = ("code", "paper", "veil", "coefficients")
OUTER_SHARE = 0.5  # of the "code" form, at frequencies past the image's short side


@TRANSFORMS.register_module()
class SpuriousCorrelationsGenerator(BaseTransform):
    """Turn ``img`` (0-255, uint8 or float) into an image of a generated domain, and set ``domain``.

    Args:
        form: ``"code"`` and ``"paper"`` give clip(x + n IDCT(m DCT x)), with one n ~ N(0, 1) a channel
            and the mask m of the authors' code or of Eq. 2. ``"veil"``, the authors' earlier code, adds
            a random colour and removes one low coefficient. ``"coefficients"`` gives
            clip(x + IDCT(n m DCT x)), with the mask of Eq. 2 and one n for each coefficient.
        strength: Scales the change, before clipping. 0 leaves the image as it is.
        prob: The chance of applying it. A skipped sample keeps its domain, or gets ``"source"``.
        domain: The domain of the samples that it is applied to.
        low_cutoff, high_cutoff: The band that is kept, as shares of the image's short side. By default
            the authors' 0.005 and 0.7, but 0.02 and 0.3 for ``"coefficients"``.
    """

    def __init__(
        self,
        form: str = "code",
        strength: float = 1.0,
        prob: float = 1.0,
        domain: str = "generated",
        low_cutoff: float | None = None,
        high_cutoff: float | None = None,
    ) -> None:
        name = type(self).__name__
        check_choice(f"{name}.form", form, FORMS)
        if not (strength >= 0 and 0 <= prob <= 1):
            raise MmdgError(f"{name}: got {strength=} and {prob=}. Use strength >= 0 and 0 <= prob <= 1.")
        low, high = (0.02, 0.3) if form == "coefficients" else (0.005, 0.7)
        low_cutoff = low if low_cutoff is None else low_cutoff
        high_cutoff = high if high_cutoff is None else high_cutoff
        if not 0 < low_cutoff < high_cutoff <= 1:
            raise MmdgError(f"{name}: got {low_cutoff=} and {high_cutoff=}. Use 0 < low < high <= 1.")
        self.form, self.strength, self.prob, self.domain = form, strength, prob, domain
        self.low_cutoff, self.high_cutoff = low_cutoff, high_cutoff

    def transform(self, results: dict) -> dict:
        if np.random.rand() >= self.prob:
            results.setdefault("domain", "source")
            return results
        results["domain"] = self.domain
        if self.strength > 0:
            planes = cv2.split(results["img"])
            results["img"] = cv2.merge(self._veil(planes) if self.form == "veil" else self._randomise(planes))
        return results

    def _randomise(self, planes: Sequence[np.ndarray]) -> list[np.ndarray]:
        height, width = planes[0].shape
        make_mask = _code_mask if self.form == "code" else _paper_mask
        mask = make_mask(height, width, self.low_cutoff, self.high_cutoff)
        if self.form == "coefficients":
            random = np.random.default_rng(np.random.randint(2**31))  # which has a quick float32 normal
            masks = (mask * random.standard_normal(mask.shape, np.float32) for _ in planes)
            return [_add(p, _filter(p, m), self.strength) for p, m in zip(planes, masks, strict=True)]
        noise = self.strength * np.random.randn(len(planes))
        return [_add(plane, _filter(plane, mask), n) for plane, n in zip(planes, noise, strict=True)]

    def _veil(self, planes: Sequence[np.ndarray]) -> list[np.ndarray]:
        colour = np.random.uniform(0.2, 1) * np.random.randint(0, 255, len(planes))
        k = np.random.randint(1, 5)
        # One coefficient needs no transform: it is the projection on one product of two cosines.
        down, across = (fft.idct(np.arange(side) == k, norm="ortho").astype("f4") for side in planes[0].shape)
        return [
            _add(plane, np.outer(-(down @ plane @ across) * down, across), self.strength, self.strength * c)
            for plane, c in zip(planes, colour, strict=True)
        ]


@lru_cache(maxsize=8)
def _code_mask(height: int, width: int, low: float, high: float) -> np.ndarray:
    """The randomised share of each coefficient, without the columns in which all are ``OUTER_SHARE``."""
    side = min(height, width)
    a, b = int(low * side), int(high * side)
    r = np.arange(max(height, width))
    bands: list = [1 - 0.95 * r / max(a, 1), 0.01, 0.3 * (r - b) / max(side - b, 1)]
    share = np.select([r <= a, r <= b, r <= side], bands, OUTER_SHARE).astype(np.float32)
    return share[np.maximum.outer(r[:height], r[: min(width, side + 1)])]


@lru_cache(maxsize=8)
def _paper_mask(height: int, width: int, low: float, high: float) -> np.ndarray:
    """One minus the band-pass filter of MAD's Eq. 2."""

    def gaussian(radius: float) -> np.ndarray:
        return np.outer(*(np.exp(-0.5 * (np.arange(n) / radius) ** 2) for n in (height, width)))

    side = min(height, width)
    return (1 - gaussian(high * side) + gaussian(low * side)).astype(np.float32)


def _filter(plane: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """IDCT(mask DCT(plane)). Columns past the mask are scaled as a whole, which needs no vertical DCT."""
    spectrum = fft.dct(plane.astype(np.float32), overwrite_x=True)
    masked = fft.dct(spectrum[:, : mask.shape[1]], axis=0, overwrite_x=True)
    masked *= mask
    spectrum[:, : mask.shape[1]] = fft.idct(masked, axis=0, overwrite_x=True)
    spectrum[:, mask.shape[1] :] *= OUTER_SHARE
    return fft.idct(spectrum, overwrite_x=True)


def _add(plane: np.ndarray, change: np.ndarray, gain: float, offset: float = 0) -> np.ndarray:
    """clip(plane + gain * change + offset), in the plane's type."""
    if plane.dtype == np.uint8:
        return cv2.addWeighted(plane, 1, change, gain, offset, dtype=cv2.CV_8U)
    return (plane + gain * change + offset).clip(0, 255).astype(plane.dtype)
