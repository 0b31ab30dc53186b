"""Numbers, arrays and tables as short text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ops.primitives import Array, Shape
from .strings import width


def number(x: Any, digits: int = 4) -> str:
    """A number with `digits` significant digits. Below ten million, it has no positive exponent."""
    x = float(x) + 0.0  # Adding zero turns -0 into 0.
    return f"{x:.0f}" if 10 ** (digits - 1) <= abs(x) < 1e7 else f"{x:.{digits}g}"


def literal(x: float) -> str:
    """A number in a formula, where 0.99999 must not read as 1."""
    exact, rounded = repr(x).removesuffix(".0"), number(x)
    shows_rounding = len(rounded.split("e")[0].replace(".", "").lstrip("-0")) >= 4
    return rounded if len(exact) > 8 and shows_rounding else exact


def operand(x: Any) -> str:
    """A number as an operand, in brackets if it is negative."""
    return f"({number(x)})" if x < 0 else number(x)


def summed(numbers: Sequence[Any], limit: int) -> str:
    """Numbers written as a sum, abridged to `limit` terms."""
    return " + ".join(abridged([number(numbers[0]), *map(operand, numbers[1:])], limit))


def size(shape: Shape) -> str:
    """A shape, as in "4x3"."""
    return "x".join(map(str, shape))


def count(n: int, noun: str) -> str:
    """A count with its noun, as in "1 path" or "2,000 paths"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def uses(first: int, last: int) -> str:
    """Some of the uses of a value, as in "use 3" or "uses 3-4"."""
    return f"use {first:,}" if first == last else f"uses {first:,}-{last:,}"


def rms(array: Array) -> float:
    """The root mean square: how large a typical element is."""
    with np.errstate(all="ignore"):
        return math.sqrt(np.square(array, dtype=np.float64).sum() / max(np.size(array), 1))


def span(array: Array) -> str:
    """The range of an array's elements, as in "-1 to 2.5"."""
    low, high = number(np.min(array), 3), number(np.max(array), 3)
    if low == "nan":
        return f"NaN in {np.isnan(array).sum():,} of {np.size(array):,}"
    return f"all {low}" if low == high else f"{low} to {high}"


def lines(array: Array) -> list[str]:
    """An array as lines of text: a small one in full, a row to a line, or else its range."""
    array = np.asarray(array)
    if array.ndim == 0:
        return [number(array)]
    if array.size == 0:
        return ["empty"]
    if array.ndim > 2 or max(array.shape) > 4:
        return [span(array)]
    cells = [[number(x, 3) for x in row] for row in np.atleast_2d(array)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return ["[" + " ".join(map(str.rjust, row, widths)) + "]" for row in cells]


def joined(rows: list[str]) -> str:
    """The lines of an array as one line."""
    rows = [" ".join(row.split()).replace("[ ", "[") for row in rows]
    return rows[0] if len(rows) == 1 else f"[{' '.join(rows)}]"


def inline(array: Array) -> str:
    """An array as one line of text."""
    return joined(lines(array))


def abridged(items: Sequence[str], limit: int) -> list[str]:
    """At most `limit` items: the first and last few, and a note of how many lie between."""
    if len(items) <= limit:
        return list(items)
    half = (limit - 1) // 2
    return [*items[:half], f"({len(items) - 2 * half:,} more)", *items[-half:]]


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns under a heading row. A column with nothing in it is left out."""
    columns = [column for column in zip(*rows) if any(column[1:])]
    sizes = [max(map(width, column)) for column in columns]
    padded = [[x + " " * (size - width(x)) for x in column] for column, size in zip(columns, sizes)]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded))
