"""For editors and type checkers: the names that `paths.py` adds to `minigrad` as it is imported."""

from typing import Any as _Any

from ..api.devices import device as _device
from ..nn.functional import conv1d as conv1d
from ..nn.functional import conv2d as conv2d
from ..nn.functional import cosine_similarity as cosine_similarity
from ..nn.functional import max_pool1d as max_pool1d
from ..nn.functional import max_pool2d as max_pool2d
from ..nn.functional import pairwise_distance as pairwise_distance
from ..nn.functional import selu as selu
from .precision import GradScaler as GradScaler
from .precision import autocast as autocast
from .wrappers import inclusive_range as _inclusive_range
from .wrappers import inference_mode as inference_mode
from .wrappers import svd as svd

def are_deterministic_algorithms_enabled() -> bool: ...
def get_default_device() -> _device: ...
def set_default_device(name: _Any) -> None: ...
def set_float32_matmul_precision(precision: str) -> None: ...
def set_flush_denormal(mode: bool) -> None: ...
def set_num_interop_threads(count: int) -> None: ...
def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None: ...

range = _inclusive_range

# Methods that overwrite their tensor, as functions.
sin_: _Any
cos_: _Any
exp_: _Any
log_: _Any
sqrt_: _Any
abs_: _Any
neg_: _Any
clamp_: _Any
relu_: _Any
sigmoid_: _Any
tanh_: _Any
zero_: _Any

channels_last: str
contiguous_format: str
preserve_format: str

# Modules that are built from a table.
accelerator: _Any
amp: _Any
backends: _Any
cuda: _Any
distributed: _Any
fft: _Any
functional: _Any
hub: _Any
jit: _Any
mps: _Any
multiprocessing: _Any
profiler: _Any
random: _Any
sparse: _Any
special: _Any
testing: _Any
types: _Any
version: _Any
xpu: _Any

# Left out on purpose. A program may name these, as in a branch for GPUs.
bfloat16: _Any
BFloat16Tensor: _Any
sparse_coo_tensor: _Any
sparse_csr_tensor: _Any
spmm: _Any
complex: _Any
complex64: _Any
complex128: _Any
cfloat: _Any
polar: _Any
view_as_complex: _Any
stft: _Any
