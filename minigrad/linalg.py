"""Linear algebra, spelled as in `torch.linalg`. Dimensions before the last two are a batch."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .api import Operand, ShapeError, Tensor, apply, as_operand
from .api.call_marks import marked_among
from .api.dims import Dims, axes_of, axis_of, sizes_of
from .api.of_methods import det, matmul, matrix_power, slogdet
from .api.of_methods import inverse as inv
from .api.rule_docs import with_rule
from .core.extension import array_of
from .ops import linalg as ops
from .ops.linalg import LinAlgError

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "eigh", "eigvalsh", "inv", "lstsq", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "norm", "pinv", "qr", "slogdet", "solve",
    "solve_triangular", "svd", "svdvals", "vector_norm",
]  # fmt: skip


def vector_norm(
    x: Operand, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)`, over the dimensions `dim` or, by default, all elements.

    With `keepdim`, the reduced dimensions stay, with size 1. The elements are first converted to
    `dtype`, if given.

    >>> minigrad.linalg.vector_norm(minigrad.tensor([[3.0, 4.0], [0.0, 1.0]]), dim=1)
    tensor([5., 1.])
    """
    return as_operand(x).norm(ord, dim, keepdim, dtype)


def norm(
    A: Operand, ord: Any = None, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """A vector norm of `A` if `dim` is one dimension, or a matrix norm if it is two.

    By default it is the 2-norm of all elements. A matrix norm's `ord` is "fro", "nuc", 1, 2, inf or
    the negative of one of these numbers. "nuc", 2 and -2 have no gradient. With `keepdim`, the
    reduced dimensions stay, with size 1. The elements are first converted to `dtype`, if given.

    >>> minigrad.linalg.norm(minigrad.tensor([3.0, 4.0]))
    tensor(5.)
    """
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
        return as_operand(np.linalg.norm(_array_without_gradient(x), ord, (rows, columns), keepdim))
    sums = x.norm(1, rows if abs(ord) == 1 else columns, True)
    return sums.amax(axes, keepdim) if ord > 0 else sums.amin(axes, keepdim)


def matrix_norm(
    A: Operand, ord: Any = "fro", dim: Dims = (-2, -1), keepdim: bool = False
) -> Tensor:
    """The norm of each matrix of `A`, whose rows and columns are the two dimensions `dim`.

    By default it is the Frobenius norm: see `norm` for the other values of `ord`. With `keepdim`,
    the reduced dimensions stay, with size 1.
    """
    return norm(A, ord, dim, keepdim)


def cross(input: Operand, other: Operand, *, dim: int = -1) -> Tensor:
    """The cross product of `input` and `other`, whose vectors of length 3 lie along `dim`."""
    return as_operand(input).cross(other, dim)


def _check_square(name: str, a: Tensor) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ShapeError(f"{name} takes square matrices, not shape {a.shape}")


@with_rule(ops.solve)
def solve(A: Operand, B: Operand, *, left: bool = True) -> Tensor:
    """`X` such that `A @ X = B` or, if not `left`, `X @ A = B`.

    `A` is (..., n, n), and `B` holds vectors (..., n) or matrices (..., n, k). This is quicker and
    more accurate than a product with the inverse. A singular `A` raises LinAlgError.

    >>> A = minigrad.tensor([[2.0, 0.0], [1.0, 1.0]])
    >>> minigrad.linalg.solve(A, minigrad.tensor([4.0, 5.0]))
    tensor([2., 3.])
    """
    a, b = as_operand(A), as_operand(B)
    _check_square("solve", a)
    if not left:
        return solve(a.mT, b.mT).mT.clone()
    vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    if b.ndim == 0 or b.size(-1 if vectors else -2) != a.size(-1):
        raise ShapeError(f"a right side of shape {b.shape} does not fit a {a.shape} matrix")
    if vectors:
        return apply(ops.solve, a, b[..., None])[..., 0].clone()
    return apply(ops.solve, a, b)


def solve_triangular(A: Operand, B: Operand, *, upper: bool, left: bool = True) -> Tensor:
    """Solve `A @ X = B` or, if not `left`, `X @ A = B`, where `A` is a triangle.

    Only the `upper` triangle of `A` is read, or else the lower one.
    """
    a, b = as_operand(A), as_operand(B)
    return solve(a.triu() if upper else a.tril(), b[(None,) * (a.ndim - b.ndim)], left=left)


@with_rule(ops.cholesky)
def cholesky(A: Operand, *, upper: bool = False) -> Tensor:
    """The lower triangular `L` for which `L @ L.T` is the symmetric positive definite `A`.

    With `upper`, the result is `L.T`. Any other matrix raises LinAlgError.

    >>> minigrad.linalg.cholesky(minigrad.tensor([[4.0, 2.0], [2.0, 10.0]]))
    tensor([[2., 0.],
            [1., 3.]])
    """
    a = as_operand(A)
    _check_square("cholesky", a)
    half = a.detach().mT if upper else a.detach()
    # Adding this zero to its transpose changes no value, but makes the gradient symmetric.
    zero = a - a.detach()
    root = apply(ops.cholesky, half + (zero + zero.mT) / 2)
    return root.mT.clone() if upper else root


# The rest have no gradient, and refuse a matrix that needs one.


class Eigh(NamedTuple):
    """The result of `eigh`."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    """The result of `svd`."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class QR(NamedTuple):
    """The result of `qr`."""

    Q: Tensor
    R: Tensor


class LeastSquares(NamedTuple):
    """The result of `lstsq`."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _array_without_gradient(A: Operand) -> Any:
    x = as_operand(A)
    if x.requires_grad:
        x.numpy()  # This raises if gradients are being recorded.
    return array_of(x)


def eigh(A: Operand, UPLO: Any = "L") -> Eigh:
    """The eigenvalues of the symmetric `A`, in ascending order, and its eigenvectors, as columns.

    Only the lower triangle is read or, with `UPLO="U"`, the upper. There is no gradient.
    """
    return Eigh(*map(as_operand, np.linalg.eigh(_array_without_gradient(A), UPLO)))


def eigvalsh(A: Operand, UPLO: Any = "L") -> Tensor:
    """The eigenvalues of the symmetric `A`, in ascending order.

    Only the lower triangle is read or, with `UPLO="U"`, the upper. There is no gradient.
    """
    return as_operand(np.linalg.eigvalsh(_array_without_gradient(A), UPLO))


def svd(A: Operand, full_matrices: bool = True) -> SVD:
    """The singular value decomposition, `A = U @ diag(S) @ Vh`. There is no gradient.

    `S` is in descending order. With `full_matrices`, `U` and `Vh` are square.

    >>> U, S, Vh = minigrad.linalg.svd(minigrad.ones(5, 3), full_matrices=False)
    >>> U.shape, S.shape, Vh.shape
    ((5, 3), (3,), (3, 3))
    """
    return SVD(*map(as_operand, np.linalg.svd(_array_without_gradient(A), full_matrices)))


def svdvals(A: Operand) -> Tensor:
    """The singular values of `A`, in descending order. There is no gradient."""
    return as_operand(np.linalg.svdvals(_array_without_gradient(A)))


def qr(A: Operand, mode: Any = "reduced") -> QR:
    """`A = Q @ R`, with orthonormal columns in `Q` and an upper triangular `R`.

    `Q` is square if `mode` is "complete", and not only "reduced". There is no gradient.
    """
    if mode not in ("reduced", "complete"):
        raise ValueError(f"mode is 'reduced' or 'complete', not {mode!r}")
    return QR(*map(as_operand, np.linalg.qr(_array_without_gradient(A), mode)))


def matrix_rank(A: Operand) -> Tensor:
    """The number of singular values of `A` that are not zero, to within rounding."""
    return as_operand(np.linalg.matrix_rank(array_of(as_operand(A))))


def pinv(A: Operand, *, rtol: Any = None) -> Tensor:
    """The Moore-Penrose pseudoinverse of `A`, which need not be square. There is no gradient.

    Singular values below `rtol` times the largest count as zero.
    """
    return as_operand(np.linalg.pinv(_array_without_gradient(A), rtol=rtol))


def lstsq(A: Operand, B: Operand, rcond: float | None = None) -> LeastSquares:
    """The `X` that minimises the norm of `A @ X - B`, and the rank of `A`. There is no gradient.

    `rcond` is the `rtol` of `pinv`. As by default on PyTorch's CPU, the result's residuals and
    singular values are empty.
    """
    a, b = as_operand(A), as_operand(B)
    inverse, empty = pinv(a, rtol=rcond), a.new_zeros(0)
    vectors = b.ndim < a.ndim and b.shape == a.shape[:-1]
    solution = (inverse @ b[..., None])[..., 0].clone() if vectors else inverse @ b
    return LeastSquares(solution, empty, matrix_rank(a), empty)


globals().update(marked_among(globals(), "linalg"))
pinverse = pinv  # Its name in `minigrad` itself.
