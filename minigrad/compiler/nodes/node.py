"""The node that a fusible function leaves in the graph."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.extension import FusedNode, InputGradients, Parents
from ...ops.primitives import Array, total
from ..debuggers import is_debugging


class LayerNode(FusedNode):
    """`taken` is what the backward program takes after the gradient of the result."""

    def __init__(
        self,
        layer: Any,
        plan: Any,
        parents: Parents,
        values: list[Array],
        storages: Any,
        settings: dict[str, Any],
        taken: list[Array],
    ) -> None:
        super().__init__(layer.op, parents, values, storages)
        self.layer, self.plan, self.settings, self.taken = layer, plan, settings, taken
        self.reads, self.plain_reads = plan.programs.reads, plan.programs.involved

    def release(self) -> None:
        super().release()
        self.taken = []

    def accepts(self, g: Array) -> bool:
        """A debugger that has come since the forward pass gets to see the rules too."""
        return super().accepts(g) and not (is_debugging() and self.can_expand())

    def fused_vjp(self, g: Array, parents: Parents) -> InputGradients | None:
        programs = self.plan.programs
        gradients = programs.backward([np.asarray(g, order="C"), *self.taken], self.plan.backward)
        if gradients is None:
            return None
        found: InputGradients = []
        for i, gradient in zip(programs.reached, gradients):
            if (parent := parents[i]) is not None:
                by_block = gradient.ndim > self.values[i].ndim  # As a weight's gradient comes.
                found.append((parent, total(gradient, (0,)) if by_block else gradient))
        return found

    def run_plain(self) -> list[Any]:
        returned = self.layer.plain(self.input_tensors(), self.settings)
        return [returned[0] if isinstance(returned, tuple) else returned]

    def saved_value(self, place: int) -> tuple[str, Array]:
        if place == len(self.parents):
            return super().saved_value(place)
        names = self.layer.fusible.function.__code__.co_varnames
        given = [name for name, present in zip(names, self.layer.present) if present]
        return f"input `{given[place]}`", self.values[place]
