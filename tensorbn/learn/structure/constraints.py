"""What is known of a graph before the rows are seen: arcs that must or may not be in it."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from tensorbn.advice import option
from tensorbn.errors import ModelError
from tensorbn.evidence.from_data import check_table_sizes
from tensorbn.learn.structure.directions import Arc
from tensorbn.learn.structure.graphs import Parents, parents_of
from tensorbn.learn.structure.settings import check_count
from tensorbn.model.structure import Structure


@dataclass(frozen=True, eq=False)
class Constraints:
    allowed: np.ndarray
    """By parent and child: whether the graph may have that arc."""
    required: Parents
    max_parents: int

    def settles(self, parent: int, child: int) -> bool:
        """Whether a link between the two can only be this arc."""
        return not self.allowed[child, parent]


def constraints_of(
    structure: Structure, required: Any, forbidden: Any, tiers: Any, max_parents: Any = None
) -> Constraints:
    """Return a learner's arguments as `Constraints`. Raise `ModelError` if no graph meets them."""
    names = structure.names
    check_count("max_parents", most := len(names) if max_parents is None else max_parents)
    tier = _tier_numbers(structure, tiers)
    allowed = ~(tier[:, None] > tier) & ~np.eye(len(names), dtype=bool)
    for arc in (banned := set(_arcs(structure, "forbidden", forbidden))):
        allowed[arc] = False
    arcs = list(_arcs(structure, "required", required))
    if not nx.is_directed_acyclic_graph(graph := nx.DiGraph(arcs)):
        cycle = [names[tail] for tail, _ in nx.find_cycle(graph)]
        raise ModelError(f"The required arcs form a cycle: {' -> '.join([*cycle, cycle[0]])}.")
    for parent, child in arcs:
        if not allowed[parent, child]:
            fault = "is forbidden too" if (parent, child) in banned else "leads to an earlier tier"
            raise ModelError(f"The required arc {names[parent]} -> {names[child]} {fault}.")
        allowed[child, parent] = False
    for child, count in graph.in_degree:
        if count > most:
            raise ModelError(
                f'"{names[child]}" has {count} required parents, but '
                f"{option('max_parents')} is {most}."
            )
    shapes = {names[v]: [structure.sizes[u] for u in (*graph.pred[v], v)] for v in graph}
    check_table_sizes(shapes, "Require fewer arcs.")
    return Constraints(allowed, parents_of(arcs, len(names)), most)


def _arcs(structure: Structure, option: str, arcs: Any) -> Iterator[Arc]:
    for arc in () if arcs is None else arcs if isinstance(arcs, Iterable) else [arcs]:
        if not isinstance(arc, tuple | list | np.ndarray) or len(arc) != 2:
            raise ModelError(f"{option}= takes a list of (parent, child) pairs; got {arc!r}.")
        yield structure.variable(str(arc[0])), structure.variable(str(arc[1]))


def _tier_numbers(structure: Structure, tiers: Any) -> np.ndarray:
    """Each variable's tier. NaN, which is neither before nor after any, for one in none."""
    tiers = () if tiers is None else tiers
    if isinstance(tiers, str | Set | Mapping) or not isinstance(tiers, Iterable):
        raise ModelError(f"tiers= takes a list of lists of names, earliest first, not {tiers!r}.")
    numbers = np.full(len(structure.names), np.nan)
    for number, tier in enumerate(tiers):
        for name in [tier] if isinstance(tier, str) or not isinstance(tier, Iterable) else tier:
            if numbers[variable := structure.variable(str(name))] < number:
                raise ModelError(f'"{name}" is in two tiers.')
            numbers[variable] = number
    return numbers
