"""Rows with gaps, for Friedman's structural EM.

Each round fills the gaps from the network so far, and searches again on the filled rows. The gaps
are drawn, not set to their likeliest states, which would make up dependence. Gibbs sampling draws
them at a cost that does not grow with the network's width, which the search does not limit.
"""

import math
from collections.abc import Sequence

import networkx as nx
import numpy as np
from networkx.algorithms.approximation import treewidth_min_degree

from tensorbn.evidence.evidence import Evidence
from tensorbn.learn.counter import Counter
from tensorbn.learn.counts import count_table
from tensorbn.learn.parameters.fit import Fit, fit
from tensorbn.learn.structure.dependence import measure_pairs
from tensorbn.learn.structure.directions import direct_rest, forest, neighbours_of
from tensorbn.learn.structure.graphs import Parents, ancestors_of, members, parents_of
from tensorbn.learn.structure.independence import measure_tests
from tensorbn.learn.structure.scores import MOST_FAMILY_ENTRIES
from tensorbn.learn.structure.sources import RowSource
from tensorbn.learn.structure.tables import spread_prior
from tensorbn.model.labels import GAP
from tensorbn.model.network import Network

ROUNDS = 8
_UPDATES, _SWEEPS = 3, 2
"""In a round, the tables are counted this many times, and all gaps drawn this often for each."""
_CANDIDATES = 20
"""A missing parent is looked for among the variables that the child depends on most."""
_SIGNIFICANCE = 0.05
"""For all candidates together."""
_FILLED_ROWS, _MOST_COPIES = 20_000, 20
"""A smaller table is filled several times over, which averages out the draws."""
_MOST_REPEATS = 2**18
"""The copies of weighted rows, in all."""
_BLOCK_ENTRIES = 2**18
"""Gaps are drawn a block at a time, with about this many probabilities."""
_MOST_EXACT_ENTRIES = 2**29
"""Up to this many entries in all cliques and rows, exact EM takes seconds."""
_EM_ITERATIONS, _EM_TOLERANCE = 200, 1e-7


class Completion:
    """Copies of the rows, with every gap filled: at first from Chow and Liu's forest."""

    def __init__(self, source: RowSource, random: np.random.Generator) -> None:
        self._sizes, self._random = source.structure.sizes, random
        count = len(self._sizes)
        rows, self._weights, self.share = _copied(source)
        """Each row counts `share` times its weight."""
        self._both = np.tile(source.codes.take(rows, 1), (2, 1))
        self._filled, self._observed = self._both[:count], self._both[count:]
        np.maximum(self._filled, 0, out=self._filled)
        # An arc that the gaps are drawn from confirms itself, so chance must seldom offer one.
        self._significance = _SIGNIFICANCE / (count * min(count, _CANDIDATES))
        pairs = measure_pairs(source, range(count))
        excess = np.nan_to_num(pairs.bits - pairs.by_chance(self._significance), nan=-np.inf)
        self._candidates = np.argsort(-excess, axis=1, kind="stable")[:, :_CANDIDATES].tolist()
        arcs = direct_rest(neighbours_of(forest(excess, 0), count), set())
        self._draw([0] * count, self._observed, 1)
        self._draw(parents := parents_of(arcs, count), self._observed, _UPDATES * _SWEEPS)
        self.redraw(self.enriched(parents))

    def counter(self) -> Counter:
        """Return a counter of the rows as they are now filled. A `redraw` ends its use."""
        return Counter(self._filled, self._sizes, self._weights)

    def redraw(self, parents: Sequence[int]) -> None:
        """Count this graph's tables on the filled rows, and fill the gaps again from those."""
        for _ in range(_UPDATES):
            self._draw(parents, self._filled, _SWEEPS)

    def enriched(self, parents: Sequence[int]) -> Parents:
        """Return the graph with one more parent wherever the observed cells ask for one.

        Filled cells agree with the graph that they were drawn from, and so hide the arcs that it
        lacks. Here an arc is tested on the rows that observe both of its ends.
        """
        sizes, count, richer = np.array(self._sizes * 2), len(parents), list(parents)
        by_size: dict[int, list[list[int]]] = {}
        for child, own in enumerate(parents):
            given = members(own)
            for other in self._candidates[child]:
                if other != child and other not in given and not parents[other] >> child & 1:
                    by_size.setdefault(len(given), []).append(
                        [*given, count + other, count + child]
                    )
        counter = Counter(self._both, self._sizes * 2, self._weights)
        offers: list[tuple[float, list[int]]] = []
        for scopes in map(np.array, by_size.values()):
            scopes = scopes[sizes[scopes].prod(1) <= MOST_FAMILY_ENTRIES]
            measured = measure_tests(counter, scopes)
            measured = measured._replace(rows=measured.rows * self.share)
            excess = np.nan_to_num(measured.bits - measured.by_chance(self._significance))
            gains = excess * measured.rows
            offers += zip(gains[gains > 0], (scopes[gains > 0, -2:] - count).tolist(), strict=True)
        for _, (parent, child) in sorted(offers, reverse=True):
            if (
                richer[child] == parents[child]
                and not ancestors_of(richer, 1 << parent) >> child & 1
            ):
                richer[child] |= 1 << parent
        return richer

    def _draw(self, parents: Sequence[int], counted: np.ndarray, sweeps: int) -> None:
        """Draw each gap given the rest of its row, with the tables of the codes `counted`."""
        sizes = self._sizes
        factors: list[list[tuple[list[int], np.ndarray]]] = [[] for _ in sizes]
        for child, own in enumerate(parents):
            scope = [*members(own), child]
            counts = count_table(
                [counted[v] for v in scope], [sizes[v] for v in scope], self._weights
            )
            counts = counts * self.share + 1 / sizes[child]
            logs = np.log(counts / counts.sum(-1, keepdims=True))
            for axis, variable in enumerate(scope):
                table = np.moveaxis(logs, axis, 0).reshape(sizes[variable], -1)
                factors[variable].append((scope[:axis] + scope[axis + 1 :], table))
        for variable in list(range(len(sizes))) * sweeps:
            gaps = np.flatnonzero(self._observed[variable] == GAP)
            for start in range(0, len(gaps), step := _BLOCK_ENTRIES // sizes[variable]):
                rows = gaps[start : start + step]
                logs = np.zeros((sizes[variable], len(rows)))
                for others, table in factors[variable]:
                    cell = np.zeros(len(rows), np.intp)
                    for other in others:
                        cell = cell * sizes[other] + self._filled[other].take(rows)
                    logs += table.take(cell, 1)
                bounds = np.exp(logs - logs.max(0)).cumsum(0)
                chance = self._random.random(len(rows)) * bounds[-1]
                self._filled[variable, rows] = (bounds[:-1] <= chance).sum(0)


def _copied(source: RowSource) -> tuple[np.ndarray, np.ndarray | None, float]:
    """Return the positions of the rows to fill, their weights, and what a unit of those counts.

    A row that counts many times gets as many copies, or one draw would pass for them all.
    """
    rows = np.arange(source.codes.shape[1])
    copies = min(max(int(_FILLED_ROWS // source.total), 1), _MOST_COPIES)
    if source.weights is None:
        return np.tile(rows, copies), None, 1 / copies
    has_gap = source.codes.min(0) == GAP
    wanted = source.weights * has_gap * min(copies, _MOST_REPEATS / source.total)
    repeats = np.ceil(wanted).astype(int).clip(1)
    return rows.repeat(repeats), (source.weights / repeats).repeat(repeats), 1.0


def settled(source: RowSource, parents: Sequence[int], random: np.random.Generator) -> Completion:
    """Return the rows filled by stochastic EM on a graph that is already known."""
    completion = Completion(source, random)
    for _ in range(ROUNDS // 2):
        completion.redraw(parents)
    return completion


def refitted(
    network: Network, source: RowSource, prior: float | None, progress: bool | None
) -> Fit | None:
    """Return the result of exact EM from this network, or None if it is too wide for that."""
    structure = network.structure
    _, tree = treewidth_min_degree(nx.moral_graph(structure.graph))
    entries = sum(math.prod(structure.sizes[v] for v in clique) for clique in tree)
    if entries * source.codes.shape[1] > _MOST_EXACT_ENTRIES:
        return None
    return fit(
        network,
        Evidence(dict(zip(structure.names, source.codes, strict=True))),
        prior=spread_prior(network) if prior is None else prior,
        weights=source.weights,
        max_iter=_EM_ITERATIONS,
        tol=_EM_TOLERANCE,
        progress=progress,
        distributed=False,
    )
