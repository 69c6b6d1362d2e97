"""Evidence that is read cell by cell: dicts, and columns of Python objects."""

import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from itertools import chain, repeat

import numpy as np

from tensorbn.arrays import is_traced
from tensorbn.errors import ONLY_SOME_TRACE, BadCell, EvidenceError
from tensorbn.evidence.block import Block, Cases, blank_codes, checked_weights
from tensorbn.evidence.evidence import Likelihood
from tensorbn.evidence.reading import Reading
from tensorbn.model.labels import GAP, Labels
from tensorbn.model.structure import Structure


def _one_of(labels: Labels, options: Collection[object]) -> np.ndarray:
    codes = [labels.code(option) for option in options]
    if not codes or GAP in codes:
        raise EvidenceError(f"{options!r} must hold at least one state, and only states.")
    weights = np.zeros(len(labels.states))
    weights[codes] = 1
    return weights


def _is_several(cell: object) -> bool:
    return isinstance(cell, Collection) and getattr(cell, "ndim", 1) > 0


def read_cells(
    structure: Structure,
    variable: int,
    cells: Iterable[tuple[int, object]],
    codes: np.ndarray,
    first_row: int | None,
    reading: Reading,
) -> np.ndarray | None:
    """Write one variable's (row, cell) pairs into `codes`. Returns its likelihoods, if any."""
    labels, name = structure.labels[variable], structure.names[variable]
    likelihoods = None
    for row, cell in cells:
        where = None if first_row is None else first_row + row
        try:
            if isinstance(cell, str) or not (isinstance(cell, Likelihood) or _is_several(cell)):
                codes[row] = reading.code(labels, cell)
                continue
            if not isinstance(cell, Likelihood | Set):
                raise EvidenceError(
                    f"{reprlib.repr(cell)} is a {type(cell).__name__}. "
                    "Use a set for one of several states, "
                    "Likelihood(...) for weights, and a list of dicts or a table for many cases."
                )
            weights = cell.weights if isinstance(cell, Likelihood) else _one_of(labels, cell)
            if is_traced(weights):
                raise EvidenceError(f"the likelihood is traced by JAX. {ONLY_SOME_TRACE}")
            if weights.ndim != 1:
                raise EvidenceError(
                    f"the likelihood has shape {weights.shape}, but a cell takes one weight per "
                    "state. Use Evidence(likelihoods=...) for many cases."
                )
        except EvidenceError as error:
            raise BadCell(where, name, error) from None
        if likelihoods is None:
            likelihoods = np.ones((len(codes), len(labels.states)))
        likelihoods[row] = checked_weights(weights, name, len(labels.states), where)
    return likelihoods


def dict_cases(
    structure: Structure, dicts: Sequence[Mapping[str, object]], reading: Reading, *, single: bool
) -> Cases:
    ignored = set(reading.ignore)
    if unrelated := ignored.difference(structure.observable_index):
        keys = {key for case in dicts if isinstance(case, Mapping) for key in case}
        for name in sorted(unrelated - keys):
            raise EvidenceError(f"Cannot ignore it: {structure.unknown(name)}")

    def read(start: int, stop: int) -> Block:
        cases = dicts[start:stop]
        for row, case in enumerate(cases, start):
            if type(case) is not dict and not isinstance(case, Mapping):
                raise EvidenceError(f"Row {row} is a {type(case).__name__}, not a dict.")
        if reading.ignore:
            cases = [{k: cell for k, cell in case.items() if k not in ignored} for case in cases]
        # All cells in one list, so that exact labels are found without a loop in Python.
        names = list(chain.from_iterable(cases))
        cells = list(chain.from_iterable(case.values() for case in cases))
        rows = np.repeat(np.arange(len(cases)), list(map(len, cases)))
        known = map(structure.observable_index.get, names, repeat(GAP))
        owners = np.fromiter(known, np.intp, len(names))
        if owners.min(initial=0) == GAP:
            at = int(owners.argmin())
            where = "" if single else f"Row {start + rows[at]}: "
            raise EvidenceError(where + structure.unknown(names[at]))
        present = np.bincount(owners) > 0
        variables, places = np.flatnonzero(present), (present.cumsum() - 1)[owners]
        block = Block(tuple(variables.tolist()), blank_codes(structure, len(variables), len(cases)))
        texts = [cell if type(cell) is str else None for cell in cells]
        exact = map(structure.exact_codes.__getitem__, owners.tolist())
        codes = np.fromiter(map(dict.get, exact, texts, repeat(GAP)), np.intp, len(cells))
        block.codes[places, rows] = codes

        others: dict[int, list[tuple[int, object]]] = {}
        left = np.flatnonzero(codes == GAP)
        for at, place, row in zip(
            *np.stack([left, places[left], rows[left]]).tolist(), strict=True
        ):
            if cells[at] is not None:
                others.setdefault(place, []).append((row, cells[at]))
        for place, own in sorted(others.items()):
            variable, first_row = block.variables[place], None if single else start
            weights = read_cells(structure, variable, own, block.codes[place], first_row, reading)
            if weights is not None:
                block.likelihoods[variable] = weights
        return block

    return Cases(len(dicts), read, single)
