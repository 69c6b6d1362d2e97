"""Evidence that is read column by column: pandas, Polars and Arrow tables."""

from collections.abc import Iterator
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
from tensorbn.evidence.lost_states import check_no_state_is_lost
from tensorbn.evidence.measurements import numbers_of
from tensorbn.evidence.reading import STRICT, UNKNOWN, Reading
from tensorbn.evidence.tables import cells_of, columns_of, is_mixed
from tensorbn.model.labels import GAP, Labels
from tensorbn.model.structure import Structure

_SAMPLE_CELLS = 100
_BAD = -2
_THREADED_ROWS = 2**14


def table_cases(structure: Structure, table: Any, reading: Reading = STRICT) -> Cases:
    """Return the rows of a pandas, Polars or Arrow table, with its columns matched and checked."""
    headers, columns, rows = columns_of(table)

    def sample(position: int) -> Iterator[object]:
        pieces = (
            cells_of(columns[position], start, min(start + BLOCK_ROWS, rows))
            for start in range(0, rows, BLOCK_ROWS)
        )
        return islice((cell for piece in pieces for cell in piece.dropna()), _SAMPLE_CELLS)

    index = table.index if isinstance(table, pd.DataFrame) else None
    levels = () if index is None else index.names
    found = match_columns(structure, headers, sample, reading.ignore, levels)
    if index is not None:
        check_no_state_is_lost(structure, table, {v: columns[at] for v, at in found.items()})

    # Arrow hashes text without Python's lock. Objects need it, and categories are only copied.
    held = pd.Categorical | pd.arrays.NumpyExtensionArray
    threaded = not all(isinstance(columns[position], held) for position in found.values())

    def read(start: int, stop: int) -> Block:
        block = Block(tuple(found), blank_codes(structure, len(found), stop - start))

        def column(variable: int, codes: np.ndarray) -> np.ndarray | None:
            cells, name = cells_of(columns[found[variable]], start, stop), structure.names[variable]
            if is_mixed(cells):
                return read_cells(structure, variable, enumerate(cells), codes, start, reading)
            try:
                codes[:] = _codes_of(structure.labels[variable], cells, reading)
            except BadCell as error:
                raise BadCell(start + (error.row or 0), name, error.fault) from None
            if reading.unknown_is_gap and (unknown := codes == UNKNOWN).any():
                reading.unknown_cells[name] += int(unknown.sum())
                codes[unknown] = GAP
            return None

        if threaded and block.rows >= _THREADED_ROWS:
            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                soft = list(pool.map(column, found, block.codes))
        else:
            soft = list(map(column, found, block.codes))
        block.likelihoods.update({v: w for v, w in zip(found, soft, strict=True) if w is not None})
        return block

    return Cases(rows, read, columns=tuple(found), index=index)


def _codes_of(labels: Labels, cells: Any, reading: Reading) -> np.ndarray:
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
    lookup = np.full(len(distinct) + 1, GAP, np.min_scalar_type(-len(labels.states)))
    unmatched: Any = range(len(distinct))
    if labels.intervals:
        lookup[:-1] = labels.intervals.codes(numbers_of(distinct))
        unmatched = np.flatnonzero(lookup[:-1] < 0)
        distinct = distinct[unmatched]
    faults = {}
    for position, cell in zip(unmatched, distinct, strict=True):
        try:
            lookup[position] = reading.code(labels, cell, UNKNOWN)
        except EvidenceError as error:
            lookup[position], faults[position] = _BAD, error
            if not isinstance(cells, pd.Categorical):  # Only a category can be unused.
                break
    codes = lookup[positions.astype(np.intp, copy=False)]
    if faults and (bad := codes == _BAD).any():
        row = int(bad.argmax())
        raise BadCell(row, "", faults[positions[row]])
    return codes
