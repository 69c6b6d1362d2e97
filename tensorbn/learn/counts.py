"""Counts of joint states from codes. Those of all pairs of variables are matrix products."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd

from tensorbn.model.labels import GAP

_TILE_STATES = 768
"""Variables are paired in tiles of about this many states, which keeps memory flat."""
_COUNT_BITS = 12
"""Half of float32's 24 exact bits."""
_CHUNK_ROWS = 2**_COUNT_BITS - 64
"""A chunk's counts fit those bits, and its rows begin on cache lines."""
_FEW_INDICATORS = 128
"""Up to this, a product is taken on bits: waking BLAS's threads can cost more than the work."""
_MOST_PRODUCT_STATES = 24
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
    cells = codes[0].astype(np.intp)
    lowest = codes[0]
    for column, size in zip(codes[1:], sizes[1:], strict=True):
        cells *= size
        cells += column
        lowest = np.minimum(lowest, column)
    cells[lowest == GAP] = spare = math.prod(sizes)
    return np.bincount(cells, weights, spare + 1)[:spare].reshape(sizes).astype(np.float64)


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
    tile_of = sizes[narrow].cumsum() // _TILE_STATES
    tiles = [_tile(codes, sizes, narrow[tile_of == tile]) for tile in np.unique(tile_of)]
    for left, right in combinations_with_replacement(tiles, 2):
        yield PairTables(left.variables, right.variables, _product(codes, left, right, weights))
    for wide in np.flatnonzero(is_wide):
        for other in [*narrow, *np.flatnonzero(is_wide[: wide + 1])]:
            pair = np.array([wide, other])
            table = count_table([codes[wide], codes[other]], sizes[pair].tolist(), weights)
            yield PairTables(pair[:1], pair[1:], table)


class _Tile(NamedTuple):
    """Some variables as indicators of "code >= level".

    Level 0 means "observed", so the variables without gaps share one indicator for it. That
    saves three quarters of the work on binary ones.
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
        """A first axis of indicators, as one of states."""
        exactly = counts[self.at_least]
        exactly[:-1] -= exactly[1:] * self.has_later[:-1, None]
        return exactly


def _tile(codes: np.ndarray, sizes: np.ndarray, variables: np.ndarray) -> _Tile:
    owners = variables.repeat(sizes[variables])
    levels = np.concatenate([np.arange(size, dtype=codes.dtype) for size in sizes[variables]])
    source = np.arange(len(owners))
    complete = np.flatnonzero(levels == 0)[[codes[v].min(initial=0) > GAP for v in variables]]
    source[complete] = complete[:1]
    kept, at_least = np.unique(source, return_inverse=True)
    return _Tile(variables, owners[kept], levels[kept], at_least, levels < sizes[owners] - 1)


def _product(
    codes: np.ndarray, left: _Tile, right: _Tile, weights: np.ndarray | None
) -> np.ndarray:
    counts = np.zeros((len(left.owners), len(right.owners)))
    for start in range(0, codes.shape[1], _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        a = left.indicate(codes[:, rows])
        b = a if left is right else right.indicate(codes[:, rows])
        counts += _matches(a, b) if weights is None else (a * weights[rows]) @ b.T.astype(float)
    # Differences of fractional weights can miss zero by a rounding.
    return np.maximum(left.by_state(right.by_state(counts.T).T), 0)


def _matches(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b.T for a chunk of indicators: exact, and at most half the cost of a float32 product."""
    if max(len(a), len(b)) <= _FEW_INDICATORS:
        return np.bitwise_count(_words(a)[:, None] & _words(b)).sum(-1, dtype=np.uint16)
    right = b.astype(np.float32)
    if a is b:
        return right @ right.T  # BLAS computes one triangle.
    # Two indicators share a number, and their counts come out in its lower and upper bits.
    half = len(a) // 2
    both = a[half:].astype(np.uint16) << _COUNT_BITS
    both[:half] += a[:half]
    upper, lower = np.divmod((both.astype(np.float32) @ right.T).astype(np.int32), 2**_COUNT_BITS)
    return np.concatenate([lower[:half], upper])


def _words(indicators: np.ndarray) -> np.ndarray:
    words = np.zeros((len(indicators), -(-indicators.shape[1] // 64)), np.uint64)
    packed = np.packbits(indicators, axis=1)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words
