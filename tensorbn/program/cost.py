"""What a segment takes, counted from its shapes alone."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from tensorbn.program.program import Factor, Operation, Program, Source

if TYPE_CHECKING:
    from tensorbn.program.stages import Segment


class Cost(NamedTuple):
    """For one lane."""

    steps: int
    multiply_adds: int
    looped: int
    """The multiply-adds that no matrix product takes."""
    moved: int
    """The entries that the steps read and write."""
    peak_entries: int
    """The most entries alive at once when the steps run in order, temporary copies included."""
    depth: int
    """The most steps on any path."""


_LEAST_REUSE = 4
"""With so many multiply-adds for each entry that it moves, any step is a matrix product."""


def is_matrix_product(terms: int, moved: int) -> bool:
    """Return whether a sum of products of two lanes' own operands repays a product per lane."""
    return terms >= _LEAST_REUSE * moved


def cost_of(segment: "Segment") -> Cost:
    """Count the work and the memory of a segment."""
    program = segment.program
    size = list(program.entries)
    last_read = {operand: i for i, step in segment.steps for operand in step[:2]}
    written = [value for values in segment.results.values() for value in values]
    live = 0
    for i, factor in segment.inputs.items():
        last_read[i] = -1  # It is a view of its port, which stays.
        if segment.is_constant(i):
            size[i] = 0
        elif segment.level or factor.source is not Source.PORT:
            live += size[i]
    last_read.update(dict.fromkeys(written, -1))
    depth = dict.fromkeys(segment.inputs, 0)
    peak = work = looped = all_moved = 0
    for i, step in segment.steps:
        left, right, _, operation, _ = step
        work += (terms := program.terms(step))
        operands = size[left] + size[right]
        all_moved += (moved := operands + size[i])
        has_matrix = step.reduced_to == 0 or not (size[left] and size[right])
        if operation or not (has_matrix or is_matrix_product(terms, moved)):
            looped += terms
        live += size[i]
        # Either operand may be copied into the layout of a matrix product. A maximum has no BLAS,
        # and goes through the products in pieces of its result's size.
        peak = max(peak, live + operands + 5 * size[i] * (operation is Operation.MAX))
        live -= size[left] * (last_read[left] == i)
        live -= size[right] * (last_read[right] == i and left != right)
        depth[i] = 1 + max(depth[left], depth[right])
    peak = max(peak, live + 2 * sum(map(program.entries.__getitem__, written)))
    return Cost(len(segment.steps), work, looped, all_moved, peak, max(depth.values()))


def density_of(program: Program, of_factor: Callable[[Factor], float]) -> float:
    """Estimate the share of a program's terms that have no zero factor, if zeros lie at random."""
    full: list[float] = []
    non_zero = every = 1.0
    for i, value in enumerate(program.values):
        if isinstance(value, Factor):
            full.append(of_factor(value))
            continue
        terms, both = min(program.terms(value), 2**500), full[value.left] * full[value.right]
        full.append(1 - (1 - both) ** (terms / min(program.entries[i], 2**500)))
        if program.levels[i]:
            non_zero, every = non_zero + both * terms, every + terms
    return non_zero / every
