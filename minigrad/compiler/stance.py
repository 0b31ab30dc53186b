"""The switch that keeps all code from being compiled."""

from contextlib import ContextDecorator

from ..ops import backend
from .backend import MACHINE_CODE

_BACKENDS = {"default": MACHINE_CODE, "force_eager": backend.NUMPY}


def is_compiling() -> bool:
    """False under `set_stance("force_eager")`."""
    return backend.current is MACHINE_CODE


class set_stance(ContextDecorator):
    """Switch compiling off with the `stance` "force_eager", or on again with "default".

    When it is off, compiled functions, large layers and optimizers all run as plain NumPy. It holds
    for every thread: at once, for a `with` block, or as a decorator.
    """

    def __init__(self, stance: str = "default") -> None:
        if stance not in _BACKENDS:
            raise ValueError(f"the stance is {' or '.join(map(repr, _BACKENDS))}, not {stance!r}")
        self.stance, self.before = stance, backend.current
        backend.use(_BACKENDS[stance])

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        backend.use(self.before)

    def __call__(self, function):  # type: ignore[no-untyped-def]
        self.__exit__()  # As a decorator, it should not have switched at once.
        return super().__call__(function)

    def _recreate_cm(self) -> "set_stance":
        return set_stance(self.stance)
