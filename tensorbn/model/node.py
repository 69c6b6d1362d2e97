"""What all nodes share: a static family and one array of parameters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import jax
import numpy as np

from tensorbn.arrays import Array, is_traced
from tensorbn.errors import ModelError
from tensorbn.model.axes import Axis, Inherited
from tensorbn.model.intervals import Intervals, edges_of, recognized
from tensorbn.model.notes import NO_NOTES, Notes
from tensorbn.model.parameters import frozen
from tensorbn.model.printing import table_text
from tensorbn.notebook import Drawable

ROW_SUM_TOLERANCE = 5e-3
"""How far a distribution may miss one: enough for ten entries rounded to three decimals."""

_NO_LISTS = (str, set, frozenset)
_MOST_IN_REPR = 32


class Family(NamedTuple):
    """All of a node but its numbers. Compares by value."""

    kind: type["Node"]
    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    shape: tuple[int, ...]
    """The shape of the node's parameters."""
    options: Any = None
    """Anything hashable that this kind of node needs besides."""


class Node(Drawable):
    """An immutable pytree whose one leaf is `parameters`."""

    __slots__ = ("axes", "family", "home", "notes", "parameters", "parent_states")
    family: Family
    parameters: Array
    parent_states: Sequence[tuple[str, ...]]
    """Each parent's labels if the node was taken from a model, and otherwise empty."""
    axes: tuple[Axis, ...]
    """What labels said of each parent's axis, until the node joins a model. It may be empty."""
    notes: Notes
    home: Notes
    """The notes of the model that the node was taken from, which a model made of it takes over."""
    is_chance = True

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(
            cls,
            lambda node: ((node.parameters,), (node.family, node.axes)),
            lambda static, leaves: assemble(static[0], *leaves, axes=static[1]),
        )

    def __init__(
        self,
        family: Family,
        parameters: Array,
        parent_states: Sequence = (),
        axes: Sequence[Axis] = (),
    ) -> None:
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "parameters", parameters)
        object.__setattr__(self, "parent_states", parent_states)
        object.__setattr__(self, "axes", tuple(axes) if any(axes) else ())
        object.__setattr__(self, "notes", NO_NOTES)
        object.__setattr__(self, "home", NO_NOTES)

    @property
    def name(self) -> str:
        return self.family.name

    @property
    def states(self) -> tuple[str, ...]:
        return self.family.states

    @property
    def parents(self) -> tuple[str, ...]:
        return self.family.parents

    @property
    def title(self) -> str:
        """The name to show, or "" if there is none but `name`."""
        return self.notes.title

    @property
    def comment(self) -> str:
        return self.notes.comment

    @property
    def position(self) -> tuple[float, float] | None:
        """The node's centre in a picture, in pixels from the left and from the top."""
        return self.notes.position

    def noted(self, notes: Notes, home: Notes) -> "Node":
        """Return this node with other notes, of its own and of its model."""
        if notes is self.notes and home is self.home:
            return self
        return assemble(self.family, self.parameters, self.parent_states, self.axes, notes, home)

    def parts(self) -> tuple["Node", ...]:
        """Return the nodes that a model holds for this one: itself, after any that it brings."""
        return (self,)

    @classmethod
    def quiet_state(cls, family: Family) -> int | None:
        """A state whose probability is a product of one factor for each parent, if any."""
        return None

    def table(self) -> Array:
        """P(node | parents) as a dense array. Axes: the parents in order, then the node."""
        raise NotImplementedError

    def placed(self, states: Mapping[str, tuple[str, ...]]) -> "Node":
        """Return this node with its numbers in the order of its parents' `states`, by name.

        An axis of which nothing is known goes by position. Labels that do not fit raise
        `ModelError`.
        """
        if not (self.axes or self.parent_states):
            return self
        above = tuple(states[parent] for parent in self.parents)
        if above == self.parent_states:
            return self
        axes = self.axes or map(Inherited, self.parent_states)
        orders = [
            axis.order(self.name, parent, own) if axis else None
            for axis, parent, own in zip(axes, self.parents, above, strict=True)
        ]
        family, parameters = self._reordered(orders)
        return assemble(family._replace(shape=parameters.shape), frozen(parameters), above)

    def _reordered(self, orders: Sequence[list[int] | None]) -> tuple[Family, Array]:
        """Return the family and the parameters, with these positions taken for each parent."""
        parameters = self.parameters
        for axis, order in enumerate(orders):
            if order and parameters.size:  # A decision has parents, but no numbers.
                parameters = parameters.take(np.array(order), axis)
        return self.family, parameters

    def check(self, parent_states: Sequence[tuple[str, ...]]) -> None:
        """Raise `ModelError` unless the parameters are valid for parents with these states."""
        raise NotImplementedError

    @classmethod
    def check_all(cls, nodes: Sequence["Node"], states: Mapping[str, tuple[str, ...]]) -> None:
        """`check` for many nodes of this kind, given every variable's states."""
        for node in nodes:
            node.check([states[parent] for parent in node.parents])

    def draw(self, parents: Sequence[np.ndarray], n: int, random: np.random.Generator) -> Array:
        """A random state for each of `n` cases, given the parents' codes."""
        raise NotImplementedError

    def check_parent_sizes(
        self, sizes: Sequence[int], parent_states: Sequence[tuple[str, ...]]
    ) -> None:
        for parent, states, size in zip(self.parents, parent_states, sizes, strict=True):
            if size != len(states):
                raise ModelError(
                    f'Node "{self.name}" has values for {size} states of its parent "{parent}", '
                    f'but "{parent}" has {len(states)} states.'
                )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Nodes are immutable. Make a new one and use Network.replace.")

    def __reduce__(self) -> tuple[Any, ...]:
        labels = self.parent_states, self.axes, self.notes, self.home
        return _restore, (self.family, self.parameters, *labels)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Node)
            and self.family == other.family
            and edges_of(self.states) == edges_of(other.states)
            and (self.axes == other.axes or not (self.axes and other.axes))
            and np.array_equal(self.parameters, other.parameters)
        )

    def __hash__(self) -> int:
        return hash(self.family)

    def __repr__(self) -> str:
        parents = f", parents={list(self.parents)}" if self.parents else ""
        states = self.states if isinstance(self.states, Intervals) else list(self.states)
        return f"{type(self).__name__}({self.name!r}, {states}{self._few_numbers()}{parents})"

    def __str__(self) -> str:
        """The node and its numbers, with a line for each state of its parents."""
        if not self._has_numbers():
            return repr(self)
        keys, labels, rows = self._printed_rows()
        given = f" given {', '.join(self.parents)}" if self.parents else ""
        title = f" ({self.title.encode(errors='replace').decode()})" if self.title else ""
        table = table_text(keys, labels, self.states or ["value"], np.asarray(rows))
        return f"{type(self).__name__} {self.name}{title}{given}\n{table}"

    def _has_numbers(self) -> bool:
        values = self.parameters
        concrete = isinstance(values, np.ndarray | jax.Array) and not is_traced(values)
        return concrete and values.shape == self.family.shape and values.size > 0

    def _few_numbers(self) -> str:
        """The values as an argument of the constructor, if they are few."""
        few = self._has_numbers() and self.parameters.size <= _MOST_IN_REPR
        return f", {self.parameters.tolist()}" if few else ""

    def _printed_rows(self) -> tuple[Sequence[str], Iterable[Sequence[str]], Array]:
        """Return the headings of the labels, each row's labels, and the rows."""
        labels = product(*self.parent_labels(self.family.shape))
        return self.parents, labels, self.parameters.reshape(-1, len(self.states) or 1)

    def parent_labels(self, sizes: Sequence[int]) -> Sequence[tuple[str, ...]]:
        """Return each parent's states if the node is from a model, and else "#0", "#1", ..."""
        own = sizes[: len(self.parents)]
        return self.parent_states or [tuple(f"#{i}" for i in range(size)) for size in own]


def assemble(
    family: Family,
    parameters: Array,
    parent_states: Sequence = (),
    axes: Sequence[Axis] = (),
    notes: Notes = NO_NOTES,
    home: Notes = NO_NOTES,
) -> Node:
    """Return a node made of these parts, with nothing copied or checked."""
    node = object.__new__(family.kind)
    Node.__init__(node, family, parameters, parent_states, axes)
    if notes is not NO_NOTES or home is not NO_NOTES:
        object.__setattr__(node, "notes", notes)
        object.__setattr__(node, "home", home)
    return node


def _restore(family: Family, parameters: Array, *labels: Any) -> Node:
    return assemble(family, frozen(parameters), *labels)


def as_labels(name: str, what: str, labels: Iterable[object]) -> tuple[str, ...]:
    """A node's states or parents as distinct texts."""
    if not isinstance(name, str) or not name:
        raise ModelError(f"A node's name must be a non-empty text, not {name!r}.")
    if isinstance(labels, _NO_LISTS) or not hasattr(labels, "__iter__"):
        raise ModelError(f'Node "{name}": the {what} must be a list, in order, not {labels!r}.')
    texts = tuple(map(str, labels))
    if len(set(texts)) < len(texts):
        [(twice, _)] = Counter(texts).most_common(1)
        raise ModelError(f'Node "{name}": "{twice}" is listed twice among its {what}.')
    return texts


def as_states(name: str, states: Iterable[object]) -> tuple[str, ...]:
    texts = as_labels(name, "states", states)
    if not texts:
        raise ModelError(f'Node "{name}" needs at least one state.')
    if not all(map(str.strip, texts)):
        raise ModelError(f'Node "{name}" has a blank state, which would read as "not observed".')
    return states if isinstance(states, Intervals) else recognized(texts)


def first_bad_row(rows: np.ndarray) -> tuple[tuple[int, ...], str] | None:
    """The position of the first last-axis row that is no distribution, and what is wrong."""
    with np.errstate(invalid="ignore", over="ignore"):
        good = np.abs(np.einsum("...i->...", rows) - 1) <= ROW_SUM_TOLERANCE
    if good.all() and rows.min() >= 0:
        return None
    at = tuple(np.argwhere(~(good & (rows >= 0).all(-1)))[0].tolist())
    row = rows[at]
    if not np.isfinite(row).all():
        fault = "are not all finite"
    elif row.min() < 0:
        fault = "include a negative number"
    else:
        fault = f"sum to {sum(row.tolist()):.6g}, not 1"
    shown = ", ".join(f"{p:.6g}" for p in row[:8]) + (", ..." if len(row) > 8 else "")
    return at, f"the probabilities ({shown}) {fault}"


def draw_states(rows: np.ndarray, which: Array, n: int, random: np.random.Generator) -> np.ndarray:
    """For each of `n` cases, a state from its own one of the rows. A zero is never drawn."""
    states = rows.shape[-1]
    bounds = rows.reshape(-1, states).cumsum(1)
    bounds = (bounds / np.where(bounds[:, -1:] > 0, bounds[:, -1:], 1)).ravel()
    chance, start = random.random(n), np.asarray(which, np.intp) * states
    # A binary search in every row at once, for the number of bounds that are at most `chance`.
    found = np.zeros(n, np.intp)
    for bit in reversed(range((states - 1).bit_length())):
        probe = np.minimum(found + (1 << bit), states)
        found += (bounds[start + probe - 1] <= chance) * (probe - found)
    return found
