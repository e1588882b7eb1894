import numpy as np
import pytest
from mmdet.registry import TRANSFORMS

from mmdg.datasets.transforms.scg import FORMS, SpuriousCorrelationsGenerator
from mmdg.errors import MmdgError


def dct_matrix(n):
    k, i = np.mgrid[:n, :n]
    return np.sqrt(np.where(k == 0, 1, 2) / n) * np.cos(np.pi * (i + 0.5) * k / n)


def code_share(r, side, low, high):
    a, b = int(low * side), int(high * side)
    if r <= a:
        return 1 - 0.95 * r / a if r else 1.0
    if r <= b:
        return 0.01
    return 0.3 * (r - b) / (side - b) if r <= side else 0.5


def plain(image, form, strength=1.0, low_cutoff=None, high_cutoff=None):
    if low_cutoff is None:
        low_cutoff, high_cutoff = (0.02, 0.3) if form == "coefficients" else (0.005, 0.7)
    x = image.astype(np.float64).transpose(2, 0, 1)
    _, height, width = x.shape
    side = min(height, width)
    down, across = dct_matrix(height), dct_matrix(width)
    spectrum = down @ x @ across.T
    u, v = np.mgrid[:height, :width]
    np.random.rand()  # whether to apply it
    if form == "veil":
        colour = np.random.uniform(0.2, 1) * np.random.randint(0, 255, 3)
        k = np.random.randint(1, 5)
        changed = down.T @ np.where((u == k) & (v == k), 0, spectrum) @ across + colour[:, None, None]
    else:
        if form == "code":
            mask = np.vectorize(code_share)(np.maximum(u, v), side, low_cutoff, high_cutoff)
        else:
            low, high = (np.exp(-(u**2 + v**2) / (2 * (c * side) ** 2)) for c in (low_cutoff, high_cutoff))
            mask = 1 - (high - low)
        if form == "coefficients":
            noise = np.random.default_rng(np.random.randint(2**31)).standard_normal(x.shape, np.float32)
        else:
            noise = np.random.randn(3)[:, None, None]
        changed = down.T @ (mask * spectrum * (1 + noise) + (1 - mask) * spectrum) @ across
    return (x + strength * (changed - x)).clip(0, 255).transpose(1, 2, 0)


def picture(height, width, dtype=np.uint8):
    ramp = np.outer(np.linspace(0, 1, height), np.linspace(0, 150, width))[..., None]
    return (np.random.default_rng(0).uniform(0, 100, (height, width, 3)) + ramp).astype(dtype)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [(201, 403), (90, 41), (32, 32), (32, 33), (1, 1), (2, 7)])
@pytest.mark.parametrize("options", [{}, dict(strength=0.4, low_cutoff=0.1, high_cutoff=1.0)])
def test_each_form_equals_its_equation(form, size, options):
    for seed, (dtype, tolerance) in enumerate([(np.uint8, 0.502), (np.float32, 2e-3), (np.float64, 2e-3)]):
        image = picture(*size, dtype)
        np.random.seed(seed)
        result = SpuriousCorrelationsGenerator(form, **options)(dict(img=image))["img"]
        np.random.seed(seed)
        assert (result.dtype, result.shape) == (dtype, image.shape)
        np.testing.assert_allclose(result, plain(image, form, **options), atol=tolerance)
        assert (image == picture(*size, dtype)).all()


@pytest.mark.parametrize("form", FORMS)
def test_strength_zero_returns_the_input(form):
    result = SpuriousCorrelationsGenerator(form, strength=0)(dict(img=picture(20, 30)))
    assert (result["img"] == picture(20, 30)).all()


def test_the_domain_tells_changed_images_from_others():
    np.random.seed(0)
    generator = TRANSFORMS.build(dict(type="SpuriousCorrelationsGenerator", prob=0.3))
    results = [generator(dict(img=picture(8, 8))) for _ in range(200)]
    changed = [(result["img"] != picture(8, 8)).any() for result in results]
    assert [result["domain"] for result in results] == ["generated" if c else "source" for c in changed]
    assert 40 < sum(changed) < 80


@pytest.mark.parametrize(("prob", "domain"), [(0, "city"), (1, "odd")])
def test_only_a_changed_image_loses_its_own_domain(prob, domain):
    generator = SpuriousCorrelationsGenerator(prob=prob, domain="odd")
    assert generator(dict(img=picture(8, 8), domain="city"))["domain"] == domain


@pytest.mark.parametrize("options", [dict(form="fog"), dict(prob=2), dict(strength=-1), dict(low_cutoff=3)])
def test_bad_arguments_are_named(options):
    with pytest.raises(MmdgError, match=next(iter(options))):
        SpuriousCorrelationsGenerator(**options)
