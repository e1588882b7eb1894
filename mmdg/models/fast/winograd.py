"""3x3 convolution with a quarter or a fifth of the multiplications, after Winograd (Lavin and Gray, 2016).

PyTorch has no such kernel for CPUs. A map is cut into tiles of m x m outputs, each of which reads n x n
inputs, with n = m + 2. Every transform of the tiles, and the sum over channels, is then a matrix product.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx, once_differentiable

# Where the polynomials are evaluated for each m, besides at infinity. These points round the least.
_POINTS = {4: (0, 1, -1, 1 / 2, -2), 6: (0, 1, -1, 2, -2, 1 / 2, -1 / 2)}
_SIZE = 4  # in training, where 6 is no quicker and rounds twice as much
_STRIP = 2**14  # tiles x channels at a time, so that they stay in the processor's cache
_FEWEST_TILES = 96  # below which the products with the weights slow down
_ALIGNMENT = 64  # bytes: a line of the cache


def winograd_conv(maps: Tensor, weight: Tensor, bias: Tensor | None, dilation: int = 1) -> Tensor:
    """``F.conv2d`` with stride 1 and ``padding=dilation``. The result is channels-last."""
    return _Convolution.apply(maps.contiguous(memory_format=torch.channels_last), weight, bias, dilation)


def convolve(
    maps: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    dilation: int = 1,
    *,
    size: int = _SIZE,
    reflect: bool = False,
    transpose: bool = False,
) -> Tensor:
    """The same without a gradient, in tiles of ``size``. It can mirror the edges, or be transposed."""
    to_output, to_kernel, to_input = _transforms(size, maps.dtype)
    to_kernel = (to_kernel.flip(1) if transpose else to_kernel).expand(len(weight), -1, -1)
    kernels = _product(to_kernel, weight.flatten(2).mT).transpose(0, 1)
    kernels = kernels if transpose else kernels.mT
    outputs = _empty(maps, len(maps), *maps.shape[2:], kernels.shape[2], channels_last=True)
    inputs, results = _pixels(maps), _pixels(outputs)
    for strip in _strips(maps.shape, max(weight.shape[:2]), size, dilation, reflect):
        tiles = _product(_transformed(to_input, _read(inputs[strip.images], strip.inputs)), kernels)
        if bias is not None:
            tiles[size + 3] += bias  # the point (1, 1) reaches every output with a factor of one
        tiles = _transformed(to_output, tiles).flatten(0, 1)
        torch.index_select(tiles, 0, strip.places, out=results[strip.images][strip.pixels])
    return outputs


class _Context(FunctionCtx):
    dilation: int
    saved_tensors: tuple[Tensor, Tensor]
    needs_input_grad: tuple[bool, ...]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: _Context, maps: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
        ctx.dilation = dilation
        ctx.save_for_backward(maps if weight.requires_grad else maps.new_empty(0), weight)
        return convolve(maps, weight, bias, dilation)

    @staticmethod
    @once_differentiable
    def backward(ctx: _Context, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (maps, weight), grad = ctx.saved_tensors, grads[0].contiguous(memory_format=torch.channels_last)
        for_maps, for_weight, for_bias, _ = ctx.needs_input_grad
        return (
            convolve(grad, weight, None, ctx.dilation, transpose=True) if for_maps else None,
            _weight_gradient(maps, weight, grad, ctx.dilation) if for_weight else None,
            _pixels(grad).sum(dim=0) if for_bias else None,
            None,
        )


def _weight_gradient(maps: Tensor, weight: Tensor, grad: Tensor, dilation: int) -> Tensor:
    to_output, to_kernel, to_input = _transforms(_SIZE, maps.dtype)
    total = _empty(maps, len(to_kernel), *weight.shape[:2])
    inputs, grads = _pixels(maps), _pixels(grad)
    for number, strip in enumerate(_strips(maps.shape, max(weight.shape[:2]), _SIZE, dilation, False)):
        upstream = _transformed(to_output.T, _read(grads[strip.images], strip.outputs))
        tiles = _transformed(to_input, _read(inputs[strip.images], strip.inputs))
        total.baddbmm_(upstream.mT, tiles, beta=min(number, 1))
    return (to_kernel.T @ total.flatten(1)).T.reshape(weight.shape)


@lru_cache(maxsize=8)
def _transforms(size: int, dtype: torch.dtype) -> list[Tensor]:
    """Products to outputs (m, n); flattened kernels (n², 9) and inputs (n, n) to factors."""
    outputs, kernels, inputs = (
        np.vstack([np.vander(_POINTS[size], terms, increasing=True), np.eye(terms)[-1]])
        for terms in (size, 3, size + 2)
    )
    matrices = outputs.T, np.kron(kernels, kernels), np.linalg.inv(inputs).T
    return [torch.tensor(matrix, dtype=dtype).contiguous() for matrix in matrices]


def _empty(like: Tensor, *shape: int, channels_last: bool = False) -> Tensor:
    """From NumPy, which asks Linux for huge pages, and whose freed blocks glibc reuses better than torch's.

    With ``channels_last``, (N, H, W, C) is given as (N, C, H, W).
    """
    size = like.element_size()
    memory = np.empty(math.prod(shape) + _ALIGNMENT // size, f"f{size}")
    values = np.ndarray(shape, memory.dtype, memory, -memory.ctypes.data % _ALIGNMENT)
    return torch.from_numpy(values.transpose(0, 3, 1, 2) if channels_last else values)


def _product(first: Tensor, second: Tensor) -> Tensor:
    return torch.bmm(first, second, out=_empty(first, *first.shape[:2], second.shape[2]))


def _pixels(maps: Tensor) -> Tensor:
    """(N, C, H, W) as (N H W, C): a view, if it is channels-last."""
    return maps.permute(0, 2, 3, 1).flatten(0, 2).contiguous()


def _transformed(matrix: Tensor, tiles: Tensor) -> Tensor:
    """``matrix`` (a, b) along both axes of the tiles: from (b², tiles, C) to (a², tiles, C)."""
    after, before = matrix.shape
    halfway = _empty(tiles, after, before, tiles[0].numel())
    torch.mm(matrix, tiles.view(before, -1), out=halfway.view(after, -1))
    return _product(matrix.expand(after, -1, -1), halfway).view(-1, *tiles.shape[1:])


class _Cells(NamedTuple):
    pixels: Tensor
    """(cells of a tile, tiles)."""
    outside: Tensor
    """Places among those that hold zeros."""


def _read(pixels: Tensor, cells: _Cells) -> Tensor:
    tiles = _empty(pixels, cells.pixels.numel(), pixels.shape[1])
    torch.index_select(pixels, 0, cells.pixels.view(-1), out=tiles)
    return tiles.index_fill_(0, cells.outside, 0).view(*cells.pixels.shape, -1)


def _cells(reads: Tensor) -> _Cells:
    """From (rows, columns, tiles), in which a negative index is outside the map."""
    reads = reads.flatten(0, 1).contiguous()
    return _Cells(reads.clamp(min=0).int(), (reads.flatten() < 0).nonzero()[:, 0])


class _Strip(NamedTuple):
    """Several small images, or a band of a large one."""

    images: slice
    """Their pixels, from which the other fields count."""
    pixels: slice
    inputs: _Cells
    outputs: _Cells
    places: Tensor
    """Where each of ``pixels`` lies among the tiles' outputs."""


def _strips(shape: torch.Size, channels: int, size: int, dilation: int, reflect: bool) -> Iterator[_Strip]:
    count, _, height, width = shape
    tiles = -(-height // (size * dilation)) * -(-width // (size * dilation)) * dilation**2
    wanted = max(_FEWEST_TILES, _STRIP // channels) / tiles
    images, bands = max(1, round(wanted)), max(1, round(1 / wanted))
    for first in range(0, count, images):
        own = slice(first * height * width, (first + images) * height * width)
        for band in _bands(min(images, count - first), height, width, bands, size, dilation, reflect):
            yield band._replace(images=own)


@lru_cache(maxsize=16)  # a stage's layers share them, forward and back
def _bands(
    images: int, height: int, width: int, count: int, size: int, dilation: int, reflect: bool
) -> list[_Strip]:
    outside = -images * height * width  # stays negative whatever is added to it
    rows, down, row_in_tile = _axis(height, size, dilation, reflect, outside)
    columns, across, column_in_tile = _axis(width, size, dilation, reflect, outside)
    image, step = torch.arange(images)[:, None, None], dilation * -(-len(rows) // (dilation * count))
    bands = []
    for top in range(0, len(rows), step):
        band, lines = rows[top : top + step], slice(top * size, min((top + step) * size, height))
        starts = (image * height + band.T[:, None, None, :, None]) * width
        reads = (starts + columns.T[:, None, None]).flatten(2)
        tile = (image * len(band) + down[lines, None] - top) * len(columns) + across
        places = ((row_in_tile[lines, None] * size + column_in_tile) * reads.shape[2] + tile).flatten()
        pixels = slice(lines.start * width, lines.start * width + len(places))
        bands.append(_Strip(slice(None), pixels, _cells(reads), _cells(reads[1:-1, 1:-1]), places.int()))
    return bands


def _axis(length: int, size: int, dilation: int, reflect: bool, outside: int) -> tuple[Tensor, ...]:
    """Along one axis: the cells (tiles, n) that each tile reads, each cell's tile, and its place there.

    A dilated convolution is a plain one on each of the interleaved grids, so its tiles interleave.
    """
    span, cells = size * dilation, torch.arange(length)
    starts = (torch.arange(0, length, span)[:, None] + torch.arange(dilation)).flatten()
    reads = starts[:, None] + dilation * torch.arange(-1, size + 1)
    if reflect:
        reads = length - 1 - (length - 1 - reads.abs()).abs()
    reads[(reads < 0) | (reads >= length)] = outside
    return reads, cells // span * dilation + cells % dilation, cells % span // dilation
