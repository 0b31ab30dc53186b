"""Run a benchmark with every library held to AVX2, since most laptops have no AVX-512.

    python tests/benchmarks/on_avx2.py race --draw 2

It needs NumPy 2.4 or newer, and holds only for the benchmark's own process.
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

os.environ.pop("OPENBLAS_L2_SIZE", None)  # It would slow NumPy down.
# From its usual cache, torch.compile would take code for wider vectors, and compute wrong losses.
inductor_cache = tempfile.TemporaryDirectory()
os.environ.update(
    TORCHINDUCTOR_CACHE_DIR=inductor_cache.name,
    NPY_ENABLE_CPU_FEATURES="X86_V3",
    OPENBLAS_CORETYPE="Haswell",
    ATEN_CPU_CAPABILITY="avx2",
    MKL_ENABLE_INSTRUCTIONS="AVX2",
    ONEDNN_MAX_CPU_ISA="AVX2",
    # JAX's library of products, YNNPACK, would pass over the limit, so it is turned off.
    XLA_FLAGS="--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
)

from minigrad.compiler.cpu import machine  # noqa: E402

avx2 = machine.Target.described(machine.host().triple, "x86-64-v3", "+avx,+avx2,+fma")
machine.host = lambda: avx2
del sys.argv[0]
runpy.run_path(str(Path(__file__).with_name(f"{sys.argv[0]}.py")), run_name="__main__")
