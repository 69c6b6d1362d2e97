"""Columns of measurements in a table without a model, and the intervals that stand for them."""

import math
import numbers
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tensorbn.advice import option, worded
from tensorbn.errors import EvidenceError, ModelError, UnknownVariable
from tensorbn.evidence.cuts import METHODS, cut_points
from tensorbn.evidence.label_columns import (
    LEADING_ZERO,
    MOST_CODES,
    MOST_LEVELS,
    are_measurements,
    are_whole,
    is_gap_text,
    labels_in,
)
from tensorbn.evidence.measurements import numbers_of
from tensorbn.evidence.states import MOST_STATES
from tensorbn.model.intervals import Intervals, as_number
from tensorbn.model.labels import is_missing, listing, suggestion
from tensorbn.wording import counted

_unasked: ContextVar[list[str] | None] = ContextVar("unasked", default=None)
"""The columns that the outermost `one_warning_of_bins` will name."""
_ID = re.compile(r"(?i:(.*[\W_])?(id|key)|index|row|unnamed: \d+)|.*[a-z](Id|ID)")


class Rule(NamedTuple):
    """How to put one column in bins."""

    method: str = "quantile"
    bins: int | None = None
    """By default their number follows the rows."""


def states_by_column(
    frame: pd.DataFrame,
    bins: Any = None,
    weights: np.ndarray | None = None,
    only: Iterable[str] | None = None,
) -> dict[str, tuple[str, ...]]:
    """Return each column's states: `Intervals` for measurements, and otherwise its labels.

    `bins` is a learner's argument. Where it leaves the choice open, a warning names the columns
    that were binned. `only` lists the columns that are wanted.
    """
    usual, named = rules_of(bins, frame.columns)
    states, unasked = {}, []
    for name, column in (frame if only is None else frame[list(only)]).items():
        cells, rule = column.array, named.get(name, usual)
        intervals = None
        if rule is not None and name in named:
            intervals = intervals_of(measurements_in(name, cells), rule, weights)
        elif rule is not None and (values := measurements_of(name, cells)) is not None:
            intervals = intervals_of(values, rule, weights)
            unasked += [name] * (bins is None or isinstance(bins, Mapping))
        states[name] = intervals or labels_in(name, cells, asked_for=rule is None)
    with one_warning_of_bins(depth=3) as binned:
        binned += unasked
    return states


@contextmanager
def one_warning_of_bins(how: str | None = None, depth: int = 1) -> Iterator[list[str]]:
    """Name all columns that the block bins unasked in one warning at its end, unless it raises.

    `how` says what to pass instead of `bins=`. The user's code is `depth` calls above the block.
    """
    if (names := _unasked.get()) is not None:
        yield names
        return
    token = _unasked.set(names := [])
    try:
        yield names
    finally:
        _unasked.reset(token)
    if names := list(dict.fromkeys(names)):
        warnings.warn(
            f"Put {counted(len(names), 'column')} of measurements in bins: {listing(names)}. "
            f"To choose the bins, or to keep labels, pass {how or option('bins')}.",
            stacklevel=3 + depth,
        )


def rules_of(
    bins: Any, names: Collection[str]
) -> tuple[Rule | Intervals | None, dict[str, Rule | Intervals | None]]:
    """Return the rule for measurements, and those for named columns. None keeps labels."""
    if not isinstance(bins, Mapping):
        return _rule(bins), {}
    for name in map(str, bins):
        if name not in names:
            raise UnknownVariable(
                f'{option("bins")} names "{name}", which is not a column.'
                f"{suggestion(name, names)} The columns are {listing(names)}."
            )
    return Rule(), {str(name): _rule(own) for name, own in bins.items()}


def _rule(given: Any) -> Rule | Intervals | None:
    match given:
        case None | True:
            return Rule()
        case False:
            return None
        case Intervals():
            return given
        case str() if given in METHODS:
            return Rule(given)
        case numbers.Integral() if 1 <= int(given) <= MOST_STATES:
            return Rule(bins=int(given))
        case [str() as method, numbers.Integral() as count] if method in METHODS:
            if 1 <= int(count) <= MOST_STATES:
                return Rule(method, int(count))
        case Iterable() if not isinstance(given, str) and str not in map(type, given):
            return Intervals(given)
    others = worded(
        '("uniform", 5), False for labels, or a dict of these by column', "uniform:5, or none"
    )
    raise ModelError(
        f"{option('bins')} takes a count from 1 to {MOST_STATES:,}, a list of edges, a method "
        f"({listing(METHODS)}), a pair such as {others}; got {given!r}."
    )


def intervals_of(
    values: np.ndarray, rule: Rule | Intervals, weights: np.ndarray | None
) -> Intervals:
    """Return the bins for these numbers. Learned ones are open at both ends."""
    if isinstance(rule, Intervals):
        return rule
    counts = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    if weights is None:
        distinct, mass = np.unique(values[counts], return_counts=True)
    else:
        distinct, which = np.unique(values[counts], return_inverse=True)
        mass = np.bincount(which, weights[counts])
    # Tables grow with a power of the bins, so they take one more only for four times the rows.
    count = rule.bins or min(max(round(math.log(max(mass.sum(), 1), 4)), 2), 8)
    return Intervals([-math.inf, *cut_points(distinct, mass, rule.method, count), math.inf])


def measurements_of(name: str, cells: Any) -> np.ndarray | None:
    """Return the numbers of a column of measurements, or None for one of labels, codes or ids.

    Categories are labels, and so are texts unless they spell numbers with fractions, or
    numbers and a word for a gap such as "?".
    """
    if isinstance(cells, pd.Categorical) or cells.dtype.kind not in "iufOU":
        return None
    if cells.dtype.kind in "iu":
        column = pd.Series(cells, copy=False)
        if is_missing(lowest := column.min()) or int(column.max()) - int(lowest) < MOST_LEVELS:
            return None
    elif cells.dtype.kind in "OU" and any(map(_is_label, cells[:MOST_CODES])):
        return None
    values, labels = _numbers(cells)
    if labels:
        return None
    filled = values[~np.isnan(values)]
    distinct = pd.unique(filled)
    is_text = cells.dtype.kind in "OU" and infer_dtype(np.asarray(cells, object)) == "string"
    if is_text and are_whole(distinct) and _are_codes(cells):
        return None
    if is_id(name, distinct, len(filled)) or not are_measurements(distinct, len(filled)):
        return None
    return values


def _are_codes(texts: Any) -> bool:
    """Whether whole numbers are text on purpose, and not only because of a "?" among them."""
    distinct = list(texts.dropna().unique())
    has_gap_word = any(text.strip() and is_gap_text(text) for text in distinct)
    return not has_gap_word or any(re.fullmatch(LEADING_ZERO, text) for text in distinct)


def is_id(name: str, distinct: np.ndarray, rows: int) -> bool:
    """Whether whole numbers never repeat, under a name such as "id" or "PatientID"."""
    return len(distinct) == rows and are_whole(distinct) and bool(_ID.fullmatch(name))


def measurements_in(name: str, cells: Any) -> np.ndarray:
    """Return the numbers of a column that is to be binned. Raise `EvidenceError` at a label."""
    values, labels = _numbers(cells)
    if labels:
        raise EvidenceError(
            f'Column "{name}" cannot be put in bins: "{labels[0]}" is not a number. '
            "Turn its cells into numbers, or empty those that have none."
        )
    return values


def _numbers(cells: Any) -> tuple[np.ndarray, list[object]]:
    """Each cell's number or NaN, and the first that is neither a number nor a gap, if any."""
    if cells.dtype.kind in "iuf":
        return numbers_of(cells), []
    texts = pd.array(np.asarray(cells, object), "string")
    values = numbers_of(texts)
    others = texts[np.isnan(values)].dropna().unique()
    return values, [text for text in others if not is_gap_text(text)][:1]


def _is_label(cell: object) -> bool:
    return not is_missing(cell) and not is_gap_text(str(cell)) and math.isnan(as_number(str(cell)))
