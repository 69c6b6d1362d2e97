"""What a question needs: no barren variable, and nothing that the evidence cuts off."""

from collections.abc import Callable, Iterable, Sequence, Set

from tensorbn.program.program import Scope


def ancestors(parents: Sequence[Scope], variables: Iterable[int]) -> set[int]:
    """The variables and all above them. Everything else is barren: it sums to one."""
    found = set(variables)
    stack = list(found)
    while stack:
        for parent in parents[stack.pop()]:
            if parent not in found:
                found.add(parent)
                stack.append(parent)
    return found


def children_of(parents: Sequence[Scope]) -> list[Scope]:
    children: list[list[int]] = [[] for _ in parents]
    for child, own in enumerate(parents):
        for parent in own:
            children[parent].append(child)
    return list(map(tuple, children))


def requisite(
    parents: Sequence[Scope], targets: Iterable[int], observed: Set[int], weighted: Set[int]
) -> tuple[set[int], set[int]]:
    """The observations, and the nodes' tables, that the targets' posterior can depend on.

    This is Shachter's Bayes-ball. A `weighted` node counts as having an observed child.
    """
    children = children_of(parents)
    met: set[int] = set()
    went_up: set[int] = set()
    went_down: set[int] = set()
    stack = [(target, True) for target in targets]
    while stack:
        node, from_child = stack.pop()
        met.add(node)
        up = not from_child if node in observed else from_child or node in weighted
        if up and node not in went_up:
            went_up.add(node)
            stack += [(parent, True) for parent in parents[node]]
        if node not in observed and node not in went_down:
            went_down.add(node)
            stack += [(child, False) for child in children[node]]
    return met & observed, went_up


def connected(scopes: Sequence[Iterable[int]]) -> list[list[int]]:
    """The positions of the scopes, grouped so that no two groups share a variable."""
    holders: dict[int, list[int]] = {}
    for position, scope in enumerate(scopes):
        for variable in scope:
            holders.setdefault(variable, []).append(position)
    groups, unseen = [], set(range(len(scopes)))
    for start in range(len(scopes)):
        if start in unseen:
            unseen.remove(start)
            group = [start]
            for position in group:
                for variable in scopes[position]:
                    fresh = unseen.intersection(holders.pop(variable, ()))
                    unseen -= fresh
                    group += fresh
            groups.append(sorted(group))
    return groups


def split_while_cheaper(
    sinks: Sequence[int], cost: Callable[[Sequence[int]], float], floor: float
) -> tuple[float, list[Sequence[int]]]:
    """Groups of sinks to answer apart, and their cost. No group can cost less than `floor`.

    Answering all at once leaves nothing barren, and answering each alone repeats shared work.
    Either can be hundreds of times worse than the other, so halve for as long as it may pay.
    """
    whole = cost(sinks)
    if len(sinks) > 1 and whole > 2 * floor:
        middle = len(sinks) // 2
        left, first = split_while_cheaper(sinks[:middle], cost, floor)
        if left + floor < whole:
            right, second = split_while_cheaper(sinks[middle:], cost, floor)
            if left + right < whole:
                return left + right, first + second
    return whole, [sinks]
