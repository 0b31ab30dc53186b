"""One kernel for `a @ b + bias`, which is told its sizes and strides only when it runs.

Eager code multiplies ever new shapes, which could not each wait for a kernel of their own. This
works in tiles as `tile_code` does, but with one shape of tile and no other ops fused into it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .llvm import INDEX, Code, Index, Pointer, Reg, Variable
from .machine import Target
from .packing import load_transposed
from .tile_code import add_term

RUN = 320  # The most terms that are summed in registers, before they are added to the result.
BLOCK_BYTES = 768  # Of each row of `b`, packed at a time. So many rows of it fit in the L2 cache.
TILES = 8  # Whose rows of `a` are packed at a time.


class Parameters(NamedTuple):
    """What the kernel finds in its `slots`. Strides count elements."""

    stack: Any
    rows: Any
    terms: Any
    columns: Any
    a_stack: Any
    a_row: Any
    a_term: Any
    b_stack: Any
    b_term: Any  # Either this or the next is 1.
    b_column: Any
    bias_column: Any  # 0 if there is no bias: all columns then read the same few zeros.
    shared: Any  # Which axis the threads divide: STACK, ROWS or COLUMNS.


STACK, ROWS, COLUMNS = range(3)


def tile_shape(target: Target, dtype: np.dtype[Any]) -> tuple[int, int]:
    """The rows and the columns of the tile of results that is summed in registers."""
    height, vectors = (8, 3) if target.vectors > 16 else (6, 2)
    return height, vectors * target.lanes(dtype)


def scratch_size(target: Target, dtype: np.dtype[Any]) -> int:
    """Elements for each thread: the panels of `b`, some tiles' rows of `a`, and a tile's sums."""
    height, width = tile_shape(target, dtype)
    return RUN * (BLOCK_BYTES // dtype.itemsize + TILES * height) + height * width


class AnyProduct:
    """Writes the kernel, and leaves it in `text`.

    The kernel's `addresses` are those of `a`, `b`, the bias, the dense result and scratch memory.
    """

    def __init__(self, target: Target, dtype: np.dtype[Any]) -> None:
        self.code = code = Code()
        self.lanes, (self.height, self.width) = target.lanes(dtype), tile_shape(target, dtype)
        slots, addresses = Pointer(code, INDEX, "%slots"), Pointer(code, INDEX, "%addresses")
        self.n = n = Parameters(*[(slots + i).load() for i in range(len(Parameters._fields))])
        a, b, self.bias, out, scratch = [(addresses + i).pointer(dtype) for i in range(5)]
        self.panels: Pointer = scratch + Reg(code, INDEX, 0, "%part") * scratch_size(target, dtype)
        block = BLOCK_BYTES // dtype.itemsize
        self.packed_a = self.panels + RUN * block
        self.sums = self.packed_a + RUN * TILES * self.height

        rows = self._own_range(ROWS, n.rows, self.height)
        columns = self._own_range(COLUMNS, n.columns, self.lanes)
        run = _ceil_div(n.terms, _ceil_div(n.terms, RUN))  # All are about as long.
        for i in code.loop(*self._own_range(STACK, n.stack, 1)):
            self.a, self.b = a + i * n.a_stack, b + i * n.b_stack
            self.out = out + i * n.rows * n.columns
            for term in code.loop(0, n.terms, run):
                self.term, self.run = term, code.least(n.terms - term, run)
                for left in code.loop(*columns, block):
                    self._block(rows, left, code.least(left + block, columns[1]))
        self.text = code.text()

    def _own_range(self, axis: int, count: Reg, unit: int) -> tuple[Reg, Any]:
        """This thread's start and end along an axis. That is all of it, unless it is divided."""
        piece, pieces = (Reg(self.code, INDEX, 0, name) for name in ("%piece", "%pieces"))
        shared = self.n.shared.equals(axis)
        each = shared.choose(_ceil_div(count, pieces * unit) * unit, count)
        first = shared.choose(piece * each, 0)
        return first, self.code.least(first + each, count)

    def _block(self, rows: tuple[Reg, Reg], left: Any, right: Any) -> None:
        """Add one run of terms to the result's columns from `left` to `right`."""
        code, height = self.code, self.height
        with code.when(self.n.b_column.equals(1)):
            self._pack_rows_of_b(left, right)
        with code.when(self.n.b_column.differs(1)):
            self._pack_columns_of_b(left, right)
        # In a transposed `a`, each term would take a cache line of its own, for every panel.
        packs_a = self.n.a_row.equals(1) & (right - left > self.width)
        for first in code.loop(*rows, TILES * height):
            end = code.index(code.least(first + TILES * height, rows[1]))
            packed_end = packs_a.choose(end - (end - first) % height, first)
            self._pack_a(first, packed_end)
            for top in code.loop(first, end, height):
                starts, step = self._rows_of_a(top, first, packed_end > top)
                for column in code.loop(left, right, self.width):
                    count = code.index(code.least(right - column, self.width))
                    for vectors in self._widths(count):
                        sums = self._multiply(starts, step, self._panel(column - left), vectors)
                        self._store(sums, top, column, count)

    def _widths(self, count: Reg) -> Iterator[int]:
        """A branch for each number of vectors that `count` columns may need."""
        needed = _ceil_div(count, self.lanes)
        for vectors in range(1, self.width // self.lanes + 1):
            with self.code.when(needed.equals(vectors)):
                yield vectors

    # Packing. Lanes past the last column hold arbitrary numbers, whose results are never stored.

    def _panel(self, column: Any) -> Pointer:
        """Where the first term of one of the block's columns is packed."""
        within = column % self.width
        return self.panels + self.code.index((column - within) * self.run + within)

    def _pack_rows_of_b(self, left: Any, right: Any) -> None:
        """Copy a block of `b` into panels, reading along its rows."""
        code, lanes, width = self.code, self.lanes, self.width
        source, count = self.b + (self.term * self.n.b_term + left), right - left
        whole = count - count % width
        for k in code.loop(0, self.run):
            row = source + k * self.n.b_term
            for column in code.loop(0, whole, width):
                (self.panels + (column * self.run + k * width)).store((row + column).load(width))
        for column in code.loop(whole, count, lanes):
            mask, panel = code.lanes_below(count - column, lanes), self._panel(column)
            for k in code.loop(0, self.run):
                (panel + k * width).store((source + column + k * self.n.b_term).load_where(mask))

    def _pack_columns_of_b(self, left: Any, right: Any) -> None:
        """Copy a block of a transposed `b` into panels, a vector's worth of columns at a time."""
        code, n, lanes = self.code, self.n, self.lanes
        source, fours = self.b + self.term, self.run // 4 * 4
        for column in code.loop(left, right, lanes):
            panel = self._panel(column - left)
            lines = [source + code.least(column + i, right - 1) * n.b_column for i in range(lanes)]
            for k in code.loop(0, fours, 4):
                for i, vector in enumerate(load_transposed([line + k for line in lines], lanes)):
                    (panel + (k + i) * self.width).store(vector)
            for k in code.loop(fours, self.run):
                numbers = [(line + k).load() for line in lines]
                (panel + k * self.width).store(code.vector(numbers, lanes))

    def _pack_a(self, first: Any, end: Reg) -> None:
        """Copy whole tiles' rows of a transposed `a`, so that each tile's terms lie together."""
        code, height = self.code, self.height
        with code.when(end > first):
            for k in code.loop(0, self.run):
                source = self.a + ((self.term + k) * self.n.a_term + first)
                for top in code.loop(0, end - first, height):
                    (self.packed_a + (top * RUN + k * height)).store((source + top).load(height))

    def _rows_of_a(self, top: Any, first: Any, is_packed: Reg) -> tuple[list[Pointer], Reg]:
        """Where a tile's rows start, and their step. Past the last row, that one is repeated."""
        code, n, height = self.code, self.n, self.height
        source, packed = self.a + self.term * n.a_term, self.packed_a + (top - first) * RUN
        unpacked = [source + code.least(top + i, n.rows - 1) * n.a_row for i in range(height)]
        starts = [start.unless(is_packed, packed + i) for i, start in enumerate(unpacked)]
        return starts, is_packed.choose(code.index(height), n.a_term)

    # One tile.

    def _multiply(
        self, starts: list[Pointer], step: Reg, panel: Pointer, vectors: int
    ) -> list[list[Reg]]:
        """Sum a tile in registers."""
        zero = self.code.number(0, panel.dtype, self.lanes)
        sums = [[Variable(zero) for _ in range(vectors)] for _ in starts]
        for k in self.code.loop(0, self.run):
            add_term(sums, starts, k * step, panel + k * self.width)
        return [[total.get() for total in row] for row in sums]

    def _store(self, sums: list[list[Reg]], top: Any, column: Any, count: Reg) -> None:
        """Store a tile: added to the bias in the first run, and to the result in later ones."""
        code, n, lanes = self.code, self.n, self.lanes
        out, is_first = self.out + (top * n.columns + column), code.index(self.term).equals(0)
        so_far = out.unless(is_first, self.bias + column * n.bias_column)
        step = is_first.choose(code.index(0), n.columns)
        is_whole = count.equals(len(sums[0]) * lanes) & (top + self.height <= n.rows)
        vectors = [(i, j * lanes, x) for i, row in enumerate(sums) for j, x in enumerate(row)]
        with code.when(is_whole):
            for i, j, total in vectors:
                (out + (i * n.columns + j)).store(total + (so_far + (i * step + j)).load(lanes))
        with code.when(~is_whole):  # A loop cannot pick a register by its number.
            for i, j, total in vectors:
                (self.sums + (i * self.width + j)).store(total)
            for at in code.loop(0, count, lanes):
                mask = code.lanes_below(count - at, lanes)
                for row in code.loop(0, code.least(n.rows - top, self.height)):
                    total = (self.sums + (row * self.width + at)).load(lanes)
                    total += (so_far + (row * step + at)).load_where(mask)
                    (out + (row * n.columns + at)).store(total, code.least(count - at, lanes))


def _ceil_div(a: Reg, b: Index) -> Any:
    return (a + b - 1) // b
