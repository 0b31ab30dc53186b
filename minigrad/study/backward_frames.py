"""The frames of the replay page for the backward pass: what it shows at each step."""

import dataclasses
import functools
import itertools
import operator
from typing import Any

from ..nn import Parameter
from . import formats
from .named_graph import as_array, unrecorded
from .replay_state import Frame, ReplayState, prose_card, value_cards
from .scopes import Scope
from .stepping import MAX_INPUTS, DenseTotals, Share, Step, steps_of
from .strings import isolated

INTRODUCTION = prose_card(
    "How reverse mode works",
    order="A node runs once its gradient is complete: after every node that used it.",
    step="Its rule, a vector-Jacobian product (VJP), turns that gradient g into input gradients.",
    total="An input adds up the gradients from all of its uses.",
)


def backward_frames(state: ReplayState, gradient: Any) -> list[Frame]:
    """An opening frame, one for each step of the backward pass, and one with the results."""
    graph, root = state.graph, state.graph.root
    totals = DenseTotals(graph.start(gradient))
    start = as_array(totals[root.source])
    frames: list[Frame] = [
        {
            "title": f"Start at {root.shown()}",
            "subtitle": f"its gradient is {formats.inline(start)}",
            "cards": [INTRODUCTION],
            "active": state.box[root],
            "totals": state.show({root: start}),
        }
    ]
    steps = steps_of(graph, totals)
    for key, group in itertools.groupby(steps, lambda s: state.closed_call(s.name) or s):
        frames.append(_frame(state, list(group), key if isinstance(key, Scope) else None))
    leaves = {x: as_array(totals[x.source]) for x in graph.vertices if x.source in totals}
    last = {
        "title": "Done",
        "subtitle": "backward() adds each total to its leaf's .grad",
        "cards": value_cards(leaves),
        "targets": sorted({state.box[x] for x in leaves}),
        "totals": state.show(leaves),
    }
    return [*frames, last]


def _frame(state: ReplayState, steps: list[Step], call: Scope | None) -> Frame:
    """The frame for the step of one op, or for the steps of all ops in one closed `call`."""
    first, named = steps[0], state.named
    vertex = named[first.name]
    leaving = [
        (named[step.name], share)
        for step in steps
        for share in step.shares
        if call not in named[share.to].scopes
    ]
    shares = [_without_hidden_names(state, share) for _, share in leaving]
    title, subtitle, remarks = (
        first.formula,
        f"g = {formats.inline(first.gradient)}",
        first.remarks(),
    )
    if call is not None:
        made = state.made_by[call]
        title = state.call_title(call, made)
        remarks = [text for step in steps for text in step.hook_remarks()]
        remarks.append(state.call_remark(call, made))
        if len(results := state.graph.results_of(call, made)) > 1:
            arrived = [step for step in reversed(steps) if named[step.name] in results]
            each = [f"g of {isolated(x.name)} = {formats.inline(x.gradient)}" for x in arrived]
            subtitle = ", ".join(formats.abridged(each, 3))
    if len(steps) > 1:
        # A layer's inputs come before its parameters, of which there may be too many to list.
        shares = sorted(_merged(shares), key=lambda x: isinstance(named[x.to].tensor, Parameter))
    totals = {named[step.name]: step.gradient for step in steps}
    totals |= {named[share.to]: share.total for share in shares}
    return {
        "title": title,
        "subtitle": subtitle,
        "remarks": remarks,
        "cards": _cards(shares),
        "active": state.box[vertex],
        "targets": [state.box[named[share.to]] for share in shares],
        "edges": state.edges([(named[share.to], user) for user, share in leaving]),
        "totals": state.show(totals),
        "waiting": [(state.box[named[s.to]], s.to, s.awaited > 0) for s in shares],
        "gradients": [
            (share.to, formats.number(formats.rms(share.gradient), 3))
            for share in shares
            if named[share.to].named or named[share.to].node is None or share.uses > 2
        ],
    }


def _without_hidden_names(state: ReplayState, share: Share) -> Share:
    aliases = {key: x for key, x in share.aliases.items() if state.is_drawn(state.named[x])}
    return dataclasses.replace(share, aliases=aliases)


def _merged(shares: list[Share]) -> list[Share]:
    """One gradient for each input of a call: the sum over the ops that used that input."""
    by_input: dict[str, list[Share]] = {}
    for share in shares:
        by_input.setdefault(share.to, []).append(share)
    return [
        dataclasses.replace(
            parts[-1],
            rule="",
            helpers=[],
            gradient=unrecorded(functools.reduce, operator.add, [part.gradient for part in parts]),
            before=parts[0].before,
            summed_uses=len(parts),
        )
        for parts in by_input.values()
    ]


def _brief(share: Share, rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The rows, without a second copy of a matrix: a first gradient is also the total."""
    if share.before is not None or len(formats.lines(share.total)) == 1:
        return rows
    *others, (label, total) = rows
    return [*others, (label, total.replace(formats.inline(share.total), "the same"))]


def _cards(shares: list[Share]) -> list[Frame]:
    """A card for each input gradient, and one with the source of the rules' helper functions."""
    cards: list[Frame] = [
        {
            "title": share.heading,
            "to": share.to,
            "note": share.place,
            "rows": _brief(share, share.rows()),
        }
        if share.rule
        else {"title": share.heading, "to": share.to, "rows": _brief(share, share.outcome())}
        for share in shares[:MAX_INPUTS]
    ]
    if len(shares) > MAX_INPUTS:
        cards.append({"title": f"and to {len(shares) - MAX_INPUTS:,} more"})
    if helpers := dict.fromkeys(text for share in shares for text in share.helpers):
        cards.append({"title": "The rule calls", "code": "\n\n".join(helpers)})
    return cards
