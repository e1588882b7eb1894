"""Any of timm's image models as a backbone."""

from collections.abc import Sequence

import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from mmengine.runner import CheckpointLoader
from torch import Tensor, nn

from ...errors import MmdgError
from ...settings import Settings


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """Feature maps of the timm model ``name``. Batch norm keeps its pretrained statistics.

    Args:
        out_indices: The stages, or a transformer's blocks, to return. Negative ones count from the end.
        pretrained: A checkpoint of that model, such as ``hf://timm/NAME``.
        frozen: Train none of its weights.
        strides: For a plain vision transformer, whose maps are all alike: the stride to give each. The image
            is resized so that a patch covers 16 of its pixels.
        options: For ``timm.create_model``.
    """

    def __init__(
        self,
        name: str,
        out_indices: Sequence[int],
        pretrained: str | None = None,
        frozen: bool = False,
        strides: Sequence[int] | None = None,
        **options: object,
    ) -> None:
        super().__init__()
        if strides is not None and len(strides) != len(out_indices):
            raise MmdgError(f"TimmBackbone needs a stride for each of {out_indices=}, and got {strides=}.")
        self.pretrained, self.frozen, self.strides = pretrained, frozen, strides
        self.out_indices = list(out_indices)
        self.options: Settings
        if strides is None:
            self.options = dict(options, model_name=name, features_only=True, out_indices=self.out_indices)
        else:
            self.options = dict(options, model_name=name, num_classes=0, dynamic_img_size=True)
        self.network = self._create().requires_grad_(not frozen)
        if strides is not None:  # DDP would wait for the gradients of the layers that no map passes
            heads = [getattr(self.network, name, None) for name in ("attn_pool", "fc_norm")]
            for unread in [self.network.blocks[max(self._blocks) + 1 :], *filter(None, heads)]:
                unread.requires_grad_(False)
        self.train()

    @property
    def _blocks(self) -> list[int]:
        return [range(len(self.network.blocks))[index] for index in self.out_indices]

    def _create(self, weights: Settings | None = None) -> BaseModule:
        import timm  # it takes a second, which other backbones need not wait for

        if not timm.is_model(self.options["model_name"]):
            raise MmdgError(
                f'timm has no model "{self.options["model_name"]}". timm.list_models() names them.'
            )
        return timm.create_model(**self.options, **weights or {})

    def init_weights(self) -> None:
        if self.pretrained:
            weights = CheckpointLoader.load_checkpoint(self.pretrained, "cpu")
            loaded = self._create(dict(pretrained=True, pretrained_cfg_overlay={"state_dict": weights}))
            self.network.load_state_dict(loaded.state_dict())

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for module in self.network.modules():
            if self.frozen or (self.pretrained and isinstance(module, nn.modules.batchnorm._BatchNorm)):
                module.training = False
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if self.strides is None:
            maps = self.network(images)
            last = str(getattr(self.network, "output_fmt", "")).endswith("NHWC")  # as Swin's are
            return tuple(level.permute(0, 3, 1, 2) if last else level for level in maps)
        height, width = images.shape[2:]
        patch = self.network.patch_embed.patch_size[0]
        images = F.pad(images, (0, -width % 16, 0, -height % 16))
        images = F.interpolate(images, [side // 16 * patch for side in images.shape[2:]], mode="bilinear")
        blocks = sorted(set(self._blocks))  # timm returns each block once, and in this order
        found = self.network.forward_intermediates(
            images, blocks, norm=True, stop_early=True, intermediates_only=True
        )
        maps = [found[blocks.index(block)] for block in self._blocks]
        return tuple(
            F.interpolate(level, scale_factor=16 / stride, mode="bilinear")
            if stride <= 16
            else F.max_pool2d(level, stride // 16, ceil_mode=True)
            for level, stride in zip(maps, self.strides, strict=True)
        )
