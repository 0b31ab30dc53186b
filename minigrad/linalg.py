"""Linear algebra, as `torch.linalg` spells it."""

import math
from typing import Any, NamedTuple

import numpy as np

from .api import Operand, ShapeError, Tensor, apply, as_operand
from .api.call_marks import marked_among
from .api.dims import Dims, axes_of, axis_of, sizes_of
from .api.of_methods import OF_METHODS
from .ops import linalg as ops
from .ops.linalg import LinAlgError

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "eigh", "eigvalsh", "inv", "lstsq", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "norm", "pinv", "qr", "slogdet", "solve",
    "solve_triangular", "svd", "svdvals", "vector_norm",
]  # fmt: skip

inv, det, slogdet = OF_METHODS["inverse"], OF_METHODS["det"], OF_METHODS["slogdet"]
matmul, matrix_power = OF_METHODS["matmul"], OF_METHODS["matrix_power"]


def vector_norm(
    x: Operand, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    return as_operand(x).norm(ord, dim, keepdim, dtype)


def norm(
    A: Operand, ord: Any = None, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """A vector norm along one dimension, or a matrix norm along two."""
    x = as_operand(A).to(dtype)
    axes = axes_of(dim, x.ndim)
    if ord in (None, "fro") or len(axes) < 2:
        return x.norm(ord, dim, keepdim)
    if len(axes) > 2 or ord not in ("nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise ValueError(
            f"a matrix norm takes two dimensions and the order 'fro', 'nuc', 1, 2 or inf, or one "
            f"of their negatives, not {len(axes)} and {ord!r}"
        )
    rows, columns = axes if dim is None else [axis_of(d, x.ndim) for d in sizes_of((dim,))]
    if ord in ("nuc", 2, -2):
        return as_operand(np.linalg.norm(_values(x), ord, (rows, columns), keepdim))
    sums = x.norm(1, rows if abs(ord) == 1 else columns, True)
    return sums.amax(axes, keepdim) if ord > 0 else sums.amin(axes, keepdim)


def matrix_norm(
    A: Operand, ord: Any = "fro", dim: Dims = (-2, -1), keepdim: bool = False
) -> Tensor:
    return norm(A, ord, dim, keepdim)


def cross(input: Operand, other: Operand, *, dim: int = -1) -> Tensor:
    return as_operand(input).cross(other, dim)


def solve(A: Operand, B: Operand, *, left: bool = True) -> Tensor:
    """`X` such that A @ X = B or, if not `left`, X @ A = B. `B` holds vectors or matrices."""
    a, b = as_operand(A), as_operand(B)
    a._identity("solve")
    if not left:
        return solve(a.mT, b.mT).mT.clone()
    vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    if b.ndim == 0 or b.size(-1 if vectors else -2) != a.size(-1):
        raise ShapeError(f"a right side of shape {b.shape} does not fit a {a.shape} matrix")
    return apply(ops.solve, a, b[..., None])[..., 0].clone() if vectors else apply(ops.solve, a, b)


def solve_triangular(A: Operand, B: Operand, *, upper: bool, left: bool = True) -> Tensor:
    a, b = as_operand(A), as_operand(B)
    return solve(a.triu() if upper else a.tril(), b[(None,) * (a.ndim - b.ndim)], left=left)


def cholesky(A: Operand, *, upper: bool = False) -> Tensor:
    """The lower triangle `L` for which L @ L.T is the symmetric matrix `A`."""
    a = as_operand(A)
    a._identity("cholesky")
    half = a.detach().mT if upper else a.detach()
    change = (
        a - a.detach()
    )  # Nothing, but it gives each half of `A` an equal share of the gradient.
    root = apply(ops.cholesky, half + (change + change.mT) / 2)
    return root.mT.clone() if upper else root


# The rest have no gradient, and refuse a matrix that needs one.


class Eigh(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class Fit(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _values(A: Operand) -> Any:
    x = as_operand(A)
    if x.requires_grad:
        x.numpy()  # Which refuses, if the gradient is being recorded.
    return x._array


def eigh(A: Operand, UPLO: Any = "L") -> Eigh:
    return Eigh(*map(as_operand, np.linalg.eigh(_values(A), UPLO)))


def eigvalsh(A: Operand, UPLO: Any = "L") -> Tensor:
    return as_operand(np.linalg.eigvalsh(_values(A), UPLO))


def svd(A: Operand, full_matrices: bool = True) -> SVD:
    return SVD(*map(as_operand, np.linalg.svd(_values(A), full_matrices)))


def svdvals(A: Operand) -> Tensor:
    return as_operand(np.linalg.svdvals(_values(A)))


def qr(A: Operand, mode: Any = "reduced") -> QR:
    if mode not in ("reduced", "complete"):
        raise ValueError(f"mode is 'reduced' or 'complete', not {mode!r}")
    return QR(*map(as_operand, np.linalg.qr(_values(A), mode)))


def matrix_rank(A: Operand) -> Tensor:
    return as_operand(np.linalg.matrix_rank(as_operand(A)._array))


def pinv(A: Operand, *, rtol: Any = None) -> Tensor:
    return as_operand(np.linalg.pinv(_values(A), rtol=rtol))


def lstsq(A: Operand, B: Operand, rcond: float | None = None) -> Fit:
    """The least-squares fit. As on PyTorch's CPU, the residuals and singular values are empty."""
    a, b = as_operand(A), as_operand(B)
    vectors, nothing = b.ndim < a.ndim and b.shape == a.shape[:-1], a.new_zeros(0)
    solution = pinv(a, rtol=rcond) @ (b[..., None] if vectors else b)
    return Fit(solution[..., 0].clone() if vectors else solution, nothing, matrix_rank(a), nothing)


globals().update(marked_among(globals(), "linalg"))
pinverse = pinv  # Its name in `minigrad` itself.
