"""Derivatives of a function at a point, in reverse mode and in forward mode."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

import numpy as np

from ..api import Tensor, adopt, as_operand, enable_grad, wrap
from ..autograd.tangents import graph_jvp, vector_for
from ..autograd.variables import has_outer_derivative, variable
from ..core.extension import (
    array_of,
    gradients_for,
    mode,
    node_of,
    owned,
    parent_of,
    source_of,
    start_gradient,
    storage_of,
    tick,
)
from ..core.grad_mode import set_grad_enabled
from ..trees import flatten_up_to, tree_leaves, tree_map, tree_unflatten
from .batching.batched import is_unshared

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | tuple[int, ...]


class RecordedCall:
    """One recorded call of a function, whose graph then serves for VJPs and for JVPs."""

    def __init__(self, function: Function, primals: tuple[Any, ...], has_aux: bool) -> None:
        began = tick()
        self.primals = tree_map(_variable, primals)
        given = tree_leaves(self.primals)
        # The function may write to its arguments, which gives them other nodes.
        self.inputs = [wrap(array_of(x), storage_of(x), node_of(x)) for x in given]
        with enable_grad():  # It gets lists and dicts of its own, since it may change them.
            returned = function(*tree_map(lambda x: x, self.primals))
        for x in self.inputs:
            node_of(x).waiting = False  # type: ignore[union-attr]
        result, aux = _split_aux(returned) if has_aux else (returned, None)
        self.outputs = [_output(y) for y in tree_leaves(result)]
        everything = tree_leaves([result, aux, given])
        # Whether an outer transform, or a later backward(), can reach what this one returns.
        self.nested = mode.recording and has_outer_derivative(everything, began)
        if self.nested and any(node_of(x) is not node_of(y) for x, y in zip(given, self.inputs)):
            raise RuntimeError(
                "the function changes an argument in place, which an outer derivative would not "
                "see. Change a clone() of it."
            )
        both: Any = tree_unflatten(result, self.outputs), aux
        self.result, self.aux = both if self.nested else tree_map(Tensor.detach, both, Tensor)
        self.extras = (self.aux,) if has_aux else ()

    def _is_recorded(self, vectors: dict[int, Tensor]) -> bool:
        """Whether a derivative with these vectors must itself be differentiable."""
        return mode.recording and (self.nested or any(v.requires_grad for v in vectors.values()))

    def vjp(self, vectors: dict[int, Tensor], retain_graph: bool = True) -> list[Tensor]:
        """The gradient of each input, given the gradients of some outputs by position."""
        recorded = self._is_recorded(vectors)
        ends = [(self.outputs[i], v) for i, v in vectors.items() if self.outputs[i].requires_grad]
        starts = [(y, start_gradient(y, v, recorded)) for y, v in ends]
        found = gradients_for(self.inputs, starts, retain_graph or recorded, recorded, _own)
        return [found[x] if x in found else x.new_zeros(x.shape) for x in self.inputs]

    def jvp(self, vectors: dict[int, Tensor]) -> list[Tensor]:
        """The tangent of each output, given the tangents of some inputs by position."""
        seeds = {source_of(self.inputs[i]): vector for i, vector in vectors.items()}
        found = graph_jvp(self.outputs, seeds, self._is_recorded(vectors))
        return [y.new_zeros(y.shape) if t is None else t for y, t in zip(self.outputs, found)]

    def pullback(self, cotangents: Any, retain_graph: bool = True, create_graph: Any = None) -> Any:
        """The gradients of the primals, given that of the result. Both may be nested."""
        given = flatten_up_to(self.result, cotangents, "the cotangent")
        with set_grad_enabled(mode.recording if create_graph is None else create_graph):
            vectors = [vector_for(y, v, "a cotangent") for y, v in zip(self.outputs, given)]
            found = self.vjp(dict(enumerate(vectors)), retain_graph or self.nested)
        return tree_unflatten(self.primals, found)

    def pushforward(self, *tangents: Any) -> Any:
        """The tangent of the result, given those of the primals. Both may be nested."""
        given = flatten_up_to(self.primals, tangents, "`tangents`")
        vectors = [vector_for(x, v, "a tangent") for x, v in zip(self.inputs, given)]
        return tree_unflatten(self.result, self.jvp(dict(enumerate(vectors))))


def _own(x: Tensor, g: Any, taken: set[int]) -> Any:
    """Under vmap, copying the gradients of all examples would take longer than computing them."""
    return adopt(g) if is_unshared(g, taken) else owned(x, g, taken)


def _variable(primal: Any) -> Tensor:
    if not isinstance(primal, Tensor | np.ndarray | np.generic | float):
        raise TypeError(f"only tensors have derivatives, not {primal!r}: see argnums")
    x = as_operand(primal)
    if not x.is_floating_point():
        raise TypeError(f"only floats have derivatives, not {x.dtype}: use float(), or see argnums")
    return variable(x, parent_of(x))


def _output(y: Any) -> Tensor:
    if not isinstance(y, Tensor):
        raise TypeError(
            f"the function must return tensors, not {type(y).__name__}. To return something else "
            f"as well, return a pair and pass has_aux=True."
        )
    return y


def _split_aux(returned: Any) -> tuple[Any, Any]:
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise TypeError("with has_aux=True, the function must return a pair: (result, aux)")
    return returned


def of_argnums(
    function: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Function, Any]:
    """The function as one of a single tree, which holds the chosen arguments, and that tree."""
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    if not all(isinstance(i, int) for i in numbers):
        raise TypeError(f"argnums is an integer or a tuple of integers, not {argnums!r}")
    if not all(-len(args) <= i < len(args) for i in numbers):
        raise ValueError(f"argnums is {argnums}, but there are {len(args)} positional arguments")
    places = [i % len(args) for i in numbers]
    if not places or len(set(places)) < len(places):
        raise ValueError(f"argnums must name one argument or more, each once, not {argnums}")

    def of_chosen(chosen: Any) -> Any:
        given = dict(zip(places, chosen if isinstance(argnums, tuple) else (chosen,)))
        return function(*[given.get(i, arg) for i, arg in enumerate(args)], **kwargs)

    picked = tuple(args[i] for i in places)
    return of_chosen, picked if isinstance(argnums, tuple) else picked[0]


def named_after(func: Function) -> Callable[[Function], Function]:
    """A decorator that gives a transformed function the name and docstring of `func`."""
    if not callable(func):
        raise TypeError(f"a transform takes a function, not a {type(func).__name__}")
    return wraps(func, updated=())  # A module's attributes are not the transformed function's.


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Reverse mode: `func(*primals)`, and a function that gives vector-Jacobian products there.

    That function takes a gradient of the result, and returns a tuple of the gradients of `primals`.
    With `has_aux`, `func` returns (result, aux), and aux comes third.

    >>> y, vjp_at_x = minigrad.func.vjp(minigrad.square, minigrad.tensor([1.0, 3.0]))
    >>> vjp_at_x(minigrad.tensor([1.0, 10.0]))
    (tensor([ 2., 60.]),)
    """
    call = RecordedCall(func, primals, has_aux)
    return call.result, call.pullback, *call.extras


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """Forward mode: `func(*primals)`, and how fast it changes as `primals` move along `tangents`.

    Both are tuples, of the same shapes. With `strict`, a result that does not depend on the primals
    is an error. With `has_aux`, `func` returns (result, aux), and aux comes third.

    >>> minigrad.func.jvp(minigrad.square, (minigrad.tensor(3.0),), (minigrad.tensor(1.0),))
    (tensor(9.), tensor(6.))
    """
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple):
        raise TypeError("jvp takes its primals and tangents as tuples, as in jvp(f, (x,), (v,))")
    call = RecordedCall(func, primals, has_aux)
    if strict and not all(y.requires_grad for y in call.outputs):
        raise RuntimeError("a result does not depend on the primals: pass strict=False for zeros")
    return call.result, call.pushforward(*tangents), *call.extras


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """`func(*primals)`, and its `jvp` there as a function of the tangents alone.

    `func` runs only once, however many tangents are tried.
    """
    call = RecordedCall(func, primals, has_aux=False)
    return call.result, call.pushforward


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives (gradient, value) of `func`, for the arguments at `argnums`.

    With `has_aux`, `func` returns (value, aux) and the new function (gradient, (value, aux)).
    """

    @named_after(func)
    def transformed(*args: Any, **kwargs: Any) -> Any:
        function, chosen = of_argnums(func, argnums, args, kwargs)
        call = RecordedCall(function, (chosen,), has_aux)
        value = call.result
        if not isinstance(value, Tensor) or value.numel() != 1:
            got = f"shape {value.shape}" if isinstance(value, Tensor) else type(value).__name__
            raise RuntimeError(
                f"grad needs a function that returns a single number, but got {got}. Reduce it "
                f"with sum() or mean(), use jacrev, or pass has_aux=True to return more."
            )
        gradient = tree_unflatten(
            chosen, call.vjp({0: value.new_ones(value.shape)}, retain_graph=False)
        )
        return gradient, (value, call.aux) if has_aux else value

    return transformed


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives the gradient of `func` with respect to the arguments at `argnums`.

    `func` returns a single number. An argument may be a tensor, or a dict, list or tuple of them,
    and its gradient has the same form. With `has_aux`, `func` returns (value, aux) and the new
    function (gradient, aux).

    >>> from minigrad.func import grad
    >>> x = minigrad.tensor(2.0)
    >>> grad(lambda x: x**3)(x), grad(grad(lambda x: x**4))(x)
    (tensor(12.), tensor(48.))
    """
    with_value = grad_and_value(func, argnums, has_aux)

    @named_after(func)
    def transformed(*args: Any, **kwargs: Any) -> Any:
        gradient, value = with_value(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return transformed
