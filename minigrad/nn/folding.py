"""Fold, which adds windows back into a picture, and the transposed convolution built on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..api import Operand, ShapeError, Tensor, apply, as_operand
from ..api.fusible import fusible
from ..api.matrices import contract
from ..api.reshaping import sliding_windows
from ..ops import windows
from ..ops.primitives import Shape
from ..ops.windows import Window
from . import shape_advice
from .convolution import (
    Convolution,
    Ints,
    Margins,
    check_rank,
    count_multiplications,
    padded,
    per_dimension,
    window_of,
)
from .module import Module


def _cropped(x: Tensor, margins: Margins) -> Tensor:
    """`x` without `margins` at each side. A negative margin at the end adds zeros instead."""
    x = padded(x, [(0, max(-after, 0)) for _, after in margins])
    return x[..., *[slice(before, -after if after > 0 else None) for before, after in margins]]


def _spans(counts: Shape, window: Window) -> list[int]:
    """The length that `counts` windows cover, along each dimension."""
    return [(n - 1) * step + gap * (size - 1) + 1 for n, size, step, gap in zip(counts, *window)]


def _conv_transpose(
    rank: int,
    input: Operand,
    weight: Operand,
    bias: Operand | None,
    stride: Ints,
    padding: Ints,
    output_padding: Ints,
    groups: int,
    dilation: Ints,
) -> Tensor:
    """As `conv_transpose2d`, over `rank` spatial dimensions."""
    x, kernel = as_operand(input), as_operand(weight)
    check_rank("conv_transpose", x, rank)
    if kernel.ndim != rank + 2 or x.shape[-rank - 1] != len(kernel) or len(kernel) % groups:
        raise ShapeError(
            f"conv_transpose{rank}d has a weight of shape {kernel.shape}, for {len(kernel)} input "
            f"channels in {groups} groups, but the input {x.shape} has {x.shape[-rank - 1]}. "
            f"{shape_advice.for_channels(x.shape, len(kernel), rank)}"
        )
    window = window_of(rank, kernel.shape[2:], stride, dilation)
    pads = per_dimension("padding", padding, rank, 0)
    extra = per_dimension("output_padding", output_padding, rank, 0)
    if any(more >= max(rest) for more, _, *rest in zip(extra, *window)):
        raise ValueError(
            f"output_padding {output_padding} must be below the stride or the dilation"
        )
    margins = tuple((margin, margin - more) for margin, more in zip(pads, extra))
    if any(span <= sum(ends) for span, ends in zip(_spans(x.shape[-rank:], window), margins)):
        raise ShapeError(f"padding {padding} leaves nothing of the result for shape {x.shape}")
    bias = None if bias is None else as_operand(bias)
    return _fold_products(x, kernel, bias, window=window, margins=margins, groups=groups)


@fusible("conv_transpose", least=2**20, work=count_multiplications)
def _fold_products(
    x: Tensor, kernel: Tensor, bias: Tensor | None, *, window: Window, margins: Margins, groups: int
) -> Tensor:
    rank = len(margins)
    # The einsum letters are n: example, g: group, c: input channel, o: output channel,
    # ijk: position within a window, dhw: position of the window.
    n, ijk, dhw = "n" * (x.ndim - rank - 1), "ijk"[:rank], "dhw"[:rank]
    if groups == 1:
        patches = contract(kernel, f"co{ijk}", x, f"{n}c{dhw}", f"{n}o{ijk}{dhw}")
    else:
        x = x.unflatten(len(n), (groups, len(kernel) // groups))
        kernel = kernel.unflatten(0, (groups, -1))
        patches = contract(kernel, f"gco{ijk}", x, f"{n}gc{dhw}", f"{n}go{ijk}{dhw}")
        patches = patches.flatten(len(n), len(n) + 1)
    shape = (*patches.shape[: -2 * rank], *_spans(x.shape[-rank:], window))
    folded = apply(windows.fold, patches, window=window, to=shape)
    result = _cropped(folded, margins)
    return result.clone() if bias is None else result + bias.reshape(-1, *[1] * rank)


def conv_transpose1d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """A transposed convolution of (batch, in_channels, length).

    See `conv_transpose2d` and `nn.ConvTranspose2d` for the arguments.
    """
    settings = stride, padding, output_padding, groups, dilation
    return _conv_transpose(1, input, weight, bias, *settings)


def conv_transpose2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """A transposed convolution: each input pixel adds a scaled copy of the kernel to the result.

    It is the gradient of `conv2d` with respect to its input. `input` is
    (batch, in_channels, height, width), `weight` is (in_channels, out_channels / groups,
    *kernel_size), and `bias` has one number for each output channel. See `nn.ConvTranspose2d` for
    the other arguments and the result's size.
    """
    settings = stride, padding, output_padding, groups, dilation
    return _conv_transpose(2, input, weight, bias, *settings)


def conv_transpose3d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """A transposed convolution of (batch, in_channels, depth, height, width).

    See `conv_transpose2d` and `nn.ConvTranspose2d` for the arguments.
    """
    settings = stride, padding, output_padding, groups, dilation
    return _conv_transpose(3, input, weight, bias, *settings)


class _ConvTranspose(Convolution):
    """The base of the transposed convolutions."""

    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros" or isinstance(padding, str):
            raise ValueError("a transposed convolution pads by sizes, and with zeros")
        self.output_padding = per_dimension("output_padding", output_padding, self._rank, 0)
        settings = kernel_size, stride, padding, dilation, groups, bias, padding_mode
        super().__init__(in_channels, out_channels, *settings, device, dtype)

    def forward(self, input: Operand, output_size: Sequence[int] | None = None) -> Tensor:
        """Enlarge `input`. An `output_size` chooses among the sizes that the stride allows."""
        extra, pads = self.output_padding, per_dimension("padding", self.padding, self._rank, 0)
        if output_size is not None:
            window = Window(self.kernel_size, self.stride, self.dilation)
            spans = _spans(as_operand(input).shape[-self._rank :], window)
            wanted = output_size[-self._rank :]
            extra = tuple(
                size + 2 * margin - span for size, margin, span in zip(wanted, pads, spans)
            )
        settings = self.stride, pads, extra, self.groups, self.dilation
        return _conv_transpose(self._rank, input, self.weight, self.bias, *settings)


class ConvTranspose1d(_ConvTranspose):
    """A transposed convolution, which lengthens (batch, in_channels, length).

    See `ConvTranspose2d` for the arguments and the new size.
    """

    _rank = 1


class ConvTranspose2d(_ConvTranspose):
    """A transposed convolution, with which decoders and generators enlarge a picture.

    Each input pixel adds a scaled copy of a learned kernel to the result. The layer maps
    (batch, in_channels, height, width) to (batch, out_channels, new height, new width), and each
    new side is:

        (side - 1) * stride - 2 * padding + dilation * (kernel_size - 1) + output_padding + 1

    Args:
        in_channels, out_channels: The channels of the input and of the output.
        kernel_size: The size of a kernel. Like the other sizes, it is one number or
            (height, width).
        stride: The step between the copies. At 2, each side is about doubled.
        padding: How many pixels are cropped from each side of the result.
        output_padding: How many are added back, at the bottom and the right.
        groups: The channels are split into this many groups, which are kept apart.
        bias: Whether to add a learned number to each output channel.
        dilation: The step between the pixels within a copy.
        padding_mode: Must be "zeros".

    >>> nn.ConvTranspose2d(8, 1, 4, stride=2, padding=1)(minigrad.randn(32, 8, 14, 14)).shape
    (32, 1, 28, 28)
    """

    _rank = 2


class ConvTranspose3d(_ConvTranspose):
    """A transposed convolution, which enlarges (batch, in_channels, depth, height, width).

    See `ConvTranspose2d` for the arguments and the new sizes.
    """

    _rank = 3


def unfold(
    input: Operand, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """Copy each window of (batch, channels, height, width) into a column, as im2col does.

    The result is (batch, channels * kernel height * kernel width, windows). `kernel_size`,
    `dilation`, `padding` and `stride` place the windows as in `nn.Conv2d`.

    >>> F.unfold(minigrad.zeros(1, 3, 5, 5), kernel_size=2).shape
    (1, 12, 16)
    """
    x = as_operand(input)
    check_rank("unfold", x, 2)
    x = padded(x, [(margin, margin) for margin in per_dimension("padding", padding, 2, 0)])
    patches = sliding_windows(x, window_of(2, kernel_size, stride, dilation))
    return patches.flatten(-5, -3).flatten(-2).clone()


def fold(
    input: Operand,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:
    """Add the columns that `unfold` makes back into a picture of `output_size`. Overlaps add up.

    `input` is (batch, channels * kernel height * kernel width, windows), and the result is
    (batch, channels, *output_size). See `unfold` for the other arguments.
    """
    x, window = as_operand(input), window_of(2, kernel_size, stride, dilation)
    pads = per_dimension("padding", padding, 2, 0)
    sides = [side + 2 * n for side, n in zip(per_dimension("output_size", output_size, 2), pads)]
    counts = [(side - gap * (n - 1) - 1) // step + 1 for side, n, step, gap in zip(sides, *window)]
    if (
        x.ndim not in (2, 3)
        or x.shape[-1] != math.prod(counts)
        or x.shape[-2] % math.prod(window.size)
    ):
        raise ShapeError(f"shape {x.shape} does not hold {counts} windows of size {window.size}")
    patches = x.reshape(*x.shape[:-2], -1, *window.size, *counts)
    folded = apply(windows.fold, patches, window=window, to=(*patches.shape[:-4], *sides))
    return _cropped(folded, [(margin, margin) for margin in pads]).clone()


class Unfold(Module):
    """Copies each window of a picture into a column. See `F.unfold` for arguments and shapes."""

    _repr_attributes: tuple[str, ...] = ("kernel_size", "dilation", "padding", "stride")

    def __init__(
        self, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
    ) -> None:
        self.kernel_size, self.dilation = kernel_size, dilation
        self.padding, self.stride = padding, stride

    def forward(self, input: Operand) -> Tensor:
        return unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Unfold):
    """Adds columns back into a picture of `output_size`, in which overlapping windows add up.

    It goes the other way from Unfold. See `F.unfold` for the other arguments and the columns.
    """

    _repr_attributes = ("output_size", *Unfold._repr_attributes)

    def __init__(
        self,
        output_size: Ints,
        kernel_size: Ints,
        dilation: Ints = 1,
        padding: Ints = 0,
        stride: Ints = 1,
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
        self.output_size = output_size

    def forward(self, input: Operand) -> Tensor:
        return fold(input, *[getattr(self, name) for name in self._repr_attributes])
