"""The switch that keeps all code from being compiled, and whether any can be."""

import sys
from contextlib import ContextDecorator
from functools import cache

from .exclusion import uninterrupted

_STANCES = ("default", "force_eager")
compiling = True


@cache
@uninterrupted()
def obstacle() -> str | None:
    """Why no machine code can run here, or None if it can. The first call loads LLVM to find out.

    minigrad also works with the folder `compiler/` deleted, and without a working llvmlite.
    """
    if sys.maxsize < 2**32:
        return "the compiler needs a 64-bit Python"
    try:
        from .compiler.runtime.workers import runtime

        runtime()
    except Exception as error:
        return f"the compiler or the package llvmlite, which it needs, cannot be loaded ({error})"
    return None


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
    compiling = on
