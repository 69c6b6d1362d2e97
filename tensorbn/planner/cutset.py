"""Which variables to condition on: to fit a memory, or to break every loop."""

import heapq
import math
from collections.abc import Collection, Iterable, Sequence, Set

import networkx as nx
import numpy as np

from tensorbn.planner.relevance import connected
from tensorbn.program.program import Program, Scope, Step

_STEP_TERMS = 100
"""What a step costs in each slice, however small it is."""
_SLICE_PRICE = 0.05
"""Of two variables that add no work, the one with fewer states is better."""


def cutset_for_memory(program: Program, candidates: Collection[int], share: float) -> list[int]:
    """Candidates that bring the program's peak down to this share of it, or as far as they can.

    Each is the one that takes most off the peak for the work that it adds: with k states, it
    divides the values that have it by k, and has all other steps run k times.
    """
    values, count = program.values, len(program.values)
    holders: dict[int, list[int]] = {v: [] for v in candidates if program.sizes[v] > 1}
    touched: dict[int, list[int]] = {v: [] for v in holders}
    terms, born, dies = np.zeros(count), np.zeros(count, int), np.full(count, count - 1)
    for i, value in enumerate(values):
        for variable in holders.keys() & value.scope:
            holders[variable].append(i)
        if isinstance(value, Step):
            terms[i], born[i], dies[list(value[:2])] = program.terms(value), i, i
            for variable in touched.keys() & {
                *values[value.left].scope,
                *values[value.right].scope,
            }:
                touched[variable].append(i)
    dies[list(program.roots)] = count - 1
    size = np.array(program.entries, float)

    def peak() -> np.ndarray:
        """The sizes of the values that are alive when most is, and zero for the others."""
        change = np.bincount(born, size, count + 1) - np.bincount(dies + 1, size, count + 1)
        when = change.cumsum().argmax()
        return size * ((born <= when) & (when <= dies))

    chosen: list[int] = []
    alive = peak()
    goal = max(share * alive.sum(), 1)
    while (held := alive.sum()) > goal:
        work, merit = terms.sum() + _STEP_TERMS * count, {}
        for variable, own in holders.items():
            if freed := alive[own].sum() / held:
                k = program.sizes[variable]
                growth = k - (k - 1) * terms[touched[variable]].sum() / work
                gain = min(-math.log1p(freed / k - freed), math.log(held / goal))
                merit[variable] = gain / math.log(growth * k**_SLICE_PRICE)
        if not merit:
            break
        chosen.append(best := max(merit, key=merit.__getitem__))
        size[holders.pop(best)] /= program.sizes[best]
        terms[touched[best]] /= program.sizes[best]
        alive = peak()
    return chosen


def with_maxima(scopes: Sequence[Scope], maximized: Set[int], cutset: Iterable[int]) -> set[int]:
    """The cutset, with the maximized variables that its summed ones are joined to by sums.

    A sum over slices cannot be taken after a maximum that depends on the slice.
    """
    closed = set(cutset)
    if maximized and (summed := closed - maximized):
        for group in connected([set(scope) - maximized for scope in scopes]):
            variables = {variable for position in group for variable in scopes[position]}
            if not summed.isdisjoint(variables):
                closed |= variables & maximized
    return closed


def loop_breakers(parents: Sequence[Scope], sizes: Sequence[int], observed: Set[int]) -> list[int]:
    """Nodes whose outgoing arcs, with those of the observed, break every loop. None is spare.

    This is Becker and Geiger's modified greedy algorithm, so the logarithm of the number of slices
    is at most twice the least. A node is split in two: its table, which cannot be taken, and its
    value. A node with no states has only a table.
    """
    graph = nx.Graph(
        (~node, variable)
        for node, own in enumerate(parents)
        for variable in (*own, node)
        if sizes[variable] and variable not in observed
    )
    left, taken = graph.copy(), []
    # Weights fall by the same amount for each edge, so a heap holds the time when each runs out.
    now, heap = 0.0, list[tuple[float, int]]()
    due = {v: math.log(sizes[v]) / max(degree, 1) for v, degree in left.degree if v >= 0}

    def remove(waiting: list[int]) -> None:
        while waiting:
            if (vertex := waiting.pop()) in left:
                near = list(left[vertex])
                left.remove_node(vertex)
                for other in near:
                    if (degree := left.degree[other]) < 2:
                        waiting.append(other)
                    elif other >= 0:
                        due[other] = now + (due[other] - now) * (degree + 1) / degree
                        heapq.heappush(heap, (due[other], other))

    heap += sorted((when, variable) for variable, when in due.items())
    remove([vertex for vertex, degree in left.degree if degree < 2])
    while left:
        when, variable = heapq.heappop(heap)
        if variable in left and when == due[variable]:
            now = when
            taken.append(variable)
            remove([variable])

    trees, cutset = nx.utils.UnionFind(), []
    for edge in nx.restricted_view(graph, taken, []).edges:
        trees.union(*edge)
    for variable in reversed(taken):
        if len({trees[table] for table in graph[variable]}) < graph.degree[variable]:
            cutset.append(variable)
        else:
            trees.union(variable, *graph[variable])
    return sorted(cutset)
