"""How far rounding can move the answers of a program that subtracts.

The program adds up products of its factors' entries. Each product is rounded at most `roundings`
times on its way, so any answer is off by at most roundings * eps * A, where A is the total of the
same program on absolute values. Beside the true total Z, that is small only if little cancels.
"""

import math

from tensorbn.model.gates.forms import SIGNED
from tensorbn.plan.program import Program, Source

_TOLERANCE = 5e-10
"""Half of the promised error. The other half is left to everything else."""
_EPSILON = 2.0**-53


def is_signed(program: Program) -> bool:
    tables = (factor for _, factor in program.factors() if factor.source is Source.TABLE)
    return any(factor.key.part.form in SIGNED for factor in tables)


def most_cancellation(program: Program) -> float:
    """The largest ln(A / Z) at which the answers can be trusted."""
    # A table's entry is a sum of a row's entries, divided by the sum of them all.
    per_entry = 2 * max(program.sizes) + 1
    roundings = per_entry * sum(1 for _ in program.factors())
    roundings += sum(program.terms(step) // program.entries[i] for i, step in program.steps())
    return math.log(_TOLERANCE / (2 * _EPSILON)) - math.log(roundings)  # A posterior is a ratio.
