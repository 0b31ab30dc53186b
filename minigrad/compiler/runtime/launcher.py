"""Running a program as a plain function of arrays."""

import os
import threading
import weakref
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ... import threads
from ...ops.dialect import Array
from ..program.values import Program
from .executable import Executable
from .workers import runtime


class Launcher:
    """The program is compiled when it first runs, for as many threads as there are now."""

    def __init__(self, program: Program) -> None:
        self.program, self.threads = program, threads.count
        self.lock = threading.Lock()  # An executable has one set of buffers.
        self.forms = [(value.shape, value.dtype) for value in program.outputs]
        self.nbytes = 0
        _all.add(self)

    def _compiled(self) -> Executable:
        return Executable(self.program, {}, self.threads)

    @cached_property
    def _ready(self) -> tuple[Executable, list[int], list[int]]:
        executable, self._workers = self._compiled(), runtime()
        self.nbytes = executable.nbytes
        place = {value: i for i, value in enumerate(self.program.inputs)}
        arrays, numbers = executable.given, executable.numbers
        return executable, [place[x] for x in arrays], [place[x] for x in numbers]

    def __call__(self, inputs: Sequence[Array], blocks: int = 1) -> list[Array] | None:
        """The outputs, or None if a check failed. Each input is a contiguous ndarray or a float."""
        outputs = [np.empty(shape, dtype) for shape, dtype in self.forms]
        with self.lock:
            return outputs if self._run(inputs, outputs) else None

    def _run(self, inputs: Sequence[Array], outputs: list[Array]) -> bool:
        executable, arrays, numbers = self._ready
        take, workers = inputs.__getitem__, self._workers
        passed = [*map(take, arrays), *outputs]
        executable.pack(executable.arguments, 0, *map(id, passed), *map(take, numbers))
        if workers.threads < executable.threads:
            workers.hire(executable.threads)
        for stage in executable.stages:
            if callable(stage):
                stage(passed)
            elif workers.run(stage):
                return False
        return True


_all: weakref.WeakSet[Launcher] = weakref.WeakSet()


def _free_locks() -> None:
    """A forked child has none of the threads that held them."""
    for launcher in _all:
        launcher.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_locks)
