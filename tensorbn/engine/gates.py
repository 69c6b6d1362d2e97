"""Which form each gate takes in a query, and that form's factors."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tensorbn.engine.ports import Layout
from tensorbn.engine.refusals import too_large
from tensorbn.model.gates import forms
from tensorbn.model.gates.noisy import OrderedGate
from tensorbn.model.node import assemble
from tensorbn.planner.problem import Star
from tensorbn.program.builder import literal
from tensorbn.program.program import Factor, Scope, Source
from tensorbn.runtime.machine import default_memory

_FINDING_GROWTH = 0.05
"""A finding's signs need not cancel at all, but hundreds of them together are sure to."""
_TERM_BYTES = 32
"""For a cell that is added into a factor: its two indices, its value and the entry."""


class Gates:
    """Numbers the gates' hidden variables after the nodes, as they are first needed."""

    def __init__(
        self, layout: Layout, table: Callable[..., Factor], picked: frozenset[int], signed: bool
    ) -> None:
        """`table` makes a factor from a node, a port, an offset and the variables of its axes."""
        self.layout, self.structure, self.table = layout, layout.structure, table
        self.picked, self.signed = picked, signed
        self.names, self.sizes = list(self.structure.names), list(self.structure.sizes)
        self.stars: dict[int, Star] = {}
        self.signed_forms = False
        """Whether any gate has been given a form that subtracts."""

    def factors(self, node: int, *, observed: bool, quiet: bool) -> list[Factor]:
        """Return a gate's factors. `observed` and `quiet` say what holds of it in every row."""
        family, parents = self.structure.families[node], self.structure.parents[node]
        sizes, form, _ = family.options
        states, gate = len(family.states), assemble(family, None)
        if form in forms.SIGNED and not self.signed:
            form = None
        if quiet and form is None:
            return self._pieces(node, forms.quiet(gate), ())  # type: ignore[arg-type]
        if form is None and math.prod(sizes, start=1.0) <= sum(sizes) + states:
            form = "table"  # It is no larger than the compact form.
        # A plan does not count its tables, and these can be far larger than the model's.
        work = self.layout.rows_like(node) * states**2
        if (needed := _TERM_BYTES * work) > default_memory():
            raise too_large(needed, work, default_memory())
        if form is None or (form == "chain" and parents):
            growth = _FINDING_GROWTH if observed else math.log(2 * states - 1)
            may_subtract = form is None and self.signed and issubclass(family.kind, OrderedGate)
            return self._star(node, gate, growth if may_subtract else math.inf)
        found = forms.FORMS[form](gate)
        factors = self._pieces(node, found, self._hide(found.hidden))
        if form != "table":
            return factors
        forms.check_size(family.name, form, math.prod(sizes) * states)
        scope = tuple(v for v in (*parents, node) if v not in self.picked)
        level = max(factor.level for factor in factors)
        return [Factor(Source.PRODUCT, scope, level, content=tuple(factors))]

    def _hide(self, hidden: Sequence[tuple[str, int]]) -> range:
        self.names += [name for name, _ in hidden]
        self.sizes += [size for _, size in hidden]
        return range(len(self.sizes) - len(hidden), len(self.sizes))

    def _pieces(self, node: int, form: forms.Form, hidden: Sequence[int]) -> list[Factor]:
        variables = (*self.structure.parents[node], node, *hidden)
        return [
            self._piece(node, piece, tuple(map(variables.__getitem__, piece.scope)))
            for piece in form.pieces
        ]

    def _piece(self, node: int, piece: forms.Piece, scope: Scope) -> Factor:
        if isinstance(piece.entries, forms.Recipe):
            port, offset = self.layout.gate_rows(node, piece.entries, piece.rows.start)
            return self.table(node, port, offset, scope)
        fixed, self.signed_forms = literal(scope, piece.entries), True
        if node not in self.picked or node not in scope:
            return fixed
        # Only a port can be picked from, so the effect's indicator selects the literal's entries.
        [hidden] = self._hide([(self.names[node], self.sizes[node])])
        pair = (
            fixed._replace(scope=tuple(hidden if v == node else v for v in scope)),
            self.table(node, "", 0, (hidden,)),
        )
        rest = tuple(v for v in scope if v != node)
        return Factor(Source.PRODUCT, rest, pair[1].level, content=pair)

    def _star(self, node: int, gate: Any, growth: float) -> list[Factor]:
        """Return factors in the shape of the compact form, which the planner may make a chain."""
        chain, parents = forms.chain(gate), self.structure.parents[node]
        [level] = self._hide([(f"{gate.name} bound", self.sizes[node])])
        if growth < math.inf:
            star = self._pieces(node, forms.compact(gate), (level,))
        else:  # Only their scopes are ever read.
            scopes = [(level,), *((parent, level) for parent in parents), (level, node)]
            star = [self.table(node, "star", i, scope) for i, scope in enumerate(scopes)]
        positions = {factor: position for position, factor in enumerate(star[:-1])}
        linked = partial(self._chain, node, chain.pieces, self._hide(chain.hidden), positions)
        self.stars[level] = Star(growth, linked)
        return star

    def _chain(
        self,
        node: int,
        pieces: Sequence[forms.Piece],
        partials: range,
        positions: dict[Factor, int],
        star: Sequence[Factor],
    ) -> dict[Factor, Factor]:
        parents = self.structure.parents[node]
        by_position = {positions[factor]: factor for factor in star if factor in positions}
        causes = [position - 1 for position in by_position if position]
        path = [*(partials[cause] for cause in causes), node]
        scopes: dict[int, Scope] = {0: (path[0],)}
        scopes |= {c + 1: (parents[c], path[i], path[i + 1]) for i, c in enumerate(causes)}
        return {
            by_position[at]: self._piece(node, pieces[at], scope) for at, scope in scopes.items()
        }
