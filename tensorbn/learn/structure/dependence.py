"""Mutual information, in bits, and how much of it chance would explain."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, entr

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.learn.structure.sources import Group, Source, source_of
from tensorbn.model.labels import listing

_MOST_BIAS = 0.2
"""What one cell can add to the mean of G, beyond its degree of freedom: at most ln 2 - 1/2."""


def mutual_information(
    source: Any,
    x: str | Iterable[str],
    y: str | Iterable[str],
    given: str | Iterable[str] = (),
    *,
    weights: Any = None,
) -> float:
    """I(x; y | given) = sum_c P(c) sum_xy P(x, y | c) log2 [P(x, y | c) / (P(x | c) P(y | c))].

    `source` is a network, a table or a list of dicts. x, y and `given` are each a name or
    several. Of a table, the rows count in which all of them are observed. `weights` is a
    column's name, or a number for each row.
    """
    sides = [_names(side) for side in (x, y, given)]
    if not (sides[0] and sides[1]):
        raise ModelError("mutual_information() needs at least one variable in each of x and y.")
    names = [name for side in sides for name in side]
    found = source_of(source, weights, names)
    a, b, c = map(found.structure.variables, sides)
    entropies = []
    for marginal in found.marginals([a + c, b + c, a + b + c, c]):
        if not marginal.any():
            raise EvidenceError(f"No row that counts has a value for each of {listing(names)}.")
        entropies.append(entr(marginal / marginal.sum()).sum())
    return max(0.0, float(np.dot(entropies, [1, 1, -1, -1])) / math.log(2))


def _names(names: Any) -> list[str]:
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(map(str, names if several else [names]))


def pairwise_dependence(source: Any, *, weights: Any = None) -> pd.DataFrame:
    """The mutual information of every two variables, in bits, with entropies on the diagonal.

    Each pair is measured on the rows that observe both, and is NaN if there are none. The
    arguments are those of `mutual_information`.
    """
    found = source_of(source, weights)
    names = found.structure.names
    return pd.DataFrame(measure_pairs(found, range(len(names))).bits, names, names)


class Dependence(NamedTuple):
    """Symmetric matrices over some variables."""

    bits: np.ndarray
    rows: np.ndarray
    """The weight that each pair was measured on."""
    degrees: np.ndarray
    """The degrees of freedom of G = 2 ln(2) rows bits, from the states that occur."""
    bias: np.ndarray
    """A bound on how far the mean of G exceeds them in a small sample."""

    def by_chance(self, probability: float) -> np.ndarray:
        """The bits that independent variables exceed with this probability, by the G-test."""
        distinct, which = np.unique(np.maximum(self.degrees, 1), return_inverse=True)
        critical = (chdtri(distinct, probability) / distinct)[which]
        with np.errstate(divide="ignore"):
            return critical * np.maximum(self.degrees + self.bias, 1) / (math.log(4) * self.rows)


def measure_pairs(source: Source, variables: Sequence[int], given: int | None = None) -> Dependence:
    """I(x; y | given) for every two of the variables."""
    return measure_groups(source, [Group(variables, given)])[0]


def measure_groups(source: Source, groups: Sequence[Group]) -> list[Dependence]:
    """`measure_pairs` for each group. A network answers them all in one batch."""
    sizes = [np.array(source.structure.sizes)[list(group.variables)] for group in groups]
    totals = [np.zeros((4, len(own), len(own))) for own in sizes]
    for group, (left, right, table) in source.pairs(groups):
        sums = totals[group]
        sums[:, left[:, None], right] += _statistics(table, sizes[group][left], sizes[group][right])
        sums[:, right[:, None], left] = sums[:, left[:, None], right].swapaxes(1, 2)
    return list(map(_dependence, totals))


def _dependence(sums: np.ndarray) -> Dependence:
    for matrix in sums:  # Rounding differs between the two halves.
        matrix[:] = (matrix + matrix.T) / 2
    nats, rows, degrees, bias = sums
    with np.errstate(invalid="ignore"):
        return Dependence(np.maximum(nats, 0) / (rows * math.log(2)), rows, degrees, bias)


def _statistics(table: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each pair's share of the fields of `Dependence`, with rows times nats in place of bits.

    `left` and `right` are the numbers of states along the two axes of the tables.
    """

    def down(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, left.cumsum() - left, axis=0, dtype=np.float64)

    def across(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, right.cumsum() - right, axis=1, dtype=np.float64)

    def inverse(values: np.ndarray) -> np.ndarray:
        return 1 / np.maximum(values, 1) * (values > 0)

    x, y = across(table), down(table)
    rows = down(x)
    nats = down(entr(x) - across(entr(table))) + across(entr(y)) - entr(rows)
    x_states, y_states = down(x > 0), across(y > 0)
    degrees = np.maximum(x_states - 1, 0) * (y_states - 1)
    williams = (rows * down(inverse(x)) - 1) * (rows * across(inverse(y)) - 1) * inverse(rows) / 6
    # Williams gives the first order only. At a few rows a cell, the excess is up to 1.8 times it.
    bias = np.clip(2 * williams, 0, _MOST_BIAS * x_states * y_states) * (degrees > 0)
    return np.stack([nats, rows, degrees, bias])
