"""The state behind a Generator, and the one way to draw from it."""

import math
import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..core.modes import mode
from ..ops.primitives import Array

# A generator's state, as checkpoints hold it.
_STATE = np.dtype(
    [
        ("version", "<u4"),
        ("position", "<u4"),
        ("key", "<u4", 624),
        ("seed", "<u8"),
        ("spare", "<f8"),
    ]
)
# PyTorch's, which its checkpoints hold. "left" counts down to the next turn of the twister.
_PYTORCH_STATE = np.dtype(
    {
        "names": ["seed", "left", "key", "spare", "has_spare"],
        "formats": ["<u8", "<i4", ("<u8", 624), "<f8", "<i4"],
        "offsets": [0, 8, 24, 5024, 5040],
        "itemsize": 5056,
    }
)


def _from_pytorch(packed: Array) -> Array:
    """A state of PyTorch's generator, in our layout."""
    state = np.frombuffer(packed.tobytes(), _PYTORCH_STATE)[0]
    position = (625 - int(state["left"])) % 2**32
    spare = state["spare"] if state["has_spare"] else math.nan
    return np.array([(1, position, state["key"], state["seed"], spare)], _STATE).view("u1")


class Stream:
    """A Mersenne Twister with its seed, which gives the bits that PyTorch's would."""

    def __init__(self, seed: int = 67280421310721) -> None:
        self.seed = seed
        self.spare: list[float] = []  # Normal numbers come in pairs, so one may be left over.

    @cached_property
    def bits(self) -> "np.random.Generator":
        """Made on first use, since importing np.random is slow."""
        return np.random.Generator(self._seeded(np.random.MT19937(0)))

    def _seeded(self, twister: Any) -> Any:
        np.random.RandomState(twister).seed(self.seed % 2**32)  # Which seeds it as PyTorch does.
        return twister

    def restart(self, seed: int) -> None:
        """Start again from a seed."""
        self.seed, self.spare = seed % 2**64, []
        self._seeded(self.bits.bit_generator)

    def __getstate__(self) -> Array:
        twister = self.bits.bit_generator.state["state"]
        spare = self.spare[0] if self.spare else math.nan
        return np.array([(1, twister["pos"], twister["key"], self.seed, spare)], _STATE).view("u1")

    def __setstate__(self, packed: Array) -> None:
        if packed.dtype == np.uint8 and packed.shape == (_PYTORCH_STATE.itemsize,):
            packed = _from_pytorch(packed)
        fits = packed.dtype == np.uint8 and packed.shape == (_STATE.itemsize,)
        state: Any = np.frombuffer(packed.tobytes(), _STATE)[0] if fits else None
        if state is None or state["version"] != 1 or state["position"] > 624:
            raise ValueError("this is not a state that a Generator's get_state() returned")
        self.seed = int(state["seed"])
        twister = {"key": state["key"], "pos": int(state["position"])}
        self.bits.bit_generator.state = {"bit_generator": "MT19937", "state": twister}
        self.spare = [] if math.isnan(state["spare"]) else [float(state["spare"])]


def any_seed() -> int:
    """A seed from the operating system."""
    return int.from_bytes(os.urandom(8))


DEFAULT = Stream(any_seed())


def draw(sample: Callable[..., Array], generator: Any, *args: Any) -> Array:
    """Every random array comes from here, so that a compiled function can draw it anew."""
    stream = DEFAULT if generator is None else getattr(generator, "_stream", None)
    if not isinstance(stream, Stream):
        raise TypeError(f"a generator must be a minigrad.Generator, not {type(generator)}")
    return sample(stream, *args) if mode.trace is None else mode.trace.draw(sample, stream, *args)
