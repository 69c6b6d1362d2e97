"""From any form of evidence to checked arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, ValuesView
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.arrays import is_traced
from tensorbn.errors import ONLY_SOME_TRACE, BadCell, EvidenceError
from tensorbn.evidence.block import Block, Cases, blank_codes, checked_weights
from tensorbn.evidence.cells import dict_cases
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.frames import table_cases
from tensorbn.evidence.reading import STRICT, Reading
from tensorbn.evidence.tables import is_table
from tensorbn.model.labels import GAP
from tensorbn.model.model import Model, structure_of
from tensorbn.model.structure import Structure


def cases_of(structure: Structure, evidence: Any, reading: Reading = STRICT) -> Cases:
    """Return evidence of any form as cases, to be read a block at a time."""
    if evidence is None or isinstance(evidence, Mapping):
        return dict_cases(structure, [evidence or {}], reading, single=True)
    if isinstance(evidence, Evidence):
        return _array_cases(structure, evidence, reading.ignore)
    if isinstance(evidence, pd.Series):
        raise EvidenceError(
            "A Series could be a case or a column. Pass series.to_dict() or series.to_frame()."
        )
    if is_table(evidence):
        return table_cases(structure, evidence, reading)
    if isinstance(evidence, list | tuple | Iterator | ValuesView):
        dicts = evidence if isinstance(evidence, Sequence) else list(evidence)
        return dict_cases(structure, dicts, reading, single=False)
    raise EvidenceError(
        f"Evidence cannot be a {type(evidence).__name__}. Pass a dict, a list of dicts, a pandas, "
        "Polars or Arrow table, Evidence(...), or read_rows(path, network) for a file."
    )


def encode(
    network: Model, rows: Any, *, ignore: str | Iterable[str] = (), unknown: str = "error"
) -> Evidence:
    """Match evidence to a model once, for many queries.

    Args:
        network: Any model. Only its variables and their states are used.
        rows: A dict, a list of dicts, a pandas, Polars or Arrow table, or an `Evidence`.
        ignore: The names of columns to leave out, such as the one to predict.
        unknown: What a label is that is no state: an "error", or a "gap".

    Returns:
        An `Evidence`. Each observed variable has codes of shape (rows,), or () for one dict. Call
        this outside `jit`, and pass the result in.

    Raises:
        EvidenceError: A column or a cell does not fit the model.

    >>> rows = pd.DataFrame({"smoke": ["no", "pipe"], "lung": ["no", "yes"]})
    >>> tbn.encode(tbn.example("asia"), rows, ignore=["lung"], unknown="gap").codes
    {'smoke': array([ 1, -1], dtype=int8)}
    """
    structure = structure_of(network)
    return to_evidence(structure, cases_of(structure, rows, Reading.of(ignore, unknown)))


def to_evidence(structure: Structure, cases: Cases) -> Evidence:
    block = cases.read(0, cases.rows)
    codes = dict(zip(block.variables, block.codes, strict=True))
    if not (codes or block.likelihoods or block.log_likelihoods or cases.single):
        # Something must carry the row count.
        codes = {structure.observable[0]: blank_codes(structure, 1, cases.rows)[0]}

    def named(arrays: dict[int, np.ndarray]) -> dict[str, np.ndarray]:
        return {structure.names[v]: a[0] if cases.single else a for v, a in arrays.items()}

    return Evidence(named(codes), named(block.likelihoods), named(block.log_likelihoods))


def _array_cases(structure: Structure, evidence: Evidence, ignore: Sequence[str]) -> Cases:
    given_names = set().union(*evidence.tree_flatten()[0])
    for name in ignore:
        if name not in given_names and name not in structure.observable_index:
            raise EvidenceError(f"Cannot ignore it: {structure.unknown(name)}")

    def numbered(arrays: dict[str, Any]) -> dict[int, np.ndarray]:
        arrays = {name: array for name, array in arrays.items() if name not in ignore}
        for name in arrays:
            if name not in structure.observable_index:
                raise EvidenceError(structure.unknown(name))
        if is_traced(arrays):
            raise EvidenceError(f"The evidence is traced by JAX. {ONLY_SOME_TRACE}")
        return {structure.index[k]: np.asarray(arrays[k]) for k in sorted(arrays, key=position)}

    position = structure.index.__getitem__
    rows = evidence.rows
    codes, linear, logs = map(numbered, evidence.tree_flatten()[0])

    def read(start: int, stop: int) -> Block:
        first_row = None if rows is None else start
        block = Block(tuple(codes), blank_codes(structure, len(codes), stop - start))
        for (variable, given), out in zip(codes.items(), block.codes, strict=True):
            piece = given[start:stop] if given.ndim else given[None]
            out[:] = _checked_codes(structure, variable, piece, first_row)
        for source, target in ((linear, block.likelihoods), (logs, block.log_likelihoods)):
            for variable, given in source.items():
                name, states = structure.names[variable], structure.sizes[variable]
                piece = given[start:stop] if given.ndim == 2 else given
                weights = checked_weights(piece, name, states, first_row, logarithms=source is logs)
                target[variable] = np.broadcast_to(weights, (stop - start, states))
        return block

    return Cases(1 if rows is None else rows, read, rows is None, tuple(codes))


def _checked_codes(
    structure: Structure, variable: int, codes: np.ndarray, first_row: int | None
) -> np.ndarray:
    states = structure.sizes[variable]
    whole = codes.dtype.kind != "f" or (np.isfinite(codes) & (codes == np.floor(codes))).all()
    if codes.size and not (whole and int(codes.min()) >= GAP and int(codes.max()) < states):
        row = int(np.argmin(np.isin(codes, np.arange(GAP, states))))
        raise BadCell(
            None if first_row is None else first_row + row,
            structure.names[variable],
            f"code {codes[row]} is not a state. The codes are 0 to {states - 1}, "
            f'and {GAP} for "not observed".',
        )
    return codes
