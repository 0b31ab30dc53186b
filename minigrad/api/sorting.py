"""Methods that choose elements by their order, and return their indices too."""

from __future__ import annotations

from numbers import Integral
from operator import index
from typing import Any, NamedTuple, Self

from ..ops import ordering, pointwise, shapes
from ..ops import reductions as ops
from ..ops.op import Op, ShapeError
from ..ops.places import along
from .dims import axis_of, numpy_spelling
from .operands import copy_to_array
from .reducing import Reducing
from .rule_docs import with_rule


class Selection(NamedTuple):
    """Some elements of a tensor, and their indices in it."""

    values: Any
    indices: Any


class Sorting(Reducing):
    def _index_of(self, op: Op, dim: int | None, keepdim: bool) -> Self:
        ndim = self._array.ndim
        axis = None if dim is None or not ndim else axis_of(dim, ndim)
        return self._apply(op, self, axis=axis, keepdims=keepdim)

    @numpy_spelling
    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Self:
        """The index of the largest element along `dim`, or in the flattened tensor.

        With `keepdim`, that dimension stays, with size 1. Of several that tie, it is the first.
        Indices are int64, and have no gradient.

        >>> scores = minigrad.tensor([[0.1, 0.7, 0.2], [0.9, 0.0, 0.1]])
        >>> scores.argmax(1)
        tensor([1, 0])
        """
        return self._index_of(ordering.argmax, dim, keepdim)

    @numpy_spelling
    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Self:
        """The index of the smallest element along `dim`, or in the flattened tensor.

        With `keepdim`, that dimension stays, with size 1. Of several that tie, it is the first.
        Indices are int64, and have no gradient.
        """
        return self._index_of(ordering.argmin, dim, keepdim)

    def _select_with(self, op: Op, dim: int, **options: Any) -> Selection:
        """The indices that `op` finds along `dim`, and the elements that lie there."""
        indices, ndim = self._along(op, dim, **options), self._array.ndim
        places = indices._array
        if not places.ndim:
            return Selection(self.gather(0, indices), indices)
        if self._requires_grad or self._view is not None:  # Backward needs them as they are now.
            places = copy_to_array(indices)
        key = along(index(dim) % ndim, places, places.ndim == ndim)
        return Selection(self._apply(shapes.pick, self, key=key), indices)

    def _extreme(self, ways: tuple[Op, Op, Op], other: Any, keepdim: bool, dim: Any) -> Any:
        """`max` or `min`. `ways` has its op for the whole tensor, for indices, and for a pair."""
        overall, index_of, of_two = ways
        if other is not None and isinstance(other, (int, list, tuple, Integral)):
            other, dim = None, other
        if isinstance(dim, (list, tuple)):
            raise TypeError("max and min take one dimension: for several, use amax or amin")
        if other is not None:
            return self._apply(of_two, self, other)
        if dim is None:
            return self._reduce(overall, None, keepdim)
        return self._select_with(index_of, dim, keepdims=keepdim)

    @with_rule(ops.amax, pointwise.maximum)
    @numpy_spelling
    def max(self, other: Any = None, keepdim: bool = False, *, dim: Any = None) -> Any:
        """The largest element.

        Given a dimension `dim`, it returns the pair `(values, indices)` of the largest along that,
        and only those elements get a gradient. With `keepdim`, that dimension stays, with size 1.
        Given a tensor `other`, it is `maximum`.

        >>> x = minigrad.tensor([[1, 5], [4, 2]])
        >>> x.max()
        tensor(5)
        >>> values, indices = x.max(1)
        >>> values, indices
        (tensor([5, 4]), tensor([1, 0]))
        """
        return self._extreme((ops.amax, ordering.argmax, pointwise.maximum), other, keepdim, dim)

    @with_rule(ops.amin, pointwise.minimum)
    @numpy_spelling
    def min(self, other: Any = None, keepdim: bool = False, *, dim: Any = None) -> Any:
        """The smallest element.

        Given a dimension `dim`, it returns the pair `(values, indices)` of the smallest along that,
        and only those elements get a gradient. With `keepdim`, that dimension stays, with size 1.
        Given a tensor `other`, it is `minimum`.

        >>> minigrad.tensor([[1, 5], [4, 2]]).min(0).values
        tensor([1, 2])
        """
        return self._extreme((ops.amin, ordering.argmin, pointwise.minimum), other, keepdim, dim)

    @numpy_spelling
    def median(self, dim: int | None = None, keepdim: bool = False) -> Any:
        """The median of all elements or, with `dim`, the `(values, indices)` of those along it.

        Of two middle elements it takes the lower. If any element is NaN, so is the median. With
        `keepdim`, that dimension stays, with size 1.
        """
        if dim is None:
            return self.flatten()._select_with(ordering.median, 0, keepdims=False).values
        return self._select_with(ordering.median, dim, keepdims=keepdim)

    @numpy_spelling
    def argsort(self, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Self:
        """The indices that would sort the tensor along `dim`, from the largest if `descending`.

        Equal elements keep their order, whatever `stable` says.

        >>> minigrad.tensor([30, 10, 20]).argsort()
        tensor([1, 2, 0])
        """
        return self._along(ordering.argsort, dim, descending=descending)

    @numpy_spelling
    def sort(self, dim: int = -1, descending: bool = False, *, stable: bool = True) -> Selection:
        """The pair `(values, indices)`, sorted along `dim`, from the largest if `descending`.

        Equal elements keep their order, whatever `stable` says.

        >>> minigrad.tensor([30, 10, 20]).sort()
        Selection(values=tensor([10, 20, 30]), indices=tensor([1, 2, 0]))
        """
        return self._select_with(ordering.argsort, dim, descending=descending)

    @numpy_spelling
    def topk(self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Selection:
        """The `(values, indices)` of the `k` largest elements along `dim`.

        With `largest=False` they are the smallest. They are in order, whatever `sorted` says.

        >>> minigrad.tensor([0.1, 0.6, 0.3]).topk(2)
        Selection(values=tensor([0.6000, 0.3000]), indices=tensor([1, 2]))
        """
        if not self._array.ndim:
            return self.sort(dim)
        if not 0 <= k <= self.size(dim):
            raise ShapeError(f"dimension {dim} of {self.shape} has no {k} elements to choose")
        return self._select_with(ordering.argsort, dim, descending=largest, count=index(k))

    def kthvalue(self, k: int, dim: int = -1, keepdim: bool = False) -> Selection:
        """The `(values, indices)` of the `k`th smallest element along `dim`, counting from 1.

        With `keepdim`, that dimension stays, with size 1.
        """
        if not 1 <= k <= self.size(dim):
            raise IndexError(f"k runs from 1 to {self.size(dim)}, so it cannot be {k}")
        return self._select_with(ordering.kth, dim, keepdims=keepdim, k=index(k))

    def mode(self, dim: int = -1, keepdim: bool = False) -> Selection:
        """The most frequent value along `dim` and its last index, as `(values, indices)`.

        A tie goes to the smallest value. With `keepdim`, that dimension stays, with size 1.
        """
        return self._select_with(ordering.mode, dim, keepdims=keepdim)

    def cummax(self, dim: int) -> Selection:
        """The running maximum along `dim`, and for each the last index that had it."""
        return self._select_with(ordering.running_arg_extreme, dim, largest=True)

    def cummin(self, dim: int) -> Selection:
        """The running minimum along `dim`, and for each the last index that had it."""
        return self._select_with(ordering.running_arg_extreme, dim, largest=False)
