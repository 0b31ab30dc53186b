"""Starting a backward pass from several results, or towards some inputs alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..api import Tensor
from ..core import extension as engine


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf, or of `inputs` alone.

    This is `Tensor.backward` for several results in one pass. `grad_tensors` has the gradient to
    start from for each, which a single number does not need. `retain_graph` keeps the saved values
    for another pass. `create_graph` records the pass itself, so that its gradients can be
    differentiated.
    """
    starts = _starts(tensors, grad_tensors, create_graph)
    engine.backward(starts, retain_graph, create_graph, inputs)


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    *,
    materialize_grads: bool = False,
) -> list[Any]:
    """The gradient of `outputs` with respect to each of `inputs`, as a list. No `.grad` changes.

    `grad_outputs` has the gradient to start from for each output, which a single number does not
    need. `retain_graph` keeps the saved values for another pass. `create_graph` records the pass
    itself, so that its gradients can be differentiated.

    An input that the outputs do not depend on is an error. With `allow_unused` it gets None, and
    with `materialize_grads` zeros. `only_inputs` must stay True.

    >>> x = minigrad.tensor(2.0, requires_grad=True)
    >>> (slope,) = minigrad.autograd.grad(x**3, x, create_graph=True)
    >>> slope.item(), minigrad.autograd.grad(slope, x)
    (12.0, [tensor(12.)])
    """
    if not only_inputs:
        raise ValueError("grad never changes a `.grad`: for that, use backward()")
    tensors = _listed(inputs)
    starts = _starts(outputs, grad_outputs, create_graph)
    found = engine.gradients_for(tensors, starts, retain_graph, create_graph)
    for position, x in enumerate(tensors):
        if x not in found and materialize_grads:
            found[x] = x.new_zeros(x.shape)
        if x not in found and not allow_unused:
            raise RuntimeError(
                f"input {position} (shape {x.shape}) was not used to compute the outputs. "
                f"Pass allow_unused=True to get None for it."
            )
    return [found.get(x) for x in tensors]


def _listed(tensors: Tensor | Iterable[Tensor]) -> list[Any]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _starts(outputs: Any, gradients: Any, create_graph: bool) -> engine.Starts:
    """Each output, with the gradient that it starts from."""
    results = _listed(outputs)
    if not isinstance(gradients, list | tuple):
        gradients = [None] * len(results) if gradients is None else [gradients]
    if len(gradients) != len(results):
        raise ValueError(f"there are {len(results)} outputs but {len(gradients)} gradients")
    return [(y, engine.start_gradient(y, g, create_graph)) for y, g in zip(results, gradients)]
