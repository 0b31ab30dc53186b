"""`scan` on a user's function: inside a compiled function, or with guards of its own."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...api import Tensor, adopt
from ...core.tensor import mode
from ...core.views import memory_of
from ...scanning.plain import Steps, Tensors, Turn, plain_steps
from ..errors import CompileError, RunEagerly
from ..nodes import shelf
from ..nodes.loop_node import LoopCall, cannot_repeat, parent_of
from ..nodes.loop_steps import LoopCode
from ..program.tracing import Tracer
from .attempts import Failure, attempted, tracing_lock
from .closures import Closure
from .loop_bodies import Body
from .programs import MOST_PROGRAMS
from .recording import Capture, Lessons
from .replay import STALE, Replay, define, guarded_arrays


def compiled_steps(step: Turn, carry: Tensors, xs: Tensors, rows: range) -> Steps | None:
    """All of the steps, or just the first. None if nothing has run."""
    if mode.trace is not None:
        capture = vars(mode.trace).get("owner")
        return _within(capture, step, carry, xs, rows) if isinstance(capture, Capture) else None
    real = all(isinstance(x._array, np.ndarray | np.generic) for x in [*carry, *xs])
    if not real or mode.on_forward is not None or mode.on_backward is not None:
        return None
    return _alone(step, carry, xs, rows)


def _part(xs: Tensors, rows: range) -> Tensors:
    first, last = sorted((rows[0], rows[-1]))
    return [x if len(x) == len(rows) else x[first : last + 1] for x in xs]


def _plain(step: Turn, inputs: Tensors, carries: int, count: int, rows: range) -> Tensors:
    order = range(len(rows))[:: rows.step]
    steps = plain_steps(step, inputs[:carries], inputs[carries : carries + count], order)
    return [*steps.carry, *steps.outputs]


# Inside a compiled function, whose guards and watcher serve the step too.


def _within(capture: Capture, step: Turn, carry: Tensors, xs: Tensors, rows: range) -> Steps | None:
    trace, xs = capture.trace, _part(xs, rows)
    if not all(type(x._array) is Tracer for x in [*carry, *xs]):
        return None
    body = Body(capture, step, carry, [x[min(rows.step, 0)] for x in xs], rows.step < 0, xs)
    if body.code is None:
        return Steps(1, body.carry, [y[None] for y in body.ys], body.outline)

    def plain(inputs: Tensors) -> Tensors:
        if not body.surroundings.unchanged(step) or any(x.value is not y for x, y in values):
            raise RunEagerly("it changes what scan's function reads, and then differentiates twice")
        return _plain(step, inputs, len(carry), len(xs), rows)

    arrays = [x._array for x in carry]
    arrays += [trace.array(x.value, x.example) for x in body.written.values()]
    arrays += [np.zeros(x.shape, x.dtype) for x in body.gradients.values()]
    carries = len(arrays)
    parents = [*map(parent_of, carry), *[None] * (carries - len(carry)), *map(parent_of, xs)]
    arrays += [x._array for x in xs] + [trace.array(*each) for each in body.shared()]
    arrays = list(map(_as_it_is_now, arrays))
    values = [(x.tracer.memory, x.tracer.memory.value) for x in capture.inputs.all]
    values += [(memory, memory.value) for memory in body.surroundings.memories]
    call = LoopCall(body.code, len(rows), arrays, [None] * len(arrays), Tensor)
    results: Any = call.run([*parents, *body.closed_over], plain if body.is_pure else None)

    left = iter(results[len(carry) : carries])
    for memory, last in zip(body.written, left):
        memory.written = last._array.value
    for held, last in zip(body.gradients, left):
        held.fields["_grad"] = last
    new_carry, outputs = results[: len(carry)], results[carries:]
    for result, first in zip([*new_carry, *outputs], [*body.carry, *body.ys]):
        result._array.example[...] = first._array.example  # What follows is tried on these.
    return Steps(len(rows), new_carry, outputs, body.outline)


def _as_it_is_now(x: Any) -> Any:
    """An array that later writes to its memory leave alone."""
    if type(x) is not Tracer:
        return x
    return x.trace.array(x.value, x.example.copy() if x.memory.constant else x.example)


# By itself.


class Traced(NamedTuple):
    # Tests the guards, and finds the arrays of the written and the fixed inputs, their Tensors, the
    # Tensors that get a gradient, and those whose `.grad` is replaced.
    bind: Replay
    code: LoopCode | None = None  # None if the step has to run as it stands.
    outline: Any = None
    written: int = 0
    gradients: int = 0
    is_pure: bool = False
    nbytes: int = 0  # Of the tensors that its guards keep alive.


class Variants:
    """What has been traced from one function, for carries and rows of one form."""

    def __init__(self) -> None:
        self.traced: list[Traced] = []
        self.lessons = Lessons()

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes + (x.code.nbytes if x.code else 0) for x in self.traced)


def _alone(step: Turn, carry: Tensors, xs: Tensors, rows: range) -> Steps | None:
    if (closure := Closure(step)).assigns:
        return None
    xs, reverse = _part(xs, rows), rows.step < 0
    given = [*carry, *xs]
    parents = list(map(parent_of, given))
    examples = [x._array for x in carry] + [x._array[-reverse] for x in xs]
    forms = [(x.shape, x.dtype, parent is not None) for x, parent in zip(examples, parents)]
    variants = shelf.fetch((*closure.key, len(carry), *forms, reverse), Variants)
    for traced in variants.traced:
        if (found := traced.bind(closure.parts, {})) is not STALE:
            break
    else:
        new = _trace(closure, variants, examples, parents, len(carry), reverse)
        if new is None or (found := (traced := new).bind(closure.parts, {})) is STALE:
            return None
    if traced.code is None:
        return None
    arrays, tensors, closed_over, regraded = found
    storages = [None if x is None else x._storage for x in tensors]
    count, written, carries = len(carry), traced.written, len(traced.code.loop.carried)
    if any(x._storage in storages[:written] for x in xs):
        return None

    def plain(inputs: Tensors) -> Tensors:
        now = traced.bind(closure.parts, {})
        if now is STALE or not _same(now, found):
            raise cannot_repeat("something that it reads has changed since")
        return _plain(closure.rebuilt(closure.parts), inputs, count, len(xs), rows)

    def in_order(own: list[Any], outer: list[Any], gradients: list[Any]) -> list[Any]:
        return [*own[:count], *outer[:written], *gradients, *own[count:], *outer[written:]]

    new_gradients = list(traced.code.loop.carried)[count + written :]
    others = [None if x is None else parent_of(x) for x in closed_over]
    nothing = [None] * traced.gradients
    zeros = [np.zeros((), x.dtype) for x in new_gradients]
    results = LoopCall(
        traced.code, len(rows), in_order([x._array for x in given], arrays, zeros),
        in_order([x._storage for x in given], storages, nothing), Tensor,
    ).run(
        in_order(parents, [None] * written + others, nothing),
        plain if traced.is_pure else None,
    )  # fmt: skip
    if results is None:  # Nothing has been written, and the plain loop will raise the error.
        return None
    for array, storage, last in zip(arrays[:written], storages, results[count:]):
        array[...] = last._array
        storage.touch()  # type: ignore[union-attr]
    for i, tensor in enumerate(regraded):
        tensor._grad = results[count + written + i] if i < traced.gradients else None
    return Steps(len(rows), results[:count], results[carries:], traced.outline)


def _same(a: Any, b: Any) -> bool:
    """Whether `bind` has twice found the same values, and the same Tensors to give gradients to."""
    values = all(x is y or np.array_equal(x, y, equal_nan=True) for x, y in zip(a[0], b[0]))
    return values and all(map(operator.is_, a[2], b[2]))


def _trace(
    closure: Closure,
    variants: Variants,
    examples: list[Any],
    parents: list[Any],
    carries: int,
    reverse: bool,
) -> Traced | None:
    def run(capture: Capture, step: Turn) -> Body:
        given = [adopt(np.array(x)) for x in examples]
        for x, parent in zip(given, parents):
            x._requires_grad = parent is not None
        return Body(capture, step, given[:carries], given[carries:], reverse, [])

    with tracing_lock:
        traced = attempted(variants.lessons, partial(closure.trace, run), _bound)
        if isinstance(traced, Failure):
            if not isinstance(traced.error, CompileError | RunEagerly):
                return None  # The function's own error, which the plain loop will raise.
            traced = Traced(define(traced.capture.guards, ["return None"]))
        variants.traced = [traced, *variants.traced[: MOST_PROGRAMS - 1]]
        return traced


def _bound(capture: Capture) -> Traced:
    body: Body = capture.result
    if body.code is None or capture.trace.steady:
        raise RunEagerly("its steps differ")
    inputs, guards = capture.inputs.all, capture.guards
    values = [x.value for x in body.written.values()] + [value for value, _ in body.shared()]
    arrays = guarded_arrays(capture, [held for held in inputs if held.value in values])
    arrays |= {value: source for source, value in capture.trace.numbers.items()}
    tensors = {held.value: held.source for held in inputs if held.tensor is not None}
    sources = {id(x.fields.get("_node") or x.tensor): x.source for x in inputs}
    regraded = [*body.gradients, *(x for x in body.regraded if x not in body.gradients)]
    found = [
        [arrays[value] for value in values],
        [tensors.get(value, "None") for value in values],
        [sources.get(id(source), "None") for source in body.closed_over],
        [held.source for held in regraded],
    ]
    guards.scope |= {"contiguous": np.ascontiguousarray, "memory_of": memory_of}
    bind = define(guards, ["return " + ", ".join(f"[{', '.join(each)}]" for each in found)])
    size = sum(held.array.nbytes for held in inputs)
    counts = len(body.written), len(body.gradients)
    return Traced(bind, body.code, body.outline, *counts, body.is_pure, size)
