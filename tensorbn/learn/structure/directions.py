"""Chow and Liu's forest, and its arrows from each triple x - centre - y, after Rebane and Pearl."""

import heapq
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

Arc = tuple[int, int]


def forest(bits: np.ndarray, threshold: float | np.ndarray) -> list[Arc]:
    """Return the links above the threshold, strongest first, of the forest with the most bits."""
    a, b = np.nonzero(np.triu(bits > threshold, 1))
    order = np.argsort(-bits[a, b], kind="stable")
    a, b = a[order], b[order]
    # Only the order matters, and ranks leave no ties to the library.
    ranks = coo_array((np.arange(1.0, len(a) + 1), (a, b)), bits.shape)
    chosen = np.sort(minimum_spanning_tree(ranks).data).astype(int) - 1
    return list(zip(a[chosen].tolist(), b[chosen].tolist(), strict=True))


def neighbours_of(links: Iterable[Arc], variables: int) -> list[list[int]]:
    """Return the variables that each one is linked to."""
    neighbours: list[list[int]] = [[] for _ in range(variables)]
    for a, b in links:
        neighbours[a].append(b)
        neighbours[b].append(a)
    return neighbours


class Triples(NamedTuple):
    """The triples around one centre."""

    neighbours: Sequence[int]
    support: np.ndarray
    """By two neighbours: positive for a collider, negative against one, and zero if unknown."""


def direct(around: Mapping[int, Triples], given: Iterable[Arc] = ()) -> tuple[set[Arc], set[Arc]]:
    """The arcs that the triples direct, and those of them that some triple would reverse.

    The `given` arcs come first, and colliders next. Then x -> centre directs centre -> y wherever
    that triple is no collider. In both stages the better supported claim wins.
    """
    arcs = set(given)
    contested: set[Arc] = set()
    colliders = [
        (-support[i, j], centre, neighbours[i], neighbours[j])
        for centre, (neighbours, support) in around.items()
        for i, j in np.argwhere(np.triu(support > 0, 1))
    ]
    for _, centre, x, y in sorted(colliders):
        if against := arcs & {(centre, x), (centre, y)}:
            contested |= against
        else:
            arcs |= {(x, centre), (y, centre)}

    claims: list[tuple[float, int, int]] = []

    def propagate(parent: int, centre: int) -> None:
        if centre in around:
            neighbours, support = around[centre]
            for child, value in zip(neighbours, support[neighbours.index(parent)], strict=True):
                if value < 0 and child != parent:
                    heapq.heappush(claims, (value, centre, child))

    for arc in arcs:
        propagate(*arc)
    while claims:
        _, parent, child = heapq.heappop(claims)
        if (child, parent) in arcs:
            contested.add((child, parent))
        elif (parent, child) not in arcs:
            arcs.add((parent, child))
            propagate(parent, child)
    return arcs, contested


def direct_rest(neighbours: Sequence[Sequence[int]], arcs: set[Arc]) -> set[Arc]:
    """Arrows for the other links, leading away from the variables that have a parent already.

    That makes no new collider, unless such links join two of those variables. Then any choice
    makes one.
    """
    rest: set[Arc] = set()
    children = sorted({child for _, child in arcs})
    for starts in [children, *([variable] for variable in range(len(neighbours)))]:
        queue = deque(starts)
        while queue:
            parent = queue.popleft()
            for child in neighbours[parent]:
                link = {(parent, child), (child, parent)}
                if link.isdisjoint(arcs) and link.isdisjoint(rest):
                    rest.add((parent, child))
                    queue.append(child)
    return rest
