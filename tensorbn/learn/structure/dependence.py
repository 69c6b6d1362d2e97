"""Mutual information, in bits, and how much of it chance would explain."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import chdtri, entr

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.evidence.from_data import check_table_sizes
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
    bins: Any = None,
) -> float:
    """Return I(x; y | given), in bits. It does not work under `jit`.

    That is sum_c P(c) sum_xy P(x, y | c) log2 [P(x, y | c) / (P(x | c) P(y | c))].

    Args:
        source: A network, a table or a list of dicts. Of a table, the rows count in which all the
            named variables are observed.
        x, y, given: Each a name or several.
        weights, bins: As in `learn_network`.

    Raises:
        EvidenceError: No row observes them all, or a column cannot be counted.
        ModelError: A name is not a variable.

    >>> round(tbn.mutual_information(tbn.example("asia"), "smoke", "lung"), 4)
    0.0324
    """
    sides = [_names(side) for side in (x, y, given)]
    if not (sides[0] and sides[1]):
        raise ModelError("mutual_information() needs at least one variable in each of x and y.")
    names = [name for side in sides for name in side]
    found = source_of(source, weights, names, bins)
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


def conditional_dependence(
    source: Any, x: str, y: str, given: str, *, weights: Any = None, bins: Any = None
) -> pd.DataFrame:
    """Return the dependence of x and y within each state of a third variable.

    If x and y are independent, but dependent within some state, they are likely to be its causes.
    It does not work under `jit`.

    Args:
        source: A network, a table or a list of dicts. Of a table, the rows count in which all three
            variables are observed.
        x, y, given: Three names.
        weights, bins: As in `learn_network`.

    Returns:
        A row for each state c of `given`, with its `probability` and I(x; y | given = c) in
        `bits`, which is NaN if c never occurs. Their product adds up to `mutual_information`.

    Raises:
        EvidenceError: No row observes all three, or a column cannot be counted.
        ModelError: The names are not three different variables.

    >>> quake = tbn.example("earthquake")
    >>> tbn.conditional_dependence(quake, "Burglary", "Earthquake", "Alarm").round(3)
           probability   bits
    Alarm
    True         0.016  0.618
    False        0.984  0.000
    """
    names = [name for side in (given, x, y) for name in _names(side)]
    if not len(names) == len(set(names)) == 3:
        raise ModelError("conditional_dependence() takes the names of three different variables.")
    found = source_of(source, weights, names, bins)
    scope = found.structure.variables(names)
    check_table_sizes({names[0]: [found.structure.sizes[v] for v in scope]}, "Pass fewer bins=.")
    if not (table := found.table(scope)).any():
        raise EvidenceError(f"No row that counts has a value for each of {listing(names)}.")
    totals = table.sum((1, 2))
    states = pd.Index(list(found.structure.families[scope[0]].states), name=names[0])
    return pd.DataFrame({"probability": totals / totals.sum(), "bits": bits_within(table)}, states)


def bits_within(tables: np.ndarray) -> np.ndarray:
    """Return the mutual information of each table of weights. Axes: tables, x, y."""
    with np.errstate(invalid="ignore"):
        shares = tables / tables.sum((1, 2), keepdims=True)
    nats = entr(shares.sum(1)).sum(1) + entr(shares.sum(2)).sum(1) - entr(shares).sum((1, 2))
    return np.maximum(nats, 0) / math.log(2)


def pairwise_dependence(source: Any, *, weights: Any = None, bins: Any = None) -> pd.DataFrame:
    """Return the mutual information of every two variables. It does not work under `jit`.

    The arguments and errors are those of `mutual_information`.

    Returns:
        A square DataFrame of bits, with entropies on its diagonal. Each pair is measured on the
        rows that observe both, and is NaN if there are none.

    >>> bits = tbn.pairwise_dependence(tbn.example("asia"))
    >>> bits.loc["smoke", ["smoke", "lung"]].round(4).tolist()
    [1.0, 0.0324]
    """
    found = source_of(source, weights, bins=bins)
    names = found.structure.names
    return pd.DataFrame(measure_pairs(found, range(len(names))).bits, names, names)


class Dependence(NamedTuple):
    """Arrays with an entry for each pair of variables that was measured."""

    bits: np.ndarray
    rows: np.ndarray
    """The weight that each pair was measured on."""
    degrees: np.ndarray
    """The degrees of freedom of G = 2 ln(2) rows bits, from the states that occur."""
    bias: np.ndarray
    """A bound on how far the mean of G exceeds them in a small sample."""

    @classmethod
    def of(cls, nats: np.ndarray, rows: np.ndarray, *others: np.ndarray) -> Self:
        """From rows times nats in place of bits."""
        with np.errstate(invalid="ignore"):
            return cls(np.maximum(nats, 0) / (rows * math.log(2)), rows, *others)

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
    return Dependence.of(*sums)


def _statistics(table: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each pair's share of the fields of `Dependence`, with rows times nats in place of bits.

    `left` and `right` are the numbers of states along the two axes of the tables.
    """

    def down(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, left.cumsum() - left, axis=0, dtype=np.float64)

    def across(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, right.cumsum() - right, axis=1, dtype=np.float64)

    x, y = across(table), down(table)
    rows = down(x)
    nats = down(entr(x) - across(entr(table))) + across(entr(y)) - entr(rows)
    margins = down(x > 0), down(inverse(x)), across(y > 0), across(inverse(y))
    return np.stack([nats, rows, *sparseness(rows, *margins)])


def inverse(counts: np.ndarray) -> np.ndarray:
    """Return 1 / count, but at most 1, and 0 for a count of zero."""
    return 1 / np.maximum(counts, 1) * (counts > 0)


def sparseness(rows: np.ndarray, *margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `degrees` and the `bias` of tables of x by y.

    `margins` are, for x and then for y: how many of its states occur, and the sum of the `inverse`
    of their counts.
    """
    x_states, x_inverses, y_states, y_inverses = margins
    degrees = np.maximum(x_states - 1, 0) * (y_states - 1)
    williams = (rows * x_inverses - 1) * (rows * y_inverses - 1) * inverse(rows) / 6
    # Williams gives the first order only. At a few rows a cell, the excess is up to 1.8 times it.
    return degrees, np.clip(2 * williams, 0, _MOST_BIAS * x_states * y_states) * (degrees > 0)
