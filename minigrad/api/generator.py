"""Generators, and their seeds and states."""

from __future__ import annotations

from typing import Any, Self

from ..core.modes import mode
from .devices import usable_device
from .operands import Operand
from .public import Tensor, adopt, as_operand
from .stream import DEFAULT, Stream, any_seed


class Generator:
    """A stream of random numbers. Functions that are given none use `default_generator`.

    The only `device` is the CPU.

    >>> minigrad.rand(2, generator=minigrad.Generator().manual_seed(7))
    tensor([0.5349, 0.1988])
    """

    def __init__(self, device: Any = "cpu") -> None:
        self.device = usable_device(device)
        self._stream = Stream()

    def manual_seed(self, seed: int) -> Self:
        """Restart the random numbers from `seed`, so that a run can be repeated.

        PyTorch draws the same numbers from it. `minigrad.manual_seed` seeds `default_generator`.
        """
        _refuse_while_tracing("manual_seed")
        self._stream.restart(int(seed))
        return self

    def seed(self) -> int:
        """Start from a seed that the operating system picks, and return it."""
        return self.manual_seed(any_seed()).initial_seed()

    def initial_seed(self) -> int:
        """The seed that this generator last started from."""
        return self._stream.seed

    def get_state(self) -> Tensor:
        """Bytes from which `set_state` resumes the stream."""
        _refuse_while_tracing("get_state")
        return adopt(self._stream.__getstate__())

    def set_state(self, new_state: Operand) -> Self:
        """Resume from `new_state`, which `get_state` returned."""
        _refuse_while_tracing("set_state")
        self._stream.__setstate__(as_operand(new_state).numpy())
        return self

    def __copy__(self) -> Self:
        return type(self)().set_state(self.get_state())


def _refuse_while_tracing(name: str) -> None:
    if mode.trace is not None:
        raise RuntimeError(
            f"{name} cannot be used inside a compiled function, since later calls would not "
            f"repeat it. Call it before or after the function."
        )


default_generator = Generator()
default_generator._stream = DEFAULT
manual_seed, seed = default_generator.manual_seed, default_generator.seed
initial_seed = default_generator.initial_seed
get_rng_state, set_rng_state = default_generator.get_state, default_generator.set_state
