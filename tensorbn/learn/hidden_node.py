"""Taking a loop out of a network with a hidden node."""

import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from scipy.special import rel_entr

from tensorbn.errors import ModelError
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.from_data import check_table_sizes
from tensorbn.learn.parameters.fit import Fit, fit
from tensorbn.learn.structure.dependence import mutual_information
from tensorbn.model.model import structure_of
from tensorbn.model.network import Network
from tensorbn.model.structure import Structure
from tensorbn.model.table import Table
from tensorbn.query.joint import joint

_EM_ITERATIONS = 300


@dataclass(frozen=True, eq=False, repr=False)
class BrokenLoop:
    """A network with A -> H -> B and H -> C, and how well it matches the one with the loop."""

    network: Network
    hidden: str
    cause: str
    effects: tuple[str, str]
    """H, A, and B and C."""
    link: tuple[str, str]
    dependence: float
    """The least dependent link into C, and its mutual information in bits."""
    removed: tuple[tuple[str, str], ...]
    """The arcs that H replaces."""
    fit: Fit
    """The descent on the squared error of P'(A | b, c)."""
    largest_error: float
    rms_error: float
    """Of P'(A | b, c) against the old network's. The mean is by the old P(b, c)."""
    divergence: float
    """Of the new distribution of all variables from the old one, in bits."""

    def __repr__(self) -> str:
        b, c = self.effects
        return (
            f"The link {' -> '.join(self.link)} had {self.dependence:.4g} bits. "
            f"Now {self.cause} -> {self.hidden} -> {b}, {c}.\n"
            f"P({self.cause} | {b}, {c}) is off by {self.rms_error:.2g} (root mean square), and "
            f"by at most {self.largest_error:.2g}. The divergence is {self.divergence:.2g} bits."
        )


class _Loop(NamedTuple):
    """c has the parents a and b, and b's parent x is a or is connected to it some other way."""

    a: int
    b: int
    c: int
    x: int


def break_loop(
    network: Network,
    rows: Any = None,
    node: str | None = None,
    *,
    states: int | None = None,
    name: str = "H",
    restarts: int = 8,
    seed: int | None = 0,
    progress: bool | None = None,
) -> BrokenLoop:
    """Replace the loop that has the least dependent link into a node C with several parents.

    `node` chooses C. Of its parents A and B, B and C become children of a hidden node, whose
    parent is A. That has `states` states: by default, as many as the largest of the three.

    P(H | A), P(B | H) and P(C | H) start from the best of `restarts` runs of EM, and descend on
    the squared error of P'(A | b, c). The data are `rows`, or else the old network's exact
    distribution. Dependence is always measured on the old network.
    """
    structure = structure_of(network, Network)
    names, sizes = structure.names, structure.sizes
    if name in network:
        raise ModelError(f'"{name}" is already a node. Pass another name=.')
    if not (states is None or (isinstance(states, numbers.Integral) and states >= 1)):
        raise ModelError(f"states= takes a whole number, at least 1, not {states!r}.")
    children = range(len(names)) if node is None else [structure.variable(node)]
    links = {(p, loop.c): loop for loop in _loops(structure, children) for p in loop[:2]}
    if not links:
        raise ModelError(
            f"There is no loop{'' if node is None else f' into {node}'} that a hidden node can "
            "break. It takes a node with two parents, one of which has a parent connected to the "
            "other."
        )
    bits = {link: mutual_information(network, *(names[v] for v in link)) for link in links}
    weakest = min(bits, key=bits.__getitem__)
    a, b, c, x = links[weakest]

    kept = {
        b: [p for p in structure.parents[b] if p not in (x, a)],
        c: [p for p in structure.parents[c] if p not in (a, b)],
    }
    size = states or max(sizes[v] for v in (a, b, c))
    shapes = {names[v]: [size, *(sizes[p] for p in (*kept[v], v))] for v in kept}
    check_table_sizes(shapes | {name: [sizes[a], size]}, "Pass fewer states=.")
    start = network.replace(
        Table(name, range(size), np.full((sizes[a], size), 1 / size), [names[a]]),
        *(
            Table(
                names[v],
                structure.families[v].states,
                np.full(shapes[names[v]], 1 / sizes[v]),
                [name, *(names[p] for p in kept[v])],
            )
            for v in kept
        ),
    )
    scope = [names[v] for v in dict.fromkeys([a, b, c, *kept[b], *kept[c], x])]
    old, weights = joint(network, scope), None
    # One row is spread over each new distribution, so that a state without rows stays possible.
    prior: Any = {name: 1 / size} | {own: 1 / shape[-1] for own, shape in shapes.items()}
    if rows is None:
        prior = 0.0
        patterns = np.nonzero(old)
        rows, weights = Evidence(dict(zip(scope, patterns, strict=True))), old[patterns]
    frozen = [other for other in names if other not in shapes]
    options: dict[str, Any] = {
        "weights": weights,
        "frozen": frozen,
        "seed": seed,
        "progress": progress,
    }
    # The squared error leaves P'(b, c) free, so it starts from tables that have that right.
    near = fit(
        start, rows, prior=prior, restarts=restarts, max_iter=_EM_ITERATIONS, **options
    ).network
    result = fit(near, rows, "gradient", loss="squared", target=names[a], **options)

    new = joint(result.network, scope)
    before, after = (table.reshape(*table.shape[:3], -1).sum(-1) for table in (old, new))
    seen = before.sum(0) > 0
    errors = (before / before.sum(0).clip(1e-300) - after / after.sum(0).clip(1e-300))[:, seen]
    return BrokenLoop(
        result.network,
        name,
        names[a],
        (names[b], names[c]),
        (names[weakest[0]], names[c]),
        bits[weakest],
        tuple(arc for arc in network.arcs if arc not in result.network.arcs),
        result,
        float(np.abs(errors).max()),
        float(np.sqrt((errors**2).mean(0) @ before.sum(0)[seen])),
        _divergence(network, result.network, name, scope, old),
    )


def _loops(structure: Structure, children: Any) -> Iterator[_Loop]:
    graph, links = structure.graph, structure.graph.to_undirected(as_view=True)
    for c in children:
        for a, b in permutations(structure.parents[c], 2):
            if nx.has_path(graph, b, a):
                continue
            near = nx.shortest_path_length(nx.restricted_view(links, [b, c], []), a)
            if around := [x for x in structure.parents[b] if x in near]:
                yield _Loop(a, b, c, min(around, key=near.__getitem__))


def _divergence(
    old: Network, new: Network, hidden: str, scope: list[str], chances: np.ndarray
) -> float:
    """Only the tables of B and C differ, and `scope` is A, B, C and their other parents."""
    axes = {name: axis for axis, name in enumerate([*scope, hidden])}

    def product(network: Network, names: list[str]) -> np.ndarray:
        operands: list[Any] = [np.ones(chances.shape), range(len(scope))]
        for node in map(network.__getitem__, names):
            table = node.table() / node.table().sum(-1, keepdims=True)
            operands += [table, [axes[name] for name in (*node.parents, node.name)]]
        return np.einsum(*operands, range(len(scope)))

    ratio = product(new, [hidden, *scope[1:3]]) / product(old, scope[1:3]).clip(1e-300)
    return max(0.0, float(rel_entr(chances, chances * ratio).sum() / np.log(2)))
