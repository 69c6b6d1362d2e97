"""Tests of conditional independence, many at a time."""

from typing import Protocol

import networkx as nx
import numpy as np

from tensorbn.learn.counter import Counter
from tensorbn.learn.structure.dependence import Dependence, inverse, measure_pairs, sparseness
from tensorbn.learn.structure.scores import MOST_FAMILY_ENTRIES, x_log_x
from tensorbn.learn.structure.sources import RowSource
from tensorbn.model.structure import Structure

_BATCH_CELLS = 2**18
"""Tests are counted in batches of about this many cells, which keeps memory flat."""
_FEWEST_SETS, _SETS_BY_ROWS = 36, 2**19
"""Of one size, a link's end tries the first many sets, or the second divided by the rows.

Their number grows exponentially with a variable's neighbours. They come likeliest first, and on the
benchmark's networks later ones changed the distance to the true class by at most one link.
"""


class Test(Protocol):
    """Its result is a dependence as a multiple of what chance explains: up to 1, there is none."""

    most_given: int
    """The largest set of conditions that is worth trying."""
    most_sets: float
    """How many sets of one size to try at each end of a link."""

    def pairs(self) -> np.ndarray:
        """Return the dependence of every two variables, without conditions."""

    def __call__(self, scopes: np.ndarray) -> np.ndarray:
        """Test the last two variables in each row of `scopes`, given the others."""


class GTest:
    """The G-test of `Dependence`, on the rows that observe all of a test's variables."""

    def __init__(self, source: RowSource, significance: float) -> None:
        self._source, self._significance = source, significance
        self._counter = Counter(source.codes, source.structure.sizes, source.weights)
        self._most_cells = min(source.total, MOST_FAMILY_ENTRIES)
        """A table with more cells than rows cannot show that there is no dependence."""
        self.most_sets: float = max(_FEWEST_SETS, _SETS_BY_ROWS // source.codes.shape[1])
        self.most_given = int(np.log2(max(self._most_cells, 4))) - 2

    def pairs(self) -> np.ndarray:
        return self._against_chance(measure_pairs(self._source, range(len(self._counter.sizes))))

    def __call__(self, scopes: np.ndarray) -> np.ndarray:
        testable = self._counter.sizes[scopes].prod(1, dtype=float) <= self._most_cells
        measured, results = (
            measure_tests(self._counter, scopes[testable]),
            np.full(len(scopes), np.inf),
        )
        results[testable] = np.where(measured.rows > 0, self._against_chance(measured), np.inf)
        return results

    def _against_chance(self, measured: Dependence) -> np.ndarray:
        return np.nan_to_num(measured.bits / measured.by_chance(self._significance))


def measure_tests(counter: Counter, scopes: np.ndarray) -> Dependence:
    """Return the dependence of the last two variables in each row of `scopes`, given the others."""
    sums = np.zeros((4, len(scopes)))
    ends = np.flatnonzero(np.diff(counter.sizes[scopes].prod(1).cumsum() // _BATCH_CELLS)) + 1
    for batch in filter(len, np.split(np.arange(len(scopes)), ends)):
        sums[:, batch] = _measure(counter, scopes[batch])
    return Dependence.of(*sums)


def _measure(counter: Counter, scopes: np.ndarray) -> list[np.ndarray]:
    """A stratum is a joint state of a test's conditions, and has a table of x by y."""
    table, position, counts = counter.cells(scopes)
    across, down = counter.sizes[scopes[:, -2:]].T
    rest, y = np.divmod(position, down[table])
    given, x = np.divmod(rest, across[table])
    is_first = (np.diff(given, prepend=-1) != 0) | (np.diff(table, prepend=-1) != 0)
    stratum, test = is_first.cumsum() - 1, table[is_first]
    rows = np.bincount(stratum, counts)
    nats = np.bincount(stratum, x_log_x(counts)) + x_log_x(rows)
    margins = []
    for state, sizes in (x, across[test]), (y, down[test]):
        starts = sizes.cumsum() - sizes
        margin = np.bincount(starts[stratum] + state, counts, sizes.sum())
        nats -= np.add.reduceat(x_log_x(margin), starts)
        margins += [np.add.reduceat(margin > 0, starts, dtype=float)]
        margins += [np.add.reduceat(inverse(margin), starts)]
    shares = nats, rows, *sparseness(rows, *margins)
    return [np.bincount(test, share, len(scopes)) for share in shares]


class Separation:
    """The perfect test: whether the conditions d-separate two variables in a known graph."""

    most_sets = np.inf

    def __init__(self, structure: Structure) -> None:
        self._graph = structure.graph
        self._links = nx.to_numpy_array(self._graph.to_undirected(as_view=True), dtype=bool)
        self.most_given = max(map(len, structure.parents))

    def pairs(self) -> np.ndarray:
        ancestors = nx.to_numpy_array(nx.transitive_closure(self._graph, reflexive=True))
        return 2.0 * (ancestors.T @ ancestors > 0) + self._links

    def __call__(self, scopes: np.ndarray) -> np.ndarray:
        results = np.full(len(scopes), 2.0)
        for test in np.flatnonzero(~self._links[scopes[:, -2], scopes[:, -1]]):
            *given, x, y = scopes[test].tolist()
            results[test] *= not nx.is_d_separator(self._graph, x, y, set(given))
        return results
