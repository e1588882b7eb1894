"""Lends a model's layers and heads quicker methods, and takes them back."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from mmcv.ops import RoIAlign
from mmdet.models.backbones import resnet
from mmengine.model import BaseModule
from torch import Tensor, nn

from ..backbones import VGG16
from ..huggingface import HuggingFaceDetector
from .precision import cpu_autocasts
from .rcnn import batched_methods
from .roi_align import roi_align
from .winograd import winograd_conv

Forward = Callable[..., Tensor]
_FEWEST_CHANNELS, _FEWEST_PIXELS = 64, 400  # below these, Winograd's transforms cost more than they save
_ROWS = 64


class FastLayers:
    """Within a ``with`` block ``model`` computes the same values, but for rounding, in less time.

    Its classes, parameters and checkpoints stay as they are. Layers that it does not know run as ever.
    ``half`` says whether the steps are in half precision: only then does a GPU gain from channels-last.
    """

    def __init__(self, model: nn.Module, half: bool = False) -> None:
        on_cpu = next(model.parameters()).device.type == "cpu"
        self._forwards: dict[nn.Module, Callable[..., object]] = {}
        self._forwards |= dict(_cpu_layers(model)) if on_cpu else {}
        for backbone in filter(_is_plain_backbone, model.modules()):
            if on_cpu or half:
                self._forwards[backbone] = partial(_channels_last, backbone.forward)
            for layer in backbone.modules() if on_cpu else ():
                if type(layer) is nn.Conv2d:
                    self._forwards[layer] = partial(_convolve, layer, None)
            if on_cpu:
                self._fold_norms(backbone)
        for detector in model.modules() if on_cpu else ():
            if isinstance(detector, HuggingFaceDetector) and detector.resnet is not None:
                self._fold_norms(detector.resnet)
        # Another library may have put its own there, as mmengine's `efficient_conv_bn_eval` does.
        if any("forward" in vars(layer) for layer in model.modules()):
            self._forwards = {}
        self._methods = [(layer, "forward", forward) for layer, forward in self._forwards.items()]
        self._methods += [each for each in batched_methods(model) if each[1] not in vars(each[0])]

    def _fold_norms(self, backbone: nn.Module) -> None:
        for layer, norm in _normed_convolutions(backbone):
            self._forwards[layer] = partial(_convolve, layer, norm)
            self._forwards[norm] = partial(_unless_folded, norm)

    def __enter__(self) -> None:
        for layer, name, method in self._methods:
            vars(layer)[name] = method

    def __exit__(self, *error: object) -> None:
        for layer, name, _ in self._methods:
            del vars(layer)[name]


def _cpu_layers(model: nn.Module) -> Iterator[tuple[nn.Module, Forward]]:
    for layer in model.modules():
        if type(layer) is nn.Conv2d:
            yield layer, partial(_keeping_layout, partial(_convolve, layer, None))
        elif type(layer) is nn.ConvTranspose2d:
            yield layer, partial(_keeping_layout, partial(_convolve_transposed, layer))
        elif type(layer) is nn.Linear:
            yield layer, partial(_multiply, layer)
        elif type(layer) is RoIAlign and layer.aligned and layer.pool_mode == "avg":
            yield layer, partial(_pool, layer)


def _is_plain_backbone(module: BaseModule) -> bool:
    """Whether all its layers are known to take channels-last maps."""
    if type(module) is resnet.ResNet:  # oneDNN crashes on a strided 1x1 convolution of 4 such channels
        return not (module.dcn or module.plugins) and min(module.stem_channels, module.base_channels) >= 8
    return type(module) is VGG16


def _normed_convolutions(backbone: nn.Module) -> Iterator[tuple[nn.Conv2d, nn.BatchNorm2d]]:
    """In a ResNet, a batch norm is registered right after the convolution that alone feeds it."""
    for parent in backbone.modules():
        for layer, norm in pairwise(parent.children()):
            is_norm = type(norm) is nn.BatchNorm2d or _is_always_frozen(norm)
            if type(layer) is nn.Conv2d and layer.bias is None and is_norm:
                yield layer, norm  # type: ignore[misc]


def _is_always_frozen(norm: nn.Module) -> bool:
    """Each of transformers' detectors has such a class of its own."""
    return type(norm).__name__.endswith("FrozenBatchNorm2d")


def _channels_last(forward: Forward, images: Tensor) -> tuple[Tensor, ...]:
    levels = forward(images.contiguous(memory_format=torch.channels_last))
    return tuple(level.contiguous() for level in levels)


def _keeping_layout(forward: Forward, inputs: Tensor, *args: object, **options: object) -> Tensor:
    """The code that follows an unknown layer may need its usual layout, also on a slice of channels."""
    outputs = forward(inputs, *args, **options)
    return outputs.contiguous() if inputs[:1].is_contiguous() else outputs


def _is_folded(norm: nn.BatchNorm2d) -> bool:
    return _is_always_frozen(norm) or (not norm.training and norm.affine and norm.track_running_stats)


def _unless_folded(norm: nn.BatchNorm2d, inputs: Tensor) -> Tensor:
    return inputs if _is_folded(norm) else nn.BatchNorm2d.forward(norm, inputs)


def _convolve(layer: nn.Conv2d, norm: nn.BatchNorm2d | None, inputs: Tensor) -> Tensor:
    """A frozen ``norm`` scales the weights in place of the output."""
    weight, bias = layer.weight, layer.bias
    if norm is not None and _is_folded(norm):
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight * (norm.running_var + getattr(norm, "eps", 1e-5)).rsqrt()
        weight, bias = weight * gain[:, None, None, None], norm.bias - gain * norm.running_mean
    if _suits_winograd(layer, inputs):
        return winograd_conv(inputs, weight, bias, layer.dilation[0])
    return layer._conv_forward(inputs, weight, bias)


def _convolve_transposed(
    layer: nn.ConvTranspose2d, inputs: Tensor, output_size: list[int] | None = None
) -> Tensor:
    if layer.output_padding == (0, 0) and _suits_winograd(layer, inputs):
        return winograd_conv(inputs, layer.weight.transpose(0, 1).flip(2, 3), layer.bias, layer.dilation[0])
    return nn.ConvTranspose2d.forward(layer, inputs, output_size)


def _suits_winograd(layer: nn.Conv2d | nn.ConvTranspose2d, inputs: Tensor) -> bool:
    return (
        (layer.kernel_size, layer.stride, layer.groups, layer.padding_mode) == ((3, 3), (1, 1), 1, "zeros")
        and layer.padding == layer.dilation == layer.dilation[::-1]
        and min(layer.in_channels, layer.out_channels) >= _FEWEST_CHANNELS
        and inputs.ndim == 4
        and inputs.numel() >= _FEWEST_PIXELS * layer.in_channels
        and inputs.dtype in {torch.float32, torch.float64}
        and not cpu_autocasts()  # half precision would not survive the transforms
    )


def _multiply(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """oneDNN compiles and keeps a bf16 kernel, about 1 MiB, for each number of rows that it meets."""
    if inputs.ndim != 2 or not cpu_autocasts() or len(inputs) % _ROWS == 0:
        return nn.Linear.forward(layer, inputs)
    return nn.Linear.forward(layer, F.pad(inputs, (0, 0, 0, -len(inputs) % _ROWS)))[: len(inputs)]


def _pool(layer: RoIAlign, features: Tensor, rois: Tensor) -> Tensor:
    if not len(rois):
        return RoIAlign.forward(layer, features, rois)
    return roi_align(features, rois, layer.output_size, layer.spatial_scale, layer.sampling_ratio)
