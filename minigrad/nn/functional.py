"""Layers and losses as plain functions, usually imported as `F`."""

# This file is a list of public names.
# ruff: noqa: F401
# mypy: implicit-reexport

from ..core.indexing import one_hot
from ..core.pointwise import sigmoid, tanh
from ..core.products import linear
from ..core.reductions import log_softmax, softmax
from .activations import (
    elu,
    gelu,
    hardtanh,
    leaky_relu,
    logsigmoid,
    mish,
    relu,
    relu6,
    selu,
    silu,
    softplus,
    softsign,
)
from .convolution import conv1d, conv2d, pad
from .layers import dropout, dropout2d, embedding
from .losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    nll_loss,
    smooth_l1_loss,
)
from .normalization import batch_norm, layer_norm, normalize
from .pooling import adaptive_avg_pool2d, avg_pool1d, avg_pool2d, max_pool1d, max_pool2d
