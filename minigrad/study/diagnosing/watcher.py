"""Noting what a training loop does, as events.

A profile function (`sys.setprofile`) is told of each call, so nothing has to be replaced or hooked,
and the loop runs the very code that it would run unwatched.
"""

from __future__ import annotations

import inspect
import os
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, TypeAlias

import numpy as np

from ...api import Tensor
from ...api.reducing import softmax_along
from ...core import extension
from ...core.extension import Node, ancestors, array_of, mode, node_of
from ...nn import Module, Sigmoid, Softmax, functional
from ...optim import Optimizer
from . import events, rehearsal
from .events import Event, Key, Place, Readings, numbers_in

PACKAGE = f"{Path(__file__).parents[2]}{os.sep}"
COMPILER = f"{PACKAGE}compiler{os.sep}"
STANDARD = f"{Path(os.__file__).parent}{os.sep}"
MAX_PASSES = 1000  # The watch ends here, even if so many passes have not made up its steps.
# Is given a frame as it starts. It may return a function, which is given what the frame returns.
Handler: TypeAlias = Callable[[FrameType], Callable[[Any], None] | None]


class Watcher:
    """Collects `events`, and calls `on_enough` when they cover so many `steps`."""

    def __init__(self, steps: int, on_enough: Callable[[], None]) -> None:
        self.steps, self.on_enough = steps, on_enough
        self.events: list[Event] = []
        self.leaves: dict[Key, weakref.ref[Tensor]] = {}
        self.failure: Exception | None = None
        self._rehearsed: list[Event] | None = None  # The events of a rehearsal, while it runs.
        self._rehearsals: Counter[int] = Counter()  # Of each function, those that saw no training.
        self._returning: dict[FrameType, Callable[[Any], None]] = {}
        self._counts: Counter[Any] = Counter()  # Of steps, by optimizer or by place.
        self._latest: dict[Place, Readings] = {}  # What the last pass from each place left.
        self._noted: set[Any] = set()  # What needs only one event.
        self._open_steps = 0
        self._weighted: Module | None = None  # The latest layer with parameters.
        self._squasher: Module | None = None  # The latest Softmax or Sigmoid.
        self._softmax: Place | None = None
        self._rectified: Any = None

        by_function: dict[Any, Handler] = {
            Module.__call__: self._on_module,
            extension.backward: self._on_backward,
            extension.Tensor._apply: self._on_op,
            functional.relu: self._on_relu,
            softmax_along: self._on_softmax,
            functional.cross_entropy: self._on_class_loss,
            functional.nll_loss: self._on_class_loss,
            functional.binary_cross_entropy_with_logits: self._on_binary_loss,
            rehearsal.perform: self._on_rehearsal,
        }
        self._by_code = {id(inspect.unwrap(f).__code__): x for f, x in by_function.items()}
        # A user's own subclass may override these.
        self._by_name: dict[str, Handler] = {"step": self._on_step, "zero_grad": self._on_zero_grad}

    def start(self) -> None:
        if sys.getprofile() is not None:
            raise RuntimeError("diagnose cannot run under a profiler, or inside another diagnose")
        sys.setprofile(self._on_event)

    def stop(self) -> None:
        if sys.getprofile() == self._on_event:
            sys.setprofile(None)
        self._returning.clear()

    def _on_event(self, frame: FrameType, event: str, result: Any) -> None:
        try:
            if event == "call":
                code = frame.f_code
                handler = self._by_code.get(id(code)) or self._by_name.get(code.co_name)
                if code.co_qualname == rehearsal.COMPILED_CALL:
                    handler = self._on_compiled
                if handler is not None and self._can_see():
                    with np.errstate(all="ignore"):
                        if (then := handler(frame)) is not None:
                            self._returning[frame] = then
            elif event == "return":
                if _is_called_by_user(frame) and self._can_see():
                    self._look_for_cut(frame, result)
                if frame in self._returning:
                    with np.errstate(all="ignore"):
                        self._returning.pop(frame)(result)
        except Exception as error:  # It would otherwise be raised in the user's loop.
            self.failure = error
            self.on_enough()

    def _can_see(self) -> bool:
        """What happens in a trace does not really happen, so it counts only in a rehearsal."""
        return mode.trace is None or self._rehearsed is not None

    def _note(self, event: Event) -> None:
        if self._rehearsed is not None:
            self._rehearsed.append(event)
            return
        if isinstance(event, events.Call | events.Cut | events.Squashing):
            if event in self._noted:
                return
            self._noted.add(event)
        if self._count(event) <= self.steps and self._counts[events.Pass] <= MAX_PASSES:
            self.events.append(event)
        else:
            self.on_enough()

    def _count(self, event: Event) -> int:
        """The number of the step that this event begins or ends, or 0 if it does neither."""
        counted: Any = None
        if isinstance(event, events.Update):
            counted = event.optimizer
        elif isinstance(event, events.Pass | events.Reach):
            self._counts[events.Pass] += 1
        if isinstance(event, events.Pass) and not event.in_step:
            if not events.adds_to(self._latest.get(event.place, {}), event.before):
                counted = event.place
            self._latest[event.place] = event.after
        if counted is None:
            return 0
        self._counts[counted] += 1
        return self._counts[counted]

    def _key(self, x: Tensor) -> Key:
        """An object has one plain weak reference, whose id stays unique while it is kept."""
        return id(self.leaves.setdefault(id(reference := weakref.ref(x)), reference))

    def _read(self, tensors: Iterable[Tensor]) -> Readings:
        readings = {self._key(x): events.read(x) for x in tensors}
        return {key: reading for key, reading in readings.items() if reading is not None}

    # The loop.

    def _on_backward(self, frame: FrameType) -> Callable[[Any], None] | None:
        results = [result for result, _ in frame.f_locals["starts"]]
        leaves, chosen = _leaves_behind(results), frame.f_locals["inputs"]
        fills_grad = frame.f_locals["deliver"] is extension.backward.__defaults__[-1]  # type: ignore[index]
        if not fills_grad or mode.in_backward:
            self._note(events.Reach(frozenset(map(self._key, leaves))))
            return None
        if isinstance(chosen, Tensor | list | tuple):
            ids = set(map(id, [chosen] if isinstance(chosen, Tensor) else chosen))
            leaves = [x for x in leaves if id(x) in ids]
        values = numbers_in(array_of(results[0])) if len(results) == 1 else None
        loss = float(values.item()) if values is not None and values.size == 1 else None
        event = events.Pass(_place(frame), loss, bool(self._open_steps), self._read(leaves))

        def finish(_: Any) -> None:
            event.after = self._read(leaves)
            self._note(event)

        return finish

    def _on_step(self, frame: FrameType) -> Callable[[Any], None] | None:
        optimizer = _first_argument(frame)
        if not isinstance(optimizer, Optimizer) or self._open_steps:
            return None
        parameters = [x for group in optimizer.param_groups for x in group["params"]]
        event = events.Update(_place(frame), optimizer, self._read(parameters))
        self._open_steps += 1

        def finish(_: Any) -> None:
            self._open_steps -= 1
            event.after = self._read(parameters)
            self._note(event)

        return finish

    def _on_zero_grad(self, frame: FrameType) -> None:
        if isinstance(owner := _first_argument(frame), Module | Optimizer):
            self._note(events.Clearing(_place(frame), owner))

    def _on_compiled(self, frame: FrameType) -> Callable[[Any], None] | None:
        compiled, args, kwargs = (frame.f_locals[name] for name in ("self", "args", "kwargs"))
        is_spent = self._rehearsals[id(compiled)] >= 2 * self.steps
        if self._rehearsed is not None or not mode.recording or is_spent:
            return None
        rehearsed: list[Event] = []
        self._rehearsed = rehearsed
        try:
            rehearsal.rehearse(compiled, args, kwargs)
        finally:
            self._rehearsed = None
        if not any(isinstance(event, events.Pass | events.Update) for event in rehearsed):
            self._rehearsals[id(compiled)] += 1
        calls = compiled.call_counts.machine_code

        def finish(_: Any) -> None:
            if compiled.call_counts.machine_code > calls:  # Or else it ran eagerly, in plain view.
                for event in rehearsed:
                    self._note(event)

        return finish

    def _on_rehearsal(self, frame: FrameType) -> None:
        if self._rehearsed is not None and mode.trace is not None:
            self._rehearsed.clear()

    # The forward pass.

    def _on_module(self, frame: FrameType) -> Callable[[Any], None]:
        return partial(self._after_module, frame.f_locals["self"], _place(frame))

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
        self._note(events.Firing(_place(frame), self._weighted, fired, len(values)))

    def _on_softmax(self, frame: FrameType) -> None:
        if not frame.f_locals["log"]:
            self._softmax, self._squasher = _place(frame), None

    def _on_class_loss(self, frame: FrameType) -> None:
        x = frame.f_locals["input"]
        if isinstance(x, Tensor) and x.requires_grad and _are_probabilities(x):
            place = self._softmax or _place(frame)
            self._note(events.Squashing(place, frame.f_code.co_name, self._squasher))

    def _on_binary_loss(self, frame: FrameType) -> None:
        node = node_of(x) if isinstance(x := frame.f_locals["input"], Tensor) else None
        while node is not None and node.op.name in ("reshape", "index"):
            node = parent if isinstance(parent := node.parents[0], Node) else None
        if node is not None and node.op.name == "sigmoid":
            layer = self._squasher if node.scope is not None else None
            self._note(events.Squashing(_place(frame), frame.f_code.co_name, layer))

    def _look_for_cut(self, frame: FrameType, result: Any) -> None:
        """Note a call of ours that was given a tensor with a graph, and returned values without."""
        is_values = isinstance(result, Tensor | np.ndarray | list | float)
        if not is_values or getattr(result, "requires_grad", False):
            return
        if (first := (place := _place(frame), frame.f_code.co_name)) in self._noted:
            return
        given = [x for y in frame.f_locals.values() for x in (y if type(y) is tuple else [y])]
        if inputs := [x for x in given if isinstance(x, Tensor) and node_of(x) is not None]:
            if self._rehearsed is None:
                self._noted.add(first)
            leaves = frozenset(map(self._key, _leaves_behind(inputs)))
            self._note(events.Cut(place, frame.f_code.co_name, leaves))


def _stop_in_child() -> None:
    """A forked worker, as of a DataLoader, would otherwise be watched for as long as it lives."""
    if isinstance(watcher := getattr(sys.getprofile(), "__self__", None), Watcher):
        watcher.stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_in_child)


def _is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_standard = file.startswith(STANDARD) and "-packages" not in file
    return not file.startswith((PACKAGE, "<frozen")) and not is_standard


def _is_called_by_user(frame: FrameType) -> bool:
    """Whether this is a function of ours that the user called. In a trace, the compiler does so."""
    file, caller = frame.f_code.co_filename, frame.f_back
    if not file.startswith(PACKAGE) or file.startswith(COMPILER):
        return False
    while caller is not None and caller.f_code.co_filename.startswith(COMPILER):
        caller = caller.f_back
    return caller is not None and _is_users(caller)


def _place(frame: FrameType) -> Place:
    """The user's line that called this frame's function, directly or through others of ours."""
    frame = frame.f_back or frame
    while not _is_users(frame) and frame.f_back is not None:
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno)


def _first_argument(frame: FrameType) -> Any:
    code = frame.f_code
    return frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None


def _leaves_behind(results: list[Any]) -> list[Any]:
    sources = [node_of(x) or x for x in results if x.requires_grad]
    sources += [parent for node in ancestors(sources) for parent in node.parents]
    return list({id(x): x for x in sources if isinstance(x, Tensor)}.values())


def _ends_a_layer(node: Node) -> bool:
    """Whether a layer or a weight has just acted. A ReLU in a hinge loss is meant to be silent."""
    return node.scope is not None or any(isinstance(x, Tensor) for x in node.parents)


def _are_probabilities(x: Tensor) -> bool:
    values = numbers_in(array_of(x))
    if values is None or not values.ndim or not values.size:
        return False
    sums = values.sum(min(1, values.ndim - 1), np.float64)
    return bool(values.min() >= 0 and np.allclose(sums, 1, 0, 2e-3))
