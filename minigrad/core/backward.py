"""Starting a backward pass from Tensors, and handing its results back as Tensors."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import core
from ..ops.dialect import Array, StandIn, add_at, contiguous
from .engine import Patchwork, between, flow, whole
from .graph import Node, Source, Storage, fit
from .mode import QUIET, mode
from .record import ShapeError, adopt, as_dtype, wrap

if TYPE_CHECKING:
    from .tensor import Tensor

_accumulating = threading.RLock()  # Threads that share a leaf must not lose each other's sums.


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf, or of `inputs` alone."""
    chosen = None if inputs is None else {source_of(x): x for x in _listed(inputs)}
    if chosen is not None and not chosen:
        raise ValueError("`inputs` is empty: leave it out to reach every leaf")
    found = _run(_listed(tensors), grad_tensors, retain_graph, create_graph, chosen)
    # Only now is any `.grad` touched, so a pass that fails leaves them all as they were.
    taken: set[int] = set()
    with _accumulating:
        for source, gradient in found.items():
            tensor = source if chosen is None else chosen[source]
            if tensor._requires_grad:  # type: ignore[union-attr]
                _accumulate(tensor, gradient, taken)  # type: ignore[arg-type]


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
    """The gradient of `outputs` with respect to each input. No `.grad` changes."""
    if not only_inputs:
        raise ValueError("grad never changes a `.grad`: for that, use backward()")
    tensors = _listed(inputs)
    sources = [source_of(x) for x in tensors]
    found = _run(_listed(outputs), grad_outputs, retain_graph, create_graph, set(sources))
    gradients: list[Tensor | None] = []
    taken: set[int] = set()
    for position, (x, source) in enumerate(zip(tensors, sources)):
        if source in found:
            gradients.append(_own(whole(found[source]), taken))
        elif materialize_grads or allow_unused:
            gradients.append(x.new_zeros(x.shape) if materialize_grads else None)
        else:
            raise RuntimeError(
                f"input {position} (shape {x.shape}) was not used to compute the outputs. "
                f"Pass allow_unused=True to get None for it."
            )
    return gradients


def source_of(x: Tensor) -> Source:
    """Where the gradient of `x` gathers: at the node that made it, or at `x` if it is a leaf."""
    if not isinstance(x, core.Tensor):
        raise TypeError(f"only a Tensor has a gradient, not {type(x).__name__}")
    if not x._requires_grad:
        raise RuntimeError(
            f"this tensor (shape {x.shape}) does not require a gradient. Make the inputs with "
            f"requires_grad=True, and compute it outside no_grad() and without detach()."
        )
    if x._view is not None:
        x._view.check_current("backward")
    return x if x._node is None else x._node


def seed(output: Tensor, gradient: Any) -> Tensor:
    """The gradient that a backward pass starts from."""
    array = output._array
    if gradient is None:
        if array.size != 1:
            raise RuntimeError(
                f"backward needs a single number, but this tensor has shape {array.shape}. "
                f"Reduce it with sum() or mean(), or pass a gradient of the same shape."
            )
        return adopt(array.dtype.type(1).reshape(array.shape))
    start = as_dtype(gradient, array.dtype)
    if start.shape != array.shape:
        raise ShapeError(
            f"the gradient has shape {start.shape}, but its tensor has shape {array.shape}"
        )
    return start.clone()


def _run(
    outputs: list[Tensor],
    gradients: Any,
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Any,
) -> dict[Source, Any]:
    """The gradients of the `inputs`, or of every leaf if there are none."""
    if not isinstance(gradients, list | tuple):
        gradients = [None] * len(outputs) if gradients is None else [gradients]
    if len(gradients) != len(outputs):
        raise ValueError(f"there are {len(outputs)} outputs but {len(gradients)} gradients")
    retain = create_graph if retain_graph is None else retain_graph

    before = mode.recording, mode.unwatched
    mode.recording, mode.unwatched = create_graph, mode.on_backward is None
    try:
        totals: dict[Source, Any] = {}
        for output, gradient in zip(outputs, gradients):
            source, start = source_of(output), seed(output, gradient)
            share = start if create_graph else start._array
            totals[source] = totals[source] + share if source in totals else share
        return QUIET.copy().run(_finish, totals, retain, create_graph, inputs)
    finally:
        mode.recording, mode.unwatched = before


def _finish(
    totals: dict[Source, Any], retain: bool, create_graph: bool, inputs: Any
) -> dict[Source, Any]:
    wanted = None if inputs is None else between(totals, inputs)
    found: dict[Source, Any] = {}
    watch = mode.on_backward
    for step in flow(totals, retain, wrap if create_graph else None, wanted):
        if watch is not None:
            watch(step)
        node = step[0]
        if inputs is not None:
            if node in inputs:
                found[node] = step[1]
        elif node.retained is not None and (tensor := node.retained()) is not None:
            found[tensor] = step[1]
    for leaf, total in totals.items():
        if inputs is None or leaf in inputs:
            for hook in leaf._hooks:  # type: ignore[union-attr]
                total = hook(whole(total))
            found[leaf] = total
    return found


def _accumulate(tensor: Tensor, gradient: Any, taken: set[int]) -> None:
    held = tensor._grad
    if type(gradient) is Patchwork:
        if held is not None and gradient.rest is None and _is_plain(held, gradient):
            for patch in gradient.patches:  # A few rows of a large table cost a few rows.
                add_at(held._array, patch.key, patch.values)
            held._storage.touch()
            return
        gradient = gradient.whole()
    if gradient.dtype is not tensor._array.dtype or gradient.shape != tensor._array.shape:
        gradient = fit(gradient, tensor.shape, tensor.dtype)  # `.data` was replaced meanwhile.

    if held is None:
        tensor._grad = _own(gradient, taken)
    elif isinstance(gradient, core.Tensor):
        with core.enable_grad():
            tensor._grad = held + gradient
    elif held._requires_grad:
        tensor._grad = adopt(held._array + gradient)
    else:
        with core.no_grad():
            held += wrap(gradient, Storage())


def _is_plain(held: Tensor, gradient: Patchwork) -> bool:
    """Whether the patches can be added to `held` directly: nothing is recorded or traced."""
    return (
        type(held._array) is np.ndarray
        and not isinstance(gradient.patches[0].values, StandIn)
        and not held._requires_grad
        and held._array.flags.writeable
        and held.shape == gradient.shape
    )


def _own(gradient: Array, taken: set[int]) -> Tensor:
    """A Tensor for a gradient, which is copied if it may share its memory with another."""
    if isinstance(gradient, core.Tensor):
        with core.enable_grad():
            return gradient.clone()
    fresh = type(gradient) is np.ndarray and gradient.base is None and gradient.flags.c_contiguous
    if not fresh or id(gradient) in taken:
        return adopt(contiguous(gradient))
    taken.add(id(gradient))
    return adopt(gradient)


def _listed(tensors: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [tensors] if isinstance(tensors, core.Tensor) else list(tensors)


class Hook:
    """A user's function that sees a gradient on its way, and may replace it."""

    def __init__(self, function: Callable[[Tensor], Any], hooks: list[Any]) -> None:
        self.function = function
        self.active = True
        hooks[:] = [hook for hook in hooks if hook.active] + [self]

    def __call__(self, g: Array) -> Array:
        if not self.active:
            return g
        recorded = isinstance(g, core.Tensor)
        # Copies, since other nodes may share this gradient and the user may keep or change it.
        given = g.clone() if recorded else adopt(contiguous(g))
        returned = self.function(given)
        result = given if returned is None else as_dtype(returned, g.dtype)
        if result.shape != g.shape:
            raise ShapeError(f"a hook turned a gradient of shape {g.shape} into {result.shape}")
        return result if recorded else contiguous(result._array)

    def remove(self) -> None:
        self.active = False


def register_hook(x: Tensor, function: Callable[[Tensor], Any]) -> Hook:
    """Call `function` with each gradient of `x`. What it returns, if anything, flows on."""
    source = source_of(x)
    if isinstance(source, Node):
        source.hooks = hooks = list(source.hooks)
    else:
        source._hooks = hooks = list(source._hooks)
    return Hook(function, hooks)


def retain_grad(x: Tensor) -> None:
    """Have backward fill in the `.grad` of `x`, although it is not a leaf."""
    source = source_of(x)
    if isinstance(source, Node):
        source.retained = weakref.ref(x)
