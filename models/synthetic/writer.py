"""A simulated writer, who chooses a text and lays its glyphs out along a line.

Lengths are in heights of a digit. The tops of the digits are near y = 0, and their feet near 1.
"""

import math
from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from ..reading.networks import OTHER
from .glyphs import LETTERS, LOOKALIKES, SYMBOLS, Glyph, Glyphs, from_strokes, joined
from .unipen import Stroke

# How often a writer's digits come from each source, for three kinds of writer.
PEN = {"unipen": 0.31, "pendigits": 0.15, "styles": 0.18, "cursive": 0.36}
HANDS = [PEN, {"mnist": 1.0}, {"type": 1.0}]
HAND_SHARES = [0.81, 0.14, 0.05]

# Each # is a digit. The other letters stand for what `Writer._other` makes.
PATTERNS = {
    "#": 20, "##": 6, "###": 6, "####": 9, "#####": 9, "######": 4, "########": 2,
    "#.###": 4, "##.###": 5, "###.###": 2, "#.##": 2, "##.#": 1, ".##": 1, "#,#": 1, "##,##": 2,
    "#,###": 1, "#,###.##": 1, "-#": 0.5, "-##": 1, "-#.#": 0.5, "+##": 1, "#+#": 0.7, "##-##": 1,
    "###-####": 0.7, "##/##/##": 1.7, "##/##/####": 1.5, "#/##": 1.5, "#/#": 0.7, "##:##": 2,
    "#:##": 1, "(###) ###": 1.5, "(#)": 0.7, "(#+#)-#": 0.7, "##.##.##": 0.5, "## ###": 2,
    "# # #": 2, "# # # #": 1, "L": 7, "W": 3, "S": 2.5, "#L#": 0.7, "##L": 0.6, "L##": 0.7,
    "W ##": 1, "## W": 0.5, "#F": 1, "F": 0.4, "R": 0.8, "RRR": 0.6,
}  # fmt: skip
ENDINGS = {"": 30, ".": 5, "-": 2, ".-": 2.5, ",": 0.5, ",-": 0.3, "=": 1.5}
UNLIKE_DIGITS = [letter for letter in LETTERS if letter not in LOOKALIKES] + list(SYMBOLS)
SHORT_LETTERS = "acemnorsuvwxz"


class Mark(NamedTuple):
    """A glyph in its place, with the character that it is to be read as, if any."""

    character: str
    glyph: Glyph

    def moved(self, matrix: Stroke, shift: Stroke | tuple[float, float]) -> "Mark":
        return Mark(self.character, self.glyph._replace(points=self.glyph.points @ matrix + shift))


def extent(marks: Sequence[Mark]) -> tuple[Stroke, Stroke]:
    """The top left and bottom right corners of the box around the marks."""
    points = np.concatenate([mark.glyph.points for mark in marks])
    return points.min(axis=0), points.max(axis=0)


def middle_of(marks: Sequence[Mark]) -> Stroke:
    start, end = extent(marks)
    return (start + end) / 2


def choose(random: Random, shares: Mapping[str, float]) -> str:
    return random.choices(list(shares), list(shares.values()))[0]


class Writer:
    """One person's habits: the slant, width and spacing of their digits, and their steadiness."""

    def __init__(self, sources: dict[str, Glyphs], random: Random) -> None:
        self.sources, self.random = sources, random
        self.hand = random.choices(HANDS, HAND_SHARES)[0]
        self.unsteadiness = 0.2 if "type" in self.hand else random.uniform(0.4, 1.4)
        self.slant = random.choice([random.gauss(0, 0.1), random.gauss(0.2, 0.22)])
        self.width = math.exp(random.gauss(0.07, 0.22))
        tight, usual, wide = (-0.13, 0.1), (0.05, 0.35), (0.3, 0.9)
        self.gap = random.uniform(*random.choices([tight, usual, wide], [3.5, 5.5, 1])[0])
        self.joins = random.choices([0, 0.25, 0.9], [6, 2.5, 1.5])[0] if self.hand is PEN else 0
        self.zero_height = random.choice([1, 1, random.uniform(0.35, 1)])
        self.habits: dict[str, Glyph] = {}

    def text(self) -> str:
        random = self.random
        pattern = choose(random, PATTERNS)
        if pattern.count("#") > 2 and not set(pattern) - set("#.,"):
            pattern += choose(random, ENDINGS)
        digits = random.choices("0123456789", [3, 3, 2, 2, 2, 2, 2, 2, 2, 2], k=len(pattern))
        if len(pattern) > 2 and random.random() < 0.25:  # As Benford's law says.
            digits[0] = random.choice("112")
        if len(pattern) > 2 and random.random() < 0.2:  # A round number, or another run.
            start = random.randrange(1, len(pattern) - 1)
            digits[start:] = random.choice(["0", "0", "0", digits[0]]) * (len(pattern) - start)
        return "".join(digit if it == "#" else it for it, digit in zip(pattern, digits))

    def write(self, text: str) -> list[Mark]:
        random = self.random
        marks: list[Mark] = []
        x = 0.0
        for character in text:
            if character == " ":
                x += random.uniform(0.3, 1.8)
                continue
            group = self._marks_for(character)
            if not marks and character.isdigit() and len(text) > 2 and random.random() < 0.2:
                size = random.uniform(1, 1.35)  # A number often begins with a flourish.
                group = [group[0].moved(size * np.eye(2), (0, (1 - size) * random.random()))]
            (left, _), (right, _) = extent(group)
            gap = self.gap + random.gauss(0, 0.06)
            if not character.isdigit() or (marks and not marks[-1].character.isdigit()):
                gap = max(gap, random.uniform(-0.08 if character in ".,/" else 0.08, 0.3))
            elif marks and marks[-1].character in "2457" and gap < 0.1 and random.random() < 0.3:
                gap -= random.uniform(0.05, 0.2)  # It is tucked under or over that digit's bar.
            follows_one = bool(marks) and marks[-1].character == "1"
            if character.isdigit() and (right - left < 0.25 or follows_one):
                gap = max(gap, random.uniform(0.1, 0.3))  # A bare 1 would vanish in its neighbour.
            group = [mark.moved(np.eye(2), (x + gap - left, 0)) for mark in group]
            if marks and (marks[-1].character + character).isdigit():
                marks += self._ligature(marks[-1], group[0])
            marks += group
            x += gap + right - left
        if text.isdigit() and len(text) > 1 and random.random() < 0.02:
            marks = self._struck_out(marks)
        rise = random.gauss(0, 0.25 if random.random() < 0.08 else 0.04)
        return [self._leaning(mark, rise) for mark in marks]

    def _leaning(self, mark: Mark, rise: float) -> Mark:
        """Slanted, and tilted about its own middle, as in a sloping line that was made level."""
        middle = mark.glyph.points[:, 0].mean()
        return mark.moved(np.array([[1, rise], [-self.slant, 1]]), (0, -rise * middle))

    def _marks_for(self, character: str) -> list[Mark]:
        if character.isdigit():
            return [self._digit(character)]
        return self._other(character) if character.isalpha() else [self._sign(character)]

    def _digit(self, digit: str) -> Mark:
        random, unsteadiness = self.random, self.unsteadiness
        if digit not in self.habits or random.random() < 0.3:
            self.habits[digit] = self._glyph(choose(random, self.hand), digit)
        height = math.exp(random.gauss(0, 0.1 * unsteadiness))
        height *= self.zero_height if digit == "0" else 1
        if self.hand is PEN and random.random() < (0.15 if digit in "1679" else 0.05):
            height *= random.uniform(1, 1.4)
        top = (1 - height) * random.uniform(0.2, 1) + random.gauss(0, 0.05 * unsteadiness)
        glyph = self.habits[digit]
        if glyph.image is None and random.random() < 0.25:
            glyph = _hurried(glyph, random)
        if random.random() < 0.3 * self.joins:  # The pen is not lifted within the digit either.
            glyph = glyph._replace(ends=glyph.ends[-1:])
        mark = self._placed(digit, glyph, top, height, self.width / height**0.4)
        lean = random.uniform(0, 0.25) if digit == "1" and self.slant > 0.15 else 0
        return mark.moved(np.array([[1, 0], [-lean, 1]]), (0, 0))

    def _glyph(self, source: str, character: str) -> Glyph:
        glyphs = self.sources[source].get(character) or self.sources["type"].get(character)
        return self.random.choice(glyphs or self.sources["styles"]["#"])

    def _placed(
        self, character: str, glyph: Glyph, top: float, height: float, width: float = 1
    ) -> Mark:
        """With a little distortion of its own."""
        gauss, unsteadiness = self.random.gauss, self.unsteadiness
        if glyph.image is None:
            waves = np.array([gauss(0, 3) for _ in range(6)]).reshape(3, 2)
            bends = 0.055 * unsteadiness * np.sin(glyph.points @ waves[:2] + waves[2])
            glyph = glyph._replace(points=glyph.points + bends)
        width *= math.exp(gauss(0, 0.11 * unsteadiness))
        shape = [[width, gauss(0, 0.06 * unsteadiness)], [gauss(0, 0.07 * unsteadiness), 1]]
        return Mark(character, glyph).moved(height * np.array(shape), (0, top))

    def _sign(self, sign: str) -> Mark:
        random, uniform = self.random, self.random.uniform
        if sign == ".":
            level = uniform(0.8, 1.05) if random.random() < 0.85 else uniform(0.5, 0.8)
            return Mark(sign, joined([self._dot(level)]))
        if sign == ":":
            dots = [self._dot(uniform(0.15, 0.4)), self._dot(uniform(0.65, 0.95))]
            return Mark(sign, joined(dots))
        if sign in "-=":
            length, level = uniform(0.3, 0.8 if sign == "=" else 1.3), uniform(0.35, 0.85)
            dash = np.array([(0, level), (length, level + length * random.gauss(-0.04, 0.1))])
            if sign == "=":
                dash *= (uniform(0.4, 1), 1)
                return Mark(OTHER, joined([dash, dash - (-uniform(0, 0.15), uniform(0.2, 0.4))]))
            return Mark(sign, joined([dash]))
        source = "unipen" if sign in "()+" and random.random() < 0.6 else "styles"
        glyph = self._glyph(source, sign)
        if sign == ",":
            return self._placed(sign, glyph, uniform(0.75, 0.95), uniform(0.28, 0.55))
        height = uniform(0.5, 0.85) if sign == "+" else uniform(1.15, 1.6)
        width = uniform(1, 1.9) if sign == "/" else 1
        return self._placed(sign, glyph, (1 - height) / 2 + random.gauss(0, 0.06), height, width)

    def _dot(self, level: float) -> Stroke:
        gauss = self.random.gauss
        return np.array([(gauss(0, 0.03), level + gauss(0, 0.025)) for _ in range(3)])

    def _other(self, kind: str) -> list[Mark]:
        """What is no number: a Letter, Word, Scribble, Fraction or Rotated digit."""
        random = self.random
        if kind == "W":
            return self._word()
        if kind == "F":
            return self._fraction()
        if kind == "S":
            width = random.choice([1, 1, random.uniform(1, 2.5)])
            return [self._placed(OTHER, self._scribble(), 0, 1, width)]
        if kind == "R":
            glyph = self._glyph("unipen", random.choice("234579"))
            turn = random.choice([1, -1]) * np.array([[0, 1], [-1, 0]])
            turned = from_strokes(np.split(glyph.points @ turn, glyph.ends[:-1]))
            return [self._placed(OTHER, turned, 0, random.uniform(0.8, 1))]
        if random.random() < 0.15:
            shapes = self.sources["styles"]
            glyph = random.choice(shapes[random.choice([it for it in shapes if it.isalpha()])])
            return [self._placed(OTHER, glyph, 0, 1, 1.4)]
        return [self._placed(OTHER, self._letter(random.choice(UNLIKE_DIGITS)), 0, 1)]

    def _letter(self, letter: str) -> Glyph:
        return self._glyph("type" if "type" in self.hand else "unipen", letter)

    def _word(self) -> list[Mark]:
        random = self.random
        letters = random.choices(LETTERS[26:] if random.random() < 0.3 else LETTERS[:26], k=5)
        letters[random.randrange(2)] = random.choice(UNLIKE_DIGITS[:30])
        marks, x = [], 0.0
        for letter in letters[: random.randint(2, 5)]:
            height = random.uniform(0.55, 0.8) if letter in SHORT_LETTERS else 1
            top = 0.3 if letter in "gjpqy" else 1 - height
            marks.append(self._placed(OTHER, self._letter(letter), top, height))
            marks[-1] = marks[-1].moved(np.eye(2), (x, 0))
            x = extent(marks[-1:])[1][0] + random.uniform(-0.03, 0.2)
        return marks

    def _fraction(self) -> list[Mark]:
        """Small digits above and below a level or a slanted bar, all as one mark."""
        random, uniform = self.random, self.random.uniform
        size, level = uniform(0.4, 0.7), random.random() < 0.35
        apart = 0 if level else uniform(0.35, 0.7)
        above = self._glyph("unipen", random.choice("1113"))
        below = self._glyph("unipen", random.choice("2224"))
        drop = size + 0.2 if level else uniform(0.35, 0.7)
        bar = [(-0.15, size + 0.1), (0.5, size + 0.08)]
        bar = bar if level else [(apart + 0.15, 0), (apart - uniform(0.2, 0.5), drop + size)]
        strokes = [
            *np.split(size * above.points, above.ends[:-1]),
            np.array(bar),
            *np.split(size * below.points + (apart, drop), below.ends[:-1]),
        ]
        height = uniform(1, 1.4)
        return [self._placed(OTHER, from_strokes(strokes), (1 - height) / 2, height)]

    def _scribble(self) -> Glyph:
        """A pen that wanders, or several letters in a heap, as the parts of a drawing are."""
        random = self.random
        if random.random() < 0.4:
            count = random.randint(7, 16)
            path = np.array([(random.uniform(0, 1.3), random.random()) for _ in range(count)])
            return from_strokes([path])
        strokes = []
        for _ in range(random.randint(3, 5)):
            glyph = self._glyph("unipen", random.choice("OOOUCnVLAo0"))
            place = (random.uniform(0, 0.8), random.uniform(0, 0.5))
            points = glyph.points[:, :: random.choice([1, -1])] * random.uniform(0.3, 1) + place
            strokes += np.split(points, glyph.ends[:-1])
        return from_strokes(strokes)

    def _ligature(self, before: Mark, after: Mark) -> list[Mark]:
        """The trace of a pen that was not lifted between two digits. Zeros are joined most."""
        chance = self.joins * (1 if after.character == "0" else 0.3)
        if self.random.random() >= chance:
            return []
        start, end = before.glyph.points[-1], after.glyph.points[0]
        middle = (start + end) / 2 + (0, self.random.gauss(0.04, 0.06))
        return [Mark("", joined([np.array([start, middle, end])]))]

    def _struck_out(self, marks: list[Mark]) -> list[Mark]:
        uniform = self.random.uniform
        (left, _), (right, _) = extent(marks)
        strokes = [
            np.array([(left - uniform(0, 0.4), uniform(0.3, 0.7)), (right + uniform(0, 0.4), y)])
            for y in [uniform(0.3, 0.7) for _ in range(self.random.choice([1, 1, 2, 3]))]
        ]
        unread = [mark._replace(character=OTHER if mark.character else "") for mark in marks]
        return [*unread, Mark("", joined(strokes))]


def _hurried(glyph: Glyph, random: Random) -> Glyph:
    """With its corners rounded off, and its strokes ending a little early or late."""
    strokes = []
    for stroke in np.split(glyph.points, glyph.ends[:-1]):
        if len(stroke) > 8:
            stroke = stroke.copy()
            for _ in range(random.randint(1, 4)):
                stroke[1:-1] = (stroke[:-2] + stroke[1:-1] + stroke[2:]) / 3
            stroke[0] += random.uniform(-1, 2) * (stroke[0] - stroke[1])
            stroke[-1] += random.uniform(-1, 3) * (stroke[-1] - stroke[-2])
        strokes.append(stroke)
    return joined(strokes)
