"""Which of a model's parameters form which distribution, and which are fixed or tied.

Three flat arrays meet here:

- *parameters*: the model's own leaf.
- *cells*: every node's rows written out, as `model.pooled` has them.
- *entries*: the probabilities that learning may change, distribution after distribution. Tied
  cells share an entry. A zero, a one and the cells of a frozen node have none.

So EM's M-step is `parameters(normalize(pool(counts)))`, with a count for each cell.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import networkx as nx
import numpy as np

from tensorbn.arrays import Array, is_traced, namespace, segment_max, segment_sum
from tensorbn.errors import ModelError
from tensorbn.model.diagram import InfluenceDiagram
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import Model, structure_of
from tensorbn.model.network import Network
from tensorbn.model.node import Node
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure


@dataclass(frozen=True, eq=False)
class Pooling:
    """Index arrays between a model's parameters, cells and entries.

    Each method takes NumPy or JAX arrays, and a number of operations that no model changes.
    """

    cells: np.ndarray
    """The model's values, by cell."""
    sums: np.ndarray
    """By cell: the sum of its row, which may miss one by rounding."""
    offsets: np.ndarray
    """Where each node's cells begin."""
    stored: np.ndarray
    """The cell of each parameter."""
    slots: np.ndarray
    """By cell: its entry. Free utilities are numbered after the entries, and fixed cells last."""
    distributions: np.ndarray
    """By entry: its distribution, in rising order."""
    utilities: int
    """The number of utilities that are not frozen, with tied ones counted once."""

    @property
    def entries(self) -> int:
        return len(self.distributions)

    @property
    def free_parameters(self) -> int:
        return self.entries - len(np.unique(self.distributions))

    def pool(self, cells: Array) -> Array:
        """The sum of the cells of each entry."""
        return self._by_slot(cells)[: self.entries]

    def as_cells(self, entries: np.ndarray) -> np.ndarray:
        """A network's cells, with these entries, in rows that sum to one."""
        free = self.slots < self.entries
        return np.where(free, np.append(entries, 0)[self.slots], self.cells / self.sums)

    def totals(self, entries: Array) -> Array:
        """For each entry, the sum of its distribution."""
        return segment_sum(entries, self.distributions, self.entries)[self.distributions]

    def normalize(self, entries: Array) -> Array:
        """Entries divided by the sums of their distributions, which must be positive."""
        return entries / self.totals(entries)

    def softmax(self, logits: Array) -> Array:
        """exp(logit) over its distribution's sum. Each is shifted by its own largest logit."""
        largest = segment_max(logits, self.distributions, self.entries)[self.distributions]
        return self.normalize(namespace(logits).exp(logits - largest))

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """The model's own entries and free utilities. Tied nodes give their mean."""
        sums, shared = self._by_slot(self.cells), self._by_slot(np.ones_like(self.cells))
        return self.normalize(sums[: self.entries]), (sums / shared)[self.entries :]

    def parameters(self, entries: Array, utilities: Array | None = None) -> Array:
        """The model's leaf, with these entries and utilities. Without any, it keeps its own."""
        free = [entries] if utilities is None else [entries, utilities]
        slots, own = self.slots[self.stored], self.cells[self.stored]
        count = sum(map(len, free))
        fixed = slots >= count
        slots[fixed] = count + np.arange(fixed.sum())
        return namespace(*free).concatenate([*free, own[fixed].astype(entries.dtype)])[slots]

    def _by_slot(self, cells: Array) -> Array:
        return segment_sum(cells, self.slots, self.entries + self.utilities + 1)[:-1]


def pooling_of(
    model: Model, frozen: str | Iterable[str] = (), tied: Iterable[Iterable[str]] = ()
) -> Pooling:
    """The pooling in which `frozen` nodes keep their numbers and each group of `tied` shares."""
    structure = structure_of(model, type(model) if type(model) is InfluenceDiagram else Network)
    if is_traced(model):
        raise ModelError("The starting model must be concrete. Parameterize it outside jit.")
    model, layout = model.checked(), cells_of(structure)
    cells, node, offsets = layout.of(model.parameters), layout.node, layout.offsets
    fixed, leaders = set(structure.variables(frozen)), leaders_of(structure, tied)
    owner = np.arange(len(cells))
    for variable, leader in leaders.items():
        _check_tie(model.node(leader), model.node(variable), len(fixed & {leader, variable}))
        owner[slice(*offsets[variable : variable + 2])] += offsets[leader] - offsets[variable]

    is_free = ~np.isin(node, [*fixed, *leaders])
    is_chance = np.array([family.kind.is_chance for family in structure.families])[node]
    has_choice = np.bincount(layout.row, cells > 0)[layout.row] > 1
    is_entry, is_utility = is_free & is_chance & has_choice & (cells > 0), is_free & ~is_chance
    free = np.concatenate([np.flatnonzero(is_entry), np.flatnonzero(is_utility)])
    slots = np.full(len(cells), len(free), np.int32)
    slots[free] = np.arange(len(free))
    is_certain = is_chance & ~has_choice & ~np.isin(node, list(fixed))
    cells = np.where(is_certain, cells > 0, cells)
    return Pooling(
        cells=cells,
        sums=np.bincount(layout.row, cells)[layout.row],
        offsets=offsets,
        stored=np.flatnonzero(layout.sign > 0),
        slots=slots[owner],
        distributions=np.unique(layout.row[is_entry], return_inverse=True)[1].astype(np.int32),
        utilities=int(is_utility.sum()),
    )


def _possible(node: Node) -> np.ndarray:
    return (node.rows() if isinstance(node, Gate) else node.parameters) > 0


def leaders_of(structure: Structure, tied: Iterable[Iterable[str]]) -> dict[int, int]:
    """For each tied variable but the first of its group, that first. Overlapping groups merge."""
    ties = nx.Graph()
    for group in tied if isinstance(tied, Iterable) else [tied]:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise ModelError(f'tied= takes groups of names, such as [["A", "B"]], not {tied!r}.')
        nx.add_path(ties, structure.variables(group))
    groups = map(sorted, nx.connected_components(ties))
    return {variable: first for first, *others in groups for variable in others}


def _check_tie(first: Node, other: Node, frozen: int) -> None:
    def layout(node: Node) -> object:
        return node.layout._replace(form=None) if isinstance(node, Gate) else None

    if frozen == 1:
        fault = "only one is frozen. Freeze both or neither"
    elif type(first) is not type(other):
        fault = f"one is a {type(first).__name__} and the other a {type(other).__name__}"
    elif first.family.shape != other.family.shape:
        fault = f"their shapes are {first.family.shape} and {other.family.shape}"
    elif layout(first) != layout(other):
        fault = "their causes or operators differ"
    elif first.states != other.states and set(first.states) == set(other.states):
        fault = "they list their states in different orders"
    elif any(
        one != two and set(one) == set(two)
        for one, two in zip(first.parent_states, other.parent_states, strict=True)
    ):
        fault = "their parents list their states in different orders"
    elif first.is_chance and not np.array_equal(_possible(first), _possible(other)):
        fault = "zeros stay zero, and theirs are in different places. Start them alike"
    else:
        return
    raise ModelError(f'"{first.name}" and "{other.name}" cannot be tied: {fault}.')
