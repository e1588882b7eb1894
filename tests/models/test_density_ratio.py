"""SGAT's discriminator and weights against Eq. 1-7."""

import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch.testing import assert_close

from mmdg.models.batch import Batch
from mmdg.models.features import ImageFeatures
from support import gradient

D = torch.tensor([0.1, 0.3, 0.2, 0.9, 0.5])
IS_TARGET = torch.tensor([False, False, False, True, True])


def weighting(**options):
    return MODELS.build(dict(type="DensityRatioLoss", momentum=0, delay=0, clip=(0, 99)) | options)


def test_adversarial_loss_and_its_reversed_gradient():
    torch.manual_seed(0)
    model = MODELS.build(dict(type="DomainDiscriminator", image_channels=6, reversal=0.5)).double()
    maps = torch.randn(3, 6, 5, 7, dtype=torch.float64, requires_grad=True)
    sizes, labels = [(5, 7), (3, 4), (5, 7)], [0, 1, 1]
    found, probabilities = model(ImageFeatures(maps, sizes), torch.tensor(labels).bool())
    cells = [model.layers(maps[i, :, :h, :w]).sigmoid() for i, (h, w) in enumerate(sizes)]
    wanted = (
        -0.1
        * sum((d * p.log() + (1 - d) * (1 - p).log()).mean() for d, p in zip(labels, cells, strict=True))
        / 3
    )
    assert_close(found["loss_adv"], wanted)
    assert_close(gradient(found["loss_adv"], model), gradient(wanted, model))
    assert_close(torch.autograd.grad(found["loss_adv"], maps)[0], -0.5 * torch.autograd.grad(wanted, maps)[0])
    assert_close(probabilities, torch.stack([p.mean() for p in cells]))
    assert not probabilities.requires_grad
    recalls = [(cells[0] < 0.5).double().mean(), sum((p > 0.5).double().mean() for p in cells[1:]) / 2]
    assert found["acc_domain"].item() == pytest.approx(50 * sum(recalls).item())


def test_unnormalised_weights_are_equations_4_and_6():
    wanted = torch.cat([D[:3] / D[3:].mean(), D[3:] / D[:3].mean()])
    assert_close(weighting(normalise=False)(D, IS_TARGET, 0), wanted)


def test_normalised_weights_are_equations_5_and_7_for_a_loss_that_is_a_mean():
    source, target = D[:3] / D[3:].mean(), D[3:] / D[:3].mean()
    assert_close(
        weighting()(D, IS_TARGET, 0), torch.cat([3 * source / source.sum(), 2 * target / target.sum()])
    )


def test_weights_differ_from_one_at_one_image_a_batch():
    model, pair = weighting(momentum=0.5), torch.tensor([False, True])
    model(torch.tensor([0.4, 0.6]), pair, 0)
    means = (0.5 * torch.tensor([0.4, 0.6]) + torch.tensor([0.1, 0.9])) / 1.5
    assert_close(model(torch.tensor([0.1, 0.9]), pair, 1), torch.tensor([0.1, 0.9]) / means)
    assert_close(model.state_dict()["sums"][0] / model.state_dict()["sums"][1], means)


def test_weights_are_one_during_the_delay_and_on_a_domain_that_is_switched_off():
    assert weighting(delay=3)(D, IS_TARGET, 2).tolist() == [1] * 5
    assert (weighting(source=False)(D, IS_TARGET, 0) == 1).tolist() == [True] * 3 + [False] * 2
    assert (weighting(target=False)(D * 0.5 + D**2, IS_TARGET, 0) == 1).tolist() == [False] * 3 + [True] * 2


def test_weights_stay_finite_clipped_and_fp32():
    certain = torch.tensor([0, 0, 0, 1, 1], dtype=torch.bfloat16)
    weights = weighting(normalise=False, clip=(0.1, 5))(certain, IS_TARGET, 0)
    assert_close(weights, torch.tensor([0.1, 0.1, 0.1, 5, 5]))


def test_the_least_target_like_images_weigh_least_in_both_domains():
    torch.manual_seed(0)
    model = MODELS.build(dict(type="DomainDiscriminator", image_channels=2, loss_weight=1))
    optimizer = torch.optim.Adam(model.parameters(), 0.003)

    def judge(styles):
        maps = styles[:, None, None, None] + 0.1 * torch.randn(len(styles), 2, 3, 3)
        return model(
            ImageFeatures(maps, [(3, 3)] * len(styles)), torch.arange(len(styles)) >= len(styles) / 2
        )

    for _ in range(60):
        optimizer.zero_grad()
        judge(torch.cat([torch.randn(16) - 1, torch.randn(16) + 1]))[0]["loss_adv"].backward()
        optimizer.step()
    weights = weighting()(judge(torch.tensor([-1, -2.5, 0, 1, 2, -0.3]))[1], torch.arange(6) >= 3, 0)
    assert (weights[:3].argsort().tolist(), weights[3:].argsort().tolist()) == ([1, 0, 2], [2, 0, 1])


def test_the_pixel_discriminator_learns_under_sgd_that_noisy_images_are_least_like_the_target():
    torch.manual_seed(0)
    model = weighting(discriminator=dict(type="PixelDiscriminator"))
    optimizer, is_target = torch.optim.SGD(model.parameters(), 0.001, 0.9), torch.arange(4) > 1
    samples = [DetDataSample(metainfo=dict(img_shape=(33, 40)))] * 4
    for _ in range(40):
        images = torch.tensor([1, 0.1, 0.1, 0.1]).view(4, 1, 1, 1) * torch.randn(4, 3, 48, 48)
        losses, probabilities = model.discriminator(Batch(images, samples), is_target)
        optimizer.zero_grad()
        losses["loss_pixels"].backward()
        optimizer.step()
    noisy, *others = model(probabilities, is_target, 0).tolist()
    assert noisy < 0.5 < min(others)
