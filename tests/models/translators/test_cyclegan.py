import copy

import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import nn

from mmdg.errors import MmdgError
from mmdg.models.translators import CycleGAN, LightGenerator, PatchDiscriminator
from mmdg.models.translators.history_pool import HistoryPool

SIDE = 16
GENERATORS = [dict(width=2, num_blocks=1), dict(type="LightGenerator", width=2, num_blocks=1)]


def small(generator=GENERATORS[0], **options):
    torch.manual_seed(0)
    return CycleGAN(generator, dict(width=2, num_halvings=2), crop_size=SIDE, **options)


def crops(sources=1, targets=1, dtype=torch.float32):
    counts = dict(source=sources, target=targets)
    return {name: torch.rand(count, 3, SIDE, SIDE, dtype=dtype) * 2 - 1 for name, count in counts.items()}


def batch(domains, side=SIDE):
    return dict(
        inputs=[torch.full((3, side, side), 0, dtype=torch.uint8) for _ in domains],
        data_samples=[DetDataSample(metainfo=dict(domain=domain)) for domain in domains],
    )


def test_the_defaults_are_the_papers_networks():
    with torch.device("meta"):
        model = MODELS.build(dict(type="CycleGAN"))
    generator, discriminator = model.generators["target"], model.discriminators["target"]
    layers = ["1", "4", "7", "19", "22", "26"]
    layers += [f"{block}.conv_block.{conv}" for block in range(10, 19) for conv in (1, 5)]
    assert set(generator.state_dict()) == {f"model.{n}.{kind}" for n in layers for kind in ("weight", "bias")}
    assert sum(p.numel() for p in generator.parameters()) == 11_378_179
    assert sum(p.numel() for p in discriminator.parameters()) == 2_764_737


def test_a_score_sees_a_patch_of_70_pixels():
    torch.manual_seed(0)
    image = torch.randn(1, 3, 128, 128, requires_grad=True)
    PatchDiscriminator(width=2, norm=False)(image)[0, 0, 7, 7].backward()
    assert image.grad.abs().sum((0, 1, 2)).count_nonzero() == 70


def two_optimizer_step(model, real, for_generators, for_discriminators):
    """The usual training step. Returns the gradients that the two optimizers used."""
    to_b, to_a = model.generators["target"], model.generators["source"]
    judge_b, judge_a = model.discriminators["target"], model.discriminators["source"]
    a, b = real["source"], real["target"]
    fake_b, fake_a = to_b(a), to_a(b)
    loss = ((judge_b(fake_b) - 1) ** 2).mean() + ((judge_a(fake_a) - 1) ** 2).mean()
    loss = loss + 10 * ((to_a(fake_b) - a).abs().mean() + (to_b(fake_a) - b).abs().mean())
    loss = loss + 5 * ((to_b(b) - b).abs().mean() + (to_a(a) - a).abs().mean())
    for_generators.zero_grad()
    loss.backward()
    for_generators.step()
    for_discriminators.zero_grad()
    for name, judge, fake in (("target", judge_b, fake_b), ("source", judge_a, fake_a)):
        old = model.pools[name](fake.detach())
        (0.5 * ((judge(real[name]) - 1) ** 2).mean() + 0.5 * (judge(old) ** 2).mean()).backward()
    for_discriminators.step()
    return [parameter.grad for parameter in model.parameters()]


@pytest.mark.parametrize("generator", GENERATORS)
def test_one_optimizer_equals_two(generator):
    def adam(module):
        return torch.optim.Adam(module.parameters(), 2e-3, betas=(0.5, 0.999), eps=1e-4)

    model = small(generator, pool_size=3).double()
    plain = copy.deepcopy(model)
    one, two = adam(model), (adam(plain.generators), adam(plain.discriminators))
    for step in range(4):
        real = crops(2, 3, torch.float64)
        torch.manual_seed(step)
        expected = two_optimizer_step(plain, real, *two)
        torch.manual_seed(step)
        one.zero_grad()
        sum(model(real).values()).backward()
        one.step()
        torch.testing.assert_close([p.grad for p in model.parameters()], expected, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("generator", GENERATORS)
def test_every_parameter_gets_a_gradient_under_autocast(generator):
    model = small(generator, identity_weight=0)
    with torch.autocast("cpu", torch.bfloat16):
        losses = model(crops())
    assert {loss.dtype for loss in losses.values()} == {torch.float32}
    sum(losses.values()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_a_step_reads_no_value_on_the_host():
    # Tensors on the meta device have no values, so any such read would raise.
    losses = small().to("meta")({name: images.to("meta") for name, images in crops().items()})
    assert {loss.device.type for loss in losses.values()} == {"meta"}


def test_ddp_expects_no_idle_parameter(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/group", rank=0, world_size=1)
    try:
        model, real = small(pool_size=0), crops()
        plain, wrapped = copy.deepcopy(model), nn.parallel.DistributedDataParallel(model)
        for network in (plain, plain, wrapped, wrapped):  # DDP finds idle parameters in its second step
            sum(network(real).values()).backward()
    finally:
        torch.distributed.destroy_process_group()
    torch.testing.assert_close([p.grad for p in model.parameters()], [p.grad for p in plain.parameters()])


def test_the_pool_fills_then_swaps_half_and_loses_nothing():
    torch.manual_seed(0)
    pool = HistoryPool(5, 1)
    numbers = torch.arange(1.0, 406)
    shown = pool(numbers.view(-1, 1, 1, 1).expand(-1, 3, 1, 1))[:, 0, 0, 0]
    assert torch.equal(shown[:5], numbers[:5])
    assert (shown[5:] < numbers[5:]).float().mean() == pytest.approx(0.5, abs=0.08)
    assert torch.equal(torch.cat([shown[5:], pool.images[:, 0, 0, 0]]).sort().values, numbers)
    assert pool.images.min() > 300


def test_the_state_dict_holds_the_pool():
    model, resumed, real = small(pool_size=2), small(pool_size=2), crops(4, 4)
    model(crops(3, 3))
    resumed.load_state_dict(model.state_dict())
    losses = []
    for network in (model, resumed, small(pool_size=2)):
        torch.manual_seed(1)
        losses.append(network(real)["to_target.loss_discriminator"])
    assert losses[0] == losses[1] != losses[2]


def test_the_preprocessor_sorts_domains_and_gives_rgb():
    data = batch(["target", "source", "target"])
    data["inputs"][1][0] = 255  # blue
    inputs = small().data_preprocessor(data, True)["inputs"]
    assert inputs["source"][:, :, 0, 0].tolist() == [[-1, -1, 1]]
    assert torch.equal(inputs["target"], -torch.ones(2, 3, SIDE, SIDE))


def test_wrong_batches_and_testing_are_refused():
    model = small()
    with pytest.raises(MmdgError, match="source and target"):
        model.data_preprocessor(batch(["source", "night"]), True)
    with pytest.raises(MmdgError, match="crop_size is 16"):
        model.data_preprocessor(batch(["source", "target"], side=20), True)
    with pytest.raises(MmdgError, match="mmdg translate"):
        model(crops(), mode="predict")


def test_the_light_generator_starts_as_the_identity_and_treats_crops_as_whole_images():
    torch.manual_seed(0)
    generator, image = LightGenerator(4), torch.randn(1, 3, 96, 96)
    assert torch.equal(generator(image), image)
    nn.init.normal_(generator.correction.weight)
    whole, crop = generator(image), generator(image[..., :64, :64])
    assert not torch.allclose(whole, image)
    torch.testing.assert_close(crop[..., :44, :44], whole[..., :44, :44])
