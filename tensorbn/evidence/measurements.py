"""Columns of measurements, whose numbers find their intervals without a loop in Python."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tensorbn.model.intervals import NUMBER


def numbers_of(cells: Any) -> np.ndarray:
    """Return the number in each cell of a pandas array, or NaN where it holds anything else.

    A text that spells a number counts, correctly rounded. A boolean does not.
    """
    if cells.dtype.kind in "iuf":
        single = cells.dtype.kind == "f" and cells.dtype.itemsize < 8
        return cells.to_numpy(f"f{cells.dtype.itemsize}" if single else "f8", na_value=np.nan)
    if pd.api.types.infer_dtype(cells) != "string":
        return np.full(len(cells), np.nan)
    return spelled_numbers(pa.array(cells, pa.large_string(), from_pandas=True))


def spelled_numbers(texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Return the number that each text spells, or NaN."""
    texts = pc.utf8_trim_whitespace(texts)
    numbers = pc.if_else(pc.match_substring_regex(texts, f"^{NUMBER}$"), texts, None)
    return numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
