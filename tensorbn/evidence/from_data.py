"""Starting tables for a network that is to be fitted to rows."""

import math
import numbers
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.advice import option
from tensorbn.errors import EvidenceError, ModelError, TooExpensive
from tensorbn.evidence.bins import one_warning_of_bins, states_by_column
from tensorbn.evidence.frames import table_cases
from tensorbn.evidence.reading import Reading
from tensorbn.evidence.states import MOST_STATES, as_frame
from tensorbn.model.gates.forms import MOST_ENTRIES
from tensorbn.model.labels import GAP, GAPS, listing, suggestion
from tensorbn.model.node import Family, Node, as_states
from tensorbn.model.notes import NO_NOTES, Notes
from tensorbn.model.structure import Structure
from tensorbn.model.table import Table

_CONCENTRATION = 2.0
"""Of the Dirichlet that rows are drawn from: they differ, yet keep away from zero."""


def starting_tables(rows: Any, arcs: Any, hidden: Any, seed: int | None, bins: Any) -> list[Node]:
    """Return a table for each column, and then for each hidden variable.

    All are uniform, so that no seed shows where the rows say nothing. Only the children of hidden
    variables must tell those states apart, so they are random wherever the rows can correct them.
    """
    frame, hidden = as_frame(rows), {} if hidden is None else hidden
    if not (seed is None or (isinstance(seed, numbers.Integral) and seed >= 0)):
        raise ModelError(f"seed= takes a whole number, at least 0, not {seed!r}.")
    with one_warning_of_bins(depth=2):
        states = _variables(frame, hidden, bins)
        parents = _parents(arcs, list(states))
    shapes = {name: [len(states[v]) for v in (*parents[name], name)] for name in states}
    check_table_sizes(shapes, "Give it fewer parents, or make it a gate such as NoisyMax.")
    random = np.random.default_rng(seed)
    tables = []
    for name, (*given, size) in shapes.items():
        values, notes = np.full((*given, size), 1 / size), NO_NOTES
        if any(parent in hidden for parent in parents[name]):
            notes = Notes(is_guess=True)
            drawn = random.dirichlet([_CONCENTRATION] * size, given)
            values = np.where(
                _occurring(frame, states, [*parents[name], name], hidden), drawn, values
            )
        tables.append(Table(name, states[name], values, parents[name]).noted(notes, NO_NOTES))
    return tables


def _occurring(
    frame: pd.DataFrame,
    states: Mapping[str, tuple[str, ...]],
    family: Sequence[str],
    hidden: Container[str],
) -> np.ndarray:
    """Return which states of its parents a node may have been seen with, to go with its table."""
    *parents, child = family
    seen = [name for name in family if name not in hidden]
    shape = [len(states[name]) if name not in hidden else 1 for name in parents]
    if not set(seen) - {child}:
        return np.ones((*shape, 1), bool)
    structure = Structure(Family(Table, name, states[name], (), (0,)) for name in seen)
    block = table_cases(structure, frame[seen], Reading(gaps=GAPS)).read(0, len(frame))
    codes = dict(zip(seen, block.codes, strict=True))
    filled = codes[child] != GAP if child in codes and not block.likelihoods else slice(None)
    # A gap, at the extra last position of an axis, may be any state.
    occurs = np.zeros(
        [size + (name in codes) for name, size in zip(parents, shape, strict=True)], bool
    )
    occurs[tuple(codes[name][filled] if name in codes else 0 for name in parents)] = True
    for axis in [axis for axis, name in enumerate(parents) if name in codes]:
        known, gap = np.split(occurs, [-1], axis)
        occurs = known | gap
    return occurs[..., None]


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


def _variables(frame: pd.DataFrame, hidden: Any, bins: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(hidden, Mapping):
        raise ModelError(f'hidden= takes a dict such as {{"Class": 3}}, not {hidden!r}.')
    states = states_by_column(frame, bins)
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
            f"Drop such a column, or give its states in {option('hidden')}."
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
                    f"in {option('hidden')}.{suggestion(end, names)}"
                )
        if parent not in parents[child]:
            parents[child].append(parent)
    return parents
