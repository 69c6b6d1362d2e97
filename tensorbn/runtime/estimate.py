"""The time and the memory of a whole program, and how its rows are divided to fit them."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tensorbn import costs
from tensorbn.backends.picks import picking_price
from tensorbn.backends.stage import Price
from tensorbn.program.program import ROW, entries
from tensorbn.program.stages import Loop, Segment, Stage, Stages

_MOST_COUNT = 2.0**900
"""Counts of slices are cut off here, so that their prices stay finite."""


class Division(NamedTuple):
    lanes: int
    """In each call."""
    threads: int
    seconds: float


def divide(price: Price, count: float, memory: float, threads: int, multiple: int = 1) -> Division:
    """Divide so many lanes into equal calls, equally many for each thread, that fit in memory.

    Args:
        multiple: The lanes that are computed together, so that fewer take no less time.
    """
    least = price.call_bytes + multiple * price.lane_bytes + 1
    room, groups = max(memory - price.held_bytes, least), math.ceil(count / multiple)
    worthwhile = 1 + count * price.lane / costs.THREAD_SECONDS
    threads = int(max(1, min(threads, groups, worthwhile, room / least)))
    fitting = (room / threads - price.call_bytes) / (multiple * price.lane_bytes + 1e-9)
    most = max(1, int(min(price.lanes / multiple, fitting)))
    calls = threads * math.ceil(groups / (most * threads))
    seconds = calls * price.call + groups * multiple * price.lane / threads
    return Division(multiple * max(1, math.ceil(groups / max(calls, 1))), threads, seconds)


class Estimate(NamedTuple):
    """The price of each level of a program."""

    once: Price
    row: Price
    slice: Price
    slices: float
    """For each row. Zero without a cutset."""
    multiple: int = 1
    """As for `divide`, on the innermost level."""

    @property
    def build(self) -> float:
        return self.once.build + self.row.build + self.slice.build

    @property
    def least_bytes(self) -> float:
        """What it needs with a single thread, on the fewest lanes."""
        prices = self.once, self.row, self.slice
        fixed = sum(price.held_bytes + price.call_bytes + price.lane_bytes for price in prices)
        return fixed + (self.multiple - 1) * (self.slice if self.slices else self.row).lane_bytes

    def room(self, memory: float) -> float:
        """Return the memory that is left for the innermost level."""
        room = memory - self.once.lane_bytes - self.once.held_bytes
        return room - self.row.held_bytes - self.row.lane_bytes if self.slices else room

    def seconds(self, rows: float, memory: float, threads: int) -> float:
        """Return the time for so many rows, without the shared steps."""
        if not self.slices:
            return divide(self.row, rows, self.room(memory), threads, self.multiple).seconds
        lanes = min(rows * self.slices, _MOST_COUNT)
        inner = divide(self.slice, lanes, self.room(memory), threads, self.multiple)
        return inner.seconds + self.row.call + rows * self.row.lane


def estimate_of(
    stages: Stages, price_of: Callable[[Segment], Price], weight: float = 1
) -> Estimate:
    """Add up the prices of a program's stages.

    Args:
        weight: The size of a number, in floats.
    """
    program = stages.program

    def priced(some: Iterable[Stage]) -> tuple[Price, Price]:
        own, inner = Price(), Price()
        for stage in some:
            if isinstance(stage, Loop):
                inner = inner.then(Price.then(*priced(stage.stages)))
            elif isinstance(stage, Segment):
                own = own.then(price_of(stage))
            else:
                picked = sum(entries(program.sizes, factor.scope) for factor in stage.factors)
                own = own.then(picking_price(picked))
        return own, inner

    once = Price.then(*priced(filter(None, [stages.before, stages.after])))
    row, inner = priced(stages.rows)
    ports = [*program.arguments.values(), *program.results.values()]
    width = min(sum(port.size for port in ports if port.level == ROW), _MOST_COUNT)
    reading = Price(0, 8 * costs.EINSUM_STEP_SECONDS, costs.ANSWER_SECONDS * (width + 4))
    row = row.then(reading._replace(lane_bytes=16 * weight * width))
    slices = min(math.prod(size for own in program.slices for size in own.sizes), _MOST_COUNT)
    if program.slices:  # Each slice has a copy of what its row passes in.
        inner = inner.then(reading._replace(lane_bytes=16 * weight * width))
    return Estimate(once, row, inner, slices * bool(program.slices))
