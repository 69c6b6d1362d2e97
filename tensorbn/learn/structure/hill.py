"""Hill climbing: add, remove or reverse the arc that gains most, until none gains."""

from collections.abc import Callable, Sequence

import numpy as np

from tensorbn.learn.structure.graphs import Parents, ancestors_of, members
from tensorbn.learn.structure.scores import Scorer


def climb(
    scorer: Scorer, start: Sequence[int], report: Callable[[], object], shortlisted: bool = False
) -> Parents:
    """Return the local optimum above the graph `start`. `report` is called as work is done.

    Of changes that gain the same but for rounding, the one with the first columns is made. In a
    wide table it climbs by each child's shortlist first, and stops there if `shortlisted`.
    """
    if scorer.is_wide and not shortlisted:
        start = climb(scorer, start, report, shortlisted=True)
    parents, changes = list(start), _Changes(scorer, report, shortlisted)
    changes.rescore(parents, range(len(parents)))
    while (change := changes.best()) is not None:
        parent, child = change
        if parents[child] >> parent & 1:
            parents[child] ^= 1 << parent
            changes.rescore(parents, [child], freed=parent)
            continue
        others = parents[parent] & ~(1 << child)
        if ancestors_of(parents, others) >> child & 1:
            changes.block(parent, child)
            continue
        parents[child] |= 1 << parent
        if others == parents[parent]:
            changes.rescore(parents, [child])
        else:
            parents[parent] = others
            changes.rescore(parents, [child, parent], freed=child)
    return parents


class _Changes:
    """The gain from each change to a graph, by child and parent."""

    def __init__(self, scorer: Scorer, report: Callable[[], object], shortlisted: bool) -> None:
        self._scorer, self._report, self._shortlisted = scorer, report, shortlisted
        self._toggles = np.empty((scorer.variables,) * 2)
        """From adding that arc, or from removing it."""
        self._is_arc = np.zeros(self._toggles.shape, bool)
        self._gains = np.empty(self._toggles.shape)
        """The same, but where the graph has an arc's reverse, from turning that."""
        self._highest = np.empty(scorer.variables)
        """Of each child's gains."""
        self._blocked: set[int] = set()

    def best(self) -> tuple[int, int] | None:
        """Return the parent and child of the change that gains most, if any gains."""
        if (gain := self._highest.max()) <= self._scorer.rounding:
            return None
        least = gain - self._scorer.rounding / 2
        children = np.flatnonzero(self._highest >= least).tolist()
        return min((int((self._gains[child] >= least).argmax()), child) for child in children)

    def block(self, parent: int, child: int) -> None:
        """Leave out a change that would make a cycle, until an arc is taken away."""
        self._gains[child, parent] = -np.inf
        self._highest[child] = self._gains[child].max()
        self._blocked.add(child)

    def rescore(self, parents: Parents, children: Sequence[int], freed: int | None = None) -> None:
        """Take in these children's new parents. `freed` is the tail of an arc that is gone."""
        scorer, toggles, stale = self._scorer, self._toggles, set(children)
        for child in children:
            own, score = parents[child], scorer.family(child, parents[child])
            toggles[child] = scorer.additions(child, own, self._shortlisted)
            for parent in members(own & ~scorer.constraints.required[child]):
                toggles[child, parent] = scorer.family(child, own ^ 1 << parent) - score
            self._is_arc[child] = False
            self._is_arc[child, members(own)] = True
            stale.update(members(own))
            self._report()
        if freed is not None:
            stale |= {freed, *self._blocked}
            self._blocked.clear()
        rows = list(stale)
        gains = toggles[rows] + np.where(self._is_arc[:, rows], toggles[:, rows], 0).T
        self._gains[rows], self._highest[rows] = gains, gains.max(1)
