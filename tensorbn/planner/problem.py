"""What the planner is asked, and what it answers."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from tensorbn.lazy import lazy
from tensorbn.planner.junction_tree import Clique
from tensorbn.program.program import Factor, Port, Program, Scope, Slices


class Goal(Enum):
    """What a program answers about its output scopes."""

    POSTERIOR = auto()
    """The posterior of each. They are single variables, or one scope of any length."""
    BEST = auto()
    """For single variables: the state of each in one most probable assignment of them all."""
    CONDITIONALS = auto()
    """Tables P(some variables | those of earlier tables), whose product is their posterior."""
    STRATEGY = auto()
    """For scopes that end in a decision: its options' utilities, if later decisions are optimal.
    For the empty scope: the maximum expected utility."""
    POLICIES = auto()
    """For scopes that end in a decision, whose policy is a likelihood: each option's chance of
    being open, and that times its expected utility. For the empty scope: the expected utility."""

    @property
    def has_utilities(self) -> bool:
        return self in (Goal.STRATEGY, Goal.POLICIES)


class Star(NamedTuple):
    """A gate whose factors all meet in one hidden variable, unless the planner chains them."""

    growth: float
    """ln of the factor by which its signs are sure to raise the error bound. May be infinite."""
    chain: Callable[[Sequence[Factor]], Mapping[Factor, Factor]]
    """Given the star's factors in some order: those that have a place in the chain of that
    order, and what stands there."""


@dataclass(frozen=True)
class Problem:
    """A question with no numbers in it."""

    sizes: Sequence[int]
    """Of the nodes, and then of the gates' hidden variables."""
    parents: Sequence[Scope]
    factors: Callable[[int], Iterable[Factor]]
    """A node's factors, its evidence among them. Without evidence, they sum to one."""
    findings: Collection[int]
    """The nodes whose factors do not sum to one."""
    outputs: Sequence[Scope]
    density: Callable[[Factor], float]
    """Roughly, the share of a factor's entries that are not zero."""
    matters: Callable[[Factor], bool] | None
    """Whether a factor's part of the total is wanted even where no output depends on it.
    None if the whole total is wanted."""
    goal: Goal = Goal.POSTERIOR
    stars: Mapping[int, Star] = field(default_factory=dict)
    """By hidden variable."""
    stages: Mapping[int, int] = field(default_factory=dict)
    """Variables are eliminated by rising stage. It is 0 by default, and all odd ones maximize."""
    utilities: Collection[Factor] = ()
    """The factors that add up. Their tables have one more axis, which holds 1 and the utility."""
    policies: Mapping[int, Factor] = field(default_factory=dict)
    """For `Goal.POLICIES`, each open decision's factor."""
    port: Callable[[str], Port] = dict[str, Port]().__getitem__
    """Describes each port that the factors read."""
    slices: tuple[Slices, ...] = ()
    """The cutset, if some factors differ by slice."""

    @lazy
    def maximized(self) -> frozenset[int]:
        return frozenset(variable for variable, stage in self.stages.items() if stage % 2)


class Tree(NamedTuple):
    """A junction tree as it runs."""

    collected: dict[Clique, list[int]]
    """The values that each clique sends towards the root, in the order of sending."""
    adjoints: dict[int, int]
    """For each value that is answered on the way back from the root, the answer."""


@dataclass(frozen=True, eq=False)
class Schedule:
    """A program, and the junction trees that its steps come from."""

    program: Program
    trees: Sequence[Tree] = ()
    barren: frozenset[int] = frozenset()
