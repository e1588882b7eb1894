"""A generator that learns a change of colour, contrast and sharpness in minutes on a CPU."""

from mmdet.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F


def _conv(in_channels: int, out_channels: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 3, padding=1, padding_mode="replicate")


@MODELS.register_module()
class LightGenerator(nn.Module):
    """Adds to each pixel a correction made from its neighbours and from context at a quarter of the size.

    It starts as the identity, which keeps objects in place and contrast the right way round. It has no
    normalisation, so it treats a whole image as it treated the crops that it was trained on.
    Maps (N, 3, H, W) RGB in [-1, 1] to about the same range. H and W are multiples of 4.
    """

    def __init__(self, width: int = 16, num_blocks: int = 2) -> None:
        super().__init__()
        self.detail = _conv(3, width)
        self.context = _conv(3, 2 * width)
        self.blocks = nn.ModuleList(_conv(2 * width, 2 * width) for _ in range(num_blocks))
        self.merge = nn.Conv2d(2 * width, width, 1)
        self.correction = nn.Conv2d(width, 3, 1)
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> Tensor:
        context = self.context(F.avg_pool2d(images, 4)).relu()
        for block in self.blocks:
            context = context + block(context).relu()
        context = F.interpolate(self.merge(context), scale_factor=4, mode="bilinear")
        return images + self.correction(self.detail(images).add_(context).relu_())
