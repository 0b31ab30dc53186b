"""Watch autograd work: draw a graph, step through backward, and ask why a gradient is what it is.

All of it runs the real engine, on a copy of the graph, and leaves every `.grad` as it was.
"""

from .drawing import Drawing, draw
from .layers import GradientFlow, Layer, gradient_flow
from .page import replay
from .paths import ChainRule, Term, chain_rule, explain
from .plots import plot_flows
from .stepping import Share, Step, steps

__all__ = [
    "ChainRule",
    "Drawing",
    "GradientFlow",
    "Layer",
    "Share",
    "Step",
    "Term",
    "chain_rule",
    "draw",
    "explain",
    "gradient_flow",
    "plot_flows",
    "replay",
    "steps",
]
