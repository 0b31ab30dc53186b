"""`export`, with PyTorch's arguments."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, TypeAlias

from ..api import Tensor
from ..serialization import File
from ..trees import tree_leaves
from .probing import Axes, probed
from .program import ONNXProgram
from .running import Runner
from .steps import ExportError, Recording


class TrainingMode(enum.Enum):
    """The values of `export`'s argument `training`. A model is always exported in mode EVAL."""

    EVAL = 1


class OperatorExportTypes(enum.Enum):
    """The values of `export`'s argument `operator_export_type`: only ONNX's standard ops."""

    ONNX = 1


DynamicAxes: TypeAlias = Mapping[str, Mapping[int, str] | Sequence[int]]

OPSET, OLDEST_OPSET = 18, 12
# PyTorch's other arguments: those that change no result, and those that must stay as they are.
_HARMLESS = ("verbose", "do_constant_folding", "dynamo", "external_data", "optimize", "fallback")
_DEFAULTS: dict[str, Any] = {
    "export_params": [True],
    "training": [TrainingMode.EVAL, False, None],
    "operator_export_type": [OperatorExportTypes.ONNX],
    "keep_initializers_as_inputs": [False, None],
    "dynamic_shapes": [None],
}


def export(
    model: Callable[..., Any],
    args: Any,
    f: File | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: DynamicAxes | None = None,
    opset_version: int | None = None,
    **others: Any,
) -> ONNXProgram:
    """Write what `model(*args, **kwargs)` computes, in evaluation mode, to an ONNX file.

    Other languages and runtimes can then run the model. This needs the package `onnx`.

        minigrad.onnx.export(model, minigrad.zeros(1, 1, 28, 28), "digits.onnx")

    Args:
        model: A module, or a function of tensors.
        args: An example of its input: a tensor, or a tuple of arguments.
        f: The path or the open binary file to write. Without it, call `save(f)` on the result.
        kwargs: Any arguments that the model takes by name.
        input_names, output_names: What the file calls them. By default that is "input" and
            "output", with numbers where there are several.
        dynamic_axes: Which sizes may differ from the example's, as in `{"input": {0: "batch"}}`.
            Without it the first axis may, if the model allows that.
        opset_version: The version of ONNX's ops: 18 by default, and at least 12.
        others: PyTorch's other arguments. One that would change the result raises an error.
    """
    opset = opset_version or OPSET
    _check_options(opset, others)
    if find_spec("onnx") is None:
        raise ModuleNotFoundError("exporting needs the package onnx: pip install onnx")
    from .translations import TRANSLATIONS, translated

    call = args if isinstance(args, tuple) else (args,), dict(kwargs or {})
    count = len(tree_leaves(call, Tensor))
    if not count:
        raise TypeError("args must hold an example of the model's input, as a Tensor")
    names = _names("input", input_names, count)
    runner = Runner(model, call, names, TRANSLATIONS)
    runs, axes = _first_that_works(runner, _choices(dynamic_axes, names, runner.arrays))
    results = _names("output", output_names, len(runs[0].outputs))
    if len({*names, *results}) < len(names + results):
        raise ValueError(f"each input and output needs a name of its own, not {names + results}")
    if unknown := set(dynamic_axes or ()) - {*names, *results}:
        raise ValueError(f"dynamic_axes names {unknown.pop()!r}, not one of {names + results}")
    ends = _described(runs, axes, names + results, dynamic_axes or {})
    program = ONNXProgram(translated(runs[0], ends[:count], ends[count:], opset))
    if f is not None:
        program.save(f)
    return program


def _check_options(opset: int, others: dict[str, Any]) -> None:
    if opset < OLDEST_OPSET:
        raise ValueError(f"opset_version must be {OLDEST_OPSET} or more, not {opset}")
    for name, value in others.items():
        if name not in _HARMLESS and value not in _DEFAULTS.get(name, []):
            advice = ": use dynamic_axes" if name == "dynamic_shapes" else ""
            raise TypeError(f"export does not take {name}={value!r}{advice}")


def _names(kind: str, given: Sequence[str] | None, count: int) -> list[str]:
    names = list(given or ())
    if isinstance(given, str) or len(names) > count:
        raise ValueError(f"{kind}_names must be a list of at most {count} names, not {given!r}")
    return names + [f"{kind}_{i}" if count > 1 else kind for i in range(len(names), count)]


def _choices(declared: DynamicAxes | None, names: list[str], arrays: list[Any]) -> list[Axes]:
    """The sets of dynamic axes to try in turn, starting with the one that leaves most free."""
    if declared is None:
        batch = [i for i, x in enumerate(arrays) if x.size and x.shape[:1] == arrays[0].shape[:1]]
        return [{"batch": [(i, 0) for i in batch]}, {}] if batch and arrays[0].ndim else [{}]
    apart: Axes = {}
    together: Axes = {}  # Axes without names may have to agree, where the example's do.
    for number, (name, array) in enumerate(zip(names, arrays)):
        for axis in (axes := declared.get(name, ())):
            if not -array.ndim <= axis < array.ndim:
                raise ValueError(f"{name!r} has shape {array.shape}, and so no axis {axis}")
            label, place = axes[axis] if isinstance(axes, Mapping) else "", axis % array.ndim
            apart.setdefault(label or f"{name}_{place}", []).append((number, place))
            shared = label or f"axis_{place}_{array.shape[place]}"
            together.setdefault(shared, []).append((number, place))
    return [apart, together] if len(together) < len(apart) else [apart]


def _first_that_works(runner: Runner, choices: list[Axes]) -> tuple[list[Recording], Axes]:
    for axes in choices[:-1]:
        try:
            return probed(runner, axes), axes
        except ExportError:
            continue
    return probed(runner, choices[-1]), choices[-1]


def _described(
    runs: list[Recording], axes: Axes, names: list[str], declared: DynamicAxes
) -> list[Any]:
    """The name, dtype and shape of each input and output. A size that varies has a name."""
    words = {
        tuple(run.inputs[number].shape[axis] for run in runs): word
        for word, ((number, axis), *_) in axes.items()
    }
    described = []
    for name, *steps in zip(names, *[run.inputs + run.outputs for run in runs]):
        own = given if isinstance(given := declared.get(name), Mapping) else {}
        shape = [
            own.get(axis) or words.get(sizes, f"{name}_{axis}") if len(set(sizes)) > 1 else sizes[0]
            for axis, sizes in enumerate(zip(*[step.shape for step in steps]))
        ]
        described.append((name, steps[0].dtype, shape))
    return described
