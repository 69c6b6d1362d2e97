"""A node given by its conditional probability table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorbn.arrays import Array
from tensorbn.errors import ModelError
from tensorbn.model.node import (
    Family,
    Node,
    as_labels,
    as_states,
    draw_states,
    first_bad_row,
)
from tensorbn.model.parameters import labelled_parameters

_SMALL = 2**10
"""Entries up to which NumPy's cost for a call outweighs a copy."""


class Table(Node):
    """A chance node given by its conditional probability table, P(name | parents).

    Args:
        name: Any non-empty text.
        states: Distinct labels, which are stored as text, or `Intervals`.
        probabilities: An array with an axis for each parent, in order, and a last one for `states`.
            A pandas Series or DataFrame is placed by its labels. The numbers may be traced.
        parents: The names of the parents.

    Raises:
        ModelError: The shape or the labels do not fit, or a row is no distribution. Rows may miss
            one by rounding; every query divides them by their sums. The rows of a table with
            parents are checked when it joins a `Network`, which knows the parents' states.

    >>> tbn.Table("smoke", ["yes", "no"], pd.Series({"no": 0.8, "yes": 0.2})).table().tolist()
    [0.2, 0.8]
    """

    __slots__ = ()

    def __init__(
        self, name: str, states: Iterable[object], probabilities: Any, parents: Iterable[str] = ()
    ) -> None:
        labels, parents = as_states(name, states), as_labels(name, "parents", parents)
        values, axes = labelled_parameters(name, probabilities, parents, labels)
        if values.ndim != len(parents) + 1 or values.shape[-1] != len(labels):
            wanted = ", ".join([*(f"states of {parent}" for parent in parents), str(len(labels))])
            raise ModelError(
                f'Node "{name}": the table has shape {values.shape}, but needs ({wanted}): '
                "an axis per parent, then one for its own states."
            )
        super().__init__(Family(Table, name, labels, parents, values.shape), values, axes=axes)
        if not parents:
            self.check(())

    def table(self) -> Array:
        return self.parameters

    def draw(self, parents: Sequence[np.ndarray], n: int, random: np.random.Generator) -> Array:
        which: Array = np.intp(0)
        for codes, states in zip(parents, self.family.shape, strict=False):
            which = which * states + codes
        return draw_states(self.parameters, which, n, random)

    @classmethod
    def check_all(cls, nodes: Sequence[Node], states: Mapping[str, tuple[str, ...]]) -> None:
        """Small tables of one width are checked as one array, and singly only to name a fault."""
        singly, by_width = [], defaultdict(list)
        for node in nodes:
            values, family = node.parameters, node.family
            fits = list(family.shape[:-1]) == [len(states[parent]) for parent in family.parents]
            if fits and isinstance(values, np.ndarray) and values.size <= _SMALL:
                by_width[family.shape[-1]].append(node)
            else:
                singly.append(node)
        for width, alike in by_width.items():
            rows = np.concatenate([node.parameters for node in alike], None).reshape(-1, width)
            if first_bad_row(rows):
                singly = list(nodes)
        super().check_all(singly, states)

    def check(self, parent_states: Sequence[tuple[str, ...]]) -> None:
        self.check_parent_sizes(self.family.shape[:-1], parent_states)
        if isinstance(self.parameters, np.ndarray) and (bad := first_bad_row(self.parameters)):
            at, fault = bad
            given = ", ".join(
                f"{parent}={states[i]}"
                for parent, states, i in zip(self.parents, parent_states, at, strict=True)
            )
            raise ModelError(f'Node "{self.name}"{given and " given "}{given}: {fault}.')
