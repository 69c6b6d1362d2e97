"""From a structure, a question and a signature to the planner's problem. No numbers are read."""

from itertools import accumulate, chain

import numpy as np

from tensorbn.engine.gates import Gates
from tensorbn.engine.ports import CELLS, UTILITIES, WEIGHTS, logs_of
from tensorbn.engine.question import Question
from tensorbn.engine.tables import free_variables, layout_of
from tensorbn.evidence.signature import Signature
from tensorbn.model.diagram import Decision, Utility
from tensorbn.model.factor_graph import Potential, Variable
from tensorbn.model.gates.gate import Gate
from tensorbn.model.structure import Structure
from tensorbn.planner.problem import Goal, Problem
from tensorbn.planner.relevance import ancestors
from tensorbn.program.builder import literal
from tensorbn.program.program import (
    ROW,
    SHARED,
    SLICE,
    Factor,
    Operation,
    Port,
    Scope,
    Slices,
    Source,
    entries,
)

_CHAIN_DENSITY = 0.6
"""A partial result never falls, and an absent cause mostly leaves it alone."""


class Factors:
    """Each node's factors. A table's `content` is its node.

    A variable that every row observes, or that is in the cutset, *picks* from the tables that
    mention it, and so leaves the graph.
    """

    def __init__(
        self,
        structure: Structure,
        sparsity: bytes | None,
        question: Question,
        signature: Signature,
        cutset: Scope = (),
    ) -> None:
        """`sparsity` is as a model has it, or None if any entry may turn out to be zero."""
        self.structure, self.sparsity, self.question = structure, sparsity, question
        self.signature, self.layout = signature, layout_of(structure)
        maximized = {v for scope in question.stages[::2] for v in scope}
        groups = {
            Operation.MAX: [v for v in cutset if v in maximized],
            Operation.SUM: [v for v in cutset if v not in maximized],
        }
        groups = {operation: group for operation, group in groups.items() if group}
        self.coded = (*signature.coded, *chain(*groups.values()))
        """The variable of each line of the codes."""
        self._observed = {variable: line for line, variable in enumerate(signature.coded)}
        self._picks = {variable: (self._observed[variable], ROW) for variable in signature.always}
        for level, group in enumerate(groups.values(), SLICE):
            self._picks |= {v: (self.coded.index(v, len(signature.coded)), level) for v in group}
        self._sometimes, self._quiet = frozenset(signature.sometimes), frozenset(signature.quiet)
        # A variable that picks keeps an indicator if anything else mentions it.
        self._mentioned = {*signature.sometimes, *signature.weighted, *chain(*question.outputs)}
        self._open = {s[-1]: s for s in question.outputs if s and question.goal.has_utilities}
        """The decisions that are not forced, each after the parents that matter."""
        self._free = free_variables(structure)
        signed = question.signed and question.goal is Goal.POSTERIOR and not cutset
        self.gates = Gates(self.layout, self._table, frozenset(self._picks), signed)

        scopes = [self._open.get(variable, (variable,)) for variable in signature.weighted]
        offsets = [0, *accumulate(entries(structure.sizes, scope) for scope in scopes)]
        self._weights = {
            scope[-1]: Factor(Source.PORT, scope, ROW, WEIGHTS, offset)
            for scope, offset in zip(scopes, offsets, strict=False)
        }
        parents, utilities = list(structure.parents), structure.of_kind(Utility)
        for node in structure.of_kind(Decision):
            parents[node] = self._open.get(node, ())[:-1]
        findings = [*self.coded, *signature.weighted, *utilities, *structure.of_kind(Potential)]
        findings += self._free if question.total else ()
        relevant = sorted(ancestors(parents, chain(findings, *question.outputs)))
        self.by_node = {node: self._of_node(node) + self._evidence(node) for node in relevant}
        self.weights = Port(ROW, offsets[-1], logs_of(WEIGHTS))
        self.problem = Problem(
            self.gates.sizes,
            parents,
            self.by_node.__getitem__,
            findings,
            question.outputs,
            self.density,
            None if question.total else self._matters,
            question.goal,
            self.gates.stars,
            {v: stage for stage, scope in enumerate(question.stages, 1) for v in scope},
            [self.by_node[node][0] for node in utilities],
            {node: factor for node, factor in self._weights.items() if node in self._open},
            self._port,
            tuple(Slices(tuple(structure.sizes[v] for v in g), op) for op, g in groups.items()),
        )

    def _port(self, name: str) -> Port:
        return self.weights if name == WEIGHTS else self.layout.ports[name]

    def _table(self, node: int, port: str, offset: int, axes: Scope, stride: int = 1) -> Factor:
        """Return the factor for an array in a port or, with no port, for a node's indicator."""
        if not port:
            line, level = self._picks[node]
            return Factor(Source.INDICATOR, axes, level, offset=line)
        if self._picks.keys().isdisjoint(axes):
            return Factor(Source.PORT, axes, SHARED, port, offset, content=node)
        scope, strides, picks, level = list[int](), list[int](), [], ROW
        for variable in reversed(axes):
            size = self.gates.sizes[variable]
            if pick := self._picks.get(variable):
                picks.append((pick[0], stride, size))
                level = max(level, pick[1])
            else:
                scope.insert(0, variable)
                strides.insert(0, stride)
            stride *= size
        picking = tuple(picks), tuple(strides)
        return Factor(Source.PORT, tuple(scope), level, port, offset, *picking, node)

    def _of_node(self, node: int) -> list[Factor]:
        structure, size = self.structure, self.structure.sizes[node]
        kind, parents = structure.families[node].kind, structure.parents[node]
        if issubclass(kind, Gate):
            return self.gates.factors(node, observed=node in self._picks, quiet=node in self._quiet)
        if kind is Utility:
            return [self._table(node, UTILITIES, self.layout.utility(node), parents, 2)]
        if kind is Variable:
            own = () if node in self._picks else (node,)
            share = np.full(entries(structure.sizes, own), 1 / size)
            return [literal(own, share)] if node in self._free else []
        if kind is not Decision:
            axes = (*parents, node) if size else parents
            return [self._table(node, CELLS, self.layout.offsets[node], axes)]
        if node in self._open and node not in self._weights:
            return [literal((node,), np.ones(size))]
        return []

    def _evidence(self, node: int) -> list[Factor]:
        factors = []
        if node in self._picks and node in self._mentioned:
            factors.append(self._table(node, "", 0, (node,)))
        if node in self._sometimes:
            factors.append(Factor(Source.INDICATOR, (node,), ROW, offset=self._observed[node]))
        return [*factors, self._weights[node]] if node in self._weights else factors

    def density(self, factor: Factor) -> float:
        """Return roughly the share of a factor's entries that are not zero."""
        if factor.source is not Source.PORT or factor.content is None:
            return 1
        if factor.port != CELLS:
            return _CHAIN_DENSITY if "chain" in factor.port else 1
        return 2 ** (-self.sparsity[factor.content] / 4) if self.sparsity else 1

    def _matters(self, factor: Factor) -> bool:
        """Evidence that no output depends on can still be impossible, but only through a zero."""
        if factor.source is Source.INDICATOR:
            return False
        if factor.port == WEIGHTS:  # An observation and a likelihood can rule each other out.
            return self.sparsity is None or factor.scope[0] in self.coded
        return factor.port != CELLS or not self.sparsity or self._has_zeros(factor.content)

    def _has_zeros(self, node: int) -> bool:
        assert self.sparsity
        return bool(self.sparsity[node]) or issubclass(self.structure.families[node].kind, Gate)
