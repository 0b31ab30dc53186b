"""Watching the calls of an engine's rules, which tell how its backward pass went about its work."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from .programs import SPELLING
from .running import Names
from .values import as_array, same


class RuleCall:
    """One call of a rule, with copies of the gradients as they were at the time."""

    def __init__(self, op: str, g: Any, out: Any, inputs: tuple[Any, ...]) -> None:
        self.op, self.out, self.inputs = op, out, inputs
        self.g = as_array(g)
        self.raised = True  # Until it has ended.
        self.returned: Any = None
        self.gradients: list[Any] = []
        self._originals = [g]

    def ended(self, returned: Any) -> None:
        """Note what the rule returned."""
        self.raised, self.returned = False, returned
        if isinstance(returned, tuple | list):
            self.gradients = list(map(as_array, returned))
            self._originals += returned

    @property
    def was_overwritten(self) -> bool:
        """Whether any of its gradients has since been changed in place."""
        pairs = zip(self._originals, [self.g, *self.gradients])
        return any(copy is not None and not same(now, copy) for now, copy in pairs)


@contextmanager
def watching_rules(names: Names) -> Iterator[list[RuleCall]]:
    """A list to which each call of a rule is added, for as long as the block lasts."""
    calls: list[RuleCall] = []
    with ExitStack() as afterwards:
        for name in SPELLING:
            with suppress(KeyError, AttributeError):  # Such an engine is judged by its results.
                op, rule = names[name], names[name].rule
                op.rule = _watched(name, rule, calls)
                afterwards.callback(setattr, op, "rule", rule)
        yield calls


def _watched(op: str, rule: Any, calls: list[RuleCall]) -> Callable[..., Any] | None:
    def watched(*arguments: Any, **named: Any) -> Any:
        g, out, *_ = *arguments, None, None
        calls.append(call := RuleCall(op, g, out, arguments[2:]))
        call.ended(rule(*arguments, **named))
        return call.returned

    return watched if rule else None
