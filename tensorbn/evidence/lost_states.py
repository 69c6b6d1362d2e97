"""States such as "None" and "NA", which `pandas.read_csv` turns into gaps."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.errors import EvidenceError
from tensorbn.evidence.tables import is_mixed
from tensorbn.model.labels import Labels
from tensorbn.model.structure import Structure

NOT_FROM_PANDAS = "tensorbn_not_from_pandas"
"""The key in `attrs` of a DataFrame that was made from another form, whose gaps are certain."""

_READ_AS_GAPS = frozenset(
    {
        "None",
        "NA",
        "N/A",
        "n/a",
        "NULL",
        "null",
        "NaN",
        "nan",
        "-NaN",
        "-nan",
        "<NA>",
        "#N/A",
        "#NA",
    }
)


def check_no_state_is_lost(
    structure: Structure, frame: pd.DataFrame, columns: Mapping[int, Any]
) -> None:
    """Refuse a column whose NaN may once have been a state. `columns` are arrays, by variable."""
    if frame.attrs.get(NOT_FROM_PANDAS):
        return
    for variable, cells in columns.items():
        labels = structure.labels[variable]
        if _READ_AS_GAPS.isdisjoint(labels.states) or not _has_nan(cells):
            continue
        shown = _states_shown(labels, cells)
        for code, state in enumerate(labels.states):
            if state in _READ_AS_GAPS and code not in shown:
                name = structure.names[variable]
                raise EvidenceError(
                    f'Column "{name}" has NaN, and never its state "{state}", which '
                    "pandas.read_csv turns into NaN. So NaN could be that state or a gap. Read the "
                    "file with tensorbn.read_rows, or with read_csv(..., keep_default_na=False). "
                    f'If they are gaps, say so with .fillna(""), or make the column categorical, '
                    f'with "{state}" among its categories.'
                )


def _has_nan(cells: Any) -> bool:
    """Python's None does not count, as `read_csv` never gives it."""
    missing = np.asarray(cells.isna())
    if isinstance(cells, pd.arrays.NumpyExtensionArray) and cells.dtype.kind == "O":
        return any(cell is not None for cell in np.asarray(cells)[missing])
    return bool(missing.any())


def _states_shown(labels: Labels, cells: Any) -> set[int]:
    """Return the states among a column's cells or categories."""
    if isinstance(cells, pd.Categorical):
        distinct = cells.categories
    elif is_mixed(cells):
        distinct = {cell for cell in cells if isinstance(cell, str)}
    else:
        distinct = cells.unique()
    shown = set()
    for cell in distinct:
        with suppress(EvidenceError):
            shown.add(labels.code(cell))
    return shown
