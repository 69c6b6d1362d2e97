"""How a batch observes each variable, which is all that a plan knows of the evidence."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from tensorbn.evidence.block import Block, blank_codes
from tensorbn.model.structure import Structure
from tensorbn.plan.program import Scope
from tensorbn.run.job import Rows


class Signature(NamedTuple):
    """Variables in rising order. Those that it does not name are never observed."""

    always: Scope
    """Observed in every row: picked out of their tables, so that they leave the graph."""
    sometimes: Scope
    """Multiplied by an indicator."""
    weighted: Scope
    """Multiplied by a likelihood."""
    quiet: Scope = ()
    """The gates among `always` that every row has in their quiet state."""

    @property
    def coded(self) -> Scope:
        return self.always + self.sometimes

    def widened(self, variables: Iterable[int], *, weights: bool) -> "Signature":
        """A signature that also fits any gaps in these variables and, if so asked, any weights."""
        sometimes = tuple(sorted({*self.coded, *variables}))
        return Signature((), sometimes, sometimes if weights and self.weighted else self.weighted)

    def given(self, cutset: Scope) -> "Signature":
        """The signature of the rows' cases."""
        sometimes = tuple(v for v in self.sometimes if v not in cutset)
        return self._replace(always=tuple(sorted({*self.always, *cutset})), sometimes=sometimes)

    def joined(self, other: "Signature") -> "Signature":
        """The narrowest signature that fits the rows of both."""
        always = set(self.always) & set(other.always)
        sometimes = {*self.coded, *other.coded} - always
        weighted = {*self.weighted, *other.weighted}
        quiet = set(self.quiet) & set(other.quiet)
        return Signature(*(tuple(sorted(part)) for part in (always, sometimes, weighted, quiet)))


def signature_of(structure: Structure, block: Block) -> Signature:
    weighted = block.likelihoods.keys() | block.log_likelihoods.keys()
    always = block.codes.min(1, initial=0) >= 0
    if weighted:
        always &= np.array([variable not in weighted for variable in block.variables], bool)
    sometimes = ~always & (block.codes.max(1, initial=-1) >= 0)
    quiet = (always & _quiet(structure, block).all(1)).tolist() if structure.quiet_states else ()
    return Signature(
        tuple(compress(block.variables, always.tolist())),
        tuple(compress(block.variables, sometimes.tolist())),
        tuple(sorted(weighted)),
        tuple(compress(block.variables, quiet)),
    )


def _quiet(structure: Structure, block: Block) -> np.ndarray:
    states = [structure.quiet_states.get(variable, -2) for variable in block.variables]
    return block.codes == np.array(states, block.codes.dtype)[:, None]


def patterns_of(structure: Structure, block: Block) -> list[np.ndarray]:
    """The rows, grouped so that no group observes a variable only sometimes."""
    return equal_columns(np.concatenate([block.codes >= 0, _quiet(structure, block)]))


def equal_columns(flags: np.ndarray) -> list[np.ndarray]:
    """The positions of the columns, grouped by their values."""
    if (flags == flags[:, :1]).all():
        return [np.arange(flags.shape[1])] * (flags.shape[1] > 0)
    _, group, counts = np.unique(
        np.packbits(flags, axis=0), axis=1, return_inverse=True, return_counts=True
    )
    return np.split(np.argsort(group.ravel(), kind="stable"), np.cumsum(counts)[:-1])


def rows_of(structure: Structure, block: Block, signature: Signature) -> tuple[Rows, np.ndarray]:
    """A block laid out for a signature that fits it, and ln of the factor taken out of each row.

    Each likelihood is scaled to a maximum of one.
    """
    codes, coded = block.codes, signature.coded
    if coded != block.variables:
        codes = blank_codes(structure, len(coded), block.rows)
        position = np.full(len(structure.sizes), -1)
        position[list(coded)] = np.arange(len(codes))
        target = position[list(block.variables)]
        codes[target[target >= 0]] = block.codes[target >= 0]
    log_weights, log_scale = [np.zeros((0, block.rows))], np.zeros(block.rows)
    for variable in signature.weighted:
        given = block.likelihoods.get(variable)  # A policy has more entries than its decision.
        logs = np.zeros(
            (structure.sizes[variable] if given is None else given.shape[1], block.rows)
        )
        if given is not None:
            with np.errstate(divide="ignore"):
                logs += np.log(given.T)
        if variable in block.log_likelihoods:
            logs += block.log_likelihoods[variable].T
        top = logs.max(0)
        log_scale += top
        log_weights.append(logs - np.where(top > -np.inf, top, 0))
    return Rows(codes, np.concatenate(log_weights)), log_scale
