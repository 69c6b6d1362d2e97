"""Which directions are decided: graphs with the same links and colliders fit any rows equally."""

from collections.abc import Iterable, Iterator, Sequence

from tensorbn.learn.structure.constraints import Constraints
from tensorbn.learn.structure.directions import Arc
from tensorbn.learn.structure.graphs import Parents, ancestors_of, arcs_of, members


class PartialGraph:
    """Links, some of which have a direction. Those never form a cycle. Sets are bits.

    At first only the constraints give directions. A link is left out if they allow neither, or
    only one that closes a cycle.
    """

    def __init__(self, links: Iterable[Arc], constraints: Constraints) -> None:
        count = len(constraints.required)
        self.neighbours, self.parents, self._children = [0] * count, [0] * count, [0] * count
        for a, b in [*arcs_of(constraints.required), *links]:
            ways = [arc for arc in ((a, b), (b, a)) if constraints.allowed[arc]]
            if len(ways) == 2 or (ways and self.direct(*ways[0])):
                self.neighbours[a] |= 1 << b
                self.neighbours[b] |= 1 << a

    def may_direct(self, parent: int, child: int) -> bool:
        """Return whether this direction closes no cycle, and so reverses no arc either."""
        return not ancestors_of(self.parents, 1 << parent) >> child & 1

    def direct(self, parent: int, child: int) -> bool:
        """Give a link this direction if it may have it, and return whether it may."""
        if possible := self.may_direct(parent, child):
            self.parents[child] |= 1 << parent
            self._children[parent] |= 1 << child
        return possible

    def propagate(self, variables: Iterable[int]) -> None:
        """Direct what Meek's four rules decide, starting with the links of these variables."""
        waiting = list(variables)
        while waiting:
            for other in members(self._undirected(variable := waiting.pop())):
                for parent, child in (variable, other), (other, variable):
                    if self._is_forced(parent, child) and self.direct(parent, child):
                        waiting += [parent, child, *members(self._children[child])]
                        break

    def complete(self) -> Parents:
        """Direct the other links too, without a new collider where that can be done."""
        for variable in range(len(self.parents)):
            while others := self._undirected(variable):
                other = members(others)[0]
                if not self.direct(variable, other):
                    self.direct(other, variable)
                self.propagate([variable, other, *members(self._children[other])])
        return self.parents

    def unshielded(self) -> Iterator[tuple[int, int, int]]:
        """Yield each (x, centre, y) in which x and y are linked only to the centre."""
        for centre, around in enumerate(self.neighbours):
            for x in members(around):
                later = around >> x + 1 << x + 1
                yield from ((x, centre, y) for y in members(later & ~self.neighbours[x]))

    def _undirected(self, variable: int) -> int:
        return self.neighbours[variable] & ~self.parents[variable] & ~self._children[variable]

    def _is_forced(self, a: int, b: int) -> bool:
        """Whether b -> a would make a new collider or a cycle, now or later."""
        near, parents = self.neighbours, self.parents
        if parents[a] & ~near[b] or self._children[a] & parents[b]:
            return True
        between = self._undirected(a) & parents[b]
        return any(between & ~near[c] & ~(1 << c) for c in members(between)) or any(
            parents[c] & near[a] & ~near[b] for c in members(near[a] & parents[b])
        )


def decided_arcs(parents: Sequence[int], constraints: Constraints) -> set[Arc]:
    """Return the arcs that every equivalent graph within the constraints has too."""
    graph = PartialGraph(arcs_of(parents), constraints)
    for child, own in enumerate(parents):
        for parent in members(own):
            if own & ~graph.neighbours[parent] & ~(1 << parent):
                graph.direct(parent, child)
    graph.propagate(range(len(parents)))
    return set(arcs_of(graph.parents))
