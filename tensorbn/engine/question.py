"""A query without its model and its evidence."""

from typing import NamedTuple, TypeAlias, get_args

from tensorbn.model.factor_graph import FactorGraph
from tensorbn.model.network import Network
from tensorbn.planner.problem import Goal
from tensorbn.program.program import Scope, entries

Distribution: TypeAlias = Network | FactorGraph
"""The models that have posteriors."""
DISTRIBUTIONS = get_args(Distribution)


class Question(NamedTuple):
    outputs: tuple[Scope, ...]
    total: bool = False
    """Whether the total is asked for: P(evidence), or with `Goal.BEST` P(assignment, evidence).
    Otherwise it only matters whether it is zero."""
    goal: Goal = Goal.POSTERIOR
    stages: tuple[Scope, ...] = ()
    """The variables that are eliminated after all others: maximized, then summed, and so on."""
    signed: bool = True
    """Whether gates may take forms that subtract. Only posteriors have a bound on their error."""
    cutset: Scope = ()
    """Variables to condition on, even if the question fits in memory without."""
    slopes: bool = False
    """Whether the result is a gradient by the tables: of the rows' weighted ln P(evidence) or, if
    there are outputs, of their weighted answers."""

    def widths(self, sizes: Scope) -> list[int]:
        """Return the number of entries in the answer to each output."""
        if self.goal is Goal.BEST:
            return [1] * len(self.outputs)
        halves = 2 if self.goal is Goal.POLICIES else 1
        return [halves * entries(sizes, scope) if scope else 1 for scope in self.outputs]
