"""Watch autograd work: draw a graph, step through its derivatives, and explain a gradient.

All of it runs the real engine on a copy of the graph, and leaves every `.grad` as it was.
`diagnose` watches a training loop instead, and says why it does not learn.
"""

# This file is a list of public names.
# ruff: noqa: F401
# mypy: implicit-reexport

from .diagnosing.diagnosis import Diagnosis, diagnose
from .diagnosing.history import Finding
from .drawing import Drawing, draw
from .flow_plots import plot_flows
from .forward_stepping import Contribution, ForwardStep, forward_steps
from .layer_flow import GradientFlow, Layer, gradient_flow
from .path_sums import ChainRule, Term, chain_rule, explain
from .replay_page import ReplayPage, replay
from .stepping import Share, Step, steps
