"""Counts of joint states from codes. Those of all pairs are products of indicators."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd

from tensorbn.learn.bits import RowSets, packed
from tensorbn.model.labels import GAP

_TILE_STATES = 768
"""Variables are paired in tiles of about this many states, which keeps memory flat."""
_CHUNK_ROWS = 2**14
"""The rows of a tile that are indicated at a time."""
_WEIGHTED_ROWS = 2**12
"""The same where they are weighted, and so take a float each."""
_TABLE_ROWS = 2**16
"""The rows whose cells in one table are worked out at a time."""
_MOST_PRODUCT_STATES = 64
"""A product's cost grows with both variables' states. Beyond this, a pass per pair is faster."""


class PairTables(NamedTuple):
    """The table of each left variable with each right one.

    The two sides are the same variables, or share at most the one variable on the left.
    """

    left: np.ndarray
    right: np.ndarray
    weights: np.ndarray
    """Axes: the states of each left variable in turn, and those of each right one."""


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges of these lengths from these starts, one after another."""
    stops = lengths.cumsum()
    return np.arange(lengths.sum()) + (starts - stops + lengths).repeat(lengths)


def count_table(
    codes: Sequence[np.ndarray], sizes: Sequence[int], weights: np.ndarray | None
) -> np.ndarray:
    """The weight of the rows in each joint state, without those that have a gap."""
    spare = math.prod(sizes)
    counts = np.zeros(spare + 1)
    step = max(_TABLE_ROWS, spare)
    for start in range(0, len(codes[0]), step):
        columns = [column[start : start + step] for column in codes]
        cells = columns[0].astype(np.min_scalar_type(-spare - 1))
        for column, size in zip(columns[1:], sizes[1:], strict=True):
            cells *= size
            cells += column
        if (lowest := reduce(np.minimum, columns)).min() == GAP:
            cells[lowest == GAP] = spare
        own = None if weights is None else weights[start : start + step]
        counts += np.bincount(cells, own, spare + 1)
    return counts[:spare].reshape(sizes)


def joint_states(codes: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """A number for each row, from 0 up, that equal rows share. Axes: variables, rows."""
    states, bound = np.zeros(codes.shape[1], np.int64), 1
    for column, size in zip(codes, sizes, strict=True):
        if bound * (size + 1) >= 2**63:
            states, distinct = pd.factorize(states)
            if (bound := len(distinct)) == len(states):
                break
        states *= size + 1  # One more for a gap.
        states += column
        bound *= size + 1
    return pd.factorize(states)[0]


def count_pairs(
    codes: np.ndarray, sizes: np.ndarray, weights: np.ndarray | None
) -> Iterator[PairTables]:
    """Every two variables' counts, from the rows that observe both. Axes: variables, rows."""
    is_wide = sizes > _MOST_PRODUCT_STATES
    narrow = np.flatnonzero(~is_wide)
    places = sizes[narrow].cumsum() // _TILE_STATES
    tiles = [tile_of(codes, sizes, narrow[places == place]) for place in np.unique(places)]
    for left, right in combinations_with_replacement(tiles, 2):
        yield PairTables(left.variables, right.variables, _product(codes, left, right, weights))
    for wide in np.flatnonzero(is_wide):
        for other in [*narrow, *np.flatnonzero(is_wide[: wide + 1])]:
            pair = np.array([wide, other])
            table = count_table([codes[wide], codes[other]], sizes[pair].tolist(), weights)
            yield PairTables(pair[:1], pair[1:], table)


class Tile(NamedTuple):
    """Some variables as indicators of "code >= level".

    Level 0 means "observed", so the variables without gaps share one indicator for it. That
    saves half of the work on binary ones, and three quarters on pairs of them.
    """

    variables: np.ndarray
    owners: np.ndarray
    """By indicator: its variable."""
    levels: np.ndarray
    at_least: np.ndarray
    """By state: the indicator of this state or a later one."""
    has_later: np.ndarray
    """By state: whether it is not its variable's last."""

    def indicate(self, codes: np.ndarray) -> np.ndarray:
        """Axes: indicators, rows."""
        return codes[self.owners] >= self.levels[:, None]

    def by_state(self, counts: np.ndarray) -> np.ndarray:
        """A last axis of indicators, as one of states."""
        exactly = counts.take(self.at_least, -1)
        exactly[:, :-1] -= exactly[:, 1:] * self.has_later[:-1]
        return exactly


def tile_of(codes: np.ndarray, sizes: np.ndarray, variables: np.ndarray) -> Tile:
    """Return the indicators of these variables. Axes of `codes`: all variables, rows."""
    owners = variables.repeat(sizes[variables])
    levels = spans(np.zeros_like(variables), sizes[variables]).astype(codes.dtype)
    source = np.arange(len(owners))
    is_complete = np.array([codes[v].min(initial=0) > GAP for v in variables], bool)
    complete = np.flatnonzero(levels == 0)[is_complete]
    source[complete] = complete[:1]
    kept, at_least = np.unique(source, return_inverse=True)
    return Tile(variables, owners[kept], levels[kept], at_least, levels < sizes[owners] - 1)


def _product(codes: np.ndarray, left: Tile, right: Tile, weights: np.ndarray | None) -> np.ndarray:
    counts = np.zeros((len(left.owners), len(right.owners)))
    step = _CHUNK_ROWS if weights is None else _WEIGHTED_ROWS
    width = min(step, codes.shape[1])  # The same for a short last chunk, so that one kernel serves.
    for start in range(0, codes.shape[1], step):
        rows = slice(start, start + step)
        a = left.indicate(codes[:, rows])
        b = a if left is right else right.indicate(codes[:, rows])
        if weights is None:
            counts += RowSets(packed(b, width)).cross(packed(a, width))
        else:
            counts += (a * weights[rows]) @ b.T.astype(float)
    # Differences of fractional weights can miss zero by a rounding.
    return np.maximum(left.by_state(right.by_state(counts).T).T, 0)
