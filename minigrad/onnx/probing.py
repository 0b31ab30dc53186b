"""Tracing a model at its example's size, and at other sizes of each dynamic axis."""

import traceback
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations
from math import ceil, prod
from typing import Any, TypeAlias

import numpy as np

from .. import trees
from ..api import Tensor
from ..core.grad_mode import no_grad
from ..core.tensor import Storage, mode
from ..nn import Module
from ..stance import set_stance
from .callers import is_library
from .loops import LoopRecorder
from .sizes import Sizes, check_alike
from .steps import ExportError, Run, fixed_axis
from .tracing import Recorder
from .watching import Watch, lengths_in

Axes: TypeAlias = dict[str, list[tuple[int, int]]]  # For each name, which axes of which inputs.
LONGEST, MOST_ELEMENTS = 1000, 2**17  # An axis grows until it, or some array, is past its limit.
FEW = (1, 2, 3, 4, 7)  # The sizes to try first, since they cost next to nothing.
MOST_CALLS = 1000  # Or until a loop over it takes so many steps.
MOST_FOR_A_CUT = 2**28  # Elements that an array may come to, if it grows as the axis squared.


class Prober:
    def __init__(
        self, model: Callable[..., Any], call: Any, names: list[str], exportable: Container[Any]
    ) -> None:
        self.model, self.call, self.names, self.exportable = model, call, names, exportable
        self.arrays = [x.numpy(force=True) for x in trees.leaves(call) if isinstance(x, Tensor)]
        self.rolling, self.has_loops = True, False

    def trace(self, arrays: list[Any], watch: Watch | None = None) -> Run:
        recorder = LoopRecorder(self.exportable, watch)
        recorder.rolling = self.rolling
        given = [recorder.input(array, name) for array, name in zip(arrays, self.names)]
        inputs, tensors = [x.step for x in given], (Tensor._wrap(x, Storage()) for x in given)
        args, kwargs = trees.changed(
            self.call, lambda x: next(tensors) if isinstance(x, Tensor) else x
        )
        with no_grad(), set_stance("force_eager"), _traced(self.model, recorder):
            results = [x for x in trees.leaves(self.model(*args, **kwargs)) if x is not None]
            if not results or not all(isinstance(x, Tensor) for x in results):
                kinds = ", ".join(type(x).__name__ for x in results) or "None"
                raise ExportError(f"a model must return tensors to be exported, not {kinds}")
            self.has_loops |= any(step.depth for step in recorder.steps)
            return recorder.finished(inputs, [recorder.step_of(x._array) for x in results])

    def runs(self, axes: Axes) -> list[Run]:
        """The first is the example's, made to hold for every size of the axes."""
        try:
            self.rolling = True
            return Probes(self, axes).runs
        except ExportError:
            if not self.has_loops:
                raise
        self.rolling = False  # A carry that broadcasts is steady at some sizes only.
        return Probes(self, axes).runs


class Probes:
    """Runs at enough sizes of the axes to show what the model does at all of them."""

    def __init__(self, prober: Prober, axes: Axes) -> None:
        self.prober, self.axes, self.example = prober, axes, {}
        for name, places in axes.items():
            self.example[name], *others = {prober.arrays[i].shape[axis] for i, axis in places}
            if others or not self.example[name]:
                raise ValueError(f"the axes named {name!r} need one size, above 0, in the example")
        self.runs, self.sizes = [prober.trace(prober.arrays)], [self.example]
        self.failure: Exception | None = None
        small = {name: 2 + i for i, name in enumerate(axes)}
        base = small if len(axes) > 1 and self._probe(small) else self.example
        for name in axes:
            self._vary(name, base)
        for times in (2, 3, 5) if len(axes) > 1 else ():  # Only this tells a sum from a product.
            self._probe({name: times * n + i for i, (name, n) in enumerate(base.items())})
        if axes:
            self._pass_cuts(self._watch())
        Sizes(self.runs)

    def _arrays(self, sizes: dict[str, int]) -> list[Any]:
        arrays = list(self.prober.arrays)
        for name, size in sizes.items():
            for number, axis in self.axes[name]:
                arrays[number] = arrays[number].take(np.arange(size), axis, mode="wrap")
        return arrays

    def _probe(self, sizes: dict[str, int]) -> bool:
        """Add a run, unless the model fails."""
        try:
            self.runs.append(self.prober.trace(self._arrays(sizes)))
        except ExportError:
            raise
        except Exception as error:
            self.failure = error
            return False
        self.sizes.append(sizes)
        check_alike(self.runs[0], self.runs[-1])
        return True

    def _vary(self, name: str, base: dict[str, int]) -> None:
        """Try sizes of one axis, while the others stay at their `base`."""
        length = self.example[name]
        working = [n for n in FEW if n != length and self._probe(base | {name: n})]
        if len(working) < len(FEW) - 1 or _largest(self.runs[0]) < MOST_ELEMENTS:
            near = sorted({length + 1, length + 2, 2 * length, 3 * length} - set(FEW))
            working += [n for n in near if self._probe(base | {name: n})]
        if len(working) < 2:
            raise ExportError(
                f"cannot export to ONNX: the model fails at other sizes of the axis {name!r}, "
                f"so it cannot be one of the dynamic_axes. (Axes that must agree need the same "
                f"name.) It raises: {self.failure}"
            ) from self.failure
        size, calls = max(working), self.runs[0].calls + MOST_CALLS
        while size < LONGEST and _largest(last := self.runs[-1]) < MOST_ELEMENTS:
            size = 4 * size + 1
            if last.calls > calls or not self._probe(base | {name: size}):
                break

    def _watch(self) -> Watch:
        """Repeat the run in which the fewest lengths agree by chance, and flip each comparison."""
        lengths = lengths_in(self.runs)
        repeated = min(
            range(len(self.runs)),
            key=lambda i: (-len({each[i] for each in lengths}), _largest(self.runs[i])),
        )
        first = Watch(self.runs, repeated)
        self._watched(first, repeated)
        for flip in range(first.comparisons):
            self._watched(Watch(self.runs, repeated, flip), repeated)
        return first

    def _watched(self, watch: Watch, repeated: int) -> None:
        try:
            with watch.watching_len():
                self.prober.trace(self._arrays(self.sizes[repeated]), watch)
        except ExportError:
            raise
        except Exception as error:
            *_, (frame, line) = traceback.walk_tb(error.__traceback__)
            if watch.flipped_at and not watch.failure and not is_library(frame):
                return  # The model refuses such sizes, so there is no result to get wrong.
            if not watch.flipped_at and not watch.failure:
                cause = f"it uses a size in a way that cannot be followed ({error})"
                raise fixed_axis(cause, (frame.f_code.co_filename, line)) from error
        if watch.flipped_at or watch.failure:
            watch.refuse("")

    def _pass_cuts(self, watch: Watch) -> None:
        """Add a run on the far side of each cut that no run has reached."""
        tried = set()
        for number, lengths, line in watch.cuts:
            if lengths.max() > number + 1 or (key := (number, *lengths)) in tried:
                continue
            tried.add(key)
            nearest = int(lengths.argmax())
            growth = (number + 2) / max(lengths[nearest], 1)
            if not _largest(self.runs[nearest]) * growth**2 < MOST_FOR_A_CUT:
                raise fixed_axis(f"it cuts an axis at {number}, which is too far to check", line)
            sizes = self.sizes[nearest]
            self._probe(
                sizes | {name: ceil(sizes[name] * growth) for name in self._behind(lengths)}
            )

    def _behind(self, lengths: Any) -> set[str]:
        """The dynamic axes that some length follows, given what it was in each run."""
        pairs = combinations(zip(self.sizes, lengths), 2)
        changes = [[name for name in a if a[name] != b[name]] for (a, m), (b, n) in pairs if m != n]
        return {names[0] for names in changes if len(names) == 1}


def _largest(run: Run) -> int:
    return max(prod(step.shape) for step in run.steps)


@contextmanager
def _traced(model: Any, recorder: Recorder) -> Iterator[None]:
    """The model in evaluation mode, with stand-ins for its weights. Then it is as it was."""
    with ExitStack() as undo:
        undo.callback(setattr, mode, "trace", mode.trace)
        if isinstance(model, Module):
            held = [*model.named_parameters(), *model.named_buffers()]
            for module in model.modules():
                undo.callback(_restore, vars(module), dict(vars(module)))
                held += [(name, x) for name, x in vars(module).items() if isinstance(x, Tensor)]
            model.eval()
            for name, x in {id(x): (name, x) for name, x in reversed(held)}.values():
                undo.callback(setattr, x, "_array", x._array)
                x._array = recorder.kept(x._array, name)
        mode.trace = recorder
        yield


def _restore(attributes: dict[str, Any], before: dict[str, Any]) -> None:
    attributes.clear()
    attributes.update(before)
