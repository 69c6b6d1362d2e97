"""All of a model's rows in one flat array, made in a number of operations that no model changes.

The *cells* are every node's rows written out, node after node. They differ from the model's
parameters only for a gate that stores less than its `rows()`, as a `NoisyOr` does.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tensorbn.arrays import Array
from tensorbn.model.gates.gate import Gate
from tensorbn.model.node import Family, assemble
from tensorbn.model.structure import Structure


@dataclass(frozen=True, eq=False)
class Cells:
    """Cell i is base[i] + sign[i] * parameters[source[i]].

    Indices are int32, because JAX remembers an array's type from when x64 was set otherwise.
    """

    base: np.ndarray
    sign: np.ndarray
    source: np.ndarray
    offsets: np.ndarray
    """Where each node's cells begin."""
    row: np.ndarray
    """By cell: its distribution, in rising order. A node that has none counts as one row."""

    def of(self, parameters: Array) -> Array:
        kind = parameters.dtype
        return self.base.astype(kind) + self.sign.astype(kind) * parameters[self.source]

    @property
    def node(self) -> np.ndarray:
        """By cell."""
        return np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))


@lru_cache(maxsize=16)
def cells_of(structure: Structure) -> Cells:
    bases, marks = [], []
    for family, start, stop in zip(
        structure.families, structure.offsets, structure.offsets[1:], strict=False
    ):
        # The rows are affine in the parameters, so two probes show where each cell comes from.
        bases.append(_rows(family, np.zeros(stop - start)))
        marks.append((_rows(family, np.arange(start, stop) + 1.0) - bases[-1]).ravel())
    mark = np.concatenate(marks).astype(np.int32)
    lengths = np.concatenate([np.full(len(base), base.shape[1]) for base in bases])
    return Cells(
        np.concatenate([base.ravel() for base in bases]),
        np.sign(mark),
        np.maximum(np.abs(mark) - 1, 0),
        np.cumsum([0, *map(len, marks)]),
        np.arange(len(lengths), dtype=np.int32).repeat(lengths),
    )


def _rows(family: Family, parameters: np.ndarray) -> np.ndarray:
    if isinstance(node := assemble(family, parameters.reshape(family.shape)), Gate):
        return node.rows()
    return parameters.reshape(-1, len(family.states)) if node.is_chance else parameters[None]
