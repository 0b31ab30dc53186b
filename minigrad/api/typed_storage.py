"""A tensor's memory as a sequence of elements, with which books explain strides."""

from typing import Any

from ..core.tensor import Tensor


class TypedStorage:
    """The elements in the order of memory. Writing to one changes every tensor that shares it."""

    def __init__(self, elements: Tensor) -> None:
        self._elements: Any = elements

    def __len__(self) -> int:
        return len(self._elements)

    def __getitem__(self, index: int) -> Any:
        return self._elements[index].item()

    def __setitem__(self, index: int, value: Any) -> None:
        self._elements[index] = value

    def __repr__(self) -> str:
        lines = "".join(f" {value}\n" for value in self._elements.tolist())
        return f"{lines}[TypedStorage(dtype={self._elements.dtype}) of size {len(self)}]"
