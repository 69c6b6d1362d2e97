"""The Bayesian network."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from tensorbn.errors import ModelError
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.model import Model
from tensorbn.model.structure import Structure


class Network(Model):
    """An immutable Bayesian network, from tables and gates in any order."""

    @classmethod
    def from_data(
        cls,
        rows: Any,
        arcs: Iterable[tuple[str, str]] = (),
        hidden: Mapping[str, int | Sequence[object]] | None = None,
        seed: int | None = 0,
    ) -> Self:
        """A network to start fitting from: a node for each column, with a random table.

        `rows` is a pandas, Polars or Arrow table or a list of dicts, and gives the states. `arcs`
        are (parent, child) pairs. `hidden` adds variables that have no column, each with its
        states or their number.
        """
        from tensorbn.evidence.from_data import starting_tables  # pandas is slow to import.

        return cls(starting_tables(rows, arcs, hidden, seed))

    def _check(self, structure: Structure) -> None:
        for family in structure.families:
            if not family.kind.is_chance:
                home = (
                    "an InfluenceDiagram" if family.kind in (Decision, Utility) else "a FactorGraph"
                )
                raise ModelError(
                    f'Node "{family.name}" is a {family.kind.__name__}, which belongs in {home}, '
                    "not in a Network."
                )
