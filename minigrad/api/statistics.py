"""Methods that describe data: quantiles, histograms and covariances."""

import math
from operator import index
from typing import Any, NamedTuple, Self

import numpy as np

from ..core import dtypes
from ..core.op import ShapeError
from ..core.views import alone
from ..ops import ordering
from .dims import Dims, axis_of
from .matrices import Matrices
from .operands import Operand
from .reducing import Chosen


class Histogram(NamedTuple):
    hist: Any
    bin_edges: Any


class Statistics(Matrices):
    def nansum(self, dim: Dims = None, keepdim: bool = False) -> Self:
        return self.nan_to_num(0.0, math.inf, -math.inf).sum(dim, keepdim)

    def nanmean(self, dim: Dims = None, keepdim: bool = False) -> Self:
        return self.nansum(dim, keepdim) / (self == self).sum(dim, keepdim)

    def dist(self, other: Operand, p: float = 2) -> Self:
        return (self - other).norm(p)

    def kthvalue(self, k: int, dim: int = -1, keepdim: bool = False) -> Chosen:
        """The smallest element is number 1."""
        if not 1 <= k <= self.size(dim):
            raise IndexError(f"k runs from 1 to {self.size(dim)}, so it cannot be {k}")
        return self._chosen(ordering.kth, dim, keepdims=keepdim, k=index(k))

    def mode(self, dim: int = -1, keepdim: bool = False) -> Chosen:
        """The commonest value, or the smallest of several, and the last place that has it."""
        return self._chosen(ordering.commonest, dim, keepdims=keepdim)

    def cummax(self, dim: int) -> Chosen:
        """The largest so far, and the last place that has it."""
        return self._chosen(ordering.record_holders, dim, largest=True)

    def cummin(self, dim: int) -> Chosen:
        return self._chosen(ordering.record_holders, dim, largest=False)

    def quantile(
        self,
        q: Operand,
        dim: int | None = None,
        keepdim: bool = False,
        *,
        interpolation: str = "linear",
    ) -> Self:
        """The value that the share `q` of the elements lies below. Several shares come first."""
        rows = (self.flatten() if dim is None else self.movedim(dim, -1)).sort().values
        shares = self._as_dtype(q, self.dtype)
        if not self.is_floating_point() or not bool(((shares >= 0) & (shares <= 1)).all()):
            raise ValueError(
                f"quantile takes floats, and shares from 0 to 1, not {self.dtype}, {q}"
            )
        at = shares.reshape(-1) * (rows.shape[-1] - 1)
        low, high = at.floor(), at.ceil()
        ways = {"lower": low, "higher": high, "nearest": at.round(), "midpoint": (low + high) / 2}
        if interpolation not in ("linear", *ways):
            raise ValueError(f"interpolation {interpolation!r} is not one of {['linear', *ways]}")
        at = ways.get(interpolation, at)
        found: Self = rows[..., at.floor().long()].lerp(
            rows[..., at.ceil().long()], at - at.floor()
        )
        found = found.where(~rows[..., -1:].isnan(), np.nan).movedim(-1, 0)  # NaNs sort last.
        kept = [
            1 if dim is None or i == axis_of(dim, self.ndim) else n
            for i, n in enumerate(self.shape)
        ]
        return alone(found.reshape(*shares.shape, *(kept if keepdim else found.shape[1:])))

    def histogram(
        self, bins: Any = 100, *, range: Any = None, weight: Any = None, density: bool = False
    ) -> Histogram:
        """The count in each bin, and the bins' edges. They have no gradient."""
        values = self.numpy(force=True)
        weights = None if weight is None else self._operand(weight).numpy(force=True)
        found = np.histogram(values, np.asarray(bins)[()], range, density, weights)
        return Histogram(*[self._as_dtype(part, (self * 1.0).dtype) for part in found])

    def histc(self, bins: int = 100, min: float = 0, max: float = 0) -> Any:
        values = self.numpy(force=True).reshape(-1)
        if min == max and values.size:
            min, max = values.min().item(), values.max().item()
        min, max = (min - 1, max + 1) if min == max else (min, max)
        if bins < 1 or not -math.inf < min < max < math.inf:
            raise ValueError(f"histc needs bins and a finite range, not {bins} from {min} to {max}")
        inside = values[(values >= min) & (values <= max)].astype(np.promote_types(self.dtype, "f"))
        places = ((inside - min) * bins / (max - min)).astype(np.int64)
        counts = np.bincount(np.minimum(places, bins - 1), minlength=bins)
        return self._as_dtype(counts, self.dtype if self.is_floating_point() else dtypes.default)

    def cov(self, *, correction: int = 1) -> Self:
        """Each row is a variable, and each column an observation."""
        if self.ndim not in (1, 2):
            raise ShapeError(f"cov takes a vector or a matrix, not shape {self.shape}")
        centred = self - self.mean(-1, True)
        return alone((centred @ centred.t()).squeeze()) / max(self.shape[-1] - correction, 0)

    def corrcoef(self) -> Self:
        covariance = self.cov()
        if not covariance.ndim:
            return covariance / covariance
        spreads = covariance.diagonal().sqrt()
        return (covariance / spreads / spreads[:, None]).clamp(-1, 1)
