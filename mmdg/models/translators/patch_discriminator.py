"""CycleGAN's discriminator."""

from mmdet.registry import MODELS
from mmengine.model import kaiming_init
from torch import Tensor, nn

from .resnet_generator import init_normal


@MODELS.register_module()
class PatchDiscriminator(nn.Module):
    """Scores overlapping patches of (N, 3, H, W) images, 1 for real: 70 px patches with three halvings.

    InstanceNorm hides much of an image's overall colour. Turn ``norm`` off where colour is the style.
    """

    def __init__(self, width: int = 64, num_halvings: int = 3, norm: bool = True) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        in_channels = 3
        for level in range(num_halvings + 1):
            channels = width * min(2**level, 8)
            layers.append(
                nn.Conv2d(in_channels, channels, 4, stride=2 if level < num_halvings else 1, padding=1)
            )
            if norm and level > 0:
                layers.append(nn.InstanceNorm2d(channels))
            layers.append(nn.LeakyReLU(0.2, inplace=True))
            in_channels = channels
        self.model = nn.Sequential(*layers, nn.Conv2d(in_channels, 1, 4, padding=1))
        if norm:
            init_normal(self)
        else:  # The paper's small weights would let the signal die out.
            for layer in layers[::2]:
                kaiming_init(layer, a=0.2, mode="fan_in", nonlinearity="leaky_relu")

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)
