"""The PC algorithm of Spirtes and Glymour, in Colombo and Maathuis's stable form.

All variables start linked. A link goes when some of its ends' neighbours make them independent:
first none, then one, then two. Within one size the neighbours are held fixed, so the order of the
columns does not matter, and all links are tested together.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, count, islice

import networkx as nx
import numpy as np

from tensorbn.learn.structure.constraints import Constraints
from tensorbn.learn.structure.directions import Arc
from tensorbn.learn.structure.equivalence import PartialGraph
from tensorbn.learn.structure.graphs import Parents, arcs_of, members
from tensorbn.learn.structure.independence import Test
from tensorbn.learn.structure.scores import MOST_FAMILY_ENTRIES

_BATCH_CANDIDATES = 2**20
"""Links are tested in batches with about this many candidate conditions in all."""
_GROWTH = 6
"""Each round tries this many times the sets of the one before, on the links that are left."""


def run_pc(
    test: Test, sizes: Sequence[int], constraints: Constraints, report: Callable[[int], object]
) -> tuple[Parents, set[Arc]]:
    """Return a graph, and those of its arcs whose direction the tests or the constraints decide.

    `report` is told the number of tests in each batch.
    """
    strength = test.pairs()
    linked, separators = _skeleton(test, strength, constraints, report)
    a, b = np.nonzero(np.triu(linked))
    order = np.argsort(-strength[a, b], kind="stable")
    graph = PartialGraph(zip(a[order].tolist(), b[order].tolist(), strict=True), constraints)
    for x, centre, y in _colliders(test, graph, linked, separators):
        if graph.may_direct(x, centre) and graph.may_direct(y, centre):
            graph.direct(x, centre)
            graph.direct(y, centre)
    graph.propagate(range(len(sizes)))
    decided = set(arcs_of(graph.parents))
    parents = graph.complete()
    for child, own in enumerate(parents):
        optional = members(own & ~constraints.required[child])
        for weakest in sorted(optional, key=strength[child].__getitem__):
            entries = math.prod(sizes[v] for v in (child, *members(own)))
            if own.bit_count() > constraints.max_parents or entries > MOST_FAMILY_ENTRIES:
                parents[child] = own = own ^ 1 << weakest
    return parents, decided & set(arcs_of(parents))


def _skeleton(
    test: Test, strength: np.ndarray, constraints: Constraints, report: Callable[[int], object]
) -> tuple[np.ndarray, dict[Arc, list[int]]]:
    """Return which pairs stay linked, and the conditions that separate the others, if any do."""
    required = np.zeros(strength.shape, bool)
    for parent, child in arcs_of(constraints.required):
        required[parent, child] = required[child, parent] = True
    linked = (strength > 1) & ~np.eye(len(strength), dtype=bool) | required
    separators: dict[Arc, list[int]] = {}
    for size in range(1, test.most_given + 1):
        neighbours, degrees = linked.copy(), linked.sum(1)
        links = np.argwhere(
            np.triu(linked & ~required) & (np.maximum.outer(degrees, degrees) > size)
        )
        if not len(links):
            break
        regions = _regions(linked) if size > 1 else np.ones((len(linked), 1), bool)
        for batch in np.array_split(links, -(-2 * len(links) * len(linked) // _BATCH_CANDIDATES)):
            for *given, x, y in _separate(test, batch, size, neighbours, regions, strength, report):
                linked[x, y] = linked[y, x] = False
                separators[min(x, y), max(x, y)] = given
    return linked, separators


def _regions(linked: np.ndarray) -> np.ndarray:
    """Return by variable and biconnected component whether it is in it.

    Only a variable on a path between two others can help to separate them. Without this, the
    links of a hub would be tested on every set of its leaves.
    """
    components = list(nx.biconnected_components(nx.Graph(np.argwhere(np.triu(linked)).tolist())))
    regions = np.zeros((len(linked), len(components)), bool)
    for region, variables in enumerate(components):
        regions[list(variables), region] = True
    return regions


def _separate(
    test: Test,
    links: np.ndarray,
    size: int,
    neighbours: np.ndarray,
    regions: np.ndarray,
    strength: np.ndarray,
    report: Callable[[int], object],
) -> Iterator[list[int]]:
    """Yield the conditions and then the ends of each link that `size` neighbours separate.

    The neighbours that depend most on both ends are tried first, and most links go at once.
    """
    x, y = np.concatenate([links, links[:, ::-1]]).T
    link = np.arange(len(x)) % len(links)
    is_candidate = neighbours[x] & regions.T[(regions[x] & regions[y]).argmax(1)]
    is_candidate[np.arange(len(x)), y] = False
    counts = is_candidate.sum(1)
    closeness = np.where(is_candidate, np.minimum(strength[x], strength[y]), -1)
    ranked = np.argsort(-closeness, axis=1)
    stays, subsets, tried = np.ones(len(links), bool), _subsets(size), 0
    while tried < test.most_sets:
        wanted = min(tried * (_GROWTH - 1) + 1, test.most_sets - tried, _BATCH_CANDIDATES // 64)
        ranks = np.array(list(islice(subsets, int(wanted))))
        tried += len(ranks)
        live = np.flatnonzero(stays[link] & (counts > ranks[0, -1]))
        if not len(live):
            return
        end, subset = np.nonzero(ranks[:, -1] < counts[live, None])
        end = live[end]
        scopes = np.column_stack([ranked[end[:, None], ranks[subset]], x[end], y[end]])
        # A set that both ends have is tested once.
        scopes[:, :size].sort()
        scopes[:, size:].sort()
        _, first = np.unique(scopes.view(f"V{scopes[0].nbytes}"), return_index=True)
        scopes, owners = scopes[first], link[end[first]]
        results = test(scopes)
        report(len(scopes))
        passed = np.flatnonzero(results <= 1)
        passed = passed[np.argsort(results[passed], kind="stable")]
        gone, clearest = np.unique(owners[passed], return_index=True)
        stays[gone] = False
        yield from scopes[passed[clearest]].tolist()


def _subsets(size: int) -> Iterator[tuple[int, ...]]:
    """Yield all rising tuples of this many ranks, in the order of their last."""
    for last in count(size - 1):
        yield from ((*others, last) for others in combinations(range(last), size - 1))


def _colliders(
    test: Test, graph: PartialGraph, linked: np.ndarray, separators: dict[Arc, list[int]]
) -> list[tuple[int, int, int]]:
    """Return the triples x -> centre <- y, the best supported first.

    The centre must be no part of what separates x and y, and adding it must make them dependent.
    """
    by_size: dict[int, list[list[int]]] = {}
    for x, centre, y in graph.unshielded():
        if not linked[x, y] and centre not in (given := separators.get((x, y), [])):
            by_size.setdefault(len(given), []).append([*given, centre, x, y])
    supported = [
        (-support, x, centre, y)
        for scopes in by_size.values()
        for (*_, centre, x, y), support in zip(scopes, test(np.array(scopes)).tolist(), strict=True)
        if support > 1
    ]
    # Where the table is too large to test, the separator alone speaks, and it speaks last.
    return [triple[1:] for triple in sorted(supported, key=lambda own: (math.isinf(own[0]), own))]
