"""Checked evidence by variable number: what every form of evidence becomes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tensorbn.errors import BadCell
from tensorbn.model.labels import GAP
from tensorbn.model.structure import Structure

BLOCK_ROWS = 2**16
"""Rows are encoded and answered this many at a time, which keeps working memory flat."""
_BLOCK_CELLS = 2**26


@dataclass(frozen=True)
class Block:
    """Consecutive rows of evidence."""

    variables: tuple[int, ...]
    codes: np.ndarray
    """Axes: `variables`, rows."""
    likelihoods: dict[int, np.ndarray] = field(default_factory=dict)
    """By variable. Axes: rows, states."""
    log_likelihoods: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return self.codes.shape[1]

    def without_blanks(self) -> "Block":
        """Without the soft evidence that says nothing in any of these rows."""
        linear = {v: array for v, array in self.likelihoods.items() if (array != 1).any()}
        logs = {v: array for v, array in self.log_likelihoods.items() if array.any()}
        return Block(self.variables, self.codes, linear, logs)

    def take(self, rows: np.ndarray | slice) -> "Block":
        soft = self.likelihoods, self.log_likelihoods
        taken = ({variable: array[rows] for variable, array in arrays.items()} for arrays in soft)
        return Block(self.variables, self.codes[:, rows], *taken)


@dataclass(frozen=True)
class Cases:
    """Evidence of any form, to be read a block at a time."""

    rows: int
    read: Callable[[int, int], Block]
    """The block from a first row up to, but without, a last."""
    single: bool = False
    """Whether results have no row axis."""
    columns: tuple[int, ...] | None = None
    """The variables that any row could observe, where the form fixes them."""
    index: Any = None
    """The input's own row labels."""

    @classmethod
    def of(cls, block: Block, columns: tuple[int, ...] | None = None) -> "Cases":
        """Rows that are already encoded."""
        return cls(block.rows, lambda start, stop: block.take(slice(start, stop)), columns=columns)

    def blocks(self) -> Iterator[tuple[int, Block]]:
        """Each block with the position of its first row. No rows give one empty block."""
        step = max(1, min(BLOCK_ROWS, _BLOCK_CELLS // max(len(self.columns or ()), 1)))
        for start in range(0, max(self.rows, 1), step):
            yield start, self.read(start, min(start + step, self.rows))


def blank_codes(structure: Structure, variables: int, rows: int) -> np.ndarray:
    """Codes with nothing observed, in the narrowest type that holds any state."""
    return np.full((variables, rows), GAP, np.min_scalar_type(-structure.most_states))


def checked_weights(
    weights: Any, name: str, states: int, first_row: int | None, *, logarithms: bool = False
) -> np.ndarray:
    """Soft evidence as float64. Axes: rows, if any, then states."""
    weights = np.asarray(weights, dtype=np.float64)
    what = "log-likelihood" if logarithms else "likelihood"
    if weights.shape[-1:] != (states,):
        fault = f"the {what} has shape {weights.shape}, but the variable has {states} states."
        raise BadCell(first_row, name, fault)
    good = weights < np.inf if logarithms else (weights >= 0) & (weights < np.inf)
    if not good.all():
        row = int(np.argmin(good.reshape(-1, states).all(1)))
        wanted = "finite or -inf" if logarithms else "finite and not negative"
        fault = f"the {what} {weights.reshape(-1, states)[row].tolist()} must be {wanted}."
        raise BadCell(None if first_row is None else first_row + row, name, fault)
    return weights
