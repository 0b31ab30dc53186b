"""The kinds of number that a user may give in place of a Python int or float."""

from fractions import Fraction

import numpy as np

import minigrad

# For each: how it holds a float, and how it holds an int.
KINDS = {
    "Python": (float, int),
    "NumPy": (np.float64, np.int64),
    "narrow NumPy": (np.float32, lambda n: np.int8(n) if abs(n) < 128 else np.int32(n)),
    "0-d array": (np.array, np.array),
    "Fraction": (Fraction, int),
    "tensor": (lambda x: minigrad.tensor(x, dtype=minigrad.float64), minigrad.tensor),
}


def has_numbers(value):
    if type(value) in (tuple, list):
        return any(map(has_numbers, value))
    return type(value) is int or (type(value) is float and np.isfinite(value))


def as_kind(kind, value):
    """`value` with each of its numbers as this kind. A float is first rounded to fit every kind."""
    if type(value) in (tuple, list):
        return type(value)(as_kind(kind, x) for x in value)
    if not has_numbers(value):
        return value
    of_float, of_int = KINDS[kind]
    return of_int(value) if type(value) is int else of_float(float(np.float32(value)))
