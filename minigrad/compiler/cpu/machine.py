"""From LLVM's assembly language to machine code for this processor."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from . import old_llvm


@dataclass(frozen=True)
class Target:
    """A kind of processor, in LLVM's terms, and its vector registers."""

    triple: str
    cpu: str
    features: str
    vector_bytes: int
    vectors: int  # How many vector registers there are.

    def lanes(self, dtype: np.dtype[Any]) -> int:
        """How many elements of `dtype` a vector holds."""
        return max(self.vector_bytes // dtype.itemsize, 4)

    @staticmethod
    def described(triple: str, cpu: str, features: str) -> Target:
        """The target that has these features, such as "+avx,+fma"."""
        has = features.split(",")
        if "+avx512f" in has:
            return Target(triple, cpu, features, 64, 32)
        width, count = (32 if "+avx" in has else 16), (16 if triple.startswith("x86") else 32)
        return Target(triple, cpu, features, width, count)


@cache
def host() -> Target:
    """The processor that this process runs on."""
    features = llvm.get_host_cpu_features().flatten()
    return Target.described(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def code_generator(target: Target) -> Any:
    """LLVM's target machine for `target`."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, jit=True
    )


# Making one takes as long as a small kernel does. An engine needs its own, since it frees that.
_shared_generator = cache(code_generator)


def machine_code(text: str, target: Target, readable: bool = False) -> Any:
    """The bytes of an object file or, if `readable`, the processor's assembly language."""
    generator = _shared_generator(target)
    text = old_llvm.respelled(text) if old_llvm.IN_USE else text
    context = old_llvm.create_context() if old_llvm.IN_USE else llvm.create_context()
    # Closed here and in this order. The garbage collector might free the context first, and crash.
    with context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(generator.target_data)
        module.verify()
        _optimise(module, generator)
        return generator.emit_assembly(module) if readable else generator.emit_object(module)


def _optimise(module: Any, generator: Any) -> None:
    """Run a few cheap passes, which are enough for loops that are already tiled and vectorised."""
    if old_llvm.IN_USE:
        return old_llvm.optimise(module)
    builder = llvm.create_pass_builder(generator, llvm.create_pipeline_tuning_options(1))
    passes = llvm.create_new_module_pass_manager()
    if hasattr(passes, "add_sroa_pass"):
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_dead_code_elimination_pass()
    else:  # Debian 13's llvmlite has that pass only as a part of a whole pipeline.
        passes = builder.getModulePassManager()
    passes.run(module, builder)


# Sets or clears the bit that makes an x86 core round denormal results to zero, and returns it
# as it was. Other processors take no longer over denormals than over other numbers.
_SWAP_FLUSHING = """
%at = alloca i32
call void @llvm.x86.sse.stmxcsr(ptr %at)
%before = load i32, ptr %at
%others = and i32 %before, -32769
%mine = and i32 %bits, 32768
%after = or i32 %others, %mine
store i32 %after, ptr %at
call void @llvm.x86.sse.ldmxcsr(ptr %at)
ret i32 %before"""


def module_of(bodies: list[str], target: Target) -> str:
    """A module with a function for each kernel: `kernel0`, `kernel1` and so on."""
    swap = _SWAP_FLUSHING if target.triple.startswith("x86") else "ret i32 0"
    functions = {"internal i32 @swap_flushing(i32 %bits)": swap}
    arguments = "ptr %addresses, ptr %slots, i64 %part, i64 %piece, i64 %pieces"
    for i, body in enumerate(bodies):
        functions[f"void @kernel{i}({arguments})"] = body
    return "\n".join(f"define {head} nounwind {{\n{body}\n}}" for head, body in functions.items())
