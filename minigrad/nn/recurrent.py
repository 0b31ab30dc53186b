"""Recurrent layers. RNN, LSTM and GRU differ in one step's formula, and share the loop over it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..api import Operand, ShapeError, Tensor, as_operand, cat, stack, where
from ..api.creation import zeros
from ..api.layer_marks import part as named
from ..loops import scan_rows
from . import init
from .layers import dropout, linear
from .module import Module, Parameter
from .utils.rnn import PackedSequence

State: TypeAlias = list[Tensor]  # The hidden state and, in an LSTM, the cell state.
# Computes the new state from the projected input, the projected hidden state and the old state.
Gates: TypeAlias = Callable[[Tensor, Tensor, State], State]


def _tanh_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return [named("hidden", (from_x + from_h).tanh())]


def _relu_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    return [named("hidden", (from_x + from_h).relu())]


def _lstm_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    i, f, g, o = named("gates", from_x + from_h).chunk(4, 1)
    kept = named("forget_gate", f.sigmoid()) * state[1]
    added = named("input_gate", i.sigmoid()) * named("candidate", g.tanh())
    cell = named("cell", kept + added)
    return [named("hidden", named("output_gate", o.sigmoid()) * cell.tanh()), cell]


def _gru_step(from_x: Tensor, from_h: Tensor, state: State) -> State:
    gates = 2 * state[0].shape[1]
    r, z = named("gates", (from_x[:, :gates] + from_h[:, :gates]).sigmoid()).chunk(2, 1)
    reset, update = named("reset_gate", r), named("update_gate", z)
    candidate = named("candidate", (from_x[:, gates:] + reset * from_h[:, gates:]).tanh())
    return [named("hidden", candidate + update * (state[0] - candidate))]


# For each mode, its step and the number of projections that it needs for each hidden unit.
KINDS: dict[str, tuple[Gates, int]] = {
    "RNN_TANH": (_tanh_step, 1),
    "RNN_RELU": (_relu_step, 1),
    "LSTM": (_lstm_step, 4),
    "GRU": (_gru_step, 3),
}


class _Formula(NamedTuple):
    """One time step, as the body of `scan_rows`.

    Its `weights` are weight_ih and weight_hh, then bias_ih and bias_hh if there is a `bias`, and
    last weight_hr if it `projects`.
    """

    mode: str
    bias: bool
    projects: bool

    def prepare(self, xs: list[Tensor], weights: list[Tensor]) -> list[Tensor]:
        """Project the input. This needs no state, so one product can do it for all time steps."""
        from_x = linear(xs[0], weights[0], weights[2] if self.bias else None)
        return [named("from_input", from_x), *xs[1:]]

    def step(self, state: State, x: list[Tensor], weights: list[Tensor]) -> tuple[State, State]:
        """Return the new state and the output.

        `x` holds the projected input and, for packed sequences, a mask of those that have not
        ended. The others keep their state.
        """
        bias = weights[3] if self.bias else None
        from_h = named("from_hidden", linear(state[0], weights[1], bias))
        new = KINDS[self.mode][0](x[0], from_h, state)
        if self.projects:
            new[0] = linear(new[0], weights[-1])
        for active in x[1:]:
            new = [where(active, after, before) for after, before in zip(new, state)]
        return new, new[:1]


def _rnn_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"nonlinearity is 'tanh' or 'relu', not {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


class _Recurrent(Module):
    """The base of cells and layers. Its weights have PyTorch's names, such as `weight_ih_l0`."""

    _defaults: dict[str, Any] = {"bias": True}  # `print` shows the settings that differ from these.
    proj_size = 0

    def __init__(self, mode: str, input_size: int, hidden_size: int, bias: bool) -> None:
        if input_size < 1 or hidden_size < 1:
            raise ValueError(f"both sizes must be 1 or more, not {input_size} and {hidden_size}")
        self.mode, self.bias = mode, bias
        self.input_size, self.hidden_size = input_size, hidden_size

    def _add_weights(self, suffix: str, inputs: int, device: Any, dtype: Any) -> None:
        sums = KINDS[self.mode][1] * self.hidden_size
        hidden = self._state_widths()[0]
        shapes: dict[str, Any] = {"weight_ih": (sums, inputs), "weight_hh": (sums, hidden)}
        if self.bias:
            shapes.update(bias_ih=sums, bias_hh=sums)
        if self.proj_size:
            shapes.update(weight_hr=(self.proj_size, self.hidden_size))
        for name, shape in shapes.items():
            setattr(self, name + suffix, Parameter(zeros(shape, device=device, dtype=dtype)))

    def reset_parameters(self) -> None:
        """Draw all weights and biases afresh, uniformly within `1 / sqrt(hidden_size)` of zero."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _state_widths(self) -> list[int]:
        hidden = self.proj_size or self.hidden_size
        return [hidden, self.hidden_size] if self.mode == "LSTM" else [hidden]

    def _formula(self) -> _Formula:
        return _Formula(self.mode, bool(self.bias), bool(self.proj_size))

    def _weights(self, suffix: str) -> list[Tensor]:
        biases = ["bias_ih", "bias_hh"] if self.bias else []
        projection = ["weight_hr"] if self.proj_size else []
        names = ["weight_ih", "weight_hh", *biases, *projection]
        return [getattr(self, name + suffix) for name in names]

    def _check_input(self, x: Tensor, ranks: tuple[int, ...], layout: str) -> None:
        if x.ndim not in ranks or x.shape[-1] != self.input_size:
            raise ShapeError(
                f"{type(self).__name__} takes ({layout}, {self.input_size}), with or without the "
                f"batch, not shape {x.shape}. The last size is its input_size."
            )

    def _initial_state(self, hx: Any, x: Tensor, *leading: int) -> State:
        """The user's state `hx`, with its shapes checked, or zeros if that is None."""
        shapes = [(*leading, width) for width in self._state_widths()]
        if hx is None:
            return [named("initial_state", x.new_zeros(shape)) for shape in shapes]
        state = [as_operand(part) for part in (hx if isinstance(hx, tuple | list) else [hx])]
        if (given := [part.shape for part in state]) != shapes:
            raise ShapeError(
                f"{type(self).__name__} needs a state of shape {' and '.join(map(str, shapes))} "
                f"for this input, not {' and '.join(map(str, given))}"
            )
        return state

    def _public_state(self, state: State) -> Any:
        """A state as the user gets it: a pair from an LSTM, and otherwise one tensor."""
        return tuple(state) if self.mode == "LSTM" else state[0]

    def extra_repr(self) -> str:
        changed = [name for name, value in self._defaults.items() if getattr(self, name) != value]
        settings = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.input_size}, {self.hidden_size}{settings}"


class _Cell(_Recurrent):
    """A single time step: it takes (batch, input_size) and a state, and returns the new state."""

    mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(self.mode, input_size, hidden_size, bias)
        self.weight_ih = self.weight_hh = self.bias_ih = self.bias_hh = None
        self._add_weights("", input_size, device, dtype)
        self.reset_parameters()

    def forward(self, input: Operand, hx: Any = None) -> Any:
        """Return the state that follows `hx`, given this step's `input`. None stands for zeros."""
        x = as_operand(input)
        self._check_input(x, (1, 2), "batch")
        state = self._initial_state(hx, x, *x.shape[:-1])
        if x.ndim == 2:
            return self._public_state(self._step(x, state))
        state = self._step(x[None], [part[None] for part in state])
        return self._public_state([part[0] for part in state])

    def _step(self, x: Tensor, state: State) -> State:
        formula, weights = self._formula(), self._weights("")
        return formula.step(state, formula.prepare([x], weights), weights)[0]


class RNNCell(_Cell):
    """One time step of an RNN, for a loop of your own: `h = cell(x, h)`.

    `x` is (batch, input_size) and `h` is (batch, hidden_size). See `RNN` for the formula, with its
    `nonlinearity` and `bias`.
    """

    _defaults = {"bias": True, "nonlinearity": "tanh"}

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.mode, self.nonlinearity = _rnn_mode(nonlinearity), nonlinearity
        super().__init__(input_size, hidden_size, bias, device, dtype)


class LSTMCell(_Cell):
    """One time step of an LSTM, for a loop of your own: `h, c = cell(x, (h, c))`.

    `x` is (batch, input_size), and `h` and `c` are (batch, hidden_size). See `LSTM` for the
    formulas, with their `bias`.
    """

    mode = "LSTM"


class GRUCell(_Cell):
    """One time step of a GRU, for a loop of your own: `h = cell(x, h)`.

    `x` is (batch, input_size) and `h` is (batch, hidden_size). See `GRU` for the formulas, with
    their `bias`.
    """

    mode = "GRU"


class RNNBase(_Recurrent):
    """The base class of RNN, LSTM and GRU, to test for with `isinstance`. See `LSTM`."""

    _defaults = {
        "proj_size": 0, "num_layers": 1, "bias": True,
        "batch_first": False, "dropout": 0, "bidirectional": False,
    }  # fmt: skip
    mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(self.mode, input_size, hidden_size, bias)
        if num_layers < 1 or not 0 <= dropout <= 1:
            raise ValueError(
                f"num_layers is 1 or more, and dropout from 0 to 1, not {num_layers} and {dropout}"
            )
        if proj_size and (self.mode != "LSTM" or not 0 < proj_size < hidden_size):
            raise ValueError(f"proj_size is for an LSTM, and below hidden_size, so not {proj_size}")
        self.num_layers, self.batch_first, self.dropout = num_layers, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size
        for layer in range(num_layers):
            inputs = self._state_widths()[0] * (1 + bidirectional) if layer else input_size
            for suffix in self._suffixes(layer):
                self._add_weights(suffix, inputs, device, dtype)
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """A list of the parameters for each layer and direction."""
        suffixes = [suffix for layer in range(self.num_layers) for suffix in self._suffixes(layer)]
        return [[p for name, p in self.named_parameters() if name.endswith(s)] for s in suffixes]

    @property
    def _flat_weights_names(self) -> list[str]:
        """The parameters' names. It is private in PyTorch, but Dive into Deep Learning uses it."""
        return [name for name, _ in self.named_parameters()]

    def flatten_parameters(self) -> None:
        """Do nothing. In PyTorch, this matters only on a GPU."""

    def forward(self, input: Operand | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """Return the last layer's output at every time step, and the final state.

        `input` is (time, batch, input_size), with `batch_first` (batch, time, input_size), or a
        PackedSequence. The initial state `hx` defaults to zeros. Like the final one, it is
        (num_layers * directions, batch, hidden_size), and for an LSTM a pair of those.
        """
        if isinstance(input, PackedSequence):
            return self._forward_packed(input, hx)
        x = as_operand(input)
        self._check_input(x, (2, 3), "batch, time" if self.batch_first else "time, batch")
        swapped = self.batch_first and x.ndim == 3
        x = x.transpose(0, 1) if swapped else x
        if not len(x):
            raise ShapeError(f"{type(self).__name__} needs a sequence of at least one step")
        batch = x.shape[1:-1]
        start = self._initial_state(hx, x, self.num_layers * (1 + self.bidirectional), *batch)
        if not batch:
            output, end = self._run(x[:, None], [part[:, None] for part in start], _run_dense)
            return output[:, 0], self._public_state([part[:, 0] for part in end])
        output, end = self._run(x, start, _run_dense)
        return output.transpose(0, 1) if swapped else output, self._public_state(end)

    def _forward_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, Any]:
        self._check_input(input.data, (2,), "steps")
        sizes = input.batch_sizes.tolist()
        count = self.num_layers * (1 + self.bidirectional)
        state = self._initial_state(hx, input.data, count, sizes[0])
        if input.sorted_indices is not None:
            state = [part[:, input.sorted_indices] for part in state]
        rows, state = self._run(input.data, state, partial(_run_packed, sizes))
        if input.unsorted_indices is not None:
            state = [part[:, input.unsorted_indices].contiguous() for part in state]
        return input._replace(data=rows), self._public_state(state)

    def _run(
        self, x: Tensor, start: State, loop: Callable[..., tuple[Tensor, State]]
    ) -> tuple[Tensor, State]:
        """Run every layer in each direction, by one call of `loop` for each."""
        ends: list[State] = []
        for layer in range(self.num_layers):
            x = dropout(x, self.dropout, self.training) if layer else x
            outputs = []
            for suffix in self._suffixes(layer):
                state, reverse = [part[len(ends)] for part in start], suffix.endswith("reverse")
                output, end = loop(self._formula(), self._weights(suffix), x, state, reverse)
                outputs.append(output)
                ends.append(end)
            x = cat(outputs, -1) if self.bidirectional else outputs[0]
        return x, [stack(parts) for parts in zip(*ends)]


def _run_dense(
    formula: _Formula, weights: list[Tensor], x: Tensor, state: State, reverse: bool
) -> tuple[Tensor, State]:
    """Run one layer in one direction, over sequences that all have the same length."""
    steps = scan_rows(formula, state, [x], weights, reverse)
    return steps.outputs[0], steps.carry


def _run_packed(
    sizes: list[int],
    formula: _Formula,
    weights: list[Tensor],
    rows: Tensor,
    state: State,
    reverse: bool,
) -> tuple[Tensor, State]:
    """Run one layer in one direction, over the `rows` of a PackedSequence with batch `sizes`.

    Time is cut into spans, and a new one starts whenever the batch has halved. Each span is padded
    to a fixed batch size and run as one scan, so less than half of the work is padding.
    """
    spans: list[list[int]] = []
    for size in sizes:
        if not spans or 2 * size <= spans[-1][0]:
            spans.append([])
        spans[-1].append(size)
    outputs, direction = [], -1 if reverse else 1
    for span, part in list(zip(spans, rows.split([sum(span) for span in spans])))[::direction]:
        active = np.arange(span[0]) < np.array(span)[:, None]
        xs = [
            part[active.cumsum().reshape(active.shape) - 1],
            as_operand(active[..., None]),
        ]
        steps = scan_rows(formula, [each[: span[0]] for each in state], xs, weights, reverse)
        state = [cat([head, each[span[0] :]]) for head, each in zip(steps.carry, state)]
        outputs.append(steps.outputs[0][active.nonzero()])
    return cat(outputs[::direction]), state


class RNN(RNNBase):
    """The simplest recurrent network, Elman's. At each step of a sequence it computes:

        h = nonlinearity(W_ih @ x + b_ih + W_hh @ h + b_hh)

    `nonlinearity` is "tanh" or "relu". Call it as `output, h = rnn(x)`. See `LSTM` for the shapes
    and the other arguments, of which `proj_size` must stay 0.

    >>> output, h = nn.RNN(8, 16, batch_first=True)(minigrad.randn(32, 10, 8))
    >>> output.shape, h.shape
    ((32, 10, 16), (1, 32, 16))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.mode, self.nonlinearity = _rnn_mode(nonlinearity), nonlinearity
        settings = num_layers, bias, batch_first, dropout, bidirectional, proj_size
        super().__init__(input_size, hidden_size, *settings, device, dtype)


class LSTM(RNNBase):
    """A long short-term memory network, which reads a sequence one step at a time.

    Its state is a pair: the hidden state `h` and the cell state `c`. Each step computes:

        i, f, g, o = (W_ih @ x + b_ih + W_hh @ h + b_hh).chunk(4)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    Call it as `output, (h, c) = lstm(x)`, or as `lstm(x, (h, c))` to go on from an earlier state.
    `x` is (time, batch, input_size). `output` is the last layer's `h` at every step,
    (time, batch, directions * hidden_size). The final `h` and `c` are
    (num_layers * directions, batch, hidden_size).

    Args:
        input_size: How many numbers each step of the input has.
        hidden_size: How many numbers the state has.
        num_layers: How many layers are stacked, each reading the output of the one before.
        bias: Whether there are biases.
        batch_first: `x` and `output` start with (batch, time). The state's shape stays the same.
        dropout: The probability of dropout between the layers, in training.
        bidirectional: Also read the sequence backwards, and join the two directions' outputs.
        proj_size: If above 0, a learned matrix projects `h`, and so `output`, to this width.

    >>> lstm = nn.LSTM(input_size=8, hidden_size=16, batch_first=True)
    >>> output, (h, c) = lstm(minigrad.randn(32, 10, 8))
    >>> output.shape, h.shape
    ((32, 10, 16), (1, 32, 16))
    """

    mode = "LSTM"


class GRU(RNNBase):
    """A network of gated recurrent units, which reads a sequence one step at a time.

    Each step computes a reset gate `r`, an update gate `z` and a candidate `n`:

        xr, xz, xn = (W_ih @ x + b_ih).chunk(3)
        hr, hz, hn = (W_hh @ h + b_hh).chunk(3)
        r, z = sigmoid(xr + hr), sigmoid(xz + hz)
        n = tanh(xn + r * hn)
        h = (1 - z) * n + z * h

    Call it as `output, h = gru(x)`. See `LSTM` for the shapes and the arguments, of which
    `proj_size` must stay 0.

    >>> output, h = nn.GRU(8, 16, batch_first=True)(minigrad.randn(32, 10, 8))
    >>> output.shape, h.shape
    ((32, 10, 16), (1, 32, 16))
    """

    mode = "GRU"
