"""The right answers. minigrad works them out from the same lines that the student's engine runs."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..api.creation import tensor
from ..api.public import Tensor
from ..autograd import grad
from ..core.grad_mode import enable_grad
from .programs import NAMES, SPELLING, Program, source
from .values import Array

LARGEST = 300  # Beyond this, a correct way to write the sigmoid's rule may overflow.


class Answers(NamedTuple):
    """The value and the gradient of each line of a program."""

    values: list[Array]
    gradients: list[Array]

    @property
    def are_moderate(self) -> bool:
        """Whether every correct engine can be expected to agree with them."""
        return all(np.abs(value).max() < LARGEST for value in self.values)


@cache
@enable_grad()
def answers(program: Program) -> Answers:
    """What a correct engine computes for the program."""
    tensors = _tensors(program)
    return Answers(_arrays(tensors), _arrays(grad(tensors[-1], tensors)))


@cache
@enable_grad()
def two_derivatives(program: Program) -> list[Array]:
    """The first and the second derivative of the program's result by its first leaf."""
    leaf, *_, result = _tensors(program)
    (first,) = grad(result, [leaf], create_graph=True)
    assert first is not None
    (second,) = grad(first + 0 * leaf, [leaf])  # The first may not depend on the leaf at all.
    return _arrays([first, second])


@enable_grad()
def input_gradients(op: str, inputs: Sequence[Array], g: Array) -> list[Array]:
    """What a correct rule of `op` returns."""
    leaves = {name: _leaf(x) for name, x in zip(NAMES, inputs)}
    out = eval(SPELLING[op].format(*leaves), {}, leaves)
    return _arrays(grad(out, list(leaves.values()), tensor(g)))


def _leaf(data: Any) -> Tensor:
    return tensor(np.array(data, dtype=float), requires_grad=True)


def _tensors(program: Program) -> list[Tensor]:
    names: dict[str, Any] = {"Tensor": _leaf}
    exec("\n".join(source(program)), names)
    return [names[name] for name in NAMES[: len(program)]]


def _arrays(tensors: Sequence[Any]) -> list[Array]:
    return [np.array(each.detach().numpy()) for each in tensors]
