"""The small programs that an engine is tried on, and the search for the smallest that it fails."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")
Shape = tuple[int, ...]
LEAF = "leaf"
SPELLING = {
    "add": "{} + {}",
    "mul": "{} * {}",
    "sub": "{} - {}",
    "matmul": "{} @ {}",
    "sigmoid": "{}.sigmoid()",
    "sum_all": "{}.sum()",
}
NAMES = "abcdefhijkmnpqrstuvwxyz"  # Without g, which is a gradient's name in the texts.
NUMBERS = (3.0, -2.0, 4.0, 1.0, -3.0, 2.0, -1.0)  # Not 2 first, since 2 + 2 is also 2 * 2.
RANDOM_PROGRAMS, MOST_OPS = 60, 7
SEARCHED = 3  # Before a longer program is shown, every program of so many ops is tried.


class Line(NamedTuple):
    """One assignment: a leaf, or an op on the values of earlier lines."""

    op: str
    inputs: tuple[int, ...]
    shape: Shape


Program = tuple[Line, ...]


class Family(NamedTuple):
    """The programs that one step's engine must get right. Each ends in a single number."""

    ops: tuple[str, ...]
    shapes: tuple[Shape, ...] = ((),)  # Those of the leaves, the simplest first.
    reuse: bool = True  # Whether a value may be used twice.


def smallest_failure(family: Family, trial: Callable[[Program], T | None]) -> T | None:
    """What `trial` finds on the smallest program on which it finds anything.

    All programs of one and two ops come first, and then longer random ones. One of those that fails
    is shrunk, and is chosen only if no program of `SEARCHED` ops on leaves of its shapes fails too.
    """
    for program in chain(all_programs(family, 1), all_programs(family, 2)):
        if found := trial(program):
            return found
    for program in random_programs(family):
        if trial(program):
            program = shrunk(program, trial)
            alike = family._replace(shapes=_leaf_shapes(program))  # Or there would be too many.
            shorter = all_programs(alike, SEARCHED) if size(program) > SEARCHED else []
            return next(filter(None, map(trial, [*shorter, program])), None)
    return None


def _leaf_shapes(program: Program) -> tuple[Shape, ...]:
    return tuple(sorted({line.shape for line in program if line.op == LEAF}, key=math.prod))


def size(program: Program) -> int:
    """The number of ops."""
    return sum(line.op != LEAF for line in program)


@cache
def source(program: Program) -> list[str]:
    """The program as lines of Python."""
    lines, leaves = [], 0
    for name, line in zip(NAMES, program):
        if line.op == LEAF:
            lines.append(f"{name} = Tensor({_leaf_value(leaves, line.shape)})")
            leaves += 1
        else:
            lines.append(f"{name} = " + SPELLING[line.op].format(*(NAMES[i] for i in line.inputs)))
    return lines


@cache
def _leaf_value(number: int, shape: Shape) -> str:
    values = np.resize(np.roll(NUMBERS, -number), math.prod(shape))
    return str(values.reshape(shape).tolist())


def users(program: Program, index: int) -> list[int]:
    """The lines that use the value of line `index`, once for each use."""
    return [user for user, line in enumerate(program) for i in line.inputs if i == index]


@cache
def all_programs(family: Family, ops: int) -> list[Program]:
    """Every program of exactly so many ops, the simplest first."""
    starts: list[Program] = [()]
    for _ in range(ops - 1):
        starts = [longer for start in starts for longer in _extensions(start, family)]
    return [program for start in starts for program in _endings(start, family)]


def _extensions(program: Program, family: Family) -> Iterator[Program]:
    """The program with one more op, in every possible way."""
    for op in family.ops:
        for longer, inputs in _operands(program, family, SPELLING[op].count("{}")):
            with suppress(ValueError):
                yield _with_op(longer, op, inputs)


def _operands(program: Program, family: Family, count: int) -> Iterator[tuple[Program, Shape]]:
    """Each choice of `count` values, with the program that has any new leaves among them."""
    if count == 0:
        yield program, ()
        return
    for longer, chosen in _operands(program, family, count - 1):
        for index in reversed(range(len(longer))):
            if family.reuse or not (index in chosen or users(longer, index)):
                yield longer, (*chosen, index)
        for shape in family.shapes:
            yield (*longer, Line(LEAF, (), shape)), (*chosen, len(longer))


def _endings(program: Program, family: Family) -> Iterator[Program]:
    """The extensions that end in a single number, to which every line contributes."""
    if program and program[-1].shape != ():
        endings = iter([_summed(program)])
    else:
        endings = _extensions(program, family._replace(shapes=((),)) if program else family)
    return (x for x in endings if x[-1].shape == () and len(_pruned(x)) == len(x))


def _with_op(program: Program, op: str, inputs: tuple[int, ...]) -> Program:
    """The program with one more line. It raises ValueError if the shapes do not suit the op."""
    return (*program, Line(op, inputs, _result_shape(op, *(program[i].shape for i in inputs))))


@cache
def _result_shape(op: str, *shapes: Shape) -> Shape:
    if op == "matmul":
        (rows, inner), (other_inner, columns) = shapes
        if inner != other_inner:
            raise ValueError("the matrices do not fit")
        return rows, columns
    return () if op == "sum_all" else np.broadcast_shapes(*shapes)


def _summed(program: Program) -> Program:
    return _with_op(program, "sum_all", (len(program) - 1,)) if program[-1].shape else program


def _pruned(program: Program) -> Program:
    """The program without the lines that its last one does not need."""
    needed = {len(program) - 1}
    for index in reversed(range(len(program))):
        if index in needed:
            needed.update(program[index].inputs)
    moved = {old: new for new, old in enumerate(sorted(needed))}
    kept = (program[old] for old in moved)
    return tuple(Line(op, tuple(moved[i] for i in inputs), shape) for op, inputs, shape in kept)


@cache
def random_programs(family: Family) -> list[Program]:
    """Programs of three ops and more, which are the same on every run."""
    rng = random.Random(0)
    programs: list[Program] = []
    while len(programs) < RANDOM_PROGRAMS:
        program: Program = ()
        for _ in range(rng.randint(SEARCHED, MOST_OPS)):
            program = _random_extension(program, family, rng)
        if size(program := _summed(_pruned(program))) >= SEARCHED:
            programs.append(program)
    return programs


def _random_extension(program: Program, family: Family, rng: random.Random) -> Program:
    op = rng.choice(family.ops)
    longer, inputs = program, []
    for _ in range(SPELLING[op].count("{}")):
        free = [i for i in range(len(longer)) if not (i in inputs or users(longer, i))]
        known = [*free, *free, *range(len(longer))] if family.reuse else free
        if known and rng.random() < 0.75:
            inputs.append(rng.choice(known))
        else:
            inputs.append(len(longer))
            longer = (*longer, Line(LEAF, (), rng.choice(family.shapes)))
    try:
        return _with_op(longer, op, tuple(inputs))
    except ValueError:
        return _random_extension(program, family, rng)


def shrunk(program: Program, fails: Callable[[Program], object]) -> Program:
    """Simplify a failing program, one change at a time, for as long as it still fails."""
    while simpler := next(filter(fails, _simpler(program)), None):
        program = simpler
    return program


def _simpler(program: Program) -> Iterator[Program]:
    """The program cut short, with an op left out, or with an op made a leaf or an addition."""
    changed = []
    for index, line in enumerate(program):
        if line.op != LEAF:
            before, after = program[:index], program[index + 1 :]
            changed += [(*before, line), (*before, Line(LEAF, (), line.shape), *after)]
            changed += [_redirected(program, index, to) for to in line.inputs]
            if line.op in ("mul", "sub"):
                changed.append((*before, line._replace(op="add"), *after))
    for candidate in changed:
        with suppress(ValueError):
            candidate = _summed(_reshaped(_pruned(candidate)))
            if (0, 0) < _complexity(candidate) < _complexity(program):
                yield candidate


def _redirected(program: Program, old: int, new: int) -> Program:
    return tuple(
        line._replace(inputs=tuple(new if i == old else i for i in line.inputs)) for line in program
    )


def _reshaped(program: Program) -> Program:
    """The same lines, with the shapes of the results worked out again."""
    lines: Program = ()
    for line in program:
        lines = (*lines, line) if line.op == LEAF else _with_op(lines, line.op, line.inputs)
    return lines


def _complexity(program: Program) -> tuple[int, int]:
    return size(program), sum(line.op not in (LEAF, "add") for line in program)
