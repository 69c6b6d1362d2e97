"""The Bayesian network."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from tensorbn.errors import ModelError
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.directed_model import DirectedModel
from tensorbn.model.structure import Structure


class Network(DirectedModel):
    """An immutable Bayesian network, from tables and gates in any order."""

    @classmethod
    def from_data(
        cls,
        rows: Any,
        arcs: Iterable[tuple[str, str]] = (),
        hidden: Mapping[str, int | Sequence[object]] | None = None,
        seed: int | None = 0,
        bins: Any = None,
    ) -> Self:
        """Make a network to start fitting from, with a node for each column.

        Args:
            rows: A pandas, Polars or Arrow table, or a list of dicts. It gives the states.
            arcs: (parent, child) pairs.
            hidden: Variables that have no column, each with its states or their number.
            seed: For the tables of their children, which are random. All others are uniform.
            bins: How to bin columns of measurements, as in `learn_network`.

        Raises:
            EvidenceError: A column has no states, or too many.
            ModelError: An arc names no variable, or the arcs form a cycle.

        >>> rows = pd.DataFrame({"A": ["x", "y"], "B": [1, 2]})
        >>> tbn.Network.from_data(rows, [("A", "B")])["B"]
        Table('B', ['1', '2'], [[0.5, 0.5], [0.5, 0.5]], parents=['A'])
        """
        from tensorbn.evidence.from_data import starting_tables  # pandas is slow to import.

        return cls(starting_tables(rows, arcs, hidden, seed, bins))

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
