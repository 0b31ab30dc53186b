"""The tables of numbers that `repeat.ll` works from."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...ops.dialect import Array
from ..cpu import machine
from ..runtime.loading import EntryPoint, load

Task = tuple[int, int]  # The addresses of a function and of its argument.
_FUNCTIONS = ["repeat", "aim", "repeat_part"]


@cache
def _loaded() -> dict[str, EntryPoint]:
    text = Path(__file__).with_name("repeat.ll").read_text(encoding="utf-8")
    return dict(zip(_FUNCTIONS, load(text, _FUNCTIONS, machine.host())))


def native(name: str) -> int:
    return _loaded()[name].address


def task(function: str, table: Array) -> Task:
    return native(function), table.ctypes.data


class Tables:
    """Makes tables, and keeps alive all that they point to."""

    def __init__(self) -> None:
        self.kept: list[Any] = []

    def new(self, fields: Any) -> Array:
        """An array among a list of fields stands for its address."""
        if type(fields) is list:
            self.kept += fields
            fields = [x.ctypes.data if type(x) is np.ndarray else x for x in fields]
        self.kept.append(np.array(fields, np.int64))
        return self.kept[-1]

    def repeat(self, turns: int, tasks: list[Task], cursors: Any = 0, moves: Any = ()) -> Array:
        return self.new([turns, self.new(tasks), len(tasks), cursors, self.new(moves), len(moves)])
