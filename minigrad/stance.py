"""The switch that keeps all code from being compiled."""

import importlib.util
from contextlib import ContextDecorator

_STANCES = ("default", "force_eager")
# minigrad also works with the folder `compiler/` deleted, and where llvmlite has no wheel.
HAS_COMPILER = all(map(importlib.util.find_spec, (f"{__package__}.compiler", "llvmlite")))
compiling = HAS_COMPILER


class set_stance(ContextDecorator):
    """With "force_eager", compiled functions, heavy layers and optimizers all run as plain NumPy.

    It holds for every thread: at once, for a `with` block, or as a decorator.
    """

    def __init__(self, stance: str = "default") -> None:
        if stance not in _STANCES:
            raise ValueError(f"the stance is {' or '.join(map(repr, _STANCES))}, not {stance!r}")
        self.stance, self.before = stance, compiling
        _switch(stance == "default")

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _switch(self.before)

    def __call__(self, function):  # type: ignore[no-untyped-def]
        self.__exit__()  # As a decorator, it should not have switched at once.
        return super().__call__(function)

    def _recreate_cm(self) -> "set_stance":
        return set_stance(self.stance)


def _switch(on: bool) -> None:
    global compiling
    compiling = on and HAS_COMPILER
