"""Chaining kernels: those that keep to the same rows run as one, a few rows at a time.

A softmax is three loops, since each needs a whole row of the one before. But it needs no other
row. So a thread can take some rows through all three while they are in its cache, and never wait
for another thread. The same goes for a norm, for attention, and often for many layers in a row.

A piece is such a set of rows: the part of a kernel's work that one call of it does.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from ..cpu.kernel import Kernel
from ..cpu.layout import Buffer

PIECE_BYTES = 2**17  # Of one array. A core's cache holds a few such for the next loop.
MAX_PIECES = 1024

Bounds: TypeAlias = list[tuple[int, int]]  # The bytes that each piece reaches.


class Access(NamedTuple):
    """How a kernel reads or writes one buffer."""

    buffer: Buffer
    writes: bool
    bounds: Bounds


def chained(kernels: Iterable[Kernel], threads: int) -> list[Chain]:
    """Divide consecutive kernels into chains, each as long as it can be."""
    chains: list[Chain] = []
    for kernel in kernels:
        if chains and (longer := _extended(chains[-1], kernel, threads)):
            chains[-1] = longer
        elif chains and (two := _regrouped(chains[-1], kernel, threads)):
            chains[-1:] = two
        else:
            chains.append(Chain(_pieces_for([kernel], threads)))
            chains[-1].take(kernel)
    return chains


def _chain_of(kernels: list[Kernel], pieces: int) -> Chain | None:
    chain = Chain(pieces)
    return chain if all(map(chain.take, kernels)) else None


def _regrouped(chain: Chain, kernel: Kernel, threads: int) -> list[Chain] | None:
    """Cut the chain in two, so that `kernel` can follow the kernels that write its large input.

    That input then stays in the cache. It pays for a kernel that has to wait for an earlier one.
    """
    large = {x.buffer for x in kernel.reads if x.buffer.nbytes > 2 * threads * PIECE_BYTES}
    writers = [i for i, x in enumerate(chain.kernels) if large & {y.buffer for y in x.writes}]
    for start in range(1, writers[0] + 1) if writers else ():
        head = _chain_of(chain.kernels[:start], chain.pieces)
        tail = _chain_of(chain.kernels[start:], chain.pieces)
        if head and tail and (longer := _extended(tail, kernel, threads)):
            return [head, longer]
    return None


def _extended(chain: Chain, kernel: Kernel, threads: int) -> Chain | None:
    """The chain with `kernel` at its end, or None if that is unsafe or would be slower."""
    kernels = [*chain.kernels, kernel]
    pieces, alone = _pieces_for(kernels, threads), _pieces_for([kernel], threads)
    # Neither may be left with much larger pieces than it would have by itself.
    too_few = pieces < max(chain.pieces / 4, min(alone, 4 * threads))
    if too_few or kernel.cut is None or kernels[0].cut is None:
        return None
    if pieces == chain.pieces:
        return chain if chain.take(kernel) else None
    return _chain_of(kernels, pieces)


def _pieces_for(kernels: list[Kernel], threads: int) -> int:
    """How many pieces: one for each thread, or more if those would not fit in its cache."""
    jobs, largest = min(x.jobs for x in kernels), max(x.largest for x in kernels)
    most = min(largest // PIECE_BYTES, jobs, MAX_PIECES) if all(x.fine for x in kernels) else 0
    options = range(threads, most + 1, threads) or [min(threads, jobs)]
    # Pieces of equal length are the likeliest to end at the same row in every kernel.
    pieces = max(options, key=lambda pieces: pieces * (1 if jobs % pieces else 8))
    return math.ceil(jobs / math.ceil(jobs / pieces))  # So that none is empty.


class Chain:
    """Some kernels, and what each of their pieces reads and writes."""

    def __init__(self, pieces: int) -> None:
        self.kernels: list[Kernel] = []
        self.pieces = pieces
        self.accesses: dict[Buffer, list[Access]] = defaultdict(list)

    @property
    def buffers(self) -> list[Buffer]:
        """Those that any of its kernels uses, each once."""
        return list(dict.fromkeys(buffer for kernel in self.kernels for buffer in kernel.buffers))

    def take(self, kernel: Kernel) -> bool:
        """Add a kernel, unless one of its pieces would have to wait for another."""
        cut = kernel.cut
        new = [
            Access(place.buffer, place in kernel.writes, cut.reach(place, self.pieces))
            for place in (*kernel.reads, *kernel.writes)
            if cut
        ]
        for x in new:
            for old in self.accesses.get(x.buffer, ()):
                if (x.writes or old.writes) and _overlap_across_pieces(x.bounds, old.bounds):
                    return False
        for x in new:
            self.accesses[x.buffer].append(x)
        self.kernels.append(kernel)
        return True

    def temporaries(self, own: Container[Buffer]) -> dict[Buffer, int]:
        """Among the buffers that only this chain uses, those in which each piece has its own part.

        Each comes with the bytes from one piece's part to the next. A thread can reuse one part for
        all of its pieces, and that never leaves its cache.
        """
        found: dict[Buffer, int] = {}
        for buffer, accesses in self.accesses.items() if self.pieces > 1 else ():
            step = accesses[0].bounds[1][0] - accesses[0].bounds[0][0]
            if buffer in own and all(
                i * step <= low and high <= (i + 1) * step
                for x in accesses
                for i, (low, high) in enumerate(x.bounds)
            ):
                found[buffer] = step
        return found


def _overlap_across_pieces(a: Bounds, b: Bounds) -> bool:
    """Whether a piece in `a` touches bytes that another piece touches in `b`.

    Bounds never fall from one piece to the next, so it is enough to compare neighbours.
    """
    return any(
        a_first[1] > b_next[0] or b_first[1] > a_next[0]
        for (a_first, b_first), (a_next, b_next) in pairwise(zip(a, b))
    )
