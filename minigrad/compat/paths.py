"""PyTorch's other import paths, such as `cuda` and `nn.modules`, as modules built from a table."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType, SimpleNamespace
from typing import Any

from .. import autograd, nn, optim
from ..api import Tensor, generator
from ..api.devices import device, usable_device
from ..api.left_out import BFLOAT, COMPLEX, GPU, PROCESSES, SPARSE, LeftOut
from ..api.of_methods import OF_METHODS
from ..core import grad_mode
from ..nn import convolution, losses, normalization
from ..nn.hooks import ForwardHook
from ..nn.module import UninitializedParameter
from . import wrappers
from .precision import GradScaler, autocast
from .testing import assert_close

DOWNLOADS = "minigrad fetches no models: download the weights, and open them with minigrad.load"
PROFILER = "autograd.profiler.profile times the ops, and cProfile the rest"
EXPORT = "models are saved as weights: use minigrad.save(model.state_dict(), file)"


def _no_op(*args: Any, **kwargs: Any) -> None:
    """Stands for a function, such as a GPU setting, that changes no result on a CPU."""


def _false(*args: Any, **kwargs: Any) -> bool:
    """Stands for a question, such as whether there is a GPU, whose answer here is always no."""
    return False


def _set_default_device(name: Any) -> None:
    """Accept the CPU as the device `name` of new tensors, and refuse any other."""
    usable_device(name or "cpu")


def _ntuple(count: int) -> Callable[[Any], tuple[Any, ...]]:
    return lambda x: tuple(x) if isinstance(x, list | tuple) else (x,) * count


_NO_DEVICE = {
    **dict.fromkeys(["is_available", "is_built", "is_initialized", "is_bf16_supported"], _false),
    **dict.fromkeys(["device_count", "memory_allocated", "max_memory_allocated"], lambda *_: 0),
    **dict.fromkeys(["manual_seed", "manual_seed_all", "seed", "seed_all", "empty_cache"], _no_op),
}
_CUDNN = {"enabled": True, "benchmark": False, "deterministic": False, "allow_tf32": True}
_CUDNN_CALLS = {"version": _no_op, "flags": lambda **_: nullcontext()}
_AMP = {"autocast": lambda *_, **__: autocast("cuda"), "GradScaler": partial(GradScaler, "cuda")}
_JIT_DECORATORS = ["script", "script_method", "trace", "export", "ignore", "unused"]
_JIT = dict.fromkeys(_JIT_DECORATORS, wrappers.unchanged)
_DYNAMO = {"config": SimpleNamespace(), "reset": _no_op, "allow_in_graph": wrappers.unchanged}
_NN_MODULES = """activation container dropout flatten instancenorm linear module normalization
    padding pooling rnn sparse transformer upsampling"""
_TOP_LEVEL_NAMES = "conv1d conv2d max_pool1d max_pool2d selu cosine_similarity pairwise_distance"
_SPECIAL = "erf erfinv exp2 expm1 log1p logit logsumexp softmax log_softmax xlogy"
_IN_PLACE = "sin_ cos_ exp_ log_ sqrt_ abs_ neg_ clamp_ relu_ sigmoid_ tanh_ zero_"
_SPARSE_NAMES = "sparse_coo_tensor sparse_csr_tensor spmm"
_COMPLEX_NAMES = "complex complex64 complex128 cfloat polar view_as_complex stft"
_GRAD_MODES = "no_grad enable_grad set_grad_enabled"
_SIZES = {"_single": _ntuple(1), "_pair": _ntuple(2), "_triple": _ntuple(3)}

# Each row has an import path, the names that its module holds, and a fallback for all other names:
# a module to look them up in, or the reason why they are left out.
PATHS: list[tuple[str, dict[str, Any], ModuleType | str | None]] = [
    *[(name, _NO_DEVICE, GPU) for name in ("cuda", "mps", "xpu")],
    ("accelerator", _NO_DEVICE | {"current_accelerator": _no_op}, GPU),
    ("backends", {}, None),
    ("backends.mps", _NO_DEVICE, GPU),
    ("backends.cudnn", _NO_DEVICE | _CUDNN | _CUDNN_CALLS, GPU),
    ("backends.cuda", _NO_DEVICE | {"matmul": SimpleNamespace(allow_tf32=False)}, GPU),
    ("version", {"cuda": None, "hip": None}, None),
    ("amp", {"autocast": autocast, "GradScaler": GradScaler}, None),
    ("cuda.amp", _AMP, GPU),
    ("distributed", {"is_available": _false, "is_initialized": _false}, PROCESSES),
    ("distributed.optim", {}, PROCESSES),
    ("types", {"Number": int | float}, None),
    ("multiprocessing", {}, PROCESSES),
    ("nn.parallel", {"DataParallel": wrappers.DataParallel}, PROCESSES),
    ("nn.parallel.distributed", {}, PROCESSES),
    ("utils.data.distributed", {}, PROCESSES),
    ("jit", _JIT | {"ScriptModule": wrappers.ScriptModule, "is_scripting": _false}, EXPORT),
    ("utils.hooks", {"RemovableHandle": ForwardHook}, None),
    ("testing", {"assert_close": assert_close}, None),
    ("functional", {}, import_module("..", __package__)),
    ("_dynamo", _DYNAMO, None),
    ("_C", {"_log_api_usage_once": _no_op}, None),
    ("hub", {}, DOWNLOADS),
    ("utils.model_zoo", {}, DOWNLOADS),
    ("sparse", {}, SPARSE),
    ("fft", {}, COMPLEX),
    ("utils.checkpoint", {"checkpoint": wrappers.checkpoint}, None),
    (
        "special",
        {name: OF_METHODS[name] for name in _SPECIAL.split()} | {"expit": OF_METHODS["sigmoid"]},
        None,
    ),
    ("profiler", {"record_function": lambda name: nullcontext()}, PROFILER),
    ("nn.common_types", {f"_size_{n}_t": convolution.Ints for n in (1, 2, 3, "any")}, None),
    ("random", {}, generator),
    ("autograd.variable", {}, autograd),
    ("autograd.grad_mode", {}, grad_mode),
    ("nn.parameter", {"is_lazy": wrappers.is_lazy}, nn),
    ("nn.modules", {}, nn),
    *[(f"nn.modules.{name}", {}, nn) for name in _NN_MODULES.split()],
    ("nn.modules.conv", {"_ConvNd": convolution.Convolution} | _SIZES, nn),
    ("nn.modules.batchnorm", {}, normalization),
    ("nn.modules.loss", {"_Loss": losses._Loss, "_WeightedLoss": losses._WeightedLoss}, nn),
    ("nn.modules.utils", _SIZES, None),
    *[(f"optim.{name}", {}, optim) for name in ("sgd", "adam", "adamw", "rmsprop", "adagrad")],
]

# Names that are added to minigrad's real modules, so that their own files are free of them.
NAMES: dict[str, dict[str, Any]] = {
    "": {
        "autocast": autocast,
        "GradScaler": GradScaler,
        "inference_mode": wrappers.inference_mode,
        "svd": wrappers.svd,
        "range": wrappers.inclusive_range,
        **{name: getattr(Tensor, name) for name in _IN_PLACE.split()},
        "set_default_device": _set_default_device,
        "get_default_device": device,
        "are_deterministic_algorithms_enabled": _false,
        **{name: getattr(nn.functional, name) for name in _TOP_LEVEL_NAMES.split()},
        **dict.fromkeys(["set_float32_matmul_precision", "use_deterministic_algorithms"], _no_op),
        **dict.fromkeys(["set_num_interop_threads", "set_flush_denormal"], _no_op),
        **{name: name for name in ("channels_last", "contiguous_format", "preserve_format")},
        **{name: LeftOut(name, BFLOAT) for name in ("bfloat16", "BFloat16Tensor")},
        **{name: LeftOut(name, SPARSE) for name in _SPARSE_NAMES.split()},
        **{name: LeftOut(name, COMPLEX) for name in _COMPLEX_NAMES.split()},
    },
    ".optim.optimizer": {"required": object()},  # Marks a setting that has no default.
    ".nn": {
        "DataParallel": wrappers.DataParallel,
        "UninitializedParameter": UninitializedParameter,
        "SyncBatchNorm": LeftOut("SyncBatchNorm", GPU),
    },
    ".optim": {"SparseAdam": LeftOut("SparseAdam", "gradients are dense: use Adam")},
    ".autograd": {
        "Variable": wrappers.Variable,
        **{name: getattr(grad_mode, name) for name in _GRAD_MODES.split()},
    },
    ".utils.data": {"DistributedSampler": LeftOut("DistributedSampler", PROCESSES)},
}


def add_paths(package: str) -> None:
    """Build the modules of PATHS under `package`, and add NAMES to its real modules.

    `import` finds them in `sys.modules`, as it finds `os.path`.
    """
    for path, names, fallback in PATHS:
        spec = ModuleSpec(f"{package}.{path}", None, is_package=True)
        module = sys.modules[spec.name] = module_from_spec(spec)
        vars(module).update(names)
        if fallback is not None:
            rest = LeftOut(path, fallback) if isinstance(fallback, str) else fallback
            vars(module)["__getattr__"] = partial(_fallback_attribute, rest)
        parent, _, name = module.__name__.rpartition(".")
        setattr(import_module(parent), name, module)
    for path, names in NAMES.items():
        vars(import_module(package + path)).update(names)


def _fallback_attribute(source: Any, name: str) -> Any:
    if name.startswith("__"):  # The fallback's `__file__` and the like are not this module's.
        raise AttributeError(name)
    return getattr(source, name)
