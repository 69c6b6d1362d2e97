"""Matching users' text to names and state labels, and saying so when it does not match."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable
from decimal import Decimal, InvalidOperation
from itertools import islice

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from tensorbn.errors import EvidenceError
from tensorbn.model.intervals import OUTSIDE, Intervals, as_number, bounds_of, edge_text

GAP = -1
"""The code of a cell that is not observed."""

GAPS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "?", "*"})
"""Texts that mean "not observed" in a file, in any case, unless the variable has such a state.

"None" and "-" are not among them: they are as likely to be a finding.
"""


_GUARD = re.compile(r"^'\s*(?=[=+@-])")
"""What keeps a spreadsheet from running a CSV cell as a formula. It is not part of a label."""


def fold(text: str) -> str:
    """Text without its case and outer spaces, and with one spelling for each accent."""
    return plain(text.casefold())


def plain(text: str) -> str:
    """Text without outer spaces or a spreadsheet's guard, and with one spelling for each accent."""
    return unicodedata.normalize("NFC", _GUARD.sub("", text.strip()))


def _number(text: str) -> Decimal | None:
    try:
        value = Decimal(text)
    except InvalidOperation:
        return None
    return value if value.is_finite() and "_" not in text else None


def grouped(texts: Iterable[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[int]]:
    """The positions of the texts, by their key. Those whose key is None are left out."""
    groups: dict[Hashable, list[int]] = {}
    for position, text in enumerate(texts):
        groups.setdefault(key(text), []).append(position)
    groups.pop(None, None)
    return groups


def listing(texts: Collection[str], most: int = 12) -> str:
    shown = ", ".join(f'"{text}"' for text in islice(texts, most))
    return shown + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def suggestion(text: str, choices: Collection[str]) -> str:
    """' Did you mean "..."?', or nothing where no choice is close."""
    best = process.extractOne(
        text, list(choices), scorer=OSA.normalized_similarity, processor=fold, score_cutoff=0.6
    )
    return f' Did you mean "{best[0]}"?' if best else ""


def is_missing(cell: object) -> bool:
    """Whether a cell is None, NaN, or pandas' NA or NaT."""
    if isinstance(cell, float):
        return math.isnan(cell)
    return cell is None or (not isinstance(cell, str) and str(cell) in ("<NA>", "NaT", "nan"))


class NotAState(EvidenceError):
    """A cell is none of its variable's states."""


class Labels:
    """One variable's states, and the rule by which a cell finds one.

    A cell matches by its text, never by position: exactly, then without case and outer spaces,
    then as a number, so that 1.0 finds "1". Where the states are `Intervals`, a number finds the
    one that it lies in.
    """

    def __init__(self, states: tuple[str, ...]) -> None:
        self.states = states
        self.exact = {state: code for code, state in enumerate(states)}
        self.intervals = states if isinstance(states, Intervals) else None
        keys = (fold, bounds_of if self.intervals else _number)
        self._loose = [(key, grouped(states, key)) for key in keys]

    def code(self, cell: object, gaps: Collection[str] = ()) -> int:
        """The cell's state, or `GAP`. `gaps` are folded texts that mean a gap unless they match."""
        if not isinstance(cell, str) and is_missing(cell):
            return GAP
        text = str(cell)
        if (code := self.exact.get(text)) is not None:
            return code
        if self.intervals and not math.isnan(number := as_number(text)):
            return _interval_of(self.intervals, cell if isinstance(cell, np.floating) else number)
        for key, groups in self._loose:
            match groups.get(key(text), []):
                case [code]:
                    return code
                case [_, *_] as several:
                    options = listing([self.states[code] for code in several])
                    raise EvidenceError(f'"{text}" could mean any of {options}. Spell it exactly.')
        if not text.strip() or fold(text) in gaps:
            return GAP
        raise NotAState(
            f'"{text}" is {"neither a number, such as 1200.5, nor" if self.intervals else "not"} a '
            f"state.{suggestion(text, self.states)} The states are {listing(self.states)}."
        )


def _interval_of(intervals: Intervals, number: float | np.floating) -> int:
    if (code := int(intervals.codes(number))) == OUTSIDE:
        low, high = edge_text(intervals.edges[0]), edge_text(intervals.edges[-1])
        raise NotAState(
            f"{str(number).removesuffix('.0')} is outside all intervals, which run from {low} up "
            f"to, but without, {high}."
        )
    return code
