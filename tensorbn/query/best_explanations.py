"""The k most probable assignments, by Lawler's partition of those that remain."""

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tensorbn.engine import (
    DISTRIBUTIONS,
    Distribution,
    Goal,
    Question,
    answer_cases,
    check_result_size,
    impossible_evidence,
    memory_limit,
)
from tensorbn.errors import ModelError
from tensorbn.evidence.block import Cases
from tensorbn.model.labels import GAP
from tensorbn.model.model import structure_of
from tensorbn.query.case import restricted, single_case
from tensorbn.query.mpe import Explanation
from tensorbn.query.targets import states_of, targets_of


class _Region(NamedTuple):
    """A set of assignments, with the best of them."""

    log_prob: float
    codes: np.ndarray
    allowed: np.ndarray
    """A flag for each state of each target in turn."""


def best_explanations(
    network: Distribution,
    k: int,
    evidence: Any = None,
    *,
    targets: str | Iterable[str] | None = None,
    memory: float | None = None,
) -> list[Explanation]:
    """Return the k assignments x with the highest P(x, evidence), best first.

    Each after the first costs one batch of `mpe`, with a row for each unobserved target.

    Args:
        network: A `Network` or a `FactorGraph`.
        k: How many are wanted.
        evidence: A single case. By default, nothing is observed.
        targets: The variables to assign, with the rest summed out. By default, every variable.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        A list of different `Explanation`s, which is shorter than k if fewer are possible. Tied
        assignments each take a place, in any order. It does not work under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the network, or is several cases.
        ImpossibleEvidence: The evidence has probability zero.
        ModelError: `k` is not a whole number from 1 up, or a target is not a variable.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> found = tbn.best_explanations(tbn.example("asia"), 2, {"xray": "yes", "dysp": "yes"})
    >>> [(best["lung"], best["bronc"]) for best in found]
    [('yes', 'yes'), ('yes', 'no')]
    """
    structure, limit = structure_of(network, *DISTRIBUTIONS), memory_limit(memory)
    if not isinstance(k, numbers.Integral) or k < 1:
        raise ModelError(f"k is the number of explanations, from 1 up, not {k!r}.")
    network, case = network.checked(), single_case(structure, evidence)
    variables = targets_of(structure, targets)
    question = Question(tuple(zip(variables)), True, Goal.BEST, (variables,))
    observed = {v for v, [code] in zip(case.variables, case.codes, strict=True) if code != GAP}
    free = np.flatnonzero([variable not in observed for variable in variables])
    starts = np.cumsum([0, *(structure.sizes[variable] for variable in variables)])
    check_result_size(8 * len(free) * int(starts[-1]) * (k > 1), limit)

    def best_in(allowed: np.ndarray) -> list[_Region]:
        flags = {variables[at]: allowed[:, starts[at] : starts[at + 1]] for at in free}
        block = restricted(case.take(np.zeros(len(allowed), int)), flags).without_blanks()
        codes, logs, _ = answer_cases(network, question, Cases.of(block), limit)
        kind = np.min_scalar_type(-structure.most_states)
        return [
            _Region(logs[row], codes[:, row].astype(kind), allowed[row].copy())
            for row in np.flatnonzero(logs > -np.inf)
        ]

    if not (waiting := best_in(np.ones((1, starts[-1]), bool))):
        raise impossible_evidence(network, case)
    found = list[Explanation]()
    while waiting:
        best = waiting.pop(0)
        found.append(Explanation(states_of(structure, variables), best.codes, best.log_prob, None))
        if len(found) < k and len(parts := _rest_of(best, starts, free)):
            waiting += best_in(parts)
        waiting = sorted(waiting, key=lambda region: -region.log_prob)[: k - len(found)]
    return sorted(found, key=lambda explanation: -explanation.log_prob)  # Ties differ by rounding.


def _rest_of(region: _Region, starts: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Return disjoint parts that cover a region but for its best. Axes: parts, flags.

    Each part agrees with the best up to one target, and differs from it there.
    """
    owners = np.arange(len(starts) - 1).repeat(np.diff(starts))
    is_best = np.arange(starts[-1]) == (starts[:-1] + region.codes)[owners]
    has_choice = np.add.reduceat(region.allowed, starts[:-1], dtype=int) > 1
    first = free[has_choice[free], None]
    return region.allowed & np.where(owners < first, is_best, (owners > first) | ~is_best)
