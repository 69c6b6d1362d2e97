"""Gates as chains of partial results, in an order that suits the rest of the network.

A chain subtracts nothing, but passes through its causes in turn, and a poor order can cost a
million times more than a good one. So the order is read off a junction tree of the gates as stars.
"""

from collections.abc import Sequence

from tensorbn.planner.junction_tree import Clique, junction_tree
from tensorbn.planner.problem import Problem
from tensorbn.planner.triangulation import Order
from tensorbn.program.program import Factor, Scope, entries


def chained(
    problem: Problem, factors: Sequence[Factor], order: Order, keep: Scope
) -> tuple[tuple[Factor, ...], Order]:
    """The factors with every star as a chain, and an order that follows the one for the stars."""
    cliques = junction_tree([f.scope for f in factors], order.variables, keep, problem.stages)
    sequence = [factors[i] for c in _walk(problem.sizes, cliques) for i in c.factors]
    # Leaks and observed causes join no variables, so they cost least at the start of a chain.
    sequence.sort(key=lambda f: len(f.scope) != 1 or f.scope[0] not in problem.stars)
    stars: dict[int, list[Factor]] = {}
    for factor in sequence:
        for hidden in filter(problem.stars.__contains__, factor.scope):
            stars.setdefault(hidden, []).append(factor)
    links: dict[Factor, Factor | None] = {}
    for hidden, own in stars.items():
        links.update(dict.fromkeys(own))
        links.update(problem.stars[hidden].chain(own))
    sequence = [link for factor in sequence if (link := links.get(factor, factor))]

    last = {v: turn for turn, factor in enumerate(sequence) for v in factor.scope if v not in keep}
    variables = sorted(last, key=lambda v: (problem.stages.get(v, 0), last[v]))
    cliques = junction_tree([f.scope for f in sequence], variables, keep, problem.stages)
    # As in `triangulate`, each elimination counts, also where several share a clique.
    total = sum(
        min(entries(problem.sizes, c.variables), 2**1000)
        * (1 + (len(c.variables - c.separator) > 1))
        for c in cliques
    )
    return tuple(sequence), Order(variables, total)


def _walk(sizes: Sequence[int], cliques: Sequence[Clique]) -> list[Clique]:
    """The cliques, each after its subtree, in the order that widens them least.

    A chain that enters a subtree brings along the message from the subtrees before it. So the
    heaviest goes first, after any whose message has a single variable.
    """
    weight = {clique: entries(sizes, clique.variables) for clique in cliques}
    children: dict[Clique, list[Clique]] = {clique: [] for clique in cliques}
    walk: list[Clique] = []
    for clique in cliques:
        if clique.parent is not None and len(clique.separator) > 1:
            weight[clique.parent] += weight[clique]
            children[clique.parent].append(clique)
            continue
        block, stack = [], [clique]
        while stack:
            block.append(stack.pop())
            stack += sorted(children[block[-1]], key=weight.__getitem__, reverse=True)
        walk += reversed(block)
    return walk
