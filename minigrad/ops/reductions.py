"""Reductions: ops that combine the elements along `axes`, a sorted tuple with no negative one."""

import math

import numpy as np

from . import composed
from .op import Op
from .ordering import NEEDS_ELEMENTS
from .places import broadcast, positions
from .primitives import Array, Key, Shape, keep, total
from .running import cumprod_vjp, running, sums_from_the_end
from .sparse_gradient import SparseGradient


def _keepdims(x: Array, shape: Shape, axes: Shape) -> Array:
    """Put the reduced axes back with size 1, so that `x` broadcasts against the input."""
    if x.ndim in (0, len(shape)):
        return x
    return x.reshape([1 if axis in axes else size for axis, size in enumerate(shape)])


def _unreduce(g: Array, shape: Shape, axes: Shape) -> Array:
    """The VJP of a sum: each element gets the gradient of the sum that it went into."""
    return broadcast(_keepdims(g, shape, axes) if g.ndim else g, shape)


def _count(shape: Shape, axes: Shape) -> int:
    return math.prod([shape[axis] for axis in axes])


def _is_extreme(x: Array, out: Array, axes: Shape) -> Array:
    return (x == _keepdims(out, x.shape, axes)) | (x != x)  # A NaN beats every number.


def _split_among_ties(g: Array, x: Array, out: Array, axes: Shape) -> Array:
    """The VJP of `amax` and `amin`. Elements that tie get equal parts of the gradient."""
    ties = _is_extreme(x, out, axes)
    return keep(_keepdims(g, x.shape, axes) / np.sum(ties, axes, keepdims=True), ties)


def _give_to_first(g: Array, x: Array, out: Array, axes: Shape) -> Array:
    # Number the elements backwards, so that the first maximum has the highest number.
    sizes = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    numbers = np.arange(math.prod(sizes), 0, -1, dtype=np.int32).reshape(sizes)
    first = np.max(_is_extreme(x, out, axes) * numbers, axes, keepdims=True)
    return keep(_keepdims(g, x.shape, axes), first == numbers)


def _log_softmax(x: Array, *, axis: int) -> Array:
    shifted = x - np.maximum.reduce(x, axis, keepdims=True)  # So that exp cannot overflow.
    return shifted - np.log(np.add.reduce(np.exp(shifted), axis, keepdims=True))


def _centred(x: Array, axes: Shape) -> Array:
    """`x` minus its mean over `axes`."""
    # Subtract the first element first. Equal numbers then give exactly 0, however a mean rounds.
    x = x - x[tuple([slice(1 if axis in axes else None) for axis in range(x.ndim)])]
    return x - total(x, axes, True) / _count(x.shape, axes)


def _variance(x: Array, *, axes: Shape, keepdims: bool, freedom: float) -> Array:
    return total(np.square(_centred(x, axes)), axes, keepdims) / freedom


def _diagonal(shape: Shape) -> Key:
    return (positions(min(shape), 0),) * 2


def _rows_first(x: Array, axis: int) -> Array:
    return np.transpose(x, [axis, *range(axis), *range(axis + 1, x.ndim)])


def _in_halves(x: Array) -> Array:
    """Stack the first and second half of the rows, after padding with ones to a power of two."""
    if missing := (1 << (len(x) - 1).bit_length()) - len(x):
        x = np.concatenate([x, np.ones((missing, *x.shape[1:]), x.dtype)])
    return np.reshape(x, (2, len(x) // 2, *x.shape[1:]))


def _product(x: Array, *, axis: int) -> Array:
    """The product along `axis`. For a duck array, it is a tree of pairwise products."""
    if type(x) is np.ndarray:
        return np.multiply.reduce(x, axis, x.dtype)
    rows = _rows_first(x, axis)
    while len(rows) > 2:
        halves = _in_halves(rows)
        rows = halves[0] * halves[1]
    return rows[0] * rows[1]


def _times_other_factors(g: Array, x: Array) -> Array:
    """For each row of `x`, `g` times the product of all other rows.

    Dividing the whole product by the row would be simpler, but fails if there is a zero.
    """
    if len(x) == 1:
        return g
    halves = _in_halves(x)
    others = _times_other_factors(g, halves[0] * halves[1]) * halves[::-1]
    return np.reshape(others, (2 * halves.shape[1], *x.shape[1:]))[: len(x)]


def _product_vjp(g: Array, x: Array, axis: int) -> Array:
    order = [*range(1, axis + 1), 0, *range(axis + 1, x.ndim)]
    return np.transpose(_times_other_factors(g, _rows_first(x, axis)), order)


# fmt: off
sum = Op("sum", lambda x, *, axes, keepdims: total(x, axes, keepdims),
         x=lambda g, shape, axes: _unreduce(g, shape, axes))

mean = Op("mean", lambda x, *, axes, keepdims: total(x, axes, keepdims) / _count(x.shape, axes),
          floats=True,
          x=lambda g, shape, axes: _unreduce(g / _count(shape, axes), shape, axes))

# `freedom` is the divisor: the number of elements, less any correction.
variance = Op("var", _variance, floats=True,
              x=lambda g, x, axes, freedom:
                  _centred(x, axes) * (_keepdims(g, x.shape, axes) * 2 / freedom))

# The axis must have two elements or more.
product = Op("prod", _product,
             x=_product_vjp)

amax = Op("max", lambda x, *, axes, keepdims: np.maximum.reduce(x, axes, keepdims=keepdims),
          hint=NEEDS_ELEMENTS,
          x=_split_among_ties)

amin = Op("min", lambda x, *, axes, keepdims: np.minimum.reduce(x, axes, keepdims=keepdims),
          hint=NEEDS_ELEMENTS,
          x=_split_among_ties)

# The maximum for pooling: in a tie, the first element gets the whole gradient.
first_max = Op("first_max", amax.forward, hint=NEEDS_ELEMENTS,
               x=_give_to_first)

cumsum = Op("cumsum", lambda x, *, axis: running(np.add, x, axis),
            x=lambda g, axis: sums_from_the_end(g, axis))

cumprod = Op("cumprod", lambda x, *, axis: running(np.multiply, x, axis),
             x=cumprod_vjp)

# The dot product of `b`, a vector, with the vector `a` or with each row of the matrix `a`.
dot = Op("dot", lambda a, b: composed.dot(a, b),
         a=lambda g, b: g[..., None] * b,
         b=lambda g, a: composed.dot(a.T, g) if g.ndim else g * a)

trace = Op("trace", lambda x: total(x[_diagonal(x.shape)], (0,)),
           x=lambda g, shape: SparseGradient(shape, broadcast(g, (min(shape),)), _diagonal(shape)))

log_softmax = Op("log_softmax", _log_softmax, floats=True, hint=NEEDS_ELEMENTS,
                 x=lambda g, out, axis: g - np.exp(out) * total(g, (axis,), True))
# fmt: on
