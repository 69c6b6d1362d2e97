"""The Bayesian network that a factor graph may be in disguise."""

import math

import numpy as np

from tensorbn.model.factor_graph import FactorGraph
from tensorbn.model.gates.recognize import ROUNDING
from tensorbn.model.network import Network
from tensorbn.model.table import Table


def as_network(graph: FactorGraph, tolerance: float) -> Network | None:
    """The network with the same product, total included, if each potential is one node's table.

    A variable is a leaf if it is in a single potential, and sums out of that to a constant. Leaves
    are taken off in turn. The constants must multiply to one, as a network's total is one.
    """
    left = {potential.name: potential for potential in graph.potentials if potential.parents}
    scales = [float(potential.table()) for potential in graph.potentials if not potential.parents]
    held_by: dict[str, set[str]] = {name: set() for name in graph}
    for potential in left.values():
        for name in potential.parents:
            held_by[name].add(potential.name)

    tables, waiting = {}, list(graph)
    while waiting:
        if len(held_by[name := waiting.pop()]) != 1:
            continue
        potential = left[next(iter(held_by[name]))]
        values = np.moveaxis(potential.table(), potential.parents.index(name), -1)
        with np.errstate(over="ignore"):
            sums = values.sum(-1, keepdims=True)
        least, most = sums.min(), sums.max()
        if not 0 < least <= most < np.inf or most - least > (ROUNDING + 2 * tolerance) * most:
            continue
        parents = [other for other in potential.parents if other != name]
        tables[name] = Table(name, graph[name].states, values / sums, parents)
        scales.append(most)
        del left[potential.name]
        for other in potential.parents:
            held_by[other].remove(potential.name)
        waiting += parents

    for name in held_by.keys() - tables.keys():
        states = graph[name].states
        tables[name] = Table(name, states, np.ones(len(states)) / len(states))
        scales.append(len(states))
    if left or not all(scales):
        return None
    if abs(math.fsum(map(math.log, scales))) > ROUNDING + tolerance * len(scales):
        return None
    return Network(tables[name] for name in graph)
