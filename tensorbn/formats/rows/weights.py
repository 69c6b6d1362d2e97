"""A file's column that says how many times each row counts."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tensorbn.errors import EvidenceError
from tensorbn.formats.rows.open_table import OpenTable
from tensorbn.model.labels import GAP


def observed_rows(codes: Iterable[np.ndarray]) -> np.ndarray:
    """Whether each row has anything in it, given some columns' codes."""
    return reduce(np.logical_or, (column != GAP for column in codes), np.asarray(False))


def weights_of(
    file: OpenTable, position: int, cells: pa.ChunkedArray, numbers: Any, observed: np.ndarray
) -> np.ndarray:
    """Cells that say how many times their rows count. A row that is not `observed` needs none."""
    values = np.where(observed, pd.to_numeric(cells.to_numpy(), errors="coerce").astype(float), 0)
    if not (good := (values >= 0) & (values < np.inf)).all():
        row = int(good.argmin())
        raise EvidenceError(
            f'{file.place(numbers[row], file.headers[position])}: "{cells[row]}" is not a weight. '
            "Write a number that is not negative, such as 3 or 0.5."
        )
    if file.separator == ";":  # The separator of countries that write 1.200 for 1,200.
        text = pc.utf8_trim_whitespace(cells)
        grouping = pc.match_substring_regex(text, r"^[1-9]\d{0,2}\.\d{3}$").to_numpy() & observed
        if grouping.any() and np.all(grouping | (values % 1 == 0)):
            row = int(grouping.argmax())
            raise EvidenceError(
                f'{file.place(numbers[row], file.headers[position])}: "{text[row]}" could be a '
                f"fraction or thousands. Write {text[row]}0 or {str(text[row]).replace('.', '')}."
            )
    return values
