"""A program's kernels, loaded and given memory, ready to run."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from ...ops.dialect import Array
from ...ops.memory import aligned_zeros
from ..cpu import machine
from ..cpu.kernel import SCRATCH, STATUS, Kernel
from ..cpu.layout import Buffer
from ..cpu.lowering import Lowering, NumPyCall
from ..errors import CompileError
from ..program.fusion import fuse
from ..program.simplifying import simplified
from ..program.values import Program, Value
from . import loading
from .workers import runtime

REUSE_UP_TO = 4  # A buffer takes over spare memory of up to this many times its size.


class Executable:
    """`fixed` has the arrays of the inputs that are the same objects on every call.

    The other arrays that the program uses are `given` on each call, followed by one for each of
    its outputs. Its `numbers` are Python floats. All arrays are contiguous.
    """

    def __init__(self, program: Program, fixed: dict[Value, Array], threads: int) -> None:
        target = machine.host()
        lowered = Lowering(fuse(simplified(program)), target, threads)
        self.notes = lowered.notes
        self.kernels = [task for task in lowered.tasks if isinstance(task, Kernel)]
        self.threads = max((kernel.parts for kernel in self.kernels), default=1)
        self.functions = loading.load_kernels([kernel.text for kernel in self.kernels], target)

        used = {value: lowered.inputs[value] for value in program.inputs if value in lowered.inputs}
        self.numbers = [value for value in used if value.detail[0] == "number"]
        self.given = [value for value in used if value not in fixed and value not in self.numbers]
        passed = [used[value] for value in self.given] + [out.buffer for out in lowered.outputs]
        # A call writes the ndarrays' ids and the numbers here, all in one go.
        self.arguments = aligned_zeros((len(passed) + len(self.numbers),), np.int64)
        self.pack = struct.Struct(f"{len(passed)}q{len(self.numbers)}d").pack_into
        numbers = self.arguments.view(np.float64)[len(passed) :]

        self.memory = {used[value]: array for value, array in fixed.items() if value in used}
        self.memory |= {used[value]: numbers[i : i + 1] for i, value in enumerate(self.numbers)}
        self.memory |= _allocate(lowered.tasks, {*passed, *self.memory})
        self.slots = {buffer: slot for slot, buffer in enumerate([*passed, *self.memory])}
        addresses = [0] * len(passed) + [array.ctypes.data for array in self.memory.values()]
        self.tables: list[Array] = []
        self.addresses = self._table(addresses)
        self.stages = self._stages(lowered.tasks, len(passed))

    def _table(self, numbers: list[Any]) -> int:
        self.tables.append(np.array(numbers, np.int64))
        return int(self.tables[-1].ctypes.data)

    def _stages(self, tasks: list[Kernel | NumPyCall], passed: int) -> list[Any]:
        """Each run of kernels as a plan for `runtime.ll`, with the NumPy calls between them."""
        functions = iter(self.functions)
        stages: list[Any] = []
        run: Any
        for kind, run in groupby(tasks, type):
            if kind is NumPyCall:
                stages += map(self._numpy_stage, run)
                continue
            rows: list[int] = []
            for kernel in run:
                slots = self._table(
                    [(self.slots[b], at * b.dtype.itemsize) for b, at in kernel.arrays]
                )
                rows += [next(functions).address, slots, kernel.parts]
            plan = [self._table(rows), len(rows) // 3, self.addresses]
            plan += [self.memory[STATUS].ctypes.data, passed, self.arguments.ctypes.data]
            stages.append(ctypes.c_void_p(self._table([*plan, runtime().mailboxes.ctypes.data])))
        return stages

    def _numpy_stage(self, task: NumPyCall) -> Callable[[list[Array]], None]:
        memory, slots = self.memory, self.slots
        result = task.result.within(memory[task.result.buffer])
        own = [x.within(memory[x.buffer]) if x.buffer in memory else None for x in task.args]
        given = [(i, x, slots[x.buffer]) for i, x in enumerate(task.args) if own[i] is None]

        def stage(passed: list[Array]) -> None:
            args: list[Array] = own.copy()
            for i, place, slot in given:
                args[i] = place.within(passed[slot])
            if task.call.fills:
                task.call.function(result, *args)
                return
            with np.errstate(all="ignore"):
                made = task.call.function(*args)
            if made.shape != result.shape:
                raise CompileError(f"the shape that {task.call.name} returns depends on values")
            result[...] = made

        return stage


def _allocate(tasks: list[Kernel | NumPyCall], placed: set[Buffer]) -> dict[Buffer, Array]:
    """Memory for the buffers that have none. One that is finished with passes its memory on,
    which keeps a training step's working set small enough for the caches."""
    scratch = max((task.scratch for task in tasks if isinstance(task, Kernel)), default=0)
    memory = {STATUS: aligned_zeros((1,), np.int64), SCRATCH: aligned_zeros((scratch,), np.uint8)}
    last_use = {buffer: task for task in tasks for buffer in task.buffers}
    blocks: dict[Buffer, Array] = {}
    spare: list[Array] = []
    for task in tasks:
        for buffer in task.buffers:
            if buffer.constant is not None:
                memory[buffer] = buffer.constant
            elif buffer not in placed and buffer not in memory:
                size = buffer.size * buffer.dtype.itemsize
                fitting = [
                    i for i, block in enumerate(spare) if size <= block.size <= REUSE_UP_TO * size
                ]
                blocks[buffer] = (
                    spare.pop(fitting[-1]) if fitting else aligned_zeros((size,), np.uint8)
                )
                memory[buffer] = blocks[buffer][:size].view(buffer.dtype)
        spare += [blocks.pop(b) for b in task.buffers if b in blocks and last_use[b] is task]
    return memory
