"""Lazy propagation towards the root (Madsen and Jensen): a message is a set of factors."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache

import opt_einsum

from tensorbn.planner.junction_tree import Clique
from tensorbn.planner.relevance import connected
from tensorbn.program.builder import Builder
from tensorbn.program.program import UNIT

_ROWS = -1
"""Stands for the row axis, so that factors that no row changes meet each other first."""

_TYPICAL_ROWS = 16
_EXHAUSTIVE_OPERANDS = 4
"""Up to here, the best path costs little more to find than a greedy one."""


def collect(
    builder: Builder, cliques: Sequence[Clique], factors: Sequence[int]
) -> dict[Clique, list[int]]:
    """The message that each clique sends to its parent. The root's is the result.

    A clique multiplies only the factors that mention a variable outside its separator, and only
    with those that they share such a variable with. The others travel on as they are.
    """
    waiting = {clique: [factors[position] for position in clique.factors] for clique in cliques}
    messages = {}
    for clique in cliques:
        values = _merge_alike(builder, waiting.pop(clique))
        dropped = [set(builder.scope(value)) - clique.separator for value in values]
        messages[clique] = [
            eliminate(builder, [values[i] for i in group], clique.separator)
            for group in connected(dropped)
        ]
        if clique.parent is not None:
            waiting[clique.parent] += messages[clique]
    return messages


def _merge_alike(builder: Builder, values: Iterable[int]) -> list[int]:
    """Multiply factors of equal scope, which costs no more than carrying them."""
    alike: dict[tuple[frozenset[int], int], list[int]] = {}
    for value in values:
        alike.setdefault((frozenset(builder.scope(value)), builder.levels[value]), []).append(value)
    return [group[0] if len(group) == 1 else builder.product(group) for group in alike.values()]


def eliminate(builder: Builder, values: Sequence[int], keep: Set[int]) -> int:
    """The product of the values, summed down to `keep`, in the order that opt_einsum finds."""
    mentions = Counter(variable for value in values for variable in builder.scope(value))

    def contract(left: int, right: int) -> int:
        present = builder.scope(left) + builder.scope(right)
        mentions.subtract(present)
        result = builder.contract(left, right, [v for v in present if mentions[v] or v in keep])
        mentions.update(builder.scope(result))
        return result

    operands = [contract(UNIT, value) for value in values]
    if len(operands) < 3:
        return contract(*operands) if len(operands) == 2 else operands[0]
    # Numbering the variables as they appear lets repeated shapes share one search.
    number = {_ROWS: 0}
    inputs = tuple(
        frozenset(
            number.setdefault(v, len(number))
            for v in builder.scope(value) + (_ROWS,) * (builder.levels[value] > 0)
        )
        for value in operands
    )
    output = frozenset(n for v, n in number.items() if v in keep or v == _ROWS)
    sizes = tuple(_TYPICAL_ROWS if v == _ROWS else builder.sizes[v] for v in number)
    for positions in _path(inputs, output, sizes):
        result, *others = (operands.pop(position) for position in sorted(positions, reverse=True))
        for other in others:
            result = contract(result, other)
        operands.append(result)
    return operands[0]


@lru_cache(maxsize=4096)
def _path(
    inputs: tuple[frozenset[int], ...], output: frozenset[int], sizes: tuple[int, ...]
) -> list[tuple[int, ...]]:
    paths = opt_einsum.paths
    search = paths.optimal if len(inputs) <= _EXHAUSTIVE_OPERANDS else paths.greedy
    return search(list(inputs), output & frozenset().union(*inputs), dict(enumerate(sizes)))
