"""A model and its evidence as the wiring and the weights of belief propagation."""

import math
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.model.factor_graph import Variable
from tensorbn.model.gates.gate import Gate
from tensorbn.model.labels import GAP
from tensorbn.model.node import assemble
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure
from tensorbn.plan.program import Scope
from tensorbn.plan.wiring import Given, Wiring
from tensorbn.run.job import Rows
from tensorbn.run.loopy_iteration import Weights
from tensorbn.run.ragged import members, run_starts
from tensorbn.run.sweep import Sweep, sweep


def links_of(structure: Structure) -> list[tuple[int, int]]:
    """Each variable of each node's factor, as (variable, node)."""
    return [
        (variable, node)
        for node, family in enumerate(structure.families)
        for variable in (*structure.parents[node], *[node] * family.kind.is_chance)
    ]


def sweep_of(structure: Structure, non_zero: np.ndarray, most_terms: int, messages: bool) -> Sweep:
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
    return sweep(wiring, first[-1], beliefs + scalars, shown, most_terms)


def term_count(structure: Structure) -> int:
    """Roughly the number of products in a sweep, without building it."""
    gates = structure.of_kind(Gate)
    combining = sum(len(structure.parents[v]) * structure.sizes[v] ** 2 for v in gates)
    return 3 * (structure.offsets[-1] + combining)


def states_at(structure: Structure, variables: Iterable[int]) -> np.ndarray:
    """Where these variables' states are among all states of all variables."""
    sizes, chosen = np.array(structure.sizes), np.fromiter(variables, int)
    return members(run_starts(sizes)[chosen], sizes[chosen])[1].astype(np.int32)


class Spreader:
    """Gives every state of every variable its weight in some `Rows`."""

    def __init__(self, structure: Structure, coded: Scope, logged: Scope, linear: Scope = ()):
        sizes = np.array(structure.sizes)
        variable, state = members(0 * sizes, sizes)
        self.state = state.astype(np.min_scalar_type(-structure.most_states))[:, None]
        self.coded = _sources(np.array(coded, int), len(sizes))[variable]
        self.logged, self.linear = (
            _sources(states_at(structure, own), len(state)) for own in (logged, linear)
        )

    def __call__(self, rows: Rows, linear: Array | None = None) -> Weights:
        codes = _spread(rows.codes, self.coded, GAP)
        allowed = (codes == self.state) | (codes == GAP)
        return Weights(
            allowed if linear is None else allowed * _spread(linear, self.linear, 1),
            _spread(rows.log_weights, self.logged, 0) if len(rows.log_weights) else None,
        )


def _sources(places: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` places, its position in `places`, or else the one after them."""
    sources = np.full(count, len(places), np.int32)
    sources[places] = np.arange(len(places))
    return sources


def _spread(array: Array, sources: np.ndarray, blank: int) -> Array:
    blanks = np.full((1, array.shape[1]), blank, array.dtype)
    return namespace(array).concatenate([array, blanks])[sources]
