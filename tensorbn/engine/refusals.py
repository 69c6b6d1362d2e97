"""What is said to a query that asks for too much, before it starts."""

import numbers

from tensorbn.advice import worded
from tensorbn.errors import ModelError, TooExpensive
from tensorbn.runtime.machine import default_memory
from tensorbn.wording import count_text, size_text, time_text

FOREVER = 1e9
"""Seconds. No limit allows this, so the slices of a cutset can be counted in 64 bits."""


def memory_limit(memory: float | None) -> int:
    """Return a query's `memory=` in bytes."""
    if memory is None:
        return default_memory()
    if not isinstance(memory, numbers.Real) or not memory > 0:
        raise ModelError(f"memory= takes a positive number of bytes, not {memory!r}.")
    return int(min(memory, 2**62))


def check_result_size(size: int, memory: int) -> None:
    """Refuse a result that the machine cannot hold. A result is not working memory."""
    if size > (limit := max(memory, 2 * default_memory())):
        raise TooExpensive(
            f"The result alone would take {size_text(size)}, and this machine has "
            f"{size_text(limit)}. Ask about fewer variables, or fewer rows at a time.",
            size,
            limit,
        )


def too_large(needed: int, work: int, memory: int) -> TooExpensive:
    """Return the error for a query that does not fit in memory."""
    return TooExpensive(
        f"This query needs {size_text(needed)} of working memory and {count_text(work)} "
        f"multiply-adds for one case, and the limit is {size_text(memory)}. "
        f"Ask about fewer variables, observe more, or allow more {worded('memory', '--memory')}.",
        needed,
        memory,
    )


def too_slow(seconds: float, limit: float, work: int, needed: int, memory: int) -> TooExpensive:
    """Return the error for a query that would take too long. Unsliced, it takes `needed` bytes."""
    cost = f"about {time_text(min(seconds, 1e300))}, for {count_text(work)} multiply-adds"
    if needed > memory:
        cost += f" within {size_text(memory)} of memory instead of {size_text(needed)}"
    more = f"allow more {worded('memory', '--memory')}, " * (needed > memory)
    message = (
        f"This query would take {cost}. Ask about fewer variables, observe more, {more}try "
        f"{worded('find_gates', 'infer --find-gates')}, or approximate with "
        f"{worded('loopy_posterior', 'infer --loopy')}."
    )
    if seconds < FOREVER:
        no_limit = worded("tbn.limits(seconds=math.inf)", "--time-limit inf")
        message += f" The limit is {time_text(limit)}, and {no_limit} lifts it."
    return TooExpensive(message, needed, memory, seconds)
