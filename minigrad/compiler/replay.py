"""Write the Python function that takes the place of a traced one.

It tests the guards, runs the machine code, and leaves behind what the eager call would have:
results, gradients, and the marks that say which tensors were written. All of that is spelled out
line by line, since on a small network a loop over the tensors would cost as much as the step.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import empty

from .. import threads
from ..core import Tensor
from ..core.engine import ancestors
from ..core.graph import Node, Parents, Shares, Storage, Wrap, last_write, tick
from ..core.record import wrap
from ..ops.dialect import Array, Shape
from .capture import Capture, Input
from .errors import RunEagerly
from .executable import Executable
from .guards import Guards
from .program import Value
from .slots import is_plain
from .runtime import aligned, runtime
from .symbols import Symbol
from .tracing import Tracer

STALE: Any = object()  # What a replay returns when a guard fails.
Replay = Callable[[Any, Any], Any]


class SpentNode(Node):
    """What a loss has for a graph once a compiled function has run backward through it."""

    kind, parents, values, time = "compiled", (), None, 0

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def backward(self, g: Array, parents: Parents, wrap: Wrap | None) -> Shares:
        raise self.released_error()


def define(guards: Guards, body: list[str]) -> Replay:
    lines = [
        "def replay(args, kwargs):",
        "try:",
        f"    if not ({' and '.join(guards.tests)}): return STALE",
        "except Exception:",  # What a guard looks at may no longer even exist.
        "    return STALE",
        *body,
    ]
    guards.scope["STALE"] = STALE
    exec(compile("\n    ".join(lines), "<minigrad.compile>", "exec"), guards.scope)
    return guards.scope.pop("replay")  # type: ignore[no-any-return]


class Results:
    """What a call leaves behind, as outputs of its program and as the code that wraps them."""

    def __init__(self, capture: Capture) -> None:
        self.capture, self.program = capture, capture.trace.program
        self.given = {
            id(held.tracer if held.tensor is None else held.tensor): held for held in capture.inputs
        }
        self.made: dict[int, str] = {}
        self.memories = {id(held.tracer.memory) for held in capture.inputs}
        self.first: list[str] = []  # Lines that run before any `.grad` is let go of,
        self.before: list[str] = []  # that make the output arrays,
        self.after: list[str] = []  # and that put them in Tensors.

        self.regraded = [held for held in capture.inputs if held.replaced_gradient]
        for held in self.regraded:
            gradient = self.expression(held.new_gradient, reusable=True)
            self.after.append(f"{held.source}._grad = {gradient}")
        self.returned = self.expression(capture.result)
        self.program.writes = {
            held.value: held.tracer.memory.value for held in capture.inputs if held.written
        }

    def fingerprint(self) -> list[Any]:
        plain = [repr(x) for x in self.capture.guards.scope.values() if is_plain(x)]
        return [*self.program.fingerprint(), self.returned, *plain]

    def expression(self, x: Any, reusable: bool = False) -> str:
        name = self.capture.guards.name
        if id(x) in self.given:
            self.first.append(f"kept{len(self.first)} = {self.given[id(x)].source}")
            return f"kept{len(self.first) - 1}"
        if isinstance(x, Tensor | Tracer):
            if id(x) not in self.made:
                self.made[id(x)] = self._output(x, reusable)
            return self.made[id(x)]
        if type(x) is Symbol:
            return x.source
        if type(x) is not tuple and (is_plain(x) or id(x) in self.capture.reach.seen):
            return name(x)
        if type(x) is dict:
            pairs = [f"{self.expression(key)}: {self.expression(item)}" for key, item in x.items()]
            return "{" + ", ".join(pairs) + "}"
        if type(x) in (tuple, list) or hasattr(x, "_fields"):
            items = "(" + "".join(f"{self.expression(item)}, " for item in x) + ")"
            return items if type(x) is tuple else f"{name(getattr(x, '_make', list))}({items})"
        raise RunEagerly(f"it returns a {type(x).__name__}, which cannot be rebuilt")

    def _output(self, x: Tensor | Tracer, reusable: bool) -> str:
        tracer = self.capture.trace.lift(x._array if isinstance(x, Tensor) else x)
        if id(tracer.memory) in self.memories:
            raise RunEagerly("it returns a view of an input or of another result")
        self.memories.add(id(tracer.memory))
        n, name = len(self.program.outputs), self.capture.guards.name
        self.program.outputs.append(tracer.value)
        form = f"{tracer.shape}, {name(tracer.dtype)}"
        node = _node_for(x) if isinstance(x, Tensor) else None

        if reusable and node is None:
            # Last call's gradient can be overwritten, unless somebody has kept it or a view of it.
            holders = f"holders(t{n}) + holders(o{n}) + holders(memory{n})"
            self.capture.guards.scope |= dict.fromkeys(
                [f"t{n}", f"o{n}", f"memory{n}", f"alone{n}"]
            )
            self.before += [
                f"global t{n}, o{n}, memory{n}, alone{n}",
                f"if {holders} != alone{n} or t{n}._array is not o{n} or t{n}._requires_grad:",
                f"    o{n} = aligned_array({form}); memory{n} = o{n}.base",
                f"    t{n} = wrap(o{n}, Storage()); alone{n} = {holders}",
            ]
            return f"t{n}"
        self.before.append(f"o{n} = empty({form})")
        if isinstance(x, Tracer):
            return f"o{n}"
        self.after.append(f"t{n} = wrap(o{n}, Storage(), {name(node)})")
        return f"t{n}"


def _node_for(result: Tensor) -> Node | None:
    if not result._requires_grad:
        return None
    if result._node is None or all(node.values is not None for node in ancestors([result._node])):
        raise RunEagerly(
            "it returns a tensor whose graph backward may still need. Call backward inside the "
            "function, or use no_grad"
        )
    return SpentNode(result.shape)


def aligned_array(shape: Shape, dtype: np.dtype[Any]) -> Array:
    return aligned(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)


def build(results: Results, function: Callable[..., Any]) -> tuple[Replay, Executable]:
    capture, guards = results.capture, results.capture.guards
    live = set(results.program.live())
    used = [held for held in capture.inputs if held.value in live]
    _keep_apart(guards, used, capture.inputs)
    arrays: dict[Value, str] = {}
    for held in capture.inputs:
        if held.role == "argument" or held in used:
            arrays.setdefault(held.value, _array_of(guards, held))
    fixed = {x.value: x.array for x in used if x.role == "state" and x.array.flags.c_contiguous}
    guards.require(f"threads.count == {threads.count}")
    executable = Executable(results.program, fixed, threads.count)

    numbers = {value: source for source, value in capture.trace.numbers.items()}
    passed = [f"a{i}" for i in range(len(executable.given))]
    lines = results.first + [f"{a} = {arrays[x]}" for a, x in zip(passed, executable.given)]
    passed += [f"o{i}" for i in range(len(results.program.outputs))]
    read = {held.source for held in used}
    lines += [
        f"{held.source}._grad = None"
        for held in results.regraded
        if f"{held.source}._grad" not in read
    ]
    packed = [f"id({array})" for array in passed] + [numbers[x] for x in executable.numbers]
    lines += [*results.before, f"pack(arguments, 0, {', '.join(packed)})"]
    if executable.threads > 1:
        lines.append(
            f"if runtime.threads < {executable.threads}: runtime.hire({executable.threads})"
        )
    for stage in executable.stages:
        if callable(stage):
            lines.append(f"{guards.name(stage)}([{', '.join(passed)}])")
        else:  # A check failed, before anything was written. Let the eager engine say what is wrong.
            lines.append(f"if run({guards.name(stage)}): return function(*args, **kwargs)")
    if written := [f"{held.source}._storage.written" for held in used if held.written]:
        lines.append(" = ".join([*written, "last_write[0]", "tick()"]))

    guards.scope |= {
        "executable": executable, "pack": executable.pack, "arguments": executable.arguments,
        "runtime": runtime(), "run": runtime().run, "threads": threads, "function": function,
        "empty": empty, "contiguous": np.ascontiguousarray, "aligned_array": aligned_array,
        "wrap": wrap, "Storage": Storage, "last_write": last_write, "tick": tick,
        "holders": sys.getrefcount,
    }  # fmt: skip
    return define(guards, [*lines, *results.after, f"return {results.returned}"]), executable


def _array_of(guards: Guards, held: Input) -> str:
    """The expression for an input's array, as the machine code needs it."""
    array, dense = held.array, held.array.flags.c_contiguous
    if held.written and (held.tensor is None or not dense):
        raise RunEagerly("it writes to an ndarray or to a tensor that is not contiguous")
    if held.role == "state":
        variable = guards.name(array)
    elif held.tensor is None:
        variable = guards.array_like(held.source, array)
        # A read-only array may be a view of a tensor that the program writes.
        dense = dense and array.flags.writeable
        guards.holds(f"{variable}.flags.writeable", array.flags.writeable)
        return variable if dense else f"{variable}.copy()"
    else:
        source = f"{held.source}._array" if array.ndim else f"memory_of({held.source})"
        variable = guards.array_like(source, array)
        if held.role == "gradient":
            guards.graph_state(held.source, held.tensor)
        if held.written:
            guards.require(f"{variable}.flags.writeable")
    return variable if dense else f"contiguous({variable})"


def _keep_apart(guards: Guards, used: list[Input], inputs: list[Input]) -> None:
    """The program takes its inputs to be separate, wherever one of them changes."""
    tensors = [held for held in inputs if held.tensor is not None]
    changing = [held for held in tensors if held.written or held.replaced_gradient]
    relevant = [held for held in tensors if held in used or held in changing]
    storage = {held: held.tensor._storage for held in relevant if held.tensor is not None}
    for held in relevant:
        others = [
            x for x in (relevant if held in changing else changing) if x.value is not held.value
        ]
        if any(storage[x] is storage[held] and (x.written or held.written) for x in others):
            raise RunEagerly("it writes to a tensor while it is given another view of it")
        if held.role == "state":
            continue
        apart = [x for x in others if storage[x] is not storage[held]]
        if state := {storage[x] for x in apart if x.role == "state"}:
            guards.require(f"{held.source}._storage not in {guards.name(state)}")
        for other in apart:
            if other.role != "state" and other.source < held.source:
                guards.require(f"{held.source}._storage is not {other.source}._storage")
