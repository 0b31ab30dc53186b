"""A traced function as a graph of array values, none of which ever changes.

The ops:

    input, constant   where everything starts
    view              another way through the same memory; `detail` is a View
    add, exp, ...     those in ARITHMETIC: element by element, with broadcasting
    cast              to the value's own dtype
    require           fails the call unless its operand is true throughout
    gather            args[0][args[1], args[2], ...]
    sum, max, min     over the axes in `detail`
    product           a matrix product, with axes lettered as for einsum in `detail`
    put, add_to       args[0], with args[-1] assigned or added through the Views in `detail`,
                      and then through any index arrays in between, as for gather
    join              an array that its operands fill, each through its own Views in `detail`.
                      They are stored straight into it, so each must be a part of no other join
    call              anything else, left to NumPy; `detail` is a Call
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, KeysView
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...ops.primitives import Array, Shape
from .views import View

# The ops that work element by element, under NumPy's names, by the kinds of dtype that they take.
_BY_KINDS = {
    "biuf": "copy where multiply maximum minimum "
    "equal not_equal less less_equal greater greater_equal",
    "biu": "bitwise_and bitwise_or bitwise_xor invert",
    "iuf": "add subtract negative absolute sign",
    "f": "divide floor rint sqrt power exp expm1 tanh log log1p erf sin cos",
}
ARITHMETIC = {op: kinds for kinds, ops in _BY_KINDS.items() for op in ops.split()}
REDUCTIONS = ("sum", "max", "min")
UPDATES = ("put", "add_to")
_NOT_POINTWISE = {"input", "constant", "view", "product", "join", "call", *REDUCTIONS, *UPDATES}


@dataclass(eq=False, repr=False)
class Value:
    """The result of one op. `detail` holds the op's parameters, as listed above."""

    op: str
    args: tuple[Value, ...]
    shape: Shape
    dtype: np.dtype[Any]
    detail: Any = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def pointwise(self) -> bool:
        return self.op not in _NOT_POINTWISE

    @property
    def literal(self) -> bool:
        """Whether this is one number throughout, which can be written into the code."""
        return self.op == "constant" and self.detail.ndim == 0

    @property
    def zero(self) -> bool:
        """Whether this is a constant that is 0 throughout."""
        return self.literal and bool(self.detail == 0)

    @property
    def is_random(self) -> bool:
        return self.op == "call" and bool(self.detail.random)

    @property
    def root(self) -> Value:
        """The value whose memory this one is read from."""
        return self.args[0].root if self.op == "view" else self

    @property
    def before_reshaping(self) -> Value:
        """The value that one or more reshapes turned into this one, or else this one."""
        value = self
        while value.op == "view" and value.detail.kind == "reshape":
            value = value.args[0]
        return value

    @property
    def lineage(self) -> list[Value]:
        """The root, and each view from there on to this one."""
        return [*self.args[0].lineage, self] if self.op == "view" else [self]

    @property
    def indices(self) -> tuple[Value, ...]:
        """The index arrays of a gather or an update."""
        if self.op in UPDATES:
            return self.args[1:-1]
        return self.args[1:] if self.op == "gather" else ()

    @property
    def domain(self) -> Shape:
        """The shape that a loop runs over to compute this."""
        return self.args[-1].shape if self.op in REDUCTIONS + UPDATES else self.shape

    @property
    def streamed(self) -> tuple[Value, ...]:
        """The operands that are read one element for each point of the domain."""
        if self.op in ("product", "join", "call", "view"):
            return ()
        return self.args[1:] if self.op == "gather" or self.op in UPDATES else self.args

    @property
    def held(self) -> tuple[Value, ...]:
        """The other operands, which must lie whole in memory."""
        return self.args[: len(self.args) - len(self.streamed)]

    def copy(self) -> Value:
        """A new value with the same elements. It is not added to any program."""
        return Value("copy", (self,), self.shape, self.dtype)

    def __repr__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(eq=False)
class Call:
    """A Python function of the operands' arrays, which the program calls between its kernels."""

    name: str
    function: Callable[..., Array]
    random: bool = False  # Draws run in their order, whether or not the result is used.
    fills: bool = False  # Whether it is first given the array for its result, as a loop is.

    def __repr__(self) -> str:
        return self.name


@dataclass
class Program:
    """A traced function in single-assignment form: its values, and which of them it delivers."""

    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    gradients: set[int] = field(default_factory=set)  # Which of the outputs become a `.grad`.
    writes: dict[Value, Value] = field(default_factory=dict)  # What each input ends up holding.
    effects: list[Value] = field(default_factory=list)  # Checks and random draws.
    values: list[Value] = field(default_factory=list)  # Each comes after its operands.
    _known: dict[Any, Value] = field(default_factory=dict)
    _roles: Counter[str] = field(default_factory=Counter)  # Inputs are numbered within a role.

    def add(
        self, op: str, args: Iterable[Value], shape: Shape, dtype: np.dtype[Any], detail: Any = None
    ) -> Value:
        """Add a value, or return the one that already computes the same from the same operands."""
        value = Value(op, tuple(args), shape, dtype, detail)
        details = detail if op == "call" else _detail_key(value)
        known = self._known.setdefault((op, value.args, shape, dtype, details), value)
        if known is value:
            self.values.append(value)
        return known

    def add_like(self, value: Value, args: Iterable[Value]) -> Value:
        """Add the op of `value`, which may be another program's, on other operands."""
        return self.add(value.op, args, value.shape, value.dtype, value.detail)

    def input(self, shape: Shape, dtype: np.dtype[Any], role: str) -> Value:
        """Add an input. Its `role`, such as "argument" or "state", says what kind of data it is."""
        self._roles[role] += 1
        self.inputs.append(self.add("input", (), shape, dtype, (role, self._roles[role])))
        return self.inputs[-1]

    def constant(self, array: Array) -> Value:
        """Add a copy of an array. One whose elements are all equal is kept as one number."""
        array = np.asarray(array)
        bits = array.view(f"u{array.itemsize}")
        uniform = array.size > 0 and bits.min() == bits.max()
        held = np.array(array.flat[0] if uniform else array, order="C")
        return self.add("constant", (), array.shape, array.dtype, held)

    def view(self, value: Value, view: View) -> Value:
        """Add a view of a value."""
        return self.add("view", [value], view.shape(value.shape), value.dtype, view)

    def zeros(self, shape: Shape, dtype: np.dtype[Any]) -> Value:
        return self.add("constant", (), shape, dtype, np.zeros((), dtype))

    def live(self) -> list[Value]:
        """The values that an output, a write or an effect depends on, in order."""
        needed = dependencies([*self.outputs, *self.writes, *self.writes.values(), *self.effects])
        return [value for value in self.values if value in needed]


def dependencies(ends: Iterable[Value], given: Collection[Value] = ()) -> KeysView[Value]:
    """The `ends` and all that they are computed from. The search stops short of the `given`."""
    found: dict[Value, None] = {}  # Unlike a set, it has the same order in every process.
    waiting = list(ends)
    while waiting:
        if (value := waiting.pop()) not in found and value not in given:
            found[value] = None
            waiting += value.args
    return found.keys()


def dependents(values: list[Value], starts: Iterable[Value]) -> set[Value]:
    """The `starts`, and those of the `values`, which are in order, that are computed from one."""
    found = set(starts)
    for value in values:
        if not found.isdisjoint(value.args):
            found.add(value)
    return found


def _detail_key(value: Value) -> Any:
    return value.detail.tobytes() if value.op == "constant" else repr(value.detail)
