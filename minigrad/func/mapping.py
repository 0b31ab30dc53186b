"""vmap: run a function that was written for one example on a whole batch at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..api import ShapeError, Tensor, as_operand, cat
from ..api.dims import axis_of
from ..trees import flatten_up_to, tree_leaves, tree_unflatten
from .batching.crossings import BatchBoundary
from .batching.fresh_arrays import mapping_over
from .derivatives import Function, named_after


def vmap(
    func: Function,
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Function:
    """The function that applies `func` to each slice of its arguments, and stacks the results.

    `in_dims` and `out_dims` say which dimension runs through the examples, for all or for each,
    with None for a value that they share. Keyword arguments are shared. By `randomness`, random
    numbers are an "error", the "same" for all examples or "different" for each. `chunk_size` bounds
    how many examples are computed at once.

    >>> rows, weights = minigrad.tensor([[1, 2], [3, 4]]), minigrad.tensor([10, 1])
    >>> minigrad.vmap(minigrad.dot, in_dims=(0, None))(rows, weights)
    tensor([12, 34])
    """
    check_randomness(randomness)
    if randomness == "same" and chunk_size is not None:
        raise ValueError("chunks would not draw the same numbers: leave out chunk_size")

    @named_after(func)
    def transformed(*args: Any, **kwargs: Any) -> Any:
        given = tree_leaves(args)
        dims = flatten_up_to(args, in_dims, "in_dims", broadcast=True)
        batches = {i: _batch_first(given[i], dim) for i, dim in enumerate(dims) if dim is not None}
        parts = []
        for rows in chunks(_common_size(list(batches.values())), chunk_size):
            boundary = BatchBoundary(len(rows))
            with mapping_over(boundary.level, randomness):
                for i, batch in batches.items():
                    chunk = batch[rows.start : rows.stop] if chunk_size else batch
                    given[i] = boundary.enter(chunk)
                result = func(*tree_unflatten(args, given), **kwargs)
            ends = _out_dims(result, out_dims)
            parts.append(boundary.leave(tree_leaves(result), [dim is None for dim in ends]))
        return tree_unflatten(result, map(_joined, zip(*parts), ends))

    return transformed


def check_randomness(randomness: str) -> None:
    if randomness not in ("error", "same", "different"):
        raise ValueError(f"randomness is 'error', 'same' or 'different', not {randomness!r}")


def chunks(count: int, size: int | None) -> list[range]:
    """Split `count` examples into ranges of at most `size`, or one range if that is None."""
    if size is not None and size < 1:
        raise ValueError(f"chunk_size is None or 1 or more, not {size}")
    step = size or count or 1
    return [range(start, min(start + step, count)) for start in range(0, count or 1, step)]


def _batch_first(x: Any, dim: Any) -> Tensor:
    if not isinstance(dim, int):
        raise TypeError(f"in_dims holds integers and None, not {dim!r}")
    if not isinstance(x, Tensor | np.ndarray):
        raise TypeError(f"vmap cannot map over a {type(x).__name__}: give it None in in_dims")
    if not -x.ndim <= dim < x.ndim:
        raise ShapeError(
            f"vmap cannot map over dimension {dim} of shape {x.shape}. If all examples share "
            f"this argument, give it None in in_dims."
        )
    return as_operand(x).movedim(dim, 0) if dim else as_operand(x)


def _common_size(batches: list[Tensor]) -> int:
    sizes = [len(x) for x in batches]
    if not sizes:
        raise ValueError("vmap needs a positional argument that holds a tensor to map over")
    if len(set(sizes)) > 1:
        raise ShapeError(
            f"the dimensions that vmap maps over must have one size, but have {sizes}. If all "
            f"examples share an argument, give it None in in_dims."
        )
    return sizes[0]


def _out_dims(result: Any, out_dims: Any) -> list[Any]:
    if isinstance(result, Tensor) and isinstance(out_dims, tuple) and len(out_dims) == 1:
        (out_dims,) = out_dims
    return flatten_up_to(result, out_dims, "out_dims", broadcast=True)


def _joined(parts: tuple[Any, ...], dim: int | None) -> Any:
    if dim is None or not isinstance(parts[0], Tensor):
        return parts[0]
    whole = cat(parts) if len(parts) > 1 else parts[0]
    return whole.movedim(0, dim) if axis_of(dim, whole.ndim) else whole
