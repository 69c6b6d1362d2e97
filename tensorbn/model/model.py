"""What networks and influence diagrams share: a structure, and the pooled numbers of its nodes."""

import dataclasses
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import jax
import networkx as nx
import numpy as np

from tensorbn.arrays import Array, is_traced
from tensorbn.errors import ONLY_SOME_TRACE, ModelError
from tensorbn.model import editing
from tensorbn.model.gates.gate import Gate
from tensorbn.model.node import Node, assemble
from tensorbn.model.notes import NO_NOTES, Notes
from tensorbn.model.parameters import frozen
from tensorbn.model.structure import Structure
from tensorbn.notebook import Drawable
from tensorbn.wording import counted

_NO_MODEL = (
    "Use read() for a file, example() for a built-in network, and from_pyagrum() or from_pgmpy() "
    "for those libraries' models."
)


class Model(Drawable):
    """An immutable model, from nodes in any order.

    As a pytree it has one leaf, `parameters`, which pools the numbers of all nodes: JAX's tracing
    time grows with the number of leaves. Iterating over a model gives its names.
    """

    structure: Structure
    parameters: Array
    advice: ClassVar[str] = (
        "solve() is for influence diagrams, and its result holds a network for the rest."
    )
    """For one who passes this kind of model where another is expected."""

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node_class(cls)

    def __init__(self, nodes: Iterable[Node]) -> None:
        nodes = list(nodes) if isinstance(nodes, Iterable) else [nodes]
        for node in nodes:
            if not isinstance(node, Node):
                raise ModelError(f"A model is a list of nodes, such as Table; got {node!r}.")
        if not nodes:
            raise ModelError("A model needs at least one node.")
        nodes = [part for node in nodes for part in node.parts()]
        states = {node.name: node.states for node in nodes}
        structure = Structure(node.family for node in nodes)
        self._check(structure)
        given, nodes = nodes, [node.placed(states) for node in nodes]
        if any(new.family != old.family for new, old in zip(nodes, given, strict=True)):
            structure = Structure(node.family for node in nodes)
        for kind in dict.fromkeys(family.kind for family in structure.families):
            kind.check_all([node for node in nodes if node.family.kind is kind], states)
        arrays = [node.parameters.ravel() for node in nodes]
        if is_traced(arrays):
            pooled: Array = jax.numpy.concatenate(arrays)
        else:
            pooled = frozen(np.concatenate(arrays))
        home = next((node.home for node in given if node.home is not NO_NOTES), NO_NOTES)
        structure = structure.noted((node.notes for node in given), home)
        self.__dict__.update(structure=structure, parameters=pooled, _trusted=True)

    def _check(self, structure: Structure) -> None:
        """Raise `ModelError` unless this kind of model may have these kinds of node."""
        raise NotImplementedError

    @property
    def names(self) -> tuple[str, ...]:
        return self.structure.names

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(map(self.node, range(len(self))))

    @property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        """(parent, child) pairs."""
        return tuple((p, family.name) for family in self.structure.families for p in family.parents)

    def node(self, variable: int) -> Node:
        """The node at a position of `names`."""
        family = self.structure.families[variable]
        start, stop = self.structure.offsets[variable : variable + 2]
        stacked = self.parameters.shape[:-1]  # Not empty in the result of a vmap or a Jacobian.
        own = self.parameters[..., start:stop].reshape(stacked + family.shape)
        above = tuple(self.structure.families[p].states for p in self.structure.parents[variable])
        notes = self.structure.notes[variable] if self.structure.notes else NO_NOTES
        return assemble(family, own, above, (), notes, self.structure.home)

    @property
    def title(self) -> str:
        return self.structure.home.title

    @property
    def comment(self) -> str:
        return self.structure.home.comment

    @property
    def findings(self) -> dict[str, str]:
        """The states that a file has saved as observed, by name. No query applies them unasked."""
        pairs = zip(self.structure.families, self.structure.notes, strict=False)
        return {f.name: own.finding for f, own in pairs if own.finding and own.finding in f.states}

    def annotate(
        self,
        name: str | None = None,
        *,
        title: str | None = None,
        comment: str | None = None,
        position: tuple[float, float] | None = None,
    ) -> Self:
        """Return the model with new notes on a node, or on the model itself if `name` is None.

        Notes are for pictures and files. The new model equals this one, and shares its plans.

        Args:
            name: A node's name.
            title: A name to show. "" removes it, and None leaves it, as for the others.
            comment: Any text.
            position: The node's centre, in pixels from the left and from the top.

        Raises:
            ModelError: The name is no node's, or a note is not of its type.

        >>> tbn.example("asia").annotate("dysp", title="Breathless")["dysp"].title
        'Breathless'
        """
        given: dict[str, Any] = {"title": title, "comment": comment, "position": position}
        given = {key: value for key, value in given.items() if value is not None}
        notes, home = self._all_notes(), self.structure.home
        if name is not None:
            variable = self.structure.variable(name)
            notes[variable] = dataclasses.replace(notes[variable], **given)
        elif position is not None:
            raise ModelError("Only a node has a position. Give its name first.")
        else:
            home = dataclasses.replace(home, **given)
        return self.noted(notes, home)

    def with_notes_of(self, other: "Model") -> Self:
        """Return this model with the notes of another, wherever it has none of its own.

        Nodes are matched by name. Use it on a model that a jitted function has returned, which has
        no notes. Anything but a model raises `ModelError`.

        >>> titled = tbn.example("asia").annotate(title="Chest clinic")
        >>> jax.jit(lambda net: net)(titled).with_notes_of(titled).title
        'Chest clinic'
        """
        theirs = dict(zip(structure_of(other).names, other.structure.notes, strict=False))
        pairs = zip(self.structure.names, self._all_notes(), strict=True)
        notes = (own.over(theirs.get(name, NO_NOTES)) for name, own in pairs)
        return self.noted(notes, self.structure.home.over(other.structure.home))

    def noted(self, notes: Iterable[Notes], home: Notes) -> Self:
        """Return the same model with these notes, for each of `nodes` and for the whole."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, structure=self.structure.noted(notes, home))
        twin.__dict__.pop("_checked", None)
        return twin

    def _all_notes(self) -> list[Notes]:
        return list(self.structure.notes or [NO_NOTES] * len(self.structure.names))

    def separates(self, left: set[int], right: set[int], known: set[int]) -> bool:
        """`d_separated` for three disjoint sets of positions."""
        return nx.is_d_separator(self.structure.graph, left, right, known)

    def replace(self, *nodes: Node) -> Self:
        """A new model, in which these nodes take the place of their namesakes or are added.

        Where a node lists its states in another order than its namesake, the numbers of its
        children follow the labels. It keeps its namesake's title and other notes. Nodes that do not
        fit the others raise `ModelError`.

        >>> net = tbn.example("asia").replace(tbn.Table("smoke", ["no", "yes"], [0.8, 0.2]))
        >>> tbn.posterior(net)["lung"].round(6).tolist()
        [0.028, 0.972]
        """
        merged: list[Node] = list(self.nodes)
        free = dict(self.structure.index)
        for node in nodes:
            if not isinstance(node, Node):
                raise ModelError(f"replace() takes nodes, such as Table; got {node!r}.")
            for part in node.parts():
                notes = part.notes.over(self[part.name].notes) if part.name in free else part.notes
                noted = assemble(
                    part.family,
                    part.parameters,
                    part.parent_states,
                    part.axes,
                    notes,
                    self.structure.home,
                )
                if part.name in free:
                    merged[free.pop(part.name)] = noted
                else:
                    merged.append(noted)
        return type(self)(merged)

    def rename(
        self,
        names: Mapping[str, str] | None = None,
        *,
        states: Mapping[str, Mapping[Any, object]] | None = None,
    ) -> Self:
        """Return the model with other names or labels. Numbers and notes stay with their owners.

        Args:
            names: The new name of a node, by its old one.
            states: By a node's old name, the new label of a state by its old one.

        Raises:
            ModelError: An old name or label is unknown, or two new ones are the same.

        It works under `jit`.

        >>> net = tbn.example("asia").rename({"dysp": "breath"}, states={"dysp": {"yes": "short"}})
        >>> net["breath"].states
        ('short', 'no')
        """
        for given in (names, states):
            if not isinstance(given, Mapping | None):
                raise ModelError(f"rename() takes dicts by the old name, not {given!r}.")
            self.structure.variables(list(given or ()))
        return type(self)(
            editing.renamed(node, names or {}, (states or {}).get(node.name, {}))
            for node in self.nodes
        )

    def with_row(
        self,
        name: str,
        given: Mapping[str, object] | None = None,
        probabilities: Any = None,
        *,
        value: Any = None,
    ) -> Self:
        """Return the model with new numbers for one node, given one state of each of its parents.

        Args:
            name: The node. A gate becomes a table, as its other rows must stay.
            given: A state for each parent, by name.
            probabilities: A dict or a Series by label, in which a state that is left out has
                probability zero, or a list in the order of the states.
            value: The new number, in place of `probabilities`, for a utility or a potential.

        Raises:
            ModelError: A name or a label does not fit, or the probabilities do not sum to one.

        It works under `jit`, where the numbers may be traced.

        >>> net = tbn.example("asia").with_row("lung", {"smoke": "yes"}, {"yes": 0.2, "no": 0.8})
        >>> net["lung"].table().tolist()
        [[0.2, 0.8], [0.01, 0.99]]
        """
        return self.replace(editing.with_row(self[name], given, probabilities, value))

    def using(self, form: str | None) -> Self:
        """The same model, with `Gate.using(form)` in place of every gate that has that form."""
        gates = [node for node in self.nodes if isinstance(node, Gate)]
        able = [gate for gate in gates if form in gate.forms]
        return self.replace(*(gate.using(form) for gate in able or gates))

    def checked(self) -> Self:
        """This model with valid float64 parameters that nobody can change.

        Unflattening checks nothing, so a model that has been through `jax.tree.map` or an
        optimizer may hold anything.
        """
        if "_trusted" in self.__dict__ and isinstance(self.parameters, np.ndarray):
            return self
        if is_traced(self.parameters):
            raise ModelError(f"The model is traced by JAX. {ONLY_SOME_TRACE}")
        if np.shape(self.parameters) != self.structure.offsets[-1:]:
            raise ModelError(
                f"The model's leaf has shape {np.shape(self.parameters)}, but its nodes have "
                f"{self.structure.offsets[-1]:,} parameters in all."
            )
        known = self.__dict__.get("_checked")
        if known is None or not np.array_equal(known.parameters, self.parameters):
            copy = self.tree_unflatten(self.structure, [np.asarray(self.parameters, np.float64)])
            known = self.__dict__["_checked"] = type(self)(copy.nodes)
        return known

    @cached_property
    def digest(self) -> bytes:
        """Identifies the parameters of a `checked` model by value."""
        return hashlib.sha256(self.parameters).digest()

    @cached_property
    def sparsity(self) -> bytes:
        """For each node of a `checked` model, -4 log2 of its share of non-zeros, rounded up."""
        offsets = np.array(self.structure.offsets)
        zeros = np.diff(np.searchsorted(np.flatnonzero(self.parameters == 0), offsets))
        share = 1 - zeros / np.maximum(np.diff(offsets), 1)
        return np.ceil(-4 * np.log2(np.maximum(share, 2.0**-60))).astype(np.uint8).tobytes()

    def tree_flatten(self) -> tuple[tuple[Array], Structure]:
        # One trace serves all models of an equal structure, so what it returns may have no notes.
        traced = isinstance(self.parameters, jax.core.Tracer)
        return (self.parameters,), self.structure.bare if traced else self.structure

    @classmethod
    def tree_unflatten(cls, structure: Structure, leaves: Iterable[Array]) -> Self:
        model = object.__new__(cls)
        [parameters] = leaves
        model.__dict__.update(structure=structure, parameters=parameters)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self.structure, self.parameters)

    def __getitem__(self, name: str) -> Node:
        return self.node(self.structure.variable(name))

    def __contains__(self, name: object) -> bool:
        return name in self.structure.index

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Models are immutable. Use replace() to get a changed one.")

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, type(self))
            and self.structure == other.structure
            and np.array_equal(self.parameters, other.parameters)
        )

    def __hash__(self) -> int:
        return hash(self.structure)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {counted(len(self), 'node')}, "
            f"{counted(len(self.arcs), 'arc')} and "
            f"{counted(self.structure.offsets[-1], 'parameter')}>"
        )


def _restore(kind: type[Model], structure: Structure, parameters: Array) -> Model:
    return kind.tree_unflatten(structure, [frozen(parameters)])


def structure_of(model: Model, *kinds: type[Model]) -> Structure:
    """The structure of a public function's first argument, which may be anything."""
    if not isinstance(model, kinds or Model):
        expected = " or ".join(kind.__name__ for kind in kinds) or "model"
        article = "an" if expected[0] in "AEIOU" else "a"
        advice = model.advice if isinstance(model, Model) else _NO_MODEL
        raise ModelError(f"Expected {article} {expected}, not {type(model).__name__}. {advice}")
    return model.structure
