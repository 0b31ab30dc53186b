"""Activation functions, each as a function and as a module.

With `inplace=True`, the result is written into the input, which is then returned.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..api import Operand, ShapeError, Tensor, apply, as_operand, where
from ..api.creation import zeros
from ..api.fusible import fusible
from ..api.in_place import in_place
from ..api.operands import plain, setting
from ..api.reducing import softmax_along
from ..api.rule_docs import with_rule
from ..api.user_frames import warn_user
from ..ops import activations, reductions
from ..ops import pointwise as ops
from .module import Module, Parameter


def _activate(fn: Callable[..., Tensor], input: Operand, inplace: bool, **options: Any) -> Tensor:
    """`fn(input, **options)`. With `inplace`, the result is written into `input`."""
    return (in_place(fn) if inplace else fn)(as_operand(input), **options)


@with_rule(ops.relu)
def relu(input: Operand, inplace: bool = False) -> Tensor:
    """The rectified linear unit, `max(x, 0)`, of each element `x`.

    Its gradient is 1 where `x` is positive, and 0 elsewhere. With `inplace`, the result is written
    into the input.

    >>> F.relu(minigrad.tensor([-1.0, 0.0, 2.0]))
    tensor([0., 0., 2.])
    """
    return _activate(_relu, input, inplace) if inplace else apply(ops.relu, input)


def _relu(x: Tensor) -> Tensor:
    return apply(ops.relu, x)


@with_rule(activations.leaky_relu)
def leaky_relu(input: Operand, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Each element `x` where it is positive, and `negative_slope * x` elsewhere.

    Unlike `relu`, it lets a little gradient through at negative inputs. With `inplace`, the result
    is written into the input.

    >>> F.leaky_relu(minigrad.tensor([-10.0, 2.0]), 0.1)
    tensor([-1.,  2.])
    """
    return _activate(_leaky_relu, input, inplace, slope=negative_slope)


def _leaky_relu(x: Tensor, *, slope: float) -> Tensor:
    return apply(activations.leaky_relu, x, slope)


@with_rule(ops.hardtanh)
def hardtanh(
    input: Operand, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Clamp each element to the range from `min_val` to `max_val`.

    The gradient is 0 at a bound and beyond it. With `inplace`, the result is written into the
    input.
    """
    if inplace:
        return in_place(hardtanh)(as_operand(input), min_val, max_val)
    x = as_operand(input)
    min_val, max_val = plain(min_val), plain(max_val)
    if x.is_floating_point() and all(isinstance(end, int | float) for end in (min_val, max_val)):
        return apply(ops.hardtanh, x, low=min_val, high=max_val)
    return where(x <= min_val, min_val, where(x >= max_val, max_val, x))


def relu6(input: Operand, inplace: bool = False) -> Tensor:
    """Clamp each element to the range from 0 to 6.

    With `inplace`, the result is written into the input.
    """
    return hardtanh(input, 0, 6, inplace)


@with_rule(activations.elu)
def elu(input: Operand, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The exponential linear unit: `x` where it is positive, and else `alpha * (exp(x) - 1)`.

    With `inplace`, the result is written into the input.
    """
    return _activate(_elu, input, inplace, alpha=setting(alpha))


def _elu(x: Tensor, *, alpha: float, scale: float = 1, width: float = 1) -> Tensor:
    return apply(activations.elu, x, alpha=alpha, scale=scale, width=width)


@with_rule(activations.elu)
def selu(input: Operand, inplace: bool = False) -> Tensor:
    """The scaled ELU of self-normalising networks: about `1.0507 * elu(x, alpha=1.6733)`.

    With `inplace`, the result is written into the input.
    """
    return _activate(_elu, input, inplace, alpha=1.6732632423543772, scale=1.0507009873554805)


@with_rule(activations.elu)
def celu(input: Operand, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """A smooth ELU: `x` where it is positive, and else `alpha * (exp(x / alpha) - 1)`.

    With `inplace`, the result is written into the input.
    """
    if alpha == 0:
        raise ValueError("celu divides by alpha, so it cannot be 0")
    return _activate(_elu, input, inplace, alpha=setting(alpha), width=setting(alpha))


def silu(input: Operand, inplace: bool = False) -> Tensor:
    """The sigmoid linear unit, or swish: `x * sigmoid(x)` for each element `x`.

    With `inplace`, the result is written into the input.
    """
    return _activate(_silu, input, inplace)


@fusible("silu")
def _silu(x: Tensor) -> Tensor:
    return x.sigmoid() * x


def mish(input: Operand, inplace: bool = False) -> Tensor:
    """A smooth activation that is much like ReLU: `x * tanh(softplus(x))` for each element `x`.

    With `inplace`, the result is written into the input.
    """
    return _activate(_mish, input, inplace)


@fusible("mish")
def _mish(x: Tensor) -> Tensor:
    return apply(ops.softplus, x).tanh() * x


def gelu(input: Operand, approximate: str = "none") -> Tensor:
    """The Gaussian error linear unit: `x` times the standard normal CDF at `x`.

    `approximate="tanh"` uses the approximation by tanh that BERT and GPT-2 use.

    >>> F.gelu(minigrad.tensor([-1.0, 0.0, 1.0]))
    tensor([-0.1587,  0.0000,  0.8413])
    """
    return _gelu(as_operand(input), approximate=approximate)


@fusible("gelu", least=2**14)
def _gelu(x: Tensor, *, approximate: str) -> Tensor:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate is 'none' or 'tanh', not {approximate!r}")
    return x * apply(activations.normal_cdf if approximate == "none" else activations.tanh_cdf, x)


@with_rule(activations.softplus)
def softplus(input: Operand, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """A smooth ReLU: `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x > threshold`."""
    return apply(activations.softplus, input, beta=setting(beta), threshold=setting(threshold))


@with_rule(ops.sigmoid)
def sigmoid(input: Operand) -> Tensor:
    """Squash each element `x` into the range from 0 to 1, by `1 / (1 + exp(-x))`.

    >>> F.sigmoid(minigrad.tensor([0.0, 2.0]))
    tensor([0.5000, 0.8808])
    """
    return as_operand(input).sigmoid()


@with_rule(ops.tanh)
def tanh(input: Operand) -> Tensor:
    """Squash each element into the range from -1 to 1, by the hyperbolic tangent.

    >>> F.tanh(minigrad.tensor([0.0, 1.0]))
    tensor([0.0000, 0.7616])
    """
    return apply(ops.tanh, input)


def logsigmoid(input: Operand) -> Tensor:
    """`log(sigmoid(x))`, computed so that it stays finite for very negative `x`."""
    return _logsigmoid(as_operand(input))


@fusible("logsigmoid")
def _logsigmoid(x: Tensor) -> Tensor:
    return -apply(ops.softplus, -x)


def softsign(input: Operand) -> Tensor:
    """Squash each element `x` into the range from -1 to 1, by `x / (1 + abs(x))`."""
    x = as_operand(input)
    return x / (1 + x.abs())


@with_rule(activations.hardsigmoid)
def hardsigmoid(input: Operand, inplace: bool = False) -> Tensor:
    """A piecewise linear sigmoid: `x / 6 + 1 / 2`, clamped to the range from 0 to 1.

    With `inplace`, the result is written into the input.
    """
    return _activate(_hardsigmoid, input, inplace)


def _hardsigmoid(x: Tensor) -> Tensor:
    return apply(activations.hardsigmoid, x)


def hardswish(input: Operand, inplace: bool = False) -> Tensor:
    """A cheaper likeness of `silu`: `x * hardsigmoid(x)` for each element `x`.

    With `inplace`, the result is written into the input.
    """
    return _activate(_hardswish, input, inplace)


@fusible("hardswish")
def _hardswish(x: Tensor) -> Tensor:
    return hardsigmoid(x) * x


def threshold(input: Operand, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Keep each element that is above `threshold`, and replace the others with `value`.

    With `inplace`, the result is written into the input.
    """
    x = as_operand(input)
    return (x.masked_fill_ if inplace else x.masked_fill)(x <= threshold, value)


@with_rule(activations.leaky_relu)
def prelu(input: Operand, weight: Operand) -> Tensor:
    """A leaky ReLU whose negative slope is `weight`: one number, or one for each channel.

    The channels are dimension 1 of `input`. The slopes get a gradient, so they can be learned.
    """
    x, slopes = as_operand(input), as_operand(weight)
    if slopes.numel() != 1 and slopes.shape != x.shape[1:2]:
        raise ShapeError(f"{slopes.numel()} slopes do not fit the channels of shape {x.shape}")
    per_channel = (-1, *[1] * (x.ndim - 2)) if x.ndim else ()
    return apply(activations.leaky_relu, x, slopes.reshape(per_channel))


def glu(input: Operand, dim: int = -1) -> Tensor:
    """The gated linear unit: `a * sigmoid(b)`, for the input's halves `a` and `b` along `dim`."""
    x = as_operand(input)
    values, gates = x.split([x.size(dim) // 2] * 2, dim)
    return values * gates.sigmoid()


def _softmax_dim(x: Tensor, dim: int | None) -> int:
    """`dim`, or PyTorch's default for it. For 3 dimensions that is the batch, so it is refused."""
    if dim is not None:
        return dim
    if x.ndim == 3:
        raise TypeError(f"a softmax of shape {x.shape} needs its dim, which is most often -1")
    default = int(x.ndim > 1)
    warn_user(
        f"this softmax has no dim, which is the dimension along which the probabilities add up to "
        f"1. For a {x.ndim}-D input it takes dim={default}: pass that, or the one with the classes."
    )
    return default


@with_rule(reductions.log_softmax, ops.exp)
def softmax(input: Operand, dim: int | None = None, dtype: Any = None) -> Tensor:
    """Turn scores into probabilities that add up to 1 along `dim`: `exp(x) / sum(exp(x))`.

    For (batch, classes) scores, pass `dim=1`. Leaving it out gives a warning or, for an input of
    three dimensions, an error. The input is first converted to `dtype`, if that is given. Do not
    apply this before `cross_entropy`, which has a softmax of its own.

    >>> F.softmax(minigrad.tensor([[0.0, 0.0], [0.0, 1.0]]), dim=1)
    tensor([[0.5000, 0.5000],
            [0.2689, 0.7311]])
    """
    x = as_operand(input)
    return softmax_along(x if dtype is None else x.to(dtype), _softmax_dim(x, dim), log=False)


@with_rule(reductions.log_softmax)
def log_softmax(input: Operand, dim: int | None = None, dtype: Any = None) -> Tensor:
    """`log(softmax(x))` along `dim`, computed so that small probabilities do not underflow.

    It takes the arguments of `softmax`. Its result is what `nll_loss` expects.

    >>> F.log_softmax(minigrad.tensor([[0.0, -1000.0]]), dim=1)
    tensor([[    0., -1000.]])
    """
    x = as_operand(input)
    return softmax_along(x if dtype is None else x.to(dtype), _softmax_dim(x, dim), log=True)


def softmin(input: Operand, dim: int | None = None, dtype: Any = None) -> Tensor:
    """`softmax(-x)` along `dim`: probabilities of which the lowest score gets the largest."""
    return softmax(-as_operand(input), dim, dtype)


def gumbel_softmax(
    logits: Operand, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """Draw a differentiable sample from the categorical distribution with these `logits`.

    The classes lie along `dim`, and the result has the shape of `logits`. The lower the temperature
    `tau`, the nearer the sample is to one-hot. With `hard`, it is exactly one-hot but has the
    gradient of the soft sample. `eps` is ignored, as in PyTorch.
    """
    x = as_operand(logits)
    soft: Tensor = ((x - x.new_zeros(x.shape).exponential_().log()) / tau).softmax(dim)
    if not hard:
        return soft
    one_hot: Tensor = x.new_zeros(x.shape).scatter(dim, soft.argmax(dim, True), 1)
    return one_hot - soft.detach() + soft


class Sigmoid(Module):
    """Squashes each element `x` into the range from 0 to 1, by `1 / (1 + exp(-x))`.

    >>> nn.Sigmoid()(minigrad.tensor([0.0, 2.0]))
    tensor([0.5000, 0.8808])
    """

    def forward(self, input: Operand) -> Tensor:
        return sigmoid(input)


class Tanh(Module):
    """Squashes each element into the range from -1 to 1, by the hyperbolic tangent.

    >>> nn.Tanh()(minigrad.tensor([0.0, 1.0]))
    tensor([0.0000, 0.7616])
    """

    def forward(self, input: Operand) -> Tensor:
        return tanh(input)


class LogSigmoid(Module):
    """Applies `log(sigmoid(x))` to each element."""

    def forward(self, input: Operand) -> Tensor:
        return logsigmoid(input)


class Softsign(Module):
    """Applies `x / (1 + abs(x))` to each element."""

    def forward(self, input: Operand) -> Tensor:
        return softsign(input)


class _InPlaceActivation(Module):
    """An activation that, with `inplace=True`, writes its result into its input."""

    inplace = False

    def __init__(self, inplace: bool = False) -> None:
        if inplace:
            self.inplace = inplace

    def extra_repr(self) -> str:
        parts = super().extra_repr(), "inplace=True" if self.inplace else ""
        return ", ".join(part for part in parts if part)


class ReLU(_InPlaceActivation):
    """Applies the rectified linear unit, `max(x, 0)`, to each element.

    It is the usual activation between two layers. Build it once, and then call it. `F.relu` is the
    same as a plain function. With `inplace`, the result is written into the input.

    >>> relu = nn.ReLU()
    >>> relu(minigrad.tensor([-1.0, 0.0, 2.0]))
    tensor([0., 0., 2.])
    """

    def forward(self, input: Operand) -> Tensor:
        return relu(input, self.inplace)


class ReLU6(_InPlaceActivation):
    """Clamps each element to the range from 0 to 6.

    With `inplace`, the result is written into the input.
    """

    def forward(self, input: Operand) -> Tensor:
        return relu6(input, self.inplace)


class SELU(_InPlaceActivation):
    """Applies the scaled ELU of self-normalising networks. See `F.selu`.

    With `inplace`, the result is written into the input.
    """

    def forward(self, input: Operand) -> Tensor:
        return selu(input, self.inplace)


class SiLU(_InPlaceActivation):
    """Applies `x * sigmoid(x)`, which is also called swish, to each element.

    With `inplace`, the result is written into the input.
    """

    def forward(self, input: Operand) -> Tensor:
        return silu(input, self.inplace)


class Mish(_InPlaceActivation):
    """Applies `x * tanh(softplus(x))` to each element.

    With `inplace`, the result is written into the input.
    """

    def forward(self, input: Operand) -> Tensor:
        return mish(input, self.inplace)


class Hardsigmoid(_InPlaceActivation):
    """Applies `x / 6 + 1 / 2`, clamped to the range from 0 to 1, to each element.

    With `inplace`, the result is written into the input.
    """

    def forward(self, input: Operand) -> Tensor:
        return hardsigmoid(input, self.inplace)


class Hardswish(_InPlaceActivation):
    """Applies `x * hardsigmoid(x)` to each element.

    With `inplace`, the result is written into the input.
    """

    def forward(self, input: Operand) -> Tensor:
        return hardswish(input, self.inplace)


class Threshold(_InPlaceActivation):
    """Replaces each element that is not above `threshold` with `value`.

    With `inplace`, the result is written into the input.
    """

    _repr_attributes = ("threshold", "value")

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.threshold, self.value = threshold, value

    def forward(self, input: Operand) -> Tensor:
        return threshold(input, self.threshold, self.value, self.inplace)


class PReLU(Module):
    """A leaky ReLU whose negative slope is learned, starting from `init`.

    `num_parameters` is 1, or the number of channels if each is to have its own slope.
    """

    _repr_attributes = ("num_parameters",)

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Any = None, dtype: Any = None
    ) -> None:
        self.num_parameters, self.init = num_parameters, init
        self.weight = Parameter(zeros(num_parameters, device=device, dtype=dtype) + init)

    def forward(self, input: Operand) -> Tensor:
        return prelu(input, self.weight)


class LeakyReLU(_InPlaceActivation):
    """Keeps positive elements, and multiplies the others by `negative_slope`.

    With `inplace`, the result is written into the input.
    """

    _repr_attributes = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, input: Operand) -> Tensor:
        return leaky_relu(input, self.negative_slope, self.inplace)


class ELU(_InPlaceActivation):
    """Keeps positive elements, and replaces the others with `alpha * (exp(x) - 1)`.

    With `inplace`, the result is written into the input.
    """

    _repr_attributes = ("alpha",)

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Operand) -> Tensor:
        return elu(input, self.alpha, self.inplace)


class CELU(ELU):
    """Keeps positive elements, and replaces the others with `alpha * (exp(x / alpha) - 1)`.

    With `inplace`, the result is written into the input.
    """

    def forward(self, input: Operand) -> Tensor:
        return celu(input, self.alpha, self.inplace)


class Hardtanh(_InPlaceActivation):
    """Clamps each element to the range from `min_val` to `max_val`.

    With `inplace`, the result is written into the input.
    """

    _repr_attributes = ("min_val", "max_val")

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.min_val, self.max_val = min_val, max_val

    def forward(self, input: Operand) -> Tensor:
        return hardtanh(input, self.min_val, self.max_val, self.inplace)


class GELU(Module):
    """Applies the Gaussian error linear unit: each `x` times the standard normal CDF at `x`.

    It is the usual activation in transformers. `approximate` is "none", or "tanh" for the
    approximation that BERT and GPT-2 use.
    """

    _repr_attributes = ("approximate",)

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, input: Operand) -> Tensor:
        return gelu(input, self.approximate)


class Softplus(Module):
    """Applies a smooth ReLU, `log(1 + exp(beta * x)) / beta`, to each element `x`.

    Where `beta * x` is above `threshold`, the result is `x` itself.
    """

    _repr_attributes = ("beta", "threshold")

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Operand) -> Tensor:
        return softplus(input, self.beta, self.threshold)


class _AlongDim(Module):
    _repr_attributes = ("dim",)

    def __init__(self, dim: int | None = None) -> None:
        self.dim = dim


class Softmax(_AlongDim):
    """Turns scores into probabilities that add up to 1 along `dim`: `exp(x) / sum(exp(x))`.

    For (batch, classes) scores, pass `dim=1`. Leave this layer out of a network that is trained
    with CrossEntropyLoss, which has a softmax of its own.

    >>> nn.Softmax(dim=1)(minigrad.tensor([[0.0, 1.0]]))
    tensor([[0.2689, 0.7311]])
    """

    def forward(self, input: Operand) -> Tensor:
        return softmax(input, self.dim)


class LogSoftmax(_AlongDim):
    """Turns scores into log-probabilities along `dim`.

    For (batch, classes) scores, pass `dim=1`. The result is what NLLLoss expects.
    """

    def forward(self, input: Operand) -> Tensor:
        return log_softmax(input, self.dim)


class Softmin(_AlongDim):
    """Applies `softmax(-x)` along `dim`, so that the lowest score gets the largest probability."""

    def forward(self, input: Operand) -> Tensor:
        return softmin(input, self.dim)


class GLU(Module):
    """Cuts its input into halves `a` and `b` along `dim`, and returns `a * sigmoid(b)`."""

    _repr_attributes = ("dim",)

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, input: Operand) -> Tensor:
        return glu(input, self.dim)
