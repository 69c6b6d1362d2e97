"""Changing one node: its names, its parents, or a row of its numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.errors import ModelError
from tensorbn.model.axes import code_of
from tensorbn.model.gates.gate import Gate
from tensorbn.model.intervals import Intervals, edges_of
from tensorbn.model.labels import listing, suggestion
from tensorbn.model.node import Node, as_labels, as_states, assemble
from tensorbn.model.parameters import as_parameters, frozen, labelled_parameters
from tensorbn.model.table import Table


def distribution(name: str, states: tuple[str, ...], given: Any) -> Array:
    """Return a probability for each state, from a dict or a Series by label, or from a list.

    A state that the labels leave out has probability zero.
    """
    if isinstance(given, Mapping):
        by_code = {code_of(label, states, f'Node "{name}"'): p for label, p in given.items()}
        if len(by_code) < len(given):
            raise ModelError(f'Node "{name}": two of {list(given)} are the same state.')
        given = [by_code.get(code, 0.0) for code in range(len(states))]
    row, _ = labelled_parameters(name, given, (), states)
    if row.shape != (len(states),):
        raise ModelError(f'Node "{name}" needs a probability for each of {listing(states)}.')
    return row


def renamed(node: Node, names: Mapping[str, str], labels: Mapping[Any, Any]) -> Node:
    """Return the node with new `names` for itself and its parents, and new `labels` for states."""
    name, states, notes = names.get(node.name, node.name), node.states, node.notes
    parents = as_labels(name, "parents", [names.get(parent, parent) for parent in node.parents])
    if not isinstance(labels, Mapping):
        raise ModelError(f'The states of "{node.name}" take a dict of new labels, not {labels!r}.')
    if labels:
        where = f'Node "{node.name}"'
        new = {states[code_of(old, states, where)]: str(label) for old, label in labels.items()}
        texts, edges = [new.get(state, state) for state in states], edges_of(states)
        states = as_states(name, Intervals(edges, texts) if edges else texts)
        titles = {new.get(state, state): title for state, title in notes.state_titles.items()}
        finding = notes.finding and new.get(notes.finding, notes.finding)
        # Each format keeps what it knows of the states under "states", by label.
        extras = {
            kind: {**own, "states": {new.get(k, k): v for k, v in own["states"].items()}}
            if "states" in own
            else own
            for kind, own in notes.extras.items()
        }
        notes = replace(notes, state_titles=titles, finding=finding, extras=extras)
    family = node.family._replace(name=name, states=states, parents=parents)
    return assemble(family, node.parameters).noted(notes, node.home)


def with_parent(node: Node, parent: str, size: int) -> Node:
    """Return the node with one more parent, of `size` states, which has no effect."""
    if isinstance(node, Gate):
        neutral = np.flatnonzero((node.operator == np.arange(len(node.states))).all(1))
        if len(neutral):
            rows = np.tile(np.arange(len(node.states)) == neutral[0], (size, 1)).astype(float)
            return node.with_causes(node.causes | {parent: rows}, node.leak)
        node = Table(node.name, node.states, node.table(), node.parents)
    values, at = node.parameters, len(node.parents)
    if values.size:  # A decision has parents, but no numbers.
        values = namespace(values).stack([values] * size, at)
    return _changed(node, (*node.parents, parent), values)


def without_parent(node: Node, parent: str, prior: np.ndarray | None) -> Node:
    """Return the node with a parent averaged out by its `prior`, which a decision does not need."""
    if isinstance(node, Gate):
        causes = node.causes
        average = prior @ _normalized(causes.pop(parent))
        leak = _normalized(node.leak) @ node.transitions(average[None])[0]
        return node.with_causes(causes, leak)
    values, axis = node.parameters, node.parents.index(parent)
    if prior is not None and values.size:
        values = np.tensordot(prior, _normalized(values) if node.is_chance else values, (0, axis))
    return _changed(node, tuple(other for other in node.parents if other != parent), values)


def with_row(node: Node, given: Any, probabilities: Any, value: Any) -> Node:
    """Return a node of a model with one row changed, as `Model.with_row` describes."""
    if not node.parameters.size:
        raise ModelError(f'"{node.name}" is a {type(node).__name__}, and has no numbers.')
    if (probabilities is None, value is None) != (not node.is_chance, node.is_chance):
        wanted = "probabilities=" if node.is_chance else "value="
        raise ModelError(f'A row of the {type(node).__name__} "{node.name}" takes {wanted} alone.')
    at = _row_of(node, {} if given is None else given)
    if node.is_chance:
        row = distribution(node.name, node.states, probabilities)
    elif (row := as_parameters(node.name, value)).ndim:
        raise ModelError(f'A row of "{node.name}" is one number, not {value!r}.')
    table = node.table()
    xp = namespace(table, row)
    chosen = np.zeros(table.shape, bool)
    chosen[at] = True
    values = xp.where(chosen, row, table)
    if node.is_chance:
        return Table(node.name, node.states, values, node.parents)
    return _changed(node, node.parents, values)


def _row_of(node: Node, given: Any) -> tuple[int, ...]:
    if not isinstance(given, Mapping):
        raise ModelError(f"given= takes a dict of states by parent, not {given!r}.")
    for name in given:
        if name not in node.parents:
            hint = suggestion(str(name), node.parents)
            raise ModelError(f'"{name}" is not a parent of "{node.name}".{hint}')
    if missing := [parent for parent in node.parents if parent not in given]:
        raise ModelError(f'A row of "{node.name}" needs a state for {listing(missing)} in given=.')
    pairs = zip(node.parents, node.parent_states, strict=True)
    return tuple(code_of(given[name], states, f'given= for "{name}"') for name, states in pairs)


def _normalized(rows: Array) -> Array:
    return rows / rows.sum(-1, keepdims=True)


def _changed(node: Node, parents: Sequence[str], values: Array) -> Node:
    family = node.family._replace(parents=tuple(parents), shape=values.shape)
    return assemble(family, frozen(values))
