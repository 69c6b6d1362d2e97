"""Which of a table's columns are variables."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from tensorbn.advice import worded
from tensorbn.errors import EvidenceError
from tensorbn.model.labels import GAP, GAPS, Labels, fold, grouped, listing, suggestion
from tensorbn.model.structure import Structure

Sampler = Callable[[int], Iterable[object]]
"""Gives some cells of the column at a position."""


def match_columns(
    structure: Structure,
    headers: Sequence[object],
    cells: Sampler,
    ignore: Sequence[str] = (),
    levels: Sequence[object] = (),
) -> dict[int, int]:
    """Return the position of each variable's column. `levels` name the table's index, if any.

    A header finds its variable exactly, or else without case and outer spaces. Whatever would drop
    evidence in silence is an error: a header that looks like a misspelt variable, a variable that
    is only in the index, and a table without any variable.
    """
    texts, names = list(map(str, headers)), list(structure.observable_index)
    ignored = _ignored(texts, ignore, names)
    found: dict[int, int] = {}
    folded, others = None, {}
    for position, header in enumerate(texts):
        if position in ignored:
            continue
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
    _check_unrelated(structure, others, cells, found)
    for name in set(map(str, levels)).intersection(structure.observable_index).difference(ignore):
        if structure.index[name] not in found:
            raise EvidenceError(
                f'The variable "{name}" is in the table\'s index, which is not evidence. Use '
                "reset_index() to observe it, or rename_axis() to keep it as a label."
            )
    if others and not found and {fold(texts[at]) for at in ignored}.isdisjoint(folded or ()):
        raise EvidenceError(
            f"The table has no evidence: none of its columns is a variable. The header has "
            f"{listing(texts)}, and the variables are {listing(names)}."
        )
    return dict(sorted(found.items()))


def _ignored(headers: Sequence[str], ignore: Sequence[str], variables: Sequence[str]) -> set[int]:
    """Return the positions of the columns to ignore. A variable need not have one."""
    if not ignore:
        return set()
    exact, folded = grouped(headers, str), grouped(headers, fold)
    known, positions = set(map(fold, variables)), set()
    for name in ignore:
        positions.update(own := exact.get(name) or folded.get(fold(name), []))
        if not own and fold(name) not in known:
            raise EvidenceError(
                f'There is no column "{name}" to ignore.{suggestion(name, headers)} '
                f"The columns are {listing(headers)}."
            )
    return positions


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _check_unrelated(
    structure: Structure, headers: dict[int, str], cells: Sampler, taken: Container[int]
) -> None:
    """`headers` are by position. `taken` are the variables that have a column of their own."""
    variables, suspects = structure.observable_index, {}
    for position, header in headers.items():
        pieces = [piece.strip('" ') for piece in re.split(r"[,;\t|]", header)]
        if len(pieces) > 1 and any(piece in variables for piece in pieces):
            raise EvidenceError(
                f'Column "{header}" looks like several columns read with the wrong separator. '
                "read_rows() finds the separator itself."
            )
        if not ("=" in header and header.partition("=")[0] in variables):  # A column of results
            suspects[position] = _letters(header)
    for position, name, distance in _near_names(suspects, list(variables)):
        variable, letters = structure.index[name], suspects[position]
        if distance:
            if min(len(letters), len(_letters(name))) < 2 or letters == _letters(name) + "id":
                continue
            # Short words resemble each other by chance ("date", "Rate"), so the cells decide.
            agrees = _holds_states(structure.labels[variable], cells(position))
            if not agrees and (variable in taken or (agrees is False and len(letters) <= 4)):
                continue
        raise EvidenceError(
            f'Column "{headers[position]}" is not a variable. Did you mean "{name}"? '
            "Correct it, or if it is unrelated, leave it out with "
            f"{worded('ignore= in encode or read_rows', '--ignore')}."
        )


def _near_names(words: dict[int, str], names: Sequence[str]) -> Iterator[tuple[int, str, int]]:
    """Yield the key of a word, a name that is a slip or two from it, and the number of slips.

    Comparing each word with each name would take quadratic time, so most are ruled out first: two
    texts that are n slips apart hold the same letters once at most n are taken from each.
    """
    if not words:
        return
    choices = list(map(_letters, names))
    known = np.sort(np.concatenate([_remainders(choice, 2) for choice in choices]))
    for key, word in words.items():
        own = _remainders(word, slips := 1 if len(word) < 8 else 2)
        if (known.take(known.searchsorted(own), mode="clip") == own).any():
            near = process.extract(word, choices, scorer=OSA.distance, score_cutoff=slips)
            yield from ((key, names[at], int(distance)) for _, distance, at in near)


def _remainders(word: str, slips: int) -> np.ndarray:
    """Return a hash of a word's letters, in any order, for each way to take up to 1 or 2 away."""
    taken = np.array([0, *map(hash, set(word))], np.int64)
    total = np.array(list(map(hash, word)), np.int64).sum()
    return total - (taken if slips == 1 else np.add.outer(taken, taken).ravel())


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
