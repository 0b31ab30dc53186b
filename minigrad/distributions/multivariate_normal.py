"""The multivariate normal distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import linalg
from ..api import ShapeError, Tensor, as_operand
from ..api.random_tensors import randn
from .distribution import Distribution
from .normal import LOG_SQRT_2PI


def _matvec(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Batched matrix-vector products. With a single matrix, they are one matrix product."""
    return vectors @ matrices.T if matrices.ndim == 2 else (matrices @ vectors[..., None])[..., 0]


class MultivariateNormal(Distribution):
    """The normal distribution of vectors, with the mean `loc` of shape (..., n).

    Give one of three (..., n, n) matrices: the `covariance_matrix`, its inverse `precision_matrix`,
    or its lower triangular Cholesky factor `scale_tril`. `validate_args=False` skips the checks of
    parameters and values.
    """

    has_rsample = True
    _repr_attributes = ("loc", "scale_tril")

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Any = None,
        precision_matrix: Any = None,
        scale_tril: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        matrices = covariance_matrix, precision_matrix, scale_tril
        given = [as_operand(x) for x in matrices if x is not None]
        if len(given) != 1:
            raise ValueError("give one of covariance_matrix, precision_matrix and scale_tril")
        centre, matrix = as_operand(loc), given[0]
        if not centre.ndim or matrix.shape[-2:] != centre.shape[-1:] * 2:
            raise ShapeError(f"a loc of shape {centre.shape} does not fit a {matrix.shape} matrix")
        batch = np.broadcast_shapes(centre.shape[:-1], matrix.shape[:-2])
        super().__init__(batch, centre.shape[-1:], validate_args)
        if scale_tril is None:
            self._check(matrix.isclose(matrix.mT, atol=1e-6), matrix, "a symmetric matrix")
            matrix = linalg.cholesky(matrix if precision_matrix is None else linalg.inv(matrix))
        else:
            valid = (matrix == matrix.tril()) & (matrix.diagonal(0, -2, -1) > 0)[..., None]
            self._check(valid, matrix, "a lower triangle whose diagonal is above 0")
        self.loc, self._cholesky = centre.expand(*batch, -1), matrix

    @property
    def mean(self) -> Tensor:
        """The mean of each element of a value."""
        return self.loc

    @property
    def mode(self) -> Tensor:
        """The most likely value."""
        return self.loc

    @property
    def scale_tril(self) -> Tensor:
        """The lower triangular Cholesky factor of the covariance, (..., n, n)."""
        return self._cholesky.expand(*self.batch_shape, -1, -1)

    @property
    def covariance_matrix(self) -> Tensor:
        """The covariance of the elements of a value, (..., n, n)."""
        return self.scale_tril @ self.scale_tril.mT

    @property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance, (..., n, n)."""
        inverse: Tensor = linalg.inv(self.covariance_matrix)
        return inverse

    @property
    def variance(self) -> Tensor:
        """The variance of each element of a value."""
        return self.scale_tril.square().sum(-1)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = randn(self._extended_shape(sample_shape), dtype=self.loc.dtype)
        return self.loc + _matvec(self._cholesky, noise)

    def _log_normalizer(self) -> Tensor:
        return (self._cholesky.diagonal(0, -2, -1).log() + LOG_SQRT_2PI).sum(-1)

    def log_prob(self, value: Any) -> Tensor:
        whitened = _matvec(linalg.inv(self._cholesky), self._checked_value(value) - self.loc)
        return whitened.square().sum(-1) * -0.5 - self._log_normalizer()

    def entropy(self) -> Tensor:
        return (self._log_normalizer() + self.event_shape[0] / 2).expand(self.batch_shape)
