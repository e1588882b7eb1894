"""MVDC against the paper's equations, written with loops in float64."""

from itertools import permutations, product

import pytest
import torch
from mmdet.registry import MODELS
from torch.testing import assert_close

from mmdg import MmdgError
from mmdg.models.discriminators.accuracy import balanced_accuracy
from mmdg.models.features import ImageFeatures, InstanceFeatures

NAMES = ("a", "b", "c")
DOMAINS = ["c", "a", "b", "a"]
SIZES = [(9, 6), (5, 11), (9, 6), (1, 1)]
OWNERS = [0, 0, 1, 3, 3, 2, 1]


def classifier(**options):
    torch.manual_seed(0)
    settings = dict(domains=NAMES, image_channels=8, instance_channels=24) | options
    return MODELS.build(dict(type="MultiViewDomainClassifier", **settings)).double().eval()


@pytest.fixture
def features():
    torch.manual_seed(1)
    return [torch.randn(size, dtype=torch.float64, requires_grad=True) for size in [(4, 8, 9, 11), (7, 24)]]


def found_terms(model, maps, rois):
    return model(ImageFeatures(maps, SIZES), InstanceFeatures(rois, torch.tensor(OWNERS)), DOMAINS)


def plain_level(views, samples, labels):
    """Eq. 5-7 for a list of single samples, without reversal, and each one's mean probabilities a view."""
    rc = dc = mv = 0
    probabilities = []
    for s, label in zip(samples, labels, strict=True):
        latents = []
        for view in views:
            e = view.encoder(s)
            latents.append(
                (e - e.mean(1, keepdim=True)) / (e.var(1, keepdim=True, unbiased=False) + 1e-5).sqrt()
            )
        probabilities.append([])
        for view, e in zip(views, latents, strict=True):
            exp = view.classifier(e).exp()
            p = (exp / exp.sum(1, keepdim=True)).reshape(len(NAMES), -1)
            rc = rc + ((view.decode(e, s.shape) - s.detach()) ** 2).mean() / len(views)
            dc = dc - p[label].log().mean() / len(views)
            probabilities[-1].append(p.mean(1))
        for e_i, e_j in permutations(latents, 2):
            mv = mv - ((e_i - e_j) ** 2).mean() / (len(views) ** 2 - len(views))
    return {"rc": rc / len(samples), "dc": dc / len(samples), "mv": mv / len(samples)}, probabilities


def plain_terms(model, maps, rois):
    labels = [NAMES.index(domain) for domain in DOMAINS]
    crops = [maps[i : i + 1, :, :h, :w] for i, (h, w) in enumerate(SIZES)]
    image, p_image = plain_level(model.image_views, crops, labels)
    instance, p_instance = plain_level(model.instance_views, rois.split(1), [labels[i] for i in OWNERS])
    distances = [
        ((p_i.detach() - p_j) ** 2).sum().sqrt()
        for n, owner in enumerate(OWNERS)
        for p_i, p_j in product(p_image[owner], p_instance[n])
    ]
    terms = {f"loss_img_{k}": v for k, v in image.items()} | {f"loss_ins_{k}": v for k, v in instance.items()}
    return terms | {"loss_cst": sum(distances) / len(distances)}


def grads(loss, tensors):
    found = torch.autograd.grad(loss, tensors, retain_graph=True, allow_unused=True)
    return torch.cat(
        [(torch.zeros_like(t) if g is None else g).flatten() for t, g in zip(tensors, found, strict=True)]
    )


@pytest.mark.parametrize(
    ("reverse_at", "views", "norm"), [("latents", 3, "instance"), ("features", 2, "layer")]
)
def test_each_term_and_the_sign_and_size_of_its_gradients(features, reverse_at, views, norm):
    weights = dict(rc=2.0, dc=3.0, mv=0.5, cst=4.0)
    model = classifier(
        num_views=views,
        reverse_at=reverse_at,
        reversal=0.3,
        norm=norm,
        reconstruction=2,
        domain=3,
        view_difference=0.5,
        consistency=4,
    )
    found, plain = found_terms(model, *features), plain_terms(model, *features)
    assert {name for name in found if "loss" in name} == plain.keys()
    parts = {
        part: [p for n, p in model.named_parameters() if part in n]
        for part in ("encoder", "decoder", "classifier")
    }
    for name, term in plain.items():
        wanted = 0.1 * weights[name.split("_")[-1]] * term
        reversal = -0.3 if name.endswith("dc") else 1
        assert_close(found[name], wanted)
        assert grads(wanted, features).abs().max() > 1e-6
        assert_close(grads(found[name], features), reversal * grads(wanted, features))
        for part, parameters in parts.items():
            factor = reversal if (part, reverse_at) == ("encoder", "latents") else 1
            assert_close(grads(found[name], parameters), factor * grads(wanted, parameters))
    assert not grads(found["loss_cst"], features[:1]).any()


def test_inputs_are_standardised_over_the_unpadded_cells_of_a_batch_of_several_domains(features):
    model, plain, (maps, _) = (
        classifier(instance=False, standardise=True),
        classifier(instance=False, standardise=False),
        features,
    )
    cells = torch.cat([maps[i, :, :h, :w].flatten(1) for i, (h, w) in enumerate(SIZES)], dim=1)[..., None]
    mean, variance = cells.mean(1, keepdim=True), cells.var(1, keepdim=True, unbiased=False)
    standardised = (maps - mean) / (variance + 0.01 * variance.mean()).sqrt()
    found = model.train()(ImageFeatures(maps, SIZES), None, DOMAINS)["loss_img_dc"]
    wanted = plain(ImageFeatures(standardised, SIZES), None, DOMAINS)["loss_img_dc"]
    assert_close((found, grads(found, [maps])), (wanted, grads(wanted, [maps])))
    model(ImageFeatures(maps + 9, SIZES), None, ["a"] * 4)
    assert_close(model.image_views[2].standardiser.moments[1], 0.1 * mean.flatten())


def test_padding_counts_in_nothing(features):
    model, (maps, rois) = classifier(), features
    noisy = maps.detach().clone()
    for i, (h, w) in enumerate(SIZES):
        noisy[i, :, h:], noisy[i, :, :, w:] = 99, -99
    assert_close(found_terms(model, noisy, rois), found_terms(model, maps, rois))


def test_the_view_difference_is_bounded_however_large_the_encoders_grow(features):
    model = classifier(view_difference=1)
    for parameter in model.parameters():
        parameter.data *= 30
    assert 0 > found_terms(model, *features)["loss_ins_mv"] / 0.1 >= -3  # -2M / (M - 1)


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (dict(image=False), "ins_rc ins_dc ins_mv"),
        (dict(instance=False, reconstruction=0), "img_dc img_mv"),
        (dict(consistency=0, view_difference=0, domain=0), "img_rc ins_rc"),
        (dict(num_views=1), "img_rc img_dc ins_rc ins_dc cst"),
        (dict(num_views=1, encoder=False), "img_dc ins_dc cst"),
    ],
)
def test_switches(features, options, left):
    found = found_terms(classifier(**options), *features)
    assert {name[5:] for name in found if "loss" in name} == set(left.split())


def test_the_default_widths_are_the_authors():
    with torch.device("meta"):
        model = MODELS.build(dict(type="MultiViewDomainClassifier"))
    convolutions = model.image_views[2].encoder[::2]
    assert [(c.out_channels, c.stride[0], c.dilation[0]) for c in convolutions] == [
        (1024, 1, 3),
        (512, 2, 3),
        (256, 1, 3),
        (128, 2, 3),
    ]
    view = model.instance_views[0]
    widths = [
        layer.out_features for layer in [*view.encoder, *view.classifier] if hasattr(layer, "out_features")
    ]
    assert widths == [2048, 1024, 512, 256, 64, 2]


def test_accuracy_is_logged_for_each_view_against_chance(features):
    model = classifier()
    for view in (model.image_views[0], model.instance_views[0]):
        view.classifier[-1].bias.data[0] = 99  # always answers "a", which half of the images are
    found = found_terms(model, *features)
    assert {f"acc_{level}{view}" for level in ("img", "ins") for view in (1, 2, 3)} < found.keys()
    assert [found[name].item() for name in ("acc_img1", "acc_ins1", "acc_chance")] == pytest.approx(
        [100 / 3] * 3
    )
    assert balanced_accuracy(torch.tensor([1, 1, 0.5, 0]), torch.tensor([0, 0, 2, 2]), 3) == 62.5


def test_an_unknown_domain_is_named(features):
    with pytest.raises(MmdgError, match='domain "c", but'):
        found_terms(classifier(domains=("a", "b")), *features)
