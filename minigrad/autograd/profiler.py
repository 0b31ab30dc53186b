"""Which ops a piece of code spends its time in."""

from __future__ import annotations

from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

from ..core.extension import Node, enter_mode, mode

__all__ = ["profile"]


@dataclass
class OpTotal:
    """All calls of the op or the gradient rule `key`: their `count`, and their microseconds."""

    key: str
    count: int = 0
    cpu_time_total: float = 0.0

    @property
    def self_cpu_time_total(self) -> float:
        """The same as `cpu_time_total`, since no op is counted inside another."""
        return self.cpu_time_total

    @property
    def cpu_time(self) -> float:
        """The mean microseconds of one call."""
        return self.cpu_time_total / self.count


class OpTotals(list[OpTotal]):
    """What a profile found, in the order in which the ops first ran."""

    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        """A table of at most `row_limit` ops, or of all if that is -1.

        `sort_by` is "cpu_time_total", "self_cpu_time_total", "cpu_time" or "count".
        """
        rows = self if sort_by is None else sorted(self, key=lambda x: -getattr(x, sort_by))
        whole = sum(x.cpu_time_total for x in self) or 1
        lines = [f"{'op':<28}{'share':>8}{'total (ms)':>13}{'mean (us)':>12}{'calls':>9}"]
        for x in rows if row_limit < 0 else rows[:row_limit]:
            times = f"{x.cpu_time_total / whole:>8.1%}{x.cpu_time_total / 1000:>13.3f}"
            lines.append(f"{x.key:<28}{times}{x.cpu_time:>12.1f}{x.count:>9}")
        return "\n".join(lines)


class profile:
    """Count and time the ops and the gradient rules that run inside a `with` block.

    An op is charged all the time since the one before it ended, and so also the Python code that
    led up to it. Layers run as their plain ops, so this shows where the work is, and overstates
    what a compiled layer takes. With `enabled=False` it records nothing. PyTorch's other options,
    such as `use_cuda` and `record_shapes`, are ignored.

    >>> x = minigrad.ones(3, requires_grad=True)
    >>> with minigrad.autograd.profiler.profile() as found:
    ...     (x * x * x).sum().backward()
    >>> [(op.key, op.count) for op in found.key_averages()]
    [('mul', 2), ('sum', 1), ('SumBackward', 1), ('MulBackward', 2)]
    """

    def __init__(self, enabled: bool = True, **options: Any) -> None:
        self.enabled = enabled
        self._totals: dict[str, OpTotal] = {}

    def __enter__(self) -> Self:
        self._outer_forward, self._outer_backward = mode.on_forward, mode.on_backward
        observers = {"on_forward": self._on_forward, "on_backward": self._on_backward}
        self._entered = enter_mode(**observers if self.enabled else {})
        self._last_end = perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self._entered.leave()

    def _on_forward(self, name: str, inputs: list[Any], result: Any) -> None:
        self._charge(name)
        if self._outer_forward is not None:
            self._outer_forward(name, inputs, result)

    def _on_backward(self, source: Any, g: Any, input_gradients: Any) -> None:
        if isinstance(source, Node):
            self._charge(repr(source).strip("<>"))
        if self._outer_backward is not None:
            self._outer_backward(source, g, input_gradients)

    def _charge(self, key: str) -> None:
        elapsed = perf_counter() - self._last_end
        total = self._totals.setdefault(key, OpTotal(key))
        total.count += 1
        total.cpu_time_total += elapsed * 1e6
        self._last_end = perf_counter()

    def key_averages(self) -> OpTotals:
        """The calls, added up by op. Print the result's `table()`."""
        return OpTotals(self._totals.values())
