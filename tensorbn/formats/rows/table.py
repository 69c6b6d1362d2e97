"""A file of rows that comes without a model, so that its own cells give the states."""

import warnings
from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tensorbn.errors import EvidenceError
from tensorbn.evidence.frames import cells_of
from tensorbn.evidence.states import MOST_STATES, states_of
from tensorbn.formats.files import PathLike
from tensorbn.formats.rows.open_table import OpenTable
from tensorbn.formats.rows.weights import observed_rows, weights_of
from tensorbn.model.labels import (
    GAP,
    GAPS,
    Labels,
    fold,
    grouped,
    is_missing,
    listing,
    plain,
    suggestion,
)

_FEWEST_IDS = 20
"""So many values without a repeat are taken for ids."""

_NEEDS_HEADER = "The first line must give each column a name of its own."


class _Column:
    """The distinct cells of a column so far, and each row's position among them."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.cells: dict[object, int] = {}
        self.pieces: list[np.ndarray] = []
        self.filled = 0

    def add(self, column: pa.ChunkedArray) -> None:
        if pa.types.is_nested(column.type):
            raise EvidenceError(f'Column "{self.name}" holds {column.type}, not labels. Ignore it.')
        if len(self.cells) > MOST_STATES:
            return
        positions, distinct = cells_of(column, 0, len(column)).factorize()
        lookup = np.array([*map(self._position, distinct), GAP])
        codes = lookup[positions].astype(np.min_scalar_type(-len(self.cells) - 1))
        self.pieces.append(codes)
        self.filled += int(np.count_nonzero(codes != GAP))

    def _position(self, cell: object) -> int:
        cell = plain(cell) if isinstance(cell, str) else cell
        if is_missing(cell) or cell == "" or fold(str(cell)) in GAPS:
            return GAP
        return self.cells.setdefault(cell, len(self.cells))

    def why_no_variable(self) -> str | None:
        if not self.filled:
            return "it has no values"
        if self.filled == len(self.cells) and (
            self.filled >= _FEWEST_IDS or fold(self.name) == "id"
        ):
            return "no value in it repeats"
        return None

    def categories(self, match_case: bool | None) -> pd.Categorical:
        cells = list(self.cells)
        if not match_case and all(isinstance(cell, str) for cell in cells):
            for first, *others in grouped(map(str, cells), fold).values():
                if others and match_case is None:
                    raise EvidenceError(
                        f'Column "{self.name}" has both "{cells[first]}" and "{cells[others[0]]}". '
                        "If they are one state, pass --no-match-case (in Python, match_case=False)"
                        ", and otherwise --match-case (match_case=True)."
                    )
                for other in others:
                    cells[other] = cells[first]
        labels = Labels(states_of(self.name, pd.array(cells, object)))
        lookup = np.array([*map(labels.code, cells), GAP], np.int16)
        return pd.Categorical.from_codes(lookup[np.concatenate(self.pieces)], labels.states)


def read_table(
    path: PathLike,
    *,
    ignore: Collection[str] = (),
    weights: str | None = None,
    match_case: bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A file that `read_rows` could read, as categorical columns to learn a network from.

    Empty cells and those such as "NA" or "?" are gaps. Columns in `ignore` are left out, and so,
    with a warning, are those of ids and those without a header or a value. The column `weights`
    stays numbers. Cells that differ only in case are an error, unless `match_case` says whether
    they are different states.
    """
    ignore = [ignore] if isinstance(ignore, str) else ignore
    with ExitStack() as stack:
        file = OpenTable(path, (), encoding, stack)
        if file.skipped:
            warnings.warn(f"The header of {file.name} is on line {file.skipped + 1}.", stacklevel=2)
        names = list(map(plain, file.headers))
        weighted = None if weights is None else find_column(file, weights)
        apart = {weighted, *(find_column(file, name) for name in ignore)}
        columns = {at: _Column(name) for at, name in enumerate(names) if at not in apart}
        for first, *others in grouped(names, lambda name: name or None).values():
            if others:
                raise EvidenceError(
                    f'{file.name}: two columns are named "{names[first]}". {_NEEDS_HEADER}'
                )
        counts = []
        for table, numbers in file.tables(columns):
            for position, column in columns.items():
                column.add(table[position])
            if weighted is not None:
                held = (c.pieces[-1] for c in columns.values() if len(c.cells) <= MOST_STATES)
                observed = observed_rows(held)
                counts.append(weights_of(file, weighted, table[weighted], numbers, observed))

    frame: dict[str, Any] = {}
    if not any(column.filled for column in columns.values()):
        raise EvidenceError(f"{file.name}: there are no values below the header to learn from.")
    variables = [c for c in columns.values() if c.name and not c.why_no_variable()]
    numbered = names == list(map(str, range(len(names))))  # As pandas and UAI name them.
    if len(variables) > 1 and not numbered and all(c.name in c.cells for c in variables):
        raise EvidenceError(f"{file.name}: its header looks like a row. {_NEEDS_HEADER}")
    for position, column in columns.items():
        if reason := column.why_no_variable() if column.name else "it has no header":
            if column.name or column.filled:
                shown = f'"{column.name}"' if column.name else position + 1
                warnings.warn(f"Left out column {shown}, because {reason}.", stacklevel=2)
        else:
            frame[column.name] = column.categories(match_case)
    if weights is not None:
        # A row of totals has a weight and nothing else.
        frame[weights] = np.concatenate(counts) * observed_rows(c.codes for c in frame.values())
    return pd.DataFrame(frame, copy=False)


def find_column(file: OpenTable, name: str) -> int:
    """Its position: by the exact header, or else without case and outer spaces."""
    if name in file.headers:
        return file.headers.index(name)
    found = grouped(file.headers, fold).get(fold(name), [])
    if len(found) != 1:
        raise EvidenceError(
            f'{file.name} has no column "{name}".{suggestion(name, file.headers)} '
            f"Its columns are {listing(file.headers)}."
        )
    return found[0]
