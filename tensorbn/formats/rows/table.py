"""A file of rows that comes without a model, so that its own cells give the states."""

import warnings
from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.errors import EvidenceError
from tensorbn.formats.files import PathLike
from tensorbn.formats.rows.column import Column
from tensorbn.formats.rows.numbers import weights_of
from tensorbn.formats.rows.open_table import OpenTable
from tensorbn.model.labels import fold, grouped, listing, plain, suggestion

_NEEDS_HEADER = "The first line must give each column a name of its own."


def read_table(
    path: PathLike,
    *,
    ignore: Collection[str] = (),
    weights: str | None = None,
    match_case: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV or Parquet file that has no model yet, as a table to learn a network from.

    Empty cells and those such as "NA", "?" or "*" are gaps. Columns of ids, and those without a
    header or a value, are left out with a warning.

    Args:
        path: The file, which may be gzipped, or "-" for standard input.
        ignore: The names of columns to leave out.
        weights: The name of a column that says how many times each row counts. It stays numbers.
        match_case: Whether cells that differ only in case are different states. By default they
            are an error.
        separator: The character between cells. By default a comma, semicolon, tab or bar is found.
        encoding: By default UTF-8, or what a byte-order mark says.

    Returns:
        A DataFrame of categorical columns. A column of measurements, which the learners put in
        bins, holds floats instead. It is not for use under `jit`.

    Raises:
        FormatError: The file cannot be read or parsed.
        EvidenceError: A column cannot be a variable, or the header is missing.

    >>> path = getfixture("tmp_path") / "rows.csv"
    >>> _ = path.write_text("smoke;pain\\nyes;None\\n?;some\\n")
    >>> tbn.read_table(path)["pain"].tolist()
    ['None', 'some']
    """
    ignore = [ignore] if isinstance(ignore, str) else ignore
    with ExitStack() as stack:
        file = OpenTable(path, (), encoding, separator, stack)
        if file.skipped:
            warnings.warn(f"The header of {file.name} is on line {file.skipped + 1}.", stacklevel=2)
        names = list(map(plain, file.headers))
        weighted = None if weights is None else find_column(file, weights)
        apart = {weighted, *(find_column(file, name) for name in ignore)}
        columns = {at: Column(file, at, name) for at, name in enumerate(names) if at not in apart}
        for first, *others in grouped(names, lambda name: name or None).values():
            if others:
                raise EvidenceError(
                    f'{file.name}: two columns are named "{names[first]}". {_NEEDS_HEADER}'
                )
        counts = []
        for table, numbers in file.tables(columns):
            for position, column in columns.items():
                column.add(table[position], numbers)
            if weighted is not None:
                observed = _any_filled([column.last_filled for column in columns.values()])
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
            frame[column.name] = column.values(match_case)
    if weights is not None:
        # A row of totals has a weight and nothing else.
        frame[weights] = np.concatenate(counts) * _any_filled([pd.notna(c) for c in frame.values()])
    return pd.DataFrame(frame, copy=False)


def _any_filled(columns: list[np.ndarray]) -> np.ndarray:
    return np.logical_or.reduce(columns, initial=False)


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
