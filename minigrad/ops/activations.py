"""Activations that are single ops, since composing them would take many nodes."""

import math

import numpy as np

from . import pointwise
from .composed import sigmoid
from .elementwise import ElementwiseOp
from .op import Op
from .primitives import Array, erf, keep
from .shortcuts import clip, select

_CUBIC, _SLOPE = 0.044715, math.sqrt(2 / math.pi)  # For GELU's approximation by tanh.


def _elu(x: Array, *, alpha: float, scale: float, width: float) -> Array:
    return select(x > 0, x, np.expm1(x / width) * alpha) * scale


def _elu_vjp(g: Array, x: Array, alpha: float, scale: float, width: float) -> Array:
    # Large inputs stay out of exp, or its infinite slope would make the next derivative NaN.
    positive = x > 0
    negative_slope = np.exp(keep(x, ~positive) / width) * (alpha * scale / width)
    return g * select(positive, scale, negative_slope)


def _softplus(x: Array, *, beta: float, threshold: float) -> Array:
    scaled = x * beta
    return select(scaled > threshold, x, pointwise.softplus.forward(scaled) / beta)


def _gelu_tanh(x: Array) -> Array:
    return np.tanh(x * (_SLOPE + _SLOPE * _CUBIC * (x * x)))


def _tanh_cdf_vjp(g: Array, x: Array, out: Array) -> Array:
    return g * out * (1 - out) * (2 * _SLOPE + 6 * _SLOPE * _CUBIC * x * x)


# fmt: off
leaky_relu = ElementwiseOp("leaky_relu", lambda x, slope: select(x > 0, x, x * slope),
                           x=lambda g, x, slope: select(x > 0, g, g * slope),
                           slope=lambda g, x: keep(g * x, ~(x > 0)))

# `scale` multiplies the result, for SELU. `width` divides the exponent, for CELU.
elu = ElementwiseOp("elu", _elu, floats=True,
                    x=_elu_vjp)

softplus = ElementwiseOp("softplus", _softplus, floats=True,
                         x=lambda g, x, beta, threshold:
                             select(x * beta > threshold, g, g * sigmoid(x * beta)))

hardsigmoid = ElementwiseOp("hardsigmoid", lambda x: clip(x + 3, 0, 6) / 6, floats=True,
                            x=lambda g, x: keep(g / 6, ~(abs(x) >= 3)))

# GELU is `x` times one of these CDFs. If it were one op, its rule would recompute the CDF.
normal_cdf = Op("normal_cdf", lambda x: erf(x * math.sqrt(0.5)) * 0.5 + 0.5, floats=True,
                x=lambda g, x: g * np.exp(x * x * -0.5) * (1 / math.sqrt(math.tau)))

tanh_cdf = Op("tanh_cdf", lambda x: _gelu_tanh(x) * 0.5 + 0.5, floats=True,
              x=_tanh_cdf_vjp)
# fmt: on
