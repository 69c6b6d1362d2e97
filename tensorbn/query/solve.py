"""Influence diagrams: the strategy of maximum expected utility."""

import copy
import numbers
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from tensorbn.engine import impossible_evidence, is_traced_query, memory_limit
from tensorbn.errors import ModelError
from tensorbn.evidence.block import Block, Cases
from tensorbn.evidence.encode import cases_of, to_evidence
from tensorbn.evidence.signature import equal_columns
from tensorbn.model.diagram import Decision, InfluenceDiagram
from tensorbn.model.labels import GAP
from tensorbn.model.model import structure_of
from tensorbn.model.network import Network
from tensorbn.model.table import Table
from tensorbn.notebook import Drawable
from tensorbn.program.program import Scope
from tensorbn.query.policy import Policy
from tensorbn.query.risk import risk_profile
from tensorbn.query.strategy import ByFamily, Prospects, Strategy
from tensorbn.query.targets import states_of
from tensorbn.query.traced_solve import solve_traced


class _Group(NamedTuple):
    """Rows that force the same decisions."""

    rows: np.ndarray
    strategy: Strategy
    utility: np.ndarray
    choices: dict[int, tuple[Scope, np.ndarray]]
    """By open decision: the parents that matter in these rows, and the choices."""

    def policy(self, decision: int) -> tuple[Scope, np.ndarray]:
        block = self.strategy.block
        return self.choices.get(decision) or ((), block.codes[block.variables.index(decision)])


class Solution(Drawable):
    """What `solve` returns: a strategy for each row of evidence, and its expected utility.

    Attributes:
        policies: A `Policy` for each decision, by name.
        expected_utility: Of shape (rows,), or one number for a single case.
        possible: By row, whether the evidence has a probability above zero. If not, the expected
            utility is NaN.
        optimal: Whether the strategy is sure to be the best. With limited memory it may not be.

    >>> rain = tbn.Table("Rain", ["no", "yes"], [0.7, 0.3])
    >>> umbrella = tbn.Decision("Umbrella", ["leave", "take"])
    >>> comfort = tbn.Utility("Comfort", [[100, 80], [0, 70]], parents=["Rain", "Umbrella"])
    >>> diagram = tbn.InfluenceDiagram([rain, umbrella, comfort])
    >>> tbn.solve(diagram, [{"Rain": "no"}, {"Rain": "yes"}]).expected_utility.round(6).tolist()
    [100.0, 70.0]
    """

    def __init__(
        self, diagram: InfluenceDiagram, cases: Cases, block: Block, groups: list[_Group]
    ) -> None:
        self.diagram, self._block, self._groups = diagram, block, groups
        self._index, self._rows = cases.index, 0 if cases.single else slice(None)
        self._utility = np.empty(block.rows)
        for group in groups:
            self._utility[group.rows] = group.utility
        self.expected_utility = self._utility[self._rows]
        self.possible = ~np.isnan(self.expected_utility)
        self.optimal = all(group.strategy.recall.soluble for group in groups)

    @cached_property
    def policies(self) -> dict[str, Policy]:
        """By decision, in an order that the arcs allow."""
        structure, policies = self.diagram.structure, {}
        for family, codes in self._choices.items():
            name, states = structure.names[family[-1]], states_of(structure, family)
            prospects = partial(self._prospects_of, family)
            policies[name] = Policy(name, states, codes[self._rows, ...], prospects, self._index)
        return policies

    @cached_property
    def _choices(self) -> ByFamily:
        """For all rows, so over every parent that matters in any of them."""
        structure, found = self.diagram.structure, {}
        for decision in (v for v in structure.order if structure.families[v].kind is Decision):
            own = [(group.rows, *group.policy(decision)) for group in self._groups]
            parents = tuple(sorted({v for _, some, _ in own for v in some}))
            codes = self._blank(parents, np.min_scalar_type(-structure.most_states))
            for rows, some, choices in own:
                lacking = [axis for axis, v in enumerate(parents, 1) if v not in some]
                codes[rows] = np.expand_dims(choices, lacking)
            codes[np.isnan(self._utility)] = GAP
            found[*parents, decision] = codes
        return found

    def _blank(self, scope: Scope, kind: Any = float) -> np.ndarray:
        return np.empty((self._block.rows, *(self.diagram.structure.sizes[v] for v in scope)), kind)

    @cached_property
    def _prospects(self) -> list[Prospects]:
        return [
            Prospects(group.strategy, {f: codes[group.rows] for f, codes in self._choices.items()})
            for group in self._groups
        ]

    def _prospects_of(self, family: Scope) -> tuple[np.ndarray, np.ndarray]:
        utilities, reach = self._blank(family), self._blank(family[:-1])
        for group, prospects in zip(self._groups, self._prospects, strict=True):
            utilities[group.rows], reach[group.rows] = prospects.of(family)
        return utilities[self._rows], reach[self._rows, ...]

    def network_for(self, row: int) -> Network:
        """The chance nodes, and each decision as a table that follows this row's policy."""
        rows, structure = self._block.rows, self.diagram.structure
        if not isinstance(row, numbers.Integral) or not -rows <= row < rows:
            raise ModelError(f"Expected the position of one of the {rows:,} rows, not {row!r}.")
        if np.isnan(self._utility[row]):
            raise ModelError(f"Row {row} has no strategy, because its evidence is impossible.")
        group = next(group for group in self._groups if row % rows in group.rows)
        nodes = {node.name: node for node in self.diagram.nodes if node.states}
        for name in self.diagram.decisions:
            parents, choices = group.policy(structure.index[name])
            own = choices[np.searchsorted(group.rows, row % rows), ..., None]
            table = own == np.arange(len(options := nodes[name].states))
            nodes[name] = Table(name, options, table, [structure.names[v] for v in parents])
        return Network(nodes.values())

    @cached_property
    def network(self) -> Network:
        """`network_for` a single case. It does not hold the evidence: pass that to its queries."""
        if self._rows != 0:
            raise ModelError("In a batch, each row has its own policies. Use network_for(row).")
        return self.network_for(0)

    def risk_profile(self, row: int = 0) -> pd.Series:
        """The probability of each total utility, under a row's strategy and given its evidence."""
        network, structure = self.network_for(row), self.diagram.structure
        utilities = [self.diagram[name] for name in self.diagram.utilities]
        case = to_evidence(structure, Cases(1, lambda *_: self._block.take(np.array([row])), True))
        return risk_profile(network, utilities, case)

    def __repr__(self) -> str:
        if self._rows != 0:
            return f"<Solution for {self._block.rows:,} rows>"
        doubt = (
            "" if self.optimal else " (no single policy can improve it, but it may not be the best)"
        )
        head = f"Expected utility {self.expected_utility:.10g}{doubt}"
        return "\n\n".join([head, *map(repr, self.policies.values())])


def solve(
    diagram: InfluenceDiagram,
    evidence: Any = None,
    *,
    limited_memory: bool = False,
    memory: float | None = None,
) -> Solution:
    """Return the policies that maximize the expected sum of the utilities, given the evidence.

    Args:
        diagram: An `InfluenceDiagram`.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            Every decision knows it, and evidence on a decision forces that decision.
        limited_memory: Whether a decision knows only its parents. By default, it also knows all
            that earlier decisions knew and chose.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        A `Solution`, with a policy for each decision. Its `expected_utility` has shape (rows,), or
        is one number for a single case. Under `jit`, `vmap` or `grad`, the result has only
        `expected_utility` and `possible`.

    Raises:
        EvidenceError: The evidence does not fit the diagram, is soft on a decision, or depends on a
            decision that is not forced.
        ImpossibleEvidence: The evidence is a single concrete case, and has probability zero.
        ModelError: No path orders two decisions, and their order could matter.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> rain = tbn.Table("Rain", ["no", "yes"], [0.7, 0.3])
    >>> umbrella = tbn.Decision("Umbrella", ["leave", "take"])
    >>> comfort = tbn.Utility("Comfort", [[100, 80], [0, 70]], parents=["Rain", "Umbrella"])
    >>> diagram = tbn.InfluenceDiagram([rain, umbrella, comfort])
    >>> answer = tbn.solve(diagram)
    >>> answer.policies["Umbrella"].choose(), round(float(answer.expected_utility), 6)
    ('take', 77.0)
    """
    structure, limit = structure_of(diagram, InfluenceDiagram), memory_limit(memory)
    if is_traced_query(diagram, evidence):
        return cast(Solution, solve_traced(diagram, evidence, limited_memory, limit))
    diagram, cases = diagram.checked(), cases_of(structure, evidence)
    block = copy.deepcopy(cases.read(0, cases.rows))  # The caller may overwrite its own arrays.
    decisions = [not structure.families[variable].kind.is_chance for variable in block.variables]
    groups = []
    for rows in equal_columns(block.codes[np.array(decisions, bool)] >= 0):
        strategy = Strategy(diagram, block.take(rows).without_blanks(), limited_memory, limit)
        utility, found = strategy.solve()
        choices = {family[-1]: (family[:-1], own) for family, own in found.items()}
        groups.append(_Group(rows, strategy, utility, choices))
    solution = Solution(diagram, cases, block, groups)
    if cases.single and not solution.possible:
        raise impossible_evidence(diagram, block)
    return solution
