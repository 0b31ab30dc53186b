"""Tracing a fusible function with symbolic sizes, as a forward and a backward program."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...api import wrap
from ...core.extension import ancestors, array_of, enter_mode, node_of, storage_of, subgraph_vjp
from ...ops.primitives import Shape
from ..errors import RunEagerly
from ..program.sizes import Constraint, SymInt, evaluator
from ..program.splitting import split
from ..program.tracing import Trace
from ..program.translate import new_trace
from ..program.values import Value, dependencies
from ..runtime.dynamic import has_rows
from ..runtime.launcher import DynamicLauncher
from .blocks import rows_are_independent
from .signatures import Signature

# Tracing runs NumPy on examples, so small ones are tried first. A window or a margin may not
# fit into those.
LARGEST_EXAMPLES = 8, math.inf

# From the inputs, and the options that are numbers, to the result.
PlainLayer = Callable[[list[Any], dict[str, Any]], Any]


def trace_layer(
    layer: PlainLayer, shapes: Sequence[Shape], data: int, *details: Any
) -> tuple[Signature, LayerPrograms | None]:
    """The programs for calls like this one, with as many free sizes as the layer allows.

    There are none if it uses a function that has no machine code. The `details` are the last
    arguments of LayerPrograms.
    """
    for most in LARGEST_EXAMPLES:
        signature = Signature.most_general(shapes, data, most)
        while True:
            try:
                return signature, LayerPrograms(layer, signature, *details)
            except Constraint as constraint:
                signature = signature.constrained(constraint, shapes)
            except RunEagerly:
                return signature, None
            except ValueError:
                break
    raise ValueError("the layer cannot take these shapes")


class LayerPrograms:
    """The code for one layer, for all inputs that fit a signature.

    The forward program takes the inputs, then the `numbers`, then the sizes that it computes with.
    It gives the layer's results, and then what it saves for the backward program.
    """

    def __init__(
        self,
        layer: PlainLayer,
        signature: Signature,
        dtype: np.dtype[Any],
        tracked: list[bool],
        numbers: list[str],
    ) -> None:
        trace = new_trace()
        inputs = [
            wrap(trace.input(shape, dtype)).requires_grad_(wanted)
            for shape, wanted in zip(signature.shapes, tracked)
        ]
        options = {name: trace.input((), dtype) for name in numbers}
        with enter_mode(trace=trace, recording=True, on_backward=None), np.errstate(all="ignore"):
            returned = layer(inputs, options)
            results = list(returned) if isinstance(returned, tuple) else [returned]
            trace.program.outputs = [trace.value(array_of(result)) for result in results]
            gradients = self._trace_vjp(trace, inputs, results[0]) if any(tracked) else None
        self.results, self.returns_tuple = len(results), isinstance(returned, tuple)
        self._make_launchers(trace, len(inputs), gradients)

    def _trace_vjp(self, trace: Trace, inputs: list[Any], result: Any) -> list[Value] | None:
        if (last := node_of(result)) is None:
            return None
        # The plain ops would need these to stay unchanged. Only they may be read again later.
        nodes = ancestors([last])
        read = _read_by_rules(nodes)
        self.reads = [i for i, x in enumerate([*inputs, result]) if storage_of(x) in read]
        found = subgraph_vjp(nodes, [(last, trace.input(result.shape, result.dtype, "upstream"))])
        self.reached = [i for i, x in enumerate(inputs) if x in found]
        return [trace.value(found[inputs[i]]) for i in self.reached]

    def _make_launchers(self, trace: Trace, count: int, gradients: list[Value] | None) -> None:
        whole = forward = trace.program
        upstream = [x for x in whole.inputs if x.detail[0] == "upstream"]
        whole.inputs = [x for x in whole.inputs if x not in upstream]
        counts: list[SymInt] = list(trace.counts)
        self.counts = evaluator(counts)
        # Every size that has to be positive. One is not if a window is larger than its picture.
        self.extents = evaluator({size for value in whole.values for size in value.shape})
        self.elements = evaluator({value.size for value in whole.values})
        self.by_rows = rows_are_independent(whole, [x.shape for x in whole.outputs], counts)

        self.backward: DynamicLauncher | None = None
        if gradients is not None:
            values = [*whole.inputs[:count], whole.outputs[0]]
            needed = dependencies(gradients)
            self.involved = [i for i, x in enumerate(values[:count]) if x in needed]
            at_hand = [*[values[i] for i in self.reads], *whole.inputs[count:]]
            forward, backward, taken, saved = split(whole, upstream, gradients, set(at_hand))
            # Where the backward program finds its inputs among the forward one's, and its outputs.
            places = {x: i for i, x in enumerate([*forward.inputs, *forward.outputs])}
            self.taken = [places[x] for x in taken[1:]]
            in_blocks = [x in saved or has_rows(x.shape) for x in taken]
            self.backward = DynamicLauncher(backward, in_blocks)
        self.forward = DynamicLauncher(forward, [has_rows(x.shape) for x in forward.inputs])


def _read_by_rules(nodes: list[Any]) -> set[Any]:
    """The storages of the saved values that these nodes' VJPs read."""
    return {node.storages[place] for node in nodes for place, _ in node.values_read(node.parents)}
