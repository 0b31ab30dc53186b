"""The interface through which a compiler takes over large computations from NumPy.

The layers offer their work to `backend.current`, and do it themselves if that declines. So they
import no compiler, and minigrad still trains when the folder `compiler/` is deleted.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .primitives import Array


class Backend:
    """This one declines everything, by returning None. `compiler/backend.py` has the other."""

    def is_available(self) -> bool:
        """Whether it would take work now. Ask only if offering the work has a cost."""
        return False

    def product(self, a: Array, b: Array, bias: Array | None) -> Array | None:
        """`a @ b + bias`, of ndarrays."""
        return None

    def elementwise(self, function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """The result of an `ElementwiseOp`'s forward function, or of one of its rules."""
        return None

    def fused(self, function: Any, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """The result of a function that is marked as `fusible`."""
        return None

    def recurrence(self, cell: Any, carry: Any, xs: Any, weights: Any, reverse: bool) -> Any:
        """The last carry and the stacked outputs of a recurrent layer's loop."""
        return None

    def update(self, optimizer: Any, group: Any, names: tuple[str, ...], jobs: Any) -> Any:
        """Take an optimizer's step for some of the jobs, and return the others."""
        return None


NUMPY = Backend()
current = NUMPY


def use(backend: Backend) -> None:
    """Offer all work to this backend from now on, in every thread."""
    global current
    current = backend


@contextmanager
def numpy_only() -> Iterator[None]:
    """Compile nothing inside this block or decorated function."""
    before = current
    use(NUMPY)
    try:
        yield
    finally:
        use(before)
