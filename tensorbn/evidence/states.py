"""The variables and states of a table that comes without a model."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any

import pandas as pd

from tensorbn.advice import option, worded
from tensorbn.errors import EvidenceError
from tensorbn.evidence.evidence import Likelihood
from tensorbn.evidence.lost_states import NOT_FROM_PANDAS
from tensorbn.evidence.tables import cells_of, columns_of, is_mixed, is_table
from tensorbn.model.intervals import bounds_of, recognized
from tensorbn.model.labels import Labels, is_missing, plain

MOST_STATES = 1000
"""A column with more distinct values is an id or a measurement, not a discrete variable."""

_WHOLE = re.compile(r"(-?\d{1,20})\.0+")


def as_frame(rows: Any) -> pd.DataFrame:
    """A table or a list of dicts under distinct text headers, with the cells that evidence sees."""
    is_pandas = isinstance(rows, pd.DataFrame)
    if isinstance(rows, list | tuple | Iterator):
        dicts = list(rows)
        for row, case in enumerate(dicts):
            if not isinstance(case, Mapping):
                raise EvidenceError(f"Row {row} is a {type(case).__name__}, not a dict.")
        rows = pd.DataFrame(dicts, dtype=object)
    if not is_table(rows) or isinstance(rows, pd.Series):
        raise EvidenceError(
            f"The rows cannot be a {type(rows).__name__}. Pass a pandas, Polars or Arrow table, "
            "or a list of dicts."
        )
    headers, columns, count = columns_of(rows)
    names = list(map(str, headers))
    if not names:
        raise EvidenceError("The table has no columns, and so no variables.")
    if len(set(names)) < len(names):
        [(twice, _)] = Counter(names).most_common(1)
        raise EvidenceError(f'Two columns are named "{twice}". Rename or drop one.')
    cells = {name: cells_of(column, 0, count) for name, column in zip(names, columns, strict=True)}
    frame = pd.DataFrame(cells, rows.index if isinstance(rows, pd.DataFrame) else None, copy=False)
    if not is_pandas or rows.attrs.get(NOT_FROM_PANDAS):
        frame.attrs[NOT_FROM_PANDAS] = True
    return frame


def states_of(name: str, cells: Any) -> tuple[str, ...]:
    """The labels that the cells of a pandas array match. A column of gaps has none.

    Categories keep their order, used or not. Otherwise numbers and intervals come first, by
    value, and then texts in alphabetical order. Outer spaces never tell two labels apart.
    """
    declared = isinstance(cells, pd.Categorical)
    distinct = cells.categories if declared else _distinct(name, cells)
    if len(distinct) > MOST_STATES:
        raise EvidenceError(
            f'Column "{name}" has {len(distinct):,} distinct values, and the limit is '
            f"{MOST_STATES:,}. {worded('Drop it', 'Leave it out with --ignore')} if it is an id, "
            f"or name it in {option('bins')} if it holds measurements."
        )
    # Categories are spelled as they were declared, unless that would split a label.
    verbatim = declared and len({plain(str(cell)) for cell in distinct}) == len(distinct)
    labels = _labels(name, list(distinct), str if verbatim else plain)
    return recognized(labels if declared else tuple(sorted(labels, key=_rank)))


def _distinct(name: str, cells: Any) -> Any:
    """Each cell once. A set stands for its members."""
    if not is_mixed(cells):
        return cells.factorize()[1]
    found: dict[tuple[type, str], object] = {}  # As keys, True and 1 would be one.
    for cell in cells.to_numpy():
        if isinstance(cell, Sequence | Mapping) and not isinstance(cell, str):
            raise EvidenceError(f'Column "{name}" holds {cell!r}, which is not a label.')
        for choice in cell if isinstance(cell, Set) else [cell]:
            if not (isinstance(choice, Likelihood) or is_missing(choice)):
                found[type(choice), str(choice)] = choice
    return found.values()


def _labels(name: str, cells: list[object], spelled: Callable[[str], str]) -> tuple[str, ...]:
    """Each cell's text, but "1" for 1.0, and for the text "1.0" too if there is a "1"."""
    cells = [cell for cell in cells if not is_missing(cell) and str(cell).strip()]
    texts = [spelled(c) if isinstance(c, str) else _without_point(str(c)) for c in cells]
    known = set(texts)
    merged = (short if (short := _without_point(text)) in known else text for text in texts)
    labels = Labels(tuple(dict.fromkeys(map(str, merged))))
    # Beside "1" and "01", 1.0 could mean either, and so needs a label of its own.
    unmatched = [str(cell) for cell in cells if not _matches(labels, cell)]
    for text in unmatched:
        if spelled(text) != text:
            raise EvidenceError(
                f'Column "{name}" holds "{text}", which could be several of its labels. '
                "Remove the outer spaces, as with .str.strip()."
            )
    return tuple(dict.fromkeys([*labels.states, *unmatched]))


def _without_point(text: str) -> str:
    return str(int(whole[1])) if (whole := _WHOLE.fullmatch(text)) else text


def _matches(labels: Labels, cell: object) -> bool:
    try:
        labels.code(cell)
    except EvidenceError:
        return False
    return True


def _rank(label: str) -> tuple[float, str, str]:
    try:
        value = bounds[0] if (bounds := bounds_of(label)) else float(label)
    except ValueError:
        value = math.inf
    return math.inf if math.isnan(value) else value, label.casefold(), label
