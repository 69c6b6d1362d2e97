"""Files of cases, read a batch at a time or all at once."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tensorbn.errors import BadCell, EvidenceError
from tensorbn.evidence.block import BLOCK_ROWS
from tensorbn.evidence.columns import match_columns
from tensorbn.evidence.encode import to_evidence
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.frames import table_cases
from tensorbn.evidence.reading import Reading
from tensorbn.formats.files import PathLike
from tensorbn.formats.rows.numbers import check_points, with_points
from tensorbn.formats.rows.open_table import OpenTable
from tensorbn.model.intervals import as_number
from tensorbn.model.labels import GAPS
from tensorbn.model.model import Model, structure_of
from tensorbn.model.structure import Structure


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a file."""

    evidence: Evidence
    carried: pa.Table
    """The columns that are not variables, as they are in the file."""
    done: float | None
    """The share of the file that ends with this batch. A pipe does not tell."""
    numbers: Sequence[int] = ()
    """The line of each row, or its number in a Parquet file."""


@dataclass(frozen=True)
class RowOptions:
    """How to read a file of cases. The fields are the arguments of `read_rows`."""

    encoding: str | None = None
    separator: str | None = None
    ignore: str | Iterable[str] = ()
    unknown: str = "error"


class RowFile:
    """An open file of cases, whose header has been matched to a model's variables."""

    def __init__(
        self, path: PathLike, structure: Structure, options: RowOptions, stack: ExitStack
    ) -> None:
        reading, variables = (
            Reading.of(options.ignore, options.unknown, GAPS),
            structure.observable_index,
        )
        self._structure, self._reading = structure, replace(reading, ignore=())
        self.unknown_cells = reading.unknown_cells
        """By variable, how many labels so far were no state, and were taken as gaps."""
        self.source = OpenTable(path, variables, options.encoding, options.separator, stack)
        self.name, headers = self.source.name, self.source.headers
        try:
            found = match_columns(structure, headers, self.source.sample, reading.ignore)
        except EvidenceError as error:
            raise EvidenceError(f"{self.name}: {error}") from None
        csv = found if self.source.separator else {}
        self._measured = {at for v, at in csv.items() if structure.labels[v].intervals}
        self._numeric = {at for v, at in csv.items() if _are_numbers(structure.families[v].states)}
        self._labelled = list(found.values())
        self._unrelated = sorted(set(range(len(headers))) - set(self._labelled))
        self.variables = [structure.names[variable] for variable in found]
        self.carried = [headers[position] for position in self._unrelated]
        """The names of the other columns."""

    def batches(self, most: int = BLOCK_ROWS) -> Iterator[Batch]:
        """All rows, at most `most` at a time. A file without rows gives one empty batch."""
        before, rows = 0.0, 0
        for table, numbers in self.source.tables(set(self._labelled) - self._measured):
            rows += len(table)
            after = self.source.share(rows)
            columns = [self._cells(table, position, numbers) for position in self._labelled]
            cases = pa.table(columns, names=self.variables) if columns else table.select([])
            try:
                evidence = to_evidence(
                    self._structure, table_cases(self._structure, cases, self._reading)
                )
            except BadCell as error:
                where = self.source.place(numbers[error.row or 0], error.column)
                raise EvidenceError(f"{where}: {error.fault}") from None
            carried = table.select(self._unrelated).rename_columns(self.carried)
            parts = max(1, -(-len(table) // most))
            for part in range(parts):
                start, stop = len(table) * part // parts, len(table) * (part + 1) // parts
                done = after and before + (after - before) * (part + 1) / parts
                own = carried.slice(start, stop - start)
                yield Batch(evidence[start:stop], own, done, numbers[start:stop])
            before = after or 0.0

    def _cells(self, table: pa.Table, position: int, lines: Sequence[int]) -> pa.ChunkedArray:
        """Return a variable's column, with points for decimal commas if its states are numbers."""
        cells, separator = table[position], self.source.separator
        if position in self._measured:
            check_points(self.source, position, cells, lines)
            return with_points(cells, separator)
        if position in self._numeric and separator != ",":
            chunks = [
                pa.DictionaryArray.from_arrays(
                    chunk.indices, with_points(chunk.dictionary, separator)
                )
                for chunk in cells.chunks
            ]
            return pa.chunked_array(chunks, cells.type)
        return cells


def _are_numbers(states: Sequence[str]) -> bool:
    return not any(math.isnan(as_number(state)) for state in states)


@contextmanager
def open_rows(
    path: PathLike, network: Model, options: RowOptions | None = None
) -> Iterator[RowFile]:
    """Open a file of cases, to be read a batch at a time."""
    with ExitStack() as stack:
        yield RowFile(path, structure_of(network), options or RowOptions(), stack)


def read_rows(
    path: PathLike,
    network: Model,
    *,
    ignore: str | Iterable[str] = (),
    unknown: str = "error",
    separator: str | None = None,
    encoding: str | None = None,
) -> Evidence:
    """Read the cases in a CSV, TSV or Parquet file, which may be gzipped.

    Columns that are not variables are left out. An empty cell is not observed, and neither is one
    such as "NA", "?" or "*" unless the variable has that state.

    Args:
        path: The file, or "-" for standard input.
        network: The model whose variables and states the file holds.
        ignore: The names of columns to leave out, such as the one to predict.
        unknown: What a label is that is no state: an "error", or a "gap".
        separator: The character between cells. By default a comma, semicolon, tab or bar is found.
        encoding: By default UTF-8, or what a byte-order mark says.

    Returns:
        An `Evidence` with codes of shape (rows,) for each variable that has a column. Call this
        outside `jit`, and pass the result in.

    Raises:
        FormatError: The file cannot be read or parsed.
        EvidenceError: A column or a cell does not fit the model.

    >>> path = getfixture("tmp_path") / "rows.csv"
    >>> _ = path.write_text("id;smoke\\n1;no\\n2;?\\n")
    >>> tbn.read_rows(path, tbn.example("asia")).codes
    {'smoke': array([ 1, -1], dtype=int8)}
    """
    with open_rows(path, network, RowOptions(encoding, separator, ignore, unknown)) as rows:
        return joined([batch.evidence for batch in rows.batches()])


def joined(batches: Sequence[Evidence]) -> Evidence:
    """The rows of a file's batches together."""
    return Evidence({v: np.concatenate([b.codes[v] for b in batches]) for v in batches[0].codes})
