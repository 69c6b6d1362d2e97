"""What each decision of an influence diagram knows, and which of that matters to it."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice, pairwise, takewhile
from typing import NamedTuple

import networkx as nx

from tensorbn.planner.relevance import ancestors, children_of, requisite
from tensorbn.program.program import Scope


class Recall(NamedTuple):
    families: tuple[Scope, ...]
    """Each open decision after the parents that matter, in the order in which to solve them."""
    stages: tuple[Scope, ...]
    """A strong elimination order: the last decision, what is learnt just before it, and so on."""
    knowable: Scope
    soluble: bool = True
    """Whether solving each decision once, in that order, is sure to be optimal."""


class Unordered(NamedTuple):
    """Two decisions whose order could change the result, and that no path orders."""

    first: int
    second: int


@dataclass(frozen=True)
class Diagram:
    """An influence diagram's arcs, and what is known of its evidence."""

    parents: Sequence[Scope]
    decisions: Scope
    """In an order that the arcs allow."""
    utilities: Set[int]
    observed: Set[int]
    """Known to every decision. The forced decisions are among them."""
    weighted: Set[int]
    """The other nodes with evidence."""

    @cached_property
    def open(self) -> Scope:
        return tuple(d for d in self.decisions if d not in self.observed)

    @cached_property
    def earlier(self) -> dict[int, set[int]]:
        """For each decision, those with a path to it."""
        return {d: ancestors(self.parents, [d]) & {*self.decisions} - {d} for d in self.decisions}

    def blind(self) -> list[Scope]:
        """The parents, with no arcs into decisions."""
        decisions = set(self.decisions)
        return [() if node in decisions else own for node, own in enumerate(self.parents)]

    def knowable(self) -> Scope:
        """The nodes that could have evidence: all that no open decision influences."""
        later = ancestors(children_of(self.blind()), self.open) | self.utilities
        return tuple(node for node in range(len(self.parents)) if node not in later)

    def evidence_below_a_decision(self) -> tuple[int, int] | None:
        """An open decision and a node with evidence that it influences, if there are any."""
        parents, evidence = self.blind(), sorted(self.observed | self.weighted)
        for decision in ancestors(parents, evidence).intersection(self.open):
            below = ancestors(children_of(parents), [decision])
            return decision, next(node for node in evidence if node in below)
        return None

    def _remembered(self, decision: int, earlier: Iterable[int]) -> set[int]:
        return set(self.parents[decision]).union(*((d, *self.parents[d]) for d in earlier))

    def _needs(self, parents: Sequence[Scope], decision: int, known: Set[int]) -> tuple[Scope, Set]:
        """Which of the known variables matter to a decision, and which nodes' tables do."""
        stakes = self.utilities & ancestors(children_of(parents), [decision])
        seen, tables = requisite(parents, stakes, {decision, *known, *self.observed}, self.weighted)
        return tuple(sorted(seen - self.observed - {decision})), tables

    def _in_order(self, order: Scope) -> Iterator[tuple[int, Scope]]:
        """Each open decision with the parents that matter to it, from the last to the first."""
        parents = self.blind()
        for turn, decision in reversed(list(enumerate(order))):
            if decision not in self.observed:
                known = self._remembered(decision, order[:turn])
                parents[decision] = self._needs(parents, decision, known)[0]
                yield decision, parents[decision]

    def _certain(self, decision: int) -> set[int]:
        """What a decision knows in every order."""
        return self._remembered(decision, self.earlier[decision])

    def unordered(self) -> Unordered | None:
        """The order cannot matter if no decision, made as late as it can be, needs more for it."""
        pairs = combinations(self.decisions, 2)
        free = {d for a, b in pairs if a not in self.earlier[b] for d in (a, b)}
        for late in filter(free.__contains__, self.decisions):
            after = [d for d in self.decisions if d == late or late in self.earlier[d]]
            order = (*(d for d in self.decisions if d not in after), *after)
            found = self._in_order(order)
            needs = dict(islice(found, len({*after} - self.observed)))
            if all(self._certain(d).issuperset(own) for d, own in needs.items()):
                # The end of the order, for as long as it is a path, is as late as it can be too.
                path = takewhile(
                    lambda pair: pair[1] in self.earlier[pair[0]], pairwise(after[::-1])
                )
                free.difference_update(*path)
            elif pair := self._needs_more(order, needs | dict(found)):
                return pair
        return None

    def _needs_more(self, order: Scope, needs: dict[int, Scope]) -> Unordered | None:
        """A decision that tells another what that needs, and would not know in every order."""
        for decision, own in needs.items():
            certain = self._certain(decision)
            # Another decision is as good as known if all that it depends on is.
            unknown = [v for v in own if v not in certain]
            for variable in unknown:
                if variable not in needs:
                    before = order[: order.index(decision)]
                    teller = next(d for d in before if variable in self.parents[d])
                    return Unordered(teller, decision)
                unknown += [v for v in needs[variable] if v not in certain and v not in unknown]
        return None

    def with_perfect_recall(self) -> Recall:
        """A variable is eliminated as if first seen by the first decision that it matters to."""
        # A forced decision tells its parents only to the decisions that a path puts after it.
        graph = nx.DiGraph([(a, b) for b in self.decisions for a in self.earlier[b]])
        graph.add_nodes_from(self.decisions)
        order = nx.lexicographical_topological_sort(graph, lambda d: (d in self.observed, d))
        needs = dict(self._in_order(tuple(order)))
        stages: list[Scope] = []
        placed = set(needs)
        for decision, own in reversed(needs.items()):
            stages += tuple(v for v in own if v not in placed), (decision,)
            placed.update(own)
        families = tuple((*own, d) for d, own in needs.items())
        return Recall(families, tuple(reversed(stages)), self.knowable())

    def with_limited_memory(self) -> Recall:
        """Each decision knows only its parents (Lauritzen and Nilsson)."""
        parents = self.blind()
        for decision in self.open:
            parents[decision] = self.parents[decision]
        relies = nx.DiGraph()
        before = None
        while before != parents:
            before, relies = list(parents), nx.DiGraph()
            for decision in reversed(self.open):
                known = set(parents[decision])
                parents[decision], tables = self._needs(parents, decision, known)
                relies.add_node(decision)
                relies.add_edges_from((d, decision) for d in tables & {*self.open} - {decision})
        soluble = nx.is_directed_acyclic_graph(relies)
        order = nx.topological_sort(relies) if soluble else reversed(self.open)
        return Recall(tuple((*parents[d], d) for d in order), (), self.knowable(), soluble)
