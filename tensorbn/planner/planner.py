"""From a question about scopes to a program."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from tensorbn import costs
from tensorbn.lazy import lazy
from tensorbn.planner.anneal import anneal
from tensorbn.planner.chains import chained
from tensorbn.planner.junction_tree import Clique, junction_tree, junction_tree_of_steps
from tensorbn.planner.lazy import collect, eliminate
from tensorbn.planner.problem import Goal, Problem, Schedule, Tree
from tensorbn.planner.relevance import ancestors, connected, split_while_cheaper
from tensorbn.planner.triangulation import BANDWIDTH, Order, moralize, triangulate
from tensorbn.planner.utility import expected_utilities
from tensorbn.program.backward import marginals
from tensorbn.program.builder import Builder
from tensorbn.program.decode import best_states, conditionals
from tensorbn.program.program import (
    ANSWERS,
    ROW,
    SLICE,
    UNIT,
    Factor,
    Output,
    Port,
    Program,
    Scope,
    Source,
    entries,
)

_BANDWIDTH_MARGIN = 1000
"""How much smaller the Cuthill-McKee order's cliques must be if a backward pass follows. That pass
keeps all of its wide messages, and no small cutset narrows them all."""
_MOST_TRIALS = 12
"""Greedy orders."""
_MOST_MOVES, _MOVES_PER_FACTOR = 400_000, 2_000
"""Of the annealer, in its first search."""
_LONGER, _MOST_LONG_MOVES = 3, 4_000_000
"""Where the run would still take minutes: each search over the last, and the longest."""
_LEAST_GAIN = 0.9
"""A longer search follows only one that left at most this share of the work."""
_SURE_ROWS = 16
"""A wide network's rows may do far less than its program, so only so many count towards that."""
_BEYOND_HELP = 1e15
"""Entries. No search brings this within reach, so the refusal need not wait."""

_SCALARS_PER_TOTAL = 16
"""Multiplying this many saves logarithms, and seldom underflows."""

_CHAIN_ALLOWANCE = 4
"""Chains may cost this many times more than stars, which need a bound and may need a rerun."""
_MOST_GROWTH = math.log(1e4)
"""With more cancellation than this, no error bound holds."""


class Component(NamedTuple):
    """Factors that the evidence does not separate."""

    factors: tuple[Factor, ...]
    outputs: tuple[Scope, ...]
    keep: Scope
    """A lone posterior stays in the root, which saves the backward pass."""


@dataclass
class Planner:
    """Plans one problem, once, with an effort that suits so many rows."""

    problem: Problem
    rows: int = 1
    sparse: bool = False
    """Whether to count on skipping zeros."""
    answers: dict[Scope, tuple[int, int]] = field(default_factory=dict)
    totals: list[int] = field(default_factory=list)
    trees: list[Tree] = field(default_factory=list)
    orders: dict[tuple[tuple[Factor, ...], Scope], Order] = field(default_factory=dict)

    @lazy
    def builder(self) -> Builder:
        return self.new_builder()

    def new_builder(self) -> Builder:
        return Builder(self.problem.sizes, self.problem.maximized)

    @lazy
    def above_evidence(self) -> set[int]:
        return ancestors(self.problem.parents, self.problem.findings)

    @lazy
    def relevant(self) -> set[int]:
        return ancestors(self.problem.parents, chain(self.above_evidence, *self.problem.outputs))

    @lazy
    def parts(self) -> list[Component]:
        """What gets a junction tree of its own. Each output is in one part."""
        parts: list[Component] = []
        outputs = self.problem.outputs
        for index, nodes in enumerate(self.groups()):
            parts += self.components(nodes, outputs, totals=index == 0)
            outputs = [scope for scope in outputs if not nodes.issuperset(scope)]
        return parts

    @lazy
    def entries(self) -> float:
        """A quick estimate of the cliques' sizes, summed, before any step is made."""
        return sum(
            self.first_order(part).entries for part in self.parts if not self.is_scalar(part)
        )

    def schedule(self) -> Schedule:
        problem, builder = self.problem, self.builder
        scalars = [
            builder.factor(f) for part in self.parts if self.is_scalar(part) for f in part.factors
        ]
        for start in range(0, len(scalars), _SCALARS_PER_TOTAL):
            self.totals.append(builder.product(scalars[start : start + _SCALARS_PER_TOTAL]))
        for part in self.parts:
            if not self.is_scalar(part):
                self.add_tree(part, self.first_order(part).entries / (self.entries or 1))
        scopes = self.answers if problem.goal is Goal.CONDITIONALS else problem.outputs
        totals = tuple(map(self.over_slices, self.totals))
        outputs, width = [], 0
        for value, divisor in map(self.answers.__getitem__, scopes):
            place = Factor(Source.PORT, builder.scope(value), ROW, ANSWERS, width)
            divisor = divisor and self.over_slices(divisor)
            outputs.append(Output(self.over_slices(value), place, divisor))
            width += entries(builder.sizes, place.scope)
        read = {value.port for value in builder.values if isinstance(value, Factor)} - {""}
        program = Program(
            tuple(builder.sizes),
            tuple(builder.values),
            tuple(builder.levels),
            totals,
            tuple(outputs),
            {name: problem.port(name) for name in sorted(read)},
            {ANSWERS: Port(ROW, width)},
            problem.slices,
            maximizes_negatives=problem.goal.has_utilities,
            decodes=problem.goal is Goal.BEST,
        )
        return Schedule(program, self.trees, frozenset(range(len(problem.parents))) - self.relevant)

    def over_slices(self, value: int) -> int:
        """Reduce a slice's unnormalized result over all slices: P(x, e) = sum_c P(x, c, e)."""
        builder = self.builder
        for level in reversed(range(SLICE, SLICE + len(self.problem.slices))):
            value = builder.at_level(value, level)
            value = builder.step(UNIT, value, builder.scope(value), reduced_to=level - 1)
        return value

    def groups(self) -> list[set[int]]:
        """Sets of nodes, closed under ancestry, that together hold every output."""
        problem, parents, relevant = self.problem, self.problem.parents, self.relevant
        sinks = relevant.difference(self.above_evidence, *(parents[node] for node in relevant))
        # Each group counts the evidence again, so only posteriors can be answered apart.
        apart = problem.goal is Goal.POSTERIOR and problem.matters
        if len(sinks) < 2 or len(problem.outputs) < 2 or not apart:
            return [relevant]

        def nodes_for(group: Iterable[int]) -> set[int]:
            return self.above_evidence | ancestors(parents, group)

        def cost(group: Iterable[int]) -> float:
            nodes = nodes_for(group)
            parts = self.components(nodes, problem.outputs, totals=False)
            work = sum(self.first_order(part).entries for part in parts)
            return work + len(nodes) * (10 + costs.TREE_ENTRIES / self.rows)

        # Below this, looking for a split would cost more than any split could save.
        floor = len(relevant) * (100 + costs.TREE_ENTRIES / self.rows)
        if cost(sinks) <= 2 * floor:
            return [relevant]
        _, groups = split_while_cheaper(sorted(sinks), cost, max(cost(()), floor / 4))
        return [nodes_for(group) for group in groups]

    def components(
        self, nodes: set[int], outputs: Sequence[Scope], *, totals: bool
    ) -> list[Component]:
        """The parts that bear on those outputs that lie in `nodes`, or on the total."""
        goal, matters = self.problem.goal, self.problem.matters
        factors = [factor for node in sorted(nodes) for factor in self.problem.factors(node)]
        outputs = [scope for scope in outputs if nodes.issuperset(scope)]
        # Utilities add up, and so do slices. Either way, all factors need one tree.
        if goal.has_utilities or self.problem.slices:
            lone = len(outputs) == 1 and goal is Goal.POSTERIOR
            return [Component(tuple(factors), tuple(outputs), outputs[0] if lone else ())]
        parts = []
        for group in connected([*(factor.scope for factor in factors), *outputs]):
            own = tuple(factors[i] for i in group if i < len(factors))
            asked = tuple(outputs[i - len(factors)] for i in group[len(own) :])
            if asked or (totals and (matters is None or any(map(matters, own)))):
                lone = len(asked) == 1 and goal is Goal.POSTERIOR
                parts.append(Component(own, asked, asked[0] if lone else ()))
        return parts

    def first_order(self, part: Component) -> Order:
        key = part.factors, part.keep
        if key not in self.orders:
            order = self.order(part, 0)
            if order.entries > costs.BANDWIDTH_ENTRIES * len(part.factors):
                one_way = len(part.outputs) < 2 and self.problem.goal is Goal.POSTERIOR
                crossing = self.order(part, BANDWIDTH)
                if crossing.entries * (1 if one_way else _BANDWIDTH_MARGIN) < order.entries:
                    order = crossing
            self.orders[key] = order
        return self.orders[key]

    def order(self, part: Component, trial: int) -> Order:
        graph = moralize([part.keep, *(factor.scope for factor in part.factors)])
        return triangulate(graph, self.problem.sizes, part.keep, self.problem.stages, trial)

    def choose_forms(self, part: Component) -> tuple[Component, Order]:
        """The part with its gates as stars or as chains, whichever promises to cost less."""
        order, stars = self.first_order(part), self.problem.stars
        hidden = stars and stars.keys() & chain(*(factor.scope for factor in part.factors))
        if not hidden:
            return part, order
        factors, following = chained(self.problem, part.factors, order, part.keep)
        chains = part._replace(factors=factors)
        allowed = _CHAIN_ALLOWANCE * order.entries
        if following.entries > allowed:
            following = min(following, self.order(chains, 0), key=lambda found: found.entries)
        if following.entries <= allowed or sum(stars[v].growth for v in hidden) > _MOST_GROWTH:
            return chains, following
        return part, order

    def add_tree(self, part: Component, share: float) -> None:
        """`share` is the part's share of all the work, and so of the effort that planning gets."""
        goal, builder = self.problem.goal, self.builder
        if goal.has_utilities:
            root, _ = self.collect(part, share, source := self.new_builder())
            total, self.answers = expected_utilities(self.problem, source, root, builder)
            self.totals.append(total)
            return
        root, collected = self.collect(part, share, builder)
        total = builder.contract(UNIT, root, ())
        self.totals.append(total)
        adjoints: dict[int, int] = {}
        if goal is Goal.BEST:
            self.answers |= {(v,): (s, UNIT) for v, s in best_states(builder, total).items()}
        elif goal is Goal.CONDITIONALS:
            self.answers |= {builder.scope(pair[0]): pair for pair in conditionals(builder, total)}
        elif part.keep:
            self.answers[part.keep] = builder.step(UNIT, root, part.keep), total
        elif part.outputs:
            found, adjoints = marginals(builder, total, chain(*part.outputs))
            for variable, answer in found.items():
                # Its own sum, so that a certain state comes out as exactly one.
                self.answers[variable,] = answer, builder.contract(UNIT, answer, ())
        self.trees.append(Tree(collected, adjoints))

    def collect(
        self, part: Component, share: float, target: Builder
    ) -> tuple[int, dict[Clique, list[int]]]:
        """The component's product, reduced to what it keeps, and the messages on the way."""
        part, order = self.choose_forms(part)
        rows = self.rows if any(factor.level for factor in part.factors) else 1

        def stake() -> float:
            return order.entries * rows if order.entries < _BEYOND_HELP else 0

        for trial in range(1, _MOST_TRIALS):
            if stake() <= trial * costs.ORDER_ENTRIES * len(part.factors):
                break
            order = min(order, self.order(part, trial), key=lambda found: found.entries)
        moves = min(
            stake() / costs.MOVE_ENTRIES, _MOST_MOVES * share, _MOVES_PER_FACTOR * len(part.factors)
        )
        refine = moves > 20 * len(part.factors) + 500
        builder, stages = self.new_builder() if refine else target, self.problem.stages
        cliques = junction_tree([f.scope for f in part.factors], order.variables, part.keep, stages)
        collected = collect(builder, cliques, [builder.factor(f) for f in part.factors])
        root = eliminate(builder, collected[cliques[-1]] or [UNIT], set(part.keep))
        if refine:
            root = self.refined(part, builder, root, target, int(moves), rows)
            collected = junction_tree_of_steps(target, root)
        return root, collected

    def refined(
        self, part: Component, source: Builder, root: int, target: Builder, moves: int, rows: int
    ) -> int:
        """Anneal, and again for longer while that gains and much work is still at stake."""
        density, stages = (
            self.problem.density if self.sparse else lambda _: 1.0,
            self.problem.stages,
        )
        backward = len(part.outputs) > 1 and self.problem.goal is Goal.POSTERIOR
        work = source.work(root)
        while True:
            better, before = self.new_builder(), work
            root = anneal(source, root, better, moves, density, stages, backward=backward)
            source, work, moves = better, better.work(root), _LONGER * moves
            stake = work * (1 + 2 * backward) * min(rows, _SURE_ROWS)
            gains = work < _LEAST_GAIN * before and work < _BEYOND_HELP / 10
            if not gains or moves > min(stake / costs.MOVE_ENTRIES / _LONGER, _MOST_LONG_MOVES):
                return target.adopt(source, root)

    def is_scalar(self, part: Component) -> bool:
        """Whether a part needs no tree, as the evidence leaves it no variable."""
        return not (part.outputs or self.problem.slices or any(f.scope for f in part.factors))
