"""Kernels for a matrix product and the ops fused after it.

The result is computed in tiles that fit in the registers: a few rows by a few vectors. For each
term of the sum, a tile loads its vectors of B once and multiplies them by one number of A for
each row. A may therefore have any strides, which is why a convolution needs no code of its own:
its A is a view of sliding windows. B is copied into panels first, if its rows do not lie well.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from .fusion import Group
from .kernel import Body, KernelCode, Point, parts_for, point_at
from .layout import Axis, Place, extent, joined
from .llvm import Index, Pointer, Reg, Variable
from .machine import Target
from .packing import packed_vectors
from .program import Value

PANEL_BYTES = 192 * 1024  # How much of B is used at a time, so that it stays in the L2 cache.
LATENCY = 4  # Cycles until a multiply-add's result can be added to again.


@dataclass
class Product:
    """One way to compute a product."""

    body: Body
    a: Place
    b: Place
    batch: list[Axis]  # Both operands move along these.
    rows: list[Axis]  # A alone.
    columns: list[Axis]  # B alone.
    along: Axis  # B alone, and vectors lie along it.
    summed: list[Axis]
    lanes: int
    height: int = 1  # Of a tile, in rows.
    vectors: int = 1  # Its width.

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def tiles(self) -> int:
        return math.ceil(extent(self.rows) / self.height)

    @property
    def panels(self) -> int:
        return math.ceil(self.along.size / self.width)

    @property
    def panel_bytes(self) -> int:
        return extent(self.summed) * self.width * self.b.buffer.dtype.itemsize

    @property
    def packs(self) -> bool:
        if self.along.strides[self.b] != 1 or self.along.size % self.lanes:
            return True
        far_apart = abs(self.summed[-1].strides[self.b]) > 2 * self.width
        return far_apart and self.tiles > 2 and self.panel_bytes <= PANEL_BYTES

    @property
    def steady_rows(self) -> bool:
        """Whether the rows of every tile are evenly spaced."""
        return len(self.rows) == 1 or self.rows[-1].size % self.height == 0

    @property
    def cycles(self) -> float:
        terms, columns = extent(self.summed), self.along.size
        whole, rest = divmod(columns, self.width)
        widths = {self.vectors: whole}
        if rest:
            last = math.ceil(rest / self.lanes)
            widths[last] = widths.get(last, 0) + 1
        tile_row = sum(count * self._tile_cycles(vectors) for vectors, count in widths.items())
        stride, step = self.along.strides[self.b], self.summed[-1].strides[self.b]
        pack = 1 / self.lanes if stride == 1 else 2 / self.lanes if step == 1 else 1
        one_by_one = self.body.scattered(self.along) * extent(self.rows) * columns
        each = self.tiles * tile_row + self.packs * pack * terms * columns + one_by_one
        # Later ops run along the same axis, and short runs of it suit them badly.
        broken_up = any(axis.strides[self.a] == 0 for axis in self.batch + self.columns)
        return extent(self.batch + self.columns) * each * (1.2 if broken_up else 1)

    def _tile_cycles(self, vectors: int) -> float:
        sums = self.height * vectors
        # A core does two multiply-adds and two loads a cycle, and needs some slack to keep it up.
        term = max(sums / 2, (self.height + vectors) / 1.7, LATENCY * 1.1)
        setup = 10 + (0 if self.steady_rows else 6 * self.height)
        return extent(self.summed) * term + sums * self.body.cost / 3 + setup


def plan_product(
    group: Group, sources: dict[Value, Place], pinned: dict[Value, Place], target: Target
) -> Product:
    """Try each axis of the result for the vectors, and each shape of tile. Keep the cheapest."""
    product = next(value for value in group.members if value.op == "product")
    *of_operands, of_out = product.detail
    plans = []
    for side in (1, 0):
        for dim in reversed(range(len(of_out))):
            if product.shape[dim] > 1 and of_out[dim] not in of_operands[1 - side]:
                plan = _oriented(group, sources, pinned, product, side, dim, target)
                plans += _tilings(plan, target)
    return min(plans, key=lambda plan: plan.cycles)


def _oriented(
    group: Group,
    sources: dict[Value, Place],
    pinned: dict[Value, Place],
    product: Value,
    side: int,
    dim: int,
    target: Target,
) -> Product:
    """The plan in which operand number `side` is B, and vectors lie along `dim`."""
    of_a, of_b, of_out = product.detail[1 - side], product.detail[side], product.detail[2]
    letters = of_out + "".join(letter for letter in of_a if letter not in of_out)
    sizes = dict(zip(of_a + of_b, product.args[1 - side].shape + product.args[side].shape))

    def lined_up(operand: Value, own: str) -> Place:
        place = sources[operand]
        strides = tuple(place.strides[own.index(s)] if s in own else 0 for s in letters)
        return Place(place.buffer, tuple(sizes[s] for s in letters), strides, place.offset)

    a, b = lined_up(product.args[1 - side], of_a), lined_up(product.args[side], of_b)
    dims = sorted(range(len(letters)), key=lambda i: -abs(a.strides[i]))
    batch = [i for i in dims if i < len(of_out) and letters[i] in of_a and letters[i] in of_b]
    rows = [i for i in dims if letters[i] not in of_b]
    columns = [i for i in dims if letters[i] not in of_a and i != dim] + [dim]
    summed = joined(
        Axis(a.shape[i], {a: a.strides[i], b: b.strides[i]}) for i in dims if i >= len(of_out)
    )
    body = Body(group, sources, pinned, batch + rows + columns)
    *outer, along = body.axes(columns, a, b)
    lanes = target.lanes(product.dtype)
    return Product(
        body, a, b, body.axes(batch, a, b), body.axes(rows, a, b), outer, along, summed, lanes
    )


def _tilings(plan: Product, target: Target) -> Iterator[Product]:
    for vectors in range(1, min(4, math.ceil(plan.along.size / plan.lanes)) + 1):
        # Besides the sums, registers hold B's vectors and one number of A.
        tallest = min((target.vectors - vectors - 1) // vectors, extent(plan.rows), 12)
        for height in range(tallest, 0, -1):
            tiled = replace(plan, height=height, vectors=vectors)
            if extent(plan.columns) * tiled.panel_bytes > PANEL_BYTES:
                tiled = replace(tiled, batch=plan.batch + plan.columns, columns=[])
            yield tiled


def split_of(plan: Product, threads: int) -> tuple[str, int]:
    """What the threads share out, and how many of them take part."""
    jobs = {
        "batch": extent(plan.batch) if _can_split(plan, plan.batch) else 1,
        "tiles": math.ceil(plan.tiles / _tiles_together(plan)),
        "panels": plan.panels if _can_split(plan, [plan.along]) else 1,
    }
    # Cutting the largest array across its outermost axis gives each core the same part of a
    # weight in the forward pass and in the update, so that it can stay in that core's cache.
    largest = max([plan.a, plan.b, *plan.body.writes.values()], key=lambda p: p.buffer.size)
    outermost = {"batch": plan.batch[:1], "tiles": plan.rows[:1], "panels": [plan.along]}
    reach = {name: sum(abs(x.strides[largest]) for x in axes) for name, axes in outermost.items()}

    def time(name: str) -> float:
        parts = parts_for(plan.cycles, jobs[name], threads)
        share = math.ceil(jobs[name] / parts) / jobs[name]
        return share * (1 if reach[name] == max(reach.values()) else 1.2)

    best = min(jobs, key=time)
    return best, parts_for(plan.cycles, jobs[best], threads)


def _can_split(plan: Product, axes: list[Axis]) -> bool:
    return all(plan.body.can_split(dim) for axis in axes for dim in axis.dims)


def _tiles_together(plan: Product) -> int:
    """How many tiles in a row must go to the same thread, as their results may overlap."""
    together = extent(plan.rows)
    for dim in (dim for axis in plan.rows for dim in axis.dims):
        if not plan.body.can_split(dim):
            return math.lcm(together, plan.height) // plan.height
        together //= plan.body.domain[dim]
    return 1


def write_product(code: KernelCode, plan: Product, split: str) -> None:
    columns = extent(plan.columns)
    at_once = max(1, min(plan.panels, PANEL_BYTES // (columns * plan.panel_bytes)))
    panel_size = extent(plan.summed) * plan.width
    dtype = plan.b.buffer.dtype
    packed = code.scratch(dtype, columns * at_once * panel_size) if plan.packs else None
    tiles = code.share(plan.tiles, split == "tiles", _tiles_together(plan))
    first_panel, last_panel = code.share(plan.panels, split == "panels")

    def panels(batch: Point, first: Index) -> Iterator[tuple[Point, int, Pointer | None]]:
        """Each panel from `first` on: where it starts, its width, and its packed copy."""
        last = code.least(first + at_once, last_panel)
        for column in code.loop(0, columns):
            for start, count in code.strips(plan.along.size, plan.width, first, last):
                number = column * at_once + start // plan.width - first
                point = [*batch, *point_at(plan.columns, column), (plan.along, start)]
                yield point, count, packed and packed + number * panel_size

    for item in code.loop(*code.share(extent(plan.batch), split == "batch")):
        batch = point_at(plan.batch, item)
        for first in code.loop(first_panel, last_panel, at_once):
            for point, count, panel in panels(batch, first) if packed else ():
                assert panel is not None
                _pack(code, plan, point, count, panel)
            for tile in code.loop(*tiles):
                for point, count, panel in panels(batch, first):
                    _tile(code, plan, point, tile * plan.height, count, panel)


def _pack(code: KernelCode, plan: Product, point: Point, count: int, panel: Pointer) -> None:
    *outer, inner = plan.summed
    strides = inner.strides[plan.b], count, plan.along.strides[plan.b]
    for terms in code.nest(outer):
        source = code.address(plan.b, point + terms)
        start = panel + _flat(terms) * (inner.size * plan.width)
        for row, column, vector in packed_vectors(code, source, inner.size, *strides, plan.lanes):
            (start + row * plan.width + column).store(vector)


def _flat(point: Point) -> Index:
    flat: Index = 0
    for axis, position in point:
        flat = flat * axis.size + position
    return flat


def _tile(
    code: KernelCode, plan: Product, point: Point, top: Index, count: int, panel: Pointer | None
) -> None:
    # A last tile that would be short moves up instead, and drops the rows that are already done.
    overlap = -extent(plan.rows) % plan.height
    first = code.least(top, extent(plan.rows) - plan.height) if overlap else top
    if plan.steady_rows:
        corner = point + point_at(plan.rows, first)
        rows = [[*corner, (plan.rows[-1], i)] for i in range(plan.height)]
    else:
        rows = [point + point_at(plan.rows, first + i) for i in range(plan.height)]

    sums = _multiply(code, plan, point, rows, math.ceil(count / plan.lanes), panel)
    for i, (row, row_sums) in enumerate(zip(rows, sums)):
        with code.when(i >= overlap or code.index(first).equals(top)):
            for start, total in zip(range(0, count, plan.lanes), row_sums):
                length = min(plan.lanes, count - start)
                here = [*row, (plan.along, start)]
                plan.body.write(code, here, plan.along, length, plan.lanes, total)


def _multiply(
    code: KernelCode,
    plan: Product,
    point: Point,
    rows: list[Point],
    vectors: int,
    panel: Pointer | None,
) -> list[list[Reg]]:
    """The innermost loop, where nearly all of the time goes."""
    lanes, (*outer, inner) = plan.lanes, plan.summed
    zero = code.number(0, plan.b.buffer.dtype, lanes)
    sums = [[Variable(zero) for _ in range(vectors)] for _ in rows]
    starts = [code.address(plan.a, row) for row in rows]
    b_start = panel or code.address(plan.b, point)
    b_step = plan.width if panel else inner.strides[plan.b]
    unrolled = next(n for n in (4, 5, 3, 2, 1) if inner.size % n == 0)

    for terms in code.nest(outer):
        for k in code.loop(0, inner.size, unrolled):
            here = [*terms, (inner, k)]
            a_rows = [start + offset_of(plan.a, here) for start in starts]
            b_row = b_start + (_flat(here) * plan.width if panel else offset_of(plan.b, here))
            for i in range(unrolled):
                b = [(b_row + (i * b_step + j * lanes)).load(lanes) for j in range(vectors)]
                for a_row, row_sums in zip(a_rows, sums):
                    a = (a_row + i * inner.strides[plan.a]).load().splat(lanes)
                    for total, vector in zip(row_sums, b):
                        total.set(a.intrinsic("fmuladd", vector, total.get()))
    return [[total.get() for total in row_sums] for row_sums in sums]


def offset_of(place: Place, point: Point) -> Index:
    return sum(position * axis.strides[place] for axis, position in point)
