"""Pooling: the maximum or the mean of every window of the input."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..api import Operand, Tensor, apply, as_operand, stack
from ..api.creation import arange
from ..api.dims import axes_of
from ..api.fusible import fusible
from ..api.reshaping import sliding_windows
from ..core import dtypes
from ..core.extension import forget_base, mode
from ..ops.primitives import Shape
from ..ops.reductions import first_max
from ..ops.windows import Window
from .convolution import Ints, Margins, check_rank, padded, per_dimension, window_of
from .module import Module

LARGE_POOL = 2**12  # Elements. NumPy is so slow at windows that pooling is worth compiling early.


def _max_pool(
    rank: int,
    input: Operand,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    """As `max_pool2d`, over `rank` spatial dimensions."""
    x = as_operand(input)
    check_rank("max_pool", x, rank)
    window, margins = _geometry(x.shape[-rank:], kernel_size, stride, padding, dilation, ceil_mode)
    if not return_indices and _is_global(x, window, margins):
        return _adaptive_pool(rank, True, x, 1)
    largest = _maxima(x, window=window, margins=margins)
    if not return_indices:
        return largest
    windows = sliding_windows(padded(x, margins, value=_lowest(x)), window)
    numbers = arange(math.prod(x.shape[-rank:])).reshape(x.shape[-rank:])
    indices = sliding_windows(padded(numbers, margins), window).expand(windows.shape)
    values, indices = (each.flatten(-2 * rank, -rank - 1) for each in (windows.detach(), indices))
    return largest, indices.gather(-rank - 1, values.argmax(-rank - 1, True)).squeeze(-rank - 1)


def _is_global(x: Tensor, window: Window, margins: Margins) -> bool:
    """Whether one window covers the whole input, as in `max_pool1d(x, x.size(2))`.

    Such a window changes with the input, and each window size needs its own machine code, so the
    call is better made as adaptive pooling. A trace must record the window that it was given.
    """
    if mode.trace is not None or any(map(any, margins)):
        return False
    return x.shape[-len(margins) :] == window.size and max(window.dilation) == 1


def _lowest(x: Tensor) -> float:
    """A value to pad with that is never larger than an element of `x`."""
    return -math.inf if x.is_floating_point() else dtypes.iinfo(x.dtype).min


def _first_max(x: Tensor, dims: Shape) -> Tensor:
    """Like `amax`, but in a tie the first element gets the whole gradient."""
    return apply(first_max, x, axes=axes_of(dims, x.ndim), keepdims=False)


@fusible("max_pool", least=LARGE_POOL)
def _maxima(x: Tensor, *, window: Window, margins: Margins) -> Tensor:
    windows = sliding_windows(padded(x, margins, value=_lowest(x)), window)
    return _first_max(windows.contiguous(), _window_dims(len(margins)))


@fusible("avg_pool", least=LARGE_POOL)
def _means(x: Tensor, *, window: Window, margins: Margins) -> Tensor:
    return sliding_windows(padded(x, margins), window).contiguous().mean(_window_dims(len(margins)))


def max_unpool2d(
    input: Operand,
    indices: Operand,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Any = None,
) -> Tensor:
    """Put each maximum back at the index where `max_pool2d` found it, with zeros elsewhere.

    `input` and `indices` are what that returns with `return_indices=True`, and `kernel_size`,
    `stride` and `padding` are what it was given. Pooling rounds sizes down, so pass the original
    (height, width) as `output_size` to get it back.
    """
    x = as_operand(input)
    window, margins = _geometry(x.shape[-2:], kernel_size, stride, padding, 1, False)
    spans = zip(x.shape[-2:], window.size, window.stride, margins)
    sides = [(count - 1) * step + size - sum(margin) for count, size, step, margin in spans]
    sides = sides if output_size is None else output_size[-2:]
    result: Tensor = x.new_zeros(*x.shape[:-2], math.prod(sides))
    result.scatter_(-1, as_operand(indices).flatten(-2), x.flatten(-2))
    return forget_base(result.unflatten(-1, sides))


def _avg_pool(
    rank: int,
    input: Operand,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    """As `avg_pool2d`, over `rank` spatial dimensions."""
    x = as_operand(input)
    check_rank("avg_pool", x, rank)
    window, margins = _geometry(x.shape[-rank:], kernel_size, stride, padding, 1, ceil_mode)

    if divisor_override is None and _is_global(x, window, margins):
        return _adaptive_pool(rank, False, x, 1)

    means = _means(x, window=window, margins=margins)
    if divisor_override is not None:
        return means * (math.prod(window.size) / divisor_override)
    # The divisor leaves out what `ceil_mode` adds, and the padding unless `count_include_pad`.
    counted = [before if count_include_pad else 0 for before, _ in margins]
    rest = [(before - size, after - size) for size, (before, after) in zip(counted, margins)]
    if not any(map(any, rest)):
        return means
    inside = x.new_ones([length + 2 * size for length, size in zip(x.shape[-rank:], counted)])
    return means / _means(inside, window=window, margins=tuple(rest))


def max_pool1d(
    input: Operand,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of (batch, channels, length). See `nn.MaxPool2d`."""
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool2d(
    input: Operand,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of (batch, channels, height, width).

    `kernel_size` is the window's size, and by default also the `stride` between windows. See
    `nn.MaxPool2d` for the other arguments and the result's size.

    >>> F.max_pool2d(minigrad.arange(8.0).reshape(1, 1, 2, 4), 2)
    tensor([[[[5., 7.]]]])
    """
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def max_pool3d(
    input: Operand,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of (batch, channels, depth, height, width). See `nn.MaxPool2d`."""
    return _max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def avg_pool1d(
    input: Operand,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (batch, channels, length). See `nn.AvgPool2d`."""
    settings = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    return _avg_pool(1, input, *settings)


def avg_pool2d(
    input: Operand,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (batch, channels, height, width).

    `kernel_size` is the window's size, and by default also the `stride` between windows. See
    `nn.AvgPool2d` for the other arguments.

    >>> F.avg_pool2d(minigrad.arange(8.0).reshape(1, 1, 2, 4), 2)
    tensor([[[[2.5000, 4.5000]]]])
    """
    settings = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    return _avg_pool(2, input, *settings)


def avg_pool3d(
    input: Operand,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of (batch, channels, depth, height, width). See `nn.AvgPool2d`."""
    settings = kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override
    return _avg_pool(3, input, *settings)


def _window_dims(rank: int) -> Shape:
    """The dimensions of a result of `sliding_windows` that run within one window."""
    return tuple(range(-2 * rank, -rank))


def _geometry(
    lengths: Shape, kernel: Ints, stride: Ints | None, padding: Ints, dilation: Ints, ceil: bool
) -> tuple[Window, Margins]:
    """The window and the padding that a pooling's arguments ask for, on an input of `lengths`."""
    rank = len(lengths)
    window = window_of(rank, kernel, kernel if stride is None else stride, dilation)
    margins = []
    pads = per_dimension("padding", padding, rank, 0)
    for length, margin, size, step, gap in zip(lengths, pads, *window):
        if margin > size // 2:
            raise ValueError(f"padding {padding} is more than half of the kernel size {kernel}")
        room = length + 2 * margin - gap * (size - 1) - 1  # How far the window can slide.
        extra = -room % step  # The further padding that one more window would need.
        has_extra_window = ceil and room + extra < length + margin  # It must start in the input.
        margins.append((margin, margin + extra if has_extra_window else margin))
    return window, tuple(margins)


def _adaptive_pool(rank: int, largest: bool, input: Operand, output_size: Any) -> Tensor:
    """Pool over windows that are sized so that the result has `output_size`. None keeps a size."""
    x = as_operand(input)
    check_rank("adaptive_max_pool" if largest else "adaptive_avg_pool", x, rank)
    wanted = output_size if isinstance(output_size, list | tuple) else [output_size] * rank
    sizes = [x.shape[i - rank] if size is None else size for i, size in enumerate(wanted)]

    def pool(values: Tensor, dim: int) -> Tensor:
        return _first_max(values, (dim,)) if largest else values.mean(dim)

    counts = per_dimension("output_size", sizes, rank)
    if max(counts) == 1:  # Global pooling, with which most networks end.
        return forget_base(pool(x.flatten(-rank), -1).reshape(x.shape[:-rank] + counts))
    # From the last dimension on, so that the first of equal maxima gets the gradient.
    for dim, count in zip(range(-1, -4, -1), counts[::-1]):
        length = x.shape[dim]
        if length % count == 0:
            x = pool(x.unflatten(dim, (count, length // count)), dim)
        else:
            edges = [(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
            x = stack([pool(x.narrow(dim, start, end - start), dim) for start, end in edges], dim)
    return x


def adaptive_avg_pool1d(input: Operand, output_size: int | Sequence[int | None]) -> Tensor:
    """Average (batch, channels, length) over windows that give a length of `output_size`."""
    return _adaptive_pool(1, False, input, output_size)


def adaptive_avg_pool2d(input: Operand, output_size: int | Sequence[int | None]) -> Tensor:
    """Average (batch, channels, height, width) over windows that give `output_size`.

    That is one number or (height, width), in which None keeps a size as it is.
    """
    return _adaptive_pool(2, False, input, output_size)


def adaptive_avg_pool3d(input: Operand, output_size: int | Sequence[int | None]) -> Tensor:
    """Average (batch, channels, depth, height, width) over windows that give `output_size`."""
    return _adaptive_pool(3, False, input, output_size)


def adaptive_max_pool1d(input: Operand, output_size: int | Sequence[int | None]) -> Tensor:
    """The maxima of (batch, channels, length), in windows that give a length of `output_size`."""
    return _adaptive_pool(1, True, input, output_size)


def adaptive_max_pool2d(input: Operand, output_size: int | Sequence[int | None]) -> Tensor:
    """The maxima of (batch, channels, height, width), in windows that give `output_size`.

    That is one number or (height, width), in which None keeps a size as it is.
    """
    return _adaptive_pool(2, True, input, output_size)


class _MaxPool(Module):
    _rank: int
    _repr_attributes = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size, self.padding, self.ceil_mode = kernel_size, padding, ceil_mode
        self.stride = kernel_size if stride is None else stride
        self.dilation, self.return_indices = dilation, return_indices

    def forward(self, input: Operand) -> Any:
        settings = self.kernel_size, self.stride, self.padding, self.dilation
        return _max_pool(self._rank, input, *settings, self.ceil_mode, self.return_indices)


class _AvgPool(Module):
    _rank: int
    _repr_attributes = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        self.kernel_size, self.padding, self.ceil_mode = kernel_size, padding, ceil_mode
        self.stride = kernel_size if stride is None else stride
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Operand) -> Tensor:
        settings = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _avg_pool(
            self._rank, input, *settings, self.count_include_pad, self.divisor_override
        )


class MaxPool1d(_MaxPool):
    """Keeps the maximum of each window of (batch, channels, length). See `MaxPool2d`."""

    _rank = 1


class MaxPool2d(_MaxPool):
    """Shrinks (batch, channels, height, width) by keeping the maximum of each window.

    The channels are kept apart, and the batch may be left out. Each new side is:

        (side + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    Args:
        kernel_size: The size of a window. Like the next three, it is one number or (height, width).
        stride: The step from one window to the next. By default it is `kernel_size`.
        padding: A border on each side, of at most half a window. It is never the maximum.
        dilation: The step between the pixels within a window.
        return_indices: Also return the index of each maximum in its flattened channel.
        ceil_mode: Round the new sides up, so that a last window may run past the end.

    >>> nn.MaxPool2d(2)(minigrad.randn(32, 8, 26, 26)).shape
    (32, 8, 13, 13)
    """

    _rank = 2


class MaxPool3d(_MaxPool):
    """Keeps the maximum of each window of (batch, channels, depth, height, width).

    See `MaxPool2d` for the arguments.
    """

    _rank = 3


class MaxUnpool2d(Module):
    """Puts the maxima of a MaxPool2d back at their `indices`, with zeros elsewhere.

    Call it as `unpool(maxima, indices)`. See `F.max_unpool2d` for the arguments.
    """

    _repr_attributes = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0) -> None:
        sizes = kernel_size, kernel_size if stride is None else stride, padding
        self.kernel_size, self.stride, self.padding = [
            tuple(x) if isinstance(x, list | tuple) else (x, x) for x in sizes
        ]

    def forward(self, input: Operand, indices: Operand, output_size: Any = None) -> Tensor:
        settings = self.kernel_size, self.stride, self.padding
        return max_unpool2d(input, indices, *settings, output_size)


class AvgPool1d(_AvgPool):
    """Takes the mean of each window of (batch, channels, length). See `AvgPool2d`."""

    _rank = 1


class AvgPool2d(_AvgPool):
    """Shrinks (batch, channels, height, width) by taking the mean of each window.

    Each new side is `(side + 2 * padding - kernel_size) // stride + 1`.

    Args:
        kernel_size: The size of a window. Like the next two, it is one number or (height, width).
        stride: The step from one window to the next. By default it is `kernel_size`.
        padding: The number of zeros on each side, at most half a window.
        ceil_mode: Round the new sides up, so that a last window may run past the end.
        count_include_pad: Whether the zeros of the padding count towards a mean.
        divisor_override: What to divide each sum by, in place of its number of elements.

    >>> nn.AvgPool2d(2)(minigrad.randn(32, 8, 26, 26)).shape
    (32, 8, 13, 13)
    """

    _rank = 2


class AvgPool3d(_AvgPool):
    """Takes the mean of each window of (batch, channels, depth, height, width). See `AvgPool2d`."""

    _rank = 3


class _AdaptivePool(Module):
    _repr_attributes = ("output_size",)
    _rank: int
    _largest = False

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        self.output_size = output_size

    def forward(self, input: Operand) -> Tensor:
        return _adaptive_pool(self._rank, self._largest, input, self.output_size)


class AdaptiveAvgPool1d(_AdaptivePool):
    """Averages (batch, channels, length) over windows that give a length of `output_size`."""

    _rank = 1


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages (batch, channels, height, width) over windows that give `output_size`.

    That is one number or (height, width), in which None keeps a size. A size of 1 averages each
    whole channel, so that a network can take pictures of any size.

    >>> nn.AdaptiveAvgPool2d(1)(minigrad.randn(32, 8, 13, 17)).shape
    (32, 8, 1, 1)
    """

    _rank = 2


class AdaptiveAvgPool3d(_AdaptivePool):
    """Averages (batch, channels, depth, height, width) over windows that give `output_size`."""

    _rank = 3


class AdaptiveMaxPool1d(_AdaptivePool):
    """Takes the maxima of (batch, channels, length) over windows that give `output_size`."""

    _rank, _largest = 1, True


class AdaptiveMaxPool2d(_AdaptivePool):
    """Takes the maxima of (batch, channels, height, width) over windows that give `output_size`.

    That is one number or (height, width), in which None keeps a size.
    """

    _rank, _largest = 2, True
