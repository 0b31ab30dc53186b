"""PyTorch's other import paths, each made from a row of a table and not from a file of its own."""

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
from ..api import generator
from ..api.devices import device
from ..api.left_out import BFLOAT, COMPLEX, GPU, PROCESSES, SPARSE, LeftOut
from ..api.of_methods import OF_METHODS
from ..core import grad_mode
from ..nn import convolution, losses, normalization
from . import wrappers
from .precision import GradScaler, autocast

DOWNLOADS = "loading PyTorch's files runs code: have PyTorch save the weights as safetensors"
EXPORT = "models are saved as weights: use minigrad.save(model.state_dict(), file)"


def nothing(*args: Any, **kwargs: Any) -> None:
    """A setting that changes no result on a CPU."""


def _no(*args: Any, **kwargs: Any) -> bool:
    return False


def _repeated(count: int) -> Callable[[Any], tuple[Any, ...]]:
    return lambda x: tuple(x) if isinstance(x, list | tuple) else (x,) * count


_NO_DEVICE = {
    **dict.fromkeys(["is_available", "is_built", "is_initialized", "is_bf16_supported"], _no),
    **dict.fromkeys(["device_count", "memory_allocated", "max_memory_allocated"], lambda *_: 0),
    **dict.fromkeys(["manual_seed", "manual_seed_all", "seed", "seed_all", "empty_cache"], nothing),
}
_CUDNN = {"enabled": True, "benchmark": False, "deterministic": False, "allow_tf32": True}
_SCRIPTS = ["script", "script_method", "trace", "export", "ignore", "unused"]
_FILES_OF_NN = """activation container dropout flatten instancenorm linear module normalization
    padding pooling rnn sparse transformer upsampling"""
_ALSO_AT_THE_TOP = "conv1d conv2d max_pool1d max_pool2d selu cosine_similarity pairwise_distance"
_SPECIAL = "erf erfinv exp2 expm1 log1p logit logsumexp softmax log_softmax xlogy"
_SIZES = {"_single": _repeated(1), "_pair": _repeated(2), "_triple": _repeated(3)}

# Each path, what it holds, and what answers for any other name: a module, or why it is left out.
PATHS: list[tuple[str, dict[str, Any], ModuleType | str | None]] = [
    *[(name, _NO_DEVICE, GPU) for name in ("cuda", "mps", "xpu")],
    ("accelerator", _NO_DEVICE | {"current_accelerator": nothing}, GPU),
    ("backends", {}, None),
    ("backends.mps", _NO_DEVICE, GPU),
    (
        "backends.cudnn",
        _NO_DEVICE | _CUDNN | {"version": nothing, "flags": lambda **_: nullcontext()},
        GPU,
    ),
    ("backends.cuda", _NO_DEVICE | {"matmul": SimpleNamespace(allow_tf32=False)}, GPU),
    ("version", {"cuda": None, "hip": None}, None),
    ("amp", {"autocast": autocast, "GradScaler": GradScaler}, None),
    (
        "cuda.amp",
        {"autocast": lambda *_, **__: autocast("cuda"), "GradScaler": partial(GradScaler, "cuda")},
        GPU,
    ),
    ("distributed", {"is_available": _no, "is_initialized": _no}, PROCESSES),
    ("multiprocessing", {}, PROCESSES),
    ("nn.parallel", {"DataParallel": wrappers.DataParallel}, PROCESSES),
    ("nn.parallel.distributed", {}, PROCESSES),
    ("utils.data.distributed", {}, PROCESSES),
    (
        "jit",
        dict.fromkeys(_SCRIPTS, wrappers.unchanged)
        | {"ScriptModule": nn.Module, "is_scripting": _no},
        EXPORT,
    ),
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
    (
        "profiler",
        {"record_function": lambda name: nullcontext()},
        "Python's cProfile sees all that minigrad runs",
    ),
    ("nn.common_types", {f"_size_{n}_t": convolution.Sizes for n in (1, 2, 3, "any")}, None),
    ("random", {}, generator),
    ("autograd.variable", {}, autograd),
    ("autograd.grad_mode", {}, grad_mode),
    ("nn.parameter", {}, nn),
    ("nn.modules", {}, nn),
    *[(f"nn.modules.{name}", {}, nn) for name in _FILES_OF_NN.split()],
    ("nn.modules.conv", {"_ConvNd": convolution.Convolution} | _SIZES, nn),
    ("nn.modules.batchnorm", {}, normalization),
    ("nn.modules.loss", {"_Loss": losses._Loss, "_WeightedLoss": losses._WeightedLoss}, nn),
    ("nn.modules.utils", _SIZES, None),
    *[(f"optim.{name}", {}, optim) for name in ("sgd", "adam", "adamw", "rmsprop", "adagrad")],
]

# Names that real modules get, which stay out of their own files.
NAMES: dict[str, dict[str, Any]] = {
    "": {
        "autocast": autocast,
        "GradScaler": GradScaler,
        "inference_mode": wrappers.inference_mode,
        "svd": wrappers.svd,
        "set_default_device": lambda name: name and device(name),
        "get_default_device": device,
        **{name: getattr(nn.functional, name) for name in _ALSO_AT_THE_TOP.split()},
        **dict.fromkeys(["set_float32_matmul_precision", "use_deterministic_algorithms"], nothing),
        **dict.fromkeys(["set_num_interop_threads", "set_flush_denormal"], nothing),
        **{name: name for name in ("channels_last", "contiguous_format", "preserve_format")},
        **{name: LeftOut(name, BFLOAT) for name in ("bfloat16", "BFloat16Tensor")},
        **{
            name: LeftOut(name, SPARSE)
            for name in ("sparse_coo_tensor", "sparse_csr_tensor", "spmm")
        },
        **{
            name: LeftOut(name, COMPLEX)
            for name in (
                "complex",
                "complex64",
                "complex128",
                "cfloat",
                "polar",
                "view_as_complex",
                "stft",
            )
        },
    },
    ".optim.optimizer": {"required": object()},  # The default of a setting that has none.
    ".nn": {"DataParallel": wrappers.DataParallel, "SyncBatchNorm": LeftOut("SyncBatchNorm", GPU)},
    ".optim": {"SparseAdam": LeftOut("SparseAdam", "gradients are dense: use Adam")},
    ".autograd": {
        "Variable": wrappers.Variable,
        **{
            name: getattr(grad_mode, name)
            for name in ("no_grad", "enable_grad", "set_grad_enabled")
        },
    },
    ".utils.data": {"DistributedSampler": LeftOut("DistributedSampler", PROCESSES)},
}


def add_paths(package: str) -> None:
    """Let `import` find each path, in the way that `os` lets it find `os.path`."""
    for path, names, otherwise in PATHS:
        spec = ModuleSpec(f"{package}.{path}", None, is_package=True)
        module = sys.modules[spec.name] = module_from_spec(spec)
        vars(module).update(names)
        if otherwise is not None:
            rest = LeftOut(path, otherwise) if isinstance(otherwise, str) else otherwise
            vars(module)["__getattr__"] = partial(_other_name, rest)
        parent, _, name = module.__name__.rpartition(".")
        setattr(import_module(parent), name, module)
    for path, names in NAMES.items():
        vars(import_module(package + path)).update(names)


def _other_name(source: Any, name: str) -> Any:
    if name.startswith("__"):  # Or the module would claim another's file.
        raise AttributeError(name)
    return getattr(source, name)
