"""`minigrad.testing`, with which PyTorch's programs compare their results."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..api import as_operand

# The relative and absolute tolerance for each float dtype. Other dtypes must be equal.
TOLERANCES = {"float16": (1e-3, 1e-5), "float32": (1.3e-6, 1e-5), "float64": (1e-7, 1e-7)}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_dtype: bool = True,
    check_device: bool = True,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless `|actual - expected| <= atol + rtol * |expected|` everywhere.

    Both are tensors, arrays or numbers, in the same nesting of lists, tuples and dicts. Their
    shapes must be equal, and with `check_dtype` their dtypes. Give both tolerances, or neither for
    those that suit the dtype. `msg` replaces the error's message or, as a function, changes it.
    With `equal_nan`, a NaN is close to a NaN. `check_device` makes no difference.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")
    given = None if rtol is None or atol is None else (rtol, atol)
    try:
        _compare(actual, expected, given, equal_nan, check_dtype)
    except AssertionError as error:
        raise AssertionError(msg(str(error)) if callable(msg) else msg or str(error)) from None


def _compare(
    actual: Any, expected: Any, given: tuple[float, float] | None, equal_nan: bool, same_dtype: bool
) -> None:
    if isinstance(expected, Mapping | list | tuple):
        if _keys(actual) != _keys(expected):
            raise AssertionError(f"the keys or indices {_keys(actual)} are not {_keys(expected)}")
        for key in _keys(expected):
            _compare(actual[key], expected[key], given, equal_nan, same_dtype)
        return
    ours, wanted = _values(actual), _values(expected)
    if ours.shape != wanted.shape:
        raise AssertionError(f"the shape {ours.shape} is not {wanted.shape}")
    if same_dtype and ours.dtype != wanted.dtype:
        raise AssertionError(f"the dtype {ours.dtype} is not {wanted.dtype}")
    rtol, atol = given or max(TOLERANCES.get(x.dtype.name, (0, 0)) for x in (ours, wanted))
    np.testing.assert_allclose(ours, wanted, rtol, atol, equal_nan)


def _keys(container: Any) -> set[Any]:
    return set(container) if isinstance(container, Mapping) else set(range(len(container)))


def _values(value: Any) -> Any:
    return np.asarray(value) if np.isscalar(value) else as_operand(value).detach().numpy()
