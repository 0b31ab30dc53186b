"""Pooling: the maximum or the mean of every window of the input."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from ..core import Tensor, dtypes
from ..core.record import Operand, as_operand
from ..core.reductions import reduce
from ..core.shapes import stack, unfold_windows
from ..ops.dialect import Shape
from ..ops.reductions import first_max
from ..ops.windows import Window
from .convolution import Margins, Sizes, check_rank, padded, per_dimension
from .module import Module


def _max_pool(
    rank: int,
    input: Operand,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    *,
    ceil_mode: bool = False,
) -> Tensor:
    x = as_operand(input)
    check_rank("max_pool", x, rank)
    window, margins = _plan(x.shape[-rank:], kernel_size, stride, padding, dilation, ceil_mode)
    lowest = -math.inf if x.is_floating_point() else dtypes.iinfo(x.dtype).min
    windows = unfold_windows(padded(x, margins, value=lowest), *window)
    return reduce(first_max, windows.contiguous(), _within(rank), False)


def _avg_pool(
    rank: int,
    input: Operand,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    x = as_operand(input)
    check_rank("avg_pool", x, rank)
    window, margins = _plan(x.shape[-rank:], kernel_size, stride, padding, 1, ceil_mode)

    def means(values: Tensor, around: Margins) -> Tensor:
        return unfold_windows(padded(values, around), *window).contiguous().mean(_within(rank))

    # What ceil_mode adds at the end never counts. The padding counts if it is asked to.
    counted = [before if count_include_pad else 0 for before, _ in margins]
    rest = [(before - size, after - size) for size, (before, after) in zip(counted, margins)]
    if not any(map(any, rest)):
        return means(x, margins)
    inside = x.new_ones([length + 2 * size for length, size in zip(x.shape[-rank:], counted)])
    return means(x, margins) / means(inside, rest)


max_pool1d, max_pool2d = partial(_max_pool, 1), partial(_max_pool, 2)
avg_pool1d, avg_pool2d = partial(_avg_pool, 1), partial(_avg_pool, 2)


def _within(rank: int) -> Shape:
    """The dimensions of `unfold_windows` that run within one window."""
    return tuple(range(-2 * rank, -rank))


def _plan(
    lengths: Shape, kernel: Sizes, stride: Sizes | None, padding: Sizes, gaps: Sizes, ceil: bool
) -> tuple[Window, Margins]:
    rank = len(lengths)
    window = Window(
        per_dimension("kernel_size", kernel, rank),
        per_dimension("stride", kernel if stride is None else stride, rank),
        per_dimension("dilation", gaps, rank),
    )
    margins = []
    for length, margin, size, step, gap in zip(
        lengths, per_dimension("padding", padding, rank, 0), *window
    ):
        if margin > size // 2:
            raise ValueError(f"padding {padding} is more than half of the kernel size {kernel}")
        room = length + 2 * margin - gap * (size - 1) - 1  # How far the window can slide.
        extra = -room % step  # What one more window would need, if it starts inside the input.
        margins.append((margin, margin + extra * (ceil and room + extra < length + margin)))
    return window, margins


def adaptive_avg_pool2d(input: Operand, output_size: Any) -> Tensor:
    """Average over windows that are sized to give `output_size`. None keeps a size."""
    x = as_operand(input)
    check_rank("adaptive_avg_pool", x, 2)
    wanted = output_size if isinstance(output_size, list | tuple) else [output_size] * 2
    sizes = [x.shape[i - 2] if size is None else size for i, size in enumerate(wanted)]
    for dim, count in zip((-2, -1), per_dimension("output_size", sizes, 2)):
        length = x.shape[dim]
        if length % count == 0:
            x = x.unflatten(dim, (count, length // count)).mean(dim)
        else:
            edges = [(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
            x = stack([x.narrow(dim, start, end - start).mean(dim) for start, end in edges], dim)
    return x


class _Pool(Module):
    _rank: int

    def __init__(self, size: Sizes, stride: Sizes | None, padding: Sizes, ceil_mode: bool) -> None:
        self.kernel_size, self.stride = size, size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode


class _MaxPool(_Pool):
    _shown = ("kernel_size", "stride", "padding", "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        *,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.dilation = dilation

    def forward(self, input: Operand) -> Tensor:
        settings = self.kernel_size, self.stride, self.padding, self.dilation
        return _max_pool(self._rank, input, *settings, ceil_mode=self.ceil_mode)


class _AvgPool(_Pool):
    _shown = ("kernel_size", "stride", "padding")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad = count_include_pad

    def forward(self, input: Operand) -> Tensor:
        settings = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _avg_pool(self._rank, input, *settings, self.count_include_pad)


class MaxPool1d(_MaxPool):
    _rank = 1


class MaxPool2d(_MaxPool):
    _rank = 2


class AvgPool1d(_AvgPool):
    _rank = 1


class AvgPool2d(_AvgPool):
    _rank = 2


class AdaptiveAvgPool2d(Module):
    _shown = ("output_size",)

    def __init__(self, output_size: Any) -> None:
        self.output_size = output_size

    def forward(self, input: Operand) -> Tensor:
        return adaptive_avg_pool2d(input, self.output_size)
