"""The functions that are also methods: `minigrad.exp(x)` calls `x.exp()`.

tests/support/write_functions.py writes this file. Change the method, and then run that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core.dtypes import DType
from .dims import Dims
from .dims import numpy_spelling as _numpy_spelling
from .forwarding import first as _first
from .forwarding import into as _into
from .forwarding import published as _published
from .matrices import Determinant
from .operands import Operand
from .public import Tensor
from .sorting import Selection
from .statistics import Histogram

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "addcdiv", "addcmul", "addmm", "all", "allclose",
    "amax", "amin", "any", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "argmax", "argmin", "argsort", "argwhere", "asin", "asinh", "atan", "atan2", "atanh", "baddbmm",
    "bernoulli", "bincount", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "bmm",
    "broadcast_to", "ceil", "chunk", "clamp", "clamp_max", "clamp_min", "clip", "clone", "corrcoef",
    "cos", "cosh", "count_nonzero", "cov", "cross", "cummax", "cummin", "cumprod", "cumsum",
    "deg2rad", "det", "detach", "diag", "diag_embed", "diagonal", "diff", "dist", "div", "divide",
    "dot", "eq", "equal", "erf", "erfinv", "exp", "exp2", "expm1", "flatten", "flip", "fliplr",
    "flipud", "floor", "floor_divide", "fmod", "frac", "gather", "ge", "ger", "greater",
    "greater_equal", "gt", "histc", "histogram", "hypot", "index_add", "index_copy", "index_fill",
    "index_select", "inverse", "is_complex", "is_floating_point", "isclose", "isfinite", "isinf",
    "isnan", "kron", "kthvalue", "le", "lerp", "less", "less_equal", "log", "log10", "log1p",
    "log2", "log_softmax", "logaddexp", "logdet", "logical_and", "logical_not", "logical_or",
    "logical_xor", "logit", "logsumexp", "lt", "masked_fill", "masked_scatter", "masked_select",
    "matmul", "matrix_power", "max", "maximum", "mean", "median", "min", "minimum", "mm", "mode",
    "moveaxis", "movedim", "mul", "multinomial", "multiply", "mv", "nan_to_num", "nanmean",
    "nansum", "narrow", "ne", "neg", "negative", "nonzero", "norm", "not_equal", "numel", "outer",
    "permute", "pow", "prod", "quantile", "rad2deg", "ravel", "reciprocal", "relu", "remainder",
    "repeat_interleave", "reshape", "roll", "rot90", "round", "rsqrt", "scatter", "scatter_add",
    "select", "sigmoid", "sign", "sin", "sinh", "slogdet", "softmax", "sort", "split", "sqrt",
    "square", "squeeze", "std", "sub", "subtract", "sum", "swapaxes", "swapdims", "t", "take",
    "take_along_dim", "tan", "tanh", "tensor_split", "tile", "topk", "trace", "transpose", "tril",
    "triu", "true_divide", "trunc", "unbind", "unflatten", "unique", "unsqueeze", "var", "xlogy",
]  # fmt: skip


def abs(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The absolute value of each element. At 0, its gradient is taken as 0."""
    return _into(out, Tensor.abs(_first(input)))


def absolute(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The absolute value of each element. At 0, its gradient is taken as 0."""
    return _into(out, Tensor.abs(_first(input)))


def acos(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse cosine: for each element from -1 to 1, an angle from pi down to 0."""
    return _into(out, Tensor.acos(_first(input)))


def acosh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `cosh`, for each element of 1 or more. A smaller one gives NaN."""
    return _into(out, Tensor.acosh(_first(input)))


def add(input: Operand, other: Operand, alpha: Any = None, *, out: Tensor | None = None) -> Tensor:
    """`input + alpha * other`, element by element, with broadcasting. `alpha` is 1 if left out."""
    return _into(out, Tensor.add(_first(input, other), other, alpha))


def addcdiv(
    input: Operand,
    tensor1: Operand,
    tensor2: Operand,
    *older: Any,
    value: Operand = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`input + value * tensor1 / tensor2`, element by element, as in an optimizer's step.

    `older` serves programs that give the factor first, as `addcdiv(value, tensor1, tensor2)`.
    """
    return _into(
        out,
        Tensor.addcdiv(
            _first(input, tensor1, tensor2, value), tensor1, tensor2, *older, value=value
        ),
    )


def addcmul(
    input: Operand,
    tensor1: Operand,
    tensor2: Operand,
    value: Operand = 1,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """`input + value * tensor1 * tensor2`, element by element, as in an optimizer's averages."""
    return _into(
        out, Tensor.addcmul(_first(input, tensor1, tensor2, value), tensor1, tensor2, value)
    )


def addmm(
    input: Operand,
    mat1: Operand,
    mat2: Operand,
    *,
    beta: float = 1,
    alpha: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`, for two matrices."""
    return _into(out, Tensor.addmm(_first(input, mat1, mat2), mat1, mat2, beta=beta, alpha=alpha))


@_numpy_spelling
def all(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Whether every element is True or not zero: of all of them, or along `dim`.

    With `keepdim`, the reduced dimensions stay, with size 1. The result is boolean, but bytes
    give bytes.
    """
    return _into(out, Tensor.all(_first(input), dim, keepdim))


def allclose(
    input: Operand,
    other: Operand,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
) -> bool:
    """Whether every element is within `atol + rtol * abs(other)` of `other`, as one bool.

    Use it in place of `==` on floats, which round. Two NaNs are close only with `equal_nan`.
    """
    return Tensor.allclose(_first(input, other), other, rtol, atol, equal_nan)


@_numpy_spelling
def amax(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The largest element, or the largest along `dim`, which is one dimension or several.

    With `keepdim`, the reduced dimensions stay, with size 1. Elements that tie split the
    gradient equally. For their indices too, use `max`.
    """
    return _into(out, Tensor.amax(_first(input), dim, keepdim))


@_numpy_spelling
def amin(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The smallest element, or the smallest along `dim`, which is one dimension or several.

    With `keepdim`, the reduced dimensions stay, with size 1. Elements that tie split the
    gradient equally. For their indices too, use `min`.
    """
    return _into(out, Tensor.amin(_first(input), dim, keepdim))


@_numpy_spelling
def any(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """Whether any element is True or not zero: of all of them, or along `dim`.

    With `keepdim`, the reduced dimensions stay, with size 1. The result is boolean, but bytes
    give bytes.
    """
    return _into(out, Tensor.any(_first(input), dim, keepdim))


def arccos(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse cosine: for each element from -1 to 1, an angle from pi down to 0."""
    return _into(out, Tensor.acos(_first(input)))


def arccosh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `cosh`, for each element of 1 or more. A smaller one gives NaN."""
    return _into(out, Tensor.acosh(_first(input)))


def arcsin(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse sine: for each element from -1 to 1, an angle from -pi/2 to pi/2."""
    return _into(out, Tensor.asin(_first(input)))


def arcsinh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sinh`: `log(input + sqrt(input ** 2 + 1))` for each element."""
    return _into(out, Tensor.asinh(_first(input)))


def arctan(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse tangent: for each element, an angle between -pi/2 and pi/2."""
    return _into(out, Tensor.atan(_first(input)))


def arctan2(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The angle, from -pi to pi, of each point whose y is `input` and whose x is `other`."""
    return _into(out, Tensor.atan2(_first(input, other), other))


def arctanh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `tanh`, for each element between -1 and 1."""
    return _into(out, Tensor.atanh(_first(input)))


@_numpy_spelling
def argmax(
    input: Operand, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The index of the largest element along `dim`, or in the flattened tensor.

    With `keepdim`, that dimension stays, with size 1. Of several that tie, it is the first.
    Indices are int64, and have no gradient.
    """
    return _into(out, Tensor.argmax(_first(input), dim, keepdim))


@_numpy_spelling
def argmin(
    input: Operand, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The index of the smallest element along `dim`, or in the flattened tensor.

    With `keepdim`, that dimension stays, with size 1. Of several that tie, it is the first.
    Indices are int64, and have no gradient.
    """
    return _into(out, Tensor.argmin(_first(input), dim, keepdim))


@_numpy_spelling
def argsort(
    input: Operand,
    dim: int = -1,
    descending: bool = False,
    *,
    stable: bool = True,
    out: Tensor | None = None,
) -> Tensor:
    """The indices that would sort the tensor along `dim`, from the largest if `descending`.

    Equal elements keep their order, whatever `stable` says.
    """
    return _into(out, Tensor.argsort(_first(input), dim, descending, stable=stable))


def argwhere(input: Operand, *, out: Tensor | None = None) -> Any:
    """The indices of the elements that are not zero, as a matrix with a row for each."""
    return _into(out, Tensor.argwhere(_first(input)))


def asin(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse sine: for each element from -1 to 1, an angle from -pi/2 to pi/2."""
    return _into(out, Tensor.asin(_first(input)))


def asinh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sinh`: `log(input + sqrt(input ** 2 + 1))` for each element."""
    return _into(out, Tensor.asinh(_first(input)))


def atan(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse tangent: for each element, an angle between -pi/2 and pi/2."""
    return _into(out, Tensor.atan(_first(input)))


def atan2(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The angle, from -pi to pi, of each point whose y is `input` and whose x is `other`."""
    return _into(out, Tensor.atan2(_first(input, other), other))


def atanh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `tanh`, for each element between -1 and 1."""
    return _into(out, Tensor.atanh(_first(input)))


def baddbmm(
    input: Operand,
    batch1: Operand,
    batch2: Operand,
    *,
    beta: float = 1,
    alpha: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * (batch1 @ batch2)`, for two batches of matrices."""
    return _into(
        out, Tensor.baddbmm(_first(input, batch1, batch2), batch1, batch2, beta=beta, alpha=alpha)
    )


def bernoulli(input: Operand, *, generator: Any = None, out: Tensor | None = None) -> Tensor:
    """For each element, draw 1 with the probability that it holds, and otherwise 0.

    A `generator` takes the place of the default one.
    """
    return _into(out, Tensor.bernoulli(_first(input), generator=generator))


def bincount(
    input: Operand, weights: Operand | None = None, minlength: int = 0, *, out: Tensor | None = None
) -> Tensor:
    """How often each integer from 0 up occurs in a vector, or the sum of its `weights`.

    The result has at least `minlength` elements.
    """
    return _into(out, Tensor.bincount(_first(input, weights), weights, minlength))


def bitwise_and(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input & other`: the bits that two integers share, or where two masks are both True."""
    return _into(out, Tensor.bitwise_and(_first(input, other), other))


def bitwise_not(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`~input`: the opposite of each boolean, or each integer with all of its bits flipped."""
    return _into(out, Tensor.bitwise_not(_first(input)))


def bitwise_or(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input | other`: the bits of either of two integers, or where either mask is True."""
    return _into(out, Tensor.bitwise_or(_first(input, other), other))


def bitwise_xor(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input ^ other`: the bits in which two integers differ, or where two masks do."""
    return _into(out, Tensor.bitwise_xor(_first(input, other), other))


def bmm(input: Operand, mat2: Operand, *, out: Tensor | None = None) -> Tensor:
    """The matrix products of `input`, of shape (batch, n, m), and `mat2`, (batch, m, p)."""
    return _into(out, Tensor.bmm(_first(input, mat2), mat2))


def broadcast_to(
    input: Operand, *sizes: Any, size: Any = None, out: Tensor | None = None
) -> Tensor:
    """A view that is broadcast to larger `sizes`, without a copy. -1 keeps a size as it is.

    Only a dimension of size 1 can grow, and new ones go in front. Give the sizes one by one, or
    as a tuple, which may be named `size`.
    """
    return _into(out, Tensor.expand(_first(input), *sizes, size=size))


def ceil(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Each element, rounded up to a whole number. The dtype stays the same."""
    return _into(out, Tensor.ceil(_first(input)))


@_numpy_spelling
def chunk(input: Operand, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along `dim` into at most `chunks` views of equal size. The last may be smaller."""
    return Tensor.chunk(_first(input), chunks, dim)


def clamp(
    input: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Limit each element to the range from `min` to `max`, of which one may be left out.

    Unlike `maximum`, this passes the whole gradient to an element that lies on a bound.
    """
    return _into(out, Tensor.clamp(_first(input, min, max), min, max))


def clamp_max(input: Operand, max: Operand, *, out: Tensor | None = None) -> Tensor:
    """Lower each element that is above `max` to it."""
    return _into(out, Tensor.clamp_max(_first(input, max), max))


def clamp_min(input: Operand, min: Operand, *, out: Tensor | None = None) -> Tensor:
    """Raise each element that is below `min` to it."""
    return _into(out, Tensor.clamp_min(_first(input, min), min))


def clip(
    input: Operand,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Limit each element to the range from `min` to `max`, of which one may be left out.

    Unlike `maximum`, this passes the whole gradient to an element that lies on a bound.
    """
    return _into(out, Tensor.clamp(_first(input, min, max), min, max))


def clone(input: Operand, *, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A copy with memory of its own. Gradients flow back through it.

    For a copy outside the graph, use `detach().clone()`. `memory_format` is ignored.
    """
    return _into(out, Tensor.clone(_first(input), memory_format=memory_format))


def corrcoef(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The matrix of Pearson correlations. Each row is a variable, as for `cov`."""
    return _into(out, Tensor.corrcoef(_first(input)))


def cos(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The cosine of each element, which is an angle in radians."""
    return _into(out, Tensor.cos(_first(input)))


def cosh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic cosine of each element: `(exp(input) + exp(-input)) / 2`."""
    return _into(out, Tensor.cosh(_first(input)))


@_numpy_spelling
def count_nonzero(input: Operand, dim: Dims = None, *, out: Tensor | None = None) -> Tensor:
    """The number of elements that are not zero, in all or along `dim`."""
    return _into(out, Tensor.count_nonzero(_first(input), dim))


def cov(input: Operand, *, correction: int = 1, out: Tensor | None = None) -> Tensor:
    """The covariance matrix. Each row is a variable, and each column an observation.

    The sums are divided by the number of observations minus `correction`.
    """
    return _into(out, Tensor.cov(_first(input), correction=correction))


def cross(
    input: Operand, other: Operand, dim: int | None = None, *, out: Tensor | None = None
) -> Tensor:
    """The cross product with `other`, of the vectors of length 3 that lie along `dim`.

    `dim` may be left out if only one dimension has size 3.
    """
    return _into(out, Tensor.cross(_first(input, other), other, dim))


def cummax(input: Operand, dim: int) -> Selection:
    """The running maximum along `dim`, and for each the last index that had it."""
    return Tensor.cummax(_first(input), dim)


def cummin(input: Operand, dim: int) -> Selection:
    """The running minimum along `dim`, and for each the last index that had it."""
    return Tensor.cummin(_first(input), dim)


@_numpy_spelling
def cumprod(
    input: Operand, dim: int, *, dtype: DType | None = None, out: Tensor | None = None
) -> Tensor:
    """The running product along `dim`: each element times all that come before it.

    The elements are first converted to `dtype`, if given.
    """
    return _into(out, Tensor.cumprod(_first(input), dim, dtype=dtype))


@_numpy_spelling
def cumsum(
    input: Operand, dim: int, *, dtype: DType | None = None, out: Tensor | None = None
) -> Tensor:
    """The running sum along `dim`: each element plus all that come before it.

    The elements are first converted to `dtype`, if given.
    """
    return _into(out, Tensor.cumsum(_first(input), dim, dtype=dtype))


def deg2rad(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Convert angles from degrees to radians."""
    return _into(out, Tensor.deg2rad(_first(input)))


def det(input: Operand, *, out: Tensor | None = None) -> Any:
    """The determinant of a square matrix, or of each in a batch."""
    return _into(out, Tensor.det(_first(input)))


def detach(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """A tensor that shares the memory of `input`, but is cut off from the graph.

    No gradient flows back through it.
    """
    return _into(out, Tensor.detach(_first(input)))


def diag(input: Operand, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """A diagonal of a matrix, or the matrix that has a vector as that diagonal."""
    return _into(out, Tensor.diag(_first(input), diagonal))


def diag_embed(input: Operand, offset: int = 0, *, out: Tensor | None = None) -> Tensor:
    """A matrix for each vector along the last dimension, which becomes its diagonal.

    A positive `offset` puts it above the main diagonal, and a negative one below.
    """
    return _into(out, Tensor.diag_embed(_first(input), offset))


def diagonal(
    input: Operand, offset: int = 0, dim1: int = 0, dim2: int = 1, *, out: Tensor | None = None
) -> Tensor:
    """The diagonal of the matrices in `dim1` and `dim2`, as the last dimension.

    A positive `offset` takes one above the main diagonal. The result is a view if the matrices
    can be flattened without a copy.
    """
    return _into(out, Tensor.diagonal(_first(input), offset, dim1, dim2))


def diff(input: Operand, n: int = 1, dim: int = -1, *, out: Tensor | None = None) -> Tensor:
    """Each element minus the one before it along `dim`, done `n` times over."""
    return _into(out, Tensor.diff(_first(input), n, dim))


def dist(input: Operand, other: Operand, p: float = 2, *, out: Tensor | None = None) -> Tensor:
    """The `p`-norm of `input - other`."""
    return _into(out, Tensor.dist(_first(input, other), other, p))


def div(
    input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """`input / other`, element by element, with broadcasting. Integers give floats.

    With `rounding_mode="floor"` the quotient is rounded down, and with "trunc" towards 0.
    """
    return _into(out, Tensor.div(_first(input, other), other, rounding_mode=rounding_mode))


def divide(
    input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """`input / other`, element by element, with broadcasting. Integers give floats.

    With `rounding_mode="floor"` the quotient is rounded down, and with "trunc" towards 0.
    """
    return _into(out, Tensor.div(_first(input, other), other, rounding_mode=rounding_mode))


def dot(input: Operand, tensor: Operand, *, out: Tensor | None = None) -> Tensor:
    """The dot product of two vectors of one length: the sum of `input * tensor`."""
    return _into(out, Tensor.dot(_first(input, tensor), tensor))


def eq(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input == other`, as a boolean for each element. For one answer, use `equal`."""
    return _into(out, Tensor.eq(_first(input, other), other))


def equal(input: Operand, other: Operand) -> bool:
    """Whether `other` has the same shape and the same elements."""
    return Tensor.equal(_first(input, other), other)


def erf(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Gauss's error function of each element, an S-shaped curve from -1 to 1.

    A standard normal number lies below `input` with probability `(1 + erf(input / sqrt(2))) / 2`.
    """
    return _into(out, Tensor.erf(_first(input)))


def erfinv(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `erf`, for each element between -1 and 1."""
    return _into(out, Tensor.erfinv(_first(input)))


def exp(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`e ** input`, the exponential of each element. In float32 it overflows past 88."""
    return _into(out, Tensor.exp(_first(input)))


def exp2(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`2 ** input`: two raised to the power of each element."""
    return _into(out, Tensor.exp2(_first(input)))


def expm1(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`exp(input) - 1`, computed so that it stays accurate for elements near 0."""
    return _into(out, Tensor.expm1(_first(input)))


def flatten(
    input: Operand, start_dim: int = 0, end_dim: int = -1, *, out: Tensor | None = None
) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, inclusive, into one.

    By default the result is a vector. `flatten(1)` keeps the batch, as a linear layer needs.
    """
    return _into(out, Tensor.flatten(_first(input), start_dim, end_dim))


def flip(input: Operand, *axes: Any, dims: Dims = None, out: Tensor | None = None) -> Tensor:
    """A copy with the order of the elements reversed along some dimensions.

    Give these `axes` one by one, or as a tuple, which may be named `dims`.
    """
    return _into(out, Tensor.flip(_first(input), *axes, dims=dims))


def fliplr(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """A copy with the columns in reverse order."""
    return _into(out, Tensor.fliplr(_first(input)))


def flipud(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """A copy with the rows in reverse order."""
    return _into(out, Tensor.flipud(_first(input)))


def floor(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Each element, rounded down to a whole number. The dtype stays the same."""
    return _into(out, Tensor.floor(_first(input)))


def floor_divide(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input // other` for each element: the quotient, rounded down."""
    return _into(out, Tensor.floor_divide(_first(input, other), other))


def fmod(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The remainder of `input / other`. Unlike `%`, it has the sign of `input`."""
    return _into(out, Tensor.fmod(_first(input, other), other))


def frac(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The fractional part of each element, with its sign."""
    return _into(out, Tensor.frac(_first(input)))


@_numpy_spelling
def gather(input: Operand, dim: int, index: Operand, *, out: Tensor | None = None) -> Tensor:
    """Pick elements along `dim`: for `dim=1`, `result[i, j] = input[i, index[i, j]]`.

    `index` holds integers, and has as many dimensions as `input`. The result has its shape.
    """
    return _into(out, Tensor.gather(_first(input, index), dim, index))


def ge(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input >= other`, as a boolean for each element, with broadcasting."""
    return _into(out, Tensor.ge(_first(input, other), other))


def ger(input: Operand, vec2: Operand, *, out: Tensor | None = None) -> Tensor:
    """The outer product of two vectors: `result[i, j] = input[i] * vec2[j]`."""
    return _into(out, Tensor.outer(_first(input, vec2), vec2))


def greater(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input > other`, as a boolean for each element, with broadcasting."""
    return _into(out, Tensor.gt(_first(input, other), other))


def greater_equal(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input >= other`, as a boolean for each element, with broadcasting."""
    return _into(out, Tensor.ge(_first(input, other), other))


def gt(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input > other`, as a boolean for each element, with broadcasting."""
    return _into(out, Tensor.gt(_first(input, other), other))


def histc(
    input: Operand, bins: int = 100, min: float = 0, max: float = 0, *, out: Tensor | None = None
) -> Any:
    """The counts in `bins` equal bins from `min` to `max`, by default the data's own range."""
    return _into(out, Tensor.histc(_first(input), bins, min, max))


def histogram(
    input: Operand, bins: Any = 100, *, range: Any = None, weight: Any = None, density: bool = False
) -> Histogram:
    """The pair `(hist, bin_edges)`: the count in each bin, and the edges. There is no gradient.

    `bins` is the edges, or a number of equal bins over `range`, a (low, high) that defaults to
    the data's own. Each element counts with its `weight`, if given. With `density`, the counts
    are scaled to an area of 1.
    """
    return Tensor.histogram(_first(input), bins, range=range, weight=weight, density=density)


def hypot(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`sqrt(input ** 2 + other ** 2)`, the hypotenuse, computed without overflow."""
    return _into(out, Tensor.hypot(_first(input, other), other))


def index_add(
    input: Operand,
    dim: int,
    index: Operand,
    source: Operand,
    *,
    alpha: float = 1,
    out: Tensor | None = None,
) -> Tensor:
    """A copy with `alpha` times the slices of `source` added at `index` along `dim`."""
    return _into(
        out, Tensor.index_add(_first(input, index, source), dim, index, source, alpha=alpha)
    )


def index_copy(
    input: Operand, dim: int, index: Operand, source: Operand, *, out: Tensor | None = None
) -> Tensor:
    """A copy in which the slices at the vector `index` along `dim` are those of `source`."""
    return _into(out, Tensor.index_copy(_first(input, index, source), dim, index, source))


def index_fill(
    input: Operand, dim: int, index: Operand, value: Operand, *, out: Tensor | None = None
) -> Tensor:
    """A copy in which the slices at the vector `index` along `dim` are set to `value`."""
    return _into(out, Tensor.index_fill(_first(input, index, value), dim, index, value))


def index_select(input: Operand, dim: int, index: Operand, *, out: Tensor | None = None) -> Tensor:
    """A copy of the slices along `dim` whose numbers are in the vector `index`."""
    return _into(out, Tensor.index_select(_first(input, index), dim, index))


def inverse(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The inverse of a square matrix, or of each in a batch: the solution for the identity.

    A singular matrix raises `linalg.LinAlgError`.
    """
    return _into(out, Tensor.inverse(_first(input)))


def is_complex(input: Operand) -> bool:
    """False, since minigrad has no complex numbers."""
    return Tensor.is_complex(_first(input))


def is_floating_point(input: Operand) -> bool:
    """Whether the elements are floats. Only those can have gradients."""
    return Tensor.is_floating_point(_first(input))


def isclose(
    input: Operand,
    other: Operand,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    equal_nan: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Whether each element is within `atol + rtol * abs(other)` of `other`.

    Two NaNs count as close only with `equal_nan`. For one answer, use `allclose`.
    """
    return _into(out, Tensor.isclose(_first(input, other), other, rtol, atol, equal_nan))


def isfinite(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is neither an infinity nor NaN."""
    return _into(out, Tensor.isfinite(_first(input)))


def isinf(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is an infinity, of either sign."""
    return _into(out, Tensor.isinf(_first(input)))


def isnan(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is NaN."""
    return _into(out, Tensor.isnan(_first(input)))


def kron(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The Kronecker product: a block for each element, which holds `other` scaled by it."""
    return _into(out, Tensor.kron(_first(input, other), other))


def kthvalue(input: Operand, k: int, dim: int = -1, keepdim: bool = False) -> Selection:
    """The `(values, indices)` of the `k`th smallest element along `dim`, counting from 1.

    With `keepdim`, that dimension stays, with size 1.
    """
    return Tensor.kthvalue(_first(input), k, dim, keepdim)


def le(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input <= other`, as a boolean for each element, with broadcasting."""
    return _into(out, Tensor.le(_first(input, other), other))


def lerp(input: Operand, end: Operand, weight: Operand, *, out: Tensor | None = None) -> Tensor:
    """Linear interpolation from `input` to `end`: `input + weight * (end - input)`."""
    return _into(out, Tensor.lerp(_first(input, end, weight), end, weight))


def less(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input < other`, as a boolean for each element, with broadcasting."""
    return _into(out, Tensor.lt(_first(input, other), other))


def less_equal(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input <= other`, as a boolean for each element, with broadcasting."""
    return _into(out, Tensor.le(_first(input, other), other))


def log(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm of each element. 0 gives -inf, and a negative element NaN."""
    return _into(out, Tensor.log(_first(input)))


def log10(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 10 of each element, so that 1000 gives 3."""
    return _into(out, Tensor.log10(_first(input)))


def log1p(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`log(1 + input)`, computed so that it stays accurate for elements near 0."""
    return _into(out, Tensor.log1p(_first(input)))


def log2(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 2 of each element, so that 8 gives 3."""
    return _into(out, Tensor.log2(_first(input)))


@_numpy_spelling
def log_softmax(
    input: Operand, dim: int, dtype: DType | None = None, *, out: Tensor | None = None
) -> Tensor:
    """`log(softmax(input))` along `dim`, computed so that small probabilities do not underflow.

    The scores are first converted to `dtype`, if given.
    """
    return _into(out, Tensor.log_softmax(_first(input), dim, dtype))


def logaddexp(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow. It adds log-probabilities."""
    return _into(out, Tensor.logaddexp(_first(input, other), other))


def logdet(input: Operand, *, out: Tensor | None = None) -> Any:
    """The logarithm of the determinant. It is NaN if the determinant is negative."""
    return _into(out, Tensor.logdet(_first(input)))


def logical_and(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """True where both `input` and `other` are true, which for a number means not 0."""
    return _into(out, Tensor.logical_and(_first(input, other), other))


def logical_not(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is 0 or False."""
    return _into(out, Tensor.logical_not(_first(input)))


def logical_or(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """True where `input` or `other` is true, which for a number means not 0."""
    return _into(out, Tensor.logical_or(_first(input, other), other))


def logical_xor(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """True where just one of `input` and `other` is true, which for a number means not 0."""
    return _into(out, Tensor.logical_xor(_first(input, other), other))


def logit(input: Operand, eps: float | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first clamped to [eps, 1 - eps]."""
    return _into(out, Tensor.logit(_first(input), eps))


@_numpy_spelling
def logsumexp(
    input: Operand, dim: Dims, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """`log(sum(exp(input)))` along `dim`, computed without overflow.

    With `keepdim`, the reduced dimensions stay, with size 1.
    """
    return _into(out, Tensor.logsumexp(_first(input), dim, keepdim))


def lt(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input < other`, as a boolean for each element, with broadcasting."""
    return _into(out, Tensor.lt(_first(input, other), other))


def masked_fill(
    input: Operand, mask: Operand, value: Operand, *, out: Tensor | None = None
) -> Tensor:
    """A copy with `value` wherever the boolean `mask` is True. The mask is broadcast."""
    return _into(out, Tensor.masked_fill(_first(input, mask, value), mask, value))


def masked_scatter(
    input: Operand, mask: Operand, source: Operand, *, out: Tensor | None = None
) -> Tensor:
    """A copy with the elements of `source`, in order, at the places where `mask` is True."""
    return _into(out, Tensor.masked_scatter(_first(input, mask, source), mask, source))


def masked_select(input: Operand, mask: Operand, *, out: Tensor | None = None) -> Tensor:
    """A vector of the elements where `mask` is True. The two are broadcast together."""
    return _into(out, Tensor.masked_select(_first(input, mask), mask))


def matmul(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The matrix product, `input @ other`: the shapes (n, m) and (m, p) give (n, p).

    Dimensions before the last two are a batch, and are broadcast. A vector acts as a row on the
    left, and as a column on the right.
    """
    return _into(out, Tensor.matmul(_first(input, other), other))


def matrix_power(input: Operand, n: int, *, out: Tensor | None = None) -> Tensor:
    """A square matrix raised to the integer power `n`, which may be 0 or negative."""
    return _into(out, Tensor.matrix_power(_first(input), n))


@_numpy_spelling
def max(
    input: Operand,
    other: Any = None,
    keepdim: bool = False,
    *,
    dim: Any = None,
    out: Tensor | None = None,
) -> Any:
    """The largest element.

    Given a dimension `dim`, it returns the pair `(values, indices)` of the largest along that,
    and only those elements get a gradient. With `keepdim`, that dimension stays, with size 1.
    Given a tensor `other`, it is `maximum`.
    """
    return _into(out, Tensor.max(_first(input, other), other, keepdim, dim=dim))


def maximum(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The larger of each element and its counterpart in `other`, with broadcasting.

    A NaN wins. In a tie, each side gets half of the gradient.
    """
    return _into(out, Tensor.maximum(_first(input, other), other))


@_numpy_spelling
def mean(
    input: Operand,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The mean of all elements, or the means along `dim`, which is one dimension or several.

    With `keepdim`, the reduced dimensions stay, with size 1. The elements are first converted
    to `dtype`, if given.
    """
    return _into(out, Tensor.mean(_first(input), dim, keepdim, dtype=dtype))


@_numpy_spelling
def median(
    input: Operand, dim: int | None = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Any:
    """The median of all elements or, with `dim`, the `(values, indices)` of those along it.

    Of two middle elements it takes the lower. If any element is NaN, so is the median. With
    `keepdim`, that dimension stays, with size 1.
    """
    return _into(out, Tensor.median(_first(input), dim, keepdim))


@_numpy_spelling
def min(
    input: Operand,
    other: Any = None,
    keepdim: bool = False,
    *,
    dim: Any = None,
    out: Tensor | None = None,
) -> Any:
    """The smallest element.

    Given a dimension `dim`, it returns the pair `(values, indices)` of the smallest along that,
    and only those elements get a gradient. With `keepdim`, that dimension stays, with size 1.
    Given a tensor `other`, it is `minimum`.
    """
    return _into(out, Tensor.min(_first(input, other), other, keepdim, dim=dim))


def minimum(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The smaller of each element and its counterpart in `other`, with broadcasting.

    A NaN wins. In a tie, each side gets half of the gradient.
    """
    return _into(out, Tensor.minimum(_first(input, other), other))


def mm(input: Operand, mat2: Operand, *, out: Tensor | None = None) -> Tensor:
    """The matrix product of `input`, of shape (n, m), and `mat2`, of shape (m, p)."""
    return _into(out, Tensor.mm(_first(input, mat2), mat2))


def mode(input: Operand, dim: int = -1, keepdim: bool = False) -> Selection:
    """The most frequent value along `dim` and its last index, as `(values, indices)`.

    A tie goes to the smallest value. With `keepdim`, that dimension stays, with size 1.
    """
    return Tensor.mode(_first(input), dim, keepdim)


def moveaxis(
    input: Operand, source: Dims, destination: Dims, *, out: Tensor | None = None
) -> Tensor:
    """A view with the dimensions `source` moved to `destination`, and the others in order."""
    return _into(out, Tensor.movedim(_first(input), source, destination))


def movedim(
    input: Operand, source: Dims, destination: Dims, *, out: Tensor | None = None
) -> Tensor:
    """A view with the dimensions `source` moved to `destination`, and the others in order."""
    return _into(out, Tensor.movedim(_first(input), source, destination))


def mul(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * other`, element by element, with broadcasting. The matrix product is `matmul`."""
    return _into(out, Tensor.mul(_first(input, other), other))


def multinomial(
    input: Operand,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Any = None,
    out: Tensor | None = None,
) -> Tensor:
    """Draw `num_samples` indices, each as likely as its weight, from each row of weights.

    The weights need not add up to 1. Only with `replacement` can an index be drawn twice. A
    `generator` takes the place of the default one.
    """
    return _into(
        out, Tensor.multinomial(_first(input), num_samples, replacement, generator=generator)
    )


def multiply(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * other`, element by element, with broadcasting. The matrix product is `matmul`."""
    return _into(out, Tensor.mul(_first(input, other), other))


def mv(input: Operand, vec: Operand, *, out: Tensor | None = None) -> Tensor:
    """The product of a matrix of shape (n, m) and the vector `vec` of m, which is one of n."""
    return _into(out, Tensor.mv(_first(input, vec), vec))


def nan_to_num(
    input: Operand,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """A copy in which every element is finite.

    A NaN becomes `nan`, infinity `posinf`, and -infinity `neginf`. The last two default to the
    largest and the smallest number of the dtype.
    """
    return _into(out, Tensor.nan_to_num(_first(input), nan, posinf, neginf))


def nanmean(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The mean of the elements that are not NaN: of all of them, or along `dim`.

    With `keepdim`, the reduced dimensions stay, with size 1.
    """
    return _into(out, Tensor.nanmean(_first(input), dim, keepdim))


def nansum(
    input: Operand, dim: Dims = None, keepdim: bool = False, *, out: Tensor | None = None
) -> Tensor:
    """The sum of all elements, or the sums along `dim`, with each NaN taken as 0.

    With `keepdim`, the reduced dimensions stay, with size 1.
    """
    return _into(out, Tensor.nansum(_first(input), dim, keepdim))


def narrow(
    input: Operand, dim: int, start: int, length: int, *, out: Tensor | None = None
) -> Tensor:
    """A view of `length` elements along `dim`, from `start` on."""
    return _into(out, Tensor.narrow(_first(input), dim, start, length))


def ne(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input != other`, as a boolean for each element. A NaN differs even from itself."""
    return _into(out, Tensor.ne(_first(input, other), other))


def neg(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`-input`: each element with its sign reversed."""
    return _into(out, Tensor.neg(_first(input)))


def negative(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`-input`: each element with its sign reversed."""
    return _into(out, Tensor.neg(_first(input)))


def nonzero(input: Operand, *, as_tuple: bool = False, out: Tensor | None = None) -> Any:
    """The indices of the elements that are not zero, as a matrix with a row for each.

    With `as_tuple`, the result is one vector for each dimension, which can be used as an index.
    """
    return _into(out, Tensor.nonzero(_first(input), as_tuple=as_tuple))


@_numpy_spelling
def norm(
    input: Operand,
    p: float | str | None = 2,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: DType | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """The vector norm `sum(abs(input) ** p) ** (1 / p)`, of all elements or along `dim`.

    `p` may be inf or -inf, for the largest or smallest absolute value, or 0, which counts the
    elements that are not zero. "fro" means 2. With `keepdim`, the reduced dimensions stay, with
    size 1. The elements are first converted to `dtype`, if given.
    """
    return _into(out, Tensor.norm(_first(input), p, dim, keepdim, dtype))


def not_equal(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input != other`, as a boolean for each element. A NaN differs even from itself."""
    return _into(out, Tensor.ne(_first(input, other), other))


def numel(input: Operand) -> int:
    """The number of elements, which is the product of the sizes."""
    return Tensor.numel(_first(input))


def outer(input: Operand, vec2: Operand, *, out: Tensor | None = None) -> Tensor:
    """The outer product of two vectors: `result[i, j] = input[i] * vec2[j]`."""
    return _into(out, Tensor.outer(_first(input, vec2), vec2))


def permute(input: Operand, *order: Any, dims: Any = None, out: Tensor | None = None) -> Tensor:
    """A view with the dimensions in another `order`: dimension `i` is the old `order[i]`.

    Give them one by one, or as a tuple, which may be named `dims`.
    """
    return _into(out, Tensor.permute(_first(input), *order, dims=dims))


def pow(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input ** exponent`: each element raised to one power, or to its own from a tensor."""
    return _into(out, Tensor.pow(_first(input, exponent), exponent))


@_numpy_spelling
def prod(
    input: Operand,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The product of all elements, or the products along the single dimension `dim`.

    With `keepdim`, that dimension stays, with size 1. The elements are first converted to
    `dtype`, if given.
    """
    return _into(out, Tensor.prod(_first(input), dim, keepdim, dtype=dtype))


def quantile(
    input: Operand,
    q: Operand,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    out: Tensor | None = None,
) -> Tensor:
    """The value below which the fraction `q` of the elements lie: of all, or along `dim`.

    If `q` has several fractions, they make the first dimension of the result. Between two
    elements, `interpolation` is "linear", "lower", "higher", "nearest" or "midpoint". With
    `keepdim`, that dimension stays, with size 1.
    """
    return _into(
        out, Tensor.quantile(_first(input, q), q, dim, keepdim, interpolation=interpolation)
    )


def rad2deg(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Convert angles from radians to degrees."""
    return _into(out, Tensor.rad2deg(_first(input)))


def ravel(
    input: Operand, start_dim: int = 0, end_dim: int = -1, *, out: Tensor | None = None
) -> Tensor:
    """Merge the dimensions from `start_dim` to `end_dim`, inclusive, into one.

    By default the result is a vector. `flatten(1)` keeps the batch, as a linear layer needs.
    """
    return _into(out, Tensor.flatten(_first(input), start_dim, end_dim))


def reciprocal(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`1 / input` for each element. Integers give floats, and 0 gives infinity."""
    return _into(out, Tensor.reciprocal(_first(input)))


def relu(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`max(input, 0)`: each negative element becomes 0, and passes no gradient."""
    return _into(out, Tensor.relu(_first(input)))


def remainder(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input % other` for each element. The result has the sign of `other`, as in Python."""
    return _into(out, Tensor.remainder(_first(input, other), other))


@_numpy_spelling
def repeat_interleave(
    input: Operand,
    repeats: Any,
    dim: int | None = None,
    *,
    output_size: int | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Repeat each element, or each slice along `dim`, so that its copies are adjacent.

    `repeats` is one count, or a vector with a count for each. `output_size` is ignored.
    """
    return _into(
        out, Tensor.repeat_interleave(_first(input), repeats, dim, output_size=output_size)
    )


def reshape(input: Operand, *sizes: Any, shape: Any = None, out: Tensor | None = None) -> Tensor:
    """The same elements, in the same order, in another shape.

    Give the `sizes` one by one, or as a tuple, which may be named `shape`. One of them may be
    -1, to be inferred. The result is a view if the layout in memory allows it, and otherwise a
    copy.
    """
    return _into(out, Tensor.reshape(_first(input), *sizes, shape=shape))


def roll(input: Operand, shifts: Dims, dims: Dims = None, *, out: Tensor | None = None) -> Tensor:
    """Move the elements by `shifts` along `dims`. Those that fall off the end wrap around.

    Without `dims`, they move as in the flattened tensor.
    """
    return _into(out, Tensor.roll(_first(input), shifts, dims))


def rot90(
    input: Operand, k: int = 1, dims: Sequence[int] = (0, 1), *, out: Tensor | None = None
) -> Tensor:
    """A copy, rotated by `k` quarter turns from the first of `dims` towards the second."""
    return _into(out, Tensor.rot90(_first(input), k, dims))


def round(input: Operand, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Each element, rounded to this many `decimals`. A tie goes to the even neighbour."""
    return _into(out, Tensor.round(_first(input), decimals=decimals))


def rsqrt(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`1 / sqrt(input)`, the reciprocal of each element's square root."""
    return _into(out, Tensor.rsqrt(_first(input)))


def scatter(
    input: Operand,
    dim: int,
    index: Operand,
    src: Any = None,
    *,
    value: Any = None,
    out: Tensor | None = None,
) -> Tensor:
    """A copy with `src`, or one `value`, at the places that `gather(dim, index)` would read.

    For `dim=1`, that is `result[i, index[i, j]] = src[i, j]`.
    """
    return _into(out, Tensor.scatter(_first(input, index), dim, index, src, value=value))


def scatter_add(
    input: Operand, dim: int, index: Operand, src: Operand, *, out: Tensor | None = None
) -> Tensor:
    """A copy with `src` added at the places that `gather(dim, index)` would read.

    An index that is repeated counts every time.
    """
    return _into(out, Tensor.scatter_add(_first(input, index, src), dim, index, src))


def select(input: Operand, dim: int, index: int, *, out: Tensor | None = None) -> Tensor:
    """A view of the slice at `index` along `dim`, without that dimension."""
    return _into(out, Tensor.select(_first(input), dim, index))


def sigmoid(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`1 / (1 + exp(-input))`, which squashes each element into the range from 0 to 1.

    It turns a score, or logit, into a probability.
    """
    return _into(out, Tensor.sigmoid(_first(input)))


def sign(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """-1 for each negative element, 1 for each positive one, and 0 for a zero."""
    return _into(out, Tensor.sign(_first(input)))


def sin(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The sine of each element, which is an angle in radians."""
    return _into(out, Tensor.sin(_first(input)))


def sinh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic sine of each element: `(exp(input) - exp(-input)) / 2`."""
    return _into(out, Tensor.sinh(_first(input)))


def slogdet(input: Operand) -> Determinant:
    """The pair `(sign, logabsdet)` of a square matrix's determinant, which cannot overflow."""
    return Tensor.slogdet(_first(input))


@_numpy_spelling
def softmax(
    input: Operand, dim: int, dtype: DType | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Turn scores into probabilities that add up to 1 along `dim`.

    They are `exp(input) / sum(exp(input))`. For scores of shape (batch, classes), `dim` is 1.
    The scores are first converted to `dtype`, if given. `cross_entropy` takes the scores
    themselves, and not their softmax. This runs as two ops: `log_softmax`, and then `exp`.
    """
    return _into(out, Tensor.softmax(_first(input), dim, dtype))


@_numpy_spelling
def sort(
    input: Operand, dim: int = -1, descending: bool = False, *, stable: bool = True
) -> Selection:
    """The pair `(values, indices)`, sorted along `dim`, from the largest if `descending`.

    Equal elements keep their order, whatever `stable` says.
    """
    return Tensor.sort(_first(input), dim, descending, stable=stable)


@_numpy_spelling
def split(
    input: Operand, split_size_or_sections: Any = None, dim: int = 0, *, split_size: Any = None
) -> tuple[Tensor, ...]:
    """Cut along `dim` into a tuple of views, given one size for all or a list of sizes.

    With one size, the last part may be smaller. PyTorch's function calls that argument
    `split_size_or_sections` and its method `split_size`, and both work here.
    """
    return Tensor.split(_first(input), split_size_or_sections, dim, split_size=split_size)


def sqrt(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The square root of each element. A negative one gives NaN."""
    return _into(out, Tensor.sqrt(_first(input)))


def square(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * input`: each element times itself."""
    return _into(out, Tensor.square(_first(input)))


@_numpy_spelling
def squeeze(input: Operand, dim: Dims = None, *, out: Tensor | None = None) -> Tensor:
    """A view without the dimensions of size 1: all of them, or only those in `dim`.

    Name the dimension if a batch may hold a single example, or that one goes too.
    """
    return _into(out, Tensor.squeeze(_first(input), dim))


@_numpy_spelling
def std(
    input: Operand,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The standard deviation of all elements, or those along `dim`: the square root of `var`.

    The sum of squares is divided by the count minus `correction`. That is 1 by default, and 0
    with `unbiased=False`. With `keepdim`, the reduced dimensions stay, with size 1.
    """
    return _into(out, Tensor.std(_first(input), dim, unbiased, keepdim, correction=correction))


def sub(input: Operand, other: Operand, alpha: Any = None, *, out: Tensor | None = None) -> Tensor:
    """`input - alpha * other`, element by element, with broadcasting. `alpha` is 1 if left out."""
    return _into(out, Tensor.sub(_first(input, other), other, alpha))


def subtract(
    input: Operand, other: Operand, alpha: Any = None, *, out: Tensor | None = None
) -> Tensor:
    """`input - alpha * other`, element by element, with broadcasting. `alpha` is 1 if left out."""
    return _into(out, Tensor.sub(_first(input, other), other, alpha))


def sum(
    input: Operand,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    axis: Dims = None,
    keepdims: bool = False,
    out: Tensor | None = None,
) -> Tensor:
    """The sum of all elements, or the sums along `dim`, which is one dimension or several.

    The result lacks those dimensions or, with `keepdim`, has them with size 1. The elements are
    first converted to `dtype`, if given, and otherwise integers and booleans add up as int64.
    `axis` and `keepdims` are NumPy's names for `dim` and `keepdim`.
    """
    return _into(
        out, Tensor.sum(_first(input), dim, keepdim, dtype=dtype, axis=axis, keepdims=keepdims)
    )


def swapaxes(input: Operand, dim0: int, dim1: int, *, out: Tensor | None = None) -> Tensor:
    """A view with the dimensions `dim0` and `dim1` swapped."""
    return _into(out, Tensor.transpose(_first(input), dim0, dim1))


def swapdims(input: Operand, dim0: int, dim1: int, *, out: Tensor | None = None) -> Tensor:
    """A view with the dimensions `dim0` and `dim1` swapped."""
    return _into(out, Tensor.transpose(_first(input), dim0, dim1))


def t(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """A view of the transpose of a matrix. A vector or a number stays as it is."""
    return _into(out, Tensor.t(_first(input)))


def take(input: Operand, index: Operand, *, out: Tensor | None = None) -> Tensor:
    """The elements at `index` in the flattened tensor, in the shape of `index`."""
    return _into(out, Tensor.take(_first(input, index), index))


def take_along_dim(
    input: Operand, indices: Operand, dim: int | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Pick the elements at `indices` along `dim`, as `gather` does, but with broadcasting.

    Without `dim`, the indices count through the flattened tensor.
    """
    return _into(out, Tensor.take_along_dim(_first(input, indices), indices, dim))


def tan(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The tangent of each element, which is an angle in radians."""
    return _into(out, Tensor.tan(_first(input)))


def tanh(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic tangent, which squashes each element into the range from -1 to 1.

    Far from 0 it is nearly flat, so little gradient passes there.
    """
    return _into(out, Tensor.tanh(_first(input)))


def tensor_split(input: Operand, indices_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along `dim` into views.

    `indices_or_sections` is a list of the places to cut at, or a number of nearly equal parts.
    """
    return Tensor.tensor_split(_first(input), indices_or_sections, dim)


def tile(input: Operand, *repeats: Any, dims: Any = None, out: Tensor | None = None) -> Tensor:
    """A copy that is tiled along the last dimensions, as many times as `repeats` says for each.

    Give the counts one by one, or as a tuple, which may be named `dims`.
    """
    return _into(out, Tensor.tile(_first(input), *repeats, dims=dims))


@_numpy_spelling
def topk(
    input: Operand, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Selection:
    """The `(values, indices)` of the `k` largest elements along `dim`.

    With `largest=False` they are the smallest. They are in order, whatever `sorted` says.
    """
    return Tensor.topk(_first(input), k, dim, largest, sorted)


def trace(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """The sum of the main diagonal of a matrix."""
    return _into(out, Tensor.trace(_first(input)))


def transpose(input: Operand, dim0: int, dim1: int, *, out: Tensor | None = None) -> Tensor:
    """A view with the dimensions `dim0` and `dim1` swapped."""
    return _into(out, Tensor.transpose(_first(input), dim0, dim1))


def tril(input: Operand, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """The lower triangle of each matrix, up to `diagonal`, with zeros above it.

    0 is the main diagonal, and positive ones lie above that.
    """
    return _into(out, Tensor.tril(_first(input), diagonal))


def triu(input: Operand, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """The upper triangle of each matrix, from `diagonal` on, with zeros below it.

    0 is the main diagonal, and positive ones lie above that.
    """
    return _into(out, Tensor.triu(_first(input), diagonal))


def true_divide(
    input: Operand, other: Operand, *, rounding_mode: str | None = None, out: Tensor | None = None
) -> Tensor:
    """`input / other`, element by element, with broadcasting. Integers give floats.

    With `rounding_mode="floor"` the quotient is rounded down, and with "trunc" towards 0.
    """
    return _into(out, Tensor.div(_first(input, other), other, rounding_mode=rounding_mode))


def trunc(input: Operand, *, out: Tensor | None = None) -> Tensor:
    """Each element, rounded towards 0 to a whole number. The dtype stays the same."""
    return _into(out, Tensor.trunc(_first(input)))


@_numpy_spelling
def unbind(input: Operand, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`, without that dimension."""
    return Tensor.unbind(_first(input), dim)


def unflatten(
    input: Operand, dim: int, sizes: Sequence[int], *, out: Tensor | None = None
) -> Tensor:
    """Split the dimension `dim` into dimensions of these `sizes`, of which one may be -1."""
    return _into(out, Tensor.unflatten(_first(input), dim, sizes))


def unique(
    input: Operand,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
    *,
    out: Tensor | None = None,
) -> Any:
    """The distinct values, or slices along `dim`, in order whatever `sorted` says.

    `return_inverse` adds each element's index among them, and `return_counts` how often each
    occurs. They have no gradient.
    """
    return _into(out, Tensor.unique(_first(input), sorted, return_inverse, return_counts, dim))


@_numpy_spelling
def unsqueeze(input: Operand, dim: int, *, out: Tensor | None = None) -> Tensor:
    """A view with a new dimension of size 1 at the position `dim`."""
    return _into(out, Tensor.unsqueeze(_first(input), dim))


@_numpy_spelling
def var(
    input: Operand,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The variance of all elements, or the variances along `dim`.

    The sum of squares is divided by the count minus `correction`. That is 1 by default, and 0
    with `unbiased=False`. With `keepdim`, the reduced dimensions stay, with size 1.
    """
    return _into(out, Tensor.var(_first(input), dim, unbiased, keepdim, correction=correction))


def xlogy(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * log(other)`, which is taken to be 0 wherever `input` is 0."""
    return _into(out, Tensor.xlogy(_first(input, other), other))


OF_METHODS = _published({name: globals()[name] for name in __all__})
