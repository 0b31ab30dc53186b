"""Checking gradients at one point, against central differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..api import Tensor, as_operand, enable_grad
from ..api.creation import zeros_like
from ..core.extension import array_of, holding
from ..ops.primitives import Array
from .function import as_list
from .passes import grad

_RULES_GET_TENSORS = (
    "For second derivatives the backward pass is itself recorded, so a rule is handed Tensors in "
    "place of arrays. Keep to operators, indexing and NumPy functions such as np.exp, np.sum and "
    "np.where: write `g` for `g.copy()`, and `1` for `np.ones_like(x)`."
)


class GradcheckError(RuntimeError):
    """A gradient is wrong."""


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Check the gradient of `func(*inputs)` against central differences, of the step `eps`.

    Each input that requires a gradient is checked, and must be float64. The two may differ by
    `atol + rtol * abs(difference)`. Returns True, or raises GradcheckError; with
    `raise_exception=False`, it returns False instead.

    >>> x = minigrad.randn(3, dtype=minigrad.float64, requires_grad=True)
    >>> minigrad.autograd.gradcheck(lambda x: x.tanh() * x, x)
    True
    """
    inputs = as_list(inputs)
    names = [f"input {position}" for position in range(len(inputs))]
    return _report(_find_error(func, inputs, names, eps, atol, rtol), raise_exception)


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Check second derivatives: `gradcheck` of the backward pass of `func(*inputs)`.

    That pass starts from `grad_outputs`, which are random by default. `eps`, `atol`, `rtol` and
    `raise_exception` are those of `gradcheck`.
    """
    inputs = as_list(inputs)
    with enable_grad():
        given = _upstream(_results(func, inputs)) if grad_outputs is None else grad_outputs
    upstream = [as_operand(g).detach().clone().requires_grad_() for g in as_list(given)]

    def backward_pass(*_: Any) -> list[Tensor]:
        results, variables = _results(func, inputs), _variables(inputs)
        try:
            return _gradients(results, variables, upstream, True)
        except Exception as error:
            error.add_note(_RULES_GET_TENSORS)
            raise

    names = [f"input {position}" for position in range(len(inputs))]
    names += ["the upstream gradient"] * len(upstream)
    fault = _find_error(backward_pass, (*inputs, *upstream), names, eps, atol, rtol)
    advice = (
        "\nThat is a second derivative. The backward computation must itself be recorded: do not "
        "detach in it, and work from saved inputs and outputs, not from intermediate values."
    )
    return _report(fault and fault + advice, raise_exception)


def _report(fault: str | None, raise_exception: bool) -> bool:
    if fault and raise_exception:
        raise GradcheckError(fault)
    return not fault


@enable_grad()
def _find_error(
    func: Callable[..., Any],
    inputs: Sequence[Any],
    names: list[str],
    eps: float,
    atol: float,
    rtol: float,
) -> str | None:
    """What is wrong with the gradients, if anything."""
    variables = _variables(inputs)
    names = [name for name, x in zip(names, inputs) if any(x is v for v in variables)]
    before = [np.array(array_of(x)) for x in variables]
    results = _results(func, inputs)
    if not all(y.isfinite().all() for y in results):
        return "the result is infinite or NaN here, so it has no slope to compare with."

    # Both signs and a random size: a rule that ignores or bends `g` passes when g is 1.
    upstream = _upstream(results)
    opposite = [-g for g in upstream]
    # A zero that is added to a result gets the very gradient array that the last op gets. So its
    # gradient shows whether a rule has changed that array in place.
    probes = [zeros_like(y, requires_grad=True) for y in results]
    watched = [y + probe for y, probe in zip(results, probes)]
    found = _gradients(watched, variables + probes, upstream)
    found_opposite = _gradients(results, variables, opposite)
    for g, seen in zip(upstream, found[len(variables) :]):
        if not seen.equal(g):
            return "a rule changed its upstream gradient in place. Write `g = g * 2`, not `g *= 2`."
    for name, x, old in zip(names, variables, before):
        if not np.array_equal(array_of(x), old, equal_nan=True):
            return f"{name} was changed in place. Compute a new array instead."

    for name, x, got, got_opposite in zip(names, variables, found, found_opposite):
        with np.errstate(all="ignore"):
            slopes = _central_differences(func, inputs, x, upstream, eps)
        for gradient, wanted, gs in [(got, slopes, upstream), (got_opposite, -slopes, opposite)]:
            if not np.allclose(gradient.numpy(), wanted, rtol, atol):
                wrong = ~np.isclose(gradient.numpy(), wanted, rtol, atol)
                return _mismatch(name, gradient.numpy(), wanted, wrong, gs)
    return None


def _central_differences(
    func: Callable[..., Any], inputs: Sequence[Any], x: Tensor, upstream: list[Array], eps: float
) -> Array:
    """How fast sum(upstream * result) changes with each element of `x`."""

    def results_after(step: float, place: tuple[int, ...]) -> list[Array]:
        # `x` itself moves, since `func` may not get it as an argument: it may be a layer's weight.
        moved = np.array(array_of(x))
        moved[place] += step
        with holding(x, moved):
            return [array_of(y) for y in _results(func, inputs)]

    slopes = np.zeros(x.shape)
    for place in np.ndindex(x.shape):
        pairs = zip(results_after(eps, place), results_after(-eps, place), upstream)
        slopes[place] = sum(((up - down) * g).sum() for up, down, g in pairs) / (2 * eps)
    return slopes


def _mismatch(name: str, got: Array, wanted: Array, wrong: Array, upstream: list[Array]) -> str:
    place = tuple(np.argwhere(wrong)[0].tolist())
    where = f" at {list(place)}" if place else ""
    shown = ", ".join(np.array2string(g, threshold=12, separator=", ") for g in upstream)
    return (
        f"the gradient of {name}{where} is {got[place]:.6g} by backward, but {wanted[place]:.6g} "
        f"by central differences, for the upstream gradient {shown}. {_likely_cause(got, wanted)}"
    )


def _likely_cause(got: Array, wanted: Array) -> str:
    if not np.isfinite(got).all():
        return "Does the rule divide by zero, or multiply zero by infinity?"
    if not got.any():
        return "No gradient arrived: is the rule missing, or was the graph cut?"
    if np.allclose(got, -wanted):
        return "The sign is wrong."
    largest = np.argmax(abs(got))
    factor = wanted.flat[largest] / got.flat[largest]
    if got.size > 1 and factor and np.allclose(got * factor, wanted):
        return f"Every element lacks a factor of {factor:.4g}."
    return "A rule returns the upstream gradient times the op's own derivative."


def _variables(inputs: Sequence[Any]) -> list[Tensor]:
    variables = [x for x in inputs if isinstance(x, Tensor) and x.requires_grad]
    if not variables:
        raise ValueError("there is nothing to check: make an input with requires_grad=True")
    if any(x.dtype != np.float64 for x in variables):
        raise TypeError("differences drown in rounding below float64: convert with double()")
    return variables


def _results(func: Callable[..., Any], inputs: Sequence[Any]) -> list[Tensor]:
    results = [y for y in as_list(func(*inputs)) if isinstance(y, Tensor)]
    if not (floats := [y for y in results if y.is_floating_point()]):
        raise TypeError("there is nothing to check: the function returned no Tensor of floats")
    return floats


def _upstream(results: list[Tensor]) -> list[Array]:
    """Random gradients for the results: the same on every run, and never near 0."""
    random = np.random.default_rng(0)
    sizes = [random.uniform(0.5, 2, y.shape) * random.choice([-1, 1], y.shape) for y in results]
    return [np.asarray(g.round(2), y.dtype) for g, y in zip(sizes, results)]


def _gradients(
    results: list[Tensor], variables: list[Tensor], upstream: list[Any], create_graph: bool = False
) -> list[Tensor]:
    tracked = [y for y in results if y.requires_grad]
    upstream = [g for g, y in zip(upstream, results, strict=True) if y.requires_grad]
    return grad(tracked, variables, upstream, True, create_graph, materialize_grads=True)
