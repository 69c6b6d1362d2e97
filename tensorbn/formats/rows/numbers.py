"""Numbers in files of rows, where a decimal comma may stand for the point."""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensorbn.errors import EvidenceError
from tensorbn.evidence.measurements import spelled_numbers
from tensorbn.formats.rows.open_table import OpenTable
from tensorbn.model.labels import GAP

_WITH_COMMA = r"^\s*([+-]?\d*),(\d+(?:[eE][+-]?\d+)?)\s*$"
_THOUSANDS = r"^\s*[+-]?[1-9]\d{0,2}%s\d{3}\s*$"
_WITH_POINT = r"^\s*[+-]?\d*\.\d"


def _matching(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def with_points(cells: pa.Array | pa.ChunkedArray, separator: str) -> pa.Array | pa.ChunkedArray:
    """Return a CSV column's text with a point for each decimal comma.

    "1,200" stays as it is, unless semicolons or the other cells show that it is no thousand.
    """
    if not pc.any(pc.match_substring(cells, ",")).as_py():
        return cells
    certain = _matching(cells, _WITH_COMMA) & ~_matching(cells, _THOUSANDS % ",")
    if separator == ";" or certain.any():
        return pc.replace_substring_regex(cells, _WITH_COMMA, r"\1.\2")
    return cells


def check_points(
    file: OpenTable, position: int, cells: pa.ChunkedArray, lines: Sequence[int]
) -> None:
    """Refuse "1.200" between semicolons, unless other cells show that points are decimal.

    Countries that separate by semicolons write that for 1200.
    """
    if file.separator == ";" and (grouped := _matching(cells, _THOUSANDS % r"\.")).any():
        if (_matching(cells, _WITH_POINT) & ~grouped).any():
            return
        text = cells[row := int(grouped.argmax())].as_py().strip()
        raise EvidenceError(
            f'{file.place(lines[row], file.headers[position])}: "{text}" could be a '
            f"fraction or thousands. Write {text}0 or {text.replace('.', '')}."
        )


def numbers_in(file: OpenTable, cells: pa.ChunkedArray) -> np.ndarray:
    """Return the number in each cell of a file's column, or NaN."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        numbers = cells.to_numpy()
        return numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)
    if pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.int8())
    return spelled_numbers(with_points(cells.cast(pa.large_string()), file.separator))


def observed_rows(codes: Iterable[np.ndarray]) -> np.ndarray:
    """Return whether each row has anything in it, given some columns' codes."""
    return reduce(np.logical_or, (column != GAP for column in codes), np.asarray(False))


def weights_of(
    file: OpenTable,
    position: int,
    cells: pa.ChunkedArray,
    lines: Sequence[int],
    observed: np.ndarray,
) -> np.ndarray:
    """Return how many times each row counts. A row that is not `observed` needs no weight."""
    values = np.where(observed, numbers_in(file, cells), 0).astype(np.float64)
    if not (good := (values >= 0) & (values < np.inf)).all():
        row = int(good.argmin())
        raise EvidenceError(
            f'{file.place(lines[row], file.headers[position])}: "{cells[row]}" is not a weight. '
            "Write a number that is not negative, such as 3 or 0.5."
        )
    if file.separator:
        counted = pc.if_else(np.broadcast_to(observed, len(cells)), cells, "")
        check_points(file, position, counted, lines)
    return values
