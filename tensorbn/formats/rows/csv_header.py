"""The top of a CSV file: its separator, and which line is the header."""

import csv
import re
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tensorbn.formats.files import bad_file
from tensorbn.model.labels import fold

HEAD_LINES = 200
"""The header must be among a file's first so many lines."""

_SEPARATORS = ",;\t|"


class Header(NamedTuple):
    separator: str
    names: list[str]
    start: int
    """The number of lines above the header."""
    stop: int
    """The number of lines above the first row."""


def find_header(lines: list[str], variables: Collection[str], name: str) -> Header:
    """The first record that names a variable, or else the first that is no title.

    The sniffer is asked for the separator alone. Left to choose the header too, it would skip
    rows of data that are narrower than the rest.
    """
    wanted = set(map(fold, variables))

    def names_one(cells: list[str]) -> bool:
        return any(fold(cell) in wanted for cell in cells)

    likely = (at for at, line in enumerate(lines) if names_one(re.split(f'[{_SEPARATORS}"]', line)))
    filled = [at for at, line in enumerate(lines) if line.strip()] or [0]
    sniffed = _sniff(lines[next(likely, filled[len(filled) // 2]) :])
    # Decimal commas can look like the separator, but then no cell is a variable.
    for separator in dict.fromkeys(sniffed + _SEPARATORS):
        records = _records(lines, separator)
        if naming := [at for at, record in enumerate(records) if names_one(record.names)]:
            first = naming[0]
            return records[next((at for at in naming[1:] if _titles(records, first, at)), first)]
    if not (records := _records(lines, sniffed)):
        raise bad_file(name, None, "it is empty. Expected a header that names the variables.")
    most = max(_filled(record.names) for record in records)
    return next(record for record in records if not _is_title(record, most))


def _records(lines: list[str], separator: str) -> list[Header]:
    """Those that are not blank, each as if it were the header."""
    records, start = [], 0
    reader = csv.reader(lines, delimiter=separator)
    with suppress(csv.Error):  # Faults below the header are reported when the rows are read.
        for cells in reader:
            if _filled(cells):
                records.append(Header(separator, cells, start, reader.line_num))
            start = reader.line_num
    return records


def _is_title(record: Header, columns: int) -> bool:
    """A title begins in the first column, and fills at most half of them."""
    return bool(record.names[0].strip()) and 2 * _filled(record.names) <= columns


def _titles(records: list[Header], start: int, stop: int) -> bool:
    """Whether these records are a title above `stop`, though they name a variable, as "Asia"."""
    below = records[stop].names
    if stop == start + 1 and len(records[start].names) < len(below):
        return True
    return all(_is_title(record, _filled(below)) for record in records[start:stop])


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _sniff(lines: list[str]) -> str:
    import duckdb  # A fifth of a second, which only files of rows should pay.

    whole = [line.rstrip("\r\n") for line in lines if line.strip() and line.count('"') % 2 == 0]
    separator = ","
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        sample = Path(folder, "sample.csv")
        sample.write_text("\n".join([*whole, ""]), encoding="utf-8", errors="replace")
        # One ragged row makes a strict sniff see a single column, which would hide the real fault.
        for lenient in ("false", "true"):
            with suppress(duckdb.Error):
                [(separator,)] = database.execute(
                    f"""SELECT Delimiter FROM sniff_csv(?, header = false, all_varchar = true,
                        quote = '"', escape = '"', comment = '', ignore_errors = {lenient})""",
                    [str(sample)],
                ).fetchall()
                if any(separator in line for line in whole[:1]):
                    break
    return separator
