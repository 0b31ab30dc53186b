"""Lowering: turning each group into a kernel, and deciding where its results lie in memory."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from ..program.fusion import Group, Schedule
from ..program.sizes import hint, is_static
from ..program.values import UPDATES, Call, Value
from .dynamic_tiles import DynamicTiles
from .kernel import Body, Kernel, KernelCode, scaled
from .layout import Buffer, Place, extent
from .loops import plan_loops, write_loops
from .machine import Target
from .sharing import ThreadPlan
from .sparse import mostly_zeros, plan_sparse, write_sparse
from .tile_code import Tiles
from .tile_plans import plan_product, split_of


@dataclass(eq=False)
class NumPyCall:
    """A task that Python carries out between kernels."""

    call: Call
    args: list[Place]
    result: Place

    @property
    def buffers(self) -> list[Buffer]:
        return [place.buffer for place in (*self.args, self.result)]


class Lowering:
    """The kernels of a schedule, in order. With `dynamic`, some of its sizes are symbolic."""

    def __init__(
        self, schedule: Schedule, target: Target, threads: int, dynamic: bool = False
    ) -> None:
        self.target = target
        if dynamic:
            self.thread_plan = ThreadPlan(threads, True, dynamic=True)
        else:
            lanes = target.lanes(np.dtype(np.float32))
            self.thread_plan = ThreadPlan.of(schedule.groups, threads, lanes)
        self.tasks: list[Kernel | NumPyCall] = []
        self.notes: list[str] = []  # What each task does, in words.
        self.places: dict[Value, Place] = {}
        self.inputs: dict[Value, Buffer] = {}
        values = [value for group in schedule.groups for value in group.members]
        self.data = _data_among(values)
        # For each value, the operands that lie in its memory and are still to be read.
        self.unread: dict[Value, Counter[Value]] = defaultdict(Counter)
        for value in values:
            for arg in value.args:
                self.unread[arg.root][arg] += 1

        self.outputs = [_in_new_buffer(value) for value in schedule.outputs]
        self.placed = dict(zip(schedule.outputs, self.outputs))  # Whose place is already decided.
        self.placed |= {value: self.place(target) for value, target in schedule.writes.items()}
        for value in values:
            if value.op == "join":
                self._place_parts(value)
        self.kept = set(self.placed)  # Those that no update may overwrite.
        for group in schedule.groups:
            if group.members[0].op == "call":
                self._call(group.members[0])
            elif 0 not in group.domain and group.members[0].op != "join":
                self._kernel(group)
            for value in group.members:
                for arg in value.args:
                    self.unread[arg.root][arg] -= 1

    def place(self, value: Value) -> Place:
        """Where to read a value that is an input, a constant, a view, or already computed."""
        if value not in self.places:
            self.places[value] = self._find(value)
        return self.places[value]

    def _find(self, value: Value) -> Place:
        if value.op == "constant":
            buffer = Buffer(value.dtype, value.detail.size, value.detail)
            return Place.dense(buffer, value.detail.shape).spread(value.shape)
        if value.op != "view":
            place = _in_new_buffer(value)
            if value.op == "input":
                self.inputs[value] = place.buffer
            return place
        (source,) = value.args
        view = self.place(source).viewed([value.detail])
        if view is None:  # A reshape that this layout cannot give.
            view = self._copy(source, _in_new_buffer(source)).viewed([value.detail])
        assert view is not None
        return view

    def _place_parts(self, join: Value) -> None:
        """A join needs no kernel, since its parts are computed straight into it."""
        for part, views in zip(join.args, join.detail):
            place = self.place(join).viewed(views)
            assert place is not None
            self.placed[part] = place

    def _copy(self, value: Value, home: Place) -> Place:
        """Add a kernel that copies `value` to the place `home`."""
        copy = value.copy()
        self.placed[copy] = home
        self._kernel(Group([copy], stored=[copy]))
        return home

    def _call(self, value: Value) -> None:
        args = [self.place(arg) for arg in value.args]
        self.tasks.append(NumPyCall(value.detail, args, self.place(value)))
        name = value.detail.name
        self.notes.append(name if value.detail.fills else f"NumPy: {name} -> {value}")

    def _kernel(self, group: Group) -> None:
        """Add the kernel for a group, and any others that it needs before or after it."""
        update = next((value for value in group.members if value.op in UPDATES), None)
        in_place = update is not None and self._updates_in_place(update)
        needed = [arg for value in group.members for arg in value.args]
        sources = {arg: self.place(arg) for arg in needed if arg not in group.members}

        product = next((value for value in group.members if value.op == "product"), None)
        partials = {}
        if product is None:
            loops = plan_loops(group, sources, self.placed, self.target)
            body, kernel, how = loops.body, write_loops(loops, self.thread_plan), ""
            partials = loops.partials
        else:
            body, kernel, how = self._product(group, product, sources)
        if update is not None and not in_place and not body.replaces(update):
            self._copy(update.args[0], body.homes[update])
        if not group.exact:
            kernel.flush_denormals()
        if group.can_fail:  # It joins no chain, since nothing may run after a failed check.
            kernel.cut = None

        self.places |= body.homes
        self.tasks.append(kernel)
        ops = " ".join(value.op for value in group.members)
        self.notes.append(f"loop over {list(group.domain)}{how}: {ops}")
        for value, buffer in partials.items():
            self._combine(value, buffer, group.exact)

    def _combine(self, reduction: Value, partials: Buffer, exact: bool) -> None:
        """Finish a reduction that was made block by block."""
        size, dtype = reduction.size, reduction.dtype
        blocks = Value("input", (), (partials.size // size, size), dtype)
        total = Value(reduction.op, (blocks,), (size,), dtype, (0,))
        self.places[blocks] = Place.dense(partials, blocks.shape)
        self.placed[total] = Place.dense(self.places[reduction].buffer, total.shape)
        self._kernel(Group([total], stored=[total], exact=exact))

    def _updates_in_place(self, update: Value) -> bool:
        """Give an update the memory of the array that it starts from, if that saves copying.

        Any part of that array that is still to be read is copied out first. So `out[t] = row` costs
        the time for one row, and not for all of `out`.
        """
        base, home = update.args[0], self.placed.get(update)
        if home is None and (base.op not in UPDATES or base in self.kept):
            return False
        place = self.place(base)
        if (home is not None and home is not place) or place.viewed(update.detail) is None:
            return False
        unread = [arg.lineage for arg in self.unread[base] - Counter([base])]
        parts = dict.fromkeys(min(views, key=lambda view: hint(view.size)) for views in unread)
        if sum(hint(view.size) for view in parts) >= hint(base.size):
            if home is None:
                return False
            parts = {base: None}
        moved = {view: self._copy(view, _in_new_buffer(view)) for view in parts}
        for views in unread:
            for view in views[1:]:
                self.places.pop(view, None)
        self.places |= moved
        self.placed[update] = place
        return True

    def _product(
        self, group: Group, product: Value, sources: dict[Value, Place]
    ) -> tuple[Body, Kernel, str]:
        """The kernel for a group with a matrix product, and a note for `explain`."""
        dense = plan_product(group, sources, self.placed, self.target)
        split, cut = split_of(dense, self.thread_plan.threads)
        code = KernelCode(cut.jobs, self.thread_plan)
        how = f", tiles of {dense.height} x {dense.width}"
        data = [sources[arg].buffer for arg in product.args if arg.root in self.data]
        sparse = plan_sparse(dense, data[0]) if data and not self.thread_plan.dynamic else None
        if sparse is None:
            tiles = Tiles if is_static(extent(dense.rows)) else DynamicTiles
            tiles(code, dense, split).write()
            kernel = code.finish(scaled(dense.cycles, math.prod(dense.a.shape)))
            dense.body.describe(kernel, cut, dense.a, dense.b)
            kernel.fine = split == "batch"  # Otherwise each piece would pack the same operand.
            return dense.body, kernel, how
        skip_zeros = mostly_zeros(code, sparse)
        with code.when(skip_zeros):
            write_sparse(code, sparse)
        with code.when(~skip_zeros):
            Tiles(code, dense, split).write()
        return dense.body, code.finish(dense.cycles), how + " or skipping zeros"


def _in_new_buffer(value: Value) -> Place:
    return Place.dense(Buffer(np.dtype(value.dtype), value.size), value.shape)


def _data_among(values: list[Value]) -> set[Value]:
    """The arguments, and what is made from them before any product: they may be mostly zeros."""
    roots = [arg.root for value in values for arg in value.args]
    data = {value for value in roots if value.op == "input" and value.detail[0] == "argument"}
    mixed: set[Value] = set()
    for value in values:
        args = {arg.root for arg in value.args if arg not in value.indices}
        if value.op == "product" or args & mixed:
            mixed.add(value)
        elif args & data:
            data.add(value)
    return data
