"""The estimators' hyperparameters, with scikit-learn's names and defaults, and their checks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .network import ACTIVATIONS


@dataclass(repr=False, eq=False)
class Arguments:
    """The constructor's arguments, as scikit-learn's MLPClassifier documents them."""

    hidden_layer_sizes: int | Sequence[int] = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-4
    verbose: int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15_000
    # Not in scikit-learn. "auto" trains on large float64 data in float32, and "data" never does.
    precision: str = "auto"


class Rule(NamedTuple):
    """The values that an argument may have: in words for a message, and as a test."""

    description: str
    allows: Callable[[Any], Any]


def _one_of(*names: str) -> Rule:
    description = f"one of {', '.join(map(repr, names))}"
    return Rule(description, lambda x: isinstance(x, str) and x in names)


def _number(description: str, allows: Callable[[Any], bool]) -> Rule:
    return Rule(f"a number {description}", lambda x: isinstance(x, Real) and allows(x))


def _is_count(x: Any) -> bool:
    return isinstance(x, Integral) and int(x) >= 1


def as_sizes(sizes: Any) -> tuple[Any, ...]:
    """`hidden_layer_sizes` as a tuple, also where it is a single number."""
    return tuple(sizes) if np.iterable(sizes) else (sizes,)


_COUNT = Rule("a whole number above 0", _is_count)
_FLAG = Rule("True or False", lambda x: isinstance(x, bool | np.bool_))
_POSITIVE = _number("above 0", lambda x: 0 < x < math.inf)
_NON_NEGATIVE = _number("that is 0 or more", lambda x: 0 <= x < math.inf)
_FRACTION = _number("from 0 to below 1", lambda x: 0 <= x < 1)
_RULES = {
    "hidden_layer_sizes": Rule("whole numbers above 0", lambda x: all(map(_is_count, as_sizes(x)))),
    "activation": _one_of(*ACTIVATIONS),
    "solver": _one_of("adam", "sgd", "lbfgs"),
    "precision": _one_of("auto", "data"),
    "loss": _one_of("squared_error", "poisson"),
    "learning_rate": _one_of("constant", "invscaling", "adaptive"),
    "batch_size": Rule(
        f"'auto' or {_COUNT.description}", lambda x: _is_count(x) or str(x) == "auto"
    ),
    "n_iter_no_change": Rule(
        f"{_COUNT.description}, or inf", lambda x: _is_count(x) or x == math.inf
    ),
    "momentum": _number("from 0 to 1", lambda x: 0 <= x <= 1),
    **dict.fromkeys(["max_iter", "max_fun"], _COUNT),
    **dict.fromkeys(["shuffle", "warm_start", "nesterovs_momentum", "early_stopping"], _FLAG),
    **dict.fromkeys(["learning_rate_init", "epsilon"], _POSITIVE),
    **dict.fromkeys(["alpha", "power_t", "tol"], _NON_NEGATIVE),
    **dict.fromkeys(["validation_fraction", "beta_1", "beta_2"], _FRACTION),
}


def check_arguments(arguments: dict[str, Any]) -> None:
    """Raise a ValueError for the first argument that breaks its rule."""
    for name, value in arguments.items():
        if name in _RULES and not _RULES[name].allows(value):
            raise ValueError(f"{name} must be {_RULES[name].description}, not {value!r}")
