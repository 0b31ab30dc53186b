"""Optimizers, and schedules for their learning rates."""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

import typing as _typing

from ..on_demand import on_demand as _on_demand
from . import optimizer as optimizer
from .algorithms import (
    SGD as SGD,
    Adadelta as Adadelta,
    Adagrad as Adagrad,
    Adam as Adam,
    Adamax as Adamax,
    AdamW as AdamW,
    RAdam as RAdam,
    RMSprop as RMSprop,
)
from .optimizer import Optimizer as Optimizer

if _typing.TYPE_CHECKING:
    from . import lr_scheduler as lr_scheduler
    from .lbfgs import LBFGS as LBFGS

    # `minigrad.compat` adds these.
    SparseAdam: _typing.Any
    adagrad: _typing.Any
    adam: _typing.Any
    adamw: _typing.Any
    rmsprop: _typing.Any
    sgd: _typing.Any
else:  # Hidden from type checkers, which would otherwise accept every misspelled name.
    __getattr__, __dir__ = _on_demand(globals(), lbfgs="LBFGS", lr_scheduler="lr_scheduler")
