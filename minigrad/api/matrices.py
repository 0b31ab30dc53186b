"""Products, inverses and determinants."""

from __future__ import annotations

from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from ..core.views import forget_base
from ..ops import linalg, reductions
from ..ops import products as ops
from ..ops.op import ShapeError
from .call_marks import marked
from .operands import Operand
from .rule_docs import with_rule
from .sorting import Sorting

T = TypeVar("T", bound=Sorting)


class Determinant(NamedTuple):
    """The result of `slogdet`."""

    sign: Any
    logabsdet: Any


def contract(a: T, of_a: str, b: Operand, of_b: str, of_out: str) -> T:
    """The einsum "of_a,of_b->of_out": multiply, and sum over the letters that the result lacks."""
    return a._apply(ops.contract, a, b, of_a=of_a, of_b=of_b, of_out=of_out)


class Matrices(Sorting):
    @with_rule(ops.matmul)
    def matmul(self, other: Operand) -> Self:
        """The matrix product, `self @ other`: the shapes (n, m) and (m, p) give (n, p).

        Dimensions before the last two are a batch, and are broadcast. A vector acts as a row on the
        left, and as a column on the right.

        >>> minigrad.tensor([[1, 2], [3, 4]]).matmul(minigrad.tensor([10, 1]))
        tensor([12, 34])
        >>> minigrad.zeros(8, 2, 3).matmul(minigrad.zeros(3, 5)).shape
        (8, 2, 5)
        """
        a, b = self, self._operand(other)
        if a.ndim == b.ndim == 2:
            return self._apply(ops.matmul, a, b)
        return self._matmul_of_any_shape(b)

    def _matmul_of_any_shape(self, b: Self) -> Self:
        """The op multiplies matrices, or stacks of them. A vector becomes a row or column first."""
        a = self
        if a.ndim > 1 and b.ndim > 2:
            return self._apply(ops.matmul, a, b)
        if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
            raise ShapeError(
                f"matmul cannot take shape {a.shape} and {b.shape}: {ops.matmul.hint}."
            )
        if b.ndim > 2:
            return forget_base(self._apply(ops.matmul, a[None], b).squeeze(-2))
        # One large product is quicker than a stack of small ones, and so is its gradient.
        rows = a.flatten(0, -2) if a.ndim > 1 else a[None]
        product = self._apply(ops.matmul, rows, b if b.ndim == 2 else b[:, None])
        return forget_base(product.reshape(a.shape[:-1] + b.shape[1:]))

    _matmul_of_any_shape = marked(_matmul_of_any_shape, "matmul")
    __matmul__ = matmul

    def __rmatmul__(self, other: Operand) -> Self:
        return self._operand(other) @ self

    def _checked_operand(self, name: str, other: Operand, *ndims: int) -> Self:
        """`other` as a Tensor, once this tensor and it are known to have `ndims` dimensions."""
        other = self._operand(other)
        if (self._array.ndim, other._array.ndim) != ndims:
            raise ShapeError(
                f"{name} takes tensors with {ndims[0]} and {ndims[1]} dimensions, not shape "
                f"{self.shape} and {other.shape}. matmul takes any."
            )
        return other

    def addmm(self, mat1: Operand, mat2: Operand, *, beta: float = 1, alpha: float = 1) -> Self:
        """`beta * self + alpha * (mat1 @ mat2)`, for two matrices."""
        return self._add_product(self._operand(mat1).mm(mat2), beta, alpha)

    def baddbmm(
        self, batch1: Operand, batch2: Operand, *, beta: float = 1, alpha: float = 1
    ) -> Self:
        """`beta * self + alpha * (batch1 @ batch2)`, for two batches of matrices."""
        return self._add_product(self._operand(batch1).bmm(batch2), beta, alpha)

    def _add_product(self, product: Self, beta: float, alpha: float) -> Self:
        scaled: Any = self._scaled(product, alpha)
        return scaled + self._scaled(self, beta) if beta else scaled  # type: ignore[no-any-return]

    @with_rule(ops.matmul)
    def mm(self, mat2: Operand) -> Self:
        """The matrix product of `self`, of shape (n, m), and `mat2`, of shape (m, p)."""
        return self @ self._checked_operand("mm", mat2, 2, 2)

    @with_rule(ops.matmul)
    def bmm(self, mat2: Operand) -> Self:
        """The matrix products of `self`, of shape (batch, n, m), and `mat2`, (batch, m, p)."""
        return self @ self._checked_operand("bmm", mat2, 3, 3)

    @with_rule(reductions.dot)
    def mv(self, vec: Operand) -> Self:
        """The product of a matrix of shape (n, m) and the vector `vec` of m, which is one of n."""
        return self._dot(self._checked_operand("mv", vec, 2, 1))

    @with_rule(reductions.dot)
    def dot(self, tensor: Operand) -> Self:
        """The dot product of two vectors of one length: the sum of `self * tensor`.

        >>> minigrad.tensor([1, 2, 3]).dot(minigrad.tensor([1, 10, 100]))
        tensor(321)
        """
        return self._dot(self._checked_operand("dot", tensor, 1, 1))

    def _dot(self, vector: Self) -> Self:
        if self.shape[-1] != len(vector):
            raise ShapeError(f"a vector of {len(vector)} does not fit rows of shape {self.shape}")
        return self._apply(reductions.dot, self, vector)

    def outer(self, vec2: Operand) -> Self:
        """The outer product of two vectors: `result[i, j] = self[i] * vec2[j]`."""
        row = self._checked_operand("outer", vec2, 1, 1)
        return self[:, None] * row

    ger = outer

    def cross(self, other: Operand, dim: int | None = None) -> Self:
        """The cross product with `other`, of the vectors of length 3 that lie along `dim`.

        `dim` may be left out if only one dimension has size 3.
        """
        b = self._operand(other)
        if dim is None:  # PyTorch takes the first of size 3, which may be the batch.
            if self.shape.count(3) != 1:
                raise ShapeError(f"cross needs its dim, since shape {self.shape} does not show it")
            dim = self.shape.index(3)
        if self.size(dim) != 3 or b.size(dim) != 3:
            raise ShapeError(f"cross takes vectors of 3 along {dim}, not {self.shape}, {b.shape}")
        return (self * b.roll(-1, dim) - self.roll(-1, dim) * b).roll(-1, dim)

    def kron(self, other: Operand) -> Self:
        """The Kronecker product: a block for each element, which holds `other` scaled by it."""
        b = self._operand(other)
        extra = b.ndim - self.ndim  # The one with fewer dimensions gets sizes of 1 in front.
        pairs = list(zip((1,) * extra + self.shape, (1,) * -extra + b.shape))
        blocks = self.reshape([n for size, _ in pairs for n in (size, 1)])
        inside = b.reshape([n for _, size in pairs for n in (1, size)])
        return forget_base((blocks * inside).reshape([m * n for m, n in pairs]))

    def _identity(self, name: str) -> Self:
        """The identity matrix of this one's size. Raises ShapeError unless this one is square."""
        if self.ndim < 2 or self.shape[-1] != self.shape[-2]:
            raise ShapeError(f"{name} takes square matrices, not shape {self.shape}")
        return self._adopt(np.eye(self.shape[-1], dtype=self.dtype))

    @with_rule(linalg.solve)
    def inverse(self) -> Self:
        """The inverse of a square matrix, or of each in a batch: the solution for the identity.

        A singular matrix raises `linalg.LinAlgError`.

        >>> minigrad.tensor([[2.0, 0.0], [0.0, 4.0]]).inverse()
        tensor([[0.5000, 0.0000],
                [0.0000, 0.2500]])
        """
        return self._apply(linalg.solve, self, self._identity("inverse"))

    def det(self) -> Any:
        """The determinant of a square matrix, or of each in a batch."""
        sign, size = self.slogdet()
        return sign * size.exp()

    @with_rule(linalg.log_det)
    def slogdet(self) -> Determinant:
        """The pair `(sign, logabsdet)` of a square matrix's determinant, which cannot overflow."""
        self._identity("a determinant")
        return Determinant(self._apply(linalg.det_sign, self), self._apply(linalg.log_det, self))

    def logdet(self) -> Any:
        """The logarithm of the determinant. It is NaN if the determinant is negative."""
        sign, size = self.slogdet()
        return sign.log() + size

    def matrix_power(self, n: int) -> Self:
        """A square matrix raised to the integer power `n`, which may be 0 or negative."""
        identity = self._identity("matrix_power")
        if not n:
            return identity.expand(self.shape).clone()
        result = base = self if n > 0 else self.inverse()
        # Exponentiation by squaring.
        for bit in f"{abs(n):b}"[1:]:
            result = result @ result @ base if bit == "1" else result @ result
        return result.clone() if result is self else result
