"""A model and its evidence as the wiring and the weights of belief propagation."""

import math
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.loopy.circuit import Iteration, circuit_of
from tensorbn.model.factor_graph import Variable
from tensorbn.model.gates.gate import Gate
from tensorbn.model.node import assemble
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure
from tensorbn.planner.wiring import Given, Wiring
from tensorbn.ragged import members, run_starts


def links_of(structure: Structure) -> list[tuple[int, int]]:
    """Each variable of each node's factor, as (variable, node)."""
    return [
        (variable, node)
        for node, family in enumerate(structure.families)
        for variable in (*structure.parents[node], *[node] * family.kind.is_chance)
    ]


def iteration_of(
    structure: Structure, non_zero: np.ndarray, most_terms: int, messages: bool
) -> Iteration:
    """`non_zero` says of each of the model's cells whether it has to be multiplied.

    The answers are every variable's belief and, if `messages`, two for each of `links_of`: the one
    from the variable and the one to it.
    """
    wiring, offsets, sizes = Wiring(), cells_of(structure).offsets.tolist(), structure.sizes
    links, scalars = [], []

    def table(shape: tuple[int, ...], start: int) -> list[int]:
        return wiring.table(shape, start, non_zero[start : start + math.prod(shape)])

    for node, family in enumerate(structure.families):
        if issubclass(family.kind, Gate):
            shapes = [*((sizes[p], sizes[node]) for p in structure.parents[node]), (sizes[node],)]
            starts = accumulate(map(math.prod, shapes), initial=offsets[node])
            parts = list(map(table, shapes, starts))
            operator = assemble(family, None).operator  # type: ignore[attr-defined]
            links += [part[0] for part in parts[:-1]]
            links.append(wiring.gate([part[-1] for part in parts], operator))
        elif not family.shape:  # A potential without variables can only rule out everything.
            scalars.append(wiring.variable(1, table((1,), offsets[node]), None))
        elif family.kind is not Variable:
            links += table(family.shape, offsets[node])

    wires: list[list[int]] = [[] for _ in sizes]
    for (variable, _), wire in zip(links_of(structure), links, strict=True):
        wires[variable].append(wire)
    first = list(accumulate(sizes, initial=0))
    beliefs = [
        wiring.variable(sizes[v], wires[v], Given(first[v], False)) for v in structure.observable
    ]
    shown = [message for wire in links for message in wiring.messages(wire)] if messages else []
    return circuit_of(wiring, sizes, beliefs + scalars, shown, most_terms)


def term_count(structure: Structure) -> int:
    """Roughly the number of products in an iteration, without building it."""
    gates = structure.of_kind(Gate)
    combining = sum(len(structure.parents[v]) * structure.sizes[v] ** 2 for v in gates)
    return 3 * (structure.offsets[-1] + combining)


def states_at(structure: Structure, variables: Iterable[int]) -> np.ndarray:
    """Where these variables' states are among all states of all variables."""
    sizes, chosen = np.array(structure.sizes), np.fromiter(variables, int)
    return members(run_starts(sizes)[chosen], sizes[chosen])[1].astype(np.int32)


def spread(array: Array, places: np.ndarray, count: int, blank: int) -> Array:
    """Return `count` lines: those of an array in their places, and `blank` in the others."""
    sources = np.full(count, len(places), np.int32)
    sources[places] = np.arange(len(places))
    blanks = np.full((1, array.shape[1]), blank, array.dtype)
    return namespace(array).concatenate([array, blanks])[sources]
