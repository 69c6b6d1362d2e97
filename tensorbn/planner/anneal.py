"""A cheaper tree of steps for the same product, by simulated annealing.

The move is a rotation, (x y) z -> (x z) y, which changes one intermediate value and two steps
(Kalachev, Panteleev and Yung, 2021).
"""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tensorbn.program.builder import Builder
from tensorbn.program.program import Factor, Scope, Step, entries

_BITS_PER_DOUBLING = 5
"""A scope is a bit mask in which a variable takes bits in proportion to the logarithm of its size.
Counting bits then gives the scope's size, exactly for 2 and 4 states and within 1% for 3 and 7."""

_MOVABLE_STEPS = 2500
"""Only the costliest steps move, which bounds the length of a mask."""

_ZERO_TERM = 0.03
"""What a zero term is charged, as it is still planned and may run on the dense lowering."""

_ROUNDS = 50
_WRITE = 1.5
"""Writing an entry takes about as long as this many multiply-adds."""


class _Tree:
    """Mutable steps. A node is a position in each list, and the root is the last."""

    def __init__(self, builder: Builder, root: int) -> None:
        self.left: list[int] = []
        self.right: list[int] = []
        self.value: list[int] = []
        waiting: list[int] = []
        for position, value in reversed(list(builder.descend(root))):
            self.right.append(waiting.pop() if isinstance(value, Step) else -1)
            self.left.append(waiting.pop() if isinstance(value, Step) else -1)
            waiting.append(len(self.value))
            self.value.append(position)
        self.scopes = [builder.scope(value) for value in self.value]
        self.varies = [int(builder.levels[value] > 0) for value in self.value]

    def stages(self, builder: Builder, of_variable: Mapping[int, int]) -> list[int]:
        """Each step's stage: that of the variables it drops, or else that of the step above it."""
        stages = [0] * len(self.value)
        for node in reversed(range(len(stages) if of_variable else 0)):
            if isinstance(step := builder.values[self.value[node]], Step):
                if dropped := builder.dropped(step):
                    stages[node] = of_variable.get(dropped[0], 0)
                stages[self.left[node]] = stages[self.right[node]] = stages[node]
        return stages

    def rebuild(self, source: Builder, target: Builder) -> int:
        nodes, stack = [], [len(self.value) - 1]
        while stack:
            nodes.append(node := stack.pop())
            if self.left[node] >= 0:
                stack += self.left[node], self.right[node]
        built: dict[int, int] = {}
        for node in reversed(nodes):
            value = source.values[self.value[node]]
            if isinstance(value, Step):
                left, right = built.pop(self.left[node]), built.pop(self.right[node])
                built[node] = target.contract(left, right, self.scopes[node])
            else:
                built[node] = target.factor(value)
        return built[nodes[0]]


def anneal(
    source: Builder,
    root: int,
    target: Builder,
    moves: int,
    density: Callable[[Factor], float],
    stages: Mapping[int, int],
    *,
    backward: bool,
) -> int:
    """Add to `target` a tree equal to the one under `root`, and return its root. Repeatable.

    Only non-zero terms are counted. `density` gives the share of a factor's entries that are not
    zero, and they are taken to lie at random. Steps of different stages keep their order.
    """
    tree = _Tree(source, root)
    left, right, varies, scopes = tree.left, tree.right, tree.varies, tree.scopes
    stage = tree.stages(source, stages)
    terms = {
        node: min(entries(source.sizes, {*scopes[left[node]], *scopes[right[node]]}), 2**500)
        for node, operand in enumerate(left)
        if operand >= 0
    }
    full: list[float] = []
    for node, position in enumerate(tree.value):
        if isinstance(value := source.values[position], Step):
            each = terms[node] / min(entries(source.sizes, value.scope), 2**500)
            full.append(1 - (1 - full[left[node]] * full[right[node]]) ** each)
        else:
            full.append(density(value))
    movable = heapq.nlargest(_MOVABLE_STEPS, terms, key=terms.__getitem__)
    if len(movable) < 2:
        return tree.rebuild(source, target)
    bits = _Bits(source.sizes)
    masks = [0] * len(left)
    for node in movable:
        for near in node, left[node], right[node]:
            masks[near] = bits.mask(scopes[near])
    size = [2 ** min(count / _BITS_PER_DOUBLING, 500) for count in range(bits.used + 1)]
    # By the number of operands that vary: the backward pass repeats the step for each of them.
    weight = (0.02, 1 + backward, 1 + 2 * backward)
    write = _WRITE * (1 + backward)

    def price(a: int, b: int, mask: int) -> tuple[float, float]:
        """The cost of a step, and the density of its result."""
        count, kept = size[(masks[a] | masks[b]).bit_count()], size[mask.bit_count()]
        both, moving = full[a] * full[b], varies[a] + varies[b]
        result = 1 - (1 - both) ** (count / kept)
        work = count * (both + _ZERO_TERM) * weight[moving]
        return work + write * kept * result if moving else work, result

    cost = [0.0] * len(left)
    for node in movable:
        cost[node], _ = price(left[node], right[node], masks[node])

    random = np.random.default_rng(0)
    best = sum(cost), left[:], right[:], masks[:]
    count = moves // _ROUNDS
    for coldness in np.geomspace(2.5, 40, _ROUNDS):
        attention = np.sqrt([cost[node] for node in movable])
        for top, side, tolerance in zip(
            random.choice(movable, count, p=attention / attention.sum()).tolist(),
            random.integers(0, 4, count).tolist(),
            ((1 - random.random(count)) ** (-1 / coldness)).tolist(),
            strict=True,
        ):
            inner, z = (left[top], right[top]) if side & 1 else (right[top], left[top])
            if not cost[inner] or stage[inner] != stage[top]:
                inner, z = z, inner
                if not cost[inner] or stage[inner] != stage[top]:
                    continue
            x, y = (left[inner], right[inner]) if side & 2 else (right[inner], left[inner])
            before = masks[inner], varies[inner], full[inner]
            masks[inner] = (masks[x] | masks[z]) & (masks[y] | masks[top])
            varies[inner] = varies[x] | varies[z]
            below, full[inner] = price(x, z, masks[inner])
            allowed = (cost[inner] + cost[top]) * tolerance - below
            if allowed > 0 and (above := price(inner, y, masks[top])[0]) <= allowed:
                left[inner], right[inner], left[top], right[top] = x, z, inner, y
                cost[inner], cost[top] = below, above
            else:
                masks[inner], varies[inner], full[inner] = before
        if sum(cost) < best[0]:
            best = sum(cost), left[:], right[:], masks[:]
    _, tree.left, tree.right, masks = best
    for node in movable:
        scopes[node] = bits.scope(masks[node])
    return tree.rebuild(source, target)


class _Bits:
    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = sizes
        self.used = 0
        self._masks: dict[int, int] = {}
        self._ending_at: dict[int, int] = {}

    def mask(self, scope: Scope) -> int:
        for variable in scope:
            if variable not in self._masks:
                width = max(1, round(_BITS_PER_DOUBLING * math.log2(self.sizes[variable])))
                self._masks[variable] = ((1 << width) - 1) << self.used
                self.used += width
                self._ending_at[self.used] = variable
        return sum(map(self._masks.__getitem__, scope))

    def scope(self, mask: int) -> Scope:
        variables = []
        while mask:
            variables.append(self._ending_at[mask.bit_length()])
            mask ^= self._masks[variables[-1]]
        return tuple(variables)
