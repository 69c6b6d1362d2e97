"""Files of cases, read a batch at a time or all at once."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tensorbn.errors import BadCell, EvidenceError
from tensorbn.evidence.block import BLOCK_ROWS
from tensorbn.evidence.columns import match_columns
from tensorbn.evidence.encode import to_evidence
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.frames import table_cases
from tensorbn.formats.files import PathLike
from tensorbn.formats.rows.open_table import OpenTable
from tensorbn.model.labels import GAPS, listing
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


class RowFile:
    """An open file of cases, whose header has been matched to a model's variables."""

    def __init__(
        self, path: PathLike, structure: Structure, encoding: str | None, stack: ExitStack
    ) -> None:
        self._structure = structure
        self.source = OpenTable(path, structure.observable_index, encoding, stack)
        self.name, headers = self.source.name, self.source.headers
        try:
            found = match_columns(structure, headers, self.source.sample)
        except EvidenceError as error:
            raise EvidenceError(f"{self.name}: {error}") from None
        if not found:
            raise EvidenceError(
                f"{self.name}: none of its columns is a variable. The header has "
                f"{listing(headers)}, and the variables are {listing(structure.observable_index)}."
            )
        self._labelled = list(found.values())
        self._unrelated = sorted(set(range(len(headers))) - set(self._labelled))
        self.variables = [structure.names[variable] for variable in found]
        self.carried = [headers[position] for position in self._unrelated]
        """The names of the other columns."""

    def batches(self, most: int = BLOCK_ROWS) -> Iterator[Batch]:
        """All rows, at most `most` at a time. A file without rows gives one empty batch."""
        before, rows = 0.0, 0
        for table, numbers in self.source.tables(set(self._labelled)):
            rows += len(table)
            after = self.source.share(rows)
            cases = table.select(self._labelled).rename_columns(self.variables)
            try:
                evidence = to_evidence(
                    self._structure, table_cases(self._structure, cases, gaps=GAPS)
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


@contextmanager
def open_rows(path: PathLike, network: Model, encoding: str | None = None) -> Iterator[RowFile]:
    with ExitStack() as stack:
        yield RowFile(path, structure_of(network), encoding, stack)


def read_rows(path: PathLike, network: Model, *, encoding: str | None = None) -> Evidence:
    """The cases in a CSV, TSV or Parquet file, which may be gzipped. "-" is standard input.

    Columns that are not variables are ignored. An empty cell is not observed, and neither is one
    such as "NA" or "?" unless the variable has that state. Text is UTF-8, unless a byte-order
    mark or `encoding` says otherwise.
    """
    with open_rows(path, network, encoding) as rows:
        return joined([batch.evidence for batch in rows.batches()])


def joined(batches: Sequence[Evidence]) -> Evidence:
    """The rows of a file's batches together."""
    return Evidence({v: np.concatenate([b.codes[v] for b in batches]) for v in batches[0].codes})
