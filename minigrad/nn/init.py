"""Starting values for parameters. Each function fills its tensor in place and returns it."""

from __future__ import annotations

import math

import numpy as np

from ..api import ShapeError, Tensor, adopt, sampling, stream
from ..api.creation import eye
from ..api.generator import Generator
from .module import UninitializedParameter


def _data(tensor: Tensor) -> Tensor:
    """`tensor.data`, so that filling it is not recorded. A lazy layer's parameter is refused."""
    if isinstance(tensor, UninitializedParameter):
        raise ValueError(
            "a lazy layer has no weights before its first call, so they cannot be initialised "
            "yet. Call the network on a batch first."
        )
    return tensor.data


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill `tensor` with `val`.

    Like every function here, it works in place, records no gradient, and returns `tensor`.

    >>> nn.init.constant_(minigrad.empty(3), 0.5)
    tensor([0.5000, 0.5000, 0.5000])
    """
    _data(tensor).fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """Fill `tensor` with zeros."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill `tensor` with ones."""
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    """Fill the matrix `tensor` with ones on its diagonal and zeros elsewhere."""
    _data(tensor).copy_(eye(*tensor.shape))
    return tensor


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill `tensor` with numbers drawn uniformly from `a` to `b`.

    A `generator` replaces the default source of random numbers.
    """
    _data(tensor).uniform_(a, b, generator=generator)
    return tensor


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill `tensor` from the normal distribution with this `mean` and standard deviation `std`.

    A `generator` replaces the default source of random numbers.
    """
    _data(tensor).normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Fill `tensor` from a normal distribution that is truncated to the range from `a` to `b`.

    `mean` and `std` are those from before the truncation. The bounds are values, not multiples of
    `std`. A `generator` replaces the default source of random numbers.
    """
    if not (std > 0 and a < b and a - 40 * std < mean < b + 40 * std):
        raise ValueError(
            f"trunc_normal_ needs std above 0, a below b, and the mean within 40 std of them, "
            f"but got mean={mean}, std={std}, a={a}, b={b}"
        )
    bounds = (a - mean) / std, (b - mean) / std
    values = stream.draw(sampling.truncated_normal, generator, tensor.shape, tensor.dtype, *bounds)
    _data(tensor).copy_((adopt(values) * std + mean).clamp(a, b))  # Rounding may cross a bound.
    return tensor


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill `tensor` with a random orthogonal matrix times `gain` (Saxe and others, 2013).

    The dimensions after the first are flattened into columns. The rows are orthogonal, or the
    columns are if there are more rows than columns.

    A `generator` replaces the default source of random numbers.
    """
    if tensor.ndim < 2:
        raise ShapeError(f"orthogonal_ needs 2 or more dimensions, not shape {tensor.shape}")
    noise = normal_(tensor.new_zeros(tensor.shape), generator=generator).flatten(1).double().numpy()
    wide = noise.shape[0] < noise.shape[1]
    q, r = np.linalg.qr(noise.T if wide else noise)
    # QR's choice of signs is biased. Undoing it makes every orthogonal matrix equally likely.
    q *= float(gain) * np.sign(np.diag(r))
    _data(tensor).copy_((q.T if wide else q).reshape(tensor.shape))
    return tensor


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's standard deviation that makes up for an activation's shrinking.

    `nonlinearity` is a name such as "relu" or "tanh". `param` is the negative slope of
    "leaky_relu".
    """
    slope = 0.01 if param is None else param
    convolutions = [f"conv{kind}{rank}d" for kind in ("", "_transpose") for rank in (1, 2, 3)]
    gains = dict.fromkeys(["linear", *convolutions, "sigmoid"], 1.0)
    gains.update(tanh=5 / 3, relu=math.sqrt(2), leaky_relu=math.sqrt(2 / (1 + slope**2)), selu=0.75)
    if nonlinearity not in gains:
        raise ValueError(f"nonlinearity is one of {', '.join(gains)}, not {nonlinearity!r}")
    return gains[nonlinearity]


def _fan(tensor: Tensor, mode: str) -> int:
    """How many inputs feed one output (fan_in), or how many outputs one input feeds (fan_out)."""
    if tensor.ndim < 2:
        raise ShapeError(
            f"Xavier and Kaiming initialisers need a weight of 2 or more dimensions, not shape "
            f"{tensor.shape}. For a bias, use zeros_."
        )
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode is 'fan_in' or 'fan_out', not {mode!r}")
    outputs, inputs, *kernel = tensor.shape
    return max((inputs if mode == "fan_in" else outputs) * math.prod(kernel), 1)


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """Both fans. PyTorch keeps this private too, but many users' layers call it."""
    return _fan(tensor, "fan_in"), _fan(tensor, "fan_out")


_calculate_correct_fan = _fan


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor)))


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill the weight `tensor` by Glorot's rule, which suits tanh, from a uniform distribution.

    The variance is `2 * gain**2 / (fan_in + fan_out)`. Here `fan_in` is how many inputs feed one
    output, and `fan_out` how many outputs one input feeds. A `generator` replaces the default
    source of random numbers.

    >>> weight = nn.init.xavier_uniform_(nn.Linear(100, 100).weight)
    >>> round(weight.var().item(), 2)
    0.01
    """
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill the weight `tensor` by Glorot's rule, from a normal distribution.

    See `xavier_uniform_` for the variance and the arguments.
    """
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill the weight `tensor` by He's rule, which suits ReLU, from a uniform distribution.

    The variance is `calculate_gain(nonlinearity, a)**2 / fan`, which is `2 / fan` by default. `a`
    is the negative slope of a leaky ReLU. `mode` chooses the fan: "fan_in", the inputs of a unit,
    keeps the variance of activations steady from layer to layer, and "fan_out" that of gradients. A
    `generator` replaces the default source of random numbers.
    """
    std = calculate_gain(nonlinearity, a) / math.sqrt(_fan(tensor, mode))
    return _uniform_with_std(tensor, std, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill the weight `tensor` by He's rule, which suits ReLU, from a normal distribution.

    See `kaiming_uniform_` for the variance and the arguments.

    >>> weight = nn.init.kaiming_normal_(nn.Linear(100, 100).weight, nonlinearity="relu")
    >>> round(weight.var().item(), 2)
    0.02
    """
    std = calculate_gain(nonlinearity, a) / math.sqrt(_fan(tensor, mode))
    return normal_(tensor, 0, std, generator)


# The older spellings, which PyTorch still has.
constant, uniform, normal, orthogonal = constant_, uniform_, normal_, orthogonal_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
