"""Columns of measurements in a table without a model, and the intervals that stand for them."""

import math
import numbers
import re
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tensorbn.advice import option, worded
from tensorbn.errors import EvidenceError, ModelError, UnknownVariable
from tensorbn.evidence.cuts import METHODS, cut_points
from tensorbn.evidence.measurements import numbers_of
from tensorbn.evidence.states import MOST_STATES, states_of
from tensorbn.model.intervals import Intervals, as_number
from tensorbn.model.labels import is_missing, listing, suggestion
from tensorbn.wording import counted

_MOST_CODES, MOST_LEVELS = 20, 10
"""Measurements have more distinct values: whole numbers than the first, others than the second."""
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
        states[name] = intervals or states_of(name, cells)
        if rule is not None and intervals is None:
            _warn_of_stray_text(name, states[name])
    if unasked:
        warnings.warn(
            f"Put {counted(len(unasked), 'column')} of measurements in bins: {listing(unasked)}. "
            f"To choose the bins, or to keep labels, pass {option('bins')}.",
            stacklevel=4,
        )
    return states


def _warn_of_stray_text(name: str, states: tuple[str, ...]) -> None:
    texts = [state for state in states if _is_label(state)] if len(states) > _MOST_CODES else []
    if 0 < len(texts) <= len(states) // 10:
        warnings.warn(
            f'Column "{name}" looks like measurements, but also holds {listing(texts, 3)}, so each '
            f"of its {len(states):,} values is a label. To have it binned, correct or empty those.",
            stacklevel=5,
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

    Categories are labels, and so are texts unless they spell numbers with fractions.
    """
    if isinstance(cells, pd.Categorical) or cells.dtype.kind not in "iufOU":
        return None
    if cells.dtype.kind in "iu" and len(cells) and not is_missing(lowest := cells.min()):
        if int(cells.max()) - int(lowest) < MOST_LEVELS:
            return None
    elif cells.dtype.kind in "OU" and any(map(_is_label, cells[:_MOST_CODES])):
        return None
    values, labels = _numbers(cells)
    if labels:
        return None
    filled = values[~np.isnan(values)]
    distinct = pd.unique(filled)
    if pd.api.types.infer_dtype(cells) == "string" and _are_whole(distinct):
        return None
    if is_id(name, distinct, len(filled)) or not are_measurements(distinct, len(filled)):
        return None
    return values


def are_measurements(distinct: np.ndarray, rows: float) -> bool:
    """Whether these are too many distinct numbers for codes. Fewer do if they seldom repeat."""
    may_be_codes = _are_whole(distinct) and 2 * len(distinct) <= rows
    return len(distinct) > (_MOST_CODES if may_be_codes else MOST_LEVELS)


def is_id(name: str, distinct: np.ndarray, rows: int) -> bool:
    """Whether whole numbers never repeat, under a name such as "id" or "PatientID"."""
    return len(distinct) == rows and _are_whole(distinct) and bool(_ID.fullmatch(name))


def measurements_in(name: str, cells: Any) -> np.ndarray:
    """Return the numbers of a column that is to be binned. Raise `EvidenceError` at a label."""
    values, labels = _numbers(cells)
    if labels:
        raise EvidenceError(
            f'Column "{name}" cannot be put in bins: "{labels[0]}" is not a number.'
        )
    return values


def _numbers(cells: Any) -> tuple[np.ndarray, list[object]]:
    """Each cell's number or NaN, and the first that is neither a number nor a gap, if any."""
    if cells.dtype.kind in "iuf":
        return numbers_of(cells), []
    texts = pd.array(np.asarray(cells, object), "string")
    values = numbers_of(texts)
    others = texts[np.isnan(values)].dropna().unique()
    return values, [text for text in others if text.strip()][:1]


def _is_label(cell: object) -> bool:
    return not is_missing(cell) and bool(str(cell).strip()) and math.isnan(as_number(str(cell)))


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all())
