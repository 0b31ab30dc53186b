"""Watch autograd work: draw a graph, step through its derivatives, and explain a gradient.

All of it runs the real engine on a copy of the graph, and leaves every `.grad` as it was.
`diagnose` watches a training loop instead, and says why it does not learn.
"""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

from .diagnosing.diagnosis import Diagnosis as Diagnosis, diagnose as diagnose
from .diagnosing.history import Finding as Finding
from .drawing import Drawing as Drawing, draw as draw
from .flow_plots import plot_flows as plot_flows
from .forward_stepping import (
    Contribution as Contribution,
    ForwardStep as ForwardStep,
    forward_steps as forward_steps,
)
from .layer_flow import GradientFlow as GradientFlow, Layer as Layer, gradient_flow as gradient_flow
from .path_sums import (
    ChainRule as ChainRule,
    Term as Term,
    chain_rule as chain_rule,
    explain as explain,
)
from .replay_page import ReplayPage as ReplayPage, replay as replay
from .stepping import Share as Share, Step as Step, steps as steps
