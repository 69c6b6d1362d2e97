"""The labels of a column that is learned from, unless its cells are not fit to be labels."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.advice import worded
from tensorbn.errors import EvidenceError
from tensorbn.evidence.states import states_of
from tensorbn.model.intervals import as_number
from tensorbn.model.labels import GAPS, fold, grouped, listing

MOST_CODES, MOST_LEVELS = 20, 10
"""Measurements have more distinct values: whole numbers than the first, others than the second."""
LEADING_ZERO = r"\s*0\d+\s*"
"""As in a postcode, which is a label."""
_GENOTYPE = re.compile(r"(?:([a-z])\1)+")
_TIME = re.compile(
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?([-/.])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d)([ T/].*)?"
    r"|\d{4}(-0[1-9]|-1[0-2]|Q[1-4])|(-?\d+ days?,? \+?)?\d+:\d\d:\d\d\S*"
)
"""A date, a month, a quarter, a duration or a time of day, as Python and spreadsheets write it."""


def labels_in(name: str, cells: Any, *, asked_for: bool) -> tuple[str, ...]:
    """Return the states of a pandas array that is not binned.

    Raise `EvidenceError` if a label comes in two letter cases. Unless labels were `asked_for` or
    are ordered categories, also if the cells are times, or measurements with some stray text.
    """
    states, declared = states_of(name, cells), isinstance(cells, pd.Categorical)
    if not declared:
        _check_one_case(name, states)
    if len(states) > MOST_LEVELS and not (asked_for or (declared and cells.ordered)):
        _check_no_measurements(name, states, len(cells))
    return states


def are_measurements(distinct: np.ndarray, rows: float) -> bool:
    """Whether these are too many distinct numbers for codes. Fewer do if they seldom repeat."""
    may_be_codes = are_whole(distinct) and 2 * len(distinct) <= rows
    return len(distinct) > (MOST_CODES if may_be_codes else MOST_LEVELS)


def are_whole(values: np.ndarray) -> bool:
    """Whether no number has a fraction."""
    return bool((values == np.round(values)).all())


def is_gap_text(text: str) -> bool:
    """Whether a text is blank, or a word for a gap such as "?" or "NA"."""
    return not text.strip() or fold(text) in GAPS


def _check_one_case(name: str, states: tuple[str, ...]) -> None:
    for folded, (first, *others) in grouped(states, fold).items():
        if others and not _GENOTYPE.fullmatch(str(folded)):
            raise EvidenceError(
                f'Column "{name}" has both "{states[first]}" and "{states[others[0]]}". If they '
                "are one state, spell them alike, as with .str.lower(). Otherwise make the column "
                'categorical, as with .astype("category").'
            )


def _check_no_measurements(name: str, states: tuple[str, ...], rows: int) -> None:
    keep = "To keep each value as a label, pass " + worded(
        f'bins={{"{name}": False}}.', f'--bins "{name}=none".'
    )
    filled = [state for state in states if not is_gap_text(state)]
    times = [state for state in filled if _TIME.fullmatch(state)]
    if 2 * len(times) > len(filled) and are_measurements(np.arange(len(times)), rows):
        raise EvidenceError(
            f'Column "{name}" holds {len(times):,} dates or times, such as "{times[0]}". As labels '
            f"they would match no later one. {worded('Drop it', 'Leave it out with --ignore')}, or "
            f"turn it into what matters, such as the weekday or a number of days. {keep}"
        )
    texts = [state for state in filled if math.isnan(as_number(state))]
    numbers = np.array([number for number in map(as_number, filled) if not math.isnan(number)])
    if (
        0 < len(texts) <= max(len(filled) // 10, 1)
        and are_measurements(numbers, rows)
        and not any(re.fullmatch(LEADING_ZERO, state) for state in filled)
    ):
        raise EvidenceError(
            f'Column "{name}" looks like measurements, but also holds {listing(texts, 3)}. '
            f"Correct or empty those cells. {keep}"
        )
