"""All of a model's rows in one flat array, made in a number of operations that no model changes.

The *cells* are every node's rows written out, node after node. They differ from the model's
parameters only for a gate that stores less than its `rows()`, as a `NoisyOr` does.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from tensorbn.arrays import Array, segment_sum
from tensorbn.lazy import lazy
from tensorbn.model.gates.noisy import NoisyOr
from tensorbn.model.node import assemble
from tensorbn.model.structure import Structure


class Cells:
    """Cell i is base[i] + sign[i] * parameters[source[i]].

    Indices are int32, because JAX remembers an array's type from when x64 was set otherwise.
    """

    def __init__(self, structure: Structure) -> None:
        self._structure, self._short = structure, structure.of_kind(NoisyOr)
        counts = np.diff(structure.offsets)
        counts[list(self._short)] = [2 * (sum(self._layout(v).sizes) + 1) for v in self._short]
        self.offsets = np.r_[0, np.cumsum(counts)]
        """Where each node's cells begin."""
        chance = np.array([family.kind.is_chance for family in structure.families])
        widths = np.where(chance, structure.sizes, np.maximum(counts, 1))
        rows = np.where(chance, counts // widths, counts > 0)
        self.lengths = widths.repeat(rows)
        """By row: a distribution, or all the numbers of a utility or a potential."""
        self.owners = np.arange(len(counts), dtype=np.int32).repeat(rows)
        """By row: its node."""

    def _layout(self, node: int) -> Any:
        return self._structure.families[node].options

    @lazy
    def _affine(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        base, sign = np.zeros(self.offsets[-1]), np.ones(self.offsets[-1], np.int32)
        for node in self._short:
            gate: Any = assemble(self._structure.families[node], None)
            here = slice(*self.offsets[node : node + 2])
            base[here].reshape(-1, 2)[:, :: gate.direction] = 1, 0
            sign[here].reshape(-1, 2)[:, :: gate.direction] = np.outer(gate.stored, [-1, 1])
        source = np.cumsum(sign > 0, dtype=np.int32) - 1
        # A strength's complement stands before it, or after it where the states are reversed.
        source += (sign < 0) & self._before_strength()
        return base, sign, np.maximum(source, 0)

    def _before_strength(self) -> np.ndarray:
        quiet = self._structure.quiet_states
        return np.isin(self.node, [node for node in self._short if quiet[node] == 0])

    @property
    def base(self) -> np.ndarray:
        return self._affine[0]

    @property
    def sign(self) -> np.ndarray:
        return self._affine[1]

    @property
    def source(self) -> np.ndarray:
        return self._affine[2]

    @lazy
    def row(self) -> np.ndarray:
        """By cell: its row, in rising order."""
        return np.arange(len(self.lengths), dtype=np.int32).repeat(self.lengths)

    @property
    def node(self) -> np.ndarray:
        """By cell."""
        return np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))

    @property
    def are_parameters(self) -> bool:
        return not self._short

    def of(self, parameters: Array) -> Array:
        """Return the cells, given the model's parameters."""
        if self.are_parameters:
            return parameters
        kind = parameters.dtype
        return self.base.astype(kind) + self.sign.astype(kind) * parameters[self.source]

    def row_sums(self, cells: Array) -> Array:
        """Return, for each cell, the sum of its row."""
        if not isinstance(cells, np.ndarray):
            return segment_sum(cells, self.row, len(self.lengths))[self.row]
        starts = np.cumsum(self.lengths) - self.lengths
        return np.add.reduceat(cells, starts).repeat(self.lengths) if len(cells) else cells


cells_of = lru_cache(maxsize=16)(Cells)
