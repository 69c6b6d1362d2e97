"""The expected-utility semiring, rewritten into ordinary steps.

A value with utilities in it is a pair (p, p u), which is one more axis, of size two. Pairs
multiply as (p, v) (q, w) = (p q, p w + v q), so that their utilities add.
"""

from tensorbn.planner.problem import Goal, Problem
from tensorbn.program.backward import adjoints
from tensorbn.program.builder import Builder
from tensorbn.program.program import UNIT, Operation, Scope, Step

_PRODUCT = tuple(int(a + b == c) for a in (0, 1) for b in (0, 1) for c in (0, 1))


def expected_utilities(
    problem: Problem, source: Builder, root: int, builder: Builder
) -> tuple[int, dict[Scope, tuple[int, int]]]:
    """Rewrite the tree under `root` into `builder`. Returns its total and the answers."""
    pairs = _Pairs(problem, builder)
    top = pairs.rewrite(source, root)
    total = pairs.part(top, 0, ())
    answers: dict[Scope, tuple[int, int]] = {(): (pairs.part(top, 1, ()), total)}
    families = {scope[-1]: scope for scope in problem.outputs if scope}
    if problem.goal is Goal.STRATEGY:
        for decision, scope in families.items():
            options = pairs.options[decision]
            answers[scope] = pairs.part(options, 1, scope), pairs.part(options, 0, scope)
    else:
        policies = {builder.factor(problem.policies[d]): scope for d, scope in families.items()}
        for position, adjoint in adjoints(builder, top, policies):
            if scope := policies.get(position, ()):
                answers[scope] = builder.spread(adjoint, scope + builder.scope(top)), total
    return total, answers


class _Pairs:
    def __init__(self, problem: Problem, builder: Builder) -> None:
        self.problem, self.builder = problem, builder
        self.options: dict[int, int] = {}
        """For each decision, the pair that is maximized over it."""

    def axis(self, value: int) -> Scope:
        """A pair's own variable, or none for a plain value."""
        return tuple(v for v in self.builder.scope(value) if v >= len(self.problem.sizes))

    def paired(self, value: int) -> int:
        """The value itself, or a plain p as (p, 0)."""
        if self.axis(value):
            return value
        axis = (self.builder.variable(2),)
        return self.builder.product([value, self.builder.literal(axis, (1, 0))])

    def part(self, value: int, which: int, scope: Scope) -> int:
        """One half of a pair, summed down to `scope`."""
        builder, pair = self.builder, self.paired(value)
        half = builder.literal(self.axis(pair), (1 - which, which))
        present = tuple(v for v in scope if v in builder.scope(pair))
        return builder.spread(builder.step(pair, half, present), scope)

    def rewrite(self, source: Builder, root: int) -> int:
        builder, utilities = self.builder, set(self.problem.utilities)
        policies = {factor: decision for decision, factor in self.problem.policies.items()}
        built: list[int] = []
        for _, value in reversed(list(source.descend(root))):
            if isinstance(value, Step):
                built.append(self.step(built.pop(), built.pop(), value, source.dropped(value)))
            elif value in utilities:
                scope = (*value.scope, builder.variable(2))
                strides = (*value.strides, 1) if value.picks else ()
                built.append(builder.factor(value._replace(scope=scope, strides=strides)))
            elif value in policies:
                # A random policy is all ones, and hundreds of them would overflow the total.
                share = builder.literal((), 1 / builder.sizes[policies[value]])
                built.append(builder.product([builder.factor(value), share]))
            else:
                built.append(builder.factor(value))
        return self.paired(built[0])

    def step(self, left: int, right: int, step: Step, dropped: Scope) -> int:
        builder = self.builder
        axis = self.axis(left) + self.axis(right)
        if len(axis) == 2:
            left, right = sorted((left, right), key=lambda value: len(builder.scope(value)))
            [spent], both = self.axis(left), axis
            axis = (builder.variable(2),)
            keep = {*builder.scope(left), *both, *axis} - {spent}
            left = builder.contract(left, builder.literal(both + axis, _PRODUCT), keep)
        if step.operation is Operation.SUM:
            return builder.contract(left, right, step.scope + axis)
        # No evidence lies below a decision, so p is the same for all its options, and the best
        # pair is the maximum of each half.
        [decision] = dropped
        self.options[decision] = builder.contract(left, right, step.scope + dropped + axis)
        return builder.contract(UNIT, self.options[decision], step.scope + axis)
