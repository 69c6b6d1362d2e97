"""The counts that a prior adds, and the zeros that it lifts."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from tensorbn.advice import option
from tensorbn.errors import ModelError
from tensorbn.model.gates.gate import Gate
from tensorbn.model.gates.noisy import NoisyOr
from tensorbn.model.network import Network
from tensorbn.model.node import Family, Node, assemble
from tensorbn.model.parameters import has_labels, labelled_parameters
from tensorbn.model.pooled import cells_of
from tensorbn.model.table import Table

_LIFTED = 1e-3
"""What a zero starts from: near the given tables, but far enough for a gradient to move it."""


def prior_cells(network: Network, prior: Any) -> np.ndarray:
    """Return the count that `fit`'s `prior` adds to each cell."""
    offsets = cells_of(network.structure).offsets
    cells = np.zeros(offsets[-1])
    if not isinstance(prior, Mapping):
        cells[:] = _counts(prior, (), option("prior"))
    for name, given in prior.items() if isinstance(prior, Mapping) else ():
        node = network.node(variable := network.structure.variable(name))
        if has_labels(given):
            given = _by_label(node, given)
        here = slice(*offsets[variable : variable + 2])
        cells[here] = _counts(given, _rows(node).shape, f'The prior of "{name}"').ravel()
    return cells


def confidence_cells(network: Network, confidence: Any) -> np.ndarray:
    """Return the counts by which each distribution's own numbers weigh as `confidence` rows."""
    layout = cells_of(network.structure)
    rows = np.zeros(layout.offsets[-1])
    if not isinstance(confidence, Mapping):
        rows[:] = _counts(confidence, (), option("confidence"))
    for name, given in confidence.items() if isinstance(confidence, Mapping) else ():
        node = network.node(variable := network.structure.variable(name))
        if has_labels(given):
            raise ModelError(f'The confidence of "{name}" takes a count or an array, not labels.')
        counts = _counts(given, _rows(node).shape[:-1], f'The confidence of "{name}"')
        rows[slice(*layout.offsets[variable : variable + 2])] = counts.repeat(len(node.states))
    if not rows.any():
        return rows
    cells = layout.of(network.parameters)
    return rows * cells / np.bincount(layout.row, cells)[layout.row]


def _counts(given: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    try:
        counts = np.broadcast_to(np.asarray(given, np.float64), shape)
    except (TypeError, ValueError):
        other = f"an array of shape {shape}" if shape else "a dict by name"
        raise ModelError(f"{what} takes a count or {other}, not {given!r}.") from None
    if not ((counts >= 0) & (counts < math.inf)).all():
        raise ModelError(f"{what} takes counts that are finite and not negative, not {given!r}.")
    return counts


def _by_label(node: Node, given: Any) -> np.ndarray:
    """Return counts from pandas in the order of the states. One level of labels is the node's."""
    own_only = getattr(given, "ndim", 0) == 1 and given.index.nlevels == 1
    parents = () if own_only or isinstance(node, Gate) else node.parents
    values, axes = labelled_parameters(node.name, given, parents, node.states)
    family = Family(Table, node.name, node.states, parents, values.shape)
    states = dict(zip(node.parents, node.parent_states, strict=True))
    return assemble(family, values, axes=axes).placed(states).parameters


def _rows(node: Node) -> np.ndarray:
    return node.rows() if isinstance(node, Gate) else node.parameters


def without_zeros(
    network: Network, counts: np.ndarray, frozen: Collection[int], leaders: Mapping[int, int]
) -> Network:
    """Return the network with a small probability in place of each zero that has a count.

    `counts` are by cell, and `leaders` gives the first of each tied variable's group. Zeros that
    define a node stay: those of a function of its parents, and those that make a state of a gate's
    cause have no effect.
    """
    layout = cells_of(network.structure)
    zeros = layout.of(network.parameters) == 0
    if not (counts.any() and zeros.any()):
        return network
    reached: dict[int, np.ndarray] = {}
    for variable, own in enumerate(np.split(counts > 0, layout.offsets[1:-1])):
        leader = leaders.get(variable, variable)
        earlier = reached.get(leader, own)
        if len(earlier) != len(own):
            return network  # Pooling will say that they cannot be tied.
        reached[leader] = earlier | own
    lifted = [
        _lifted(network.node(variable), reached[leaders.get(variable, variable)])
        for variable in set(layout.node[zeros].tolist()).difference(frozen)
    ]
    return network.replace(*lifted)


def _lifted(node: Node, reached: np.ndarray) -> Node:
    rows = _rows(node)
    certain = np.count_nonzero(rows, axis=-1) == 1
    if node.parents and certain.all():
        return node
    lift = (rows == 0) & reached.reshape(rows.shape)
    if isinstance(node, Gate):
        lift[_has_no_effect(node, rows)] = False
    raised = rows + lift * _LIFTED / rows.shape[-1]
    raised = np.where(lift.any(-1, keepdims=True), raised / raised.sum(-1, keepdims=True), rows)
    if isinstance(node, NoisyOr):
        raised = raised[node.stored, 1 - node.quiet_state(node.family)]
    return assemble(node.family, raised, notes=node.notes)


def _has_no_effect(gate: Gate, rows: np.ndarray) -> np.ndarray:
    """Return which of a gate's rows are those of a cause that is absent."""
    neutral = (gate.operator == np.arange(len(gate.states))).all(1)
    absent = rows[:, ~neutral].sum(1) == 0
    absent[-1] = False  # The leak
    if isinstance(gate, NoisyOr):
        for span, active in zip(gate.spans, gate.layout.detail.causes, strict=True):
            if active is not None:
                absent[span.start + active] = False
    return absent
