"""A generator applied to one whole image of any size."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from .pixels import decode_pixels, encode_pixels


@torch.inference_mode()
def restyle(generator: nn.Module, image: np.ndarray) -> np.ndarray:
    """Translate (H, W, 3) uint8 BGR to the same, on the generator's device.

    The image passes alone and in one piece: tiles, or a padded batch, would change InstanceNorm's result.
    """
    height, width = image.shape[:2]
    device = next(generator.parameters()).device
    pixels = encode_pixels(torch.tensor(np.ascontiguousarray(image), device=device)[None].permute(0, 3, 1, 2))
    right, bottom = (max(-side % 4, 8 - side) for side in (width, height))
    padded = F.pad(pixels, (0, right, 0, bottom), mode="replicate")
    styled = generator(padded)[..., :height, :width]
    return decode_pixels(styled)[0].permute(1, 2, 0).contiguous().cpu().numpy()
