"""The Transformer of "Attention Is All You Need", and its parts."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, TypeAlias

from ..api import Operand, Tensor, as_operand
from ..api.creation import zeros
from . import init
from .activations import gelu, relu
from .attention import MultiheadAttention, causal_mask
from .containers import ModuleList
from .layers import Dropout, Linear
from .module import Module
from .normalization import LayerNorm

Mask: TypeAlias = "Operand | None"
Activation: TypeAlias = str | Callable[[Tensor], Tensor]


class _Layer(Module):
    """What encoder and decoder layers share: attention blocks, and then a feed-forward block.

    Block `i` has a residual connection, the layer norm `norm{i}` and the dropout `dropout{i}`.
    """

    _attentions: tuple[str, ...]  # The names of the attention submodules, in order.
    self_attn: MultiheadAttention

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        options: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attentions:
            layer = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **options)
            self.add_module(name, layer)
        self.linear1 = Linear(d_model, dim_feedforward, **options)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **options)
        blocks = range(1, len(self._attentions) + 2)
        for block in blocks:
            self.add_module(f"norm{block}", LayerNorm(d_model, layer_norm_eps, **options))
        for block in blocks:
            self.add_module(f"dropout{block}", Dropout(dropout))
        if isinstance(activation, str):
            if activation not in ("relu", "gelu"):
                raise ValueError(f"activation is 'relu', 'gelu' or a function, not {activation!r}")
            activation = relu if activation == "relu" else gelu
        self.activation: Any = activation
        self.norm_first = norm_first

    def _residual(self, block: int, x: Tensor, sublayer: Callable[..., Tensor], *args: Any) -> Any:
        """Add `sublayer(x, *args)` to `x`. The norm comes before the sublayer or after the sum."""
        norm = getattr(self, f"norm{block}")
        return x + sublayer(norm(x), *args) if self.norm_first else norm(x + sublayer(x, *args))

    # `_sa_block`, `_mha_block` and `_ff_block` have PyTorch's names, since subclasses call them.
    def _sa_block(self, x: Tensor, mask: Mask, padding: Mask, is_causal: bool = False) -> Any:
        return self._attention_dropout(1, _attend(self.self_attn, x, x, mask, padding, is_causal))

    def _ff_block(self, x: Tensor) -> Any:
        hidden = self.dropout(self.activation(self.linear1(x)))
        return getattr(self, f"dropout{len(self._attentions) + 1}")(self.linear2(hidden))

    def _attention_dropout(self, block: int, x: Tensor) -> Any:
        """Draws its mask position by position even with `batch_first`, so that it is PyTorch's."""
        dropout = getattr(self, f"dropout{block}")
        draws = dropout.training and getattr(dropout, "p", 0)
        if draws and x.ndim == 3 and self.self_attn.batch_first:
            return dropout(x.transpose(0, 1)).transpose(0, 1)
        return dropout(x)


def _attend(layer: Any, x: Tensor, source: Any, mask: Mask, padding: Mask, causal: bool) -> Any:
    options = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": causal}
    return layer(x, source, source, need_weights=False, **options)[0]


class TransformerEncoderLayer(_Layer):
    """Self-attention and then a feed-forward network, each with a residual connection and a norm.

    It keeps the shape of its input, which is (length, batch, d_model). It knows nothing of order,
    so add the positions to the input first.

    Args:
        d_model: The width of each position's vector.
        nhead: The number of attention heads, which must divide `d_model`.
        dim_feedforward: The hidden width of the feed-forward network.
        dropout: The probability of dropout, in the attention and in and after each block.
        activation: The feed-forward network's: "relu", "gelu" or a function.
        layer_norm_eps: The `eps` of the layer norms.
        batch_first: The input is (batch, length, d_model).
        norm_first: Each norm comes before its block, and not after the residual sum.
        bias: Whether the dense layers and the norms have biases.

    >>> layer = nn.TransformerEncoderLayer(64, nhead=4, dim_feedforward=128, batch_first=True)
    >>> layer(minigrad.randn(8, 10, 64)).shape
    (8, 10, 64)
    """

    _attentions = ("self_attn",)

    def forward(
        self,
        src: Operand,
        src_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        is_causal: bool = False,
    ) -> Any:
        """Encode the sequence `src`, and return a tensor of its shape.

        `src_mask` is (length, length) and `src_key_padding_mask` is (batch, length). A boolean mask
        is True where attention is NOT allowed, and one of floats is added to the scores. Where
        there is no `src_mask`, `is_causal` hides later positions.
        """
        masks = src_mask, src_key_padding_mask, is_causal
        x = self._residual(1, as_operand(src), self._sa_block, *masks)
        return self._residual(2, x, self._ff_block)


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to an encoder's output, and then a feed-forward network.

    Call it as `layer(tgt, memory)`. See `TransformerEncoderLayer` for the arguments and the shapes.
    """

    _attentions = ("self_attn", "multihead_attn")
    multihead_attn: MultiheadAttention

    def forward(
        self,
        tgt: Operand,
        memory: Operand,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Any:
        """`memory` is the encoder's output. The result has the shape of the target sequence `tgt`.

        The `tgt_` masks apply to the self-attention, and the `memory_` masks to the attention to
        `memory`.
        """
        self_masks = tgt_mask, tgt_key_padding_mask, tgt_is_causal
        memory_masks = memory_mask, memory_key_padding_mask, memory_is_causal
        x = self._residual(1, as_operand(tgt), self._sa_block, *self_masks)
        x = self._residual(2, x, self._mha_block, memory, *memory_masks)
        return self._residual(3, x, self._ff_block)

    def _mha_block(
        self, x: Tensor, memory: Operand, mask: Mask, padding: Mask, is_causal: bool = False
    ) -> Any:
        attended = _attend(self.multihead_attn, x, memory, mask, padding, is_causal)
        return self._attention_dropout(2, attended)


class _Stack(Module):
    """Copies of one layer, which therefore start with equal weights, and perhaps a final norm."""

    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _run_layers(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        for layer in self.layers:
            x = layer(x, *args, **kwargs)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """`num_layers` copies of `encoder_layer`, one after another, and then `norm` if given.

    `enable_nested_tensor` and `mask_check` choose among PyTorch's implementations, and are ignored.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self,
        src: Operand,
        mask: Mask = None,
        src_key_padding_mask: Mask = None,
        is_causal: bool | None = None,
    ) -> Any:
        """Pass `src` through each layer, with the masks of `TransformerEncoderLayer.forward`."""
        return self._run_layers(
            src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal)
        )


class TransformerDecoder(_Stack):
    """`num_layers` copies of `decoder_layer`, one after another, and then `norm` if given."""

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Operand,
        memory: Operand,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        """Pass `tgt` through each layer, which attends to the encoder's output `memory`.

        The masks are those of `TransformerDecoderLayer.forward`.
        """
        return self._run_layers(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
        )


class Transformer(Module):
    """A TransformerEncoder and a TransformerDecoder, without embeddings or an output layer.

    Call it as `model(src, tgt)`. The result has the shape of `tgt`. The two stacks have
    `num_encoder_layers` and `num_decoder_layers` layers, unless a `custom_encoder` or a
    `custom_decoder` replaces one. See `TransformerEncoderLayer` for the other arguments and the
    shapes.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = relu,
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        sizes = d_model, nhead, dim_feedforward
        settings = dropout, activation, layer_norm_eps, batch_first, norm_first, bias, device, dtype

        def make_stack(stack: Any, layer: Any, count: int) -> Any:
            norm = LayerNorm(d_model, layer_norm_eps, True, bias, device, dtype)
            return stack(layer(*sizes, *settings), count, norm)

        self.encoder = custom_encoder or make_stack(
            TransformerEncoder, TransformerEncoderLayer, num_encoder_layers
        )
        self.decoder = custom_decoder or make_stack(
            TransformerDecoder, TransformerDecoderLayer, num_decoder_layers
        )
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Operand,
        tgt: Operand,
        src_mask: Mask = None,
        tgt_mask: Mask = None,
        memory_mask: Mask = None,
        src_key_padding_mask: Mask = None,
        tgt_key_padding_mask: Mask = None,
        memory_key_padding_mask: Mask = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        """Encode the source `src` and decode the target `tgt`, whose shape the result has.

        The `src_` masks apply to the encoder, the `tgt_` masks to the decoder's self-attention, and
        the `memory_` masks to its attention to the encoder's output. See
        `TransformerEncoderLayer.forward` for their form.
        """
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        masks = tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask
        return self.decoder(tgt, memory, *masks, tgt_is_causal, memory_is_causal)

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """A causal mask of shape (sz, sz): minus infinity above the diagonal, and 0 elsewhere."""
        return causal_mask(sz, sz, zeros(0, device=device, dtype=dtype).dtype)
