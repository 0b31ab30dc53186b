"""A program's kernels, loaded and given memory, ready to run."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from ...ops.memory import aligned_zeros
from ...ops.primitives import Array
from ..cpu import machine
from ..cpu.kernel import SCRATCH, STATUS, Kernel
from ..cpu.layout import Buffer
from ..cpu.lowering import Lowering, NumPyCall
from ..errors import CompileError
from ..program.fusion import fuse
from ..program.simplifying import simplified
from ..program.sizes import largest
from ..program.values import Program, Value
from . import loading
from .chaining import Chain, chained
from .memory import Arena
from .tables import Tables
from .workers import MAX_ADDRESSES, runtime


class Executable:
    """Compiles a program, and allocates its intermediate buffers. It serves one caller at a time.

    `fixed` has the arrays of the inputs that are the same objects on every call. The other inputs
    that the program uses are `given` on each call, followed by an array for each output. Its
    `numbers` are Python floats. All arrays are contiguous.
    """

    dynamic = False  # Whether its sizes may be symbolic.

    def __init__(self, program: Program, fixed: dict[Value, Array], threads: int) -> None:
        schedule = fuse(simplified(program))
        lowered = Lowering(schedule, machine.host(), threads, self.dynamic)
        self.thread_plan, self._notes = lowered.thread_plan, dict(zip(lowered.tasks, lowered.notes))
        self.kernels = [task for task in lowered.tasks if isinstance(task, Kernel)]
        loaded = loading.load_kernels([kernel.text for kernel in self.kernels], lowered.target)
        self.functions = dict(zip(self.kernels, loaded))

        used = {value: lowered.inputs[value] for value in program.inputs if value in lowered.inputs}
        self.numbers = [value for value in used if value.detail[0] == "number"]
        self.given = [value for value in used if value not in fixed and value not in self.numbers]
        self.passed = [used[value] for value in self.given] + [x.buffer for x in lowered.outputs]
        # A call writes the ndarrays' ids and the numbers here, all in one go.
        self.arguments = aligned_zeros((len(self.passed) + len(self.numbers),), np.int64)
        self.pack = struct.Struct(f"{len(self.passed)}q{len(self.numbers)}d").pack_into
        numbers = self.arguments.view(np.float64)[len(self.passed) :]

        self.memory = {used[value]: array for value, array in fixed.items() if value in used}
        self.memory |= {used[value]: numbers[i : i + 1] for i, value in enumerate(self.numbers)}
        buffers = [buffer for task in lowered.tasks for buffer in task.buffers]
        self.memory |= {x: x.constant for x in buffers if x.constant is not None}
        steps = self._steps(lowered.tasks)
        self._plan_memory(steps)
        self.tables = Tables()
        self._allocate()
        self.slots = {buffer: slot for slot, buffer in enumerate([*self.passed, *self.memory])}
        self.addresses = self.tables.new([*[0] * len(self.passed), *self.memory.values()])
        self.threads = 1  # The most that any launch takes.
        self.stages = self._stages(steps)
        place = {value: i for i, value in enumerate(program.inputs)}
        self.given_places = [place[value] for value in self.given]
        self._number_places = [place[value] for value in self.numbers]

    def run(self, inputs: Sequence[Array], outputs: list[Array]) -> bool:
        """Fill the outputs from the program's inputs. Returns whether all of its checks held."""
        take, workers = inputs.__getitem__, runtime()
        passed = [*map(take, self.given_places), *outputs]
        self.pack(self.arguments, 0, *map(id, passed), *map(take, self._number_places))
        if workers.threads < self.threads:
            workers.start_workers(self.threads)
        for stage in self.stages:
            if callable(stage):
                stage(passed)
            elif workers.run(stage):
                return False
        return True

    def bind(self, sizes: tuple[int, ...]) -> None:
        """Give the symbolic sizes their values. A static program has none."""

    @property
    def notes(self) -> list[str]:
        """What each task does, in words."""
        return list(self._notes.values())

    def _steps(self, tasks: list[Kernel | NumPyCall]) -> list[Any]:
        """The tasks, with the kernels among them in chains."""
        steps: list[Any] = []
        for kind, group in groupby(tasks, type):
            run: list[Any] = list(group)
            steps += run if kind is NumPyCall else chained(run, self.thread_plan.threads)
        return steps

    def _plan_memory(self, steps: list[Any]) -> None:
        """Of a chain's temporaries, each thread needs only one piece at a time."""
        threads, placed = self.thread_plan.threads, {*self.passed, *self.memory, SCRATCH, STATUS}
        used = [{x: x.nbytes for x in step.buffers if x not in placed} for step in steps]
        uses = Counter(buffer for sizes in used for buffer in sizes)
        self._temporaries: dict[Buffer, int] = {}
        for step, sizes in zip(steps, used):
            if type(step) is Chain and step.pieces > threads and len(step.buffers) <= MAX_ADDRESSES:
                found = step.temporaries({buffer for buffer in sizes if uses[buffer] == 1})
                sizes |= {buffer: threads * nbytes for buffer, nbytes in found.items()}
                self._temporaries |= found
        self.arena = Arena(used, largest(0, *[x.scratch for x in self.kernels]), threads)

    def _allocate(self) -> None:
        block = aligned_zeros((self.arena.size,), np.uint8)
        self.nbytes = block.nbytes
        for buffer, start in self.arena.offsets.items():
            self.memory[buffer] = block[start:][: self.arena.nbytes[buffer]].view(buffer.dtype)
        # With cache lines of its own, since all threads read it.
        self.memory[STATUS] = aligned_zeros((128,), np.int64)
        self.memory[STATUS][1] = self.arena.scratch

    def _stages(self, steps: list[Any]) -> list[Any]:
        """Each run of kernels as a plan for `runtime.ll`, with the NumPy calls between them."""
        stages: list[Any] = []
        run: Any
        for kind, run in groupby(steps, type):
            if kind is NumPyCall:
                stages += map(self._numpy_stage, run)
            else:
                stages.append(self._plan(self._launches(list(run))))
        return stages

    def _plan(self, launches: Array) -> Any:
        objects = self.arguments[: len(self.passed)]
        fields = launches, self.addresses, self.memory[STATUS], objects
        return self.tables.plan(*fields, tuned=self.thread_plan.autotuned)

    def _launches(self, chains: list[Any]) -> Array:
        return np.array(list(map(self._launch, chains)), np.int64)

    def _launch(self, chain: Chain) -> list[int]:
        """A `%Launch` for `runtime.ll`: a kernel, its table, and how many threads share it."""
        parts = self.thread_plan.parts(sum(kernel.cycles for kernel in chain.kernels), chain.pieces)
        self.threads = max(self.threads, parts)
        for i, kernel in enumerate(chain.kernels):
            how = f", {parts} threads" * (parts > 1) + ", with the loop above" * (i > 0)
            self._notes[kernel] = self._notes[kernel].replace(":", how + ":", 1)
        if len(chain.kernels) == 1 and chain.pieces == parts:
            return [*self._call(chain.kernels[0], self.slots), parts]
        slots, moves = self.slots, []
        if not self._temporaries.keys().isdisjoint(chain.buffers):
            slots = {buffer: slot for slot, buffer in enumerate(chain.buffers)}
            steps = [self._temporaries.get(buffer, 0) for buffer in slots]
            moves = [(self.slots[buffer], -step, step) for buffer, step in zip(slots, steps)]
        calls = self.tables.new([self._call(kernel, slots) for kernel in chain.kernels])
        table = self._chain(self.tables, calls, chain.pieces, moves)
        return [runtime().chain, table.ctypes.data, parts]

    def _call(self, kernel: Kernel, slots: dict[Buffer, int]) -> tuple[int, int]:
        """A kernel's address, and that of the table in which it finds its arrays."""
        table = [(slots[buffer], at * buffer.dtype.itemsize) for buffer, at in kernel.arrays]
        return self.functions[kernel].address, self.tables.new(table).ctypes.data

    def _chain(
        self, tables: Tables, calls: Array, pieces: int, moves: list[Any], last_calls: Any = 0
    ) -> Array:
        """A `%Chain`, which is what `chain.ll` takes."""
        moved = tables.new(moves)
        fields = [calls, len(calls), pieces, moved, len(moves), last_calls]
        return tables.new(fields)

    def _numpy_stage(self, task: NumPyCall) -> Callable[[list[Array]], None]:
        """A function that makes one call of NumPy, given the arrays that were passed in."""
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
