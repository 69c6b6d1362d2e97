"""A search over orders of the variables, after Andrews and others' best order score search (BOSS).

An order stands for the graph in which each variable takes its parents greedily from those before
it. Moving one variable can turn many arcs at once, which gets past the optima at which hill
climbing stops.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from tensorbn.learn.structure.graphs import Parents, ancestors_of, members, topological_order
from tensorbn.learn.structure.hill import climb
from tensorbn.learn.structure.scores import Scorer

_CANDIDATES = 12
"""A family grows only by one of this many best variables. With 8, some optima were missed."""
_SHAKEN = 0.25
"""The share of the variables that are moved at random before a restart."""


def search_orders(
    scorer: Scorer,
    start: Sequence[int],
    restarts: int,
    random: np.random.Generator,
    report: Callable[[], object],
    shortlisted: bool = False,
) -> Parents:
    """Return a local optimum that scores at least as high as hill climbing's from `start`.

    Each round takes the order of the best graph so far, shakes it (except in the first), moves
    variables while that gains, and climbs from the result. `report` is called as work is done.
    `shortlisted` is as in `climb`.
    """
    families = _Families(scorer, report)
    best = climb(scorer, start, report, shortlisted)
    for restart in range(1 + restarts):
        families.remember(best)
        order = _Order(families, topological_order(best), random)
        if restart:
            order.shake()
        order.improve()
        found = climb(scorer, order.graph, report, shortlisted=True)
        families.remember(found)
        best = climb(scorer, _best_of_both(scorer, best, found), report, shortlisted=True)
    return climb(scorer, best, report, shortlisted) if scorer.is_wide else best


def _best_of_both(scorer: Scorer, one: Parents, other: Parents) -> Parents:
    """Return the better graph, with each region of the worse one that improves it.

    A round may gain in one part of a large graph and lose in another.
    """
    if scorer.graph(other) > scorer.graph(one) + scorer.rounding:
        one, other = other, one
    differing = {v for v in range(len(one)) if one[v] != other[v]}
    links = nx.Graph((v, u) for v in differing for u in members(one[v] ^ other[v] | 1 << v))
    for region in sorted(map(sorted, nx.connected_components(links.subgraph(differing)))):
        gain = sum(scorer.family(v, other[v]) - scorer.family(v, one[v]) for v in region)
        if gain > scorer.rounding:
            mixed = one.copy()
            for v in region:
                mixed[v] = other[v]
            if not any(ancestors_of(mixed, mixed[v]) >> v & 1 for v in region):
                one = mixed
    return one


class _Choice(NamedTuple):
    """The parents that a variable takes from those before it."""

    score: float
    parents: int
    considered: int
    """The choice stands while each of these variables stays on its side."""


class _Families:
    """Grows and shrinks families, and remembers every step. Sets of variables are bits."""

    def __init__(self, scorer: Scorer, report: Callable[[], object]) -> None:
        self.scorer, self._report = scorer, report
        self._candidates: list[dict[int, list[int]]] = [{} for _ in range(scorer.variables)]
        self._shrunk: list[dict[int, tuple[float, int]]] = [{} for _ in range(scorer.variables)]
        self._remembered: list[list[tuple[float, int]]] = [[] for _ in range(scorer.variables)]

    def remember(self, graph: Parents) -> None:
        """Offer this graph's families from now on, as greedy growth may not find them."""
        for child, parents in enumerate(graph):
            own = {*self._remembered[child], (self.scorer.family(child, parents), parents)}
            self._remembered[child] = sorted(own, reverse=True)

    def choose(self, child: int, before: int) -> _Choice:
        """Add the best of the variables `before` while that gains, then drop the worst likewise."""
        parents, considered = self.scorer.constraints.required[child], 0
        known = self._candidates[child]
        while True:
            if (candidates := known.get(parents)) is None:
                candidates = known[parents] = self._best_additions(child, parents)
            for candidate in candidates:
                considered |= candidate
                if candidate & before:
                    parents |= candidate
                    break
            else:
                break
        score, parents = self._shrunk[child].get(parents) or self._shrink(child, parents)
        for other_score, others in self._remembered[child]:
            if other_score <= score:
                break
            considered |= others
            if not others & ~before:
                return _Choice(other_score, others, considered)
        return _Choice(score, parents, considered)

    def _best_additions(self, child: int, parents: int) -> list[int]:
        gains = self.scorer.additions(child, parents, shortlisted=True)
        self._report()
        best = np.argsort(-gains, kind="stable")[:_CANDIDATES]
        best = best[gains[best] > self.scorer.rounding].tolist()
        for parent in best:
            self.scorer.note_gain(child, parents, parent, gains.item(parent))
        return [1 << parent for parent in best]

    def _shrink(self, child: int, parents: int) -> tuple[float, int]:
        family = self.scorer.family
        best = family(child, parents), parents
        fewer = [
            parents ^ 1 << v for v in members(parents & ~self.scorer.constraints.required[child])
        ]
        score, smaller = max(((family(child, own), own) for own in fewer), default=best)
        if score > best[0] + self.scorer.rounding:
            best = self._shrink(child, smaller)
        self._shrunk[child][parents] = best
        return best


class _Move(NamedTuple):
    gain: float
    to: int
    """The variable's new position."""


class _Order:
    """An order in which every required arc points forward, with each variable's choice."""

    def __init__(self, families: _Families, order: list[int], random: np.random.Generator) -> None:
        self._choose, self._scorer = families.choose, families.scorer
        self._order, self._random = order, random
        self._before, bits = [0] * len(order), 0
        for variable in order:
            self._before[variable] = bits
            bits |= 1 << variable
        self._choices = [self._choose(v, before) for v, before in enumerate(self._before)]

    @property
    def graph(self) -> Parents:
        return [choice.parents for choice in self._choices]

    def shake(self) -> None:
        """Move some variables at random."""
        count = len(self._order)
        for variable in self._random.permutation(count)[: round(_SHAKEN * count)].tolist():
            self._make_one(variable, list(self._moves(variable)))

    def improve(self) -> None:
        """Move each variable to its best place, until none gains.

        A move that neither gains nor loses is made too: it leads to an equivalent graph, from
        which other moves are open.
        """
        rounding, gained = self._scorer.rounding, True
        while gained:
            gained = False
            for variable in self._random.permutation(len(self._order)).tolist():
                moves = list(self._moves(variable))
                best = max([0.0, *(move.gain for move in moves)])
                self._make_one(variable, [move for move in moves if move.gain >= best - rounding])
                gained |= best > rounding

    def _moves(self, variable: int) -> Iterator[_Move]:
        """Yield the moves of a variable at whose last step the graph changes."""
        choose, choices, before = self._choose, self._choices, self._before
        required, order = self._scorer.constraints.required, self._order
        at, bit = order.index(variable), 1 << variable
        for positions in range(at - 1, -1, -1), range(at + 1, len(order)):
            own, prefix, gain = choices[variable], before[variable], 0.0
            for position in positions:
                passed = order[position]
                other, changed = 1 << passed, False
                if required[variable] & other or required[passed] & bit:
                    break
                prefix ^= other
                if (old := choices[passed]).considered & bit:
                    new = choose(passed, before[passed] ^ bit)
                    gain += new.score - old.score
                    changed = new.parents != old.parents
                if own.considered & other:
                    old, own = own, choose(variable, prefix)
                    gain += own.score - old.score
                    changed |= own.parents != old.parents
                if changed:
                    yield _Move(gain, position)

    def _make_one(self, variable: int, moves: Sequence[_Move]) -> None:
        if not moves:
            return
        at, to = self._order.index(variable), moves[int(self._random.integers(len(moves)))].to
        for passed in self._order[to:at] or self._order[at + 1 : to + 1]:
            self._before[passed] ^= 1 << variable
            self._before[variable] ^= 1 << passed
            if self._choices[passed].considered >> variable & 1:
                self._choices[passed] = self._choose(passed, self._before[passed])
        self._choices[variable] = self._choose(variable, self._before[variable])
        self._order.insert(to, self._order.pop(at))
