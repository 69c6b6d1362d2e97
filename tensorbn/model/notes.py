"""What is said of a node or a model for people and for files. No result depends on it."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tensorbn.errors import ModelError

INTERVENED = "do"
"""The badge of a node that is set from outside."""
COUNTER = "count"
"""The badge of a node that only counts the inputs of a vote."""


@dataclass(frozen=True)
class Notes:
    """The notes of one node, or of a model as a whole. They are in no cache key or comparison."""

    title: str = ""
    comment: str = ""
    position: tuple[float, float] | None = None
    """The node's centre on a canvas, in pixels. The second number runs down."""
    submodel: str = ""
    """The canvas that `position` is on, unless it is the main one."""
    state_titles: Mapping[str, str] = field(default_factory=dict)
    finding: str | None = None
    """The state that a file has saved as observed."""
    extras: Mapping[str, Mapping[str, Mapping[str, str]]] = field(default_factory=dict)
    """By format and then by topic, the texts that only that format understands."""
    badge: str = ""
    """How the numbers were made, for pictures: "do", or "2/3" for a vote."""
    is_guess: bool = False
    """Whether the numbers were drawn at random, only for a fit to start from."""

    def __post_init__(self) -> None:
        for name in ("title", "comment", "submodel", "badge"):
            if not isinstance(text := getattr(self, name), str):
                raise ModelError(f"A {name} is a text, not {text!r}.")
        if self.position is not None:
            object.__setattr__(self, "position", _checked_position(self.position))

    def for_new_numbers(self) -> Self:
        """Return these notes without what they say of how the numbers were made."""
        return replace(self, badge="", is_guess=False) if self.badge or self.is_guess else self

    def over(self, older: "Notes") -> "Notes":
        """Return the notes of a node that replaces another: its own, and the other's for gaps."""
        if self is NO_NOTES:
            return older.for_new_numbers()
        own = {name: value for name, value in vars(self).items() if value}
        return replace(older.for_new_numbers(), **own)


NO_NOTES = Notes()


def _checked_position(position: Any) -> tuple[float, float]:
    pair = tuple(position) if hasattr(position, "__iter__") else ()
    if len(pair) != 2 or not all(isinstance(x, numbers.Real) and math.isfinite(x) for x in pair):
        raise ModelError(f"A position is two finite numbers, x and y, not {position!r}.")
    return float(pair[0]), float(pair[1])
