"""From any form of evidence to checked arrays."""

from collections.abc import Iterator, Mapping, Sequence, ValuesView
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.arrays import is_traced
from tensorbn.errors import ONLY_SOME_TRACE, BadCell, EvidenceError
from tensorbn.evidence.block import Block, Cases, blank_codes, checked_weights
from tensorbn.evidence.cells import dict_cases
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.frames import is_table, table_cases
from tensorbn.model.labels import GAP
from tensorbn.model.model import Model, structure_of
from tensorbn.model.structure import Structure


def cases_of(structure: Structure, evidence: Any) -> Cases:
    if evidence is None or isinstance(evidence, Mapping):
        return dict_cases(structure, [evidence or {}], single=True)
    if isinstance(evidence, Evidence):
        return _array_cases(structure, evidence)
    if isinstance(evidence, pd.Series):
        raise EvidenceError(
            "A Series could be a case or a column. Pass series.to_dict() or series.to_frame()."
        )
    if is_table(evidence):
        return table_cases(structure, evidence)
    if isinstance(evidence, list | tuple | Iterator | ValuesView):
        dicts = evidence if isinstance(evidence, Sequence) else list(evidence)
        return dict_cases(structure, dicts, single=False)
    raise EvidenceError(
        f"Evidence cannot be a {type(evidence).__name__}. Pass a dict, a list of dicts, a pandas, "
        "Polars or Arrow table, Evidence(...), or read_rows(path, network) for a file."
    )


def encode(network: Model, rows: Any) -> Evidence:
    """Evidence of any form as an `Evidence` of arrays, checked against the network."""
    structure = structure_of(network)
    return to_evidence(structure, cases_of(structure, rows))


def to_evidence(structure: Structure, cases: Cases) -> Evidence:
    block = cases.read(0, cases.rows)
    codes = dict(zip(block.variables, block.codes, strict=True))
    if not (codes or block.likelihoods or block.log_likelihoods or cases.single):
        # Something must carry the row count.
        codes = {structure.observable[0]: blank_codes(structure, 1, cases.rows)[0]}

    def named(arrays: dict[int, np.ndarray]) -> dict[str, np.ndarray]:
        return {structure.names[v]: a[0] if cases.single else a for v, a in arrays.items()}

    return Evidence(named(codes), named(block.likelihoods), named(block.log_likelihoods))


def _array_cases(structure: Structure, evidence: Evidence) -> Cases:
    def numbered(arrays: dict[str, Any]) -> dict[int, np.ndarray]:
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
