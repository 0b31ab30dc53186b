"""An optimizer's update of one parameter, as one loop over its elements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.tensor import DOUBLE, FLOAT
from ...ops.dialect import Array
from ..capture.guards import Guards
from ..program.symbols import Symbol, is_number
from ..program.translate import new_trace
from ..runtime.launcher import Launcher
from . import shelf


class CompiledUpdate:
    """Does what `optimizer.update` does, for one group during one step."""

    def __init__(self, optimizer: Any) -> None:
        self.optimizer = optimizer
        self.read: dict[str, Any] = {}  # The settings are the same for each parameter.

    def __call__(self, group: Any, param: Array, grad: Array, **state: Array) -> None:
        arrays, key = [param, grad, *state.values()], [type(self.optimizer), *state]
        dense = param.dtype is FLOAT or param.dtype is DOUBLE
        for x in arrays:
            dense = dense and type(x) is np.ndarray and x.flags.carray
            key += x.size, x.dtype
        if not dense:
            self.optimizer.update(group, param, grad, **state)
            return
        variants = shelf.fetch(tuple(key), Variants)
        for source, read_settings, launcher in variants:
            if source not in self.read:
                self.read[source] = read_settings(group)
            if (numbers := self.read[source]) is not None:
                launcher(arrays + numbers)
                return
        variants.append(_traced(self.optimizer.update, group, arrays, list(state)))
        _, read_settings, launcher = variants[-1]
        launcher(arrays + read_settings(group))


class Variants(list[tuple[str, Callable[[Any], Any], Launcher]]):
    """A program for each set of terms that settings such as `weight_decay` switch on."""

    nbytes = 0  # An update needs no memory of its own.


class Settings:
    """A parameter group whose numbers may change from step to step, as under a schedule."""

    def __init__(self, group: dict[str, Any], guards: Guards) -> None:
        self.group, self.guards = group, guards

    def get(self, name: str) -> Any:
        return self._watched(f"group.get({name!r})", self.group.get(name))

    __getitem__ = get

    def _watched(self, source: str, value: Any) -> Any:
        if isinstance(value, tuple | list):
            return [self._watched(f"{source}[{i}]", x) for i, x in enumerate(value)]
        if is_number(value):
            return Symbol(self.guards, source, value, source)
        self.guards.holds(source, value, source)
        return value


def _traced(update: Any, group: Any, arrays: list[Array], names: list[str]) -> Any:
    trace, guards = new_trace(), Guards()
    tracers = []
    for place, array in enumerate(arrays):
        flat = array.reshape(-1 if array.ndim else ())
        role = "gradient" if place == 1 else "state"
        tracers.append(trace.array(trace.program.input(flat.shape, flat.dtype, role), flat))
    param, grad, *state = tracers
    update(Settings(group, guards), param, grad, **dict(zip(names, state)))
    ends = zip(trace.program.inputs, tracers)
    trace.program.writes = {x: y.memory.value for x, y in ends if y.memory.value is not x}
    numbers, tests = ", ".join(trace.numbers), " and ".join(guards.tests)
    source = f"lambda group: [{numbers}] if {tests} else None"
    return f"{source} {guards.scope}", eval(source, guards.scope), Launcher(trace.program)
