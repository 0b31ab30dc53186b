"""The methods that are made of other ops. Each marks its result, to be drawn under its own name."""

from .call_marks import marked
from .numpy_protocol import NumPyProtocol

_NAMES = """
    addcdiv addcmul addmm baddbmm bincount clamp clip corrcoef cov cross cummax cummin det diag
    diag_embed diagonal diff dist flip fliplr flipud gather ger index_add index_copy index_fill
    index_select kron kthvalue lerp logdet logit logsumexp masked_fill masked_scatter masked_select
    matrix_power max median min mode mv nanmean nansum norm outer prod quantile repeat
    repeat_interleave roll rot90 round scatter scatter_add slogdet softmax sort std take
    take_along_dim tile topk tril triu unfold var
"""


class Composites(NumPyProtocol):
    vars().update(
        (name, marked(getattr(NumPyProtocol, name), name))
        for stem in _NAMES.split()
        for name in (stem, f"{stem}_")
        if hasattr(NumPyProtocol, name)
    )
