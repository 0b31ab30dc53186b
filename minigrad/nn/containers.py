"""Modules that hold other modules, or parameters, as attributes named "0", "1", ... or by key."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from ..api import Tensor
from .module import Module, Parameter


class _Container(Module):
    _holds: type = Module
    _blanks: tuple[str, ...] = ()  # The names of the items that are None.

    def _items(self) -> dict[str, Any]:
        attributes = vars(self).items()
        return {k: x for k, x in attributes if isinstance(x, self._holds) or k in self._blanks}

    def _put(self, name: str, item: Any) -> None:
        becomes_one = self._holds is Parameter and type(item) is Tensor
        self._register(name, Parameter(item) if becomes_one else item, self._holds)
        if item is None:
            self._blanks += (name,)

    def __len__(self) -> int:
        return len(self._items())


class ModuleList(_Container):
    """A list whose modules are found by `parameters()`, unlike those in a plain list."""

    _numbered = True  # Whether each item's name is its place.

    def __init__(self, modules: Iterable[Any] | None = None) -> None:
        self.extend(modules or ())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items().values())

    def __getitem__(self, index: int | slice) -> Any:
        if self._numbered and type(index) is int and hasattr(self, name := str(index)):
            return getattr(self, name)  # Without listing them all, as a loop would each time.
        items = self._items()
        if isinstance(index, slice):
            return self._part(dict(list(items.items())[index]))
        return list(items.values())[index]

    def _part(self, items: dict[str, Any]) -> Module:
        return type(self)(items.values())

    def __setitem__(self, index: int, item: Any) -> None:
        self._put(list(self._items())[index], item)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def _renumber(self, items: list[Any]) -> None:
        for name in self._items():
            delattr(self, name)
        self.extend(items)

    def extend(self, items: Iterable[Any]) -> Self:
        number = len(self)
        for item in list(items):
            while hasattr(self, str(number)):  # A slice of a Sequential keeps its old numbers.
                number += 1
            self._put(str(number), item)
        return self

    __iadd__ = extend

    def __add__(self, other: Iterable[Any]) -> Self:
        return type(self)().extend([*self, *other])

    def append(self, item: Any) -> Self:
        return self.extend([item])

    def insert(self, index: int, item: Any) -> Self:
        *items, last = self.append(item)
        items.insert(index, last)
        self._renumber(items)
        return self

    def pop(self, index: int = -1) -> Any:
        item = self[index]
        del self[index]
        return item


class Sequential(ModuleList):
    """Calls each module on the result of the one before. Takes modules, or a dict of them."""

    _numbered = False

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def _part(self, items: dict[str, Any]) -> Module:
        return Sequential(items)

    def forward(self, input: Any) -> Any:
        for layer in self.__dict__.values():
            if isinstance(layer, Module):
                input = layer(input)
        return input


class ParameterList(ModuleList):
    """A list of Parameters. A plain tensor becomes one."""

    _holds = Parameter

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__(values)

    def extra_repr(self) -> str:
        return "\n".join(
            f"({i}): Parameter of shape {x.shape}" for i, x in self._own(Parameter).items()
        )


class ModuleDict(_Container):
    """A dict whose modules are found by `parameters()`."""

    def __init__(self, modules: Any = None) -> None:
        self.update(modules or {})

    def update(self, modules: Any) -> None:
        for name, module in dict(modules).items():
            self[name] = module

    def __getitem__(self, name: str) -> Any:
        return self._items()[name]

    def __setitem__(self, name: str, item: Any) -> None:
        self._put(name, item)

    def pop(self, name: str) -> Any:
        item = self[name]
        del self[name]
        return item

    def __delitem__(self, name: str) -> None:
        delattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> KeysView[str]:
        return self._items().keys()

    def values(self) -> ValuesView[Any]:
        return self._items().values()

    def items(self) -> ItemsView[str, Any]:
        return self._items().items()


class ParameterDict(ModuleDict):
    """A dict of Parameters. A plain tensor becomes one."""

    _holds = Parameter

    def __init__(self, parameters: Any = None) -> None:
        super().__init__(parameters)
