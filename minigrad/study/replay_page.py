"""replay: the backward pass and forward mode as one web page, which needs nothing but a browser."""

from __future__ import annotations

import contextlib
import dataclasses
import html
import json
import re
from collections.abc import Mapping
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, overload

from ..api import Tensor
from . import formats, svg
from .backward_frames import backward_frames
from .boxes import fold
from .diagram import Diagram
from .diagram_builder import build_diagram, foldings_for
from .forward_frames import forward_frames
from .forward_stepping import seeds_of
from .named_graph import Graph, Vertex
from .placement import RANK_DIRECTIONS
from .replay_state import ReplayState
from .scopes import by_function

MAX_STEPS = 25_000
MAX_OPS_UNFOLDED = 30
# By default a page offers a forward pass for each leaf, until they add up to this many steps.
MAX_FORWARD_STEPS = 1_000
Tangents = Mapping[Tensor, Any]


class ReplayPage:
    """What `replay` returns without a path: a web page, which shows inline in a notebook.

    You do not make one yourself: `replay` does, from the page's `text` and the result's `name`.
    """

    def __init__(self, text: str, name: str) -> None:
        self._html, self._name = text, name

    def html(self) -> str:
        """The page, as the text of an HTML file."""
        return self._html

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the page to `path`, which ends in .html, and return that as a Path."""
        file = _html_path(path)
        file.write_text(self._html, "utf-8")
        return file

    def _repr_html_(self) -> str:
        """The page in an iframe, so that it shares no style, id or key press with the notebook."""
        return (
            f'<iframe sandbox="allow-scripts" title="Replay of {html.escape(self._name)}" '
            f'style="box-sizing: border-box; width: 100%; height: 600px; resize: vertical; '
            f'border: 1px solid #8884" srcdoc="{html.escape(self._html)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f'<replay of {self._name}: a trusted notebook shows it, or use .save("pass.html")>'


@overload
def replay(
    result: Tensor, path: None = None, gradient: Any = None, *,
    tangents: Tangents | None = None, depth: float | None = None, limit: int = 100,
) -> ReplayPage: ...  # fmt: skip


@overload
def replay(
    result: Tensor, path: str | PathLike[str], gradient: Any = None, *,
    tangents: Tangents | None = None, depth: float | None = None, limit: int = 100,
) -> Path: ...  # fmt: skip


def replay(
    result: Tensor,
    path: str | PathLike[str] | None = None,
    gradient: Any = None,
    *,
    tangents: Tangents | None = None,
    depth: float | None = None,
    limit: int = 100,
) -> ReplayPage | Path:
    """A web page that steps through `result.backward(gradient)`, and forward mode, on the graph.

    With a `path`, the page is written there and the path is returned. Otherwise it is a ReplayPage,
    which shows in a notebook. With `tangents`, such as `{w: 1.0}`, it opens in forward mode from
    those. `depth` and `limit` are as for `draw`, but a small graph has its modules open.
    A layer that is drawn as one box plays as one step. The page is one file, and works offline.

    >>> from minigrad import study
    >>> x = minigrad.tensor(3.0, requires_grad=True)
    >>> study.replay((x * x).sin(), "pass.html").name  # Open that file in a browser.
    'pass.html'
    """
    if path is not None:
        _html_path(path)
    graph = Graph(result)
    graph.require_values()
    if (ops := sum(x.node is not None for x in graph.vertices)) > MAX_STEPS:
        raise ValueError(f"a replay holds {MAX_STEPS:,} steps at most; this graph has {ops:,}")
    seeds = None if tangents is None else seeds_of(graph, tangents)
    # Forward mode, unlike backward, needs no gradient to start from if the result is an array.
    forward_only = seeds is not None and gradient is None and result.numel() != 1
    start = result.detach().new_ones(result.shape) if forward_only else gradient
    diagram = _diagram(graph, start, depth, limit)

    passes = []
    if seeds is not None:
        passes.append(_forward_pass(ReplayState(graph, diagram), seeds))
    if not forward_only:
        frames = backward_frames(ReplayState(graph, diagram), start)
        passes.append({"label": "Backward", "frames": frames})
    if seeds is None:
        leaves = [x for x in graph.vertices if isinstance(x.source, Tensor)]
        for leaf in leaves[: MAX_FORWARD_STEPS // max(ops, 1)]:
            # Skip a pass through a rule that has no forward mode. Passing `tangents` shows why.
            with contextlib.suppress(Exception):
                ones = seeds_of(graph, {leaf.source: 1})  # type: ignore[dict-item]
                passes.append(_forward_pass(ReplayState(graph, diagram), ones))
    page = ReplayPage(_page_html(graph, diagram, passes), graph.root.shown())
    return page if path is None else page.save(path)


def _html_path(path: str | PathLike[str]) -> Path:
    if (file := Path(path)).suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"a replay is saved as .html, not as {file.name!r}")
    return file


def _diagram(graph: Graph, gradient: Any, depth: float | None, limit: int) -> Diagram:
    foldings = foldings_for(graph, depth)
    if depth is None and len(fold(graph, by_function)) <= MAX_OPS_UNFOLDED:
        foldings.insert(0, by_function)
    # The page tells what a hook changes at that step, so the boxes need no row for it.
    gradients = dataclasses.replace(graph.gradients(gradient), before_hooks={})
    return build_diagram(graph, gradients, foldings, limit, all_names=True)


def _forward_pass(state: ReplayState, seeds: dict[Vertex, Tensor]) -> dict[str, Any]:
    names = ", ".join(formats.abridged([x.shown(short=True) for x in seeds], 3))
    frames = forward_frames(state, seeds)
    return {"label": f"Forward from {names}", "forward": True, "frames": frames}


def _page_html(graph: Graph, diagram: Diagram, passes: list[dict[str, Any]]) -> str:
    rows = [row for box in diagram.boxes for row in box.rows if row.of]
    data = {
        "name": graph.root.shown(),
        "passes": passes,
        "labels": [[(x, svg.fixed_width(x)) for x in (r.label, r.forward_label)] for r in rows],
    }
    package = files("minigrad.study")
    parts = {
        # The page chooses between the directions when it knows the size of the screen.
        "GRAPHS": "".join(svg.render(diagram, svg.placed(diagram, way)) for way in RANK_DIRECTIONS),
        "DATA": json.dumps(data).replace("<", "\\u003c"),  # So that no name can end the script.
        "STYLE": package.joinpath("replay.css").read_text("utf-8"),
        "SCRIPT": package.joinpath("replay.js").read_text("utf-8"),
    }
    template = package.joinpath("replay.html").read_text("utf-8")
    return re.sub(r"@([A-Z]+)@", lambda found: parts[found[1]], template)
