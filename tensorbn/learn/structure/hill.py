"""Hill climbing: add, remove or reverse the arc that gains most, until none gains."""

from collections.abc import Callable, Sequence

import numpy as np

from tensorbn.learn.structure.graphs import Parents, ancestors_of, members
from tensorbn.learn.structure.scores import Scorer


def climb(scorer: Scorer, start: Sequence[int], report: Callable[[], object]) -> Parents:
    """Return the local optimum above the graph `start`. `report` is called after each step.

    Of changes that gain the same but for rounding, the one with the first columns is made.
    """
    parents, required = list(start), scorer.constraints.required
    toggles = np.empty((scorer.variables,) * 2)
    """By child and parent: the gain from adding that arc, or from removing it."""
    is_arc = np.zeros(toggles.shape, bool)
    gains = np.empty(toggles.shape)
    """The same, but where an arc's reverse is in the graph, the gain from reversing that."""
    blocked: list[tuple[int, int]] = []
    """Changes that would make a cycle, until an arc is removed."""

    def rescore(child: int) -> None:
        own = parents[child]
        toggles[child] = scorer.additions(child, own)
        score = scorer.family(child, own)
        for parent in members(own & ~required[child]):
            toggles[child, parent] = scorer.family(child, own ^ 1 << parent) - score
        is_arc[child] = False
        is_arc[child, members(own)] = True
        report()

    def refresh(variable: int) -> None:
        gains[variable] = toggles[variable] + np.where(is_arc[:, variable], toggles[:, variable], 0)
        for parent in members(parents[variable]):
            gains[parent, variable] = toggles[parent, variable] + toggles[variable, parent]

    for variable in range(scorer.variables):
        rescore(variable)
    gains[:] = toggles + np.where(is_arc, toggles, 0).T
    while (best := gains.max()) > scorer.rounding:
        parent, child = divmod(int((best - scorer.rounding / 2 <= gains.T).argmax()), len(gains))
        changed = [child, parent] if is_arc[parent, child] else [child]
        if is_arc[child, parent]:
            parents[child] ^= 1 << parent
        elif ancestors_of(parents, others := parents[parent] & ~(1 << child)) >> child & 1:
            blocked.append((child, parent))
            gains[child, parent] = -np.inf
            continue
        else:
            parents[child], parents[parent] = scorer.extend(child, parents[child], parent), others
        freed = is_arc[child, parent] or is_arc[parent, child]
        for variable in changed:
            rescore(variable)
        for variable in {child, parent, *(v for v, _ in blocked if freed)}:
            refresh(variable)
        if freed:
            blocked.clear()
    return parents
