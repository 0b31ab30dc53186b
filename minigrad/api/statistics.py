"""Methods that describe data: quantiles, counts, histograms and covariances."""

from __future__ import annotations

import math
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from ..core import dtypes
from ..core.views import forget_base
from ..ops.op import ShapeError
from ..ops.places import as_int64, as_intp
from ..ops.shortcuts import all_finite
from .dims import Dims, axis_of
from .keys import checked_indices
from .matrices import Matrices
from .operands import Operand


class Histogram(NamedTuple):
    """The result of `histogram`."""

    hist: Any
    bin_edges: Any


class Statistics(Matrices):
    def nansum(self, dim: Dims = None, keepdim: bool = False) -> Self:
        """The sum of all elements, or the sums along `dim`, with each NaN taken as 0.

        With `keepdim`, the reduced dimensions stay, with size 1.
        """
        numbers = self if all_finite(self._array) else self.masked_fill(self.isnan(), 0)
        return numbers.sum(dim, keepdim)

    def nanmean(self, dim: Dims = None, keepdim: bool = False) -> Self:
        """The mean of the elements that are not NaN: of all of them, or along `dim`.

        With `keepdim`, the reduced dimensions stay, with size 1.
        """
        return self.nansum(dim, keepdim) / (self == self).sum(dim, keepdim)

    def dist(self, other: Operand, p: float = 2) -> Self:
        """The `p`-norm of `self - other`."""
        return (self - other).norm(p)

    def quantile(
        self,
        q: Operand,
        dim: int | None = None,
        keepdim: bool = False,
        *,
        interpolation: str = "linear",
    ) -> Self:
        """The value below which the fraction `q` of the elements lie: of all, or along `dim`.

        If `q` has several fractions, they make the first dimension of the result. Between two
        elements, `interpolation` is "linear", "lower", "higher", "nearest" or "midpoint". With
        `keepdim`, that dimension stays, with size 1.

        >>> minigrad.tensor([1.0, 2.0, 3.0, 4.0]).quantile(0.5)
        tensor(2.5000)
        """
        rows = (self.flatten() if dim is None else self.movedim(dim, -1)).sort().values
        fractions = self._as_dtype(q, self.dtype)
        if not self.is_floating_point() or not bool(((fractions >= 0) & (fractions <= 1)).all()):
            raise ValueError(f"quantile takes floats, and q from 0 to 1, not {self.dtype}, {q}")
        at = fractions.reshape(-1) * (rows.shape[-1] - 1)
        low, high = at.floor(), at.ceil()
        ways = {"lower": low, "higher": high, "nearest": at.round(), "midpoint": (low + high) / 2}
        if interpolation not in ("linear", *ways):
            raise ValueError(f"interpolation {interpolation!r} is not one of {['linear', *ways]}")
        at = ways.get(interpolation, at)
        below, above = rows[..., at.floor().long()], rows[..., at.ceil().long()]
        found: Self = below.lerp(above, at - at.floor())
        found = found.where(~rows[..., -1:].isnan(), np.nan).movedim(-1, 0)  # NaNs sort last.
        kept = [
            1 if dim is None or i == axis_of(dim, self.ndim) else n
            for i, n in enumerate(self.shape)
        ]
        return forget_base(found.reshape(*fractions.shape, *(kept if keepdim else found.shape[1:])))

    def unique(
        self,
        sorted: bool = True,
        return_inverse: bool = False,
        return_counts: bool = False,
        dim: int | None = None,
    ) -> Any:
        """The distinct values, or slices along `dim`, in order whatever `sorted` says.

        `return_inverse` adds each element's index among them, and `return_counts` how often each
        occurs. They have no gradient.

        >>> minigrad.tensor([3, 1, 3]).unique(return_counts=True)
        (tensor([1, 3]), tensor([1, 2]))
        """
        axis = None if dim is None else axis_of(dim, self.ndim)
        values, inverse, counts = np.unique(
            self._values(), False, True, True, axis, equal_nan=False
        )
        inverse = as_int64(inverse).reshape(self.shape if dim is None else -1)
        counts = as_int64(counts)
        found = list(compress([values, inverse, counts], [True, return_inverse, return_counts]))
        return tuple(map(self._operand, found)) if len(found) > 1 else self._operand(values)

    def bincount(self, weights: Operand | None = None, minlength: int = 0) -> Self:
        """How often each integer from 0 up occurs in a vector, or the sum of its `weights`.

        The result has at least `minlength` elements.

        >>> minigrad.tensor([0, 2, 2]).bincount(minlength=4)
        tensor([1, 0, 2, 0])
        """
        places = self._array
        length = max(minlength, int(np.max(places)) + 1 if places.size else 0)
        if weights is not None:
            return self._operand(weights).new_zeros(length).index_add(0, self, weights)
        if places.ndim != 1:
            raise ShapeError(f"bincount takes a vector, not shape {places.shape}")
        places = as_intp(np.asarray(checked_indices("bincount", places, length)))
        return self._adopt(as_int64(np.bincount(places, minlength=length)))

    def histogram(
        self, bins: Any = 100, *, range: Any = None, weight: Any = None, density: bool = False
    ) -> Histogram:
        """The pair `(hist, bin_edges)`: the count in each bin, and the edges. There is no gradient.

        `bins` is the edges, or a number of equal bins over `range`, a (low, high) that defaults to
        the data's own. Each element counts with its `weight`, if given. With `density`, the counts
        are scaled to an area of 1.
        """
        values = self._values()
        weights = None if weight is None else self._operand(weight)._values()
        found = np.histogram(values, np.asarray(bins)[()], range, density, weights)
        return Histogram(*[self._as_dtype(part, (self * 1.0).dtype) for part in found])

    def histc(self, bins: int = 100, min: float = 0, max: float = 0) -> Any:
        """The counts in `bins` equal bins from `min` to `max`, by default the data's own range."""
        values = self._values().reshape(-1)
        if min == max and values.size:
            min, max = values.min().item(), values.max().item()
        min, max = (min - 1, max + 1) if min == max else (min, max)
        if bins < 1 or not -math.inf < min < max < math.inf:
            raise ValueError(f"histc needs bins and a finite range, not {bins} from {min} to {max}")
        inside = values[(values >= min) & (values <= max)].astype(np.promote_types(self.dtype, "f"))
        places = ((inside - min) * bins / (max - min)).astype(np.intp)
        counts = np.bincount(np.minimum(places, bins - 1), minlength=bins)
        return self._as_dtype(counts, self.dtype if self.is_floating_point() else dtypes.default)

    def cov(self, *, correction: int = 1) -> Self:
        """The covariance matrix. Each row is a variable, and each column an observation.

        The sums are divided by the number of observations minus `correction`.
        """
        if self.ndim not in (1, 2):
            raise ShapeError(f"cov takes a vector or a matrix, not shape {self.shape}")
        centred = self - self.mean(-1, True)
        return forget_base((centred @ centred.t()).squeeze()) / max(self.shape[-1] - correction, 0)

    def corrcoef(self) -> Self:
        """The matrix of Pearson correlations. Each row is a variable, as for `cov`."""
        covariance = self.cov()
        if not covariance.ndim:
            return covariance / covariance
        spreads = covariance.diagonal().sqrt()
        return (covariance / spreads / spreads[:, None]).clamp(-1, 1)
