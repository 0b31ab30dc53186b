"""A loop over a batch of sequences that never meet, such as a recurrent layer's."""

from ..core.tensor import mode
from ..exclusion import from_compiler
from .plain import Cell, Steps, Tensors, plain_rows, worth_compiling


def scan_rows(cell: Cell, carry: Tensors, xs: Tensors, weights: Tensors, reverse: bool) -> Steps:
    """The carries are (batch, ...), and the inputs and outputs (time, batch, ...)."""
    length, count, results = len(xs[0]), len(carry), None
    watched = mode.trace is None and mode.on_forward is not None  # As by `detect_anomaly`.
    if not watched and carry[0].numel() and worth_compiling(length, carry):
        run_rows = from_compiler("nodes.row_loops", "run_rows")
        results = run_rows(cell, carry, xs, weights, reverse)
    results = results or plain_rows(cell, count, len(xs), reverse, [*carry, *xs, *weights])
    return Steps(length, results[:count], results[count:], None)
