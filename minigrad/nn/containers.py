"""Modules that hold other modules, or parameters, as attributes named "0", "1", ... or by key."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import groupby
from typing import Any, Self

from ..api import Tensor
from .module import Module, Parameter


class _Container(Module):
    """What the list and dict containers share: each item is an attribute of the container."""

    _item_type: type = Module
    _none_items: tuple[str, ...] = ()  # The names of the items that are None.

    def _items(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if isinstance(value, self._item_type) or name in self._none_items
        }

    def _set_item(self, name: str, item: Any) -> None:
        if self._item_type is Parameter and type(item) is Tensor:
            item = Parameter(item)
        self._register(name, item, self._item_type)
        if item is None:
            self._none_items += (name,)

    def __len__(self) -> int:
        return len(self._items())


class ModuleList(_Container):
    """A list whose modules are found by `parameters()`, unlike those in a plain list.

    It is built from any iterable of `modules`, and is indexed and looped over like a list. It
    cannot be called: a `forward` calls its items.

    >>> layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))
    >>> len(layers), len(list(layers.parameters()))
    (3, 6)
    """

    _named_by_index = True  # Whether item `i` is always the attribute named `str(i)`.

    def __init__(self, modules: Iterable[Any] | None = None) -> None:
        self.extend(modules or ())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items().values())

    def __getitem__(self, index: int | slice) -> Any:
        if self._named_by_index and type(index) is int and hasattr(self, name := str(index)):
            return getattr(self, name)  # A shortcut, so that indexing in a loop is not quadratic.
        items = self._items()
        if isinstance(index, slice):
            return self._from_slice(dict(list(items.items())[index]))
        return list(items.values())[index]

    def _from_slice(self, items: dict[str, Any]) -> Module:
        return type(self)(items.values())

    def __setitem__(self, index: int, item: Any) -> None:
        self._set_item(list(self._items())[index], item)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def _renumber(self, items: list[Any]) -> None:
        for name in self._items():
            delattr(self, name)
        self.extend(items)

    def extend(self, items: Iterable[Any]) -> Self:
        """Add the items at the end, and return this list."""
        number = len(self)
        for item in list(items):
            while hasattr(self, str(number)):  # A slice of a Sequential keeps its old numbers.
                number += 1
            self._set_item(str(number), item)
        return self

    __iadd__ = extend

    def __add__(self, other: Iterable[Any]) -> Self:
        return type(self)().extend([*self, *other])

    def append(self, item: Any) -> Self:
        """Add one item at the end, and return this list."""
        return self.extend([item])

    def insert(self, index: int, item: Any) -> Self:
        """Add an item before position `index`, renumber the items, and return this list."""
        items = list(self.append(item))  # Appending checks the item before anything is renumbered.
        items.insert(index, items.pop())
        self._renumber(items)
        return self

    def pop(self, index: int = -1) -> Any:
        """Remove and return the item at `index`, and renumber the others."""
        item = self[index]
        del self[index]
        return item

    def _child_lines(self) -> list[str]:
        """A run of items that print alike is shown once, as in "(0-5): 6 x Block(...)"."""
        lines, children = [], self._own(Module)
        for text, run in groupby(children, lambda name: repr(children[name])):
            first, *rest = run
            count = len(rest) + 1
            lines.append(
                f"({first}-{rest[-1]}): {count} x {text}" if rest else f"({first}): {text}"
            )
        return lines


class Sequential(ModuleList):
    """A network that calls each of its `modules` on the result of the one before.

    It takes them as separate arguments, or as one dict that gives each a name. An index gives one
    of them, and a slice a shorter Sequential.

    >>> model = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    >>> model(minigrad.randn(32, 1, 28, 28)).shape
    (32, 10)
    >>> model[-1]
    Linear(in_features=64, out_features=10, bias=True)
    """

    _named_by_index = False
    _child_lines = Module._child_lines

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def _from_slice(self, items: dict[str, Any]) -> Module:
        return Sequential(items)

    def forward(self, input: Any) -> Any:
        """Pass `input` through each module in turn, and return the last one's result."""
        for layer in self.__dict__.values():
            if isinstance(layer, Module):
                input = layer(input)
        return input


class ParameterList(ModuleList):
    """A list whose Parameters are found by `parameters()`. Plain tensors become Parameters.

    It is built from any iterable of `values`, and is indexed and looped over like a list.
    """

    _item_type = Parameter

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__(values)

    def extra_repr(self) -> str:
        return "\n".join(
            f"({i}): Parameter of shape {x.shape}" for i, x in self._own(Parameter).items()
        )


class ModuleDict(_Container):
    """A dict whose modules are found by `parameters()`, unlike those in a plain dict.

    It is built from a mapping of names to `modules`, or from (name, module) pairs.

    >>> heads = nn.ModuleDict({"digit": nn.Linear(64, 10), "parity": nn.Linear(64, 2)})
    >>> heads["parity"](minigrad.randn(32, 64)).shape
    (32, 2)
    """

    def __init__(self, modules: Any = None) -> None:
        if modules is not None:  # A subclass may have an `update` that means something else.
            self.update(modules)

    def update(self, modules: Any) -> None:
        """Add or replace items, from a mapping or from (name, item) pairs."""
        for name, module in dict(modules).items():
            self[name] = module

    def __getitem__(self, name: str) -> Any:
        return self._items()[name]

    def __setitem__(self, name: str, item: Any) -> None:
        self._set_item(name, item)

    def pop(self, name: str) -> Any:
        """Remove and return the item called `name`."""
        item = self[name]
        del self[name]
        return item

    def __delitem__(self, name: str) -> None:
        delattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> KeysView[str]:
        """The names, in the order in which they were added."""
        return self._items().keys()

    def values(self) -> ValuesView[Any]:
        """The items, in the order in which they were added."""
        return self._items().values()

    def items(self) -> ItemsView[str, Any]:
        """The (name, item) pairs, in the order in which they were added."""
        return self._items().items()


class ParameterDict(ModuleDict):
    """A dict whose Parameters are found by `parameters()`. Plain tensors become Parameters.

    It is built from a mapping of names to `parameters`, or from (name, parameter) pairs.
    """

    _item_type = Parameter

    def __init__(self, parameters: Any = None) -> None:
        super().__init__(parameters)
