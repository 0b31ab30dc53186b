"""Operator fusion: gathering values into groups that one loop can compute, and ordering those.

Inside a group, values pass from op to op in registers. Only those that another group reads, or
that the caller keeps, are ever stored.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import pairwise

from ...ops.primitives import Shape
from .values import REDUCTIONS, UPDATES, Program, Value, dependencies

MAX_MEMBERS = 150  # LLVM's time grows faster than the length of a loop's body.


@dataclass(eq=False)
class Group:
    """Values that one loop computes together. It becomes one kernel, or one call of NumPy."""

    members: list[Value]
    rank: int = 0  # Its place in the traced order, which is kept where possible.
    level: int = 0  # At most that of any group that must run after it. It bounds `_postpone`.
    before: set[Group] = field(default_factory=set)  # The groups that must run first.
    after: set[Group] = field(default_factory=set)
    stored: list[Value] = field(default_factory=list)
    exact: bool = True  # Whether it must round as NumPy does: see `_exact_among`.

    @property
    def domain(self) -> Shape:
        return self.members[0].domain

    @property
    def can_fail(self) -> bool:
        """Whether it may end the call with an error, as an index out of range does."""
        return any(value.op in ("require", "gather", "call") for value in self.members)

    def precede(self, other: Group) -> None:
        """Record that this group must run before `other`."""
        if other is not self:
            self.after.add(other)
            other.before.add(self)


@dataclass
class Schedule:
    """A program's groups in the order in which they run, and where its results go."""

    groups: list[Group]
    outputs: list[Value]
    writes: dict[Value, Value]  # Values that are stored straight into an input's memory.


def fuse(program: Program) -> Schedule:
    """Group the program's values into as few loops as their dependencies allow."""
    values = program.live()
    outputs, writes = _with_own_memory(program, values)
    group_of = {
        value: Group([value], rank, level=rank)
        for rank, value in enumerate(values)
        if value.op not in ("input", "constant", "view")
    }
    for value, group in group_of.items():
        for arg in value.args:
            if arg.root in group_of:
                group_of[arg.root].precede(group)
    draws = [group_of[value] for value in program.effects if value.op == "call"]
    for first, second in pairwise(draws):
        first.precede(second)
    _gather_before_updating(group_of)
    _merge_all(group_of, {value: rank for rank, value in enumerate(values)})

    returned = [value for n, value in enumerate(outputs) if n not in program.gradients]
    exact = _exact_among(values, returned, writes)
    for group in set(group_of.values()):
        group.exact = not exact.isdisjoint(group.members)
    groups, writes = _with_writes(group_of, writes)
    _mark_stored(groups, {*outputs, *writes})
    return Schedule(groups, outputs, writes)


def _with_own_memory(
    program: Program, values: list[Value]
) -> tuple[list[Value], dict[Value, Value]]:
    """The outputs, and for each written value the input that it is stored into.

    A loop must store each of them, and in one place only. A copy is added for one that is an input,
    a view, or already stored elsewhere.
    """
    taken = {part for value in values if value.op == "join" for part in value.args}

    def own(value: Value, in_place: bool) -> Value:
        whole = value.op not in ("input", "constant", "view", "join", "call", *UPDATES)
        if value in taken or not (whole or in_place):
            value = value.copy()
            values.append(value)
        taken.add(value)
        return value

    chains = {old: _updates_of(old, new) for old, new in program.writes.items()}
    writes = {new: old for old, new in program.writes.items() if chains[old]}
    taken.update(*chains.values())
    outputs = [own(value, _suits_any_layout(value)) for value in program.outputs]
    writes |= {own(new, False): old for old, new in program.writes.items() if not chains[old]}
    return outputs, writes


def _suits_any_layout(value: Value) -> bool:
    """Whether this is an update that can go straight into a result, as rows into a table can."""
    sliced = value.op == "put" and all(view.kind == "index" for view in value.detail)
    # A product's vectors may want to lie along the channels, but pooling has no such need.
    windows = value.op == "add_to" and all(view.kind == "windows" for view in value.detail)
    pooled = windows and value.args[0].zero and value.args[-1].root.op != "product"
    return sliced or pooled or (value.op in UPDATES and bool(value.indices))


def _updates_of(old: Value, new: Value) -> list[Value]:
    """The updates that make `new` out of `old`, if nothing else does."""
    chain = []
    while new.op in UPDATES:
        chain.append(new)
        new = new.args[0]
    return chain[::-1] if new is old else []


def _gather_before_updating(group_of: dict[Value, Group]) -> None:
    """Schedule gathers from an array before updates of it.

    A gather may read any row, so if it came later, the update would have to copy the whole array.
    """
    gathers = defaultdict(list)
    for value, group in group_of.items():
        if value.op == "gather":
            gathers[value.args[0].root].append(group)
    for value, group in group_of.items():
        for gather in gathers[value.args[0]] if value.op in UPDATES else ():
            if _postpone({group}, {gather}):
                gather.precede(group)


def _merge_all(group_of: dict[Value, Group], rank: dict[Value, int]) -> None:
    """Merge the groups of each producer and its consumer, wherever one loop can run both."""
    edges = [
        (arg, value)
        for value in group_of
        for arg in value.streamed
        if arg in group_of and arg.shape == value.domain and (arg.pointwise or arg.op == "product")
    ]
    # From the end backwards, so that a value is computed where it is first needed. Reductions
    # come last: a group takes them or a product, and fusing into the product saves more.
    edges.sort(key=lambda edge: (edge[1].op in REDUCTIONS, -rank[edge[0]], rank[edge[1]]))
    for producer, consumer in edges:
        first, second = group_of[producer], group_of[consumer]
        if first is second or not _fit_one_loop(first.members + second.members):
            continue
        if not _postpone(first.after - {second}, {second}):
            continue  # Something else has to run between them.
        second.members = sorted(first.members + second.members, key=rank.__getitem__)
        second.rank = max(first.rank, second.rank)
        for group in first.before:
            group.after.remove(first)
            group.precede(second)
        for group in first.after:
            group.before.remove(first)
            second.precede(group)
        group_of.update(dict.fromkeys(first.members, second))


def _fit_one_loop(members: list[Value]) -> bool:
    """Whether one loop can compute all of these values."""
    inside = set(members)
    ops = [value.op for value in members]
    reduced = {value.detail for value in members if value.op in REDUCTIONS}
    updates = sum(op in UPDATES for op in ops)
    for value in members:
        if any(arg.root in inside for arg in value.held):
            return False
        for arg in value.streamed:
            if arg.root in inside and not (arg.pointwise or arg.op == "product"):
                return False  # A view or a sum is not ready until its loop has ended.
    bases = {value.args[0] for value in members if value.op in UPDATES}
    if any(value.op == "gather" and value.args[0].root in bases for value in members):
        return False
    if "product" in ops and any(value.op in UPDATES and value.indices for value in members):
        return False  # Tiles would not write the rows in their order.
    loop_nests = len(reduced) + max(ops.count("product"), updates)
    return loop_nests <= 1 and len(members) <= MAX_MEMBERS


def _postpone(late: set[Group], early: set[Group]) -> bool:
    """Whether `late` can run after `early` without making a cycle. If so, levels are raised."""
    level = max(group.level for group in early)
    waiting = [group for group in late if group.level <= level]
    moved = set(waiting)
    while waiting:
        group = waiting.pop()
        if group in early:
            return False
        following = [other for other in group.after if other.level <= level and other not in moved]
        moved.update(following)
        waiting += following
    for group in moved:
        group.level = level
    return True


def _with_writes(
    group_of: dict[Value, Group], writes: dict[Value, Value]
) -> tuple[list[Group], dict[Value, Value]]:
    """The groups in order, and the values that they store straight into an input's memory.

    An input is overwritten after all that can fail, so that a failed call changes nothing, and
    after all that still reads its old value. An update need not wait for those readers, since
    the parts that they read can be copied out of its way.
    """
    groups = list(dict.fromkeys(group_of.values()))
    all_checks = Group([], rank=-1)
    for group in groups:
        if group.can_fail:
            group.precede(all_checks)
            all_checks.level = max(all_checks.level, group.level)
    readers = defaultdict(list)
    for value in group_of:
        for arg in value.args:
            readers[arg.root].append(value)

    direct: dict[Value, Value] = {}
    copies = []
    for new, old in writes.items():
        updates = _updates_of(old, new)
        writer = group_of[updates[0] if updates else new]
        early = {all_checks} | {
            group_of[reader]
            for reader in ([] if updates else readers[old])
            if group_of[reader] is not writer or not _reads_elementwise(reader, old)
        }
        if _postpone({writer}, early):
            for group in early:
                group.precede(writer)
            direct |= dict.fromkeys(updates or [new], old)
        else:  # Store the new value elsewhere, and copy it in once everything else has run.
            copies.append(new.copy())
            direct[copies[-1]] = old
    ordered = [
        group for group in _topological_order([all_checks, *groups]) if group is not all_checks
    ]
    return ordered + [Group([copy]) for copy in copies], direct


def _reads_elementwise(reader: Value, old: Value) -> bool:
    """Whether `reader` reads each element of `old` only at that element's own index.

    Its loop may then overwrite `old` as it goes.
    """
    return (
        old.shape == reader.domain
        and all(arg.root is not old for arg in reader.held)
        and all(arg is old or arg.root is not old for arg in reader.streamed)
    )


def _exact_among(
    values: list[Value], returned: list[Value], writes: dict[Value, Value]
) -> set[Value]:
    """The values that must round as NumPy does.

    Those are all that lead to a result, a write to an argument, a logarithm or a call of NumPy.
    That leaves gradients and updates, which may use fused multiply-adds and flush denormals to
    zero. Gradients shrink into denormals as a network learns, and some processors take a hundred
    times as long over those, although they are too small to move a weight.
    """
    written = [new for new, old in writes.items() if old.detail[0] != "state"]
    sensitive = [value for value in values if value.op in ("log", "call")]
    return set(dependencies([*returned, *written, *sensitive]))


def _topological_order(groups: list[Group]) -> list[Group]:
    waiting = {group: len(group.before) for group in groups}
    ready = [(group.rank, group) for group in groups if not group.before]
    heapify(ready)
    ordered = []
    while ready:
        ordered.append(heappop(ready)[1])
        for group in ordered[-1].after:
            waiting[group] -= 1
            if not waiting[group]:
                heappush(ready, (group.rank, group))
    return ordered


def _mark_stored(groups: list[Group], kept: set[Value]) -> None:
    """Tell each group which of its values are `kept` or read by others, and so need memory."""
    for group in groups:
        kept |= {arg.root for value in group.members for arg in value.args} - set(group.members)
    for group in groups:
        group.stored = [value for value in group.members if value in kept or value.op == "call"]
