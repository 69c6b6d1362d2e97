"""The options for reading evidence, and the rule by which a cell becomes a code under them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Self

from tensorbn.errors import EvidenceError
from tensorbn.model.labels import GAP, Labels, NotAState

UNKNOWN = -3
"""The code, while a column is read, of a label that is no state and is to be taken as a gap."""


@dataclass(frozen=True)
class Reading:
    """How columns and cells become evidence."""

    ignore: tuple[str, ...] = ()
    """The columns to leave out."""
    unknown_is_gap: bool = False
    gaps: Collection[str] = ()
    """Folded texts that mean "not observed", unless they are a state."""
    unknown_cells: Counter[str] = field(default_factory=Counter)
    """By variable, how many labels of a table have been taken as gaps for being no state."""

    @classmethod
    def of(cls, ignore: str | Iterable[str], unknown: str, gaps: Collection[str] = ()) -> Self:
        """Check the `ignore` and `unknown` that a public function was given."""
        if unknown not in ("error", "gap"):
            raise EvidenceError(f'unknown= takes "error" or "gap", not {unknown!r}.')
        if not isinstance(ignore, Iterable):
            raise EvidenceError(f"ignore= takes a list of column names, not {ignore!r}.")
        names = (ignore,) if isinstance(ignore, str) else tuple(map(str, ignore))
        return cls(names, unknown == "gap", gaps)

    def code(self, labels: Labels, cell: object, unknown: int = GAP) -> int:
        """Return the cell's state or `GAP`, or `unknown` for another label if those are allowed."""
        try:
            return labels.code(cell, self.gaps)
        except NotAState:
            if self.unknown_is_gap:
                return unknown
            raise


STRICT = Reading()
