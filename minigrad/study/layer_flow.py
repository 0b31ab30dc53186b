"""gradient_flow: how large the activations and the gradients are, layer by layer."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ..api import Tensor
from ..nn import Module
from ..ops.primitives import Array
from . import formats, strings
from .flow_plots import plot_flows
from .named_graph import Graph, Vertex
from .scopes import Scope, layer_among
from .user_names import models_among, module_names, variables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ACTIVATIONS = {"relu", "sigmoid", "tanh", "softplus", "log_softmax"}


@dataclass(frozen=True)
class Layer:
    """What `gradient_flow` has measured of the layer called `name`, over all of its calls.

    Sizes are root mean squares.
    `activation` is the size of its output, and `spread` that of the output's standard deviation
    across the batch. `gradient` is the size of the loss's gradient for the output, and
    `parameter_gradient` that for the parameters, if it has any. If it has a ReLU, `units` counts
    that ReLU's units, and `dead` lists those that are zero for every example.
    """

    name: str
    activation: float
    spread: float
    gradient: float
    parameter_gradient: float | None
    units: int
    dead: list[int]


@dataclass(frozen=True, repr=False)
class GradientFlow:
    """What `gradient_flow` returns: a plot in a notebook, and a table when printed.

    `layers` holds the measurements. `unreached` maps the name of each parameter that gets no
    gradient to the reason.
    """

    layers: list[Layer]
    unreached: dict[str, str]

    def findings(self) -> list[str]:
        """A sentence for each layer with dead units, and for each parameter without a gradient."""
        dead = [
            f"{layer.name} has {len(layer.dead):,} of {formats.count(layer.units, 'unit')} dead: "
            + ", ".join(formats.abridged([str(unit) for unit in layer.dead], 9))
            for layer in self.layers
            if layer.dead
        ]
        return dead + [f"no gradient reaches {name}: {why}" for name, why in self.unreached.items()]

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """The measurements as a matplotlib Figure, which is also saved to `path` if given."""
        return plot_flows({"": self}, path)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.plot().savefig(picture, format="png", dpi=100)
        return picture.getvalue()

    def __repr__(self) -> str:
        rows = [["layer", "activation", "spread", "gradient", "parameter gradient"]]
        for layer in self.layers:
            sizes = layer.activation, layer.spread, layer.gradient, layer.parameter_gradient
            rows.append([layer.name, *("" if x is None else formats.number(x, 2) for x in sizes)])
        return "\n".join([formats.table(rows), *self.findings()])


def gradient_flow(loss: Tensor, model: Module | None = None) -> GradientFlow:
    """Measure the activations and the gradients of each layer behind `loss`.

    This shows vanishing and exploding gradients, and dead ReLU units. Pass `model` if it was not
    called as a whole, so that its unused parameters are reported too. Call it before `backward()`.

    >>> from minigrad import study
    >>> model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 1))
    >>> model[0].bias.data[0] = -100
    >>> flow = study.gradient_flow(model(minigrad.randn(256, 4)).square().mean())
    >>> flow.findings()  # `print(flow)` shows a table too, and `flow.plot()` a figure.
    ['1: ReLU has 1 of 6 units dead: 0']
    """
    graph = Graph(loss)
    graph.require_values()
    gradients = graph.gradients().of
    axes = _unit_axes(graph)
    layers = [
        _measure(name, calls, gradients, axes) for name, calls in _layers(graph, axes).items()
    ]
    if not layers:
        raise ValueError("there are no layers behind this loss: nothing in it has a batch axis")
    return GradientFlow(layers, _unreached(graph, gradients, model))


def _unit_axes(graph: Graph) -> dict[Vertex, int]:
    """The axis along which each value's units lie: the last or, after a convolution, axis 1."""
    convolved: set[Vertex] = set()
    for x in graph.vertices:
        keeps_layout = x.kind not in ("linear", "matmul", "permute")
        if x.kind == "contract" or (keeps_layout and not convolved.isdisjoint(x.inputs)):
            convolved.add(x)
    return {
        x: 1 if x in convolved and len(x.shape) > 1 else len(x.shape) - 1 for x in graph.vertices
    }


def _layers(graph: Graph, axes: dict[Vertex, int]) -> dict[str, list[list[Vertex]]]:
    """For each layer's name, its calls, each as the list of the vertices that it made.

    Outside of modules, an op that takes a leaf counts as a layer, and so does an activation.
    """
    calls: dict[Scope | Vertex, list[Vertex]] = {}
    for value in graph.vertices:
        if value.node is not None and not value.bundle:
            calls.setdefault(layer_among(value.scopes) or value, []).append(value)

    layers: dict[tuple[Any, ...], tuple[str, list[list[Vertex]]]] = {}
    # The parameters of the latest layer that each value came through.
    last_parameters: dict[Vertex, tuple[Any, ...]] = {}
    for call, values in calls.items():
        result, leaves = values[-1], _leaves(values)
        inherited = (last_parameters.get(x) for value in values for x in value.inputs)
        last_parameters[result] = tuple(leaves) or next(filter(None, inherited), ())
        kind = result.kind
        if isinstance(call, Scope):
            name = graph.module_title(call)
        elif leaves:
            name = f"{kind}({', '.join(formats.abridged([x.name for x in leaves], 3))})"
        elif kind in ACTIVATIONS:
            previous = [x.name.removesuffix(".weight") for x in last_parameters[result][:1]]
            name = " after ".join([kind, *previous])
        else:
            continue
        if result.shape:  # One ReLU module that follows several layers counts as several.
            key = name, last_parameters[result], result.shape[axes[result]]
            layers.setdefault(key, (name, []))[1].append(values)
    names = strings.distinct([name for name, _ in layers.values()])
    return {name: calls for name, (_, calls) in zip(names, layers.values())}


def _leaves(values: list[Vertex]) -> list[Vertex]:
    inputs = (x for value in values for x in value.inputs)
    return list(dict.fromkeys(x for x in inputs if isinstance(x.source, Tensor)))


def _joint_rms(arrays: list[Array]) -> float:
    """The root mean square of the elements of all the arrays together."""
    squares = sum(np.size(x) * np.square(formats.rms(x)) for x in arrays)
    return math.sqrt(squares / max(sum(map(np.size, arrays)), 1))


def _measure(
    name: str, calls: list[list[Vertex]], gradients: dict[Vertex, Array], axes: dict[Vertex, int]
) -> Layer:
    results = [values[-1] for values in calls]
    values = [value for call in calls for value in call]
    with np.errstate(all="ignore"):
        spreads = [np.std(np.atleast_2d(x.array), 0, np.float64) for x in results]
    parameters = [gradients[x] for x in _leaves(values) if x in gradients]
    relus = [x for x in values if x.kind == "relu" and x.shape]
    fired = [_alive(x.array, axes[x]) for x in relus]
    fired = [units for units in fired if units.shape == fired[-1].shape]
    alive = np.any(fired, axis=0) if fired else np.zeros(0, bool)
    return Layer(
        name,
        _joint_rms([x.array for x in results]),
        _joint_rms(spreads),
        _joint_rms([gradients[x] for x in results if x in gradients]),
        _joint_rms(parameters) if parameters else None,
        alive.size,
        np.flatnonzero(~alive).tolist(),
    )


def _alive(output: Array, axis: int) -> Array:
    """For each unit, whether it ever fires."""
    return np.any(output != 0, axis=tuple(i for i in range(output.ndim) if i != axis))


def _unreached(
    graph: Graph, gradients: dict[Vertex, Array], model: Module | None
) -> dict[str, str]:
    """The name of each parameter or leaf that gets no gradient, and the reason."""
    modules = {id(module): module for module in graph.modules}
    modules |= {} if model is None else {id(model): model}
    names = module_names(models_among(modules.values(), variables()))
    tensors: dict[int, Tensor] = {
        id(x): x for module in modules.values() for x in module.parameters()
    }
    tensors |= {id(v.source): v.source for v in graph.vertices if isinstance(v.source, Tensor)}
    reasons = {}
    for x in tensors.values():
        value = graph.of.get(x)
        name = names.get(id(x)) or graph.of[x].name
        if not x.requires_grad:
            reasons[name] = "it is frozen (requires_grad is False)"
        elif value is None:
            reasons[name] = "it is unused, or cut off by detach() or no_grad()"
        elif not np.any(gradients.get(value, 0)):
            reasons[name] = "its gradient is zero throughout"
    return reasons
