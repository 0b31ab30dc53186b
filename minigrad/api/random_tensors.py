"""New tensors of random numbers."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Unpack

from ..core import dtypes
from ..ops.op import ShapeError
from ..ops.primitives import Array, Shape
from .creation import with_dtype_of
from .dims import common_shape, integers_of, sizes_of
from .forwarding import into
from .generator import Generator
from .operands import Operand, plain
from .properties import Options, chosen_dtype
from .public import Tensor, as_operand, made
from .random import check, float_dtype, integers
from .sampling import normal as normal_numbers
from .sampling import permutation, uniform
from .stream import draw


def _drawn(
    sample: Callable[..., Array],
    shape: Shape,
    generator: Generator | None,
    options: Options,
    out: Tensor | None = None,
) -> Tensor:
    dtype = float_dtype(chosen_dtype(options, dtypes.default if out is None else out.dtype))
    if shape and min(shape) < 0:
        raise ShapeError(f"{shape} is not a shape: a size cannot be negative")
    return into(out, made(draw(sample, generator, shape, dtype), dtype, **options))


def rand(
    *sizes: Any,
    size: Any = None,
    generator: Generator | None = None,
    out: Tensor | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """A tensor of numbers that are drawn uniformly from 0 up to but not including 1.

    Give the `sizes` one by one, or as a tuple, which may be named `size`. A `generator` takes the
    place of the default one. The options are `dtype`, `requires_grad` and `device`.

    >>> minigrad.rand(3)
    tensor([0.4963, 0.7682, 0.0885])
    """
    return _drawn(uniform, sizes_of(sizes, size), generator, options, out)


def rand_like(
    input: Operand, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Uniform numbers from 0 up to 1, with the shape and, by default, the dtype of `input`.

    A `generator` takes the place of the default one.
    """
    x = as_operand(input)
    return _drawn(uniform, x.shape, generator, with_dtype_of(x, options))


def randn(
    *sizes: Any,
    size: Any = None,
    generator: Generator | None = None,
    out: Tensor | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """A tensor of numbers from the standard normal distribution, of mean 0 and variance 1.

    Give the `sizes` one by one, or as a tuple, which may be named `size`. A `generator` takes the
    place of the default one. The options are `dtype`, `requires_grad` and `device`.

    >>> minigrad.randn(2, 3, requires_grad=True).shape
    (2, 3)
    """
    return _drawn(normal_numbers, sizes_of(sizes, size), generator, options, out)


def randn_like(
    input: Operand, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Standard normal numbers, with the shape and, by default, the dtype of `input`.

    A `generator` takes the place of the default one.
    """
    x = as_operand(input)
    return _drawn(normal_numbers, x.shape, generator, with_dtype_of(x, options))


def randint(
    low: Any = None,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Random integers, as `randint(high, size)` or `randint(low, high, size)`.

    `size` is the shape, as a tuple. `high` itself is never drawn. A `generator` takes the place of
    the default one. The options are `dtype`, `requires_grad` and `device`.

    >>> minigrad.randint(10, (4,))
    tensor([4, 9, 3, 0])
    """
    given = [value for value in (low, high, size) if value is not None]
    if len(given) < 2 or not isinstance(given[-1], list | tuple):
        raise TypeError("randint needs a bound and a shape, as in randint(10, (3,))")
    *bounds, shape = given
    dtype = chosen_dtype(options, dtypes.int64)
    return made(integers(generator, integers_of(shape), dtype, *bounds), dtype, **options)


def randint_like(input: Operand, low: Any = None, high: Any = None, **options: Any) -> Tensor:
    """Random integers below `high`, from `low` or 0, with the shape and dtype of `input`."""
    x = as_operand(input)
    return randint(low, high, x.shape, **{"dtype": x.dtype, **options})


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The integers from 0 to `n - 1` in random order, as for shuffling a data set.

    A `generator` takes the place of the default one.

    >>> minigrad.randperm(5)
    tensor([4, 0, 1, 3, 2])
    """
    if n < 0:
        raise ValueError(f"randperm needs a count of 0 or more, not {n}")
    return made(draw(permutation, generator, operator.index(n)), dtypes.int64, **options)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw from normal distributions, of this `mean` and the standard deviation `std`.

    Each is a number or a tensor, and gets no gradient. The result has the shape `size`, or else
    theirs. A `generator` takes the place of the default one.
    """
    centre, spread = (
        x if isinstance(x, int | float) else as_operand(x).data for x in (plain(mean), plain(std))
    )
    given = [x for x in (centre, spread) if not isinstance(x, int | float)]
    check(spread >= 0, spread, "a standard deviation cannot be {}")
    shape = common_shape([x.shape for x in given]) if size is None else size
    dtype = options.get("dtype") or (given[0].dtype if given else None)
    values = randn(shape, generator=generator, dtype=dtype) * spread + centre
    return made(values._array, values.dtype, **options)
