"""Noting what happens in a forward pass: which modules run, and what ReLUs and losses are given."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from ...api import Tensor
from ...api.reducing import softmax_along
from ...core import extension
from ...core.extension import Node, array_of, mode, node_of
from ...nn import Module, Sigmoid, Softmax, functional
from . import events
from .call_frames import Handler, place_of
from .events import Event, Place, numbers_in


class ForwardWatcher:
    """Passes an event to `note` for each call that its `handlers` find of interest."""

    def __init__(self, note: Callable[[Event], None]) -> None:
        self._note = note
        self._weighted: Module | None = None  # The latest layer with parameters.
        self._squasher: Module | None = None  # The latest Softmax or Sigmoid.
        self._softmax: Place | None = None  # The line of the latest softmax.
        self._rectified: float | None = None  # The time of the node that a ReLU was last given.

    def handlers(self) -> dict[Any, Handler]:
        """The handler for the calls of each function."""
        return {
            Module.__call__: self._on_module,
            extension.Tensor._apply: self._on_op,
            functional.relu: self._on_relu,
            softmax_along: self._on_softmax,
            functional.cross_entropy: self._on_class_loss,
            functional.nll_loss: self._on_class_loss,
            functional.binary_cross_entropy_with_logits: self._on_binary_loss,
        }

    def _on_module(self, frame: FrameType) -> Callable[[Any], None]:
        return partial(self._after_module, frame.f_locals["self"], place_of(frame))

    def _after_module(self, module: Module, place: Place, result: Any) -> None:
        self._note(events.Call(place, module))
        if isinstance(module, Softmax | Sigmoid):
            self._squasher = module
        if next(module.children(), None) is None and next(module.parameters(), None) is not None:
            self._weighted = module

    def _on_op(self, frame: FrameType) -> None:
        if frame.f_locals["op"].name == "relu":
            self._look_at_units(frame, frame.f_locals["operands"][0])

    def _on_relu(self, frame: FrameType) -> None:
        self._look_at_units(frame, frame.f_locals["input"])

    def _look_at_units(self, frame: FrameType, x: Any) -> None:
        node = node_of(x) if isinstance(x, Tensor) and mode.recording else None
        if node is None or node.time == self._rectified or not _ends_a_layer(node):
            return
        self._rectified = node.time  # `functional.relu` may go on to the op.
        if (values := numbers_in(array_of(x))) is None or values.ndim < 2:
            return
        has_channels = values.ndim > 3 or type(self._weighted).__name__.endswith("1d")
        by_unit = np.moveaxis(values, 1 if has_channels else -1, 0)
        fired = ~np.all(by_unit <= 0, tuple(range(1, values.ndim)))  # A NaN is another matter.
        self._note(events.Firing(place_of(frame), self._weighted, fired, len(values)))

    def _on_softmax(self, frame: FrameType) -> None:
        if not frame.f_locals["log"]:
            self._softmax, self._squasher = place_of(frame), None

    def _on_class_loss(self, frame: FrameType) -> None:
        x = frame.f_locals["input"]
        if isinstance(x, Tensor) and x.requires_grad and _are_probabilities(x):
            place = self._softmax or place_of(frame)
            self._note(events.Squashing(place, frame.f_code.co_name, self._squasher))

    def _on_binary_loss(self, frame: FrameType) -> None:
        node = node_of(x) if isinstance(x := frame.f_locals["input"], Tensor) else None
        while node is not None and node.op.name in ("reshape", "index"):
            node = parent if isinstance(parent := node.parents[0], Node) else None
        if node is not None and node.op.name == "sigmoid":
            layer = self._squasher if node.scope is not None else None
            self._note(events.Squashing(place_of(frame), frame.f_code.co_name, layer))


def _ends_a_layer(node: Node) -> bool:
    """Whether a layer or a weight has just acted. A ReLU in a hinge loss is meant to be silent."""
    return node.scope is not None or any(isinstance(x, Tensor) for x in node.parents)


def _are_probabilities(x: Tensor) -> bool:
    values = numbers_in(array_of(x))
    if values is None or not values.ndim or not values.size:
        return False
    sums = values.sum(min(1, values.ndim - 1), np.float64)
    return bool(values.min() >= 0 and np.allclose(sums, 1, 0, 2e-3))
