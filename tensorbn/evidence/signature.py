"""How a batch observes each variable, which is all that a plan knows of the evidence."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from tensorbn.evidence.block import Block, blank_codes
from tensorbn.floats import sum_of_logs
from tensorbn.model.structure import Structure

Scope: TypeAlias = tuple[int, ...]

FAINT_LOG = -27.0
"""Soft evidence is *faint* if it has a logarithm so far below its variable's highest."""


class Rows(NamedTuple):
    """Evidence laid out for a signature. The last axis of both arrays is the rows."""

    codes: np.ndarray
    """For each of its `coded` variables, a state or -1."""
    log_weights: np.ndarray
    """For each entry of each of its likelihoods, a logarithm of at most zero."""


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
    faint: bool = False
    """Whether a likelihood may be so uneven that a product of a few would underflow."""

    @property
    def coded(self) -> Scope:
        return self.always + self.sometimes

    def widened(self, variables: Iterable[int], *, weights: bool) -> "Signature":
        """A signature that also fits any gaps in these variables and, if so asked, any weights."""
        sometimes = tuple(sorted({*self.coded, *variables}))
        weighted = sometimes if weights and self.weighted else self.weighted
        return Signature((), sometimes, tuple(sorted({*weighted, *self.weighted})), (), self.faint)

    def joined(self, other: "Signature") -> "Signature":
        """The narrowest signature that fits the rows of both."""
        always = set(self.always) & set(other.always)
        sometimes = {*self.coded, *other.coded} - always
        weighted = {*self.weighted, *other.weighted}
        quiet = set(self.quiet) & set(other.quiet)
        parts = (tuple(sorted(part)) for part in (always, sometimes, weighted, quiet))
        return Signature._make([*parts, self.faint or other.faint])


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
        bool(weighted) and _is_faint(block),
    )


def _is_faint(block: Block) -> bool:
    """Judged on all rows together, and on each kind of weight with half of the allowance."""
    with np.errstate(divide="ignore", over="ignore"):
        ranges = [
            np.log([weights.min(initial=1e308, where=weights > 0), weights.max(initial=0)])
            for weights in block.likelihoods.values()
        ]
        ranges += [
            np.array([logs.min(initial=1e308, where=logs > -np.inf), logs.max(initial=-np.inf)])
            for logs in block.log_likelihoods.values()
        ]
        return any(low - high < FAINT_LOG / 2 for low, high in ranges)


def with_certain_findings(structure: Structure, block: Block) -> tuple[Block, np.ndarray | float]:
    """Return the block with each likelihood that allows only one state as an observation.

    Such a variable can leave the graph, and such a gate can be quiet. Also returns ln of the factor
    that this takes out of each row.
    """
    coded = dict(zip(block.variables, block.codes, strict=True)) if block.likelihoods else {}
    likelihoods, log_scale = dict(block.likelihoods), 0.0
    for variable, weights in block.likelihoods.items():
        codes = coded.get(variable, blank_codes(structure, 1, block.rows)[0])
        if np.count_nonzero(weights[0]) > 1 and (weights[0] != 1).any():
            continue
        single = (np.count_nonzero(weights, 1) == 1) & (codes < 0)
        if (single | (weights == 1).all(1)).all():
            coded[variable] = np.where(single, weights.argmax(1), codes).astype(codes.dtype)
            log_scale += np.log(likelihoods.pop(variable).max(1))
    if len(likelihoods) == len(block.likelihoods):
        return block, 0.0
    variables = tuple(sorted(coded))
    codes = np.array([coded[variable] for variable in variables])
    return Block(variables, codes, likelihoods, block.log_likelihoods), log_scale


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
            # Its highest goes first, or a mask would round the other weights away.
            given = block.log_likelihoods[variable].T
            top = np.where(logs > -np.inf, given, -np.inf).max(0)
            log_scale = sum_of_logs(log_scale, top)
            with np.errstate(over="ignore"):
                gaps = given - np.where(top > -np.inf, top, 0)
            logs += np.where(given > -np.inf, gaps.clip(np.finfo(float).min, 0), given)
        log_scale += (top := logs.max(0))
        log_weights.append(logs - np.where(top > -np.inf, top, 0))
    return Rows(codes, np.concatenate(log_weights)), log_scale
