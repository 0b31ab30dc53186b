"""Users' names as display text: safe to show, in the right direction, and short enough."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

# Invisible, yet part of ordinary writing: joiners, direction marks, and the tags of flag emoji.
PART_OF_WRITING = re.compile("[\xa0\u061c\u200c-\u200f\u202f\U000e0020-\U000e007f]")
ISOLATE, END_ISOLATE = "\u2068", "\u2069"
ELLIPSIS = "..."


def printable(name: object) -> str:
    """A name with its control characters spelled out: XML forbids them, and terminals obey them."""
    return "".join(
        c if c.isprintable() or PART_OF_WRITING.match(c) else ascii(c)[1:-1] for c in str(name)
    )


def isolated(name: str) -> str:
    """Wrap a right-to-left name in Unicode's bidirectional isolates.

    Without them, two Arabic or Hebrew names would change places around the operator between them.
    """
    if name.isascii() or {"R", "AL", "AN"}.isdisjoint(map(unicodedata.bidirectional, name)):
        return name
    return ISOLATE + name + END_ISOLATE


def bracketed(name: str) -> str:
    """A name or a number as an operand: in brackets if, like `a + b` or `-2`, it needs them."""
    outside = re.sub(r"(?<=\w)(\[.*\]|\(.*\))|(?<=\d)e[-+]", "", name)
    return f"({name})" if re.search(r"[-+*/@%,= ]", outside) else name


def width(text: str) -> int:
    """How many columns the text takes in a font of fixed width."""
    return len(text) if text.isascii() else sum(map(_columns, text))


def _columns(letter: str) -> int:
    if unicodedata.category(letter) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(letter) in "WF" else 1


def is_broad(letter: str) -> bool:
    """Whether it takes room and belongs to a script of South Asia, which has no fixed width."""
    return "\u0900" <= letter <= "\u109f" and _columns(letter) > 0


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with #2, #3 and so on after those that repeat."""
    found: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for name in names:
        unique = name
        while unique in found:
            repeats[name] += 1
            unique = f"{name}#{repeats[name] + 1}"
        found[unique] = None
    return list(found)


def clip(text: str, max_length: int) -> str:
    """The text with "..." for its middle, if it is too long. Paths differ most at their ends."""
    if len(text) <= max_length:
        return text
    head = (max_length - len(ELLIPSIS)) // 3
    return text[:head] + ELLIPSIS + text[head + len(ELLIPSIS) - max_length :]


def shortened(names: Sequence[str], max_length: int) -> list[str]:
    """Clip each name, in such a way that names which differ stay different."""
    by_clipped: dict[str, set[str]] = {}
    for name in names:
        by_clipped.setdefault(clip(name, max_length), set()).add(name)
    short: dict[str, str] = {}
    for clipped, group in by_clipped.items():
        if len(group) > 1:
            short |= _clipped_apart(list(group), max_length)
        else:
            short[group.pop()] = clipped
    uses = Counter(short.values())
    return [short[name] if uses[short[name]] == 1 else name for name in names]


def _clipped_apart(names: list[str], max_length: int) -> dict[str, str]:
    """Shorten names that would clip alike, by clipping only the start and end that they share."""
    start = len(commonprefix(names))  # noqa: RUF071 (these are not paths)
    end = len(commonprefix([name[start:][::-1] for name in names]))  # noqa: RUF071
    head = clip(names[0][:start], max(max_length // 2, 2 * len(ELLIPSIS)))
    tail = clip(names[0][len(names[0]) - end :], max(max_length - len(head), 2 * len(ELLIPSIS)))
    return {name: head + name[start : len(name) - end] + tail for name in names}
