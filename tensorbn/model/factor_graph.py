"""Undirected models: a product of potentials over variables."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from tensorbn.arrays import Array
from tensorbn.errors import ModelError
from tensorbn.model.axes import Headed
from tensorbn.model.model import Model
from tensorbn.model.node import Family, Node, as_labels, as_states
from tensorbn.model.parameters import frozen, labelled_parameters
from tensorbn.model.structure import Structure
from tensorbn.wording import counted

_NO_PARAMETERS = frozen(np.empty(0))


class Variable(Node):
    """A variable of a factor graph. It has states, and no numbers of its own."""

    __slots__ = ()
    is_chance = False

    def __init__(self, name: str, states: Iterable[object]) -> None:
        super().__init__(Family(Variable, name, as_states(name, states), (), (0,)), _NO_PARAMETERS)

    def table(self) -> Array:
        raise ModelError(
            f'"{self.name}" is a variable of a factor graph, and has no table. '
            "The numbers are in the graph's potentials."
        )

    def check(self, parent_states: Sequence[tuple[str, ...]]) -> None:
        """A variable has no numbers to get wrong."""


class Potential(Node):
    """A factor with one axis for each variable of `scope`, which is also its `parents`.

    The values are finite and not negative. They need not sum to one, and may exceed it.
    """

    __slots__ = ()
    is_chance = False

    def __init__(self, name: str, values: Any, scope: Iterable[str] = ()) -> None:
        scope = as_labels(name, "variables", scope)
        values, axes = labelled_parameters(name, values, scope)
        if values.ndim != len(scope):
            raise ModelError(
                f'Potential "{name}": the values have shape {values.shape}, but need one axis for '
                f"each of its {len(scope)} variables."
            )
        super().__init__(Family(Potential, name, (), scope, values.shape), values, axes=axes)

    def table(self) -> Array:
        """The values. Axes: the scope in order."""
        return self.parameters

    def check(self, parent_states: Sequence[tuple[str, ...]]) -> None:
        self.check_parent_sizes(self.family.shape, parent_states)
        values = self.parameters
        if isinstance(values, np.ndarray) and not 0 <= values.min() <= values.max() < np.inf:
            wrong = values[~((values >= 0) & (values < np.inf))][0]
            raise ModelError(
                f'Potential "{self.name}" holds {wrong:.6g}, but its values must be finite and '
                "not negative."
            )

    def __repr__(self) -> str:
        return f"Potential({self.name!r}, scope={list(self.parents)})"


class FactorGraph(Model):
    """An immutable Markov network: P(x) is proportional to the product of its potentials.

    `potentials` gives the values by scope, as in `{("A", "B"): [[2, 1], [1, 2]], "A": [1, 3]}`, or
    is a list of nodes. `states` gives the labels by variable. The variables in it come first, and
    the others follow as they appear, with the labels of their values or else "0", "1", ...

    `names`, `len` and iteration cover the variables. `nodes` and the structure hold the variables
    and then the potentials.
    """

    advice = "If its potentials are a network's tables, find_gates() gives that network."

    def __init__(
        self,
        potentials: Mapping[Any, Any] | Iterable[Node],
        states: Mapping[str, Iterable[object]] | None = None,
    ) -> None:
        if not isinstance(states, Mapping | None):
            raise ModelError(f"The states must be a dict by variable, not {states!r}.")
        if isinstance(potentials, Mapping):
            potentials = [_named_after(scope, values) for scope, values in potentials.items()]
        given = list(potentials) if isinstance(potentials, Iterable) else [potentials]
        variables = [Variable(name, labels) for name, labels in (states or {}).items()]
        variables += [node for node in given if isinstance(node, Variable)]
        rest = [node for node in given if not isinstance(node, Variable)]
        known = {variable.name for variable in variables}
        for node in rest:
            if not isinstance(node, Potential):
                raise ModelError(f"A FactorGraph is made of potentials, and {node!r} is not one.")
            for at, name in enumerate(node.parents):
                if name not in known:
                    known.add(name)
                    variables.append(Variable(name, _states_along(node, at)))
        if not variables:
            raise ModelError("A FactorGraph needs at least one variable.")
        super().__init__([*variables, *rest])

    def _check(self, structure: Structure) -> None:
        """The constructor has put every node in its place."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(family.name for family in self.structure.families if family.kind is Variable)

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(map(self.node, range(len(self.structure.names))))

    @property
    def potentials(self) -> tuple[Node, ...]:
        return tuple(map(self.node, range(len(self), len(self.structure.names))))

    def separates(self, left: set[int], right: set[int], known: set[int]) -> bool:
        rest = nx.restricted_view(self.structure.graph, known, ())
        parts = nx.weakly_connected_components(rest)
        return not any(part & left and part & right for part in parts)

    def __contains__(self, name: object) -> bool:
        return name in self.structure.observable_index

    def __repr__(self) -> str:
        return (
            f"<FactorGraph of {counted(len(self), 'variable')}, "
            f"{counted(len(self.structure.names) - len(self), 'potential')} and "
            f"{counted(self.structure.offsets[-1], 'parameter')}>"
        )


def _states_along(potential: Potential, at: int) -> Iterable[object]:
    """Return the labels that came with an axis, or else its positions."""
    if potential.axes and isinstance(axis := potential.axes[at], Headed):
        return axis.labels
    return (
        potential.parent_states[at]
        if potential.parent_states
        else range(potential.family.shape[at])
    )


def _named_after(scope: Any, values: Any) -> Potential:
    names = as_labels(str(scope), "variables", scope if isinstance(scope, tuple) else [scope])
    return Potential(f"f({', '.join(names)})", values, names)
