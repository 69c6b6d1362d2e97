"""The top of a CSV file: its separator, and which line is the header."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from tensorbn.formats.files import bad_file
from tensorbn.formats.rows.csv_parser import Record, cells_of, records_of
from tensorbn.model.labels import fold

HEAD_LINES = 200
"""The header must be among a file's first so many lines."""

_SEPARATORS = "\t;|,"
"""Of two that fit alike, the earlier wins: commas are far more often part of a cell."""


class Header(NamedTuple):
    separator: str
    names: list[str]
    start: int
    """The number of lines above the header."""
    stop: int
    """The number of lines above the first row."""
    below: list[list[str]]
    """The cells of the first rows."""


def find_header(
    lines: list[str], variables: Collection[str], name: str, separator: str | None
) -> Header:
    """Return the first record that names a variable, or else the first that is no title."""
    wanted = set(map(fold, variables))
    filled = {
        mark: [r for r in records_of(lines, mark) if r.stop > r.start + 1 or lines[r.start].strip()]
        for mark in separator or _SEPARATORS
    }
    ranked = sorted(filled, key=lambda mark: _fit(filled[mark], mark), reverse=True)

    def header(mark: str) -> Header | None:
        pairs = zip(filled[mark], cells_of(lines, filled[mark], mark), strict=True)
        found = {record: cells for record, cells in pairs if _filled(cells)}
        rows = list(found.values())
        if (at := _naming(rows, wanted) if wanted else _first_after_title(rows)) is None:
            return None
        record = list(found)[at]
        return Header(mark, rows[at], record.start, record.stop, rows[at + 1 :])

    if wanted and (naming := next(filter(None, map(header, ranked)), None)):
        return naming
    wanted = set()
    if not (first := header(ranked[0])):
        raise bad_file(name, None, "it is empty. Expected a header that names the variables.")
    return first


def _fit(records: list[Record], separator: str) -> tuple[int, bool]:
    """Return how many records a separator splits alike, and whether to take it if none does."""
    widths = Counter(record.width for record in records)
    unsplit = widths.pop(1, 0)
    alike = max(widths.values(), default=0)
    return (alike, False) if alike >= max(unsplit // 2, 1) else (0, separator == ",")


def _naming(rows: list[list[str]], wanted: set[str]) -> int | None:
    """Return the position of the header, among the rows that name a variable."""
    naming = (at for at, cells in enumerate(rows) if not wanted.isdisjoint(map(fold, set(cells))))
    if (first := next(naming, None)) is None:
        return None
    return next((at for at in naming if _titles(rows, first, at)), first)


def _first_after_title(rows: list[list[str]]) -> int | None:
    most = max(map(_filled, rows), default=0)
    return next((at for at, cells in enumerate(rows) if not _is_title(cells, most)), None)


def _is_title(cells: list[str], columns: int) -> bool:
    """A title begins in the first column, and fills at most half of them."""
    return bool(cells[0].strip()) and 2 * _filled(cells) <= columns


def _titles(rows: list[list[str]], start: int, stop: int) -> bool:
    """Whether these rows are a title above `stop`, though they name a variable, as "Asia"."""
    if stop == start + 1 and len(rows[start]) < len(rows[stop]):
        return True
    return all(_is_title(cells, _filled(rows[stop])) for cells in rows[start:stop])


def _filled(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))
