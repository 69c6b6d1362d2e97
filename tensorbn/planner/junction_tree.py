"""Junction trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tensorbn.program.builder import Builder
from tensorbn.program.program import Scope, Step


@dataclass(eq=False)
class Clique:
    """A maximal clique, and its link towards the root."""

    variables: frozenset[int]
    separator: frozenset[int]
    """What it shares with its parent. For the root, the variables that are never eliminated."""
    parent: "Clique | None" = None
    factors: list[int] = field(default_factory=list)
    """The positions of the scopes that were assigned to it."""


def junction_tree(
    scopes: Sequence[Scope], order: Sequence[int], keep: Scope, stages: Mapping[int, int]
) -> list[Clique]:
    """The cliques, each before its parent. The root holds all of `keep`.

    The variables that one clique eliminates are of one stage, so it may take them in any order.
    """
    rank = {variable: position for position, variable in enumerate(order)}
    rank.update(dict.fromkeys(keep, len(order)))

    def first(variables: Scope | frozenset[int]) -> int:
        return min(map(rank.__getitem__, variables), default=len(order))

    # A bucket gathers what mentions a variable when its turn comes. The last one gathers the rest.
    held: list[list[int]] = [[] for _ in range(len(order) + 1)]
    below: list[list[Clique]] = [[] for _ in held]
    for position, scope in enumerate(scopes):
        held[first(scope)].append(position)
    finished: dict[Clique, int | None] = {}
    for turn, (factors, children) in enumerate(zip(held, below, strict=True)):
        last = turn == len(order)
        variables = frozenset(keep if last else ()).union(
            *(scopes[position] for position in factors), *(child.separator for child in children)
        )
        separator = variables if last else variables - {order[turn]}
        clique = next((c for c in children if len(c.separator) == len(variables)), None)
        stage = None if last else stages.get(order[turn], 0)
        if clique is None or stage not in (None, finished[clique]):
            clique = Clique(variables, separator)
        else:  # The bucket is not maximal, so the child that covers it takes over its work.
            clique.separator = separator
            del finished[clique]
        finished[clique] = stage
        clique.factors += factors
        for child in children:
            if child is not clique:
                child.parent = clique
        if not last:
            below[first(separator)].append(clique)
    return _depth_first(list(finished))


def _depth_first(cliques: list[Clique]) -> list[Clique]:
    """Each subtree in one piece, so that few messages wait at a time."""
    children: dict[Clique | None, list[Clique]] = {}
    for clique in cliques:
        children.setdefault(clique.parent, []).append(clique)
    ordered, stack = [], children[None]
    while stack:
        ordered.append(stack.pop())
        stack += children.get(ordered[-1], ())
    return ordered[::-1]


def junction_tree_of_steps(builder: Builder, root: int) -> dict[Clique, list[int]]:
    """The cliques that a tree of steps passes through, each before its parent, with its message."""
    top = Clique(frozenset(builder.scope(root)), frozenset(builder.scope(root)))
    messages = {top: [root]}
    stack = [(root, top)]
    while stack:
        position, clique = stack.pop()
        value = builder.values[position]
        if isinstance(value, Step):
            variables = frozenset(builder.scope(value.left) + builder.scope(value.right))
            if variables >= clique.variables:
                clique.variables = variables
            elif not variables <= clique.variables:
                clique = Clique(variables, frozenset(value.scope), clique)
                messages[clique] = [position]
            stack += (value.left, clique), (value.right, clique)
    return dict(reversed(messages.items()))
