"""Layers and losses as plain functions, usually imported as `F`."""

# This file is a list of public names, which `name as name` makes public to type checkers.
# ruff: noqa: I001

from ..api.call_marks import marked_among as _marked_among
from ..api.functions import one_hot as one_hot
from .activations import (
    celu as celu,
    elu as elu,
    gelu as gelu,
    glu as glu,
    gumbel_softmax as gumbel_softmax,
    hardsigmoid as hardsigmoid,
    hardswish as hardswish,
    hardtanh as hardtanh,
    leaky_relu as leaky_relu,
    log_softmax as log_softmax,
    logsigmoid as logsigmoid,
    mish as mish,
    prelu as prelu,
    relu as relu,
    relu6 as relu6,
    selu as selu,
    sigmoid as sigmoid,
    silu as silu,
    softmax as softmax,
    softmin as softmin,
    softplus as softplus,
    softsign as softsign,
    tanh as tanh,
    threshold as threshold,
)
from .attention import scaled_dot_product_attention as scaled_dot_product_attention
from .class_losses import cross_entropy as cross_entropy, nll_loss as nll_loss
from .convolution import conv1d as conv1d, conv2d as conv2d, conv3d as conv3d, pad as pad
from .ctc import ctc_loss as ctc_loss
from .distances import (
    cosine_similarity as cosine_similarity,
    pairwise_distance as pairwise_distance,
)
from .folding import (
    conv_transpose1d as conv_transpose1d,
    conv_transpose2d as conv_transpose2d,
    conv_transpose3d as conv_transpose3d,
    fold as fold,
    unfold as unfold,
)
from .layers import (
    bilinear as bilinear,
    dropout as dropout,
    dropout1d as dropout1d,
    dropout2d as dropout2d,
    dropout3d as dropout3d,
    embedding as embedding,
    linear as linear,
)
from .losses import (
    binary_cross_entropy as binary_cross_entropy,
    binary_cross_entropy_with_logits as binary_cross_entropy_with_logits,
    huber_loss as huber_loss,
    kl_div as kl_div,
    l1_loss as l1_loss,
    mse_loss as mse_loss,
    smooth_l1_loss as smooth_l1_loss,
)
from .margin_losses import (
    cosine_embedding_loss as cosine_embedding_loss,
    hinge_embedding_loss as hinge_embedding_loss,
    margin_ranking_loss as margin_ranking_loss,
    multi_margin_loss as multi_margin_loss,
    triplet_margin_loss as triplet_margin_loss,
)
from .normalization import (
    batch_norm as batch_norm,
    group_norm as group_norm,
    instance_norm as instance_norm,
    layer_norm as layer_norm,
    local_response_norm as local_response_norm,
    normalize as normalize,
    rms_norm as rms_norm,
)
from .pooling import (
    adaptive_avg_pool1d as adaptive_avg_pool1d,
    adaptive_avg_pool2d as adaptive_avg_pool2d,
    adaptive_avg_pool3d as adaptive_avg_pool3d,
    adaptive_max_pool1d as adaptive_max_pool1d,
    adaptive_max_pool2d as adaptive_max_pool2d,
    avg_pool1d as avg_pool1d,
    avg_pool2d as avg_pool2d,
    avg_pool3d as avg_pool3d,
    max_pool1d as max_pool1d,
    max_pool2d as max_pool2d,
    max_pool3d as max_pool3d,
    max_unpool2d as max_unpool2d,
)
from .resampling import (
    affine_grid as affine_grid,
    grid_sample as grid_sample,
    interpolate as interpolate,
    pixel_shuffle as pixel_shuffle,
    pixel_unshuffle as pixel_unshuffle,
)

# Mark each function, so that a drawing of the graph shows a call as one box with the function's
# name. The exceptions record a single op, which already has that name.
_SINGLE_OPS = ["linear", "log_softmax", "mse_loss", "relu", "sigmoid", "tanh"]
globals().update(_marked_among(globals(), "nn", but=_SINGLE_OPS))
upsample = interpolate  # Its older name.
