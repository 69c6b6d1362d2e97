"""Reading a conditional probability table as a gate in which the highest level wins.

With F(c, l) = P(E <= l | c), a table is such a gate exactly if, at every level, the chance
F(c, l) / F(c, l + 1) of staying below the next level is a product of one factor per parent.
So each level is a noisy-OR of its own, which can be read off along the lines through its
least active parent states.
"""

from typing import Any, NamedTuple

import numpy as np

from tensorbn.model.gates.forms import normalized_rows
from tensorbn.model.gates.noisy import NoisyAnd, NoisyMax, NoisyMin, NoisyOr, OrderedGate
from tensorbn.model.node import Node
from tensorbn.model.table import Table

ROUNDING = 1e-11
"""The relative error that an entry may have from arithmetic alone. It is relative because evidence
can single out an entry, however small."""
_NOISE = 1e-14
"""Chances this close, relative to their size, are equal."""


class Reading(NamedTuple):
    """A node as a gate. The last axis of each array holds levels, from the one that never wins."""

    direction: int
    """1 if levels rise with the states, and -1 if they fall."""
    causes: dict[str, np.ndarray]
    leak: np.ndarray

    def gate(self, name: str, states: tuple[str, ...]) -> OrderedGate:
        """The most specific kind of gate that holds these numbers."""
        causes = {parent: rows[:, :: self.direction] for parent, rows in self.causes.items()}
        leak = self.leak[:: self.direction]
        if self.direction < 0:
            return (NoisyAnd if len(states) == 2 else NoisyMin).as_listed(
                name, states, causes, leak
            )
        rows = np.vstack([*causes.values(), leak])
        # A NoisyOr stores only strengths, and the complement of one near 1 has few digits left.
        if len(states) != 2 or not np.allclose(1 - rows[:, 1], rows[:, 0], 10 * _NOISE, 0):
            return NoisyMax.as_listed(name, states, causes, leak)
        strengths = {
            parent: own[1, 1] if len(own) == 2 and not own[0, 1] else own[:, 1]
            for parent, own in causes.items()
        }
        return NoisyOr.as_listed(name, states, strengths, leak[1])


def readings(node: Node, tolerance: float) -> list[Reading]:
    """The ways in which a node with parents is a noisy-MAX or a noisy-MIN: none, one or both."""
    if not node.parents or len(node.states) < 2:
        return []
    if isinstance(node, OrderedGate):
        rows = normalized_rows(node)[:, :: node.direction]
        causes = {parent: rows[span] for parent, span in zip(node.parents, node.spans, strict=True)}
        return [Reading(node.direction, causes, rows[-1])]
    if not isinstance(node, Table):
        return []
    table = node.table() / node.table().sum(-1, keepdims=True)
    return [
        reading
        for reading in (_nearest(node.parents, table, direction) for direction in (1, -1))
        if np.allclose(reading.gate(node.name, node.states).table(), table, ROUNDING, tolerance)
    ]


def _nearest(parents: tuple[str, ...], table: np.ndarray, direction: int) -> Reading:
    """The gate that has this table, if any has."""
    levels = table[..., ::direction]
    below = levels.cumsum(-1)
    by_level = [
        _noisy_or(below[..., level], levels[..., level + 1]) for level in range(table.shape[-1] - 1)
    ]
    *causes, leak = (_distribution(np.stack(own, -1)) for own in zip(*by_level, strict=True))
    return Reading(direction, dict(zip(parents, causes, strict=True)), leak)


def _noisy_or(off: np.ndarray, on: np.ndarray) -> list[np.ndarray]:
    """For each parent and then the leak, the chances of off and on. Axes: those two, states.

    Parent states that give neither `off` nor `on` any weight say nothing.
    """
    known = off + on > 0
    total = np.where(known, off + on, 1)
    off, on = np.where(known, off / total, 0), np.where(known, on / total, 1)
    with np.errstate(divide="ignore", over="ignore"):
        least = np.unravel_index(np.argmin(on / off), on.shape)
    leak = np.array([off[least], on[least]])
    found = []
    for axis in range(on.ndim):
        line: Any = (*least[:axis], slice(None), *least[axis + 1 :])
        # The smaller of the two chances has the more digits.
        rise = on[line] - leak[1] if leak[1] < leak[0] else leak[0] - off[line]
        active = rise > _NOISE * leak.min()
        chances = np.where(active, [off[line], rise], [[1], [0]])
        found.append(chances / chances.sum(0))
    return [*found, leak]


def _distribution(chances: np.ndarray) -> np.ndarray:
    """P(level), from each level's chances of off and on, given that no higher level is on."""
    off, on = chances
    one = np.ones((*off.shape[:-1], 1))
    at_most = np.concatenate([one, off[..., ::-1]], -1).cumprod(-1)[..., ::-1]
    return at_most * np.concatenate([one, on], -1)
