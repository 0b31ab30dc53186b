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
from types import FrameType
from typing import Any

import numpy as np

from ...api import Tensor
from ...core import extension
from ...core.extension import ancestors, array_of, mode, node_of
from ...nn import Module
from ...optim import Optimizer
from . import events, rehearsal
from .call_frames import Handler, first_argument, is_called_by_user, place_of
from .events import Event, Key, Place, Readings, numbers_in
from .forward_watcher import ForwardWatcher

MAX_PASSES = 1000  # The watch ends here, even if so many passes have not made up its steps.
# What an ordinary pass does with its gradients. `autograd.grad` collects them instead.
ADD_TO_GRAD = inspect.signature(extension.backward).parameters["deliver"].default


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
        self._open_steps = 0  # More than 0 while an optimizer's `step` runs.

        by_function: dict[Any, Handler] = ForwardWatcher(self._note).handlers() | {
            extension.backward: self._on_backward,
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
                if is_called_by_user(frame) and self._can_see():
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

    def _on_backward(self, frame: FrameType) -> Callable[[Any], None] | None:
        results = [result for result, _ in frame.f_locals["starts"]]
        leaves, chosen = _leaves_behind(results), frame.f_locals["inputs"]
        fills_grad = frame.f_locals["deliver"] is ADD_TO_GRAD
        if not fills_grad or mode.in_backward:
            self._note(events.Reach(frozenset(map(self._key, leaves))))
            return None
        if isinstance(chosen, Tensor | list | tuple):
            ids = set(map(id, [chosen] if isinstance(chosen, Tensor) else chosen))
            leaves = [x for x in leaves if id(x) in ids]
        values = numbers_in(array_of(results[0])) if len(results) == 1 else None
        loss = float(values.item()) if values is not None and values.size == 1 else None
        event = events.Pass(place_of(frame), loss, bool(self._open_steps), self._read(leaves))

        def finish(_: Any) -> None:
            event.after = self._read(leaves)
            self._note(event)

        return finish

    def _on_step(self, frame: FrameType) -> Callable[[Any], None] | None:
        optimizer = first_argument(frame)
        if not isinstance(optimizer, Optimizer) or self._open_steps:
            return None
        parameters = [x for group in optimizer.param_groups for x in group["params"]]
        event = events.Update(place_of(frame), optimizer, self._read(parameters))
        self._open_steps += 1

        def finish(_: Any) -> None:
            self._open_steps -= 1
            event.after = self._read(parameters)
            self._note(event)

        return finish

    def _on_zero_grad(self, frame: FrameType) -> None:
        if isinstance(owner := first_argument(frame), Module | Optimizer):
            self._note(events.Clearing(place_of(frame), owner))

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

    def _look_for_cut(self, frame: FrameType, result: Any) -> None:
        """Note a call of ours that was given a tensor with a graph, and returned values without."""
        is_values = isinstance(result, Tensor | np.ndarray | list | float)
        if not is_values or getattr(result, "requires_grad", False):
            return
        if (first := (place := place_of(frame), frame.f_code.co_name)) in self._noted:
            return
        given = [x for y in frame.f_locals.values() for x in (y if type(y) is tuple else [y])]
        if inputs := [x for x in given if isinstance(x, Tensor) and node_of(x) is not None]:
            if self._rehearsed is None:
                self._noted.add(first)
            leaves = frozenset(map(self._key, _leaves_behind(inputs)))
            self._note(events.Cut(place, leaves))


def _stop_in_child() -> None:
    """A forked worker, as of a DataLoader, would otherwise be watched for as long as it lives."""
    if isinstance(watcher := getattr(sys.getprofile(), "__self__", None), Watcher):
        watcher.stop()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_in_child)


def _leaves_behind(results: list[Any]) -> list[Any]:
    sources = [node_of(x) or x for x in results if x.requires_grad]
    sources += [parent for node in ancestors(sources) for parent in node.parents]
    return list({id(x): x for x in sources if isinstance(x, Tensor)}.values())
