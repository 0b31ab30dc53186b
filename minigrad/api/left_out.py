"""Names of PyTorch's that minigrad does without. A program may import one, but not use it."""

from typing import Any, NoReturn

GPU = "minigrad runs on the CPU alone"
PROCESSES = "minigrad trains in one process, on the CPU"
SPARSE = "tensors are dense: use an ordinary one, with index_add for sums over the edges of a graph"
COMPLEX = "tensors are real: keep the real and imaginary parts apart, or use NumPy"
BFLOAT = "NumPy has no such type: use float32"


class LeftOut:
    """Stands for a function, a class, a dtype or a whole module, and says why it is not there."""

    def __init__(self, name: str, reason: str) -> None:
        self._name, self._reason = name, reason

    def __repr__(self) -> str:
        return f"{self._name} is left out on purpose, since {self._reason}"

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(repr(self))

    __bool__ = __call__

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        """A library may define a subclass as it is imported. Only making an instance raises."""
        return (type(self._name, (), {"__new__": self}),)

    def __or__(self, other: Any) -> Any:
        return other  # In an annotation such as `SparseAdam | None`. Nothing is of this type.

    __ror__ = __or__

    def __getattr__(self, name: str) -> "LeftOut":
        if name == "dtype":  # NumPy asks for this when it is handed one in place of a dtype.
            self()
        if name.startswith("_"):
            raise AttributeError(name)
        return LeftOut(f"{self._name}.{name}", self._reason)

    def __instancecheck__(self, instance: Any) -> bool:
        return False
