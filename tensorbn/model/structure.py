"""A model without its numbers: variables, states and arcs."""

import copy
import math
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any

import networkx as nx

from tensorbn.errors import ModelError, UnknownVariable
from tensorbn.model.intervals import edges_of
from tensorbn.model.labels import Labels, listing, suggestion
from tensorbn.model.node import Family, Node
from tensorbn.model.notes import NO_NOTES, Notes


class Structure:
    """The static half of a model. Compares by value. A variable is its position in `names`.

    It carries the notes along, so that they outlast a change of numbers, but never compares them.
    """

    notes: tuple[Notes, ...] = ()
    """By node, or empty if nothing has any."""
    home: Notes = NO_NOTES
    """Those of the model as a whole."""

    def __init__(self, families: Iterable[Family]) -> None:
        self.families = tuple(families)
        self.names = tuple(family.name for family in self.families)
        self.index = {name: variable for variable, name in enumerate(self.names)}
        if len(self.index) < len(self.names):
            [(twice, _)] = Counter(self.names).most_common(1)
            raise ModelError(f'Two nodes are named "{twice}".')
        self.sizes = tuple(len(family.states) for family in self.families)
        self.most_states = max(self.sizes, default=1)
        self.parents = tuple(map(self._parents_of, self.families))
        self.offsets = (0, *accumulate(math.prod(family.shape) for family in self.families))
        """Where each node's parameters begin in the model's pooled array."""
        self.order = self._topological_order()
        self._edges = tuple(edges_of(family.states) for family in self.families)
        self._hash = hash(self.families)
        self._by_kind: dict[type[Node], tuple[int, ...]] = {}

    def noted(self, notes: Iterable[Notes], home: Notes) -> "Structure":
        """Return an equal structure with these notes, for each node and for the model."""
        bare, notes = self.bare, tuple(notes)
        if home is NO_NOTES and all(own is NO_NOTES for own in notes):
            return bare
        twin = copy.copy(bare)
        twin.__dict__.update(notes=notes, home=home, _bare=bare)
        return twin

    @property
    def bare(self) -> "Structure":
        """The equal structure that has no notes."""
        return self.__dict__.get("_bare", self)

    def __copy__(self) -> "Structure":
        twin = object.__new__(Structure)
        twin.__dict__.update(self.__dict__)
        return twin

    def _parents_of(self, family: Family) -> tuple[int, ...]:
        for parent in family.parents:
            if parent not in self.index:
                raise ModelError(
                    f'Node "{family.name}" has the parent "{parent}", which is not a node.'
                    + suggestion(parent, self.names)
                )
        return tuple(self.index[parent] for parent in family.parents)

    def _topological_order(self) -> tuple[int, ...]:
        try:
            return tuple(nx.topological_sort(self.graph))
        except nx.NetworkXUnfeasible:
            cycle = [self.names[tail] for tail, _ in nx.find_cycle(self.graph)]
            raise ModelError(f"The arcs form a cycle: {' -> '.join([*cycle, cycle[0]])}.") from None

    @cached_property
    def graph(self) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_nodes_from(range(len(self.names)))
        graph.add_edges_from((p, child) for child, ps in enumerate(self.parents) for p in ps)
        return nx.freeze(graph)

    @cached_property
    def labels(self) -> tuple[Labels, ...]:
        keys = list(zip((family.states for family in self.families), self._edges, strict=True))
        shared = {key: Labels(key[0]) for key in set(keys)}
        return tuple(shared[key] for key in keys)

    @cached_property
    def exact_codes(self) -> tuple[dict[Any, int], ...]:
        """Each variable's codes by label."""
        return tuple(labels.exact for labels in self.labels)

    def of_kind(self, kind: type[Node]) -> tuple[int, ...]:
        if kind not in self._by_kind:
            own = (v for v, family in enumerate(self.families) if issubclass(family.kind, kind))
            self._by_kind[kind] = tuple(own)
        return self._by_kind[kind]

    @cached_property
    def observable(self) -> tuple[int, ...]:
        """The variables that have states."""
        return tuple(variable for variable, size in enumerate(self.sizes) if size)

    @cached_property
    def observable_index(self) -> dict[str, int]:
        """`index` without utilities and potentials: the names that evidence may use."""
        return {self.names[variable]: variable for variable in self.observable}

    @cached_property
    def quiet_states(self) -> dict[int, int]:
        """Of the gates that have one."""
        found = enumerate(family.kind.quiet_state(family) for family in self.families)
        return {variable: state for variable, state in found if state is not None}

    def variable(self, name: str) -> int:
        if not isinstance(name, str) or name not in self.index:
            raise UnknownVariable(self.unknown(name))
        return self.index[name]

    def variables(self, names: str | Iterable[str]) -> tuple[int, ...]:
        """The variables that one name or several stand for."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            return (self.variable(names),)
        return tuple(map(self.variable, names))

    def unknown(self, name: object) -> str:
        """The message for a name that is no variable."""
        shown = f'"{name}"' if isinstance(name, str) else repr(name)
        if isinstance(name, str) and name in self.index:
            kind = self.families[self.index[name]].kind.__name__.lower()
            return f"{shown} is a {kind}, not a variable: it has no states."
        names = self.observable_index
        return (
            f"{shown} is not a variable.{suggestion(str(name), names)} "
            f"The variables are {listing(names)}."
        )

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Structure)
            and (self.families, self._edges) == (other.families, other._edges)
        )

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # The hash of a text differs between processes.
        return _restore, (self.families, self.notes, self.home)

    def __repr__(self) -> str:
        return f"Structure({listing(self.names, most=4)})"


def _restore(families: Iterable[Family], notes: Iterable[Notes], home: Notes) -> Structure:
    return Structure(families).noted(notes, home)
