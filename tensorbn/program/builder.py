"""Putting a program together, a step at a time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorbn.program.program import (
    SHARED,
    UNIT,
    Factor,
    Operation,
    Program,
    Scope,
    Source,
    Step,
    entries,
)


def literal(scope: Scope, numbers: Any, level: int = SHARED) -> Factor:
    """Return a factor with fixed entries, given in the order of its scope."""
    return Factor(Source.LITERAL, scope, level, content=np.asarray(numbers, np.float64).tobytes())


_ONE = literal((), 1)


class Builder:
    """Collects the values of a program. Equal values are shared."""

    def __init__(self, sizes: Sequence[int], maximized: Collection[int] = ()) -> None:
        self.sizes = list(sizes)
        self.maximized = frozenset(maximized)
        self.values: list[Factor | Step] = []
        self.levels: list[int] = []
        self._positions: dict[Factor | Step, int] = {}
        self.factor(_ONE)

    @classmethod
    def continuing(cls, program: Program) -> "Builder":
        """Return a builder that holds a program's values, in their places."""
        builder = cls(program.sizes)
        builder.values, builder.levels = list(program.values), list(program.levels)
        builder._positions = {value: position for position, value in enumerate(program.values)}
        return builder

    def extend(self, program: Program, **changes: Any) -> Program:
        """Return the program that this builder continues, with its new values and other changes."""
        values, levels = tuple(self.values), tuple(self.levels)
        return replace(program, sizes=tuple(self.sizes), values=values, levels=levels, **changes)

    def variable(self, size: int) -> int:
        """Add a variable for the program's own use."""
        self.sizes.append(size)
        return len(self.sizes) - 1

    def _add(self, value: Factor | Step, level: int) -> int:
        position = self._positions.setdefault(value, len(self.values))
        if position == len(self.values):
            self.values.append(value)
            self.levels.append(level)
        return position

    def factor(self, factor: Factor) -> int:
        """Add an input."""
        if factor.source is not Source.PRODUCT:
            return self._add(factor, factor.level)
        value, parts = UNIT, factor.content
        for part, following in zip(parts, [*parts[1:], factor], strict=True):
            value = self.contract(value, self.factor(part), factor.scope + following.scope)
        return value

    def literal(self, scope: Scope, numbers: Any, level: int = SHARED) -> int:
        return self.factor(literal(scope, numbers, level))

    def step(
        self,
        left: int,
        right: int,
        scope: Scope,
        operation: Operation = Operation.SUM,
        reduced_to: int | None = None,
    ) -> int:
        """Add a step, unless it would only repeat an operand."""
        if left > right:
            left, right = right, left
        level = max(self.levels[left], self.levels[right])
        if reduced_to is not None and reduced_to < level:
            return self._add(Step(left, right, scope, operation, reduced_to), reduced_to)
        if left == UNIT and scope == self.values[right].scope and operation <= Operation.MAX:
            return right
        return self._add(Step(left, right, scope, operation), level)

    def contract(
        self, left: int, right: int, keep: Iterable[int], reduced_to: int | None = None
    ) -> int:
        """Add a step that keeps those of the operands' variables that are in `keep`.

        The others must all be maximized variables, or all be summed ones.
        """
        present = {*self.values[left].scope, *self.values[right].scope}
        kept = present.intersection(keep)
        if UNIT in (left, right) and len(kept) == len(present) and reduced_to is None:
            return left or right
        maximizes = self.maximized and not self.maximized.isdisjoint(present - kept)
        operation = Operation.MAX if maximizes else Operation.SUM
        return self.step(left, right, tuple(sorted(kept)), operation, reduced_to)

    def spread(self, value: int, scope: Scope) -> int:
        """Sum a value down to `scope`, and give it an axis for each of its variables, in order."""
        missing = [v for v in scope if v not in self.scope(value)]
        ones = self.product([self.literal((v,), np.ones(self.sizes[v])) for v in missing])
        return self.step(ones, value, scope)

    def at_level(self, value: int, level: int) -> int:
        """Repeat a value for each lane of a level, so that a sum over them counts it each time."""
        if self.levels[value] >= level:
            return value
        return self.step(self.literal((), 1, level), value, self.scope(value))

    def dropped(self, step: Step) -> Scope:
        """Return the variables that a step eliminates."""
        return tuple(sorted({*self.scope(step.left), *self.scope(step.right)} - {*step.scope}))

    def product(self, values: Sequence[int]) -> int:
        """Multiply values as a balanced tree, which is shallow and rounds little."""
        layer = sorted(values, key=self.levels.__getitem__) or [UNIT]
        while len(layer) > 1:
            pairs = zip(layer[::2], layer[1::2], strict=False)
            merged = [self.contract(a, b, self.scope(a) + self.scope(b)) for a, b in pairs]
            layer = merged + layer[2 * len(merged) :]
        return layer[0]

    def sum(self, terms: Sequence[int], scope: Scope) -> int:
        """Add values pairwise. A term may lack the axes that it does not depend on."""
        if len(terms) == 1:
            return terms[0]
        halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
        left, right = (self.spread(self.sum(half, scope), scope) for half in halves)
        return self.step(left, right, scope, Operation.ADD)

    def scope(self, value: int) -> Scope:
        return self.values[value].scope

    def descend(self, root: int) -> Iterator[tuple[int, Factor | Step]]:
        """Yield the tree of values under a root, depth first, each before its operands."""
        stack = [root]
        while stack:
            value = self.values[position := stack.pop()]
            yield position, value
            if isinstance(value, Step):
                stack += value[:2]

    def work(self, root: int) -> int:
        """Return the multiply-adds of the tree under a root."""
        steps = (value for _, value in self.descend(root) if isinstance(value, Step))
        return sum(entries(self.sizes, {*self.scope(s.left), *self.scope(s.right)}) for s in steps)

    def adopt(self, source: "Builder", root: int) -> int:
        """Copy another builder's tree, and return its root."""
        new: dict[int, int] = {}
        for position, value in reversed(list(source.descend(root))):
            if isinstance(value, Step):
                new[position] = self.step(new[value.left], new[value.right], *value[2:])
            else:
                new[position] = self.factor(value)
        return new[root]
