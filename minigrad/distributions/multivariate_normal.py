"""The bell curve in several dimensions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import linalg
from ..api import ShapeError, Tensor, as_operand
from ..api.random_tensors import randn
from .distribution import Distribution
from .normal import LOG_ROOT_TAU


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Vectors that share their matrix are the rows of one product."""
    return vectors @ matrices.T if matrices.ndim == 2 else (matrices @ vectors[..., None])[..., 0]


class MultivariateNormal(Distribution):
    """Takes one of three matrices. `scale_tril` is the covariance's Cholesky factor."""

    has_rsample = True
    _shown = ("loc", "scale_tril")

    def __init__(
        self,
        loc: Any,
        covariance_matrix: Any = None,
        precision_matrix: Any = None,
        scale_tril: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        given = [
            as_operand(x)
            for x in (covariance_matrix, precision_matrix, scale_tril)
            if x is not None
        ]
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
            holds = (matrix == matrix.tril()) & (matrix.diagonal(0, -2, -1) > 0)[..., None]
            self._check(holds, matrix, "a lower triangle whose diagonal is above 0")
        self.loc, self._root = centre.expand(*batch, -1), matrix

    mean = mode = property(lambda self: self.loc)
    scale_tril = property(lambda self: self._root.expand(*self.batch_shape, -1, -1))
    covariance_matrix = property(lambda self: self.scale_tril @ self.scale_tril.mT)
    precision_matrix = property(lambda self: linalg.inv(self.covariance_matrix))
    variance = property(lambda self: self.scale_tril.square().sum(-1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = randn(self._extended_shape(sample_shape), dtype=self.loc.dtype)
        return self.loc + _times(self._root, noise)

    def _log_volume(self) -> Tensor:
        return (self._root.diagonal(0, -2, -1).log() + LOG_ROOT_TAU).sum(-1)

    def log_prob(self, value: Any) -> Tensor:
        standard = _times(linalg.inv(self._root), self._value(value) - self.loc)
        return standard.square().sum(-1) * -0.5 - self._log_volume()

    def entropy(self) -> Tensor:
        return (self._log_volume() + self.event_shape[0] / 2).expand(self.batch_shape)
