"""The many small tables that a search for a structure asks of the same rows."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensorbn.learn.bits import MOST_ROWS, RowSets, packed, sizes_of
from tensorbn.learn.counts import Tile, count_table, joint_states, spans, tile_of

_MOST_MEAN_STATES = 16
"""The variables with the most states are not held as bits, if that would take more for each."""
_TABLE_CELLS_PER_PASS = 128
_CROSS_CELLS_PER_PASS = 4000
_COMMON_CELLS_PER_PASS = 800
"""Each kernel counts about this many cells in the time of one pass over the codes."""
_FEW_VARIABLES = 100
"""Up to this many are all counted, as choosing among them would take more kernels."""
_PACKED_CELLS = 2**22
"""Rows are packed a few sets at a time, with temporary arrays of about this many bytes."""


class Cells(NamedTuple):
    """The joint states that occur in several tables, in order."""

    table: np.ndarray
    position: np.ndarray
    """In the flattened table."""
    counts: np.ndarray


class Counter:
    """Counts joint states, as intersections of sets of rows where that is fastest.

    Weighted rows, variables with many states and large tables take a pass over the codes instead.
    `codes` has the axes (variables, rows).
    """

    def __init__(self, codes: np.ndarray, sizes: Sequence[int], weights: np.ndarray | None) -> None:
        self.codes, self.weights = codes, weights
        self.sizes = np.array(sizes)
        ranked = np.argsort(self.sizes, kind="stable")
        self._is_packed = np.zeros(len(sizes), bool)
        if weights is None:
            self._is_packed[ranked] = self.sizes[ranked].cumsum() <= _MOST_MEAN_STATES * len(sizes)
        self._tile = tile_of(codes, self.sizes, np.flatnonzero(self._is_packed))
        held = self.sizes * self._is_packed
        self._starts = held.cumsum() - held
        self._sets_of = [slice(a, a + n) for a, n in zip(self._starts, held, strict=True)]
        self._unpacked = set(np.flatnonzero(~self._is_packed).tolist())

    def table(self, scope: Sequence[int]) -> np.ndarray:
        """Return the weight of the rows in each joint state. Axes: the variables of `scope`."""
        shape = self.sizes[scope].tolist()
        if math.prod(shape) > _TABLE_CELLS_PER_PASS or not self._unpacked.isdisjoint(scope):
            return count_table([self.codes[v] for v in scope], shape, self.weights)
        counts = np.zeros(math.prod(shape))
        for states in self._states:
            counts += sizes_of(self._joint_sets(states, scope))
        return counts.reshape(shape)

    def extensions(
        self, family: Sequence[int], wanted: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the tables of a family with each other variable, for rows without gaps.

        Each item is some variables, among which are at last all that the mask `wanted` has, and
        their counts. Axes: the states of the family's first variable, joint states of the rest of
        it (which may skip any without rows), and the states of each of those variables in turn.
        """
        first, cells = self.sizes[family[0]], math.prod(self.sizes[family].tolist())
        tile, chosen, asked = self._tile, None, wanted & self._is_packed
        passes = int(np.count_nonzero(asked))
        if len(tile.variables) > max(2 * passes, _FEW_VARIABLES):
            tile, chosen = self._tile_of(np.flatnonzero(asked))
        if self._unpacked.isdisjoint(family) and (
            0 < cells * len(tile.owners) <= _CROSS_CELLS_PER_PASS * passes
        ):
            counts = np.zeros((cells, len(tile.owners)))
            for states, levels in zip(self._states, self._levels, strict=True):
                sets = self._joint_sets(states, family)
                if (occur := sets.any(1)).all():
                    counts += levels.cross(sets, chosen)
                else:
                    counts[occur] += levels.cross(sets[occur], chosen)
            yield tile.variables, tile.by_state(counts).reshape(first, cells // first, -1)
            wanted = wanted & ~self._is_packed
        if wanted.any():
            yield from self._extensions_by_passes(family, np.flatnonzero(wanted))

    def _tile_of(self, variables: np.ndarray) -> tuple[Tile, np.ndarray]:
        """Return the tile of some variables, and the positions of its indicators among all."""
        whole, states = self._tile, spans(self._starts[variables], self.sizes[variables])
        kept, at_least = np.unique(whole.at_least[states], return_inverse=True)
        owners, levels = whole.owners[kept], whole.levels[kept]
        return Tile(variables, owners, levels, at_least, whole.has_later[states]), kept

    def _extensions_by_passes(
        self, family: Sequence[int], variables: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rest = joint_states(self.codes[family[1:]], self.sizes[family[1:]].tolist())
        shape = int(self.sizes[family[0]]), int(rest.max()) + 1
        cell, cells = self.codes[family[0]].astype(np.intp) * shape[1] + rest, math.prod(shape)
        variables = variables[np.argsort(self.sizes[variables], kind="stable")]
        spare = np.empty_like(cell)
        places = (self.sizes[variables] * cells).cumsum() // 2**18
        for place in np.unique(places):
            some = variables[places == place]
            sizes = self.sizes[some].tolist()
            scaled, width = cell * max(sizes), cells * max(sizes)
            tables = [
                np.bincount(np.add(scaled, self.codes[v], out=spare), self.weights, width).reshape(
                    cells, -1
                )[:, :size]
                for v, size in zip(some, sizes, strict=True)
            ]
            yield some, np.hstack(tables, dtype=float).reshape(*shape, -1)

    def cells(self, scopes: np.ndarray) -> Cells:
        """Return the tables of many scopes, from the rows that observe each whole scope.

        `scopes` has the axes (tables, variables). A table's size must be below 2^63.
        """
        shapes = self.sizes[scopes]
        by_bits = self._is_packed[scopes].all(1) & (shapes.prod(1) <= _COMMON_CELLS_PER_PASS)
        parts = [self._cells_by_bits(scopes, np.flatnonzero(by_bits))] if by_bits.any() else []
        for table in np.flatnonzero(~by_bits):
            counts = count_table(self.codes[scopes[table]], shapes[table].tolist(), self.weights)
            position = np.flatnonzero(counts > 0)
            parts.append(Cells(np.full(len(position), table), position, counts.ravel()[position]))
        return Cells(*map(np.concatenate, zip(*parts, strict=True)))

    def _cells_by_bits(self, scopes: np.ndarray, table: np.ndarray) -> Cells:
        """Split cells by one variable after another, and drop the empty ones before the last."""
        position, chosen = np.zeros_like(table), np.empty((0, len(table)), np.int32)
        for axis, variables in enumerate(scopes.T):
            sizes = self.sizes[variables[table]]
            state = spans(np.zeros_like(sizes), sizes)
            table, position = table.repeat(sizes), (position * sizes).repeat(sizes) + state
            own = self._starts[variables[table]] + state
            chosen = np.vstack([chosen.repeat(sizes, 1), own], dtype=np.int32)
            if axis >= min(2, scopes.shape[1] - 1):
                counts = np.zeros(len(table))
                for states in self._states:
                    counts += states.common(chosen)
                occur = np.flatnonzero(counts)
                table, position, chosen = table[occur], position[occur], chosen[:, occur]
        return Cells(table, position, counts[occur])

    def _joint_sets(self, states: RowSets, scope: Sequence[int]) -> np.ndarray:
        sets = states.words[self._sets_of[scope[0]]]
        for variable in scope[1:]:
            sets = (sets[:, None] & states.words[self._sets_of[variable]]).reshape(
                -1, sets.shape[1]
            )
        return sets

    @cached_property
    def _levels(self) -> list[RowSets]:
        """For each block of rows, the set of each of the tile's indicators."""
        rows, tile = self.codes.shape[1], self._tile
        width = -(-rows // -(-rows // MOST_ROWS))  # Equal blocks share their kernels.
        step = _PACKED_CELLS // width
        parts = [
            tile._replace(owners=tile.owners[at : at + step], levels=tile.levels[at : at + step])
            for at in range(0, len(tile.owners), step)
        ]
        blocks = (self.codes[:, start : start + width] for start in range(0, rows, width))
        return [
            RowSets(np.concatenate([packed(part.indicate(block), width) for part in parts]))
            for block in blocks
        ]

    @cached_property
    def _states(self) -> list[RowSets]:
        """For each block of rows, the set of each state."""
        blocks = [levels.words[self._tile.at_least] for levels in self._levels]
        inner = np.flatnonzero(self._tile.has_later)
        for words in blocks:
            words[inner] ^= words[inner + 1]
        return list(map(RowSets, blocks))
