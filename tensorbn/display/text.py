"""Fitting text without a font at hand."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from rich.cells import cell_len, split_graphemes

SIZE, SMALL = 13, 11
"""Font sizes, in pixels."""

_EMS = {
    **dict.fromkeys("ijl'|", 0.24),
    **dict.fromkeys(" !,./:;I[\\]ft", 0.29),
    **dict.fromkeys("()-r{}", 0.35),
    **dict.fromkeys("%@MWmw…—ЖШЩЮЫФжшщюыф", 0.92),
}
"""Widths in Helvetica and its look-alikes, where they are far from the usual."""
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST = 400
"""More characters than any line of a picture has room for."""


def legal(text: str) -> str:
    """The text without what XML cannot hold."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


@lru_cache(4096)
def _ems(letter: str) -> float:
    letter = unicodedata.normalize("NFD", letter)[0]
    if (cells := cell_len(letter)) != 1:
        return cells * (0.66 if unicodedata.category(letter) == "So" else 0.5)
    if letter in _EMS:
        return _EMS[letter]
    if letter >= "\u0900":  # Indic scripts and symbols, which come from wider fonts.
        return 0.8
    return 0.72 if letter.isupper() else 0.56 if letter.isascii() else 0.6


def width(text: str, size: float = SIZE) -> float:
    """About how many pixels the text takes, with room for bold type."""
    return sum(map(_ems, legal(text))) * size * 1.06


def clip(text: str, most: float, size: float = SIZE) -> str:
    """The text, without its middle if it is too wide: long names tend to differ at their ends."""
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
    if width(text, size) <= most:
        return text
    letters = [text[start:stop] for start, stop, _ in split_graphemes(text)[0]]
    ends: tuple[list[str], list[str]] = [], []
    room = most - width("…", size)
    for turn in range(len(letters)):
        side = turn % 3 == 2
        letter = letters.pop(-side)
        if (room := room - width(letter, size)) < 0:
            break
        ends[side].append(letter)
    return "".join([*ends[0], "…", *reversed(ends[1])])


def wrap(words: Iterable[str], most: float, size: float = SIZE) -> list[str]:
    """Lines of whole words."""
    lines: list[str] = []
    for word in words:
        if lines and width(longer := f"{lines[-1]} {word}", size) <= most:
            lines[-1] = longer
        else:
            lines.append(clip(word, most, size))
    return lines


def percent(chance: float, decimals: int = 1) -> str:
    """Return a probability in percent, or as "6e-10" if too few of its digits would show.

    Only certainty reads as 100%.
    """
    least = 10.0 ** -(decimals + 2)
    if chance in (0, 1):
        return f"{chance:.0%}"
    if 0 < chance < least:
        digits, power = f"{chance:.1e}".split("e")
        return f"{digits.removesuffix('.0')}e{int(power)}"
    return f">{1 - least:.{decimals}%}" if 1 - least / 2 <= chance < 1 else f"{chance:.{decimals}%}"


def number(value: float) -> str:
    """Four digits, but every one before the point, and no rounding to a certain 1."""
    if value != value:
        return ""
    if 999.95 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return ">0.9999" if 0.99995 <= value < 1 - 1e-12 else f"{value + 0.0:.4g}"
