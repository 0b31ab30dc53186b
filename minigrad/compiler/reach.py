"""Find everything that a function can read: its closure, its globals, and all that they hold.

Of an object's attributes, only those count whose names appear in the code that was found. So a
training log on the same object can grow without making the compiled program stale.
"""

from __future__ import annotations

import dis
import sys
import types
import weakref
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..core import Tensor
from ..core.random import Generator
from ..nn import Module
from ..optim import Optimizer
from .effects import is_off_limits, off_limits_error
from .errors import RunEagerly

MOST_SLOTS = 20_000
MISSING: Any = object()
LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "minigrad"}
# Code that uses one of these can read any attribute.
_REFLECTION = {"getattr", "vars", "__dict__", "__getattribute__", "asdict", "astuple"}
# What minigrad itself calls or reads on users' objects.
_CALLED = {"forward", "backward", "setup_context", "rules", "function", "__wrapped__"}
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
_PARTS = {
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinMethodType: ("__self__",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
    partial: ("func", "args", "keywords"),
}


@dataclass(eq=False)
class Slot:
    """A place that holds one value: `holder[key]` or, if `attribute`, `holder.key`."""

    holder: Any
    key: Any
    label: str
    attribute: bool = False

    def get(self) -> Any:
        try:
            if self.attribute:
                return getattr(self.holder, self.key)
            return (
                self.holder.get(self.key, MISSING)
                if hasattr(self.holder, "get")
                else self.holder[self.key]
            )
        except (AttributeError, IndexError, ValueError):
            return MISSING

    def put(self, value: Any) -> None:
        if self.attribute:
            setattr(self.holder, self.key, value)
        elif value is MISSING:
            del self.holder[self.key]
        else:
            self.holder[self.key] = value


class Reach:
    def __init__(self, roots: dict[str, Any]) -> None:
        self.slots: list[Slot] = []
        self.containers: list[tuple[Any, str]] = []  # Whose length counts too.
        self.tensors: list[Tensor] = []
        self.arrays: list[tuple[Any, str]] = []
        self.settings: set[int] = set()  # The ids of optimizers' parameter groups.
        self.seen: dict[int, Any] = {}

        self._names = set(_CALLED)
        self._every_name = False
        self._slotted: set[tuple[int, Any]] = set()
        self._objects: list[tuple[Any, str]] = []
        self._waiting = deque(roots.items())
        while self._waiting:
            while self._waiting:
                label, value = self._waiting.popleft()
                if id(value) not in self.seen and not is_plain(value):
                    self.seen[id(value)] = value
                    self._visit(value, label)
            # Code found since an object was visited may name more of its attributes.
            names = None
            while names != (len(self._names), self._every_name):
                names = len(self._names), self._every_name
                for value, label in self._objects:
                    self._attributes(value, label)

    def _add(self, holder: Any, key: Any, label: str, attribute: bool = False) -> None:
        if (id(holder), key) in self._slotted:
            return
        if len(self.slots) > MOST_SLOTS:
            raise RunEagerly(f"it can reach more than {MOST_SLOTS:,} Python values")
        self._slotted.add((id(holder), key))
        self.slots.append(slot := Slot(holder, key, label, attribute))
        if not is_off_limits(slot.get()):  # Those are swapped out while tracing.
            self._waiting.append((label, slot.get()))

    def _visit(self, value: Any, label: str) -> None:
        if is_off_limits(value):
            raise off_limits_error(label)
        if isinstance(value, Tensor):
            self.tensors.append(value)
            self._waiting += [(label, value._hooks), (label, list(vars(value).values()))]
        elif isinstance(value, np.ndarray):
            self.arrays.append((value, label))
        elif isinstance(value, types.FunctionType):
            self._function(value)
        elif type(value) in _PARTS:
            self._waiting += [(label, getattr(value, part)) for part in _PARTS[type(value)]]
        elif isinstance(value, weakref.ref):
            self._waiting.append((label, value()))
        elif isinstance(value, type):
            self._class(value, constructed=True)
        elif isinstance(value, types.ModuleType):
            if not _is_library(value.__name__):
                self._object(value, label)
        elif not isinstance(value, Generator):
            self._contents(value, label)
            self._object(value, label)

    def _contents(self, value: Any, label: str) -> None:
        if isinstance(value, tuple | frozenset | set):
            self._waiting += [(f"{label}[{i}]", item) for i, item in enumerate(value)]
        if isinstance(value, list | deque | dict | set):
            self.containers.append((value, label))
            for key in value if isinstance(value, dict) else range(len(value)):
                if not isinstance(value, set):
                    self._add(value, key, f"{label}[{key!r}]" if is_plain(key) else label)
                    self._waiting.append((label, key))
        elif (
            not isinstance(value, Hashable)
            and not hasattr(value, "__dict__")
            and not _slots(type(value))
        ):
            raise RunEagerly(f"it uses {label}, a {type(value).__name__}, which cannot be watched")

    def _object(self, value: Any, label: str) -> None:
        if isinstance(value, Optimizer):
            value.allocate_state()  # Or else the first step would write it.
            self.settings |= {id(group) for group in value.param_groups}
        if hasattr(value, "__dict__"):
            self.containers.append((vars(value), f"an attribute of {label}"))
        self._objects.append((value, label))
        self._class(type(value), constructed=False)

    def _class(self, kind: type, constructed: bool) -> None:
        for base in kind.__mro__:
            if not _is_library(base.__module__):
                for name in _CONSTRUCTORS & set(vars(base)) if constructed else ():
                    self._waiting.append((name, vars(base)[name]))
            elif base.__module__ == "builtins" or base is Tensor:
                continue
            if (id(base), None) not in self._slotted:
                self._slotted.add((id(base), None))
                self._objects.append((base, base.__name__))
                if not _is_library(base.__module__):
                    self.containers.append((vars(base), f"an attribute of {base.__name__}"))

    def _attributes(self, value: Any, label: str) -> None:
        if isinstance(value, type):
            self._class_attributes(value)
            return
        own = getattr(value, "__dict__", {})
        for name, item in list(own.items()):
            # A module finds its children and parameters without naming them.
            if self._named(name) or (
                isinstance(value, Module) and isinstance(item, Module | Tensor)
            ):
                self._add(own, name, f"{label}.{name}")
        for name in filter(self._named, _slots(type(value))):
            self._add(value, name, f"{label}.{name}", attribute=True)

    def _class_attributes(self, kind: type) -> None:
        for name, item in vars(kind).items():
            special = name.startswith("__") and name not in _CONSTRUCTORS | {"__repr__"}
            if not (self._named(name) or (special and isinstance(item, types.FunctionType))):
                continue
            if not _is_library(kind.__module__):
                self._add(vars(kind), name, f"{kind.__name__}.{name}")
            elif isinstance(
                code := getattr(getattr(item, "fget", item), "__code__", None), types.CodeType
            ):
                self._names |= _mentions(code).names

    def _named(self, name: str) -> bool:
        return name in self._names or (self._every_name and not name.startswith("__"))

    def _function(self, function: types.FunctionType) -> None:
        code, scope = function.__code__, function.__globals__
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            self._add(cell, "cell_contents", name, attribute=True)
        if _is_library(scope.get("__name__")):
            return
        mentions = _mentions(code)
        self._names |= mentions.names
        self._every_name |= not _REFLECTION.isdisjoint(mentions.names)
        self._add(function, "__code__", function.__name__, attribute=True)  # Reloaded in place?
        self._waiting += [
            (function.__name__, function.__defaults__),
            (function.__name__, function.__kwdefaults__),
        ]
        self._waiting += [(name, sys.modules.get(name)) for name in mentions.imports]
        self._objects.append((function, function.__name__))
        for name in mentions.globals:
            self._add(scope, name, name)


class Mentions(NamedTuple):
    names: frozenset[str]  # Of attributes, and any string that may be used as one.
    globals: tuple[str, ...]
    imports: tuple[str, ...]


@lru_cache(maxsize=1024)
def _mentions(code: types.CodeType) -> Mentions:
    codes = list(_nested(code))
    texts = [text for each in codes for text in each.co_consts if isinstance(text, str)]
    steps = [step for each in codes for step in dis.get_instructions(each)]
    return Mentions(
        frozenset([*texts, *(name for each in codes for name in each.co_names)]),
        tuple(step.argval for step in steps if step.opname.endswith("_GLOBAL")),
        tuple(step.argval for step in steps if step.opname == "IMPORT_NAME"),
    )


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _slots(kind: type) -> list[str]:
    python_classes = [base for base in kind.__mro__ if "__slots__" in vars(base)]
    members = [pair for base in python_classes for pair in vars(base).items()]
    return [name for name, item in members if isinstance(item, types.MemberDescriptorType)]


def _is_library(module: str | None) -> bool:
    """Libraries are taken to stay as they are."""
    return (module or "").partition(".")[0] in LIBRARIES


def is_plain(value: Any) -> bool:
    """Whether a value cannot change, and any equal one would do as well."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return value is None or isinstance(value, int | float | str | bytes | np.generic | np.dtype)
