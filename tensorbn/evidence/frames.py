"""Evidence that is read column by column: pandas, Polars and Arrow tables."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tensorbn.errors import BadCell, EvidenceError
from tensorbn.evidence.block import BLOCK_ROWS, Block, Cases, blank_codes
from tensorbn.evidence.cells import read_cells
from tensorbn.evidence.columns import match_columns
from tensorbn.evidence.measurements import numbers_of
from tensorbn.model.labels import GAP, Labels
from tensorbn.model.structure import Structure

_SAMPLE_CELLS = 100
_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_BAD = -2
_THREADED_ROWS = 2**14


def is_table(evidence: object) -> bool:
    return isinstance(evidence, pd.DataFrame) or hasattr(evidence, "__arrow_c_stream__")


def table_cases(
    structure: Structure, table: Any, *, gaps: Collection[str] = (), first_row: int = 0
) -> Cases:
    """`gaps` are as in `Labels.code`. Errors number the table's first row `first_row`."""
    headers, columns, rows = columns_of(table)

    def sample(position: int) -> Iterator[object]:
        pieces = (
            cells_of(columns[position], start, min(start + BLOCK_ROWS, rows))
            for start in range(0, rows, BLOCK_ROWS)
        )
        return islice((cell for piece in pieces for cell in piece.dropna()), _SAMPLE_CELLS)

    found = match_columns(structure, headers, sample)
    index = table.index if isinstance(table, pd.DataFrame) else None
    for name in () if index is None else index.names:
        if name in structure.observable_index and structure.index[name] not in found:
            raise EvidenceError(
                f'The variable "{name}" is in the table\'s index, which is not evidence. Use '
                "reset_index() to observe it, or rename_axis() to keep it as a label."
            )

    # Arrow hashes text without Python's lock. Objects need it, and categories are only copied.
    held = pd.Categorical | pd.arrays.NumpyExtensionArray
    threaded = not all(isinstance(columns[position], held) for position in found.values())

    def read(start: int, stop: int) -> Block:
        block = Block(tuple(found), blank_codes(structure, len(found), stop - start))

        def column(variable: int, codes: np.ndarray) -> np.ndarray | None:
            cells, first = cells_of(columns[found[variable]], start, stop), first_row + start
            if is_mixed(cells):
                return read_cells(structure, variable, enumerate(cells), codes, first)
            try:
                codes[:] = _codes_of(structure.labels[variable], cells, gaps)
            except BadCell as error:
                row = first + (error.row or 0)
                raise BadCell(row, structure.names[variable], error.fault) from None
            return None

        if threaded and block.rows >= _THREADED_ROWS:
            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                soft = list(pool.map(column, found, block.codes))
        else:
            soft = list(map(column, found, block.codes))
        block.likelihoods.update({v: w for v, w in zip(found, soft, strict=True) if w is not None})
        return block

    return Cases(rows, read, columns=tuple(found), index=index)


def columns_of(table: Any) -> tuple[Sequence[object], Sequence[Any], int]:
    """A table's headers, its columns and its number of rows."""
    if isinstance(table, pd.DataFrame):
        return list(table.columns), [series.array for _, series in table.items()], len(table)
    if hasattr(table, "slice") and hasattr(table, "get_columns"):  # Polars
        return table.columns, table.get_columns(), len(table)
    try:
        table = pa.table(table)
    except pa.ArrowInvalid as error:
        raise EvidenceError(
            f"This {type(table).__name__} is not a table ({error}). "
            "Pass a table with a named column for each observed variable."
        ) from None
    return table.column_names, table.columns, len(table)


def cells_of(column: Any, start: int, stop: int) -> Any:
    """Some rows of a column, as a pandas array."""
    if isinstance(column, pd.api.extensions.ExtensionArray):
        piece = column if (start, stop) == (0, len(column)) else column[start:stop]
        if not isinstance(piece.dtype, pd.ArrowDtype):
            return piece
        return _arrow_cells(piece.__arrow_array__())
    piece = column.slice(start, stop - start)
    if isinstance(piece, pa.ChunkedArray):
        return _arrow_cells(piece)
    if piece.dtype.is_object():  # Polars would give Arrow their addresses.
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


def _codes_of(labels: Labels, cells: Any, gaps: Collection[str]) -> np.ndarray:
    """Return each cell's state. The first bad cell raises `BadCell`, with its position here."""
    if isinstance(cells, pd.Categorical):
        positions, distinct = cells.codes, cells.categories.array
        if len(distinct) == len(labels.states) and tuple(distinct.tolist()) == labels.states:
            return positions
    elif labels.intervals and cells.dtype.kind in "iuf":
        codes = labels.intervals.codes(numbers_of(cells))
        if codes.min(initial=GAP) == GAP:
            return codes
        positions, distinct = np.arange(len(cells)), cells
    else:
        positions, distinct = cells.factorize()
    # pandas gives a gap the position -1, which finds the last entry.
    lookup = np.full(len(distinct) + 1, GAP, np.min_scalar_type(_BAD * len(labels.states)))
    unmatched: Any = range(len(distinct))
    if labels.intervals:
        lookup[:-1] = labels.intervals.codes(numbers_of(distinct))
        unmatched = np.flatnonzero(lookup[:-1] < 0)
        distinct = distinct[unmatched]
    faults = {}
    for position, cell in zip(unmatched, distinct, strict=True):
        try:
            lookup[position] = labels.code(cell, gaps)
        except EvidenceError as error:
            lookup[position], faults[position] = _BAD, error
            if not isinstance(cells, pd.Categorical):  # Only a category can be unused.
                break
    codes = lookup[positions.astype(np.intp, copy=False)]
    if faults and (bad := codes == _BAD).any():
        row = int(bad.argmax())
        raise BadCell(row, "", faults[positions[row]])
    return codes
