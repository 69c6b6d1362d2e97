"""Arrows for a forest, from what each triple x - centre - y says, after Rebane and Pearl."""

import heapq
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

Arc = tuple[int, int]


class Triples(NamedTuple):
    """The triples around one centre."""

    neighbours: Sequence[int]
    support: np.ndarray
    """By two neighbours: positive for a collider, negative against one, and zero if unknown."""


def direct(around: Mapping[int, Triples]) -> tuple[set[Arc], set[Arc]]:
    """The arcs that the triples direct, and those of them that some triple would reverse.

    Colliders come first. Then x -> centre directs centre -> y wherever that triple is no
    collider. In both stages the better supported claim wins.
    """
    arcs: set[Arc] = set()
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
