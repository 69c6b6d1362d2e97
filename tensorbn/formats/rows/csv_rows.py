"""A CSV file as a stream of Arrow tables, in which every row knows its line."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from tensorbn.formats.files import bad_file
from tensorbn.formats.rows.csv_header import HEAD_LINES, find_header

PIECE = 2**24
"""Characters that are parsed at a time."""

_LABELS = pa.dictionary(pa.int32(), pa.string())


class CsvRows:
    """All cells are text, so that nothing is retyped. Rows are numbered by their line."""

    unit = "line"

    def __init__(self, text: io.TextIOWrapper, name: str, variables: Collection[str]) -> None:
        self._text, self._name = text, name
        head = list(islice(text, HEAD_LINES))
        if binary := next((line for line, held in enumerate(head, 1) if "\0" in held), None):
            fault = "it holds a NUL character, so it is not CSV. Save a spreadsheet as CSV first."
            raise bad_file(name, binary, fault)
        self._header = find_header(head, variables, name)
        self.names, self.separator = self._header.names, self._header.separator
        self.skipped = self._header.start
        self._encoded("".join(self.names), self.skipped + 1)
        self._head = head[self._header.stop :]

    def sample(self, position: int) -> list[str]:
        cells: list[str] = []
        with suppress(csv.Error):
            for record in csv.reader(self._head, delimiter=self.separator):
                cells += record[position : position + 1]
        return cells

    def tables(self, labelled: Collection[int]) -> Iterator[tuple[pa.Table, Sequence[int]]]:
        """Rows with their lines. The columns at `labelled` are dictionary-encoded."""
        schema = pa.schema(
            (str(at), _LABELS if at in labelled else pa.string()) for at in range(len(self.names))
        )
        line, rest = self._header.stop + 1, "".join(self._head)
        while True:
            piece = rest + self._text.read(PIECE) + self._text.readline()
            ahead = self._text.readline()
            table, lines, used, rest = self._piece(piece, line, schema, last=not ahead)
            yield table, lines
            if not ahead:
                return
            line, rest = line + used, rest + ahead

    def _piece(
        self, piece: str, line: int, schema: pa.Schema, *, last: bool
    ) -> tuple[pa.Table, Sequence[int], int, str]:
        """The whole rows in some lines, their lines, the lines used, and the text left over."""
        if piece and piece[-1] not in "\r\n":
            piece += "\n"
        data = self._encoded(piece, line)
        count = data.count(b"\n")
        if b"\r" in data:
            count += data.count(b"\r") - data.count(b"\r\n")
        with suppress(pa.ArrowInvalid, csv.Error):
            # Most pieces have a row on each line, and then only the last can leave a quote open.
            self._check_quotes(piece[piece.rfind("\n", 0, -1) + 1 :])
            if len(table := self._parse(data, schema)) == count:
                return table, range(line, line + count), count, ""
        lines = io.StringIO(piece, newline="").readlines()
        kept, numbers, used = self._scan(lines, line, last=last)
        table = self._parse("".join(kept).encode(), schema)
        return table, numbers, used, "".join(lines[used:])

    def _scan(self, lines: list[str], line: int, *, last: bool) -> tuple[list[str], list[int], int]:
        """The lines that hold rows, the number of each row's first, and how many were used.

        Arrow does not say on which line a row is, and lets an open quote swallow later rows.
        """
        kept, numbers, start = [], [], 0
        width = len(self.names)
        reader = csv.reader(lines, delimiter=self.separator)
        try:
            for cells in reader:
                record = lines[start : reader.line_num]
                if reader.line_num == len(lines) and not last:
                    break  # It may go on in the next piece.
                if len(record) > 1 or reader.line_num == len(lines):
                    self._check_quotes("".join(record))
                if len(cells) == width or (width == 1 and not cells):
                    kept += record
                    numbers.append(line + start)
                elif "".join(cells).strip() or len(cells) > 1:
                    raise bad_file(
                        self._name,
                        line + start,
                        f"the header has {width} cells, but this row has {len(cells)}. Keep the "
                        f"separators of empty cells, and quote cells that hold "
                        f"{self.separator!r}.",
                    )
                start = reader.line_num
        except csv.Error:
            fault = "a cell begins with a quotation mark, but does not end with one."
            raise bad_file(self._name, line + start, fault) from None
        return kept, numbers, start

    def _check_quotes(self, records: str) -> None:
        lines = io.StringIO(records, newline="")
        list(csv.reader(lines, delimiter=self.separator, strict=True))

    def _parse(self, data: bytes, schema: pa.Schema) -> pa.Table:
        if not data:
            return schema.empty_table()
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=schema.names, block_size=2**21),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=len(schema) > 1,  # In a single column they are gaps.
            ),
            pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
        )

    def _encoded(self, text: str, line: int) -> bytes:
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            raise bad_file(
                self._name,
                line + text.count("\n", 0, error.start),
                f"this is not {self._text.encoding.upper()} text. Save the file as UTF-8, or name "
                'its encoding: --encoding cp1252, or in Python encoding="cp1252".',
            ) from None
