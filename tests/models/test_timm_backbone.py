"""timm's models as backbones."""

import pytest
import timm
import torch
from safetensors.torch import save_file

from mmdg import MmdgError
from mmdg.models.backbones import TimmBackbone

VIT = "vit_small_patch14_dinov2"


def test_a_transformer_gives_the_pretrained_features_at_the_strides_asked_for(tmp_path):
    options = dict(depth=2, embed_dim=24, img_size=56)
    original = timm.create_model(VIT, dynamic_img_size=True, **options).eval()
    save_file(original.state_dict(), tmp_path / "vit.safetensors")
    backbone = TimmBackbone(VIT, (0, 1), str(tmp_path / "vit.safetensors"), True, (8, 16), **options)
    backbone.init_weights()
    fine, coarse = backbone.train()(torch.ones(2, 3, 64, 96))
    assert fine.shape == (2, 24, 8, 12)
    tokens = original.forward_features(torch.ones(2, 3, 56, 84))[:, 1:]
    torch.testing.assert_close(coarse.flatten(2).mT, tokens, atol=1e-4, rtol=1e-4)
    assert not coarse.requires_grad
    assert [level.shape[2:] for level in backbone(torch.ones(1, 3, 50, 70))] == [(8, 10), (4, 5)]


def test_a_transformers_blocks_come_as_often_as_they_are_named_and_in_that_order():
    backbone = TimmBackbone(VIT, (-1, 0, 1), strides=(16, 16, 16), depth=2, embed_dim=24, init_values=1.0)
    last, first, last_again = backbone(torch.ones(1, 3, 32, 32))
    assert last.equal(last_again) and not last.allclose(first)


@pytest.mark.parametrize("pool", ["token", "avg", "map"])
def test_every_trainable_weight_of_a_transformer_gets_a_gradient_as_ddp_needs(pool):
    backbone = TimmBackbone(VIT, (0,), strides=(16,), depth=2, embed_dim=24, global_pool=pool)
    backbone(torch.ones(1, 3, 32, 32))[0].sum().backward()
    assert all(weight.requires_grad == (weight.grad is not None) for weight in backbone.parameters())
    assert backbone.network.blocks[0].attn.qkv.weight.requires_grad


@pytest.mark.parametrize("frozen", [False, True])
def test_a_convolutional_network_trains_unless_frozen_and_keeps_its_statistics(frozen, tmp_path):
    original = timm.create_model("resnet10t")
    save_file(original.state_dict(), tmp_path / "net.safetensors")
    backbone = TimmBackbone("resnet10t", (2, 3), str(tmp_path / "net.safetensors"), frozen)
    backbone.init_weights()
    levels = backbone.train()(torch.randn(2, 3, 64, 96))
    assert [level.shape[2:] for level in levels] == [(8, 12), (4, 6)]
    assert levels[0].requires_grad != frozen
    assert all(
        torch.equal(value, original.state_dict()[key]) for key, value in backbone.network.state_dict().items()
    )


def test_an_unknown_model_is_named():
    with pytest.raises(MmdgError, match='no model "dino_v9"'):
        TimmBackbone("dino_v9", (0,))
