"""What every backend makes of a segment, and how it says what that will cost."""

from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from tensorbn.arrays import Array

Ports: TypeAlias = dict[str, Array]
"""Arrays of numbers by port. Axes: entries, lanes. The codes are always among a lane's ports."""


class Price(NamedTuple):
    """Time in seconds on one core, and memory in bytes."""

    build: float = 0.0
    """What remains to be done once, such as compiling."""
    call: float = 0.0
    lane: float = 0.0
    """A call takes `call`, and this much for each of its lanes."""
    held_bytes: float = 0.0
    lane_bytes: float = 0.0
    lanes: int = 2**20
    """The most lanes that a call should have, to stay in the cache."""
    call_bytes: float = 0.0
    """A call takes this much, and `lane_bytes` for each lane. `held_bytes` stay between calls."""

    def then(self, other: "Price") -> "Price":
        """Return the price of this stage followed by another."""
        sums = Price._make(a + b for a, b in zip(self, other, strict=True))
        return sums._replace(lanes=min(self.lanes, other.lanes))


class Stage(Protocol):
    """A pure function from ports to ports."""

    @property
    def price(self) -> Price: ...

    def prepare(self, shared: Ports) -> Any:
        """Return a pytree of all the arrays that the lanes share, laid out for this stage."""

    def __call__(self, constants: Any, ports: Ports, /) -> Ports:
        """Return the ports that it writes."""


def indicator(codes: Array, states: Array, dtype: Any = np.float64) -> Array:
    """Return one where a code is the state or a gap, and zero elsewhere."""
    return ((codes == states) | (codes < 0)).astype(dtype)
