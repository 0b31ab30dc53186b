"""Matrix products. Each is also a method of Tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..ops import products as ops
from .record import Operand, ShapeError, apply, as_operand
from .views import alone

if TYPE_CHECKING:
    from .tensor import Tensor


def matmul(input: Operand, other: Operand) -> Tensor:
    """The op multiplies matrices, or stacks of them. A vector becomes a row or a column first."""
    a, b = as_operand(input), as_operand(other)
    if a.ndim == b.ndim == 2:
        return apply(ops.matmul, a, b)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ShapeError(f"matmul cannot take shape {a.shape} and {b.shape}: {ops.matmul.hint}.")
    if b.ndim > 2:
        product = apply(ops.matmul, a if a.ndim > 1 else a[None], b)
        return product if a.ndim > 1 else alone(product.squeeze(-2))
    # One large product is quicker than a stack of small ones, and so is its gradient.
    rows = a.flatten(0, -2) if a.ndim > 1 else a[None]
    product = apply(ops.matmul, rows, b if b.ndim == 2 else b[:, None])
    return alone(product.reshape(a.shape[:-1] + b.shape[1:]))


def linear(input: Operand, weight: Operand, bias: Operand | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    x, weight = as_operand(input), as_operand(weight)
    if weight._array.ndim != 2 or not x._array.ndim:
        return matmul(x, weight.T) if bias is None else matmul(x, weight.T) + bias
    if x._array.ndim == 2:
        return apply(ops.linear, x, weight, 0 if bias is None else bias)
    rows = linear(x.flatten(0, -2) if x.ndim > 1 else x[None], weight, bias)
    return alone(rows.reshape(*x.shape[:-1], weight.shape[0]))


def contract(a: Operand, of_a: str, b: Operand, of_b: str, of_out: str) -> Tensor:
    """Multiply, and sum over the lettered dimensions that the result lacks."""
    return apply(ops.contract, a, b, of_a=of_a, of_b=of_b, of_out=of_out)


def _with_dimensions(name: str, a: Operand, b: Operand, *ndims: int) -> tuple[Tensor, Tensor]:
    a, b = as_operand(a), as_operand(b)
    if (a.ndim, b.ndim) != ndims:
        raise ShapeError(
            f"{name} takes tensors with {ndims[0]} and {ndims[1]} dimensions, not shape "
            f"{a.shape} and {b.shape}. matmul takes any."
        )
    return a, b


def addmm(
    input: Operand, mat1: Operand, mat2: Operand, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    product = mm(mat1, mat2) * alpha
    return product + as_operand(input) * beta if beta else product


def mm(input: Operand, mat2: Operand) -> Tensor:
    return matmul(*_with_dimensions("mm", input, mat2, 2, 2))


def bmm(input: Operand, mat2: Operand) -> Tensor:
    return matmul(*_with_dimensions("bmm", input, mat2, 3, 3))


def mv(input: Operand, vec: Operand) -> Tensor:
    return matmul(*_with_dimensions("mv", input, vec, 2, 1))


def dot(input: Operand, tensor: Operand) -> Tensor:
    return matmul(*_with_dimensions("dot", input, tensor, 1, 1))


def outer(input: Operand, vec2: Operand) -> Tensor:
    column, row = _with_dimensions("outer", input, vec2, 1, 1)
    return column[:, None] * row
