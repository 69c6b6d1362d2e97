"""Starting tables for a network that is to be fitted to rows."""

import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorbn.errors import EvidenceError, ModelError, TooExpensive
from tensorbn.evidence.states import MOST_STATES, as_frame, states_of
from tensorbn.model.gates.forms import MOST_ENTRIES
from tensorbn.model.labels import listing, suggestion
from tensorbn.model.node import as_states
from tensorbn.model.table import Table

_CONCENTRATION = 2.0
"""Of the Dirichlet that rows are drawn from: they differ, yet keep away from zero."""


def starting_tables(rows: Any, arcs: Any, hidden: Any, seed: int | None) -> list[Table]:
    """A random table for each column, and then for each hidden variable."""
    states = _variables(rows, {} if hidden is None else hidden)
    parents = _parents(arcs, list(states))
    shapes = {name: [len(states[v]) for v in (*parents[name], name)] for name in states}
    check_table_sizes(shapes, "Give it fewer parents, or make it a gate such as NoisyMax.")
    if not (seed is None or (isinstance(seed, numbers.Integral) and seed >= 0)):
        raise ModelError(f"seed= takes a whole number, at least 0, not {seed!r}.")
    random = np.random.default_rng(seed)
    return [
        Table(name, states[name], random.dirichlet([_CONCENTRATION] * size, given), parents[name])
        for name, (*given, size) in shapes.items()
    ]


def check_table_sizes(shapes: Mapping[str, Sequence[int]], remedy: str) -> None:
    """Refuse tables of these shapes, by node, if together they are too large to hold."""
    if (entries := sum(map(math.prod, shapes.values()))) > MOST_ENTRIES:
        name = max(shapes, key=lambda name: math.prod(shapes[name]))
        raise TooExpensive(
            f"The tables would have at least 2^{entries.bit_length() - 1} entries, and the limit "
            f'is {MOST_ENTRIES:,}. The largest is that of "{name}", which has '
            f"{len(shapes[name]) - 1:,} parents. {remedy}",
            8 * entries,
            8 * MOST_ENTRIES,
        )


def _variables(rows: Any, hidden: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(hidden, Mapping):
        raise ModelError(f'hidden= takes a dict such as {{"Class": 3}}, not {hidden!r}.')
    states = {name: states_of(name, column.array) for name, column in as_frame(rows).items()}
    for name, given in hidden.items():
        if states.get(name):
            raise ModelError(f'"{name}" is hidden, but has a column. Drop one of the two.')
        if isinstance(given, numbers.Integral):
            if not 1 <= int(given) <= MOST_STATES:
                raise ModelError(f'Hidden "{name}" takes 1 to {MOST_STATES:,} states, not {given}.')
            given = range(given)
        states[name] = as_states(name, given)
    if empty := [name for name in states if not states[name]]:
        raise EvidenceError(
            f"There is no value under {listing(empty)} to take states from. "
            "Drop such a column, or give its states in hidden=."
        )
    return states


def _parents(arcs: Any, names: Sequence[str]) -> dict[str, list[str]]:
    parents: dict[str, list[str]] = {name: [] for name in names}
    if isinstance(arcs, set | frozenset):
        arcs = sorted(arcs, key=str)  # Their own order differs between processes.
    for arc in arcs if isinstance(arcs, Iterable) else [arcs]:
        if not isinstance(arc, tuple | list | np.ndarray) or len(arc) != 2:
            raise ModelError(f"arcs= takes a list of (parent, child) pairs; got {arc!r}.")
        parent, child = map(str, arc)
        for end in (parent, child):
            if end not in parents:
                raise ModelError(
                    f'The arc {parent} -> {child} names "{end}", which is neither a column nor '
                    f"in hidden=.{suggestion(end, names)}"
                )
        if parent not in parents[child]:
            parents[child].append(parent)
    return parents
