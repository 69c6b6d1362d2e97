"""Gates in place of the tables, and of the chains of tables, that spell them out."""

import numbers
from collections.abc import Iterable
from typing import Any, Literal, overload

import numpy as np

from tensorbn.advice import option
from tensorbn.arrays import is_traced
from tensorbn.errors import ModelError
from tensorbn.model.directed import as_network
from tensorbn.model.factor_graph import FactorGraph
from tensorbn.model.gates.recognize import Reading, readings
from tensorbn.model.model import Model, structure_of
from tensorbn.model.node import Node
from tensorbn.model.table import Table

Names = str | Iterable[str]


@overload
def find_gates(
    model: Model, *, tolerance: float = ..., keep: Names = ..., return_merged: Literal[False] = ...
) -> Any: ...
@overload
def find_gates(
    model: Model, *, tolerance: float = ..., keep: Names = ..., return_merged: Literal[True]
) -> tuple[Any, dict[str, str]]: ...
def find_gates(
    model: Model, *, tolerance: float = 0.0, keep: Names = (), return_merged: bool = False
) -> Any:
    """The same distribution, with noisy-OR, MAX and MIN gates in place of tables where they fit.

    A table fits if every entry is within `tolerance` of the gate's, beyond rounding. A variable
    that only passes its level on to one gate is merged into that gate, unless it is in `keep`;
    roots and leaves always stay. With `return_merged`, a dict follows the model, and gives for
    each variable that was merged away the gate that took it in.

    A factor graph becomes a network if its potentials are conditional probability tables, so that
    its total is one. Any other comes back as it is.
    """
    structure = structure_of(model)
    if not isinstance(tolerance, numbers.Real) or not 0 <= tolerance < 1:
        raise ModelError(
            f"{option('tolerance')} takes a difference between probabilities, from 0 to below 1, "
            f"not {tolerance!r}."
        )
    if is_traced(model):
        raise ModelError("find_gates reads the model's numbers. Call it outside jit, vmap or grad.")
    kept = {structure.names[variable] for variable in structure.variables(keep)}
    given, model, merged = model, model.checked(), {}
    if isinstance(model, FactorGraph):
        model = as_network(model, tolerance) or model
    if not isinstance(model, FactorGraph):
        model, merged = _Merger(model, tolerance, kept).run()
    model = model if model is given else model.with_notes_of(given)
    return (model, merged) if return_merged else model


class _Merger:
    """Goes from the leaves upwards, so that each link of a chain is handled once."""

    def __init__(self, model: Model, tolerance: float, kept: set[str]) -> None:
        self.model, self.kept = model, kept
        self.nodes = {node.name: node for node in model.nodes}
        self.order = [model.names[variable] for variable in model.structure.order]
        self.readings = {name: readings(node, tolerance) for name, node in self.nodes.items()}
        self.children: dict[str, set[str]] = {name: set() for name in model}
        for parent, child in model.arcs:
            self.children[parent].add(child)
        self.merged: dict[str, str] = {}

    def run(self) -> tuple[Model, dict[str, str]]:
        # Any table with one parent reads as a gate, so it only counts as one below a real gate.
        gates: set[str] = set()
        for name in self.order:
            node = self.nodes[name]
            if self.readings[name] and (not _is_link(node) or node.parents[0] in gates):
                gates.add(name)
        for name in reversed(self.order):
            if name in gates and name not in self.merged:
                self.nodes[name] = self._as_gate(self.nodes[name])
        nodes = (node for name, node in self.nodes.items() if name not in self.merged)
        return type(self.model)(nodes), {k: self.merged[k] for k in self.nodes if k in self.merged}

    def _as_gate(self, node: Node) -> Node:
        own = self.readings[node.name]
        for reading in own:
            if any(self._through(parent, link) for parent, link in reading.causes.items()):
                return self._absorb(node.name, reading).gate(node.name, node.states)
        if isinstance(node, Table) and not _is_link(node):
            return own[0].gate(node.name, node.states)
        return node

    def _absorb(self, name: str, reading: Reading) -> Reading:
        causes, leak = dict(reading.causes), reading.leak
        waiting = list(causes)
        while waiting:
            parent = waiting.pop()
            if parent not in causes or not (inner := self._through(parent, causes[parent])):
                continue
            del causes[parent]
            self.merged[parent] = name
            leak = _highest(leak, inner.leak)
            for cause, rows in inner.causes.items():
                causes[cause] = _highest(causes[cause], rows) if cause in causes else rows
                self.children[cause].remove(parent)
                self.children[cause].add(name)
                waiting.append(cause)
        in_order = sorted(causes, key=self.model.structure.index.__getitem__)
        return Reading(reading.direction, {cause: causes[cause] for cause in in_order}, leak)

    def _through(self, parent: str, link: np.ndarray) -> Reading | None:
        """A parent's causes and leak as contributions to its only child, if they can be.

        They can if the link is a function g that never falls, since g(max x) = max g(x).
        """
        if parent in self.kept or len(self.children[parent]) > 1:
            return None
        if (np.count_nonzero(link, axis=1) > 1).any():
            return None
        for reading in self.readings[parent]:
            function = link[:: reading.direction]
            if (np.diff(function.argmax(1)) >= 0).all():
                causes = {cause: rows @ function for cause, rows in reading.causes.items()}
                return Reading(reading.direction, causes, reading.leak @ function)
        return None


def _is_link(node: Node) -> bool:
    return isinstance(node, Table) and len(node.parents) == 1


def _highest(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The distribution of the higher of two independent levels, with nothing subtracted."""
    highest = a * b.cumsum(-1)
    highest[..., 1:] += b[..., 1:] * a.cumsum(-1)[..., :-1]
    return highest / highest.sum(-1, keepdims=True)
