"""With the revised settings, MVDC learns under any optimizer, and changes the features that it reads."""

import pytest
import torch
from mmdet.registry import MODELS
from torch import nn
from torch.testing import assert_close

from mmdg.models.features import ImageFeatures, InstanceFeatures
from mmdg.recipes import REVISED_MVDC
from support import total

DOMAINS = ["source", "generated"]
OPTIMIZERS = {
    "the paper's SGD": lambda weights: torch.optim.SGD(weights, 0.004, 0.9, weight_decay=2.5e-4),
    "AdamW": lambda weights: torch.optim.AdamW(weights, 1e-3),
}


def classifier(**options):
    torch.manual_seed(0)
    settings = dict(type="MultiViewDomainClassifier", image_channels=8, instance_channels=8, num_views=2)
    return MODELS.build(settings | REVISED_MVDC | options)


def losses_on(model, maps):
    """Of one image from each domain, whose cells are also its RoIs."""
    rois = maps.flatten(2).mT
    owners = torch.arange(2).repeat_interleave(rois.shape[1])
    return model(
        ImageFeatures(maps, [maps.shape[2:]] * 2), InstanceFeatures(rois.flatten(0, 1), owners), DOMAINS
    )


def train(model, optimizer, steps, leak=lambda: 1, others=()):
    """Two channels give the domain away, by ``leak()``. Returns the accuracies of the last ten steps."""
    weights, accuracies = [*model.parameters(), *others], []
    optimizer = OPTIMIZERS[optimizer](weights)
    for _ in range(steps):
        maps = torch.randn(2, 8, 6, 6)
        maps[:, :2] += leak() * torch.tensor([-1.5, 1.5]).view(2, 1, 1, 1)
        losses = losses_on(model, maps)
        optimizer.zero_grad()
        total(losses).backward()
        nn.utils.clip_grad_norm_(weights, 5)
        optimizer.step()
        accuracies.append([losses[f"acc_{level}{view}"] for level in ("img", "ins") for view in (1, 2)])
    return torch.tensor(accuracies[-10:]).mean(dim=0)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_every_classifier_learns(optimizer):
    assert train(classifier(), optimizer, 50).min() > 80


def test_the_adversary_removes_the_domain_from_the_features():
    weight, leaks = nn.Parameter(torch.tensor(1 / 16)), []

    def leak():
        leaks.append(16 * weight.item())
        return 16 * weight

    train(classifier(), "the paper's SGD", 60, leak, [weight])
    assert leaks[0] == 1 and min(leaks) < 0.5


@pytest.mark.parametrize("rate", [0.001, 0.02])
def test_sgd_steps_have_one_length_follow_the_schedule_and_spare_other_weights(rate):
    model, other = classifier(sgd_step=0.5).double(), nn.Parameter(torch.ones(()).double())
    weights = [other, *model.parameters()]
    optimizer = torch.optim.SGD([dict(params=weights, initial_lr=rate)], rate / 10, momentum=0.9)
    total(losses_on(model, other * torch.randn(2, 8, 6, 6).double().add(1).square())).backward()
    wanted = [weight - 0.5 * 0.1 / 10 * weight.grad / weight.grad.norm() for weight in weights]
    wanted[0] = other - rate / 10 * other.grad
    optimizer.step()
    assert_close(weights, wanted)


def test_the_gradient_does_not_explode_on_a_map_of_few_cells():
    def norm(size):
        model = classifier(instance=False)
        total(losses_on(model, torch.randn(2, 8, *size))).backward()
        return torch.stack([weight.grad.norm() for weight in model.parameters()]).norm()

    assert all(0.01 < norm(size) < 1 for size in [(1, 1), (2, 3), (4, 6), (16, 16)])
