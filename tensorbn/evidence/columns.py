"""Which of a table's columns are variables."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial

from rapidfuzz import process
from rapidfuzz.distance import OSA

from tensorbn.errors import EvidenceError
from tensorbn.model.labels import GAP, GAPS, Labels, fold, grouped, listing
from tensorbn.model.structure import Structure


def match_columns(
    structure: Structure, headers: Sequence[object], cells: Callable[[int], Iterable[object]]
) -> dict[int, int]:
    """The position of each variable's column. `cells` gives a sample of the column at a position.

    A header finds its variable exactly, or else without case and outer spaces. One that looks
    like a misspelt variable is an error, because ignoring it would drop evidence in silence.
    """
    found: dict[int, int] = {}
    folded, others, names = None, {}, list(structure.observable_index)
    for position, header in enumerate(map(str, headers)):
        variable = structure.observable_index.get(header)
        if variable is None:
            folded = folded or grouped(names, fold)
            options = [names[at] for at in folded.get(fold(header), [])]
            if len(options) > 1:
                raise EvidenceError(
                    f'Column "{header}" could be any of {listing(options)}. Spell it exactly.'
                )
            if not options:
                others[position] = header
                continue
            variable = structure.index[options[0]]
        if variable in found:
            raise EvidenceError(
                f'Columns "{headers[found[variable]]}" and "{header}" are both the variable '
                f'"{structure.names[variable]}". Keep one.'
            )
        found[variable] = position
    for position, header in others.items():
        _check_unrelated(structure, header, partial(cells, position), found)
    return dict(sorted(found.items()))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _check_unrelated(
    structure: Structure, header: str, cells: Callable[[], Iterable], taken: Container[int]
) -> None:
    """`taken` are the variables that have a column of their own."""
    pieces = [piece.strip('" ') for piece in re.split(r"[,;\t|]", header)]
    if len(pieces) > 1 and any(piece in structure.observable_index for piece in pieces):
        raise EvidenceError(
            f'Column "{header}" looks like several columns read with the wrong separator. '
            "read_rows() finds the separator itself."
        )
    if "=" in header and header.partition("=")[0] in structure.observable_index:
        return  # A column of results.
    letters = _letters(header)
    slips = 1 if len(letters) < 8 else 2
    names = list(structure.observable_index)
    for name, distance, _ in process.extract(
        header, names, scorer=OSA.distance, processor=_letters, score_cutoff=slips
    ):
        variable = structure.index[name]
        if distance:
            if min(len(letters), len(_letters(name))) < 2 or letters == _letters(name) + "id":
                continue
            # Short words resemble each other by chance ("date", "Rate"), so the cells decide.
            agrees = _holds_states(structure.labels[variable], cells())
            if not agrees and (variable in taken or (agrees is False and len(letters) <= 4)):
                continue
        raise EvidenceError(
            f'Column "{header}" is not a variable. Did you mean "{name}"? '
            "Correct it, or give it a clearly different name if it is unrelated."
        )


def _holds_states(labels: Labels, cells: Iterable[object]) -> bool | None:
    """Whether at least half of the filled cells are states. None where there are only gaps."""
    states = others = gaps = 0
    for cell in cells:
        try:
            if labels.code(cell, GAPS) == GAP:
                gaps += 1
            else:
                states += 1
        except EvidenceError:
            others += 1
    return None if gaps and not (states or others) else states >= max(others, 1)
