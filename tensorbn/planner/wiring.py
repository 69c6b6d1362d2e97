"""A factor graph as junctions of three wires each, and the order in which they send messages.

Every variable, table and gate becomes a balanced tree of junctions. That adds no loop and changes
no fixed point of belief propagation, but messages then share their partial products, so a node
costs time linear in its neighbours without anything being divided out.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

OUTSIDE = -1
"""The far end of a wire that has only one junction."""


@dataclass(frozen=True, eq=False)
class Relation:
    """The combinations of three wires' states that a junction allows. Axes: wires, combinations.

    The message to one wire sums, over these, the products of the messages from the other two.
    """

    terms: np.ndarray


class Junction(NamedTuple):
    relation: Relation
    wires: tuple[int, int, int]


class Message(NamedTuple):
    wire: int
    receiver: int


class Given(NamedTuple):
    """A message from outside: consecutive constants, or consecutive weights of a row's evidence."""

    start: int
    constant: bool


class Wiring:
    """Under construction, a part at a time. A wire is a position in `sizes`."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self.ends: list[list[int]] = []
        self.junctions: list[Junction] = []
        self.given: dict[int, Given | None] = {}
        """None stands for the number one."""
        self._equality, self._pairs = cache(_equality), cache(_pairs)
        self._operation = cache(_operation)

    def wire(self, size: int) -> int:
        self.sizes.append(size)
        self.ends.append([])
        return len(self.sizes) - 1

    def table(self, shape: Sequence[int], start: int, non_zero: np.ndarray) -> list[int]:
        """A wire for each axis of the table whose entries are the constants from `start` on."""
        wires = list(map(self.wire, shape))
        cut = min(range(len(shape)), key=lambda i: math.prod(shape[:i]) + math.prod(shape[i:]))
        left, right = (self._tree(half, self._pair) for half in (wires[:cut], wires[cut:]))
        relation = self._pairs(self.sizes[left], self.sizes[right])
        if not non_zero.all():
            relation = Relation(relation.terms[:, non_zero])
        entries = self.wire(len(non_zero))
        self.given[entries] = Given(start, True)
        self._tie(relation, entries, left, right)
        return wires

    def gate(self, contributions: Sequence[int], operator: np.ndarray) -> int:
        """The wire of the state into which an associative operator combines some wires' states."""
        relation = self._operation(tuple(map(tuple, operator.tolist())))
        return self._tree(contributions, lambda a, b: self._join(relation, len(operator), a, b))

    def variable(self, size: int, wires: Sequence[int], evidence: Given | None) -> int:
        """Make the wires agree. Gives one of them, whose two messages multiply to the belief."""
        if not wires:
            wires = [self.wire(size)]
            free = Relation(np.outer([0, 0, 1], np.arange(size)))
            self._tie(free, self._unit(), self._unit(), wires[0])
        top = self._tree(wires, lambda a, b: self._join(self._equality(size), size, a, b))
        self.given[top] = evidence
        return wires[0]

    def messages(self, wire: int) -> tuple[Message, Message]:
        """The one to the wire's first junction, and the one from it."""
        first, second, *_ = *self.ends[wire], OUTSIDE
        return Message(wire, first), Message(wire, second)

    def far_end(self, wire: int, end: int) -> int:
        inward, outward = self.messages(wire)
        return inward.receiver if end == outward.receiver else outward.receiver

    def _tie(self, relation: Relation, first: int, second: int, third: int) -> None:
        for wire in first, second, third:
            self.ends[wire].append(len(self.junctions))
        self.junctions.append(Junction(relation, (first, second, third)))

    def _join(self, relation: Relation, size: int, left: int, right: int) -> int:
        self._tie(relation, joined := self.wire(size), left, right)
        return joined

    def _pair(self, left: int, right: int) -> int:
        sizes = self.sizes[left], self.sizes[right]
        return self._join(self._pairs(*sizes), math.prod(sizes), left, right)

    def _unit(self) -> int:
        self.given[wire := self.wire(1)] = None
        return wire

    def _tree(self, wires: Sequence[int], join: Callable[[int, int], int]) -> int:
        if len(wires) < 2:
            return wires[0] if wires else self._unit()
        half = len(wires) // 2
        return join(self._tree(wires[:half], join), self._tree(wires[half:], join))


def _equality(size: int) -> Relation:
    return Relation(np.tile(np.arange(size), (3, 1)))


def _pairs(left: int, right: int) -> Relation:
    both = np.arange(left * right)
    return Relation(np.array([both, *np.divmod(both, right)]))


def _operation(operator: tuple[tuple[int, ...], ...]) -> Relation:
    return Relation(np.array([np.ravel(operator), *_pairs(len(operator), len(operator)).terms[1:]]))


class Schedule(NamedTuple):
    """One iteration, which sends every message between two junctions once."""

    sent: list[Message]
    carried: list[Message]
    """Those that are read before they are sent, and so come from the iteration before. Only a
    junction that closes a loop reads such messages."""


def schedule(wiring: Wiring) -> Schedule:
    """Towards the roots of a breadth-first search and back, which is exact where it has no loop."""
    rank: dict[int, int] = {}
    inward, outward, carried = [], [], []
    for junction in _breadth_first(wiring):
        rank[junction] = len(rank)
        ends = [(wire, wiring.far_end(wire, junction)) for wire in wiring.junctions[junction].wires]
        earlier = [Message(wire, end) for wire, end in ends if end in rank]
        inward += earlier
        outward += [Message(wire, end) for wire, end in ends if end not in rank and end != OUTSIDE]
        if len(earlier) > 1:
            carried += [Message(wire, junction) for wire, _ in earlier]
    return Schedule([*reversed(inward), *outward], carried)


def _breadth_first(wiring: Wiring) -> Iterator[int]:
    seen: set[int] = set()
    for root in range(len(wiring.junctions)):
        queue = [root] * (root not in seen)
        seen.add(root)
        for junction in queue:
            yield junction
            near = {end for wire in wiring.junctions[junction].wires for end in wiring.ends[wire]}
            queue += sorted(near - seen)
            seen |= near
