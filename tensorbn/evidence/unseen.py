"""Rows to predict from, which may hold labels that the model never saw."""

import math
from collections.abc import Container, Set

import numpy as np
import pandas as pd

from tensorbn.errors import EvidenceError
from tensorbn.evidence.encode import cases_of, to_evidence
from tensorbn.evidence.evidence import Evidence, Likelihood
from tensorbn.evidence.label_columns import is_gap_text
from tensorbn.evidence.reading import Reading
from tensorbn.evidence.tables import is_mixed
from tensorbn.model.intervals import Intervals, as_number
from tensorbn.model.labels import GAP, GAPS, fold, listing
from tensorbn.model.structure import Structure

_FEWEST_TELLING_CELLS = 10
"""So many cells of one unseen label, and no other, are a new spelling rather than chance."""


def encode_with_unseen(
    structure: Structure,
    frame: pd.DataFrame,
    *,
    target: str | None = None,
    seldom_repeating: Container[str] = (),
) -> Evidence:
    """Return a table as evidence, in which a label that is no state is a gap.

    Raise `EvidenceError` where that would hide a fault: in the `target`, in measurements, and in
    a column whose spelling has changed. Those that are `seldom_repeating`, such as people's names,
    are expected to be new throughout.
    """
    reading = Reading(unknown_is_gap=True, gaps=GAPS)
    evidence = to_evidence(structure, cases_of(structure, frame, reading))
    for name, codes in evidence.codes.items():
        if name in frame:
            column = frame[name]
        elif headers := [header for header in frame if fold(header) == fold(name)]:
            column = frame[headers[0]]
        else:
            continue
        if not (reading.unknown_cells[name] or is_mixed(column.array)):
            continue
        if not len(cells := _unseen_cells(column[codes == GAP])):
            continue
        unseen, states = list(cells.unique()), structure.labels[structure.index[name]].states
        has = f'Column "{name}" holds {listing(unseen, 3)}'
        if isinstance(states, Intervals):
            raise EvidenceError(
                f"{has}, but takes numbers in {listing(states)}. Correct or empty those cells."
            )
        if name == target:
            raise EvidenceError(
                f"{has}, which the network cannot predict: its states are {listing(states)}. "
                "Correct or drop those rows, or learn from rows that have every state."
            )
        is_telling = len(unseen) > 1 or len(cells) >= _FEWEST_TELLING_CELLS
        if np.max(codes) == GAP and (
            (is_telling and name not in seldom_repeating)
            or set(map(_kind, unseen)).isdisjoint(map(_kind, states))
        ):
            raise EvidenceError(
                f"{has}, and none of its states, which are {listing(states)}. Spell the cells as "
                "those, or empty the column to predict without it."
            )
    return evidence


def _unseen_cells(without_state: pd.Series) -> pd.Series:
    """Return the texts of the cells that are neither gaps nor soft evidence."""
    cells = without_state.dropna()
    if is_mixed(cells.array):
        cells = cells[[not isinstance(cell, Likelihood | Set) for cell in cells]]
    texts = cells.astype(str)
    return texts[~texts.isin(list(filter(is_gap_text, texts.unique())))]


def _kind(label: str) -> type:
    if fold(label) in ("true", "false"):
        return bool
    return str if math.isnan(as_number(label)) else float
