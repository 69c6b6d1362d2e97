"""One column of a file that has no model: labels, or measurements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tensorbn.advice import option, worded
from tensorbn.errors import EvidenceError
from tensorbn.evidence.bins import is_id
from tensorbn.evidence.label_columns import are_measurements
from tensorbn.evidence.measurements import spelled_numbers
from tensorbn.evidence.states import MOST_STATES, states_of
from tensorbn.evidence.tables import cells_of
from tensorbn.formats.rows.numbers import check_points, numbers_in, with_points
from tensorbn.formats.rows.open_table import OpenTable
from tensorbn.model.labels import GAP, GAPS, Labels, fold, grouped, is_missing, plain

_FEWEST_IDS = 20
"""So many values without a repeat are ids or measurements."""
_MOST_CODES = 10
"""A column of more numbers than this has points in place of its decimal commas."""
_LEADING_ZERO = r"^0\d+$"
"""As in a postcode, which is a label."""
_STAR = "*"


class Column:
    """The distinct cells of a column so far, and each row's position among them.

    Once there are too many for states, it keeps each row's number instead, if all are numbers.
    """

    def __init__(self, file: OpenTable, position: int, name: str) -> None:
        self._file, self._position, self.name = file, position, name
        self.cells: dict[object, int] = {}
        self.filled = 0
        """The number of rows that are no gap."""
        self.last_filled = np.zeros(0, bool)
        """Whether each of the rows that were added last is no gap."""
        self._codes: list[np.ndarray] = []
        self._numbers: list[np.ndarray] | None = None
        self._ordered = False
        self._ambiguity: EvidenceError | None = None

    def add(self, column: pa.ChunkedArray, lines: Sequence[int]) -> None:
        """Take in the next rows."""
        if pa.types.is_nested(column.type):
            raise EvidenceError(f'Column "{self.name}" holds {column.type}, not labels. Ignore it.')
        if self._numbers is not None:
            self._add_numbers(column, lines)
            return
        if len(self.cells) > MOST_STATES:  # It will be left out or refused.
            self.last_filled = np.zeros(len(column), bool)
            return
        cells = cells_of(column, 0, len(column))
        self._ordered = pa.types.is_dictionary(column.type) and column.type.ordered
        if self._ordered and isinstance(cells, pd.Categorical):
            positions, distinct = cells.codes, cells.categories
        else:
            positions, distinct = cells.factorize()
        if len(distinct) > MOST_STATES and self._turn_to_numbers(column, lines):
            return
        lookup = np.array([*map(self._code, distinct), GAP])
        codes = lookup[positions].astype(np.min_scalar_type(-len(self.cells) - 1))
        self._note_ambiguity(column, lines)
        self._codes.append(codes)
        self._count((codes != GAP) & (codes != self.cells.get(_STAR, GAP)))
        if len(self.cells) > MOST_STATES:
            self._numbers = self._as_numbers()

    def _count(self, filled: np.ndarray) -> None:
        self.last_filled = filled
        self.filled += int(np.count_nonzero(filled))

    def _code(self, cell: object) -> int:
        cell = plain(cell) if isinstance(cell, str) else cell
        is_word = fold(str(cell)) in GAPS and cell != _STAR and not self._ordered
        if is_missing(cell) or cell == "" or is_word:
            return GAP
        return self.cells.setdefault(cell, len(self.cells))

    def _note_ambiguity(self, column: pa.ChunkedArray, lines: Sequence[int]) -> None:
        """It matters only if the column turns out to be numbers."""
        if self._file.separator == ";" and not self._ambiguity and not self._codes:
            try:
                check_points(self._file, self._position, column.cast(pa.string()), lines)
            except EvidenceError as error:
                self._ambiguity = error

    def _texts(self) -> pa.Array:
        return with_points(pa.array(map(str, self.cells), pa.string()), self._file.separator)

    def _as_numbers(self) -> list[np.ndarray] | None:
        """Return the rows so far as numbers, or None if they hold anything else."""
        numbers = spelled_numbers(self._texts())
        if self._ordered or np.isnan(numbers).sum() > (_STAR in self.cells):
            return None
        return [np.append(numbers, np.nan)[codes] for codes in self._codes]

    def _turn_to_numbers(self, column: pa.ChunkedArray, lines: Sequence[int]) -> bool:
        numbers = numbers_in(self._file, column)
        if _first_text(column, numbers) is not None or (earlier := self._as_numbers()) is None:
            return False
        self._note_ambiguity(column, lines)
        self._numbers = [*earlier, numbers]
        self._count(~np.isnan(numbers))
        return True

    def _add_numbers(self, column: pa.ChunkedArray, lines: Sequence[int]) -> None:
        numbers = numbers_in(self._file, column)
        if (row := _first_text(column, numbers)) is not None:
            raise EvidenceError(
                f'{self._file.place(lines[row], self.name)}: "{column[row]}" is not a number, as '
                "the cells above it are. Correct it, or leave the column out with "
                f"{option('ignore')}."
            )
        self._numbers = [*(self._numbers or ()), numbers]
        self._count(~np.isnan(numbers))

    def _measurements(self) -> np.ndarray | None:
        """Return the column as numbers, if they are too many or too unique to be states."""
        pieces = self._numbers
        if pieces is None:
            numbers = np.unique(spelled_numbers(texts := self._texts()))
            padded = pc.any(pc.match_substring_regex(texts, _LEADING_ZERO)).as_py()
            if not padded and are_measurements(numbers[~np.isnan(numbers)], self.filled):
                pieces = self._as_numbers()
        return None if pieces is None else np.concatenate(pieces)

    def _never_repeats(self) -> bool:
        return self.filled == len(self.cells) - (_STAR in self.cells)

    def why_no_variable(self) -> str | None:
        """Return the reason to leave the column out, if there is one."""
        if not self.filled:
            return "it has no values"
        if (numbers := self._measurements()) is not None:
            has_ids = _are_ids(numbers[~np.isnan(numbers)], self.name)
        else:
            has_ids = self._never_repeats() and (
                self.filled >= _FEWEST_IDS or fold(self.name) == "id"
            )
        return "no value in it repeats" if has_ids and not self._ordered else None

    def values(self, match_case: bool | None) -> Any:
        """Return the column as a pandas `Categorical`, or as floats if it holds measurements."""
        if (numbers := self._measurements()) is not None:
            if self._ambiguity:
                raise self._ambiguity
            return numbers
        cells = list(self.cells)
        if self._file.separator and len(cells) > _MOST_CODES and self._as_numbers() is not None:
            if self._ambiguity:
                raise self._ambiguity
            cells = self._texts().to_pylist()
        if _STAR in self.cells and not (self._ordered or 2 * _STAR in self.cells):  # No rating
            cells[self.cells[_STAR]] = None
        if self._ordered:
            states = states_of(self.name, pd.Categorical([], cells))
        else:
            cells = cells if match_case else self._in_one_case(cells, refuse=match_case is None)
            states = states_of(self.name, pd.array(cells, object))
        lookup = np.array([*map(Labels(states).code, cells), GAP], np.int16)
        codes = lookup[np.concatenate(self._codes)]
        return pd.Categorical.from_codes(codes, list(states), ordered=self._ordered)

    def _in_one_case(self, cells: list[Any], *, refuse: bool) -> list[Any]:
        texts = (cell if isinstance(cell, str) else "" for cell in cells)
        for first, *others in grouped(texts, lambda text: fold(text) or None).values():
            if others and refuse:
                raise EvidenceError(
                    f'Column "{self.name}" has both "{cells[first]}" and "{cells[others[0]]}". '
                    "If they are one state, pass "
                    f"{worded('match_case=False', '--no-match-case')}, and otherwise "
                    f"{worded('match_case=True', '--match-case')}."
                )
            for other in others:
                cells[other] = cells[first]
        return cells


def _first_text(column: pa.ChunkedArray, numbers: np.ndarray) -> int | None:
    """Return the first row that is neither a number nor a gap, if there is one."""
    rows = np.flatnonzero(np.isnan(numbers))
    cells = column.take(rows).cast(pa.large_string())
    for text in cells.unique().drop_null().to_pylist():
        if text.strip() and fold(text) not in GAPS:
            return int(rows[cells.index(text).as_py()])
    return None


def _are_ids(numbers: np.ndarray, name: str) -> bool:
    """Return whether numbers count the rows off: whole, distinct, and rising, dense or so named."""
    if not np.array_equal(numbers, np.floor(numbers)) or len(np.unique(numbers)) < len(numbers):
        return False
    dense = np.ptp(numbers) < 2 * len(numbers)
    counts_off = len(numbers) >= _FEWEST_IDS and (dense or (np.diff(numbers) > 0).all())
    return bool(counts_off) or is_id(name, numbers, len(numbers))
