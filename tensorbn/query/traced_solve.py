"""A diagram's expected utility inside the caller's `jit`, `vmap` or `grad`.

The policies are found with no derivatives, and then evaluated. A small change leaves the best
policies as they are, so their derivatives are those of the maximum.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from tensorbn.arrays import Array
from tensorbn.engine import Goal, Question, TracedModel, evaluate, on_any_mesh
from tensorbn.errors import TooExpensive
from tensorbn.evidence.arrays import Arrays, arrays_of
from tensorbn.evidence.traced import TracedCases, traced_cases
from tensorbn.floats import fixed
from tensorbn.model.diagram import Decision, InfluenceDiagram
from tensorbn.model.structure import Structure
from tensorbn.program.program import Scope, entries
from tensorbn.query.strategy import best_options, policies_fit, recall_of

_MOST_ROUNDS = 100
"""Only rounding could keep policies taking turns for so long."""


class TracedSolution(NamedTuple):
    expected_utility: Array
    possible: Array


@dataclass(frozen=True)
class _Asker:
    """A policy is an indicator of its choices. Axes: its family's entries, rows."""

    structure: Structure
    model: TracedModel
    arrays: Arrays
    families: tuple[Scope, ...]
    memory: int

    def options(self, goal: Goal, stages: tuple[Scope, ...] = ()) -> list[Array]:
        """Each family's utilities. Axes: the parents' entries, rows, options."""
        question, sizes = Question(((), *self.families), True, goal, stages), self.structure.sizes
        values, _ = evaluate(self.model, question, self.arrays, self.memory)
        halves, spans = 1 + (goal is Goal.POLICIES), pairwise(accumulate(question.widths(sizes)))
        return [
            values[a + halves - 1 : b : halves]
            .reshape(entries(sizes, family[:-1]), sizes[family[-1]], self.arrays.codes.shape[1])
            .mT
            for family, (a, b) in zip(self.families, spans, strict=True)
        ]

    def under(self, policies: list[Array]) -> "_Asker":
        own = {family[-1]: policy for family, policy in zip(self.families, policies, strict=True)}
        return replace(self, arrays=self.arrays.with_weights(self.structure, own))

    def utility(self) -> Array:
        question = Question(((), *self.families), True, Goal.POLICIES)
        values, _ = evaluate(self.model, question, self.arrays, self.memory, 1)
        return values[0] * self.model.tables.utility_unit

    def update_single_policies(self) -> list[Array]:
        count, rows = len(self.families), self.arrays.codes.shape[1]

        def step(state: tuple) -> tuple:
            turn, calm, policies = state
            found, changed = [], False
            for i, options in enumerate(self.under(policies).options(Goal.POLICIES)):
                best = best_options(options)
                held = policies[i].reshape(options.mT.shape).mT * (turn >= count)
                policy = _first(best * (1 + held))  # Of equal choices, the old one stays.
                found.append(jnp.where(turn % count == i, policy, policies[i]))
                changed |= (found[i] != policies[i]).any()
            return turn + 1, jnp.where(changed, 0, calm + 1), found

        def unsettled(state: tuple) -> Array:
            return (state[1] < count) & (state[0] < _MOST_ROUNDS * count)

        random = [jnp.ones((entries(self.structure.sizes, f), rows)) for f in self.families]
        return lax.while_loop(unsettled, step, (0, 0, random))[2] if count else []


def _first(scores: Array) -> Array:
    """The policy that takes the first option with the highest score."""
    parents, rows, options = scores.shape
    return jax.nn.one_hot(scores.argmax(-1), options, axis=1).reshape(parents * options, rows)


def solve_traced(
    diagram: InfluenceDiagram, evidence: Any, limited_memory: bool, memory: int
) -> TracedSolution:
    cases = traced_cases(diagram.structure, evidence)
    [utility] = on_any_mesh(partial(_utility, limited_memory, memory), diagram, cases)
    utility = utility[0] if cases.cases.single else utility
    return TracedSolution(utility, ~jnp.isnan(utility))


def _utility(
    limited_memory: bool, memory: int, diagram: InfluenceDiagram, cases: TracedCases
) -> Array:
    structure, model = diagram.structure, TracedModel.of(diagram)
    arrays = arrays_of(structure, cases, structure.of_kind(Decision))
    recall = recall_of(structure, arrays.signature, limited_memory)
    asker = _Asker(structure, model, arrays, tuple(recall.families), memory)
    still = replace(
        asker,
        model=model._replace(tables=model.tables._replace(cells=fixed(model.tables.cells))),
        arrays=arrays._replace(weights=fixed(arrays.weights)),
    )
    if limited_memory:
        policies = still.update_single_policies()
    else:
        try:
            policies = list(map(_first, still.options(Goal.STRATEGY, recall.stages)))
        except TooExpensive:  # One policy at a time, from the last, is as exact and can be sliced.
            if not policies_fit(structure, recall, memory):
                raise
            policies = still.update_single_policies()
    return asker.under(policies).utility()[None]
