"""Which form each gate takes in a query, and that form's factors."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tensorbn.model.gates import forms
from tensorbn.model.gates.gate import Gate
from tensorbn.model.gates.noisy import OrderedGate
from tensorbn.model.model import Model
from tensorbn.plan.problem import Star
from tensorbn.plan.program import Factor, Scope
from tensorbn.run.limits import too_expensive
from tensorbn.run.machine import default_memory

_FINDING_GROWTH = 0.05
"""A finding's signs need not cancel at all, but hundreds of them together are sure to."""
_ENTRY_BYTES = 16
"""An entry and one copy of it."""


class Part(NamedTuple):
    """Names one array of a node."""

    node: int
    form: str = "table"
    position: int = 0


class Gates:
    """Numbers the gates' hidden variables after the nodes, as they are first needed."""

    def __init__(self, model: Model, factor: Callable[[Part, Scope], Factor], signed: bool) -> None:
        self.model, self.factor, self.signed = model, factor, signed
        self.names, self.sizes = list(model.structure.names), list(model.structure.sizes)
        self.stars: dict[int, Star] = {}
        self._form = cache(self._new_form)

    def _new_form(self, node: int, form: str) -> forms.Form:
        gate = self.model.node(node)
        assert isinstance(gate, Gate)
        if form == "quiet":
            return forms.quiet(gate)
        # A plan does not count its tables, and these can be far larger than the model's.
        work = (1 + sum(gate.layout.sizes) * (form == "chain")) * len(gate.states) ** 2
        if (needed := _ENTRY_BYTES * work) > default_memory():
            raise too_expensive(needed, work, default_memory())
        return forms.FORMS[form](gate)

    def array(self, part: Part) -> np.ndarray:
        return self._form(part.node, part.form).factors[part.position][2]

    def _hide(self, hidden: Sequence[tuple[str, int]]) -> range:
        self.names += [name for name, _ in hidden]
        self.sizes += [size for _, size in hidden]
        return range(len(self.sizes) - len(hidden), len(self.sizes))

    def factors(self, node: int, *, observed: bool, quiet: bool) -> list[Factor]:
        """`observed` and `quiet` say what holds of the effect in every row."""
        family, parents = self.model.structure.families[node], self.model.structure.parents[node]
        sizes, form, _ = family.options
        states = len(family.states)
        if form in forms.SIGNED and not self.signed:
            form = None
        if quiet and form is None:
            form = "quiet"
        elif form is None and _product(sizes) <= sum(sizes) + states:  # The compact form's size.
            form = "table"
        if form == "table":
            forms.check_size(family.name, form, math.prod(sizes) * states)
            return [self.factor(Part(node), (*parents, node))]
        if form is None or (form == "chain" and parents):
            growth = _FINDING_GROWTH if observed else math.log(2 * states - 1)
            may_subtract = form is None and self.signed and issubclass(family.kind, OrderedGate)
            return self._star(node, growth if may_subtract else math.inf)
        found = self._form(node, form)
        variables = (*parents, node, *self._hide(found.hidden))
        return [
            self.factor(Part(node, form, position), tuple(variables[v] for v in scope))
            for position, (_, scope, _) in enumerate(found.factors)
        ]

    def _star(self, node: int, growth: float) -> list[Factor]:
        """The shape of the compact form, which the planner may turn into a chain."""
        name, states, parents = (
            self.names[node],
            self.sizes[node],
            self.model.structure.parents[node],
        )
        [level] = self._hide([(f"{name} bound", states)])
        partials = self._hide([(f"{name} before {self.names[p]}", states) for p in parents])
        self.stars[level] = Star(growth, partial(self._chain, node, partials))
        scopes = [(level,), *((parent, level) for parent in parents), (level, node)]
        return [self.factor(Part(node, "compact", i), scope) for i, scope in enumerate(scopes)]

    def _chain(self, node: int, partials: range, star: Sequence[Factor]) -> dict[Factor, Factor]:
        parents = self.model.structure.parents[node]
        by_position = {factor.key.part.position: factor for factor in star}
        causes = [position - 1 for position in by_position if 0 < position <= len(parents)]
        path = [*(partials[cause] for cause in causes), node]
        scopes = {0: (path[0],)}
        scopes |= {c + 1: (parents[c], path[i], path[i + 1]) for i, c in enumerate(causes)}
        return {
            by_position[position]: self.factor(Part(node, "chain", position), scope)
            for position, scope in scopes.items()
        }


def _product(sizes: Sequence[int]) -> float:
    """As a float, because the exact product of thousands of sizes takes quadratic time."""
    return math.prod(sizes, start=1.0)
