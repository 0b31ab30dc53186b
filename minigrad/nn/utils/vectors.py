"""All of a model's parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from ...api import Operand, Tensor, as_operand, cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The parameters, flattened and joined into one vector."""
    return cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Operand, parameters: Iterable[Tensor]) -> None:
    """Copy `vec`, a vector like that of `parameters_to_vector`, into the `parameters`.

    If its length does not fit, this raises and changes nothing.
    """
    listed = list(parameters)
    parts = as_operand(vec).detach().split([parameter.numel() for parameter in listed])
    for parameter, part in zip(listed, parts):
        parameter.data.copy_(part.reshape(parameter.shape))
