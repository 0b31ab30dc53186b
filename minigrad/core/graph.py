"""The graph that forward computation leaves behind.

A Tensor points to the Node that made it, and a Node to its parents: the Nodes that made its
inputs or, for a leaf, the Tensor itself. Nothing points forward, so there are no cycles.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..ops.dialect import Array, Shape, cast, total
from ..ops.op import Op
from ..ops.shapes import Patch

if TYPE_CHECKING:
    from .tensor import Tensor

Source: TypeAlias = "Node | Tensor"  # Somewhere for a gradient to go.
Parents: TypeAlias = "Sequence[Source | None]"  # None for an input that needs no gradient.
Shares: TypeAlias = "list[tuple[Source, Array]]"
Wrap: TypeAlias = "Callable[[Array, Storage, Source | None], Tensor]"

# One clock times every op and every write, so that any two of them can be put in order.
tick = itertools.count(1).__next__
last_write = [0]


class Storage:
    """The memory behind a tensor and all of its views: it knows when it was last written."""

    written = 0
    name: str | None = None  # A graph keeps no constant Tensor, so its name is kept here.

    def touch(self) -> None:
        self.written = last_write[0] = tick()


class Node:
    """One step of the forward computation."""

    kind: str  # What was done, such as "mul".
    parents: Parents
    time: int
    # The values of the inputs, then any options, then the result; None once backward has run.
    values: list[Any] | None
    shape: Shape  # Of the result. Set when the values are released.

    name: str | None = None  # The user's name for the result.
    numbers: list[Any] | None = None  # Released values that are single numbers, for study to show.
    hooks: Sequence[Callable[[Array], Array]] = ()
    retained: Callable[[], Tensor | None] | None = None  # Whose `.grad` wants this gradient.
    # Set on the result of a Module: (a weak reference to it, when it began, the scope inside).
    scope: tuple[Any, int, Any] | None = None

    def backward(self, g: Array, parents: Parents, wrap: Wrap | None) -> Shares:
        """Each parent's share of `g`. With `wrap`, work on Tensors, so that this is recorded."""
        raise NotImplementedError

    def release(self) -> None:
        values, self.values = self.values, None
        if values is not None:
            self.shape = values[-1].shape

    def released_error(self) -> RuntimeError:
        return RuntimeError(
            f"backward has already run through this graph and released the values that "
            f"{self.kind} saved. Compute the result again, detach() what is carried over from an "
            f"earlier step, or pass retain_graph=True to the first backward()."
        )

    def changed_error(self, what: str, shape: Shape) -> RuntimeError:
        return RuntimeError(
            f"the gradient of {self.kind} needs its {what} (shape {shape}), which was changed in "
            f"place after {self.kind} ran. Call backward() before the change (an optimizer step "
            f"is one), or change a clone()."
        )

    def __repr__(self) -> str:
        return f"<{self.kind.title().replace('_', '')}Backward>"


class OpNode(Node):
    """A step that was one primitive op."""

    def __init__(
        self, op: Op, parents: Parents, values: list[Any], storages: list[Storage | None]
    ) -> None:
        self.op = op
        self.parents = parents
        self.values = values
        self.storages = storages  # Of the inputs, then the result. None for a plain number.
        self.time = tick()

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.op.name

    def backward(self, g: Array, parents: Parents, wrap: Wrap | None) -> Shares:
        values = self.values
        if values is None:
            raise self.released_error()
        if last_write[0] > self.time:
            self._check_unchanged(values, parents)

        at_hand = (values if wrap is None else self._as_tensors(values, wrap)) + [g, None, None]
        shares = []
        position = 0
        for rule, parent in zip(self.op.rules, parents):
            if parent is not None:
                value = values[position]
                at_hand[-2] = shape = value.shape
                at_hand[-1] = position
                share = rule.function(*rule.pick(at_hand))
                if type(share) is not Patch and (
                    share.shape != shape or share.dtype is not value.dtype
                ):
                    share = fit(share, shape, value.dtype)
                shares.append((parent, share))
            position += 1  # noqa: SIM113 (enumerate costs a tenth of a scalar op)
        return shares

    def release(self) -> None:
        values, self.values = self.values, None
        if values is not None:
            self.shape = shape = values[-1].shape
            if not shape and not self.op.options:
                self.numbers = values

    def _check_unchanged(self, values: list[Any], parents: Parents) -> None:
        inputs = self.op.inputs
        for rule, parent in zip(self.op.rules, parents):
            for i in rule.reads if parent is not None else ():
                what, place = (f"input `{inputs[i]}`", i) if i < len(inputs) else ("result", -1)
                storage = self.storages[place]
                if storage is not None and storage.written > self.time:
                    raise self.changed_error(what, values[place].shape)

    def _as_tensors(self, values: list[Any], wrap: Wrap) -> list[Any]:
        """The saved values, joined to the graph again."""
        tensors = list(values)
        for place, source in [*enumerate(self.parents), (-1, self)]:
            if (storage := self.storages[place]) is not None:
                tensors[place] = wrap(values[place], storage, source)
        return tensors


def fit(gradient: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Give a gradient the shape and dtype of its input.

    An element that broadcasting copied many times gets the sum of its copies' gradients.
    """
    if gradient.shape != shape:
        gradient = total(gradient, _grown_axes(shape, gradient.shape))
        if gradient.shape != shape:
            gradient = np.reshape(gradient, shape)
    return gradient if gradient.dtype == dtype else cast(gradient, dtype)


@lru_cache(maxsize=1024)
def _grown_axes(shape: Shape, grown: Shape) -> Shape:
    """The axes along which broadcasting made `grown` out of `shape`."""
    pairs = list(itertools.zip_longest(reversed(shape), reversed(grown)))
    if any(size not in (None, 1, new) for size, new in pairs):
        raise RuntimeError(f"a gradient of shape {grown} cannot fit {shape}")
    back = [i for i, (size, new) in enumerate(pairs) if new not in (None, size)]
    return tuple(len(grown) - 1 - i for i in reversed(back))
