"""The standard library's unpickler, held to the names in `allowed.py`.

A pickle is a program for a small stack machine, and four kinds of its instructions run code: those
that call something, make an object, set its state, or add an item to it. Each is checked here. That
takes the unpickler that is written in Python, since the C one lets no instruction be replaced.
"""

import collections
import enum
import pickle
from collections.abc import Callable
from types import FunctionType, ModuleType, NoneType
from typing import IO, Any

import numpy as np

from ..api import Tensor
from ..nn import Module
from . import allowed, module_state, rebuilding
from .allowed import Refused

MAX_TUPLE_DEPTH = 100  # Hashing a much deeper tuple would overflow the C stack.
_UNUSED = "INST OBJ EXT1 EXT2 EXT4 NEWOBJ_EX NEXT_BUFFER READONLY_BUFFER PERSID"
_DICTS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)
_SIZED = (*_DICTS, list, tuple, set, str, bytes, bytearray)
_Instruction = Callable[["Unpickler"], None]


class Unpickler(pickle._Unpickler):
    """Reads one pickle from `file`, in which `size` bytes are left.

    `load_storage` gets the id of each storage, and returns what stands for it.
    """

    dispatch = dict(pickle._Unpickler.dispatch)
    stack: list[Any]
    metastack: list[list[Any]]
    read: Callable[[int], bytes]

    def __init__(
        self, file: IO[bytes], size: int, weights_only: bool, load_storage: Callable[[Any], Any]
    ) -> None:
        super().__init__(_Bounded(file, size), encoding="latin1")
        self.weights_only = weights_only
        self.persistent_load = load_storage  # type: ignore[method-assign, assignment]
        # A pickle can use one value many times, so that a small file could fill all memory.
        self.allowance = 16 * size + 10_000_000
        self.tuples: dict[int, tuple[int, int, Any]] = {}  # By id: depth, items, and the tuple.
        self.made: dict[int, Any] = {}  # By id: the objects whose state the file may set.

    def find_class(self, module: str, name: str) -> Any:
        return allowed.look_up(module, name, self.weights_only)

    def spend(self, count: int) -> None:
        """Count items that are about to be copied."""
        self.allowance -= count
        if self.allowance < 0:
            raise ValueError("it describes far more data than it holds")

    def spend_on(self, arguments: Any) -> None:
        """Count the items of each argument that is a container or an array."""
        self.spend(sum(len(x) for x in arguments if type(x) in _SIZED))
        self.spend(sum(x.size for x in arguments if type(x) is np.ndarray))

    def call(self) -> None:
        arguments, function = self.stack.pop(), self.stack[-1]
        if not allowed.may_call(function, self.weights_only):
            name = getattr(function, "__qualname__", type(function).__name__)
            raise Refused(f"it would call {name}, and loading runs no code")
        if type(arguments) is not tuple:
            raise TypeError("a call's arguments are not a tuple")
        if isinstance(function, enum.EnumType):  # More arguments would define a new one.
            arguments = arguments[:1]
        elif isinstance(function, type) and not allowed.is_trusted(function):
            _check_plain(arguments)
        self.spend_on(arguments)
        self._push_made(function(*arguments))

    def make_object(self) -> None:
        arguments, kind = self.stack.pop(), self.stack[-1]
        _check_plain([arguments])
        self.spend_on([arguments])
        if allowed.is_trusted(kind):
            self._push_made(kind.__new__(kind, *arguments))
        elif self.weights_only or not allowed.is_plain_class(kind):
            raise TypeError("it makes an object of something that is no class of models")
        elif allowed.is_named_tuple(kind):
            self._push_made(self._measured(tuple.__new__(kind, tuple(arguments))))
        else:  # Not the class's own `__new__`, which is code.
            self._push_made(object.__new__(kind))

    def _push_made(self, value: Any) -> None:
        self.stack[-1] = self.made[id(value)] = value

    def set_state(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        shared = isinstance(target, type | FunctionType | ModuleType | enum.Enum)
        if shared or id(target) not in self.made:
            raise TypeError("it changes an object that it did not make")
        self.spend_on(state if type(state) is tuple else [state])
        if isinstance(target, Module):
            self.spend_on(state.values())
            state = module_state.from_pytorch(target, state)
        if isinstance(target, np.dtype):
            if state[1] == ">":
                raise ValueError("a NumPy array is big-endian, which is not read")
        elif type(target) is np.ndarray:
            rebuilding.fill_array(target, state)
        elif isinstance(target, Tensor):
            pass  # PyTorch 0.3 gave a parameter its hooks here.
        elif hasattr(type(target), "__setstate__"):  # Its class is one of ours, or is trusted.
            target.__setstate__(state)
        else:
            _set_attributes(target, state)

    def measure_tuple(self) -> None:
        self._measured(self.stack[-1])

    def _measured(self, value: tuple[Any, ...]) -> tuple[Any, ...]:
        """The tuple, unless hashing it, as a dict does with a key, would crash or never end."""
        inner = [self.tuples[id(x)] for x in value if id(x) in self.tuples]
        depth = 1 + max((depth for depth, _, _ in inner), default=0)
        items = len(value) + sum(items for _, items, _ in inner)
        if depth > MAX_TUPLE_DEPTH:
            raise ValueError(f"its tuples are nested more than {MAX_TUPLE_DEPTH} deep")
        self.spend(items)
        self.tuples[id(value)] = depth, items, value
        return value

    def read_bytearray(self) -> None:
        """The standard one allocates the stated length before it has seen the bytes."""
        length = int.from_bytes(self.read(8), "little")
        self.stack.append(bytearray(self.read(length)))

    def refuse(self) -> None:
        raise ValueError("it has a pickle instruction that PyTorch does not write")


def _check_plain(arguments: Any) -> None:
    """Refuse arguments that a container could not go through without running code, or for ever."""
    for x in arguments:
        is_built_in_type = type(x) is type and x.__module__ == "builtins"
        if not (is_built_in_type or type(x) in (*_SIZED, int, float, bool, NoneType)):
            raise TypeError(f"it builds a plain value from a {type(x).__name__}")


def _set_attributes(target: Any, state: Any) -> None:
    """Set an object's attributes and slots, past any `__setattr__` or property of its class."""
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(target).update(attributes)
    for name, value in slots.items():
        slot = getattr(type(target), name)
        if type(slot).__name__ != "member_descriptor":
            raise TypeError(f"{type(target).__name__} has no slot {name}")
        slot.__set__(target, value)


def _adding_to(kinds: Any, standard: Any, place: int | None) -> _Instruction:
    """An instruction that adds items, once it has checked that the container is one of `kinds`.

    The container is at `place` on the stack or, with None, under the latest mark.
    """

    def checked(unpickler: Unpickler) -> None:
        target = unpickler.metastack[-1][-1] if place is None else unpickler.stack[place]
        if type(target) not in kinds and not allowed.is_trusted(type(target)):
            raise TypeError(f"it adds items to a {type(target).__name__}")
        standard(unpickler)

    return checked


def _making_tuple(standard: Any) -> _Instruction:
    def measured(unpickler: Unpickler) -> None:
        standard(unpickler)
        unpickler.measure_tuple()

    return measured


def _replace_instructions(table: dict[int, Any]) -> None:
    def code(name: str) -> int:
        return int(getattr(pickle, name)[0])

    table[code("REDUCE")] = Unpickler.call
    table[code("NEWOBJ")] = Unpickler.make_object
    table[code("BUILD")] = Unpickler.set_state
    table[code("BYTEARRAY8")] = Unpickler.read_bytearray
    table.update({code(name): Unpickler.refuse for name in _UNUSED.split()})
    for name in ("TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"):
        table[code(name)] = _making_tuple(table[code(name)])
    lists = (list, collections.deque)
    for name, kinds, place in [
        ("APPEND", lists, -2),
        ("APPENDS", lists, None),
        ("SETITEM", _DICTS, -3),
        ("SETITEMS", _DICTS, None),
        ("ADDITEMS", (set,), None),
    ]:
        table[code(name)] = _adding_to(kinds, table[code(name)], place)


_replace_instructions(Unpickler.dispatch)


class _Bounded:
    """A file that refuses a read of more than `size` bytes, before it takes memory for one."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file, self.size, self.readline = file, size, file.readline

    def read(self, count: int) -> bytes:
        data = self.file.read(count) if count <= self.size else b""
        if len(data) < count:
            raise EOFError("it ends too early")
        return data
