"""What dependence is measured on: rows, or a network's own distribution.

Both give the weight of joint states. For rows that is a count, among the rows in which all the
variables concerned are observed. For a network it is a probability.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.evidence.encode import cases_of
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.states import as_frame, states_of
from tensorbn.learn.counts import PairTables, count_pairs, count_table, joint_states
from tensorbn.learn.weights import checked_weights, column_of, without_weights
from tensorbn.model.labels import GAP, listing
from tensorbn.model.model import Model, structure_of
from tensorbn.model.network import Network
from tensorbn.model.node import Family
from tensorbn.model.structure import Structure
from tensorbn.model.table import Table
from tensorbn.query.joint import joint
from tensorbn.query.posterior import posterior


@dataclass(frozen=True, eq=False)
class RowSource:
    structure: Structure
    codes: np.ndarray
    """Axes: variables, rows."""
    weights: np.ndarray | None
    """How many times each row counts."""

    def table(self, variables: Sequence[int]) -> np.ndarray:
        """The weight of each joint state. Axes: the variables."""
        sizes = [self.structure.sizes[variable] for variable in variables]
        return count_table([self.codes[variable] for variable in variables], sizes, self.weights)

    def marginals(self, scopes: Sequence[Sequence[int]]) -> Iterator[np.ndarray]:
        """Each scope's weights in any order, from the rows that observe every scope."""
        complete = (self.codes[sorted({v for scope in scopes for v in scope})] != GAP).all(0)
        weights = None if self.weights is None else self.weights[complete]
        for scope in scopes:
            # Only the joint states that occur are numbered, so many variables cost no memory.
            sizes = [self.structure.sizes[variable] for variable in scope]
            yield np.bincount(joint_states(self.codes[list(scope)][:, complete], sizes), weights)

    def pairs(self, variables: Sequence[int], given: int | None = None) -> Iterator[PairTables]:
        """The table of every two of the variables, within each state of `given` in turn."""
        sizes = np.array([self.structure.sizes[variable] for variable in variables])
        codes = self.codes if variables == range(len(self.codes)) else self.codes[list(variables)]
        if given is None:
            yield from count_pairs(codes, sizes, self.weights)
            return
        for state in range(self.structure.sizes[given]):
            if len(rows := np.flatnonzero(self.codes[given] == state)):
                weights = None if self.weights is None else self.weights[rows]
                yield from count_pairs(codes.take(rows, axis=1), sizes, weights)


@dataclass(frozen=True, eq=False)
class NetworkSource:
    """Its methods are those of `RowSource`."""

    structure: Structure
    network: Network

    def table(self, variables: Sequence[int]) -> np.ndarray:
        return joint(self.network, [self.structure.names[variable] for variable in variables])

    def marginals(self, scopes: Sequence[Sequence[int]]) -> Iterator[np.ndarray]:
        variables = sorted({variable for scope in scopes for variable in scope})
        table = self.table(variables)
        for scope in scopes:
            yield table.sum(tuple(axis for axis, v in enumerate(variables) if v not in scope))

    def pairs(self, variables: Sequence[int], given: int | None = None) -> Iterator[PairTables]:
        """P(c, x, y) = P(c, x) P(y | c, x), so one query serves an x and every y."""
        names = [self.structure.names[variable] for variable in variables]
        for left, variable in enumerate(variables):
            known = [variable] if given is None else [given, variable]
            prior = self.table(known)
            codes = np.indices(prior.shape).reshape(len(known), -1)
            evidence = Evidence({self.structure.names[v]: codes[i] for i, v in enumerate(known)})
            found = posterior(self.network, evidence, names[left:])
            # An impossible (c, x) has NaN as its posterior, and zero as its prior.
            rest = np.nan_to_num(np.hstack([found[name] for name in names[left:]]))
            tables = prior.reshape(-1, 1) * rest
            for table in tables.reshape(-1, prior.shape[-1], rest.shape[-1]):
                yield PairTables(np.array([left]), np.arange(left, len(names)), table)


Source: TypeAlias = RowSource | NetworkSource


def source_of(source: Any, weights: Any = None, only: Sequence[str] | None = None) -> Source:
    """A public function's first argument. Of a table, `only` those columns are read."""
    if isinstance(source, Model):
        if weights is not None:
            raise ModelError("weights= is for rows. A network has its own probabilities.")
        return NetworkSource(structure_of(source, Network), source)  # type: ignore[arg-type]
    source, weights = without_weights(source, weights)
    frame = as_frame(source)
    if only is not None:
        frame = pd.DataFrame({name: column_of(frame, name) for name in only}, copy=False)
    structure = Structure(_family(name, column.array) for name, column in frame.items())
    block = cases_of(structure, frame).read(0, len(frame))
    if block.likelihoods:
        raise EvidenceError(
            f"There are sets or likelihoods under {listing(frame.columns[list(block.likelihoods)])}"
            ", which cannot be counted. Give each cell one label, or leave it empty."
        )
    checked = None if weights is None else checked_weights(weights, len(frame), frame.index)
    return RowSource(structure, block.codes, checked)


def _family(name: str, cells: Any) -> Family:
    if not (states := states_of(name, cells)):
        raise EvidenceError(f'Column "{name}" has no values. Drop it.')
    return Family(Table, name, states, (), (len(states),))
