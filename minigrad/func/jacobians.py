"""Whole matrices of derivatives: one pass, mapped over the rows of an identity matrix.

Each tensor of a tree gets a pass of its own, which spares it the zeros of all the others.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ..api import Tensor, adopt, as_operand, cat
from ..trees import tree_leaves, tree_map, tree_unflatten
from .derivatives import Argnums, Function, RecordedCall, named_after, of_argnums
from .mapping import check_randomness, chunks, vmap


def jacrev(
    func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """The function that gives the Jacobian of `func`, for the arguments at `argnums`.

    It uses reverse mode, whose cost grows with the size of the result. Each block has the result's
    shape followed by the argument's. `chunk_size` bounds how many rows are computed at once. With
    `has_aux`, `func` returns (result, aux) and the new function (Jacobian, aux).

    >>> minigrad.func.jacrev(lambda x: x.cumsum(0))(minigrad.ones(2))
    tensor([[1., 0.],
            [1., 1.]])
    """

    def rows(call: RecordedCall) -> list[list[Tensor]]:
        return [_over_basis(call.vjp, i, y, chunk_size) for i, y in enumerate(call.outputs)]

    return _jacobian(func, argnums, has_aux, rows)


def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """The function that gives the Jacobian of `func`, for the arguments at `argnums`.

    It uses forward mode, whose cost grows with the size of the arguments. Its columns share any
    random numbers that `func` draws, unless `randomness` is "different". With `has_aux`, `func`
    returns (result, aux) and the new function (Jacobian, aux).
    """
    check_randomness(randomness)
    if randomness == "different":
        return named_after(func)(partial(_with_own_draws, func, argnums, has_aux))

    def rows(call: RecordedCall) -> list[list[Tensor]]:
        columns = [_over_basis(call.jvp, i, x, None) for i, x in enumerate(call.inputs)]
        return [[column[i].movedim(0, -1) for column in columns] for i in range(len(call.outputs))]

    return _jacobian(func, argnums, has_aux, rows)


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """The function that gives the second derivatives of `func`, for the arguments at `argnums`.

    >>> minigrad.func.hessian(lambda x: x[0] * x[1] ** 2)(minigrad.tensor([1.0, 3.0]))
    tensor([[0., 6.],
            [6., 2.]])
    """
    # That matrix is square, so forward mode would save nothing, and must transpose its rules first.
    return jacrev(jacrev(func, argnums), argnums)


def _jacobian(func: Function, argnums: Argnums, has_aux: bool, rows: Function) -> Function:
    """`rows` takes a RecordedCall, and gives each output's block for each input."""

    @named_after(func)
    def transformed(*args: Any, **kwargs: Any) -> Any:
        function, chosen = of_argnums(func, argnums, args, kwargs)
        call = RecordedCall(function, (chosen,), has_aux)
        shaped = []
        for y, row in zip(call.outputs, rows(call)):
            blocks = [block.reshape(y.shape + x.shape) for x, block in zip(call.inputs, row)]
            shaped.append(tree_unflatten(chosen, blocks))
        jacobian = tree_unflatten(call.result, shaped)
        return (jacobian, call.aux) if has_aux else jacobian

    return transformed


def _with_own_draws(
    func: Function, argnums: Argnums, has_aux: bool, /, *args: Any, **kwargs: Any
) -> Any:
    """`jacfwd` with different random numbers for each column, by running `func` under vmap."""
    function, chosen = of_argnums(func, argnums, args, kwargs)
    inputs = [as_operand(x) for x in tree_leaves(chosen)]
    sizes = [x.numel() for x in inputs]

    def column(unit: Tensor) -> tuple[Any, Any]:
        call = RecordedCall(function, (chosen,), has_aux)
        parts = [part.reshape(x.shape) for part, x in zip(unit.split(sizes), inputs)]
        return call.pushforward(tree_unflatten(chosen, parts)), call.aux

    def blocks(columns: Tensor) -> Any:
        parts = zip(columns.movedim(0, -1).split(sizes, -1), inputs)
        shaped = [part.reshape(columns.shape[1:] + x.shape) for part, x in parts]
        return tree_unflatten(chosen, shaped)

    found, aux = vmap(column, randomness="different")(adopt(np.eye(sum(sizes))))
    jacobian = tree_map(blocks, found)
    return (jacobian, tree_map(lambda x: x[0], aux, Tensor)) if has_aux else jacobian


def _over_basis(
    linear_map: Function, place: int, x: Tensor, chunk_size: int | None
) -> list[Tensor]:
    """Apply a VJP or a JVP to each basis vector of `x`, the tensor at `place`, and stack."""
    if x.numel() == 1:  # As a loss is. A batch axis of one would only get in the way.
        return [part.unsqueeze(0) for part in linear_map({place: x.new_ones(x.shape)})]
    sweep = vmap(lambda unit: linear_map({place: unit}))
    parts = [sweep(_basis(x, rows)) for rows in chunks(x.numel(), chunk_size)]
    return [cat(pieces) if len(pieces) > 1 else pieces[0] for pieces in zip(*parts)]


def _basis(x: Tensor, rows: range) -> Tensor:
    """Some rows of the identity matrix, each in the shape of `x`."""
    return adopt(np.eye(len(rows), x.numel(), rows.start, x.dtype).reshape(len(rows), *x.shape))
