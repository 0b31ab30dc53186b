"""Step five: cutting apart digits that touch, where the parts read better than the whole."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .framing import resize
from .judge import Verdict, judge
from .marks import Mark
from .windows import greatest

Cut = NDArray[np.int64]  # a column for each row

ROWS = 32  # cuts are looked for with the mark this many pixels high
SPACING = 3  # of those pixels, between two cuts
LONGEST = 20  # times its height. A longer mark is no number.
RIVALS = 4  # readings that are followed from each cut


class Row(NamedTuple):
    """One way to read a mark, from its left end up to some cut."""

    score: float
    parts: list[tuple[Mark, Verdict]]

    @property
    def digits(self) -> tuple[int, ...]:
        return tuple(verdict.digit for _, verdict in self.parts)


def split(mark: Mark, verdict: Verdict, alone: bool) -> list[tuple[Mark, Verdict]]:
    """The mark as the likeliest row of digits, or as it is."""
    aspect = mark.width / mark.height
    # The only mark in a picture is an odd digit more often than it is two.
    needed = np.interp(aspect, [0.6, 0.9, 1.5], [0.99, 0.9, 0.7] if alone else [0.9, 0.3, 0.1])
    several = verdict.several > needed or (aspect > 2 and verdict.sure < 0.5)
    if not several or mark.height < 8 or aspect > LONGEST:
        return [(mark, verdict)]
    rows = [row for row in _rows(mark) if len(row.parts) > 1]
    if not rows:
        return [(mark, verdict)]
    best = rows[0]
    for_each_cut = best.score ** (1 / (len(best.parts) - 1))
    # Letters and zigzags fall apart into pieces that read as 1s and 7s.
    strokes_only = np.mean(np.isin(best.digits, (1, 7))) > 0.5
    whole = verdict.sure + verdict.other * (1 if strokes_only else 0.3)
    if for_each_cut < max(0.7 * whole, 0.02):
        return [(mark, verdict)]
    # Each part may read well and the cuts still be wrong, if other cuts give other digits.
    rivals = sum(row.score for row in rows if len(row.parts) != len(best.parts))
    certainty = best.score / (best.score + rivals) * for_each_cut / (for_each_cut + 0.5 * whole)
    return [(replace(part, certainty=certainty), reading) for part, reading in best.parts]


def _rows(mark: Mark) -> list[Row]:
    """The best readings that reach the right end, no two of them with the same digits."""
    cuts = _cuts(mark)
    parts = dict(_parts(mark, cuts))
    reaching: dict[int, list[Row]] = defaultdict(list, {0: [Row(1, [])]})
    for ((start, end), part), verdict in zip(parts.items(), judge(list(parts.values()))):
        score = verdict.sure * min(1, 1.4 * part.height / mark.height)
        if end < len(cuts) - 1:
            # Any sliver reads as a 1, so each cut has a price, and more so through much ink.
            crossed = np.count_nonzero(mark.ink[np.arange(mark.height), cuts[end]] > 0.5)
            score *= 0.7 * math.exp(-0.12 * crossed / mark.pen)
        longer = [Row(row.score * score, [*row.parts, (part, verdict)]) for row in reaching[start]]
        worst_first = sorted(reaching[end] + longer, key=lambda row: row.score)
        distinct = {row.digits: row for row in worst_first}.values()
        reaching[end] = sorted(distinct, key=lambda row: -row.score)[:RIVALS]
    return [row for row in reaching[len(cuts) - 1] if row.score > 0]


def _parts(mark: Mark, cuts: list[Cut]) -> Iterator[tuple[tuple[int, int], Mark]]:
    """What lies between any two cuts and has the size of a digit, from left to right."""
    columns, strokes = np.arange(mark.width), mark.ink > 0.5
    shared = round(0.4 * mark.pen)  # Where two strokes run together, both digits need the ink.
    for end in range(1, len(cuts)):
        for start in reversed(range(end)):
            if np.median(cuts[end] - cuts[start]) > 1.3 * mark.height:
                break
            left, right = cuts[start][:, None], cuts[end][:, None]
            own = strokes & (columns >= left) & (columns < right)
            if np.count_nonzero(own.any(axis=1)) > 0.45 * mark.height:
                yield (start, end), mark.part(greatest(own, shared, (1,)))


def _cuts(mark: Mark) -> list[Cut]:
    """Paths from top to bottom that cross little ink, with the mark's two ends."""
    width = max(2, round(ROWS * mark.width / mark.height))
    ink = resize(mark.ink > 0.5, (ROWS, width))
    (up, up_cost), (down, down_cost) = _paths(ink[ROWS // 2 :: -1]), _paths(ink[ROWS // 2 :])
    paths = np.concatenate([up[:0:-1], down])[np.arange(mark.height) * ROWS // mark.height]
    starts: list[int] = []
    for start in np.argsort(up_cost + down_cost, kind="stable").tolist():
        if 1 < start < width - 2 and all(abs(start - other) >= SPACING for other in starts):
            starts.append(start)
    inner = ((paths[:, sorted(starts)].T + 0.5) * mark.width / width).astype(int)
    return [np.zeros(mark.height, int), *inner, np.full(mark.height, mark.width)]


def _paths(ink: NDArray[np.floating]) -> tuple[NDArray[np.int64], NDArray[np.floating]]:
    """The cheapest path from each pixel of the first row to the last row, and what it costs."""
    columns, cost, moves = np.arange(ink.shape[1]), ink[-1], []
    for row in ink[-2::-1]:
        padded = np.pad(cost, 1, constant_values=np.inf)
        choices = np.stack([padded[:-2] + 0.12, cost, padded[2:] + 0.12])  # Straight is cheapest.
        moves.append(choices.argmin(axis=0) - 1)
        cost = row + choices.min(axis=0)
    path = [columns]
    for move in reversed(moves):
        path.append(path[-1] + move[path[-1]])
    return np.array(path), cost
