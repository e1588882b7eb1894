import numpy as np
import pytest
import torch
from mmdet.registry import TRANSFORMS
from torch.nn import functional as F

from mmdg.errors import MmdgError
from mmdg.models.translators import CycleGAN, LightGenerator, ResnetGenerator, load_generator, restyle


def saved(path, content):
    torch.save(content, path)
    return path


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def plain_generator(state, x, blocks):
    """The original network, from its checkpoint's keys alone."""

    def conv(name, x, reflect=0, function=F.conv2d, **options):
        x = F.pad(x, [reflect] * 4, "reflect")
        return function(x, state[f"model.{name}.weight"], state[f"model.{name}.bias"], **options)

    x = F.instance_norm(conv(1, x, 3)).relu()
    for index in (4, 7):
        x = F.instance_norm(conv(index, x, stride=2, padding=1)).relu()
    for index in range(10, 10 + blocks):
        inner = F.instance_norm(conv(f"{index}.conv_block.1", x, 1)).relu()
        x = x + F.instance_norm(conv(f"{index}.conv_block.5", inner, 1))
    for index in (10 + blocks, 13 + blocks):
        x = F.instance_norm(
            conv(index, x, 0, F.conv_transpose2d, stride=2, padding=1, output_padding=1)
        ).relu()
    return conv(17 + blocks, x, 3).tanh()


@pytest.mark.parametrize(("blocks", "old"), [(9, False), (6, True)])
def test_an_original_checkpoint_translates_as_the_original_network(tmp_path, blocks, old):
    torch.manual_seed(0)
    state = ResnetGenerator(3, blocks).state_dict()
    statistics = {
        f"model.2.{name}": torch.ones(3) for name in ("running_mean", "running_var", "num_batches_tracked")
    }
    path = tmp_path / "latest_net_G_A.pth"
    torch.save({**state, **statistics} if old else state, path, _use_new_zipfile_serialization=not old)
    image = noise(24, 32)
    rgb = torch.tensor(image[..., ::-1] / 127.5 - 1).float().permute(2, 0, 1)[None]
    expected = (plain_generator(state, rgb, blocks)[0].permute(1, 2, 0).numpy()[..., ::-1] + 1) * 127.5
    assert expected.std() > 5
    np.testing.assert_allclose(restyle(load_generator(path), image), expected, atol=0.51)


@pytest.mark.parametrize("kind", ["ResnetGenerator", "LightGenerator"])
def test_a_training_checkpoint_gives_both_directions_and_draws_no_random_number(tmp_path, kind):
    model = CycleGAN(dict(type=kind, width=2, num_blocks=3), dict(width=2), crop_size=8)
    path, random_state = (
        saved(tmp_path / "iter_1.pth", dict(state_dict=model.state_dict())),
        torch.get_rng_state(),
    )
    for reverse, name in ((False, "target"), (True, "source")):
        generator = load_generator(path, reverse)
        torch.testing.assert_close(generator.state_dict(), model.generators[name].state_dict())
        assert not any(parameter.requires_grad for parameter in generator.parameters())
    assert torch.equal(torch.get_rng_state(), random_state)


def test_other_checkpoints_are_refused(tmp_path):
    state, path = ResnetGenerator(2, 1).state_dict(), tmp_path / "model.pth"
    with pytest.raises(MmdgError, match="holds no generator"):
        load_generator(saved(path, dict(state_dict={"backbone.weight": torch.ones(1)})))
    with pytest.raises(MmdgError, match="do not fit"):
        load_generator(saved(path, {**state, "model.2.weight": torch.ones(2)}))  # BatchNorm's
    with pytest.raises(MmdgError, match="non-finite"):
        load_generator(saved(path, {**state, "model.1.bias": torch.full((2,), torch.nan)}))
    with pytest.raises(MmdgError, match="cannot be reversed"):
        load_generator(saved(path, state), reverse=True)


@pytest.mark.parametrize("size", [(1, 1), (2, 9), (37, 50), (8, 8)])
def test_any_size_comes_back_with_its_pixels_in_place(size):
    image = noise(*size)
    assert restyle(ResnetGenerator(2, 1), image).shape == image.shape
    np.testing.assert_array_equal(restyle(LightGenerator(2), image), image)


def test_the_transform_restyles_and_reads_its_checkpoint_when_built(tmp_path):
    config = dict(type="Translate", checkpoint=tmp_path / "redder.pth")
    with pytest.raises(MmdgError, match=r"redder\.pth"):
        TRANSFORMS.build(config)
    saved(
        config["checkpoint"],
        {**LightGenerator(2).state_dict(), "correction.bias": torch.tensor([2.0, 0, 0, 0])},
    )
    flipped = noise(9, 14)[:, ::-1]
    result = TRANSFORMS.build(config)(dict(img=flipped))["img"]
    np.testing.assert_array_equal(result[..., :2], flipped[..., :2])
    assert (result[..., 2] == 255).all()
