"""What every learner of structure returns."""

from dataclasses import dataclass

import pandas as pd

from tensorbn.model.intervals import Intervals
from tensorbn.model.network import Network
from tensorbn.notebook import Drawable
from tensorbn.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class LearnedGraph(Drawable):
    """A network, and what is known of the directions of its arcs. An arc is (parent, child)."""

    network: Network
    directed: tuple[tuple[str, str], ...]
    """The arcs whose direction the data or the constraints decide."""
    undecided: tuple[tuple[str, str], ...]
    """The other arcs, as `network` directs them. Their reverse could fit the rows as well."""
    given: tuple[tuple[str, str], ...]
    """Those of `directed` whose reverse the constraints rule out."""

    @property
    def bins(self) -> dict[str, Intervals]:
        """The intervals of each variable that is a measurement."""
        families = self.network.structure.families
        return {own.name: own.states for own in families if isinstance(own.states, Intervals)}

    @property
    def colliders(self) -> dict[str, tuple[str, ...]]:
        """The variables that several of `directed` point to, each with those parents."""
        parents: dict[str, tuple[str, ...]] = {}
        for parent, child in self.directed:
            parents[child] = (*parents.get(child, ()), parent)
        return {child: own for child, own in parents.items() if len(own) > 1}

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each arc, strongest first: `parent`, `child`, `bits` and `direction`."""
        rows = [(*arc, self._bits(arc), known) for arc, known in self._directions().items()]
        frame = pd.DataFrame(rows, columns=["parent", "child", "bits", "direction"])
        return frame.sort_values("bits", ascending=False, kind="stable", ignore_index=True)

    def _bits(self, arc: tuple[str, str]) -> float:
        raise NotImplementedError

    def _directions(self) -> dict[tuple[str, str], str]:
        return (
            dict.fromkeys(self.directed, "directed")
            | dict.fromkeys(self.undecided, "undecided")
            | dict.fromkeys(self.given, "given")
        )

    def __repr__(self) -> str:
        binned = f" ({len(self.bins):,} in bins)" if self.bins else ""
        return (
            f"<{type(self).__name__} of {counted(len(self.network), 'variable')}{binned}, with "
            f"{len(self.directed):,} directed and {len(self.undecided):,} undecided arcs>"
        )
