"""Moralization, and triangulation by greedy elimination."""

import heapq
import math
import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import networkx as nx

from tensorbn.program.program import Scope

Graph: TypeAlias = dict[int, set[int]]

BANDWIDTH = -1
"""The trial that takes the Cuthill-McKee order."""

_HOPELESS_BITS = 60
"""No machine holds a clique of 2^60 entries, so an order that reaches one gets no more care."""

_RULES: tuple[Callable[[int, float], float], ...] = (
    lambda fill, bits: fill + bits / 64,  # Fewest fill-in edges.
    lambda fill, bits: bits + 64 * (fill > 0),  # Smallest clique.
    lambda fill, bits: bits + 2 * math.log2(fill) + 64 if fill else bits,  # Some of each.
)


class Order(NamedTuple):
    variables: Sequence[int]
    """In the order of their elimination."""
    entries: float
    """The sizes of the cliques that the eliminations make, summed."""


def moralize(scopes: Iterable[Scope]) -> Graph:
    """The graph that joins the variables of each scope: for a table, a child and its parents."""
    graph: Graph = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    for variable, neighbours in graph.items():
        neighbours.remove(variable)
    return graph


def triangulate(
    graph: Graph,
    sizes: Sequence[int],
    keep: Collection[int],
    stages: Mapping[int, int],
    trial: int = 0,
) -> Order:
    """An order for all variables but `keep`, by rising stage. A variable's stage is 0 by default.

    Each `trial` gives another order, always the same. `BANDWIDTH` crosses the graph from one end
    to the other, which suits lattices: there, greedy orders come out half as wide again.
    Each variable's fill-in is kept up to date edge by edge, so that a hub with thousands of
    neighbours costs no more than its edges.
    """
    rule = _RULES[trial % len(_RULES)]
    noise = random.Random(trial).random if trial >= len(_RULES) else float
    near = {v: set(neighbours) for v, neighbours in graph.items()}
    own = {v: math.log2(sizes[v]) for v in near}
    bits = {v: own[v] + sum(map(own.__getitem__, n)) for v, n in near.items()}
    fill = {
        v: (len(n) * (len(n) - 1) - sum(len(n & near[u]) for u in n)) // 2 for v, n in near.items()
    }
    jitter = {v: 1.5 * noise() for v in near}

    crossing = nx.utils.cuthill_mckee_ordering(nx.Graph(graph)) if trial == BANDWIDTH else ()
    turn = {v: position for position, v in enumerate(crossing, 1)}

    def score(v: int) -> tuple[int, float]:
        if turn:
            return stages.get(v, 0), turn[v] if fill[v] else 0
        return stages.get(v, 0), rule(fill[v], bits[v]) + (jitter[v] if fill[v] else 0)

    scores = {v: score(v) for v in near if v not in keep}
    heap = [(value, v) for v, value in scores.items()]
    heapq.heapify(heap)
    order: list[int] = []
    total = 0.0
    while scores:
        value, v = heapq.heappop(heap)
        if scores.get(v) != value:
            continue
        total += 2 ** min(bits[v], 1000)
        if bits[v] > _HOPELESS_BITS:
            return Order(order + sorted(scores, key=scores.__getitem__), total)
        order.append(v)
        del scores[v]
        clique = near[v]
        changed = set(clique)
        for a in clique if fill[v] else ():
            for b in clique - near[a] - {a}:
                common = near[a] & near[b]
                changed |= common
                for c in common:
                    fill[c] -= 1
                for x, y in (a, b), (b, a):
                    fill[x] += len(near[x]) - len(common)
                    bits[x] += own[y]
                    near[x].add(y)
        for a in clique:
            fill[a] -= len(near[a]) - len(clique)
            bits[a] -= own[v]
            near[a].remove(v)
        for a in changed:
            if a in scores and (value := score(a)) != scores[a]:
                scores[a] = value
                heapq.heappush(heap, (value, a))
    return Order(order, total)
