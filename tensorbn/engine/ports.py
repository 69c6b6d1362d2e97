"""Where each factor's entries lie among a program's arguments, for one structure.

Tables and potentials lie in the model's cells. A gate's factors, and a utility's pairs (1, u), are
sums of cells, and lie in ports of their own. All gates of one kind and size share such a port.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tensorbn.arrays import Array, namespace, segment_max, segment_sum
from tensorbn.model.diagram import Utility
from tensorbn.model.gates.forms import Recipe, terms_of
from tensorbn.model.gates.gate import Gate
from tensorbn.model.gates.noisy import OrderedGate
from tensorbn.model.node import assemble
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure
from tensorbn.program.program import SHARED, Port
from tensorbn.ragged import members

CELLS, UTILITIES, WEIGHTS = "cells", "utilities", "weights"


def logs_of(port: str) -> str:
    """Return the name of the argument that holds a port's logarithms."""
    return f"{port} logs"


def holds_tables(port: str) -> bool:
    """Return whether a port holds a model's numbers."""
    return port in (CELLS, UTILITIES) or port.startswith("gates ")


class CellSums(NamedTuple):
    """A port whose entries are sums of cells. The cell after the last is the number one."""

    cells: np.ndarray
    entries: np.ndarray
    size: int

    def __call__(self, cells: Array, logs: Array | None = None) -> tuple[Array, Array | None]:
        """Return the port's entries and their logarithms, given those of the cells."""
        xp = namespace(cells)
        terms = xp.append(cells, xp.ones(1, cells.dtype))[self.cells]
        if logs is None:
            return segment_sum(terms, self.entries, self.size), None
        logs = xp.append(logs, xp.zeros(1, logs.dtype))[self.cells]
        # A zero has no size to lend to a sum, unless the sum has nothing else.
        top = segment_max(xp.where(terms == 0, -np.inf, logs), self.entries, self.size)
        top = xp.where(top > -np.inf, top, 0)
        shares = xp.exp(xp.minimum(logs - top[self.entries], -np.finfo(logs.dtype).minexp / 2))
        return segment_sum(terms * shares, self.entries, self.size), top


class Layout:
    """The shared ports of one structure."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.offsets = structure, cells_of(structure).offsets.tolist()
        self.ports = {CELLS: Port(SHARED, self.offsets[-1], logs_of(CELLS))}
        """Those that have been asked for so far."""
        self._groups: dict[Any, tuple[int, list[int], list[int]]] = {}
        self._first: dict[int, int] = {}
        for node in (*structure.of_kind(Gate), *structure.of_kind(Utility)):
            number = len(self._groups)
            _, nodes, stops = self._groups.setdefault(self._kind(node), (number, [], [0]))
            self._first[node] = stops[-1]
            nodes.append(node)
            cells = self.offsets[node + 1] - self.offsets[node]
            stops.append(stops[-1] + cells // max(structure.sizes[node], 1))

    def _kind(self, node: int) -> Any:
        family = self.structure.families[node]
        if issubclass(family.kind, OrderedGate):
            return len(family.states), self.structure.quiet_states[node]
        return family.options.detail if issubclass(family.kind, Gate) else None

    def utility(self, node: int) -> int:
        """Return where a utility's pairs begin in their port."""
        self.ports[UTILITIES] = Port(SHARED, 2 * self._groups[None][2][-1], logs_of(UTILITIES))
        return 2 * self._first[node]

    def gate_rows(self, node: int, recipe: Recipe, row: int) -> tuple[str, int]:
        """Return the port and the offset of a recipe's entries, from one of a gate's rows on."""
        size = self.structure.sizes[node]
        if recipe.kind == "rows":
            return CELLS, self.offsets[node] + size * row
        number, _, stops = self._groups[self._kind(node)]
        width = {"quiet": 1, "chain": size * size, "below": size, "bound": 2}[recipe.kind]
        if (name := f"gates {number} {recipe.kind} {recipe.level}") not in self.ports:
            self.ports[name] = Port(SHARED, width * stops[-1], logs_of(name))
        return name, width * (self._first[node] + row)

    def rows_like(self, node: int) -> int:
        """Return the number of rows in all the gates that share this one's ports."""
        return self._groups[self._kind(node)][2][-1]

    def sums(self, port: str) -> CellSums:
        """Return how a port other than the cells follows from them."""
        _, *words = port.split()
        _, nodes, _ = list(self._groups.values())[int(words[0])] if words else self._groups[None]
        offsets = np.array(self.offsets)
        cells = members(offsets[nodes], np.diff(offsets)[nodes])[1].astype(np.int32)
        if port == UTILITIES:
            pairs = np.stack([np.full_like(cells, offsets[-1]), cells], 1).ravel()
            return CellSums(pairs, np.arange(len(pairs), dtype=np.int32), len(pairs))
        gate = assemble(self.structure.families[nodes[0]], None)
        states, entries, shape = terms_of(gate, Recipe(words[1], int(words[2])))
        rows, width = cells.reshape(-1, len(gate.states)), math.prod(shape)
        targets = width * np.arange(len(rows), dtype=np.int32)[:, None] + entries.astype(np.int32)
        return CellSums(rows[:, states].ravel(), targets.ravel(), width * len(rows))
