"""Running a dynamic program: one whose kernels are told their sizes on each call.

All of its buffers lie in one workspace. The next call may need any amount, so only a small
workspace is kept.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from ...ops.memory import LINE
from ...ops.primitives import Array, Shape
from ..cpu import sharing
from ..cpu.kernel import STATUS, Kernel
from ..cpu.layout import Buffer
from ..cpu.lowering import NumPyCall
from ..program.sizes import smallest, variable
from ..program.values import Program, Value
from .executable import Executable
from .tables import Tables
from .workers import runtime

WORKSPACE = Buffer(STATUS.dtype, 0)
KEPT_BYTES = 2**18  # A larger workspace takes far longer to use than to allocate.
ROWS = variable(0)
BLOCKS = variable(-1)


def has_rows(shape: Shape) -> bool:
    """Whether an array of this shape is one row after another."""
    return [size for size in shape if size != 1][:1] == [ROWS]


class DynamicExecutable(Executable):
    """Call `bind` before it runs.

    If the program's rows never meet, it can also run on a block of a few rows at a time, which
    stays in the cache from the first kernel to the last. The outputs, and the inputs that are
    `in_blocks`, then hold one block after another.
    """

    dynamic = True

    def __init__(
        self, program: Program, fixed: Any, threads: int, in_blocks: Collection[Value] = ()
    ) -> None:
        super().__init__(program, fixed, threads)
        self.workspace: Array = None
        self._block_tables, self._last_block_tables = Tables(), Tables()
        block_stages = [self._block_plan(in_blocks)] if in_blocks else []
        self._stages_by_blocks = {False: self.stages, True: block_stages}

    def bind(self, sizes: tuple[int, ...], in_blocks: bool = False) -> None:
        """Give the variables these values, and get a workspace that is large enough for them.

        In blocks, they are those of one block, then the rows of the last, then how many there are.
        """
        self.tables.bind(sizes)
        self.stages, size = self._stages_by_blocks[in_blocks], int(self._workspace_bytes[0])
        if in_blocks:
            self._block_tables.bind(sizes)
            self._last_block_tables.bind((sizes[-2], *sizes[1:]))
            size *= self.threads
        if size > self.nbytes:
            self.workspace = np.empty(size + LINE, np.uint8)
            self.nbytes = size
            address = self.workspace.ctypes.data
            self.addresses[self.slots[WORKSPACE]] = address + -address % LINE

    def release(self) -> None:
        """Let go of the workspace, unless it is small. Call `bind` again before the next run."""
        if self.nbytes > KEPT_BYTES:
            self.workspace, self.nbytes = None, 0

    def _steps(self, tasks: list[Kernel | NumPyCall]) -> list[Any]:
        """Nothing is chained, since it is not known which bytes a kernel reaches."""
        return tasks

    def _allocate(self) -> None:
        self.nbytes, self._workspace_bytes = 0, self.tables.new([self.arena.size])
        self.memory[WORKSPACE] = self._workspace_bytes  # Any address will do for now.
        self.memory[STATUS] = self.tables.new([0, self.arena.scratch])

    def _launches(self, kernels: list[Kernel]) -> Array:
        self.threads = self.thread_plan.threads
        self._whole_calls = self._calls(self.tables)
        launches = [
            (*call, smallest(self.threads, kernel.jobs, kernel.cycles // sharing.CYCLES_A_PART + 1))
            for kernel, call in zip(kernels, self._whole_calls)
        ]
        return self.tables.new(launches)

    def _calls(self, tables: Tables) -> list[tuple[int, int]]:
        """Each kernel's address, and that of its slots. All slots are in one table."""
        fields: list[Any] = []
        starts = []
        for kernel in self.kernels:
            fields += reversed(kernel.sizes)
            starts.append(len(fields))
            fields += [field for array in kernel.arrays for field in self._slot(*array)]
        table = tables.new(fields).ctypes.data
        return [(self.functions[x].address, table + 8 * at) for x, at in zip(self.kernels, starts)]

    def _slot(self, buffer: Buffer, offset: int) -> tuple[int, int]:
        offset *= buffer.dtype.itemsize
        if buffer in self.arena.offsets:
            return self.slots[WORKSPACE], self.arena.offsets[buffer] + offset
        return self.slots[buffer], offset

    def _block_plan(self, in_blocks: Collection[Value]) -> Any:
        """One launch, in which each thread takes whole blocks through all of the kernels."""
        tables = self._block_tables
        given = [x for value, x in zip(self.given, self.passed) if value in in_blocks]
        moving = given + self.passed[len(self.given) :]
        distances = {x: (x.nbytes, 0) for x in moving} | {WORKSPACE: (0, self.arena.size)}
        moves = [(slot, *distances.get(x, (0, 0))) for x, slot in self.slots.items()]
        last_calls = tables.new(self._calls(self._last_block_tables))
        chain = self._chain(tables, tables.new(self._whole_calls), BLOCKS, moves, last_calls)
        # Arrays that large come from another cache, at some eight bytes a cycle.
        cycles = sum(x.cycles for x in self.kernels) + sum(x.nbytes for x in moving) // 8
        parts = smallest(self.threads, BLOCKS, BLOCKS * cycles // sharing.CYCLES_A_THREAD + 1)
        return self._plan(tables.new([(runtime().chain, chain.ctypes.data, parts)]))
