"""Memory planning: where in one block of memory each intermediate buffer of a program lies."""

from __future__ import annotations

from ...ops.memory import LINE
from ..cpu.kernel import SCRATCH
from ..cpu.layout import Buffer
from ..program.sizes import ceil_div, is_static

REUSE_UP_TO = 4  # A buffer takes over free memory of up to this many times its size.
CACHED_BYTES = 2**20  # About the size of a core's own cache.


class Arena:
    """Gives an offset in one block of memory to each intermediate buffer.

    `steps` has the buffers of each step of the program, with their bytes. A buffer's memory is
    reused after its last step, which keeps the working set small enough for the caches. Each thread
    also gets so many bytes of `scratch` memory.
    """

    def __init__(self, steps: list[dict[Buffer, int]], scratch: int, threads: int) -> None:
        self.scratch, self._threads = scratch, threads
        self.offsets, self.size = {SCRATCH: 0}, scratch * threads
        self.nbytes = {SCRATCH: self.size}
        last_step = {buffer: step for step in steps for buffer in step}
        self._free: list[tuple[int, int]] = []  # Each with its start and its size.
        taken: dict[Buffer, tuple[int, int]] = {}
        for step in steps:
            for buffer, nbytes in step.items():
                if buffer not in taken:
                    taken[buffer] = self._take(nbytes)
                    self.offsets[buffer], self.nbytes[buffer] = taken[buffer][0], nbytes
            self._free += [taken[buffer] for buffer in step if last_step[buffer] is step]

    def _take(self, size: int) -> tuple[int, int]:
        """The start and the size of a region for so many bytes. The block grows if none is free."""
        fitting = [i for i, (_, free) in enumerate(self._free) if self._fits(size, free)]
        if fitting:
            return self._free.pop(fitting[-1])
        start = self.size
        # With an odd number of lines each, arrays do not all compete for the same part of a cache.
        self.size += (ceil_div(size, LINE) // 2 * 2 + 1) * LINE
        return start, size

    def _fits(self, size: int, free: int) -> bool:
        # Only at the same size does each thread come back to the part that it has cached.
        if not is_static(size, free) or (self._threads > 1 and size < CACHED_BYTES):
            return size == free
        return size <= free <= REUSE_UP_TO * size
