"""From a model, a question and a signature to factors and their tables."""

import math
from functools import cache, cached_property
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.factor_graph import Potential
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import Model
from tensorbn.model.table import Table
from tensorbn.plan.problem import Goal, Problem
from tensorbn.plan.program import Factor, Scope, Source, entries
from tensorbn.plan.relevance import ancestors
from tensorbn.query.gates import Gates, Part
from tensorbn.query.potentials import Scaling, scaling_of
from tensorbn.query.question import Question
from tensorbn.query.signature import Signature
from tensorbn.run.support import Support

_CHAIN_DENSITY = 0.6
"""A partial result never falls, and an absent cause mostly leaves it alone."""


class TableKey(NamedTuple):
    part: Part
    axes: tuple[int, ...]
    """The array's axes, with those that rows pick from moved to the front."""


class Factors:
    """Each node's factors, with its rows divided by their sums, so that barren nodes sum to one."""

    def __init__(
        self, model: Model, question: Question, signature: Signature, *, lean: bool = False
    ) -> None:
        """If `lean`, a variable that potentials mention goes without its table of ones."""
        self.model, self.question, self.signature = model, question, signature
        self._always, self._quiet = frozenset(signature.always), frozenset(signature.quiet)
        asked = self._always.intersection(chain(signature.weighted, *question.outputs))
        # A variable that is always observed, but asked for or weighted, keeps only its indicator.
        self._indicated = asked.union(signature.sometimes)
        self._weighted = frozenset(signature.weighted)
        self._open = {s[-1]: s for s in question.outputs if s and question.goal.has_utilities}
        """The decisions that are not forced, each after the parents that matter."""
        self.gates = Gates(model, self._factor, question.signed and question.goal is Goal.POSTERIOR)
        potentials = model.structure.of_kind(Potential) if lean else ()
        self._bare = {v for node in potentials for v in model.structure.parents[node]}
        self.table, self.support = cache(self._table), cache(self._support)

    @cached_property
    def weights_at(self) -> dict[int, range]:
        weighted, sizes = self.signature.weighted, self.model.structure.sizes
        counts = [entries(sizes, self._open.get(v, (v,))) for v in weighted]
        stops = zip(weighted, counts, accumulate(counts), strict=True)
        return {variable: range(stop - count, stop) for variable, count, stop in stops}

    @cached_property
    def _utility_unit(self) -> float:
        return utility_unit(self.model)

    @cached_property
    def problem(self) -> Problem:
        structure, question = self.model.structure, self.question
        parents, utilities = list(structure.parents), structure.of_kind(Utility)
        for node in structure.of_kind(Decision):
            parents[node] = self._open.get(node, ())[:-1]
        findings = [*self.signature.coded, *self.signature.weighted, *utilities]
        findings += structure.of_kind(Potential)
        relevant = sorted(ancestors(parents, chain(findings, question.cutset, *question.outputs)))
        factors = {node: self._of_node(node) + self._evidence(node) for node in relevant}
        return Problem(
            self.gates.sizes,
            parents,
            factors.__getitem__,
            findings,
            question.outputs,
            self._density,
            None if question.total else self._matters,
            question.goal,
            self.gates.stars,
            {v: stage for stage, scope in enumerate(question.stages, 1) for v in scope},
            [factors[node][0] for node in utilities],
            weighs_cases=question.of_cases,
        )

    @cached_property
    def scopes(self) -> list[Scope]:
        """Of all the factors that the question can depend on."""
        problem, cutset = self.problem, self.question.cutset
        nodes = ancestors(problem.parents, chain(problem.findings, cutset, *problem.outputs))
        return [factor.scope for node in sorted(nodes) for factor in problem.factors(node)]

    def _factor(self, part: Part, scope: Scope) -> Factor:
        if self._always.isdisjoint(scope):
            return Factor(Source.TABLE, scope, TableKey(part, ()))
        axes = tuple(sorted(range(len(scope)), key=lambda axis: scope[axis] not in self._always))
        picked = tuple(v for v in scope if v in self._always)
        free = tuple(v for v in scope if v not in self._always)
        return Factor(Source.TABLE, free, TableKey(part, axes), picked)

    def _of_node(self, node: int) -> list[Factor]:
        structure = self.model.structure
        kind, parents = structure.families[node].kind, structure.parents[node]
        if issubclass(kind, Gate):
            return self.gates.factors(
                node, observed=node in self._always, quiet=node in self._quiet
            )
        if node in self._bare:
            return []
        if kind is not Decision:
            return [
                self._factor(Part(node), (*parents, node) if structure.sizes[node] else parents)
            ]
        if node in self._open and node not in self._weighted:
            return [Factor(Source.LITERAL, (node,), (1,) * structure.sizes[node])]
        return []

    def _evidence(self, node: int) -> list[Factor]:
        factors = [Factor(Source.INDICATOR, (node,))] if node in self._indicated else []
        if node in self._weighted:
            factors.append(Factor(Source.LIKELIHOOD, self._open.get(node, (node,)), node))
        return factors

    def _table(self, key: TableKey) -> np.ndarray:
        table = (
            self._whole(key.part.node) if key.part.form == "table" else self.gates.array(key.part)
        )
        return np.asarray(table.transpose(*key.axes, *range(len(key.axes), table.ndim)), order="C")

    def _support(self) -> Support:
        structure = self.model.structure
        tables = (
            ((*parents, node) if structure.sizes[node] else parents, self.model.node(node).table())
            for node, parents in enumerate(structure.parents)
            if issubclass(structure.families[node].kind, Table | Potential)
        )
        return Support(structure.sizes, self.signature.coded, tables)

    def _whole(self, variable: int) -> np.ndarray:
        if variable in self._scaling.tables:
            return self._scaling.tables[variable]
        table = (node := self.model.node(variable)).table()
        if isinstance(node, Utility):
            return np.stack(np.broadcast_arrays(1.0, table / self._utility_unit), -1)
        return table / table.sum(-1, keepdims=True)

    @cached_property
    def _scaling(self) -> Scaling:
        return scaling_of(self.model)

    @property
    def log_scale(self) -> float:
        """ln of what was taken out of a factor graph, so that its total too is at most one."""
        return self._scaling.log_scale

    def _density(self, factor: Factor) -> float:
        if factor.source is not Source.TABLE:
            return 1
        node, form, _ = factor.key.part
        if form == "table":
            return 2 ** (-self.model.sparsity[node] / 4)
        return _CHAIN_DENSITY if form == "chain" else 1

    def _matters(self, factor: Factor) -> bool:
        """Evidence that no output depends on can still be impossible, but only through a zero."""
        if factor.source is Source.TABLE:
            kind = self.model.structure.families[factor.key.part.node].kind
            return issubclass(kind, Gate) or self._density(factor) < 1
        # An observation and a likelihood of one variable can rule each other out.
        return factor.source is Source.LIKELIHOOD and factor.scope[0] in self._indicated


def utility_unit(model: Model) -> float:
    """A power of two that no utility exceeds in size. Programs count in this unit."""
    return 2.0 ** min(math.frexp(np.abs(model.parameters).max(initial=0))[1], 1023)
