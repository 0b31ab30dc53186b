"""The result of a check, as text for a terminal and as HTML for a notebook."""

from __future__ import annotations

import re
import textwrap
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import zip_longest
from pathlib import Path
from typing import Any

from .drawing import GREEN, RED, drawing
from .mistakes import Comparison, Mistake

PASSED, WRONG, TO_DO = "passed", "wrong", "to do"
WIDTH = 80


@dataclass(frozen=True, repr=False)
class Result:
    """What came of one check. Print it, or leave it as the last line of a notebook's cell.

    `status` is "passed", "wrong" or "to do", and the result is true only if it passed. A wrong one
    has a `mistake`, with the `lines` of the failing program and the likely `cause`.
    """

    name: str
    title: str
    status: str
    remark: str = ""
    mistake: Mistake | None = None

    def __bool__(self) -> bool:
        return self.status == PASSED

    @property
    def drawing(self) -> str | None:
        """The failing program as SVG, with the student's answers beside the right ones."""
        return drawing(self.mistake.boxes) if self.mistake and self.mistake.boxes else None

    def save_drawing(self, folder: Path) -> str:
        """Write any drawing into `mistakes` in the course's folder, and say where in a sentence."""
        if not (picture := self.drawing):
            return ""
        (file := folder / "mistakes" / f"{self.name}.svg").parent.mkdir(exist_ok=True)
        file.write_text(picture, "utf-8")
        return f"A drawing is in {file}. Open it in a browser.\n"

    def __repr__(self) -> str:
        parts = [
            _wrapped(text) if kind == "prose" else textwrap.indent(text, "    ")
            for kind, text in [("prose", f"{self._verdict} {self.remark}"), *self._details()]
            if text
        ]
        return "\n\n".join(parts)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        colour = {PASSED: GREEN, WRONG: RED}.get(self.status, "inherit")
        verdict = f'<b style="color: {colour}">{escape(self._verdict)}</b>'
        parts = [f"<p>{verdict} {_as_html(self.remark)}</p>"]
        for kind, text in self._details():
            if kind == "prose":
                parts.append(f"<p>{_as_html(text)}</p>")
            elif kind == "code":
                parts.append(f'<pre style="margin: 0.5em 2em">{escape(text)}</pre>')
            else:
                picture = b64encode(str(self.drawing).encode()).decode()
                source = f"data:image/svg+xml;base64,{picture}"
                parts.append(f'<p><img src="{source}" alt="{escape(text)}"></p>')
        return {"text/html": "\n".join(parts), "text/plain": repr(self)}

    @property
    def _verdict(self) -> str:
        return f"{self.title}: {'not right yet' if self.status == WRONG else self.status}."

    def _details(self) -> Iterator[tuple[str, str]]:
        """Each paragraph, with its kind: prose, code, or the table that the drawing can replace."""
        if not (mistake := self.mistake):
            return
        if mistake.lines:
            which = "The smallest program that goes wrong" if mistake.ops else "This goes wrong"
            yield from [("prose", f"{which}:"), ("code", "\n".join(mistake.lines))]
        if mistake.boxes:
            yield "table", _table(mistake.comparisons)
        if mistake.error:
            yield from [("prose", "It ends in an error:"), ("code", mistake.error)]
        if mistake.printed:
            yield from [("prose", "Your code printed:"), ("code", mistake.printed)]
        if mistake.cause:
            yield "prose", f"Likely cause: {mistake.cause}"


def _wrapped(prose: str) -> str:
    """The prose in lines, which never break inside a piece of code."""
    glued = re.sub(r"`[^`]+`", lambda code: code[0].replace(" ", "\0"), prose)
    return textwrap.fill(glued, WIDTH, break_on_hyphens=False).replace("\0", " ")


def _as_html(prose: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(prose))


def _table(comparisons: list[Comparison]) -> str:
    """The comparisons in columns. A cell that holds an array has several lines."""
    rows: list[tuple[str, ...]] = [("", "yours", "right", "")] if comparisons else []
    for question, yours, right, agrees in comparisons:
        cells = (question, yours, right, "" if agrees else "<- differs")
        rows += zip_longest(*map(str.splitlines, cells), fillvalue="")
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
