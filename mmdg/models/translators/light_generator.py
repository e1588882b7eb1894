"""A generator that learns a change of colour, contrast and sharpness in minutes on a CPU."""

from mmdet.registry import MODELS
from torch import Tensor, nn
from torch.nn import functional as F

_BLUR_GAIN = 4  # A blur changes pixels far less than a shift does, so it would be learnt far later.


def _enlarge(coarse: Tensor) -> Tensor:
    return F.interpolate(coarse, scale_factor=4, mode="bilinear")


def _conv(in_channels: int, out_channels: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, 3, padding=1, padding_mode="replicate")


@MODELS.register_module()
class LightGenerator(nn.Module):
    """Shifts the colour of each pixel and blurs or sharpens it, going by its neighbours and wider context.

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
        self.correction = nn.Conv2d(width, 4, 1)
        for parameter in self.correction.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> Tensor:
        coarse = F.avg_pool2d(images, 4)
        context = self.context(coarse).relu()
        for block in self.blocks:
            context = context + block(context).relu()
        features = self.detail(images).add_(_enlarge(self.merge(context))).relu_()
        shift, blur = self.correction(features).split([3, 1], dim=1)
        return images + shift + _BLUR_GAIN * blur * (_enlarge(coarse) - images)
