"""The one form that every exact query is planned into: a DAG of pairwise einsum steps.

A program holds none of a model's numbers. It reads them from named flat arrays, its *ports*, whose
axes are (entries, lanes). A *lane* is a row of evidence or, with a cutset, one slice of a row.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple, TypeAlias

from tensorbn.lazy import lazy

Scope: TypeAlias = tuple[int, ...]
"""The variables that an array has an axis for."""

SHARED, ROW, SLICE = range(3)
"""A value's *level* says what changes it: no row, the row, or also the slice of a cutset."""

UNIT = 0
"""The value that is the number one. A step with it as an operand only eliminates."""

CODES, ANSWERS = "codes", "answers"
"""The port of observed states (or -1), and that of a query's own result."""


class Source(Enum):
    """Where a factor's entries come from."""

    LITERAL = auto()
    """`content` holds them, as the bytes of a float64 array."""
    PORT = auto()
    """They lie in `port`, from `offset` on."""
    INDICATOR = auto()
    """One for the state in line `offset` of the codes, or for all states if that is -1."""
    PRODUCT = auto()
    """The product of the factors in `content`. A builder replaces it by steps."""


class Factor(NamedTuple):
    """An input of a program."""

    source: Source
    scope: Scope
    level: int = SHARED
    port: str = ""
    offset: int = 0
    picks: tuple[tuple[int, int, int], ...] = ()
    """For each axis of a table that a code selects from: the code's line, a stride and a size."""
    strides: tuple[int, ...] = ()
    """With `picks`, the stride of each variable in `scope`."""
    content: Any = None


class Operation(IntEnum):
    """What a step does with its operands' entries."""

    SUM = 0
    MAX = 1
    """Of the products, over every variable outside the step's scope."""
    EQUAL = 2
    """One where they are equal, and zero elsewhere. No variable is dropped."""
    RECIPROCAL = 3
    """One over the right operand, or zero for zero. The left one is `UNIT`."""
    ADD = 4
    """The sum of two values with the same variables."""
    FAINT = 5
    """How many of the right operand's entries are not zero, but near underflow."""


class Step(NamedTuple):
    """The product of two earlier values, with every variable outside `scope` eliminated."""

    left: int
    right: int
    scope: Scope
    operation: Operation = Operation.SUM
    reduced_to: int | None = None
    """If given, the rows or slices are eliminated too, down to this level."""


class Port(NamedTuple):
    """A flat argument or result. A shared one has a single lane."""

    level: int
    size: int
    logs: str = ""
    """Names an optional argument of the same shape, which has no derivative. Each entry is
    multiplied by its exponential, so that entries can lie beyond the range of floats."""


class Output(NamedTuple):
    """A value over its `divisor`, added into a result at the entries that `place` would read."""

    value: int
    place: Factor
    divisor: int = UNIT
    """Its scope begins the value's."""


class Slices(NamedTuple):
    """Some variables of a cutset. Their codes follow those of the levels below."""

    sizes: tuple[int, ...]
    operation: Operation


def entries(sizes: Sequence[int], scope: Iterable[int]) -> int:
    """Return the number of joint states of some variables."""
    return math.prod(map(sizes.__getitem__, scope))


@dataclass(frozen=True, eq=False)
class Program:
    """A value is a position in `values`, and steps refer only to earlier ones."""

    sizes: tuple[int, ...]
    """The number of states of each variable."""
    values: tuple[Factor | Step, ...]
    levels: tuple[int, ...]
    """The level of each value."""
    totals: tuple[int, ...]
    """Scalars whose product is the probability of the evidence that the program covers."""
    outputs: tuple[Output, ...]
    arguments: Mapping[str, Port]
    results: Mapping[str, Port]
    slices: tuple[Slices, ...] = ()
    """For each level from `SLICE` up."""
    alarms: tuple[int, ...] | None = None
    """Scalars that are all zero only if nothing underflowed. None if nothing is watched."""
    margins: tuple[int, ...] = ()
    """Values with no negative entry only if subtraction lost none of the promised digits."""
    masks: Mapping[int, int] = field(default_factory=dict)
    """For some derivatives, a value at whose fixed zeros they are not needed."""
    maximizes_negatives: bool = False
    """If not, a maximum can pass over its zero terms."""
    decodes: bool = False
    """Whether the answers are the states of one best assignment."""
    order: int = 0
    """How many times it has been differentiated or transposed."""

    def steps(self) -> Iterator[tuple[int, Step]]:
        return ((i, value) for i, value in enumerate(self.values) if type(value) is Step)

    def factors(self) -> Iterator[tuple[int, Factor]]:
        return ((i, value) for i, value in enumerate(self.values) if type(value) is Factor)

    @lazy
    def entries(self) -> list[int]:
        """The size of each value, for one lane."""
        return [entries(self.sizes, value.scope) for value in self.values]

    @lazy
    def roots(self) -> frozenset[int]:
        """The values that leave the program."""
        outputs = (value for top, _, divisor in self.outputs for value in (top, divisor))
        return frozenset([*self.totals, *outputs, *(self.alarms or ()), *self.margins])

    def terms(self, step: Step) -> int:
        """Return the multiply-adds of a step, for one lane."""
        return entries(self.sizes, {*self.values[step.left].scope, *self.values[step.right].scope})

    def under(self, roots: Iterable[int]) -> set[int]:
        """Return these values, and all that they are computed from."""
        needed, values = set(roots), self.values
        for i in range(max(needed, default=0), 0, -1):
            if i in needed and type(value := values[i]) is Step:
                needed.update(value[:2])
        return needed
