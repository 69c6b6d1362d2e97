"""The decoding pass: from the root back down, a step's variables are fixed given those above."""

from collections.abc import Iterator

import numpy as np

from tensorbn.program.builder import Builder
from tensorbn.program.program import UNIT, Operation, Scope, Step, entries

_MOST_LITERAL_RANKS = 2**10


def _eliminations(builder: Builder, total: int) -> Iterator[tuple[int, Step, Scope]]:
    """The steps that drop variables, with those variables. A step's scope is dropped above it."""
    for position, value in builder.descend(total):
        if isinstance(value, Step) and (dropped := builder.dropped(value)):
            yield position, value, dropped


def _ranks(builder: Builder, scope: Scope) -> int:
    """Number a scope's joint states downwards. A large scope takes steps, not a literal."""
    if len(scope) == 1 or entries(builder.sizes, scope) <= _MOST_LITERAL_RANKS:
        return builder.literal(scope, np.arange(entries(builder.sizes, scope), 0, -1))
    high, low = scope[: len(scope) // 2], scope[len(scope) // 2 :]
    stride = float(entries(builder.sizes, low))
    terms = builder.contract(_ranks(builder, high), builder.literal((), stride), high)
    return builder.sum([terms, _ranks(builder, low)], scope)


def conditionals(builder: Builder, total: int) -> list[tuple[int, int]]:
    """P(a step's dropped variables | its scope), as its terms and their sums."""
    return [
        (builder.step(step.left, step.right, step.scope + dropped), position)
        for position, step, dropped in _eliminations(builder, total)
    ]


def best_states(builder: Builder, total: int) -> dict[int, int]:
    """For each maximized variable, a scalar: its state in one assignment that attains the total.

    A choice is an indicator, so that it too is made by steps, for all rows at once. Each is made
    given all before it, which keeps ties consistent.
    """
    chosen: dict[int, int] = {}

    def given(value: int) -> int:
        """A value at the states chosen so far. The latest goes last and alone, as all wait for it.

        Fixing the others one at a time too would read a sparse value nearly whole each time.
        """
        known = sorted(chosen.keys() & builder.scope(value), key=chosen.__getitem__)
        half = len(known) // 2
        for some in known[:half], known[half:-1], known[-1:]:
            indicator = builder.product([chosen[variable] for variable in some])
            value = builder.contract(indicator, value, {*builder.scope(value)} - {*some})
        return value

    for _, step, dropped in _eliminations(builder, total):
        if step.operation is Operation.MAX:
            score = builder.contract(given(step.left), given(step.right), dropped)
            tied = builder.step(score, builder.contract(UNIT, score, ()), dropped, Operation.EQUAL)
            rank = _ranks(builder, dropped)
            first = builder.step(rank, builder.contract(tied, rank, ()), dropped, Operation.EQUAL)
            for variable in dropped:
                chosen[variable] = builder.contract(UNIT, first, (variable,))
    return {
        variable: builder.contract(
            one, builder.literal((variable,), range(builder.sizes[variable])), ()
        )
        for variable, one in chosen.items()
    }
