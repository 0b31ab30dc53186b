"""NumPy's rarer functions, for any kind of array.

An ndarray gets NumPy's own. A DuckArray gets a formula made of commoner functions, so that the
compiler, `vmap` and ONNX need to know no more than those.
"""

import math
from collections.abc import Callable
from functools import wraps

import numpy as np

from .primitives import MANY, Array, DuckArray
from .shortcuts import select

Function = Callable[..., Array]


def composes(native: Function, *, below: float = math.inf) -> Callable[[Function], Function]:
    """Decorate a formula for the NumPy function `native`.

    Duck arrays get the formula, and so do ndarrays of `below` elements or more, where it is
    quicker.
    """

    def mark(formula: Function) -> Function:
        @wraps(formula)
        def choose(*arrays: Array) -> Array:
            for x in arrays:
                if isinstance(x, DuckArray) or x.size >= below:
                    return formula(*arrays)
            return native(*arrays)

        return choose

    return mark


@composes(np.ceil)
def ceil(x: Array) -> Array:
    return -np.floor(-x)


@composes(np.trunc)
def trunc(x: Array) -> Array:
    return np.where(x < 0, ceil(x), np.floor(x))


@composes(np.exp2)
def exp2(x: Array) -> Array:
    return 2.0**x


@composes(np.tan)
def tan(x: Array) -> Array:
    return np.sin(x) / np.cos(x)


def _is_steep(x: Array) -> Array:
    """Where exp(-|x|) is too small to count, which is well before exp(|x|) overflows."""
    return abs(x) > math.log(np.finfo(x.dtype).max) / 2


def _half_exp(x: Array) -> Array:
    """exp(|x|) / 2, which may be finite where the exponential itself is not."""
    root = np.exp(abs(x) / 2)
    return root / 2 * root


@composes(np.sinh)
def sinh(x: Array) -> Array:
    return np.where(_is_steep(x), np.sign(x) * _half_exp(x), (np.expm1(x) - np.expm1(-x)) / 2)


@composes(np.cosh)
def cosh(x: Array) -> Array:
    return np.where(_is_steep(x), _half_exp(x), (np.exp(x) + np.exp(-x)) / 2)


@composes(np.arcsinh)
def asinh(x: Array) -> Array:
    size = np.where(x < 0, -x, x)  # Unlike `abs`, this leaves -0 as it is.
    near = np.log1p(size * (1 + size / (1 + np.sqrt(1 + size * size))))
    result = np.where(size > _far(x), np.log(size) + math.log(2), near)
    return np.where(x < 0, -result, result)


@composes(np.arccosh)
def acosh(x: Array) -> Array:
    near = np.log1p(x - 1 + np.sqrt(x - 1) * np.sqrt(x + 1))
    return np.where(x > _far(x), np.log(x) + math.log(2), near)


def _far(x: Array) -> float:
    """The size beyond which `x * x + 1` rounds to `x * x`."""
    return 1 / math.sqrt(np.finfo(x.dtype).eps)


@composes(np.arctanh)
def atanh(x: Array) -> Array:
    return (np.log1p(x) - np.log1p(-x)) / 2


@composes(np.hypot)
def hypot(a: Array, b: Array) -> Array:
    # Scaling by a power of two is exact, and keeps the squares in range.
    max_exponent, larger = np.finfo(a.dtype).maxexp, np.maximum(abs(a), abs(b))
    limit, step = (a.dtype.type(2.0 ** round(max_exponent * part)) for part in (0.39, 0.7))
    scale = np.where(larger > limit, 1 / step, np.where(larger < 1 / limit, step, 1))
    length = np.sqrt(np.square(a * scale) + np.square(b * scale)) / scale
    return np.where((abs(a) == math.inf) | (abs(b) == math.inf), math.inf, length)


@composes(np.logaddexp, below=MANY)
def logaddexp(a: Array, b: Array) -> Array:
    return np.maximum(a, b) + np.log1p(np.exp(-abs(gap(a, b))))


def sigmoid(x: Array) -> Array:
    """The sigmoid, in a form whose own gradient does not overflow."""
    small = np.exp(select(x > 0, -x, x))
    return select(x > 0, 1, small) / (1 + small)


def gap(a: Array, b: Array) -> Array:
    """`a - b`, but 0 for two equal infinities."""
    difference = a - b
    return select((a == b) & (difference != difference), 0, difference)


@composes(np.fmod)
def fmod(a: Array, b: Array) -> Array:
    if np.result_type(*[getattr(x, "dtype", x) for x in (a, b)]).kind == "i":
        rest = a % b  # Not by way of `abs`, since the lowest integer has no opposite.
        return np.where((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)
    size = abs(a) % abs(b)
    return np.where(a < 0, -size, np.where(a == 0, size * a, size))  # A zero keeps its sign.


@composes(np.dot)
def dot(a: Array, vector: Array) -> Array:
    return np.reshape((a if a.ndim > 1 else a[None]) @ vector[:, None], a.shape[:-1])
