"""A small autograd framework over NumPy, spelled like PyTorch."""

# This file is the list of public names.
# ruff: noqa: F401
# mypy: implicit-reexport

from math import e, inf, nan, pi

from numpy import dtype

from . import autograd, nn, optim, utils
from .compiling import CompileError, compile
from .core.creation import (
    BoolTensor,
    ByteTensor,
    DoubleTensor,
    FloatTensor,
    IntTensor,
    LongTensor,
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_numpy,
    full,
    full_like,
    is_tensor,
    linspace,
    logspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from .core.devices import accelerator, backends, cuda, device, mps
from .core.dtypes import boolean as bool
from .core.dtypes import finfo, float16, float32, float64, iinfo, int8, int16, int32, int64, uint8
from .core.einsum import einsum
from .core.indexing import (
    bincount,
    gather,
    index_add,
    index_select,
    masked_select,
    nonzero,
    one_hot,
    scatter,
    scatter_add,
    unique,
)
from .core.mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from .core.pointwise import (
    abs,
    acos,
    add,
    addcdiv,
    addcmul,
    asin,
    atan,
    atan2,
    bitwise_and,
    bitwise_not,
    bitwise_or,
    bitwise_xor,
    ceil,
    clamp,
    clamp_max,
    clamp_min,
    clone,
    cos,
    cosh,
    div,
    eq,
    erf,
    exp,
    expm1,
    floor,
    floor_divide,
    ge,
    gt,
    isclose,
    isfinite,
    isinf,
    isnan,
    le,
    lerp,
    log,
    log1p,
    log2,
    log10,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    lt,
    masked_fill,
    maximum,
    minimum,
    mul,
    nan_to_num,
    ne,
    neg,
    pow,
    reciprocal,
    relu,
    remainder,
    round,
    rsqrt,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    sub,
    tan,
    tanh,
    trunc,
    where,
)
from .core.printing import set_printoptions
from .core.products import addmm, bmm, dot, matmul, mm, mv, outer
from .core.random import (
    Generator,
    bernoulli,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    randperm,
    seed,
    set_rng_state,
)
from .core.reductions import (
    all,
    allclose,
    amax,
    amin,
    any,
    argmax,
    argmin,
    argsort,
    cdist,
    count_nonzero,
    cumprod,
    cumsum,
    equal,
    linalg,
    log_softmax,
    logsumexp,
    max,
    mean,
    median,
    min,
    norm,
    prod,
    softmax,
    sort,
    std,
    sum,
    topk,
    var,
)
from .core.shapes import (
    cat,
    chunk,
    diag,
    diagonal,
    diff,
    flatten,
    flip,
    hstack,
    meshgrid,
    movedim,
    narrow,
    permute,
    repeat_interleave,
    reshape,
    roll,
    split,
    squeeze,
    stack,
    t,
    tile,
    trace,
    transpose,
    tril,
    triu,
    unbind,
    unflatten,
    unsqueeze,
    vstack,
)
from .core.shapes import expand as broadcast_to
from .core.tensor import Tensor
from .serialization import load, save
from .threads import get_num_threads, set_num_threads

__version__ = "0.1.0"

half, float, double, int, long = float16, float32, float64, int32, int64
clip, concat, inference_mode, Size = clamp, cat, no_grad, tuple
concatenate, swapaxes, multiply, divide, subtract = cat, transpose, mul, div, sub
numel, is_floating_point = Tensor.numel, Tensor.is_floating_point
