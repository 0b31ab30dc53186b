"""A small autograd framework over NumPy, spelled like PyTorch."""

# This file gathers the public names. Type checkers take an import for public only if it is written
# `import *`, or `import name as name`.
# ruff: noqa: F403, I001

import typing as _typing
from importlib.util import find_spec as _find_spec
from math import e as e, inf as inf, nan as nan, pi as pi

from numpy import broadcast_shapes as broadcast_shapes, dtype as dtype, newaxis as newaxis

from . import autograd as autograd, nn as nn, optim as optim, utils as utils
from .api.call_marks import marked_among as _marked_among
from .api.creation import (
    BoolTensor as BoolTensor,
    ByteTensor as ByteTensor,
    CharTensor as CharTensor,
    DoubleTensor as DoubleTensor,
    FloatTensor as FloatTensor,
    HalfTensor as HalfTensor,
    IntTensor as IntTensor,
    LongTensor as LongTensor,
    ShortTensor as ShortTensor,
    arange as arange,
    as_tensor as as_tensor,
    empty as empty,
    empty_like as empty_like,
    eye as eye,
    from_numpy as from_numpy,
    full as full,
    full_like as full_like,
    is_tensor as is_tensor,
    linspace as linspace,
    logspace as logspace,
    ones as ones,
    ones_like as ones_like,
    set_default_tensor_type as set_default_tensor_type,
    tensor as tensor,
    zeros as zeros,
    zeros_like as zeros_like,
)
from .api.devices import device as device
from .api.einsum import einsum as einsum
from .api.functions import (
    atleast_1d as atleast_1d,
    atleast_2d as atleast_2d,
    broadcast_tensors as broadcast_tensors,
    bucketize as bucketize,
    cartesian_prod as cartesian_prod,
    cat as cat,
    cdist as cdist,
    column_stack as column_stack,
    hstack as hstack,
    isin as isin,
    meshgrid as meshgrid,
    one_hot as one_hot,
    searchsorted as searchsorted,
    stack as stack,
    std_mean as std_mean,
    tensordot as tensordot,
    trapezoid as trapezoid,
    tril_indices as tril_indices,
    triu_indices as triu_indices,
    var_mean as var_mean,
    vstack as vstack,
    where as where,
)
from .api.generator import (
    Generator as Generator,
    default_generator as default_generator,
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    seed as seed,
    set_rng_state as set_rng_state,
)
from .api.of_methods import *
from .api.printing import set_printoptions as set_printoptions
from .api.public import Tensor as Tensor
from .api.random_tensors import (
    normal as normal,
    rand as rand,
    rand_like as rand_like,
    randint as randint,
    randint_like as randint_like,
    randn as randn,
    randn_like as randn_like,
    randperm as randperm,
)
from .compat.paths import add_paths as _add_paths
from .core.dtypes import (
    finfo as finfo,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    get_default_dtype as get_default_dtype,
    iinfo as iinfo,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    set_default_dtype as set_default_dtype,
    uint8 as uint8,
    uint16 as uint16,
)
from .core.dtypes import boolean as _boolean
from .core.grad_mode import (
    enable_grad as enable_grad,
    is_grad_enabled as is_grad_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from .on_demand import on_demand as _on_demand
from .threads import get_num_threads as get_num_threads
from .threads import set_num_threads as set_num_threads

if _typing.TYPE_CHECKING:
    from . import distributions as distributions
    from . import func as func
    from . import linalg as linalg
    from . import onnx as onnx
    from . import vision as vision
    from .compat.added import *
    from .compiler.entry import (
        CompileError as CompileError,
        EagerWarning as EagerWarning,
        compile as compile,
    )
    from .compiler.scan import scan as scan
    from .func import vmap as vmap
    from .linalg import pinv as _pinv
    from .serialization import load as load
    from .serialization import save as save

    pinverse = _pinv
else:  # A checker that saw this `__getattr__` would accept any name.
    __getattr__, __dir__ = _on_demand(
        globals(),
        distributions="",
        func="vmap",
        linalg="linalg pinverse",
        onnx="",
        serialization="load save",
        vision="",
        **{"compiler.entry": "compile CompileError EagerWarning", "compiler.scan": "scan"},
    )
__version__ = "0.5.0"

# Without the folder `compiler/`, NumPy does all of the work. Importing it loads no LLVM.
if _find_spec(".compiler", __name__):
    from . import compiler as compiler

    compiler.set_stance("default")

globals().update(_marked_among(globals(), "api.functions", "api.einsum", but=["cat", "where"]))
_add_paths(__name__)  # `cuda`, `backends.cudnn`, `nn.parallel`: what does nothing on a CPU.

half, float, double = float16, float32, float64
bool, short, int, long = _boolean, int16, int32, int64
concat, concatenate, Size = cat, cat, tuple
asarray, row_stack, trapz = as_tensor, vstack, trapezoid
