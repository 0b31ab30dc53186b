"""Where a program's own buffers lie."""

from __future__ import annotations

from ...ops.memory import LINE
from ..cpu.kernel import SCRATCH, STATUS, Kernel
from ..cpu.layout import Buffer
from ..cpu.lowering import NumPyCall

REUSE_UP_TO = 4  # A buffer takes over spare memory of up to this many times its size.
CACHED_BYTES = 2**20  # About what a core keeps to itself.


class Arena:
    """One block of memory for the buffers that have none.

    One that is finished with passes its place on, which keeps a training step's working set small
    enough for the caches.
    """

    def __init__(self, tasks: list[Kernel | NumPyCall], placed: set[Buffer], threads: int) -> None:
        self.scratch = max((x.scratch for x in tasks if isinstance(x, Kernel)), default=0)
        self.offsets, self.size = {SCRATCH: 0}, self.scratch * threads
        self.users: dict[Buffer, list[Kernel | NumPyCall]] = {}
        for task in tasks:
            for buffer in dict.fromkeys(task.buffers):
                if (
                    buffer.constant is None
                    and buffer not in placed
                    and buffer not in (SCRATCH, STATUS)
                ):
                    self.users.setdefault(buffer, []).append(task)

        self._threads = threads
        self._spare: list[range] = []
        taken: dict[Buffer, range] = {}
        for task in tasks:
            own = [buffer for buffer in dict.fromkeys(task.buffers) if buffer in self.users]
            for buffer in own:
                if buffer not in taken:
                    taken[buffer] = self._take(buffer.nbytes)
                    self.offsets[buffer] = taken[buffer].start
            self._spare += [taken[buffer] for buffer in own if self.users[buffer][-1] is task]

    def _take(self, size: int) -> range:
        # Only at the same size does each thread come back to the part that it has cached.
        most = size if self._threads > 1 and size < CACHED_BYTES else REUSE_UP_TO * size
        fitting = [i for i, block in enumerate(self._spare) if size <= len(block) <= most]
        if fitting:
            return self._spare.pop(fitting[-1])
        start = self.size
        # With an odd number of lines each, arrays do not all compete for the same part of a cache.
        self.size += (-(-size // LINE) | 1) * LINE
        return range(start, start + size)
