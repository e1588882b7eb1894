"""A generator from a checkpoint alone, with no config."""

import re
from pathlib import Path

import torch
from torch import Tensor, nn

from mmdg.compat.checkpoints import read_checkpoint
from mmdg.errors import MmdgError

from .light_generator import LightGenerator
from .resnet_generator import ResnetGenerator

# Old checkpoints of the original implementation hold statistics that its InstanceNorm never used.
_UNUSED = ("running_mean", "running_var", "num_batches_tracked")
# Each generator with its first layer, which gives the width, and a key that comes once a block.
_LAYOUTS = (
    (ResnetGenerator, "model.1.weight", r"model\.\d+\.conv_block\.1\.weight"),
    (LightGenerator, "detail.weight", r"blocks\.\d+\.weight"),
)


def load_generator(checkpoint: str | Path, reverse: bool = False) -> nn.Module:
    """The source-to-target generator (with ``reverse``, the other one), frozen and on the CPU.

    ``checkpoint`` comes from training ``CycleGAN``, or is one generator's bare state dict.
    """
    weights = _generator_weights(checkpoint, reverse)
    for generator_class, first_layer, block in _LAYOUTS:
        if first_layer not in weights:
            continue
        num_blocks = sum(bool(re.fullmatch(block, key)) for key in weights)
        with torch.device("meta"):  # Draws no random numbers.
            generator = generator_class(len(weights[first_layer]), num_blocks)
        try:
            generator.load_state_dict(weights, assign=True)
        except RuntimeError as error:
            raise MmdgError(
                f"{checkpoint}: the weights do not fit a {generator_class.__name__}. Of the original "
                f"implementation's, use an RGB ResNet generator with InstanceNorm and no dropout. {error}"
            ) from error
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise MmdgError(f"{checkpoint}: the generator has non-finite weights. Use an earlier checkpoint.")
        return generator.float().to(memory_format=torch.channels_last).requires_grad_(False).eval()
    raise MmdgError(
        f"{checkpoint} holds no generator. Give a checkpoint from training a configs/cyclegan config, "
        "or a ResNet generator of the original implementation, such as latest_net_G_A.pth."
    )


def _generator_weights(checkpoint: str | Path, reverse: bool) -> dict[str, Tensor]:
    content = read_checkpoint(checkpoint)
    state = content.get("state_dict", content)
    weights = {
        key.removeprefix("module."): value
        for key, value in state.items()
        if isinstance(value, Tensor) and not key.endswith(_UNUSED)
    }
    prefix = f"generators.{'source' if reverse else 'target'}."
    chosen = {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}
    if reverse and not chosen:
        raise MmdgError(
            f"{checkpoint} holds no pair of generators, so it cannot be reversed. "
            "Give the other direction's own file, such as latest_net_G_B.pth, without `reverse`."
        )
    return chosen or weights
