"""A CSV file as a stream of Arrow tables, in which every row knows its line."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import pyarrow as pa

from tensorbn.advice import option, worded
from tensorbn.formats.files import bad_file
from tensorbn.formats.rows.csv_header import HEAD_LINES, find_header
from tensorbn.formats.rows.csv_parser import closes_its_quotes, line_ends, parse, records_of

PIECE = 2**24
"""Characters that are parsed at a time."""

_LONGEST_ROW = 2**26
"""Characters after which a quoted cell is taken to be left open, so that memory stays bounded."""

_SEPARATOR = re.compile(r'(?!")[\x01-\t\x0b\x0c\x0e-\x7f]')
_LABELS = pa.dictionary(pa.int32(), pa.string())


class CsvRows:
    """All cells are text, so that nothing is retyped. Rows are numbered by their line."""

    unit = "line"

    def __init__(
        self, text: io.TextIOWrapper, name: str, variables: Collection[str], separator: str | None
    ) -> None:
        if separator is not None and not _SEPARATOR.fullmatch(str(separator)):
            fault = f'the separator must be one character, such as ";" or a tab, not {separator!r}.'
            raise bad_file(name, None, fault)
        self._text, self._name = text, name
        head = list(islice(text, HEAD_LINES))
        if binary := next((line for line, held in enumerate(head, 1) if "\0" in held), None):
            fault = "it holds a NUL character, so it is not CSV. Save a spreadsheet as CSV first."
            raise bad_file(name, binary, fault)
        self._header = find_header(head, variables, name, separator)
        self.names, self.separator = self._header.names, self._header.separator
        self.skipped = self._header.start
        self._encoded("".join(head[self.skipped : self._header.stop]), self.skipped + 1)
        self._head = head[self._header.stop :]

    def sample(self, position: int) -> list[str]:
        return [cells[position] for cells in self._header.below if position < len(cells)]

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
        count, last_line = line_ends(piece), piece[piece.rfind("\n", 0, -1) + 1 :]
        # Most pieces have a row on each line, and then only the last can leave a quote open.
        if closes_its_quotes(last_line, self.separator):
            with suppress(pa.ArrowInvalid):
                if len(table := parse(data, schema, self.separator)) == count:
                    return table, range(line, line + count), count, ""
        lines = io.StringIO(piece, newline="").readlines()
        kept, numbers, used = self._scan(lines, line, last=last)
        table = parse("".join(kept).encode(), schema, self.separator, any_length=True)
        return table, numbers, used, "".join(lines[used:])

    def _scan(self, lines: list[str], line: int, *, last: bool) -> tuple[list[str], list[int], int]:
        """The records that are rows, the number of each one's first line, and the lines used."""
        kept: list[str] = []
        numbers: list[int] = []
        width = len(self.names)
        for start, stop, cells in records_of(lines, self.separator):
            record = "".join(lines[start:stop])
            if stop == len(lines) and not last and len(record) < _LONGEST_ROW:
                return kept, numbers, start  # It may go on in the next piece.
            may_be_open = stop > start + 1 or stop == len(lines)
            if may_be_open and not closes_its_quotes(record, self.separator):
                fault = "a cell begins with a quotation mark, but does not end with one."
                raise bad_file(self._name, line + start, fault)
            if cells == width:
                kept.append(record)
                numbers.append(line + start)
            elif cells > 1 or record.replace('"', "").strip():
                raise bad_file(
                    self._name,
                    line + start,
                    f"the header has {width} cells, but this row has {cells}. Keep the separators "
                    f"of empty cells, and quote cells that hold {self.separator!r}. If that is not "
                    f"the separator, name it with {option('separator')}.",
                )
        return kept, numbers, len(lines)

    def _encoded(self, text: str, line: int) -> bytes:
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            raise bad_file(
                self._name,
                line + text.count("\n", 0, error.start),
                f"this is not {self._text.encoding.upper()} text. Save the file as UTF-8, or name "
                "its encoding, as in " + worded('encoding="cp1252".', "--encoding cp1252."),
            ) from None
