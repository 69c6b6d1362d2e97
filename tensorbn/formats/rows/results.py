"""Writing tables of results, a batch at a time, as CSV or Parquet."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count, groupby
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from tensorbn.errors import FormatError
from tensorbn.formats.files import PathLike, extension, open_output

_FORMULA = r"^[\t\r ]*[=+@-]"
_HARMLESS = r"^ *[+-]([\d.,]+([eE][+-]?\d+)?%?)? *$"  # A signed number, or a sign alone.
_TEXT = pa.large_string()
_CELLS = 2**17
"""That become text at a time: few enough for the processor's cache and for memory to be reused."""
_FEWEST_ROWS = 2**11


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, _TEXT)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_floating(kind) or pa.types.is_integer(kind)


class CsvWriter:
    """Quotes only the cells that need it. Numbers keep every bit, and nulls are empty.

    Unless `verbatim`, text that a spreadsheet would run as a formula gets an apostrophe in
    front. `guarded` counts those cells.
    """

    def __init__(self, stream: IO[bytes], separator: str, *, verbatim: bool) -> None:
        self._stream, self._separator, self._verbatim = stream, separator, verbatim
        self._started = False
        self.guarded = 0

    def write(self, table: pa.Table) -> None:
        if not self._started:
            header = self._cells("header", pa.array(table.column_names)).to_pylist()
            self._stream.write(f"{self._separator.join(header)}\n".encode())
            self._started = True
        for batch in table.to_batches(max(_CELLS // table.num_columns, _FEWEST_ROWS)):
            if not len(batch):
                continue
            pieces = list(self._pieces(batch))
            if batch.num_columns == 1:  # Most readers would skip an empty line.
                pieces = [pc.if_else(pc.equal(pieces[0], "\n"), _text('""\n'), pieces[0])]
            lines = pc.binary_join_element_wise(*pieces, _text(self._separator))
            _, offsets, characters = lines.buffers()
            self._stream.write(characters[: int(np.frombuffer(offsets, np.int64)[len(lines)])])

    def _pieces(self, batch: pa.RecordBatch) -> Iterator[pa.Array]:
        """Each row's text for a column, or for a run of columns of numbers. The last ends it."""
        types = batch.schema.types
        for numeric, positions in groupby(range(len(types)), lambda at: _is_number(types[at])):
            run = list(positions)
            is_last = run[-1] == len(types) - 1
            if numeric:
                lines = self._number_lines(batch.select(run))
                yield lines if is_last else pc.ascii_rtrim(lines, "\n")
            else:
                part = batch.select(run)
                *others, last = map(self._cells, part.column_names, part.columns)
                yield from others
                yield pc.binary_join_element_wise(last, _text(""), _text("\n")) if is_last else last

    def _number_lines(self, batch: pa.RecordBatch) -> pa.Array:
        """Arrow's writer is twice as fast as joining cells, but quotes all text or none."""
        stream = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=self._separator)
        pyarrow.csv.write_csv(batch, stream, options)
        text = stream.getvalue()
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
        return pa.LargeStringArray.from_buffers(len(ends), pa.py_buffer(np.append(0, ends)), text)

    def _cells(self, name: str, column: pa.Array) -> pa.Array:
        try:
            cells = column.cast(_TEXT).fill_null("")
        except pa.ArrowException:
            raise FormatError(
                f'Column "{name}" holds {column.type}, which CSV cannot. Write to a .parquet file.'
            ) from None
        if not self._verbatim and (risky := pc.match_substring_regex(cells, _FORMULA)).true_count:
            risky = pc.and_not(risky, pc.match_substring_regex(cells, _HARMLESS))
            self.guarded += risky.true_count
            guarded = pc.binary_join_element_wise(_text("'"), cells, _text(""))
            cells = pc.if_else(risky, guarded, cells)
        # A spreadsheet may split at any of these, whichever the file uses.
        if (special := pc.match_substring_regex(cells, r'[",;\t\r\n]')).true_count:
            doubled = pc.replace_substring(cells, '"', '""')
            quoted = pc.binary_join_element_wise(_text('"'), doubled, _text('"'), _text(""))
            cells = pc.if_else(special, quoted, cells)
        return cells

    def close(self) -> None:
        self._stream.flush()


def _distinct(names: list[str]) -> list[str]:
    """A repeat of "x" becomes "x.1", because Parquet's readers refuse a name that is used twice."""
    taken, distinct = set(names), dict[str, None]()
    for name in names:
        if name in distinct:
            name = next(new for number in count(1) if (new := f"{name}.{number}") not in taken)
            taken.add(name)
        distinct[name] = None
    return list(distinct)


class ParquetWriter:
    """Changes no cell."""

    guarded = 0

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._writer: pq.ParquetWriter | None = None

    def write(self, table: pa.Table) -> None:
        table = table.rename_columns(_distinct(table.column_names))
        if self._writer is None:
            # Probabilities seldom repeat, so a dictionary of them costs time and saves nothing.
            texts = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
            self._writer = pq.ParquetWriter(self._stream, table.schema, use_dictionary=texts)
        self._writer.write_table(table)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


@contextmanager
def open_results(path: PathLike, *, verbatim: bool = False) -> Iterator[CsvWriter | ParquetWriter]:
    """A writer for the format that the extension names, or else for CSV."""
    with open_output(path) as stream:
        writer: CsvWriter | ParquetWriter
        if extension(path) in (".parquet", ".pq"):
            writer = ParquetWriter(stream)
        else:
            writer = CsvWriter(
                stream, "\t" if extension(path) == ".tsv" else ",", verbatim=verbatim
            )
        with closing(writer):
            yield writer
