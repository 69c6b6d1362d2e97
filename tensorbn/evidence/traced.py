"""Evidence for a query inside a JAX transformation, where some of it may have no values yet."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from tensorbn.arrays import Array, is_traced
from tensorbn.errors import BadCell, EvidenceError
from tensorbn.evidence.block import Block, Cases
from tensorbn.evidence.encode import cases_of
from tensorbn.evidence.evidence import Evidence, Likelihood
from tensorbn.model.structure import Structure


class TracedCases(NamedTuple):
    known: Block
    """All that is concrete, checked as ever. A single row of it stands for all."""
    codes: dict[int, Array]
    likelihoods: dict[int, Array]
    log_likelihoods: dict[int, Array]
    """The rest, by variable. Each has the row axis."""
    cases: Cases


def has_tracers(evidence: Any) -> bool:
    if isinstance(evidence, Mapping):
        return any(is_traced(cell) for cell in evidence.values() if not isinstance(cell, str | int))
    return isinstance(evidence, Evidence) and is_traced(evidence)


def traced_cases(structure: Structure, evidence: Any) -> TracedCases:
    fields: tuple[dict[str, Array], ...] = ({}, {}, {})
    rows = None
    if isinstance(evidence, Mapping):
        for name, cell in evidence.items():
            if is_traced(cell) and not isinstance(cell, Likelihood):
                raise BadCell(None, name, "a traced state has no label. Use Evidence(codes=...).")
        fields[1].update({k: cell.weights for k, cell in evidence.items() if is_traced(cell)})
        evidence = {name: cell for name, cell in evidence.items() if name not in fields[1]}
    elif isinstance(evidence, Evidence):
        rows, concrete = evidence.rows, []
        for traced, arrays in zip(fields, evidence.tree_flatten()[0], strict=True):
            traced.update({k: a for k, a in arrays.items() if isinstance(a, jax.core.Tracer)})
            concrete.append({name: array for name, array in arrays.items() if name not in traced})
        evidence = Evidence(*concrete)
    cases = cases_of(structure, evidence)
    known = cases.read(0, cases.rows)
    if rows is not None and cases.single:
        cases = Cases(rows, cases.read)

    def numbered(arrays: dict[str, Array], *, weights: bool) -> dict[int, Array]:
        found = {}
        for name, array in arrays.items():
            if (variable := structure.index.get(name)) is None or not structure.sizes[variable]:
                raise EvidenceError(structure.unknown(name))
            own = (structure.sizes[variable],) * weights
            if array.shape not in (own, (rows, *own)):
                fault = f"the array has shape {array.shape}, but needs {own} for each case."
                raise BadCell(None, name, fault)
            if array.dtype == bool and not weights:
                raise BadCell(None, name, "codes are positions in the states, not booleans.")
            found[variable] = (
                array if array.shape != own else jnp.broadcast_to(array, (cases.rows, *own))
            )
        return dict(sorted(found.items()))

    codes, linear, logs = (numbered(arrays, weights=i > 0) for i, arrays in enumerate(fields))
    return TracedCases(known, codes, linear, logs, cases)
