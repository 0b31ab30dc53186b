"""The likely cure for an input whose shape does not fit a layer."""

import math

from ..ops.primitives import Shape

_FLATTEN = "put nn.Flatten() before the layer, or call x.flatten(1)"
_ADD_BATCH = "If this is a single example, make it a batch of one with x.unsqueeze(0)."


def for_features(shape: Shape, features: int) -> str:
    """For an input to a dense layer, whose last size should be `features`."""
    per_example = math.prod(shape[1:])
    if len(shape) > 2 and per_example == features:
        return f"Each example has {features} values in all, so flatten it: {_FLATTEN}."
    if len(shape) == 1 and features == 1:
        return "Make each number a row of its own, with x.unsqueeze(1)."
    if len(shape) > 1 and math.prod(shape) == features:
        return (
            f"It has {features} values in all, so it may be one example without a batch dimension: "
            f"give the network x.unsqueeze(0), and flatten that with nn.Flatten() or flatten(1)."
        )
    if len(shape) > 3:
        return f"Flatten each example ({_FLATTEN}), and set in_features={per_example}."
    if len(shape) == 3 and shape[1] == features:
        return f"Move the features last with x.transpose(1, 2), or set in_features={shape[-1]}."
    if len(shape) == 3:
        return f"Set in_features={shape[-1]}, or else {per_example} and {_FLATTEN}."
    return f"Set in_features={shape[-1]}, or change the layer or the data before this one."


def for_channels(shape: Shape, channels: int, rank: int, argument: str = "in_channels") -> str:
    """For an input that should be (batch, `channels`) and then `rank` spatial dimensions."""
    is_batch = len(shape) == rank + 2
    found = shape[-rank - 1]
    if not is_batch and channels == 1:
        return "If the first size is the batch, add the one channel with x.unsqueeze(1)."
    if rank and shape[-1] == channels:
        order = (0, rank + 1, *range(1, rank + 1)) if is_batch else (rank, *range(rank))
        return f"The channels seem to come last: move them with x.permute{order}."
    return f"Set {argument}={found}, or change the layer or the data before this one."


def for_rank(shape: Shape, rank: int) -> str:
    """For an input with another number of dimensions than (batch, channels) and `rank` more."""
    side = math.isqrt(shape[-1]) if shape else 0
    if rank == 2 and len(shape) == 2 and side > 1 and side**2 == shape[1] != shape[0]:
        return f"If each row is a flattened picture, use x.reshape(-1, 1, {side}, {side})."
    if len(shape) == rank:
        return "If this is one example with one channel, add both dimensions with x[None, None]."
    if len(shape) == 1 and not rank:
        return _ADD_BATCH
    if len(shape) == rank + 1:
        return f"{_ADD_BATCH} If it is a batch with one channel, use x.unsqueeze(1)."
    return "Reshape it, or use the layer for that number of dimensions."
