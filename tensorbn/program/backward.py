"""The backward pass, which distributes the root's result to every clique without dividing."""

from collections.abc import Iterable, Iterator

from tensorbn.program.builder import Builder
from tensorbn.program.program import UNIT, Step, entries


def adjoints(builder: Builder, total: int, wanted: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Pairs of a value and d total / d value, for the wanted values and all on the way to them.

    For c = sum(a * b), the adjoint of a is sum(adjoint(c) * b). It has no axis for a variable
    that it does not depend on. Steps are added as the pairs are drawn, depth first, so a caller
    that uses each adjoint at once keeps few of them alive. If the total is not a scalar, every
    adjoint keeps its axes.
    """
    tree = list(builder.descend(total))
    needed = set(wanted)
    for position, value in reversed(tree):
        if isinstance(value, Step) and not needed.isdisjoint(value[:2]):
            needed.add(position)
    stack = [(total, UNIT, UNIT)]
    while stack:
        position, above, sibling = stack.pop()
        value = builder.values[position]
        adjoint = builder.contract(above, sibling, value.scope + builder.scope(total))
        yield position, adjoint
        if isinstance(value, Step):
            pairs = (value.left, value.right), (value.right, value.left)
            stack += [(operand, adjoint, other) for operand, other in pairs if operand in needed]


def marginals(
    builder: Builder, total: int, variables: Iterable[int]
) -> tuple[dict[int, int], dict[int, int]]:
    """The unnormalized marginal of each variable, and the adjoints that it took.

    Any value times its adjoint is the joint of its scope, so the smallest one serves.
    """
    smallest: dict[int, tuple[int, int]] = {}
    for position, value in builder.descend(total):
        size = entries(builder.sizes, value.scope)
        for variable in value.scope:
            if variable not in smallest or size < smallest[variable][0]:
                smallest[variable] = size, position
    hosted: dict[int, list[int]] = {}
    for variable in variables:
        hosted.setdefault(smallest[variable][1], []).append(variable)
    answers, found = {}, {}
    for position, adjoint in adjoints(builder, total, hosted):
        found[position] = adjoint
        if guests := hosted.get(position):
            joint = builder.contract(position, adjoint, guests)
            answers.update({v: builder.contract(UNIT, joint, (v,)) for v in guests})
    return answers, found
