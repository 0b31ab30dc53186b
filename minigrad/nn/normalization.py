"""Normalisation layers, which shift and scale their input to mean 0 and variance 1.

`eps` is added to the variance. The result is then multiplied by `weight`, and `bias` is added.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..api import Operand, ShapeError, Tensor, as_operand, no_grad
from ..api.creation import tensor, zeros
from ..api.dims import Dims, integers_of
from ..api.fusible import fusible
from ..api.layer_marks import part
from ..api.operands import plain
from ..core.dtypes import float16
from ..core.extension import QUIET, array_of, array_to_write
from ..ops.primitives import Array, Shape
from . import init, shape_advice
from .convolution import Ints, padded
from .module import Module, Parameter


def _moments(x: Tensor, dims: Dims) -> tuple[Tensor, Tensor, Tensor]:
    """`x` minus its mean over `dims`, that mean, and the (biased) variance."""
    x = x.float() if x.dtype == float16 else x  # In float16, squares overflow from 256 on.
    mean = part("mean", x.mean(dims, True))
    centred = part("centred", x - mean)
    return centred, mean, part("variance", (centred * centred).mean(dims, True))


def _add_bias(result: Tensor, bias: Operand | None, x: Tensor) -> Tensor:
    """`result + bias`, converted back to float16 if the input `x` had that dtype."""
    result = result if bias is None else result + bias
    return result.half() if x.dtype == float16 else result


def _per_channel(values: Operand, x: Tensor) -> Tensor:
    """One value for each channel, reshaped to broadcast against `x`."""
    return as_operand(values).reshape(-1, *[1] * (x.ndim - 2))


def batch_norm(
    input: Operand,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    training: bool = False,
    momentum: Operand = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of (batch, channels, ...) over all the other dimensions.

    With `training`, it uses the batch's own mean and variance, and moves `running_mean` and
    `running_var` towards them, in place, by the fraction `momentum`. Otherwise it uses the running
    statistics.

    The result is `(x - mean) / sqrt(variance + eps) * weight + bias`. The running statistics,
    `weight` and `bias` each have shape (channels,), or are None.
    """
    x = as_operand(input)
    for given in running_mean, running_var, weight, bias:
        if given is not None and (shape := as_operand(given).shape) != x.shape[1:2]:
            raise ShapeError(
                f"batch_norm has values of shape {shape}, one for each channel, but dimension 1 "
                f"of the input {x.shape} differs. {_channel_advice(x, shape)}"
            )
    if training:
        count = x.numel() // x.shape[1] if x.ndim > 1 else 0
        if count < 2:
            raise ShapeError(
                f"batch_norm needs more than one value for each channel to train, but got shape "
                f"{x.shape}. Call eval() to predict, or drop a last batch of one with drop_last."
            )
        result, mean, variance = _batch_norm(x, weight, bias, eps=eps)
        rate = array_of(momentum) if isinstance(momentum, Tensor) else plain(momentum)
        unbiased = count / (count - 1)
        for running, new, scale in (running_mean, mean, 1), (running_var, variance, unbiased):
            if running is not None:
                QUIET.copy().run(_update_running, running, array_of(new), scale, rate)
        return result
    if running_mean is None or running_var is None:
        raise ValueError("outside training, batch_norm needs running_mean and running_var")
    return _batch_norm_eval(x, running_mean, running_var, weight, bias, eps=eps)


def _channel_advice(x: Tensor, values_shape: Shape) -> str:
    if x.ndim < 2:
        return shape_advice.for_rank(x.shape, 0)
    return shape_advice.for_channels(x.shape, math.prod(values_shape), x.ndim - 2, "num_features")


def _update_running(running: Tensor, new: Array, scale: float, rate: Any) -> None:
    """Move `running` towards `new * scale`, in place. Arrays are used, as Tensor ops cost more."""
    memory = array_to_write(running)
    memory += (np.reshape(new, memory.shape) * scale - memory) * rate


@fusible("batch_norm")
def _batch_norm(x: Tensor, weight: Any, bias: Any, *, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    centred, mean, variance = _moments(x, (0, *range(2, x.ndim)))
    return _standardize(centred, variance, weight, bias, x, eps), mean, variance


@fusible("batch_norm")
def _batch_norm_eval(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Any, bias: Any, *, eps: float
) -> Tensor:
    centred = part("centred", x - _per_channel(mean, x))
    return _standardize(centred, _per_channel(variance, x), weight, bias, x, eps)


def _standardize(
    centred: Tensor, variance: Tensor, weight: Any, bias: Any, x: Tensor, eps: float
) -> Tensor:
    deviation = part("deviation", (variance + eps).sqrt())
    scale = part("scale", (1 if weight is None else _per_channel(weight, x)) / deviation)
    scaled = part("scaled", centred * scale)
    return _add_bias(scaled, None if bias is None else _per_channel(bias, x), x)


def layer_norm(
    input: Operand,
    normalized_shape: Ints,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each example over its last dimensions, whose sizes are `normalized_shape`.

    The result is `(x - mean) / sqrt(variance + eps) * weight + bias`, where `weight` and `bias`
    have that shape too, or are None.

    >>> F.layer_norm(minigrad.tensor([[1.0, 3.0], [10.0, 50.0]]), [2])
    tensor([[-1.0000,  1.0000],
            [-1.0000,  1.0000]])
    """
    x, shape = as_operand(input), integers_of(normalized_shape)
    if x.shape[-len(shape) :] != shape:
        raise ShapeError(f"layer_norm over {shape} needs an input that ends so, not {x.shape}")
    for given in weight, bias:
        if given is not None and (other := as_operand(given).shape) != shape:
            raise ShapeError(f"layer_norm over {shape} got a weight or bias of shape {other}")
    return _layer_norm(x, weight, bias, rank=len(shape), eps=eps)


@fusible("layer_norm")
def _layer_norm(x: Tensor, weight: Any, bias: Any, *, rank: int, eps: float) -> Tensor:
    centred, _, variance = _moments(x, tuple(range(-rank, 0)))
    result = part("normalised", centred * (variance + eps).rsqrt())
    return _add_bias(result if weight is None else result * weight, bias, x)


def rms_norm(
    input: Operand, normalized_shape: Ints, weight: Operand | None = None, eps: float | None = None
) -> Tensor:
    """Divide by the root mean square over the last dimensions, whose sizes are `normalized_shape`.

    The result is `x / sqrt(mean(x ** 2) + eps) * weight`. By default, `eps` is the precision of the
    dtype, or of float32 for float16.
    """
    x, shape = as_operand(input), integers_of(normalized_shape)
    if x.shape[-len(shape) :] != shape:
        raise ShapeError(f"rms_norm over {shape} needs an input that ends so, not {x.shape}")
    wide = x.float() if x.dtype == float16 else x
    squares = (wide * wide).mean(tuple(range(-len(shape), 0)), True)
    result = wide * (squares + (float(np.finfo(wide.dtype).eps) if eps is None else eps)).rsqrt()
    return _add_bias(result if weight is None else result * weight, None, x)


def group_norm(
    input: Operand,
    num_groups: int,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each example of (batch, channels, ...) within `num_groups` groups of channels.

    The result is `(x - mean) / sqrt(variance + eps) * weight + bias`, where `weight` and `bias`
    have shape (channels,), or are None.
    """
    x = as_operand(input)
    shapes = {as_operand(each).shape for each in (weight, bias) if each is not None}
    if x.ndim < 2 or x.shape[1] % num_groups or shapes - {x.shape[1:2]}:
        raise ShapeError(
            f"group_norm takes (batch, channels, ...), with channels that fill {num_groups} groups "
            f"and have one weight each, not shape {x.shape} and weights of {sorted(shapes)}"
        )
    return _group_norm(x, weight, bias, groups=num_groups, eps=eps)


@fusible("group_norm")
def _group_norm(x: Tensor, weight: Any, bias: Any, *, groups: int, eps: float) -> Tensor:
    grouped = x.unflatten(1, (groups, x.shape[1] // groups))
    centred, _, variance = _moments(grouped, tuple(range(2, x.ndim + 1)))
    result = (centred * (variance + eps).rsqrt()).flatten(1, 2)
    scaled = result.clone() if weight is None else result * _per_channel(weight, x)
    return _add_bias(scaled, None if bias is None else _per_channel(bias, x), x)


def instance_norm(
    input: Operand,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each example of (batch, channels, ...) over its other dimensions.

    It updates any running statistics or, without `use_input_stats`, normalises with them. See
    `batch_norm` for the other arguments.
    """
    x = as_operand(input)
    if not use_input_stats:
        return batch_norm(x, running_mean, running_var, weight, bias, eps=eps)
    if x.ndim < 3 or math.prod(x.shape[2:]) < 2:
        raise ShapeError(f"instance_norm needs several values in each channel, not shape {x.shape}")
    result = group_norm(x, x.shape[1], weight, bias, eps)
    if running_mean is not None and running_var is not None:
        with no_grad():
            running_mean.lerp_(x.flatten(2).mean((0, 2)), momentum)
            running_var.lerp_(x.flatten(2).var(2).mean(0), momentum)
    return result


def local_response_norm(
    input: Operand, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, as AlexNet does.

    `m` is the mean of the squares in the `size` channels around each value.
    """
    x = as_operand(input)
    squares = padded((x * x).movedim(1, -1), [(size // 2, (size - 1) // 2)])
    return x / (squares.unfold(-1, size, 1).mean(-1).movedim(-1, 1) * alpha + k) ** beta


def normalize(input: Operand, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """Scale the vectors along `dim` to length 1, by dividing each by its `p`-norm.

    A norm below `eps` counts as `eps`, so a vector of zeros stays as it is.

    >>> F.normalize(minigrad.tensor([[3.0, 4.0]]))
    tensor([[0.6000, 0.8000]])
    """
    x = as_operand(input)
    return x / x.norm(p, dim, True).clamp(min=eps)


class _Normalization(Module):
    """The base of the norms. With `affine`, one has a learned `weight` and perhaps a `bias`."""

    def __init__(self, shape: Shape, affine: bool, bias: bool, device: Any, dtype: Any) -> None:
        blank = zeros(shape, device=device, dtype=dtype)
        self.weight: Any = Parameter(blank) if affine else None
        self.bias: Any = Parameter(blank.clone()) if affine and bias else None

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class LayerNorm(_Normalization):
    """Normalises each example to mean 0 and variance 1 over its last dimensions.

    The result is `(x - mean) / sqrt(variance + eps) * weight + bias`, in the input's shape. Unlike
    a batch norm, it treats each example by itself, and is the same after `eval()`.

    Args:
        normalized_shape: The size of the last dimension, or the sizes of the last few.
        eps: Keeps the divisor above zero.
        elementwise_affine: Whether to learn `weight`, which starts as ones, and `bias`.
        bias: Whether to learn `bias`, which starts as zeros.

    >>> nn.LayerNorm(64)(minigrad.randn(32, 10, 64)).shape
    (32, 10, 64)
    """

    _repr_attributes = ("eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: Ints,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = integers_of(normalized_shape)
        self.eps, self.elementwise_affine = eps, elementwise_affine
        super().__init__(self.normalized_shape, elementwise_affine, bias, device, dtype)
        self.reset_parameters()

    def forward(self, input: Operand) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {super().extra_repr()}, bias={self.bias is not None}"


class RMSNorm(LayerNorm):
    """Divides each example by its root mean square over its last dimensions.

    It is like LayerNorm, but subtracts no mean and adds no bias. With `elementwise_affine`, it
    learns a scale. See `F.rms_norm` for the formula and the other arguments.
    """

    def __init__(
        self,
        normalized_shape: Ints,
        eps: Any = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(normalized_shape, eps, elementwise_affine, False, device, dtype)

    def forward(self, input: Operand) -> Tensor:
        return rms_norm(input, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return super().extra_repr().removesuffix(", bias=False")


class GroupNorm(_Normalization):
    """Normalises each example of (batch, num_channels, ...) within `num_groups` groups of channels.

    The result is `(x - mean) / sqrt(variance + eps)`. With `affine`, the layer then applies a
    learned scale to each channel and, with `bias`, a learned shift. It does not depend on the
    batch, so it suits small ones.
    """

    _repr_attributes = ("eps", "affine")

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"num_groups={num_groups} must divide num_channels={num_channels}")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        super().__init__((num_channels,), affine, bias, device, dtype)
        self.reset_parameters()

    def forward(self, input: Operand) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        sizes = f"{self.num_groups}, {self.num_channels}"
        return f"{sizes}, {super().extra_repr()}, bias={self.bias is not None}"


class LocalResponseNorm(Module):
    """Damps each value by the squares in neighbouring channels. See `F.local_response_norm`."""

    _repr_attributes = ("alpha", "beta", "k")

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Operand) -> Tensor:
        return local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, {super().extra_repr()}"


class _RunningNorm(_Normalization):
    """A norm that can keep a running mean and variance, to use after `eval()`."""

    _repr_attributes = ("eps", "momentum", "affine")
    _layouts: dict[int, str]
    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        super().__init__((num_features,), affine, bias, device, dtype)
        blanks = zeros(num_features, dtype=dtype), zeros(num_features, dtype=dtype), tensor(0)
        for name, blank in zip(["running_mean", "running_var", "num_batches_tracked"], blanks):
            self.register_buffer(name, blank if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Set the running mean to 0, the running variance to 1 and the count of batches to 0."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0, and reset the running statistics."""
        self.reset_running_stats()
        super().reset_parameters()

    def _checked(self, input: Operand) -> Tensor:
        x = as_operand(input)
        if x.ndim not in self._layouts:
            layouts = " or ".join(self._layouts.values())
            batched = min(rank for rank, layout in self._layouts.items() if "batch" in layout)
            advice = shape_advice.for_rank(x.shape, batched - 2)
            raise ShapeError(
                f"{type(self).__name__} takes {layouts}, not shape {x.shape}. {advice}"
            )
        return x

    def extra_repr(self) -> str:
        rest = f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        return f"{self.num_features}, {super().extra_repr()}, {rest}"


class _BatchNorm(_RunningNorm):
    def forward(self, input: Operand) -> Tensor:
        x = self._checked(input)
        tracking = self.training and self.track_running_stats
        running = self.running_mean, self.running_var
        if self.training and not tracking:
            running = None, None
        momentum = self.momentum
        if momentum is None:  # A cumulative average: every batch so far counts the same.
            momentum = 1 / (self.num_batches_tracked.to(x.dtype) + 1) if tracking else 0
        use_batch = self.training or self.running_mean is None
        result = batch_norm(x, *running, self.weight, self.bias, use_batch, momentum, self.eps)
        if tracking:
            self.num_batches_tracked.add_(1)
        return result


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of (batch, channels) or (batch, channels, length) over the batch.

    After a Linear layer, `num_features` is that layer's `out_features`. See `BatchNorm2d` for the
    formula and the arguments.

    >>> nn.BatchNorm1d(1)(minigrad.tensor([[10.0], [30.0]])).detach()
    tensor([[-1.],
            [ 1.]])
    """

    _layouts = {2: "(batch, channels)", 3: "(batch, channels, length)"}


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of (batch, channels, height, width) over the batch and the pixels.

    The result is `(x - mean) / sqrt(variance + eps) * weight + bias`, in the input's shape. In
    training, the mean and the variance are the batch's own, and the layer keeps running averages of
    them. After `eval()` it uses those, so call that before you predict.

    Args:
        num_features: The number of channels.
        eps: Keeps the divisor above zero.
        momentum: The weight of each new batch in the running averages. None weights all equally.
        affine: Whether to learn `weight`, which starts as ones, and `bias`.
        track_running_stats: If False, the batch's own statistics are used after `eval()` too.
        bias: Whether to learn `bias`, which starts as zeros.

    >>> norm = nn.BatchNorm2d(8)
    >>> norm(minigrad.randn(32, 8, 26, 26)).shape
    (32, 8, 26, 26)
    >>> norm.running_mean.shape
    (8,)
    """

    _layouts = {4: "(batch, channels, height, width)"}


class BatchNorm3d(_BatchNorm):
    """Normalises each channel of (batch, channels, depth, height, width). See `BatchNorm2d`."""

    _layouts = {5: "(batch, channels, depth, height, width)"}


class _InstanceNorm(_RunningNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        settings = eps, momentum, affine, track_running_stats, device, dtype
        super().__init__(num_features, *settings, bias=bias)

    def forward(self, input: Operand) -> Tensor:
        x = self._checked(input)
        if x.ndim == min(self._layouts):
            return self.forward(x[None])[0].clone()
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        use_input_stats = self.training or not self.track_running_stats
        return instance_norm(x, *tensors, use_input_stats, self.momentum or 0, self.eps)


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each example of (batch, channels, length) over its length.

    See `BatchNorm2d` for the arguments. Here the defaults are to learn nothing, and to keep no
    running averages.
    """

    _layouts = {2: "(channels, length)", 3: "(batch, channels, length)"}


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each picture of (batch, channels, height, width) by itself.

    See `BatchNorm2d` for the arguments. Here the defaults are to learn nothing, and to keep no
    running averages.
    """

    _layouts = {3: "(channels, height, width)", 4: "(batch, channels, height, width)"}
