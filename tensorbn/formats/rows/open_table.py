"""Opening a file of rows, as whichever of CSV and Parquet it is."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import pyarrow as pa

from tensorbn.formats.files import PathLike, as_text, bad_file, input_name, open_input, reporting
from tensorbn.formats.rows.csv_rows import CsvRows
from tensorbn.formats.rows.parquet_rows import MAGIC, ParquetRows, seekable_copy

_OTHER_KINDS = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or a zip archive. Save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls). Save the sheet as CSV",
    b"ARROW1\0\0": "a Feather (Arrow) file. Save it as Parquet",
    b"\xff\xff\xff\xff": "an Arrow stream. Save it as Parquet",
    b"SQLite format 3\0": "an SQLite database. Export a table as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"\xfd7zXZ\0": "compressed with xz. Unpack it, or use gzip",
    b"BZh91AY&SY": "compressed with bzip2. Unpack it, or use gzip",
}
"""By their first bytes."""


class OpenTable:
    """An open file, whose header is found with the help of `variables`, if there are any."""

    def __init__(
        self,
        path: PathLike,
        variables: Collection[str],
        encoding: str | None,
        separator: str | None,
        stack: ExitStack,
    ) -> None:
        self.name = input_name(path)
        stream, self._file = stack.enter_context(open_input(path))
        self._rows: CsvRows | ParquetRows
        with self._reporting():
            start = stream.peek(16)[:16]
            for magic, kind in _OTHER_KINDS.items():
                if start.startswith(magic):
                    raise bad_file(self.name, None, f"rows are CSV or Parquet, but this is {kind}.")
            if start.startswith(MAGIC + b"\x15"):  # The second half rules out a header "PAR1".
                direct = stream is self._file and stream.seekable()
                self._rows = ParquetRows(stream if direct else seekable_copy(stream, stack))
            else:
                text = as_text(stream, self.name, encoding)
                stack.callback(text.close)
                self._rows = CsvRows(text, self.name, variables, separator)
        self.headers, self.separator = self._rows.names, self._rows.separator
        self.skipped = self._rows.skipped
        """The number of lines above the header."""

    def sample(self, position: int) -> Sequence[object]:
        """The first cells of a column."""
        with self._reporting():
            return self._rows.sample(position)

    def tables(self, labelled: Collection[int]) -> Iterator[tuple[pa.Table, Sequence[int]]]:
        """Rows with their numbers for `place`. Text at `labelled` is dictionary-encoded."""
        with self._reporting():
            yield from self._rows.tables(labelled)

    def place(self, number: int, column: str) -> str:
        return f'{self.name}, {self._rows.unit} {number}, column "{column}"'

    def share(self, rows: int) -> float | None:
        """How much of the file has been read, once these many rows have. A pipe does not tell."""
        if isinstance(self._rows, ParquetRows):
            return rows / max(self._rows.rows, 1)
        size = os.fstat(self._file.fileno()).st_size if self._file.seekable() else 0
        return self._file.tell() / size if size else None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with reporting(self.name, "read"):
                yield
        except pa.ArrowException as error:
            raise bad_file(self.name, None, f"cannot read it. {error}") from error
