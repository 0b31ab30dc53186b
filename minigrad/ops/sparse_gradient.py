"""Sparse gradients: those that are zero nearly everywhere.

Indexing one row of a large table must not cost a table of zeros. So its rule returns just that
part, and the parts for one table are collected until the dense gradient is needed. The rules of
views pass them on as they are, so `table.T[i]` costs a row too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .errors import shape_error
from .op import Op
from .primitives import MANY, Array, DuckArray, Key, Shape, add_at, scatter_add

MAX_DEPTH = 16  # Views of views. A loop of `x = x[1:]` must not nest parts without end.


class ViewOp(Op):
    """An op that makes a view, and whose rule can take a SparseGradient for `g`."""

    def run(self, inputs: list[Any], options: dict[str, Any]) -> Any:
        """A view does no arithmetic, so there are no warnings to take the time to silence."""
        try:
            return self.forward(inputs[0], **options)
        except ValueError as error:
            raise shape_error(self.name, self.hint, inputs, options, error) from error


class SparseGradient:
    """A sum of `values` at their `keys`, and of whatever other gradients were added: the `rest`.

    Values may be the sparse gradient of a view. Their key may then be a function that takes it.
    """

    def __init__(self, shape: Shape, values: Array, key: Any = None) -> None:
        """Without a key, `values` is a whole ndarray that nothing else holds."""
        self.shape, self.dtype = shape, values.dtype
        self.private = key is None  # Then parts may go straight into the rest.
        self.rest = values if key is None else None
        self.keys, self.values = ([], []) if key is None else ([key], [values])
        self.depth: int = values.depth + 1 if type(values) is SparseGradient else 0

    def __add__(self, g: Array) -> SparseGradient:
        self.rest = g if self.rest is None else self.rest + g
        return self

    def added_to(self, total: Any) -> SparseGradient:
        """`total + self`, as a SparseGradient. Either of the two may be reused for it."""
        if type(total) is not SparseGradient:
            return self + total  # type: ignore[no-any-return]
        total.keys += self.keys
        total.values += self.values
        total.private |= self.private
        total.depth = max(total.depth, self.depth)
        return total if self.rest is None else total + self.rest

    def to_dense(self) -> Array:
        """The gradient as an ordinary array."""
        if self.private:
            while self.keys:
                _add(self.rest, self.keys.pop(), self.values.pop())
            return self.rest
        if not self.depth:
            dense = scatter_add(self.shape, list(self.keys), *self.values)
        else:
            dense = np.zeros(self.shape, self.dtype)
            for key, values in sorted(zip(self.keys, self.values), key=_has_duck_array):
                if _has_duck_array((key, values)):
                    dense = dense + scatter_add(self.shape, [key], values)
                else:
                    _add(dense, key, values)
        return dense if self.rest is None else dense + self.rest

    def passes(self, op: Op) -> bool:
        """Whether the op's rule should get this as it is, which pays if it is nearly all zeros."""
        if type(op) is not ViewOp or self.rest is not None or self.depth >= MAX_DEPTH:
            return False
        if any(map(_has_duck_array, zip(self.keys, self.values))):
            return False
        return MANY + 32 * self.size < math.prod(self.shape)

    @property
    def size(self) -> int:
        """How many numbers the parts hold."""
        return sum(values.size for values in self.values)

    # What `cast` and the rules of views call.

    def astype(self, dtype: Any) -> Array:
        return self.to_dense().astype(dtype)

    def transpose(self, order: Sequence[int]) -> SparseGradient:
        back = [order.index(axis) for axis in range(len(order))]
        return SparseGradient(
            tuple(self.shape[axis] for axis in order), self, lambda x: x.transpose(back)
        )

    def reshape(self, shape: Shape) -> SparseGradient:
        return SparseGradient(shape, self, lambda x: x.reshape(self.shape))


def _has_duck_array(part: tuple[Any, Array]) -> bool:
    key, values = part
    return type(values) is not SparseGradient and any(
        isinstance(x, DuckArray) for x in (values, *key)
    )


def _add(target: Array, key: Key | Callable[[Array], Array], values: Array) -> None:
    """Add one part, which may itself be sparse, into `target`."""
    if type(values) is not SparseGradient:
        add_at(target, key, values)  # type: ignore[arg-type]
        return
    part = key(target) if callable(key) else target[key]
    add_into(part, values)
    if part.size and not np.may_share_memory(part, target):  # A reshape that had to copy.
        target[...] = part.reshape(target.shape)


def to_dense(g: Any) -> Array:
    """Any gradient as an ordinary array."""
    return g.to_dense() if type(g) is SparseGradient else g


def add_into(target: Array, g: Any) -> None:
    """`target += g`, where a few rows of a large table cost a few rows."""
    if type(g) is SparseGradient and g.rest is None and type(target) is np.ndarray:
        for key, values in zip(g.keys, g.values):
            _add(target, key, values)
    else:
        target += to_dense(g)
