"""Tools for parameters, their gradients, and sequences."""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

from . import prune as prune, rnn as rnn
from .clip_grad import clip_grad_norm_ as clip_grad_norm_, clip_grad_value_ as clip_grad_value_
from .reparametrize import (
    remove_spectral_norm as remove_spectral_norm,
    remove_weight_norm as remove_weight_norm,
    spectral_norm as spectral_norm,
    weight_norm as weight_norm,
)
from .vectors import (
    parameters_to_vector as parameters_to_vector,
    vector_to_parameters as vector_to_parameters,
)

clip_grad_norm = clip_grad_norm_  # Its older name.
