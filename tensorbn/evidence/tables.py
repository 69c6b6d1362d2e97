"""pandas, Polars and Arrow tables as headers and columns, and any column as a pandas array."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from tensorbn.errors import EvidenceError
from tensorbn.model.labels import GAP

_TEXT = (pa.string(), pa.large_string(), pa.string_view())


def is_table(evidence: object) -> bool:
    """Return whether this is a data frame of any library, or offers Arrow's interface."""
    return nw.dependencies.is_into_dataframe(evidence) or hasattr(evidence, "__arrow_c_stream__")


def columns_of(table: Any) -> tuple[Sequence[object], Sequence[Any], int]:
    """Return a table's headers, its columns for `cells_of`, and its number of rows."""
    # These two may repeat a header, which narwhals refuses even where it is no variable.
    if nw.dependencies.is_pandas_dataframe(table):
        return list(table.columns), [series.array for _, series in table.items()], len(table)
    if not nw.dependencies.is_pyarrow_table(table):
        frame = nw.from_native(table, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return frame.columns, list(frame.iter_columns()), len(frame)
    try:
        table = pa.table(table)
    except pa.ArrowInvalid as error:
        raise EvidenceError(
            f"This {type(table).__name__} is not a table ({error}). "
            "Pass a table with a named column for each observed variable."
        ) from None
    return table.column_names, table.columns, len(table)


def cells_of(column: Any, start: int, stop: int) -> Any:
    """Return some rows of a column as a pandas array."""
    piece = column if (start, stop) == (0, len(column)) else column[start:stop]
    if isinstance(piece, pa.ChunkedArray):
        return _arrow_cells(piece)
    if not isinstance(piece, nw.Series):
        is_arrow = isinstance(piece.dtype, pd.ArrowDtype)
        return _arrow_cells(piece.__arrow_array__()) if is_arrow else piece
    if piece.dtype == nw.Object:  # Arrow would be given their addresses.
        return _objects(piece.to_list())
    return _arrow_cells(pa.chunked_array([piece.to_arrow()]))


def _arrow_cells(piece: pa.ChunkedArray) -> Any:
    if pa.types.is_dictionary(piece.type):
        kind = piece.type.value_type
        countable = kind in _TEXT or pa.types.is_integer(kind)
        if countable and not any(chunk.dictionary.null_count for chunk in piece.chunks):
            whole = piece.cast(pa.dictionary(pa.int32(), kind)).combine_chunks()
            names = pd.Index(whole.dictionary.to_pylist(), dtype=object)
            if names.is_unique:
                codes = whole.indices.fill_null(GAP)
                return pd.Categorical.from_codes(codes, names, validate=False)
        if pa.types.is_primitive(kind) or kind in (pa.string(), pa.large_string()):
            piece = piece.cast(kind)
    if piece.type == pa.float32():  # As a Python float, 0.1 would read 0.10000000149011612.
        return pd.arrays.NumpyExtensionArray(piece.to_numpy())
    if piece.type == pa.string_view():
        piece = piece.cast(pa.large_string())
    if piece.type in _TEXT or pa.types.is_primitive(piece.type):
        return pd.arrays.ArrowExtensionArray(piece)
    return _objects(piece.to_pylist())


def _objects(cells: list[object]) -> Any:
    return pd.arrays.NumpyExtensionArray(np.fromiter(cells, object, len(cells)))


def is_mixed(cells: Any) -> bool:
    """Whether hashing the cells would fail (a set) or confuse them (True equals 1)."""
    return isinstance(cells, pd.arrays.NumpyExtensionArray) and (
        cells.dtype.kind == "O"
        and pd.api.types.infer_dtype(np.asarray(cells)) not in ("string", "boolean", "empty")
    )
