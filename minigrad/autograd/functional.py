"""Derivatives of a function at a point: whole matrices, and their products with a vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..api import Tensor, adopt, as_operand, enable_grad, stack
from ..api.creation import zeros_like
from ..core.extension import gradients_for, source_of
from .passes import grad
from .tangents import graph_jvp, vector_for


@enable_grad()
def jacobian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """The derivative of each element of `func(inputs)` by each element of `inputs`.

    Its shape is the output's followed by the input's. Tuples of outputs or inputs give tuples,
    indexed [output][input]. With `create_graph`, the result can be differentiated. `vectorize`
    cannot change the result, and is ignored.

    >>> minigrad.autograd.functional.jacobian(minigrad.square, minigrad.tensor([1.0, 3.0]))
    tensor([[2., 0.],
            [0., 6.]])
    """
    variables = _variables(inputs, create_graph)

    def of(output: Tensor) -> Any:
        blocks = _blocks(output, variables, create_graph)
        return tuple(blocks) if isinstance(inputs, tuple) else blocks[0]

    outputs = func(*variables)
    return tuple(map(of, outputs)) if isinstance(outputs, tuple) else of(outputs)


def _blocks(output: Tensor, variables: list[Tensor], create_graph: bool) -> list[Tensor]:
    """The Jacobian of one output with respect to each variable."""
    if not output.requires_grad or not output.numel():
        return [x.new_zeros(output.shape + x.shape) for x in variables]
    rows = []
    for place in range(output.numel()):  # One backward pass for each element of the output.
        start = np.zeros(output.shape, output.dtype)
        start.flat[place] = 1
        found = gradients_for(variables, [(output, adopt(start))], True, create_graph)
        rows.append([found[x] if x in found else zeros_like(x) for x in variables])
    return [stack(block).reshape(output.shape + x.shape) for x, block in zip(variables, zip(*rows))]


def hessian(
    func: Callable[..., Any], inputs: Any, create_graph: bool = False, *, vectorize: bool = False
) -> Any:
    """The second derivatives at `inputs` of `func`, which returns one number.

    This is the `jacobian` of its gradient, and has the input's shape twice over. With
    `create_graph`, the result can be differentiated. `vectorize` is ignored.
    """
    as_tuple = isinstance(inputs, tuple)
    return jacobian(lambda *xs: _with_gradient(func, xs, as_tuple)[1], inputs, create_graph)


def _with_gradient(func: Callable[..., Any], variables: Any, as_tuple: bool) -> tuple[Tensor, Any]:
    result = func(*variables)
    if not isinstance(result, Tensor) or result.numel() != 1:
        raise RuntimeError("a Hessian needs a function that returns a single number: use sum()")
    parts = _graph_vjp([result], variables, _vectors(None, [result]), create_graph=True)
    return result, _finished(parts, variables, as_tuple, create_graph=True)


@enable_grad()
def vjp(
    func: Callable[..., Any],
    inputs: Any,
    v: Any = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The result of `func` at `inputs`, and `v` times its Jacobian. `v` is shaped like the result.

    With `create_graph`, the result can be differentiated. With `strict`, a derivative that is 0
    because nothing links its two ends is an error.
    """
    variables = _variables(inputs, create_graph)
    result = func(*variables)
    outputs = _listed(result)
    parts = _graph_vjp(outputs, variables, _vectors(v, outputs), create_graph)
    product = _finished(parts, variables, isinstance(inputs, tuple), create_graph, strict)
    return _finished(outputs, outputs, isinstance(result, tuple), create_graph), product


@enable_grad()
def jvp(
    func: Callable[..., Any],
    inputs: Any,
    v: Any = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The result of `func` at `inputs`, and its Jacobian times `v`. `v` is shaped like the inputs.

    With `create_graph`, the result can be differentiated. With `strict`, a derivative that is 0
    because nothing links its two ends is an error.
    """
    variables = _variables(inputs, create_graph)
    seeds = dict(zip(map(source_of, variables), _vectors(v, variables)))
    result = func(*variables)
    outputs, as_tuple = _listed(result), isinstance(result, tuple)
    parts = graph_jvp(outputs, seeds, create_graph)
    product = _finished(parts, outputs, as_tuple, create_graph, strict)
    return _finished(outputs, outputs, as_tuple, create_graph), product


def hvp(
    func: Callable[..., Any],
    inputs: Any,
    v: Any = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The result of `func` at `inputs`, which must be a single number, and its Hessian times `v`.

    `v` is shaped like the inputs. A Hessian is symmetric, so `vhp` is the same. With
    `create_graph`, the result can be differentiated. With `strict`, a derivative that is 0 because
    nothing links its two ends is an error.
    """
    results = []

    def gradient(*variables: Tensor) -> Any:
        result, parts = _with_gradient(func, variables, isinstance(inputs, tuple))
        results.append(result if create_graph else result.detach())
        return parts

    _, product = vjp(gradient, inputs, v, create_graph, strict)  # A Hessian is symmetric.
    return results[0], product


vhp = hvp


def _listed(tensors: Any) -> list[Tensor]:
    return [as_operand(x) for x in (tensors if isinstance(tensors, tuple) else (tensors,))]


def _variables(inputs: Any, create_graph: bool) -> list[Tensor]:
    """Each is a tensor of its own, so that one passed twice still gets two partial derivatives."""
    return [
        x.clone() if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in _listed(inputs)
    ]


def _vectors(v: Any, partners: list[Tensor]) -> list[Tensor]:
    if v is None:
        if len(partners) != 1 or partners[0].numel() != 1:
            raise RuntimeError("`v` can be left out only where it would be a single number")
        return [partners[0].new_ones(partners[0].shape)]
    given = v if isinstance(v, tuple) else (v,)
    if len(given) != len(partners):
        raise RuntimeError(f"`v` must hold {len(partners)} tensors, but holds {len(given)}")
    return [vector_for(x, part, "`v`") for x, part in zip(partners, given)]


def _graph_vjp(outputs: list[Tensor], variables: Any, v: list[Tensor], create_graph: bool) -> Any:
    starts = [(y, g) for y, g in zip(outputs, v) if y.requires_grad]
    ends, gradients = [y for y, _ in starts], [g for _, g in starts]
    return grad(ends, variables, gradients, True, create_graph, allow_unused=True)


def _finished(
    parts: Any, partners: Any, as_tuple: bool, create_graph: bool, strict: bool = False
) -> Any:
    """The parts as the caller gets them, with zeros for each that is None."""
    if strict and (missing := [i for i, part in enumerate(parts) if part is None]):
        raise RuntimeError(
            f"part {missing[0]} of the product is 0, since the function does not link it to `v`. "
            f"Pass strict=False to get zeros."
        )
    whole = [zeros_like(x) if part is None else part for part, x in zip(parts, partners)]
    whole = whole if create_graph else [x.detach() for x in whole]
    return tuple(whole) if as_tuple else whole[0]
