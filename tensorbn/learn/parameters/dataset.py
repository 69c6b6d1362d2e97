"""The rows that a network is fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tensorbn.advice import option
from tensorbn.errors import EvidenceError, ImpossibleEvidence
from tensorbn.evidence.block import Block, Cases
from tensorbn.evidence.encode import cases_of, to_evidence
from tensorbn.evidence.signature import signature_of
from tensorbn.learn.counts import joint_states
from tensorbn.learn.parameters.processes import Processes
from tensorbn.learn.weights import checked_weights, without_weights
from tensorbn.model.labels import GAP
from tensorbn.model.network import Network
from tensorbn.query.log_likelihood import log_likelihood

_NAMED_ROWS = 10


@dataclass(frozen=True)
class Sample:
    block: Block
    weights: np.ndarray
    target: int | None
    """The variable to predict from the others, if any."""
    index: Any = None

    @property
    def arrays(self) -> tuple:
        return *vars(self.block).values(), self.weights

    @property
    def labels(self) -> np.ndarray:
        """The target's codes."""
        if self.target not in self.block.variables:
            return np.full(self.block.rows, GAP, self.block.codes.dtype)
        return self.block.codes[self.block.variables.index(self.target)]

    @property
    def given(self) -> Block:
        """The rows without the target."""
        kept = {v: i for i, v in enumerate(self.block.variables) if v != self.target}
        if len(kept) == len(self.block.variables):
            return self.block
        return replace(self.block, variables=tuple(kept), codes=self.block.codes[[*kept.values()]])

    @property
    def counting(self) -> np.ndarray:
        """Which rows have a term in the objective."""
        return (self.weights > 0) & (self.target is None or self.labels != GAP)

    def take(self, rows: np.ndarray) -> Self:
        """By a mask."""
        if rows.all():
            return self
        return replace(self, block=self.block.take(rows), weights=self.weights[rows], index=None)

    def merged(self, sizes: tuple[int, ...]) -> Self:
        """With equal rows as one."""
        block = self.block
        if block.likelihoods or block.log_likelihoods:
            return self
        which = joint_states(block.codes, [sizes[variable] for variable in block.variables])
        if len(weights := np.bincount(which, self.weights)) == block.rows:
            return self
        examples = np.empty(len(weights), np.intp)
        examples[which] = np.arange(block.rows)
        return replace(self, block=block.take(examples), weights=weights, index=None)

    def survey(self, network: Network, processes: Processes) -> tuple[float, list[int]]:
        """The weight of every process's rows, and the variables that none of them observes."""
        signature = signature_of(network.structure, self.take(self.weights > 0).block)
        seen = np.zeros(len(network))
        seen[[*signature.coded, *signature.weighted]] = self.weights.any()
        own = np.append(seen, [self.weights.sum(), self.counting.any()])
        *seen_by, weight, counting = processes.total(own)
        if not weight:
            raise EvidenceError("There is nothing to fit to: no row has a weight above zero.")
        if not counting or not any(seen_by):
            what = "any variable" if self.target is None else f'"{network.names[self.target]}"'
            raise EvidenceError(f"There is nothing to fit to: no row has a value for {what}.")
        return float(weight), [variable for variable, count in enumerate(seen_by) if not count]

    def log_likelihood(self, network: Network, memory: int) -> float:
        some = self.take(self.weights > 0)
        return float((_logs(network, some.block, memory) * some.weights).sum())

    def impossible(self, network: Network) -> ImpossibleEvidence:
        """The error that names the rows to which the network gives no chance."""
        rows = np.flatnonzero(self.counting & (_logs(network, self.given, None) == -np.inf))
        named = [
            f"{row} (index {self.index[row]})"
            if self.index is not None and str(self.index[row]) != str(row)
            else str(row)
            for row in rows[:_NAMED_ROWS]
        ]
        more = f" and {len(rows) - len(named):,} more" * (len(rows) > len(named))
        which = f"row{'s' * (len(rows) > 1)} {', '.join(named)}{more}"
        return ImpossibleEvidence(
            f"The starting network gives probability zero to "
            f"{which if named else 'rows of another process'}, and zeros stay zero. Correct the "
            f"rows, start from tables that allow them, or set {option('prior')}, which lifts the "
            "zeros of all nodes but functions of their parents."
        )


def sample_of(network: Network, rows: Any, weights: Any, target: str | None) -> Sample:
    structure = network.structure
    rows, weights = without_weights(rows, weights)
    cases = cases_of(structure, rows)
    given = np.ones(cases.rows) if weights is None else weights
    checked, block = checked_weights(given, cases.rows, cases.index), cases.read(0, cases.rows)
    variable = None if target is None else structure.variable(target)
    if variable in block.likelihoods or variable in block.log_likelihoods:
        raise EvidenceError(f'The target "{target}" takes labels or gaps, not sets or likelihoods.')
    return Sample(block, checked, variable, cases.index)


def _logs(network: Network, block: Block, memory: int | None) -> np.ndarray:
    evidence = to_evidence(network.structure, Cases.of(block))
    return log_likelihood(network, evidence, memory=memory)
