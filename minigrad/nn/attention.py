"""Attention: each query takes an average of the values, weighted by how well their keys match."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..api import Operand, ShapeError, Tensor, as_operand, cat, where
from ..api.creation import zeros
from ..api.fusible import fusible
from ..api.layer_marks import part
from ..core.extension import forget_base
from ..ops.primitives import Shape
from . import init
from .convolution import pad
from .layers import Linear, dropout, linear
from .module import Module, Parameter

_PROJECTIONS = ("query", "key", "value")


def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale) @ value`, where each input is (..., length, width).

    `scale` defaults to `1 / sqrt(width)`. A boolean `attn_mask` is True where a query may attend to
    a key, and one of floats is added to the scores. A query with no key to attend to gives zeros.
    `is_causal` hides later keys, and `dropout_p` applies to the attention weights. With
    `enable_gqa`, there may be fewer heads of keys and values than of queries.

    >>> query, key = minigrad.randn(32, 4, 10, 16), minigrad.randn(32, 4, 20, 16)
    >>> F.scaled_dot_product_attention(query, key, value=key).shape
    (32, 4, 10, 16)
    """
    q, k, v = map(as_operand, (query, key, value))
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1] or k.shape[-2] != v.shape[-2]:
        raise ShapeError(
            f"attention needs queries as wide as the keys, and a value for each key, not shapes "
            f"{q.shape}, {k.shape} and {v.shape}"
        )
    if enable_gqa:  # Several heads of queries share each head of keys and values.
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    mask = None if attn_mask is None else _as_bias(attn_mask, q, true_blocks=False)
    drop_mask = None
    if dropout_p:
        batch = np.broadcast_shapes(*[x.shape[:-2] for x in (q, k, mask) if x is not None])
        drop_mask = _dropout_mask(q, (*batch, q.shape[-2], k.shape[-2]), dropout_p)
    causal = causal_mask(q.shape[-2], k.shape[-2], q.dtype) if is_causal else None
    return _attend(q, k, v, mask, causal, drop_mask, scale=scale)


def _dropout_mask(like: Tensor, shape: Shape, p: float) -> Tensor | None:
    """The random factors by which dropout multiplies attention weights, or None if `p` is 0."""
    return dropout(like.new_ones(()).expand(shape), p) if p else None


@fusible("attention", least=2**19, work=lambda q, k, *_, **__: q.numel() * k.shape[-2], data=6)
def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    causal: Tensor | None,
    drop_mask: Tensor | None,
    *,
    scale: float | None,
) -> Tensor:
    weights = _weights(q, k, bias, causal, scale)
    return part("attended", (weights if drop_mask is None else weights * drop_mask) @ v)


@fusible("attention", least=2**19, work=lambda x, *_, **__: x.numel() // 3 * x.shape[1], data=3)
def _attend_packed(
    packed: Tensor, bias: Tensor | None, drop_mask: Tensor | None, *, heads: int
) -> Tensor:
    """Self-attention on (batch, length, 3 * embed_dim): the queries, keys and values, joined."""
    parts = packed.unflatten(2, (3, heads, packed.shape[2] // (3 * heads))).permute(2, 0, 3, 1, 4)
    q, k, v = (part(name, parts[which]) for which, name in enumerate(_PROJECTIONS))
    attended = _attend(q, k, v, bias, None, drop_mask, scale=None)
    return forget_base(attended.transpose(1, 2).flatten(2))


def _weights(
    q: Tensor,
    k: Tensor,
    bias: Tensor | None,
    causal: Tensor | None = None,
    scale: float | None = None,
) -> Tensor:
    """The attention weights. The masks `bias` and `causal` are added to the scores.

    A causal mask alone never blocks a whole row, so it needs no guard against NaNs.
    """
    scores = part("scores", (q * (1 / math.sqrt(q.shape[-1]) if scale is None else scale)) @ k.mT)
    if bias is None:
        return part("weights", (scores if causal is None else scores + causal).softmax(-1))
    bias = bias if causal is None else bias + causal
    # The softmax of a row that is blocked throughout would be NaN, and so would all gradients.
    blocked = bias.detach().amax(-1, True) == -math.inf
    return part("weights", (scores + where(blocked, 0, bias)).softmax(-1) * ~blocked)


def causal_mask(queries: int, keys: int, dtype: Any) -> Tensor:
    """A mask to add to the scores, so that no query attends to a later key."""
    return as_operand(np.where(np.tri(queries, keys, dtype=bool), 0, -np.inf).astype(dtype))


def _as_bias(mask: Operand, like: Tensor, true_blocks: bool) -> Tensor:
    """A mask as numbers to add to the scores. With `true_blocks`, True means "do not attend"."""
    given = as_operand(mask)
    if given.is_floating_point():
        return given.to(like.dtype)
    if given.dtype.kind != "b":
        raise TypeError(f"an attention mask holds booleans or floats, not {given.dtype}")
    bias: Tensor = like.new_zeros(given.shape)
    return bias.masked_fill(given if true_blocks else ~given, -math.inf)


class MultiheadAttention(Module):
    """Attention with several heads, and learned projections of its inputs and its output.

    Each query takes an average of the values, weighted by how well their keys match it. Call it as
    `attention(query, key, value)`, with one tensor three times for self-attention. It returns the
    output, in the shape of `query`, and the attention weights. Its `forward` explains masks.

    Args:
        embed_dim: The width of the queries and of the output.
        num_heads: The number of heads, which share that width equally.
        dropout: The probability of dropping an attention weight in training.
        bias: Whether the projections have biases.
        add_bias_kv: Append a learned key and value to each sequence.
        add_zero_attn: Append a key and a value of zeros.
        kdim, vdim: The widths of the keys and of the values, if not `embed_dim`.
        batch_first: The inputs are (batch, length, width), and not (length, batch, width).

    >>> attention = nn.MultiheadAttention(64, num_heads=4, batch_first=True)
    >>> x = minigrad.randn(32, 10, 64)
    >>> output, weights = attention(x, x, x)
    >>> output.shape, weights.shape
    ((32, 10, 64), (32, 10, 10))
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(f"num_heads={num_heads} must divide embed_dim={embed_dim}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first

        def parameter(wanted: bool, *shape: int) -> Any:
            return Parameter(zeros(shape, device=device, dtype=dtype)) if wanted else None

        same_widths = self.kdim == self.vdim == embed_dim
        self.in_proj_weight = parameter(same_widths, 3 * embed_dim, embed_dim)
        self.q_proj_weight = parameter(not same_widths, embed_dim, embed_dim)
        self.k_proj_weight = parameter(not same_widths, embed_dim, self.kdim)
        self.v_proj_weight = parameter(not same_widths, embed_dim, self.vdim)
        self.in_proj_bias = parameter(bias, 3 * embed_dim)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self.bias_k = parameter(add_bias_kv, 1, 1, embed_dim)
        self.bias_v = parameter(add_bias_kv, 1, 1, embed_dim)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for name, parameter in self.named_parameters():
            if name.endswith("proj_weight"):
                init.xavier_uniform_(parameter)
            elif name.endswith("bias"):
                init.zeros_(parameter)
            elif name.startswith("bias"):
                init.xavier_normal_(parameter)

    def forward(
        self,
        query: Operand,
        key: Operand,
        value: Operand,
        key_padding_mask: Operand | None = None,
        need_weights: bool = True,
        attn_mask: Operand | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the output and, if `need_weights`, the attention weights, or else None.

        `key_padding_mask` is (batch, keys), and `attn_mask` (queries, keys) or (batch * num_heads,
        queries, keys). Unlike in `scaled_dot_product_attention`, a boolean mask is True where a
        query may NOT attend. The weights are averaged over the heads if `average_attn_weights`.

        Where there is no `attn_mask`, `is_causal` hides later keys from each query.
        """
        given = [as_operand(x) for x in (query, key, value)]
        self._check(*given)
        batched = given[0].ndim == 3
        plain = not need_weights and self.bias_k is None and not self.add_zero_attn
        if plain and batched and query is key is value:
            return self._self_attention(given[0], attn_mask, key_padding_mask, is_causal), None
        q, k, v = (self._heads(x, which) for which, x in enumerate(given))
        scores_shape = (*q.shape[:3], k.shape[2])
        bias = self._merged_mask(attn_mask, key_padding_mask, is_causal, q, scores_shape)
        if self.bias_k is not None:
            k, v = (self._append_step(*pair) for pair in [(k, self.bias_k), (v, self.bias_v)])
        if self.add_zero_attn:
            k, v = (self._append_step(x, x.new_zeros(self.embed_dim)) for x in (k, v))
        if bias is not None and (added := k.shape[2] - bias.shape[-1]):
            bias = pad(bias, (0, added))
        p = self.dropout if self.training else 0
        if need_weights:
            weights = dropout(_weights(q, k, bias), p)
            heads = part("attended", weights @ v)
        else:
            drop_mask = _dropout_mask(q, (*q.shape[:3], k.shape[2]), p)
            heads = _attend(q, k, v, bias, None, drop_mask, scale=None)

        # The length comes first in memory, as in PyTorch, so that dropout drops the same elements.
        output = self.out_proj(heads.permute(2, 0, 1, 3).flatten(2))
        if not batched:
            output = output[:, 0]
        elif self.batch_first:
            output = output.transpose(0, 1)
        if not need_weights:
            return output, None
        weights = weights.mean(1) if average_attn_weights else weights
        return output, weights if batched else weights[0]

    def _self_attention(self, x: Tensor, mask: Any, padding: Any, causal: bool) -> Tensor:
        """A fast path: one product projects the queries, keys and values, with fewer copies."""
        x = x if self.batch_first else x.transpose(0, 1)
        shape = x.shape[0], self.num_heads, x.shape[1], x.shape[1]
        packed = part("projected", linear(x, self.in_proj_weight, self.in_proj_bias))
        bias = self._merged_mask(mask, padding, causal, packed, shape)
        drop_mask = _dropout_mask(packed, shape, self.dropout if self.training else 0)
        heads = _attend_packed(packed, bias, drop_mask, heads=self.num_heads)
        output: Tensor = self.out_proj(heads).transpose(0, 1).contiguous()
        return output.transpose(0, 1) if self.batch_first else output

    def _check(self, q: Tensor, k: Tensor, v: Tensor) -> None:
        batch = 0 if self.batch_first else 1
        if (
            (q.ndim, k.ndim) not in ((2, 2), (3, 3))
            or (q.shape[-1], k.shape[-1], *v.shape)
            != (self.embed_dim, self.kdim, *k.shape[:-1], self.vdim)
            or (q.ndim == 3 and q.shape[batch] != k.shape[batch])
        ):
            raise ShapeError(
                f"MultiheadAttention takes ({'length, batch' if batch else 'batch, length'}"
                f", width) with the widths {self.embed_dim}, {self.kdim} and {self.vdim}, and a "
                f"value for each key, not shapes {q.shape}, {k.shape} and {v.shape}"
            )

    def _heads(self, x: Tensor, which: int) -> Tensor:
        """Project queries (`which=0`), keys (1) or values (2) to (batch, head, length, width)."""
        rows = slice(which * self.embed_dim, (which + 1) * self.embed_dim)
        own = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)[which]
        weight = self.in_proj_weight[rows] if own is None else own
        x = linear(x, weight, None if self.in_proj_bias is None else self.in_proj_bias[rows])
        x = x[None] if x.ndim == 2 else x if self.batch_first else x.transpose(0, 1)
        heads = x.unflatten(2, (self.num_heads, self.head_dim)).transpose(1, 2)
        return part(_PROJECTIONS[which], heads)

    def _append_step(self, heads: Tensor, step: Tensor) -> Tensor:
        """Append one more key or value, `step`, to every sequence of the batch."""
        last = step.reshape(self.num_heads, 1, self.head_dim).expand(len(heads), -1, -1, -1)
        return cat([heads, last], 2)

    def _merged_mask(
        self, mask: Any, padding: Any, causal: bool, q: Tensor, shape: Shape
    ) -> Tensor | None:
        """`attn_mask` plus `key_padding_mask`, to broadcast to (batch, head, query, key)."""
        batch, heads, queries, keys = shape
        bias = causal_mask(queries, keys, q.dtype) if causal and mask is None else None
        if mask is not None:
            bias = _as_bias(mask, q, true_blocks=True)
            if bias.shape not in (allowed := ((queries, keys), (batch * heads, queries, keys))):
                raise ShapeError(f"attn_mask has shape {bias.shape}, but must be one of {allowed}")
            bias = bias.unflatten(0, (batch, heads)) if bias.ndim == 3 else bias
        if padding is None:
            return bias
        key_bias = _as_bias(padding, q, true_blocks=True)
        if (1, *key_bias.shape)[-2:] != (batch, keys) or key_bias.ndim > 2:
            raise ShapeError(
                f"key_padding_mask has shape {key_bias.shape}, but must be {batch, keys}"
            )
        key_bias = key_bias.reshape(batch, 1, 1, keys)
        return key_bias if bias is None else bias + key_bias
