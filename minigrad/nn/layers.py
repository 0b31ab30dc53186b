"""Dense layers, embeddings, dropout and reshaping."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..core import Tensor, random, sampling
from ..core.creation import zeros
from ..core.pointwise import where
from ..core.products import linear
from ..core.record import Operand, ShapeError, adopt, as_operand
from ..core.shapes import flatten, unflatten
from ..ops.dialect import Shape, require
from . import init
from .module import Module, Parameter


class Weighted(Module):
    """A layer whose outputs are weighted sums of its inputs, plus a bias."""

    def __init__(self, shape: Shape, bias: bool, device: Any, dtype: Any) -> None:
        self.weight = Parameter(zeros(shape, device=device, dtype=dtype))
        self.bias: Any = Parameter(zeros(shape[0], dtype=dtype)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(math.prod(self.weight.shape[1:]) or math.inf)
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)


class Linear(Weighted):
    """`input @ weight.T + bias`. The weight is out_features x in_features."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__((out_features, in_features), bias, device, dtype)

    def forward(self, input: Operand) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


def embedding(input: Operand, weight: Operand, padding_idx: int | None = None) -> Tensor:
    """The rows of `weight` that `input` names. The row at `padding_idx` gets no gradient."""
    indices, table = as_operand(input), as_operand(weight)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"embedding takes integer indices, not {indices.dtype}: use long()")
    places, count = indices._array, len(table)
    message = f"embedding got the index {{}}, but its table has rows 0 to {count - 1}"
    require((places >= 0) & (places < count), places, IndexError, message)
    rows = table[indices] if indices.ndim else table[indices].clone()
    if padding_idx is None:
        return rows
    return where((indices == _row(padding_idx, count))[..., None], rows.detach(), rows)


def _row(padding_idx: int, count: int) -> int:
    if not -count <= padding_idx < count:
        raise IndexError(f"padding_idx is {padding_idx}, but the table has {count} rows")
    return padding_idx % count


class Embedding(Module):
    """A table with one learned vector for each index."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        device: Any = None,
        dtype: Any = None,
        _weight: Tensor | None = None,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = None if padding_idx is None else _row(padding_idx, num_embeddings)
        if _weight is None:
            self.weight = Parameter(
                zeros(num_embeddings, embedding_dim, device=device, dtype=dtype)
            )
            self.reset_parameters()
        else:
            self.weight = Parameter(_weight)

    @classmethod
    def from_pretrained(
        cls, embeddings: Operand, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        table = as_operand(embeddings)
        count, width = table.shape
        return cls(count, width, padding_idx, _weight=table).requires_grad_(not freeze)

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    def forward(self, input: Operand) -> Tensor:
        return embedding(input, self.weight, self.padding_idx)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"


def dropout(input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with chance `p`, and scale up the rest so that the mean stays."""
    x = as_operand(input)
    return _drop(x, x.shape, p, training, inplace)


def dropout2d(
    input: Operand, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Dropout of whole channels."""
    x = as_operand(input)
    if x.ndim < 2:
        raise ShapeError(f"dropout2d takes (batch, channels, ...), not shape {x.shape}")
    return _drop(x, x.shape[:2] + (1,) * (x.ndim - 2), p, training, inplace)


def _drop(x: Tensor, shape: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    if _chance(p) == 0 or not training:
        return x
    scale: Operand = 0.0
    if p < 1:
        kept = random.draw(sampling.coins, None, shape, 1 - p)
        scale = adopt(kept * np.array(1 / (1 - p), x.dtype if x.is_floating_point() else "f4"))
    return x.mul_(scale) if inplace else x * scale


def _chance(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"the chance of dropping out lies from 0 to 1, so not {p}")
    return p


class Dropout(Module):
    """Does nothing after `eval()`."""

    _shown = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = _chance(p), inplace

    def forward(self, input: Operand) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)


class Dropout2d(Dropout):
    def forward(self, input: Operand) -> Tensor:
        return dropout2d(input, self.p, self.training, self.inplace)


class Flatten(Module):
    _shown = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Operand) -> Tensor:
        return flatten(input, self.start_dim, self.end_dim)


class Unflatten(Module):
    _shown = ("dim", "unflattened_size")

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim, self.unflattened_size = dim, tuple(unflattened_size)

    def forward(self, input: Operand) -> Tensor:
        return unflatten(input, self.dim, self.unflattened_size)


class Identity(Module):
    """Stands in for any layer, and so takes any arguments."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, input: Any) -> Any:
        return input
