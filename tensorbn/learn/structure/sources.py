"""What dependence is measured on: rows, or a network's own distribution.

Both give the weight of joint states. For rows that is a count, among the rows in which all the
variables concerned are observed. For a network it is a probability.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.evidence.bins import states_by_column
from tensorbn.evidence.encode import cases_of
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.reading import Reading
from tensorbn.evidence.states import as_frame
from tensorbn.learn.counts import PairTables, count_pairs, count_table, joint_states, spans
from tensorbn.learn.weights import checked_weights, column_of, without_weights
from tensorbn.model.labels import GAP, GAPS, listing
from tensorbn.model.model import Model, structure_of
from tensorbn.model.network import Network
from tensorbn.model.node import Family
from tensorbn.model.structure import Structure
from tensorbn.model.table import Table
from tensorbn.query.joint import joint
from tensorbn.query.log_likelihood import log_likelihood
from tensorbn.query.posterior import posterior

_MOST_BATCHED_STATES = 256
"""A table whose parents have more joint states is cheaper by a query of its own."""
_BATCH_ENTRIES = 2**23
"""Probabilities in the result of one query on a network, which keeps memory flat."""


class Group(NamedTuple):
    """Variables whose pairs are measured, within each state of `given` if there is one."""

    variables: Sequence[int]
    given: int | None = None


@dataclass(frozen=True, eq=False)
class RowSource:
    structure: Structure
    codes: np.ndarray
    """Axes: variables, rows."""
    weights: np.ndarray | None
    """How many times each row counts."""

    @property
    def total(self) -> float:
        """The weight of all rows."""
        return self.codes.shape[1] if self.weights is None else float(self.weights.sum())

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.codes.min(initial=0) == GAP)

    def take(self, rows: np.ndarray) -> "RowSource":
        """Return the rows at these positions."""
        weights = None if self.weights is None else self.weights[rows]
        return RowSource(self.structure, self.codes.take(rows, 1), weights)

    def informative(self) -> "RowSource":
        """Return the rows that have a value and a weight, as only those are part of the sample."""
        counts = self.codes.max(0) > GAP if self.has_gaps else np.ones(self.codes.shape[1], bool)
        if self.weights is not None:
            counts &= self.weights > 0
        if not counts.any():
            raise EvidenceError("There is no row with a value and a weight to learn from.")
        return self if counts.all() else self.take(np.flatnonzero(counts))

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

    def tables(self, scopes: Sequence[Sequence[int]]) -> Iterator[np.ndarray]:
        """The `table` of each scope."""
        return map(self.table, scopes)

    def pairs(self, groups: Sequence[Group]) -> Iterator[tuple[int, PairTables]]:
        """Each group's position, with the table of every two of its variables.

        A group with a `given` variable has these tables within each state of that in turn.
        """
        for position, (variables, given) in enumerate(groups):
            sizes = np.array([self.structure.sizes[variable] for variable in variables])
            every = variables == range(len(self.codes))
            codes = self.codes if every else self.codes[list(variables)]
            if given is None:
                yield from zip(repeat(position), count_pairs(codes, sizes, self.weights))
                continue
            for state in range(self.structure.sizes[given]):
                if len(rows := np.flatnonzero(self.codes[given] == state)):
                    weights = None if self.weights is None else self.weights[rows]
                    tables = count_pairs(codes.take(rows, axis=1), sizes, weights)
                    yield from zip(repeat(position), tables)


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

    def tables(self, scopes: Sequence[Sequence[int]]) -> Iterator[np.ndarray]:
        sizes = self.structure.sizes
        shapes = [[sizes[variable] for variable in scope] for scope in scopes]
        few = [math.prod(shape[:-1]) <= _MOST_BATCHED_STATES for shape in shapes]
        batched = self._joints([(scope[:-1], scope[-1:]) for scope in compress(scopes, few)])
        for scope, shape, is_batched in zip(scopes, shapes, few, strict=True):
            yield next(batched).reshape(shape) if is_batched else self.table(scope)

    def pairs(self, groups: Sequence[Group]) -> Iterator[tuple[int, PairTables]]:
        """P(c, x, y) = P(c, x) P(y | c, x), so a row for each (c, x) serves every y."""
        lefts = [
            (position, left, [variable] if given is None else [given, variable], variables[left:])
            for position, (variables, given) in enumerate(groups)
            for left, variable in enumerate(variables)
        ]
        joints = self._joints([(known, others) for _, _, known, others in lefts])
        for (position, left, known, others), tables in zip(lefts, joints, strict=True):
            for table in tables.reshape(-1, self.structure.sizes[known[-1]], tables.shape[-1]):
                yield position, PairTables(np.array([left]), left + np.arange(len(others)), table)

    def _joints(
        self, requests: Sequence[tuple[Sequence[int], Sequence[int]]]
    ) -> Iterator[np.ndarray]:
        """For each (known, others), P(known, y) for every y of the others.

        Axes: the joint states of the known variables, and the states of each other one in turn.
        Every joint state is a row of one batch, because a query for each request would plan the
        network again, at a cost that grows with its size.
        """
        names, sizes = self.structure.names, np.array(self.structure.sizes)
        starts = sizes.cumsum() - sizes
        counts = np.array([math.prod(sizes[list(known)]) for known, _ in requests])
        batch_of = counts.cumsum() // max(_BATCH_ENTRIES // sizes.sum(), 1)
        for batch in np.unique(batch_of):
            members = np.flatnonzero(batch_of == batch).tolist()
            stops = counts[members].cumsum()
            rows = [slice(*ends) for ends in zip(stops - counts[members], stops, strict=True)]
            codes = np.full((len(names), stops[-1]), GAP, np.int32)
            for member, own in zip(members, rows, strict=True):
                known = list(requests[member][0])
                codes[known, own] = np.indices(sizes[known].tolist()).reshape(-1, counts[member])
            evidence = Evidence(dict(zip(names, codes, strict=True)))
            marginals = posterior(self.network, evidence)
            # An impossible row has NaN as its posterior, and zero as its probability.
            joints = np.nan_to_num(np.hstack([marginals[name] for name in names]), copy=False)
            joints *= np.exp(log_likelihood(self.network, evidence))[:, None]
            for member, own in zip(members, rows, strict=True):
                others = np.array(requests[member][1])
                yield joints[own][:, spans(starts[others], sizes[others])]


Source: TypeAlias = RowSource | NetworkSource


def source_of(
    source: Any, weights: Any = None, only: Sequence[str] | None = None, bins: Any = None
) -> Source:
    """A public function's first argument. Of a table, `only` those columns are read."""
    if isinstance(source, Model):
        for option, value in ("weights", weights), ("bins", bins):
            if value is not None:
                raise ModelError(f"{option}= is for rows. A network has its own distribution.")
        return NetworkSource(structure_of(source, Network), source)  # type: ignore[arg-type]
    source, weights = without_weights(source, weights)
    frame = as_frame(source)
    checked = None if weights is None else checked_weights(weights, len(frame), frame.index)
    wanted = frame
    if only is not None:
        wanted = frame[list(dict.fromkeys(column_of(frame, name).name for name in only))]
    states = states_by_column(frame, bins, checked, None if only is None else wanted.columns)
    return counted_rows(structure_with(states), wanted, checked)


def structure_with(states: Mapping[str, tuple[str, ...]]) -> Structure:
    """Return variables with these states, by name, and without arcs."""
    for name, own in states.items():
        if not own:
            raise EvidenceError(f'Column "{name}" has no values. Drop it.')
    return Structure(Family(Table, name, own, (), (len(own),)) for name, own in states.items())


def counted_rows(
    structure: Structure, frame: pd.DataFrame, weights: np.ndarray | None
) -> RowSource:
    """Return the codes of a table that has a column for each variable, in order."""
    block = cases_of(structure, frame, Reading(gaps=GAPS)).read(0, len(frame))
    if block.likelihoods:
        raise EvidenceError(
            f"There are sets or likelihoods under {listing(frame.columns[list(block.likelihoods)])}"
            ", which cannot be counted. Give each cell one label, or leave it empty."
        )
    return RowSource(structure, block.codes, weights)
