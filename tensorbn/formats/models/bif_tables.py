"""The numbers in a BIF probability block."""

import math
import re
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from tensorbn.errors import FormatError, ModelError
from tensorbn.formats.models.bif_syntax import Block, Source
from tensorbn.model.labels import listing, suggestion
from tensorbn.model.node import first_bad_row
from tensorbn.model.table import Table

RowNumbers: TypeAlias = dict[tuple[tuple[str, ...], ...], dict[str, int]]
"""By the parents' states, the row that the text of a label stands for. Families often repeat."""

_KEYWORD = re.compile(r"\s*+(table|default|property)(?![a-z_])", re.IGNORECASE)


def _numbers(lines: list[str]) -> np.ndarray | None:
    """The numbers on lines that have equally many, or None. Axes: lines, numbers."""
    with suppress(ValueError):
        if lines[0].strip():  # NumPy warns of an empty input.
            return np.loadtxt(lines, comments=None, ndmin=2)
    return None


class TableReader:
    """Reads one block. Its statements end in `;`, and are known by their position in it.

    `(a, b) p q;` is the row for those parent states, `default p q;` is every row that is not
    listed, and `table ...;` is all rows, with the child's axis first.
    """

    def __init__(
        self,
        source: Source,
        block: Block,
        child: str,
        parents: list[str],
        states: dict[str, tuple[str, ...]],
        known: RowNumbers,
    ) -> None:
        self.source, self.block, self.child, self.parents = source, block, child, parents
        self.states = states[child]
        self.parent_states = tuple(states[parent] for parent in parents)
        self.shape = (*map(len, self.parent_states), len(self.states))
        self._row_numbers = known.setdefault(self.parent_states, {})
        self._codes: list[dict[str, int]] = []

    def read(self) -> Table:
        return self._table(self._rows()[0])

    def check(self) -> None:
        """Raise `FormatError`, with the line, if the block is not a valid table."""
        rows, origins = self._rows()
        try:
            self._table(rows).check(self.parent_states)
        except ModelError as error:
            bad = first_bad_row(rows)
            position = self._position(origins[bad[0]]) if bad else self.block.start
            raise self.source.error(position, error) from None

    def _table(self, rows: np.ndarray) -> Table:
        return Table(self.child, self.states, rows.reshape(self.shape), self.parents)

    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The table, with its parents on one axis, and the statement that gave each row."""
        count, width = math.prod(self.shape[:-1]), self.shape[-1]
        statements = self.block.body.replace("\n", " ").split(";")
        keywords: dict[str, tuple[int, str]] = {}
        listed: dict[int, int] = {}
        lines = []
        for at, statement in enumerate(statements):
            label, _, numbers = statement.rpartition(")")
            if (row := self._row_numbers.get(label)) is None:
                if not label.lstrip().startswith("("):
                    self._note_keyword(at, statement, keywords)
                    continue
                row = self._row_numbers[label] = self._row_number(at, label)
            if listed.setdefault(row, at) != at:
                first = self.source.line(self._position(listed[row]))
                raise self._error(at, f"{self._row_name(row)} is already given on line {first}.")
            lines.append(numbers.replace(",", " "))

        if "table" in keywords:
            at, numbers = keywords["table"]
            if listed:
                raise self._error(at, 'it has both a "table" and labelled rows. Keep one.')
            rows = self._parsed([at], [numbers], count * width).reshape(width, count).T
            return rows, np.full(count, at)
        if "default" in keywords:
            at, numbers = keywords["default"]
            rows = np.repeat(self._parsed([at], [numbers], width), count, axis=0)
            origins = np.full(count, at, np.int32)
        elif len(listed) < count:
            missing = next(row for row in range(count) if row not in listed)
            others = count - len(listed) - 1
            fault = f"{self._row_name(missing)} is missing"
            raise self._error(None, f"{fault}, and {others:,} more." if others else f"{fault}.")
        else:
            rows, origins = np.empty((count, width)), np.empty(count, np.int32)
        if listed:
            order, ats = np.fromiter(listed, np.intp), list(listed.values())
            rows[order], origins[order] = self._parsed(ats, lines, width), ats
        return rows, origins

    def _note_keyword(self, at: int, statement: str, keywords: dict[str, tuple[int, str]]) -> None:
        if not statement.strip():
            return
        if not (found := _KEYWORD.match(statement)):
            wanted = '"table", "default" or a row such as "(yes, no) 0.2, 0.8;"'
            raise self._error(at, f'expected {wanted}, not "{self.source.shown(statement)}".')
        keyword = found[1].lower()
        if keyword in keywords and keyword != "property":
            raise self._error(at, f'"{keyword}" is given twice.')
        keywords[keyword] = at, statement[found.end() :].replace(",", " ")

    def _row_number(self, at: int, label: str) -> int:
        inner = label.lstrip()[1:]
        names = self.source.words(inner)
        if len(names) != len(self.parents):
            names = self.source.phrases(inner)
        if len(names) != len(self.parents):
            fault = f'"({self.source.shown(inner)})" must name one state for each of the '
            hint = ' Is a ";" missing?' if ")" in inner else ""
            raise self._error(at, f"{fault}{len(self.parents)} parents.{hint}")
        if not self._codes:
            self._codes = [{s: i for i, s in enumerate(states)} for states in self.parent_states]
        row = 0
        for name, parent, codes in zip(names, self.parents, self._codes, strict=True):
            if (code := codes.get(name)) is None:
                if ")" in name and "(" in name.partition(")")[2]:
                    raise self._error(at, 'this row does not end in ";".')
                raise self._error(
                    at,
                    f'"{self.source.shown(name)}" is not a state of "{parent}".'
                    f"{suggestion(name, codes)} The states are {listing(codes)}.",
                )
            row = row * len(codes) + code
        return row

    def _parsed(self, ats: list[int], lines: list[str], width: int) -> np.ndarray:
        """The numbers of several statements at once. Axes: statements, `width`."""
        values = _numbers(lines)
        if values is not None and values.shape == (len(lines), width):
            return values
        for at, line in zip(ats, lines, strict=True):
            words = line.split()
            if words and _numbers([line]) is None:
                word = next((word for word in words if _numbers([word]) is None), line)
                raise self._error(at, f'"{self.source.shown(word)}" is not a number.')
            if len(words) != width:
                raise self._error(at, f"expected {width:,} probabilities, not {len(words):,}.")
        raise self._error(None, "its numbers cannot be read.")

    def _row_name(self, row: int) -> str:
        codes = np.unravel_index(row, self.shape[:-1])
        family = zip(self.parents, self.parent_states, codes, strict=True)
        given = ", ".join(f"{parent}={states[code]}" for parent, states, code in family)
        return f"the row for {given}" if given else "the table"

    def _position(self, at: int) -> int:
        rest = self.block.body.split(";", at)[-1].lstrip()
        return self.block.body_start + len(self.block.body) - len(rest)

    def _error(self, at: int | None, fault: str) -> FormatError:
        position = self.block.start if at is None else self._position(at)
        return self.source.error(position, f'Node "{self.child}": {fault}')
