"""Steps that tell, for each row, whether plain floats kept the promised digits."""

import math
from collections.abc import Callable, Set
from dataclasses import replace

import numpy as np

from tensorbn.program.builder import Builder
from tensorbn.program.program import ROW, UNIT, Factor, Operation, Program, Source

FAINT_BITS = -500
"""log2 of the size below which an entry is *faint*. Two larger ones have a normal product."""
_LEAST_BITS = -1010

_ABSOLUTE, _RELATIVE = 5e-10, 5e-7
"""Half of the promised errors. The other half is left to everything else."""
_EPSILON = 2.0**-53


def values_to_watch(
    program: Program, floor_of: Callable[[Factor], float], watched: Set[int] = frozenset()
) -> frozenset[int]:
    """Return values such that nothing underflows unless one of them has a faint entry.

    A product of non-zero entries is at least the product of their floors, and a sum is no smaller.
    Where that bound would leave the range of floats, an operand is watched, which raises its floor.
    Most networks of up to a hundred nodes need none.

    Args:
        floor_of: log2 of the smallest non-zero entry that a factor can have.
        watched: Values to include in any case.
    """
    chosen, floors = set(watched), list[float]()
    for i, value in enumerate(program.values):
        if type(value) is Factor:
            floor = floor_of(value)
        elif value[3] is Operation.EQUAL:
            floor = 0
        else:
            operands: tuple = value[:2]
            while (floor := floors[operands[0]] + floors[operands[1]]) < _LEAST_BITS:
                chosen.add(lower := min(operands, key=floors.__getitem__))
                floors[lower] = FAINT_BITS
        floors.append(max(floor, FAINT_BITS) if i in watched else floor)
    return frozenset(chosen)


def with_alarms(program: Program, watched: Set[int]) -> Program:
    """Return the program with an alarm for each watched value. That of `UNIT` always rings."""
    if not watched:
        return replace(program, alarms=())
    builder, alarms = Builder.continuing(program), []
    for value in sorted(watched):
        alarm = value and builder.step(UNIT, value, (), Operation.FAINT)
        for level in range(builder.levels[alarm] - 1, ROW - 1, -1):
            alarm = builder.step(UNIT, alarm, (), reduced_to=level)
        alarms.append(alarm)
    return builder.extend(program, alarms=tuple(alarms))


def with_margins(program: Program) -> Program:
    """Return the program with a bound on its rounding error, if any of its literals is negative.

    Each term of a result is rounded at most r times, so the result is off by at most r * eps * A,
    where A is the same result on absolute values. Its *margin* is the result less the least that
    it must be for that error to be within the promise. Totals and divisors get the absolute
    promise, and each entry of an answer the relative one.
    """
    signed = {
        i: np.abs(numbers)
        for i, factor in program.factors()
        if factor.source is Source.LITERAL and (numbers := np.frombuffer(factor.content)).min() < 0
    }
    if not signed:
        return program
    builder = Builder.continuing(program)
    absolute = {i: builder.literal(builder.scope(i), numbers) for i, numbers in signed.items()}
    # A table's entry is a sum of a row's entries, divided by the sum of them all.
    roundings = (2 * max(program.sizes) + 1) * sum(1 for _ in program.factors())
    for i, step in program.steps():
        roundings += program.terms(step) // program.entries[i]
        if step.left in absolute or step.right in absolute:
            left, right = (absolute.get(operand, operand) for operand in step[:2])
            absolute[i] = builder.step(left, right, *step[2:])
    tolerances = {output.value: _RELATIVE for output in program.outputs}
    tolerances |= dict.fromkeys([*program.totals, *(o.divisor for o in program.outputs)], _ABSOLUTE)
    margins = []
    for value in sorted(tolerances.keys() & absolute):
        least = 2 * _EPSILON * min(roundings, 2**60) / tolerances[value]  # A posterior is a ratio.
        scope = builder.scope(value)
        allowance = builder.step(absolute[value], builder.literal((), -least), scope)
        margins.append(builder.step(value, allowance, scope, Operation.ADD))
    return builder.extend(program, margins=tuple(margins))


def literal_floor(factor: Factor) -> float:
    """Return log2 of a literal's smallest non-zero entry, or 0 if that is more."""
    sizes = np.abs(np.frombuffer(factor.content))
    return math.log2(sizes.min(initial=1, where=sizes > 0))
