"""The decoding pass: from the root back down, a step's variables are fixed given those above."""

from collections.abc import Iterator

from tensorbn.program.builder import Builder
from tensorbn.program.program import UNIT, Operation, Scope, Step, entries


def _eliminations(builder: Builder, total: int) -> Iterator[tuple[int, Step, Scope]]:
    """The steps that drop variables, with those variables. A step's scope is dropped above it."""
    for position, value in builder.descend(total):
        if isinstance(value, Step) and (dropped := builder.dropped(value)):
            yield position, value, dropped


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
            rank = builder.literal(dropped, range(entries(builder.sizes, dropped), 0, -1))
            first = builder.step(rank, builder.contract(tied, rank, ()), dropped, Operation.EQUAL)
            for variable in dropped:
                chosen[variable] = builder.contract(UNIT, first, (variable,))
    return {
        variable: builder.contract(
            one, builder.literal((variable,), range(builder.sizes[variable])), ()
        )
        for variable, one in chosen.items()
    }
