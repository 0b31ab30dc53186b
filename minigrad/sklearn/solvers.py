"""The two ways to fit a network: minibatch gradient descent, or L-BFGS on all rows at once."""

import threading
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import issparse

from .. import optim
from ..api import Tensor
from ..api.creation import as_tensor, tensor
from ..compiler.entry import compile
from ..compiler.runtime import program_cache
from ..core.extension import array_of, array_to_write
from ..ops.primitives import Array
from .network import Network, chunks

# Costs are counted in multiplications. Beyond its matrix products, an eager step costs about
# STEP_COST, and UPDATE_COST for each weight. Compiling pays for a fit that costs COMPILE_COST.
STEP_COST, UPDATE_COST, COMPILE_COST = 1e7, 300, 1e10
LARGEST_FOR_FLOAT32 = 1e6  # Beyond it, float32 loses the decimals, and squared gradients overflow.
FEWEST_FOR_FLOAT32 = 20_000  # Elements of X. Less data is quick in any precision.


class TrainingData(NamedTuple):
    """The inputs, targets and sample weights. `x` may be the caller's array: never write to it."""

    x: Any
    targets: Array
    weights: Array

    def take(self, rows: Array) -> tuple[Any, Array]:
        """The inputs and targets of some rows."""
        x = self.x[rows] if issparse(self.x) else self.x.take(rows, axis=0)
        return x, self.targets.take(rows, axis=0)

    def in_float32_if_worthwhile(self) -> "TrainingData":
        """The data in float32, which halves the work, unless it is small or has huge values."""
        if self.x.dtype == np.float32 or self.x.size < FEWEST_FOR_FLOAT32:
            return self
        with np.errstate(over="ignore"):
            x, targets = self.x.astype(np.float32), self.targets.astype(np.float32)
        largest = max(x.max(), -x.min(), targets.max(), -targets.min())
        return TrainingData(x, targets, self.weights) if largest <= LARGEST_FOR_FLOAT32 else self


class StepSpec(NamedTuple):
    """All that a compiled training step depends on. Rates and penalties are not part of it."""

    sizes: tuple[int, ...]
    activation: str
    output: str
    dtype: np.dtype[Any]
    solver: str
    batch_size: int


def _weight_count(sizes: tuple[int, ...]) -> int:
    return sum(inputs * outputs for inputs, outputs in pairwise(sizes))


def worth_compiling(sizes: tuple[int, ...], batch_size: int, steps: int) -> bool:
    """Whether a fit is long enough to pay for compiling its step.

    Sizes alone decide, and not what is cached, so that no result depends on earlier fits.
    """
    step_cost = STEP_COST + _weight_count(sizes) * (3 * batch_size + UPDATE_COST)
    return steps * step_cost >= COMPILE_COST


class Trainer:
    """A network, its optimizer and their training step, which fits of one StepSpec can reuse."""

    def __init__(self, spec: StepSpec, compiled: bool) -> None:
        shapes = [*pairwise(spec.sizes), *spec.sizes[1:]]
        zeros = [np.zeros(shape, spec.dtype) for shape in shapes]
        self.spec = spec
        # For the program cache's memory limit: the weights, and up to two averages of each.
        self.nbytes = 3 * sum(array.nbytes for array in zeros)
        self.network = network = Network(zeros, spec.activation, spec.output)
        groups = [{"params": network.weights}, {"params": network.biases}]
        self.optimizer = optimizer = (optim.Adam if spec.solver == "adam" else optim.SGD)(groups)

        def step(x: Any, targets: Array, row_weights: Array) -> Tensor:
            loss = network.loss(x, as_tensor(targets), as_tensor(row_weights))
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()  # Last, so that a compiled step need not store the gradients.
            return loss.detach()

        self.step = compile(step) if compiled else step

    def start(
        self, arrays: list[Array], optimizer_state: list[dict[str, Array]], **settings: Any
    ) -> None:
        """Begin a fit from the given weights, optimizer state (if any) and optimizer settings.

        Everything is copied into the existing tensors, since new ones would need a new trace.
        """
        self.network.load(arrays)
        self.optimizer.zero_grad()  # The last fit may have been interrupted within a step.
        self.set_options(**settings)
        self.epsilon = settings.get("eps")
        self.optimizer.allocate_state()
        for i, parameter in enumerate(self.network.parameters):
            for name, value in self.optimizer.state[parameter].items():
                saved = optimizer_state[i].get(name, 0) if optimizer_state else 0
                array_to_write(value)[...] = saved

    def optimizer_state(self) -> list[dict[str, Array]]:
        """Copies of each parameter's optimizer state, from which `start` can resume."""
        states = [self.optimizer.state[parameter] for parameter in self.network.parameters]
        return [{name: np.array(array_of(x)) for name, x in state.items()} for state in states]

    def set_options(self, **settings: Any) -> None:
        """Change the optimizer's settings, such as `lr`, in every parameter group."""
        for group in self.optimizer.param_groups:
            group.update(settings)

    def epoch(self, data: TrainingData, rows: Array, alpha: float) -> float:
        """Train on `rows` in order, and return the mean loss, with the L2 penalty `alpha`."""
        # Pad the last batch with rows of weight 0, so that it can use the same compiled step.
        padding = -len(rows) % self.spec.batch_size
        batches = np.append(rows, rows[-1:].repeat(padding)).reshape(-1, self.spec.batch_size)
        weights = np.append(data.weights[rows], np.zeros(padding)).reshape(batches.shape)
        totals = weights.sum(axis=1)
        scaled = (weights / totals[:, None]).astype(self.spec.dtype)[..., None]

        weight_group, bias_group = self.optimizer.param_groups
        losses = []
        epsilons = self._epsilons(len(batches))
        for batch, batch_weights, total, eps in zip(batches, scaled, totals.tolist(), epsilons):
            weight_group["eps"] = bias_group["eps"] = eps
            weight_group["weight_decay"] = alpha / total  # This adds the penalty's gradient.
            losses.append(self.step(*data.take(batch), batch_weights).item() * total)
        penalty = alpha / 2 * self.network.squared_weights() * len(batches) if alpha else 0
        # scikit-learn minimises the sum of several squared errors, but reports their mean.
        outputs = self.spec.sizes[-1] if self.spec.output == "identity" else 1
        return float((sum(losses) / outputs + penalty) / float(totals.sum()))

    def _epsilons(self, steps: int) -> list[Any]:
        """The `eps` for each of the next steps that makes our Adam act as scikit-learn's does.

        That adds `eps` before the bias correction, and ours, like PyTorch's, after it. The
        difference matters where gradients are tiny.
        """
        if self.epsilon is None:
            return [None] * steps
        done = self.optimizer.state[self.network.weights[0]]["step"].item()
        _, beta = self.optimizer.param_groups[0]["betas"]
        return [self.epsilon / (1 - beta ** (done + i + 1)) ** 0.5 for i in range(steps)]


def trainer_for(spec: StepSpec, compiled: bool) -> Trainer:
    """A Trainer for one fit. Compiled ones are cached by thread, since a search repeats a spec."""
    if not compiled:
        return Trainer(spec, compiled=False)
    return program_cache.fetch((spec, threading.get_ident()), lambda: Trainer(spec, compiled=True))


def lbfgs(network: Network, data: TrainingData, alpha: float, **options: Any) -> Any:
    """Fit `network` to all rows by L-BFGS, and return SciPy's OptimizeResult."""
    arrays, total = network.arrays(), float(data.weights.sum())
    ends = np.cumsum([array.size for array in arrays])
    penalised = np.arange(ends[-1]) < ends[len(network.weights) - 1]
    row_weights = (data.weights / total).astype(data.targets.dtype)[:, None]
    parts = [
        (rows, tensor(data.targets[rows]), tensor(row_weights[rows]))
        for rows in chunks(len(row_weights))
    ]

    def load(flat: Array) -> None:
        network.load([flat[end - a.size : end].reshape(a.shape) for end, a in zip(ends, arrays)])

    def loss_and_gradient(flat: Array) -> tuple[float, Array]:
        load(flat)
        for parameter in network.parameters:
            parameter.grad = None
        loss = alpha / 2 / total * network.squared_weights()
        for rows, targets, weights in parts:
            part = network.loss(data.x[rows], targets, weights)
            part.backward()
            loss += part.item()
        gradient = np.concatenate([array_of(p.grad).T for p in network.parameters], axis=None)
        return loss, gradient + alpha / total * flat * penalised

    start = np.concatenate(arrays, axis=None)
    result = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options)
    load(result.x)
    return result
