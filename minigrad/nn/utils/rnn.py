"""Batches of sequences that differ in length: padded to the longest, or packed without gaps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...api import Operand, ShapeError, Tensor, as_operand, cat, stack
from ...api.creation import tensor


class PackedSequence(NamedTuple):
    """A batch of sequences without padding, which the recurrent layers accept.

    `data` holds the first step of every sequence, then the second step of each that has one, and so
    on. Within a step, longer sequences come first. `sorted_indices` gives that order, and
    `unsorted_indices` undoes it.

    `batch_sizes` says how many sequences reach each step. Make one with `pack_padded_sequence` or
    `pack_sequence`.
    """

    data: Tensor
    batch_sizes: Tensor  # How many sequences reach each step.
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None

    def to(self, *targets: Any, **options: Any) -> PackedSequence:
        """The same sequences, with `data` converted as by `Tensor.to`."""
        return self._replace(data=self.data.to(*targets, **options))


def pad_sequence(
    sequences: Sequence[Operand],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Pad `sequences` of shape (length, ...) to the longest, and stack them.

    The result is (longest, batch, ...) or, with `batch_first`, (batch, longest, ...). The
    `padding_value` goes on the `padding_side`, which is "right" or "left".

    >>> sentences = [minigrad.tensor([1, 2, 3]), minigrad.tensor([4])]
    >>> nn.utils.rnn.pad_sequence(sentences, batch_first=True)
    tensor([[1, 2, 3],
            [4, 0, 0]])
    """
    if padding_side not in ("left", "right"):
        raise ValueError(f"padding_side is 'left' or 'right', not {padding_side!r}")
    parts = [as_operand(sequence) for sequence in sequences]
    longest = max(map(len, parts), default=0)
    rows = []
    for x in parts:
        padding = x.new_full((longest - len(x), *x.shape[1:]), padding_value)
        rows.append(cat([x, padding] if padding_side == "right" else [padding, x]))
    return stack(rows, 0 if batch_first else 1)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Any, batch_first: bool = False
) -> list[Tensor]:
    """The inverse of `pad_sequence`: a list of the `padded_sequences`, cut to their `lengths`.

    They come as (longest, batch, ...) or, with `batch_first`, as (batch, longest, ...).
    """
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[: int(length)] for row, length in zip(rows, lengths, strict=True)]


def pack_padded_sequence(
    input: Operand, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop a batch's padding, so that a recurrent layer stops at each sequence's own end.

    `input` is (longest, batch, ...) or, with `batch_first`, (batch, longest, ...). With
    `enforce_sorted`, `lengths` must be in decreasing order.

    >>> padded = minigrad.tensor([[1, 2, 3], [4, 0, 0]])
    >>> nn.utils.rnn.pack_padded_sequence(padded, [3, 1], batch_first=True).data
    tensor([1, 4, 2, 3])
    """
    x = as_operand(input).transpose(0, 1) if batch_first else as_operand(input)
    counts = np.asarray(lengths, np.int64)
    if counts.shape != x.shape[1:2] or not counts.size or counts.min() < 1 or counts.max() > len(x):
        raise ShapeError(
            f"{x.size(1)} sequences of {len(x)} steps need as many lengths, from 1 to {len(x)}, "
            f"not {counts.tolist()}. Is batch_first right?"
        )
    order = np.argsort(-counts, kind="stable")
    if enforce_sorted and (np.diff(counts) > 0).any():
        raise RuntimeError("the longest sequence must come first, or pass enforce_sorted=False")
    times, ranks = np.nonzero(np.arange(len(x))[:, None] < counts[order])
    orders = [] if enforce_sorted else [tensor(order).long(), tensor(np.argsort(order)).long()]
    rows = x.flatten(0, 1)[times * len(counts) + order[ranks]]
    return PackedSequence(rows, tensor(np.bincount(times)).long(), *orders)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The inverse of `pack_padded_sequence`: the padded batch, and the length of each `sequence`.

    The batch is (longest, batch, ...) or, with `batch_first`, (batch, longest, ...), in the
    original order. It is padded with `padding_value`, to `total_length` if that is given.
    """
    rows, sizes = sequence.data, sequence.batch_sizes.numpy()
    if total_length is not None and total_length < len(sizes):
        raise ValueError(f"total_length is {total_length}, but a sequence has {len(sizes)} steps")
    extra_steps = (total_length or len(sizes)) - len(sizes)
    present = np.arange(sizes[0]) < np.pad(sizes, (0, extra_steps))[:, None]  # (steps, batch)
    # Where a sequence has ended, point at one more row, which will hold the padding value.
    row_numbers = np.where(present, present.cumsum().reshape(present.shape) - 1, len(rows))
    if sequence.unsorted_indices is not None:
        row_numbers = row_numbers[:, sequence.unsorted_indices.numpy()]
    with_padding = cat([rows, rows.new_full((1, *rows.shape[1:]), padding_value)])
    lengths = tensor((row_numbers < len(rows)).sum(0)).long()
    return with_padding[row_numbers.T if batch_first else row_numbers], lengths


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences of shape (length, ...). See `pack_padded_sequence`."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The inverse of `pack_sequence`: a list of the `packed_sequences`, in their original order."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
