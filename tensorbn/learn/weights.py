"""How many times each row counts."""

import math
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.errors import EvidenceError, UnknownVariable
from tensorbn.evidence.states import as_frame
from tensorbn.model.labels import listing, suggestion


def column_of(frame: pd.DataFrame, name: str) -> pd.Series:
    if name not in frame.columns:
        raise UnknownVariable(
            f'"{name}" is not a column.{suggestion(name, frame.columns)} '
            f"The columns are {listing(frame.columns)}."
        )
    return frame[name]


def without_weights(rows: Any, weights: Any) -> tuple[Any, Any]:
    """The same, unless `weights` names a column: then the other columns, and that one."""
    if not isinstance(weights, str):
        return rows, weights
    column = column_of(frame := as_frame(rows), weights)
    return frame.drop(columns=weights), column


def checked_weights(weights: Any, rows: int, index: pd.Index | None) -> np.ndarray:
    if isinstance(weights, pd.Series) and index is not None and not weights.index.equals(index):
        raise EvidenceError("The weights have another index than the rows. Align them first.")
    try:
        values = np.asarray(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise EvidenceError(f"weights= takes a column's name or numbers ({error}).") from None
    if values.shape != (rows,):
        raise EvidenceError(f"The weights have shape {values.shape}, but there are {rows:,} rows.")
    if not (good := (values >= 0) & (values < math.inf)).all():
        row = int(good.argmin())
        raise EvidenceError(f"Row {row}: the weight {values[row]} must be finite and not negative.")
    return values
