"""Convolution, as a product of the kernel with every window of the input, and padding."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..api import Operand, ShapeError, Tensor, as_operand
from ..api.fusible import fusible
from ..api.layer_marks import part
from ..api.matrices import contract
from ..api.reshaping import sliding_windows
from ..ops.memory import keep_freed_memory
from ..ops.primitives import Shape
from ..ops.windows import Window
from . import shape_advice
from .layers import AffineLayer

Ints: TypeAlias = int | Sequence[int]  # One for all dimensions, or one for each.
Margins: TypeAlias = Sequence[tuple[int, int]]  # Before and after, for each of the last dimensions.


def per_dimension(name: str, sizes: Any, rank: int, least: int = 1) -> Shape:
    """The argument `name` as `rank` integers, each at least `least`. One stands for all."""
    listed = tuple(map(operator.index, sizes if isinstance(sizes, list | tuple) else [sizes]))
    if len(listed) not in (1, rank) or min(listed) < least:
        raise ValueError(f"{name} takes 1 or {rank} sizes, each {least} or more, not {sizes}")
    return listed * (rank // len(listed))


def window_of(rank: int, kernel_size: Ints, stride: Ints, dilation: Ints) -> Window:
    """The Window that these arguments describe, with one number for each of `rank` dimensions."""
    size = per_dimension("kernel_size", kernel_size, rank)
    steps = per_dimension("stride", stride, rank)
    return Window(size, steps, per_dimension("dilation", dilation, rank))


def check_rank(name: str, x: Tensor, rank: int) -> None:
    """Raise ShapeError unless `x` has channels, `rank` spatial dimensions and perhaps a batch."""
    if x.ndim not in (rank + 1, rank + 2):
        layout = "channels, " + ("length", "height, width", "depth, height, width")[rank - 1]
        raise ShapeError(
            f"{name}{rank}d takes (batch, {layout}) or ({layout}), not shape {x.shape}. "
            f"{shape_advice.for_rank(x.shape, rank)}"
        )


def pad(
    input: Operand, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add a border to the last dimensions of `input`.

    `pad` is (before, after) for the last dimension, then for the one before it, and so on. For a
    picture that is (left, right, top, bottom). A negative size crops. `mode` is "constant", which
    fills with `value` or 0, "reflect", "replicate" or "circular".

    >>> x = minigrad.tensor([[1.0, 2.0, 3.0]])
    >>> F.pad(x, (1, 2))
    tensor([[0., 1., 2., 3., 0., 0.]])
    >>> F.pad(x, (1, 2), "reflect")
    tensor([[2., 1., 2., 3., 2., 1.]])
    """
    x = as_operand(input)
    if len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ShapeError(f"pad takes two sizes for each of the last dimensions of {x.shape}: {pad}")
    if value and mode != "constant":
        raise ValueError(f"a value is used only in mode 'constant', not {mode!r}")
    result = padded(x, list(zip(pad[::2], pad[1::2]))[::-1], mode, value or 0)
    return result.clone() if result is x else result


def padded(x: Tensor, margins: Margins, mode: str = "constant", value: float = 0) -> Tensor:
    """Like `pad`, but with (before, after) pairs in order. If all are 0, it returns `x` itself."""
    if mode not in ("constant", "reflect", "replicate", "circular"):
        raise ValueError(f"mode is 'constant', 'reflect', 'replicate' or 'circular', not {mode!r}")
    if not any(before or after for before, after in margins):
        return x
    first = x.ndim - len(margins)
    spans = [(size, *margin) for size, margin in zip(x.shape[first:], margins)]
    if mode != "constant":
        for axis, span in enumerate(spans, first):
            x = x.index_select(axis, _source_indices(*span, mode))
        return part("padded", x.contiguous())
    if min(map(min, margins)) < 0:
        if any(size + min(before, 0) + min(after, 0) < 0 for size, before, after in spans):
            raise ShapeError(f"shape {x.shape} is too small to crop by {list(margins)}")
        x = x[..., *[slice(max(-before, 0), size + min(after, 0)) for size, before, after in spans]]
    result = x.new_full([*x.shape[:first], *map(sum, spans)], value)
    inside = [slice(max(before, 0), -after if after > 0 else None) for before, after in margins]
    result[..., *inside] = x
    return part("padded", result)


def _source_indices(size: int, before: int, after: int, mode: str) -> Any:
    """For each element along a padded axis, the index of the input element that it copies."""
    indices = np.arange(-before, size + after)
    if mode == "replicate":
        return indices.clip(0, size - 1)
    if max(before, after) > size - (mode == "reflect"):
        raise ShapeError(f"{size} elements are too few to pad by {before, after} in mode {mode!r}")
    if mode == "reflect":
        return size - 1 - abs(size - 1 - abs(indices))
    start, end = max(-before, 0), size + min(after, 0)  # Cropped elements do not wrap around.
    return start + (indices - start) % (end - start)


def _convolve(
    rank: int,
    input: Operand,
    weight: Operand,
    bias: Operand | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
) -> Tensor:
    """The convolution over `rank` spatial dimensions. `conv2d` explains the arguments."""
    x, kernel = as_operand(input), as_operand(weight)
    _check_shapes(rank, x, kernel, bias, groups)
    keep_freed_memory()
    stride = per_dimension("stride", stride, rank)
    dilation = per_dimension("dilation", dilation, rank)
    window = Window(kernel.shape[2:], stride, dilation)
    margins = tuple(_margins(padding, window))
    bias = None if bias is None else as_operand(bias)
    return _correlate(
        x, kernel, bias, window=window, margins=margins, groups=operator.index(groups)
    )


def conv1d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide kernels along sequences of shape (batch, in_channels, length).

    `weight` is (out_channels, in_channels / groups, kernel_size), and the result is
    (batch, out_channels, new length). See `conv2d` for the other arguments.

    >>> F.conv1d(minigrad.tensor([[[1.0, 4.0, 9.0]]]), minigrad.tensor([[[-1.0, 1.0]]]))
    tensor([[[3., 5.]]])
    """
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide kernels over pictures: each output is the sum of a window times a kernel, plus a bias.

    The kernels are not flipped, so strictly this is a cross-correlation. The result is
    (batch, out_channels, new height, new width), with the sizes that `nn.Conv2d` gives.

    Args:
        input: (batch, in_channels, height, width), or the same without the batch.
        weight: The kernels, (out_channels, in_channels / groups, kernel height, kernel width).
        bias: One number for each output channel, or None.
        stride: The step from one window to the next. Like `padding` and `dilation`, it is one
            number, or one for each dimension.
        padding: The number of zeros on each side, "valid" for none or, at stride 1, "same" to keep
            the size.
        dilation: The step between the pixels within a window.
        groups: The channels are split into this many groups, which are convolved separately.

    >>> F.conv2d(minigrad.ones(1, 1, 3, 3), minigrad.ones(1, 1, 2, 2))
    tensor([[[[4., 4.],
              [4., 4.]]]])
    """
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Slide kernels through volumes of shape (batch, in_channels, depth, height, width).

    `weight` is (out_channels, in_channels / groups) and then the kernel's three sizes. See `conv2d`
    for the other arguments.
    """
    return _convolve(3, input, weight, bias, stride, padding, dilation, groups)


def count_multiplications(x: Tensor, kernel: Tensor, *_: Any, **__: Any) -> int:
    """About how many multiplications a convolution takes, which decides whether to compile it."""
    return x.numel() * kernel.numel() // max(x.size(1 - kernel.ndim), 1)


@fusible("conv", least=2**20, work=count_multiplications)
def _correlate(
    x: Tensor, kernel: Tensor, bias: Tensor | None, *, window: Window, margins: Margins, groups: int
) -> Tensor:
    x, rank = padded(x, margins), len(window.size)
    # The einsum letters are n: example, g: group, c: input channel, o: output channel,
    # ij: position within a window, hw: position of the window.
    n, ij, hw = "n" * (x.ndim - rank - 1), "ijk"[:rank], "hwd"[:rank]
    if groups == 1:
        windows = part("windows", sliding_windows(x, window))
        result = contract(kernel, f"oc{ij}", windows, f"{n}c{ij}{hw}", f"{n}o{hw}")
    else:
        grouped = x.unflatten(len(n), (groups, kernel.shape[1]))
        windows = part("windows", sliding_windows(grouped, window))
        kernel = kernel.unflatten(0, (groups, -1))
        result = contract(kernel, f"goc{ij}", windows, f"{n}gc{ij}{hw}", f"{n}go{hw}")
        result = result.flatten(len(n), len(n) + 1).clone()
    if bias is not None:
        result = part("products", result) + bias.reshape(-1, *[1] * rank)
    return result.contiguous()


def _check_shapes(rank: int, x: Tensor, kernel: Tensor, bias: Operand | None, groups: int) -> None:
    check_rank("conv", x, rank)
    if kernel.ndim != rank + 2 or groups < 1 or len(kernel) % groups:
        raise ShapeError(
            f"conv{rank}d needs a weight with {rank + 2} dimensions whose first is a multiple of "
            f"groups={groups}, not shape {kernel.shape}"
        )
    if x.shape[-rank - 1] != kernel.shape[1] * groups:
        raise ShapeError(
            f"conv{rank}d has a weight of shape {kernel.shape}, for {kernel.shape[1] * groups} "
            f"input channels, but the input of shape {x.shape} has {x.shape[-rank - 1]}. "
            f"{shape_advice.for_channels(x.shape, kernel.shape[1] * groups, rank)}"
        )
    if bias is not None and (shape := as_operand(bias).shape) != (len(kernel),):
        raise ShapeError(f"a bias of shape {shape} does not fit {len(kernel)} output channels")


def _margins(padding: Ints | str, window: Window) -> Margins:
    """The (before, after) padding of each dimension that a `padding` argument asks for."""
    size, stride, dilation = window
    if not isinstance(padding, str):
        return [(margin, margin) for margin in per_dimension("padding", padding, len(size), 0)]
    if padding == "valid":
        return []
    if padding != "same" or max(stride) > 1:
        raise ValueError(f"padding is sizes, 'valid' or, at stride 1, 'same', not {padding!r}")
    totals = [gap * (length - 1) for length, gap in zip(size, dilation)]
    return [(total // 2, total - total // 2) for total in totals]


class Convolution(AffineLayer):
    """The base of the convolutional layers. `_rank` is the number of spatial dimensions."""

    _rank: int
    output_padding: Shape = ()

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups={groups} must divide both {in_channels} and {out_channels} channels"
            )
        if padding_mode not in (modes := ("zeros", "reflect", "replicate", "circular")):
            raise ValueError(f"padding_mode is one of {modes}, not {padding_mode!r}")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = per_dimension("kernel_size", kernel_size, self._rank)
        self.stride = per_dimension("stride", stride, self._rank)
        is_named = isinstance(padding, str)
        self.padding = padding if is_named else per_dimension("padding", padding, self._rank, 0)
        self.dilation = per_dimension("dilation", dilation, self._rank)
        self.groups, self.padding_mode = groups, padding_mode
        self.output_padding = self.output_padding or (0,) * self._rank
        if self.transposed:
            shape = (in_channels, out_channels // groups, *self.kernel_size)
        else:
            shape = (out_channels, in_channels // groups, *self.kernel_size)
        super().__init__(shape, out_channels if bias else 0, device, dtype)

    def forward(self, input: Operand) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Operand, weight: Operand, bias: Operand | None) -> Tensor:
        """`forward` with a given weight and bias. Subclasses call this, as they do in PyTorch."""
        padding = self.padding
        if self.padding_mode != "zeros":
            check_rank("conv", x := as_operand(input), self._rank)
            window = Window(as_operand(weight).shape[2:], self.stride, self.dilation)
            input, padding = padded(x, _margins(padding, window), self.padding_mode), "valid"
        settings = self.stride, padding, self.dilation, self.groups
        return _convolve(self._rank, input, weight, bias, *settings)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._rank, (1,) * self._rank
        defaults = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        changed = [name for name in defaults if getattr(self, name) != defaults[name]]
        parts = [f"{name}={getattr(self, name)}" for name in ("kernel_size", "stride", *changed)]
        if self.bias is None:
            parts.append("bias=False")
        if self.padding_mode != "zeros":
            parts.append(f"padding_mode={self.padding_mode}")
        return f"{self.in_channels}, {self.out_channels}, {', '.join(parts)}"


class Conv1d(Convolution):
    """A convolution with learned kernels, along sequences.

    It maps (batch, in_channels, length) to (batch, out_channels, new length). See `Conv2d` for the
    arguments and the new size.

    >>> nn.Conv1d(4, 8, kernel_size=5)(minigrad.randn(32, 4, 100)).shape
    (32, 8, 96)
    """

    _rank = 1


class Conv2d(Convolution):
    """A convolution: it slides learned kernels over a picture, to make one new channel with each.

    It maps (batch, in_channels, height, width) to (batch, out_channels, new height, new width). The
    batch may be left out. Each new side is:

        (side + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1

    Args:
        in_channels: The channels of the input: 1 for a grey picture, and 3 for one in colour.
        out_channels: The number of kernels, and so the channels of the output.
        kernel_size: The size of a kernel. Like the next three, it is one number or (height, width).
        stride: The step from one window to the next. At 2, each side is about halved.
        padding: The number of pixels added on each side, "valid" for none or, at stride 1, "same"
            to keep the size.
        dilation: The step between the pixels within a window.
        groups: The channels are split into this many groups, which are convolved separately.
        bias: Whether to add a learned number to each output channel.
        padding_mode: What the added pixels hold: "zeros", "reflect", "replicate" or "circular".

    Attributes:
        weight: The learned kernels, (out_channels, in_channels / groups, *kernel_size).
        bias: The learned (out_channels,) vector, or None.

    >>> pictures = minigrad.randn(32, 1, 28, 28)
    >>> nn.Conv2d(1, 8, kernel_size=3)(pictures).shape
    (32, 8, 26, 26)
    >>> nn.Conv2d(1, 8, kernel_size=3, stride=2, padding=1)(pictures).shape
    (32, 8, 14, 14)
    """

    _rank = 2


class Conv3d(Convolution):
    """A convolution with learned kernels, through (batch, in_channels, depth, height, width).

    See `Conv2d` for the arguments and the new sizes.
    """

    _rank = 3
