"""Graphs as the searches hold them: each variable's parents are the set bits of an integer."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from tensorbn.learn.structure.directions import Arc

Parents: TypeAlias = list[int]
"""By variable, a bit for each of its parents."""


def members(bits: int) -> list[int]:
    """Return the positions of the set bits, lowest first."""
    positions = []
    while bits:
        lowest = bits & -bits
        positions.append(lowest.bit_length() - 1)
        bits ^= lowest
    return positions


def arcs_of(parents: Sequence[int]) -> list[Arc]:
    """Return the graph as (parent, child) pairs."""
    return [(parent, child) for child, own in enumerate(parents) for parent in members(own)]


def parents_of(arcs: Iterable[Arc], variables: int) -> Parents:
    """Return the graph with these (parent, child) pairs."""
    parents = [0] * variables
    for parent, child in arcs:
        parents[child] |= 1 << parent
    return parents


def topological_order(parents: Sequence[int]) -> list[int]:
    """Return the variables of a graph without cycles, each soon after its last parent."""
    order, placed = [], 0
    for start in range(len(parents)):
        path = [start]
        while path:
            if waiting := parents[path[-1]] & ~placed:
                path.append(waiting.bit_length() - 1)
            elif not placed >> (variable := path.pop()) & 1:
                order.append(variable)
                placed |= 1 << variable
    return order


def ancestors_of(parents: Sequence[int], variables: int) -> int:
    """Return these variables and all that have a path to one of them, as bits."""
    reached = waiting = variables
    while waiting:
        variable = waiting.bit_length() - 1
        new = parents[variable] & ~reached
        waiting = waiting ^ 1 << variable | new
        reached |= new
    return reached
