"""The one place where CSV text is parsed, by Arrow. Every cell is text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_LINE_END = r"\r\n|\r|\n"
_BLOCK_BYTES = 2**21


class Record(NamedTuple):
    """One row of a file, which takes several lines if a quoted cell holds a line end."""

    start: int
    stop: int
    """Its lines, as a slice."""
    width: int
    """The number of its cells. A blank line has one."""


def parse(data: bytes, schema: pa.Schema, separator: str, *, any_length: bool = False) -> pa.Table:
    """Return the rows of some whole records, which must fit the schema.

    Unless they may be of `any_length`, they are parsed in parallel, and a row of megabytes raises
    `ArrowInvalid`.
    """
    if not data:
        return schema.empty_table()
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            column_names=schema.names, block_size=len(data) + 1 if any_length else _BLOCK_BYTES
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=b'"' in data,
            ignore_empty_lines=len(schema) > 1,  # In a single column they are gaps.
        ),
        pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
    )


def records_of(lines: Sequence[str], separator: str) -> list[Record]:
    """Return where each record lies among the lines, whatever its number of cells.

    Arrow tells that only of rows that do not fit, so it is asked for a single column.
    """
    if not (data := _encoded(lines)):
        return []
    wider: dict[int, Any] = {}

    def note(row: Any) -> str:
        wider[row.number] = row
        return "skip"

    narrow = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=["only"], block_size=len(data) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=note,
        ),
        pyarrow.csv.ConvertOptions(column_types={"only": pa.string()}),
    )
    breaks = iter(pc.count_substring_regex(narrow[0], _LINE_END).to_pylist())
    records, start, count = [], 0, len(narrow) + len(wider)
    for number in range(1, count + 1):
        row = wider.get(number)
        stop = start + 1 + (next(breaks) if row is None else line_ends(row.text))
        width = 1 if row is None else row.actual_columns
        records.append(Record(start, len(lines) if number == count else stop, width))
        start = stop
    return records


def cells_of(lines: Sequence[str], records: Sequence[Record], separator: str) -> list[list[str]]:
    """Return the cells of each of these records."""
    by_width = defaultdict(list)
    for record in records:
        by_width[record.width].append(record)
    cells: dict[Record, list[str]] = {}
    for width, alike in by_width.items():
        data = _encoded([line for start, stop, _ in alike for line in lines[start:stop]])
        schema = pa.schema((str(at), pa.string()) for at in range(width))
        columns = parse(data, schema, separator, any_length=True).columns
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        cells.update(zip(alike, map(list, rows), strict=False))
    return [cells.get(record, [""]) for record in records]


def _encoded(lines: Sequence[str]) -> bytes:
    """What did not decode becomes "?" here, and is refused where the rows are read."""
    return "".join(lines).encode(errors="replace")


def line_ends(text: str) -> int:
    """Return how many line ends of any kind a text holds."""
    count = text.count("\n")
    return count + text.count("\r") - text.count("\r\n") if "\r" in text else count


def closes_its_quotes(record: str, separator: str) -> bool:
    """Return whether each cell that begins with a quotation mark ends with one.

    Arrow does not check this, and lets a mark that is left open swallow later rows.
    """
    if '"' not in record:
        return True
    mark = re.escape(separator)
    cell = rf'(?:"(?:[^"]++|"")*+"|(?!")[^{mark}\r\n]*+)'
    return bool(re.fullmatch(rf"{cell}(?:{mark}{cell})*+(?:{_LINE_END})?", record))
