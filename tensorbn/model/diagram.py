"""Influence diagrams: networks with decisions and utilities."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorbn.arrays import Array
from tensorbn.errors import ModelError
from tensorbn.model.directed_model import DirectedModel
from tensorbn.model.node import Family, Node, as_labels, as_states
from tensorbn.model.parameters import as_parameters, labelled_parameters
from tensorbn.model.structure import Structure


class Decision(Node):
    """A choice among `states`, made when `parents` are known."""

    __slots__ = ()
    is_chance = False

    def __init__(self, name: str, states: Iterable[object], parents: Iterable[str] = ()) -> None:
        labels, parents = as_states(name, states), as_labels(name, "parents", parents)
        super().__init__(Family(Decision, name, labels, parents, (0,)), as_parameters(name, []))

    def table(self) -> Array:
        raise ModelError(f'"{self.name}" is a decision, and has no table. solve() gives it one.')

    def check(self, parent_states: Sequence[tuple[str, ...]]) -> None:
        """A decision has no numbers to get wrong."""


class Utility(Node):
    """A payoff, with one axis for each parent. A diagram's utilities add up."""

    __slots__ = ()
    is_chance = False

    def __init__(self, name: str, values: Any, parents: Iterable[str] = ()) -> None:
        parents = as_labels(name, "parents", parents)
        values, axes = labelled_parameters(name, values, parents)
        if values.ndim != len(parents):
            raise ModelError(
                f'Utility "{name}": the values have shape {values.shape}, but need one axis for '
                f"each of its {len(parents)} parents."
            )
        super().__init__(Family(Utility, name, (), parents, values.shape), values, axes=axes)

    def table(self) -> Array:
        """The values. Axes: the parents in order."""
        return self.parameters

    def check(self, parent_states: Sequence[tuple[str, ...]]) -> None:
        self.check_parent_sizes(self.family.shape, parent_states)
        if isinstance(self.parameters, np.ndarray) and not np.isfinite(self.parameters).all():
            raise ModelError(f'Utility "{self.name}": the values are not all finite.')

    def __repr__(self) -> str:
        return f"Utility({self.name!r}{self._few_numbers()}, parents={list(self.parents)})"


class InfluenceDiagram(DirectedModel):
    """An immutable influence diagram, from chance nodes, decisions and utilities in any order."""

    def _check(self, structure: Structure) -> None:
        for family in structure.families:
            if not (family.kind.is_chance or family.kind in (Decision, Utility)):
                raise ModelError(
                    f'Node "{family.name}" is a {family.kind.__name__}, which belongs in a '
                    "FactorGraph, not in an InfluenceDiagram."
                )
        if all(family.kind is Utility for family in structure.families):
            raise ModelError("An influence diagram needs a chance node or a decision.")
        for family, parents in zip(structure.families, structure.parents, strict=True):
            for parent in parents:
                if structure.families[parent].kind is Utility:
                    raise ModelError(
                        f'Node "{family.name}" has the utility "{structure.names[parent]}" as a '
                        "parent. Utilities have no children: they add up."
                    )

    @property
    def decisions(self) -> tuple[str, ...]:
        return tuple(family.name for family in self.structure.families if family.kind is Decision)

    @property
    def utilities(self) -> tuple[str, ...]:
        return tuple(family.name for family in self.structure.families if family.kind is Utility)
