"""Random cases, from the prior or from a posterior."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.engine import (
    DISTRIBUTIONS,
    Conditional,
    Distribution,
    Question,
    answer_cases,
    check_result_size,
    conditionals_of,
    impossible_evidence,
    memory_limit,
)
from tensorbn.errors import EvidenceError, ModelError
from tensorbn.evidence.block import Block, Cases, blank_codes
from tensorbn.evidence.encode import cases_of
from tensorbn.model.model import Model, structure_of
from tensorbn.model.node import draw_states
from tensorbn.program.program import Scope, entries
from tensorbn.query.cutset import cutset_of
from tensorbn.query.targets import frame_of_labels, states_of

_PIECE_DRAWS = 2**13
_MOST_JOINT_STATES = 2**8
"""A cutset is drawn so many joint states at a time."""


def sample(
    network: Distribution,
    n: int,
    evidence: Any = None,
    seed: int | None = 0,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Draw exact, independent cases from the posterior, or from the prior if there is no evidence.

    Args:
        network: A `Network` or a `FactorGraph`.
        n: The number of draws.
        evidence: A single case, such as a dict.
        seed: A whole number, which repeats the draws, or None.
        memory: A limit on working memory, in bytes.
        cutset: Variables to draw first, and to condition on for the rest.

    Returns:
        A row for each draw, and a categorical column for each variable. It does not work under
        `jit`.

    Raises:
        ImpossibleEvidence: The evidence has probability zero.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> tbn.sample(tbn.example("asia"), 2, {"lung": "yes"})["either"].tolist()
    ['yes', 'yes']
    """
    structure, network = structure_of(network, *DISTRIBUTIONS), network.checked()
    if not isinstance(n, numbers.Integral) or n < 0:
        raise ModelError(f"The number of cases must be a whole number, at least 0, not {n!r}.")
    if seed is not None and (not isinstance(seed, numbers.Integral) or seed < 0):
        raise ModelError(f"The seed must be a whole number, at least 0, or None, not {seed!r}.")
    n = int(n)
    check_result_size(n * (len(network) + 32), 0)
    if not (cases := cases_of(structure, evidence)).single:
        raise EvidenceError("sample() takes a single case as its evidence, such as a dict.")
    random, fixed = np.random.default_rng(seed), cutset_of(structure, cutset)
    drawn = _draw(network, cases.read(0, 1), fixed, max(n, 1), random, memory_limit(memory))
    codes = {variable: own[:n] for variable, own in drawn.items()}
    for variable in structure.order:
        if variable not in codes and structure.sizes[variable]:
            parents = [codes[parent] for parent in structure.parents[variable]]
            [codes[variable]] = blank_codes(structure, 1, n)
            node = network.node(variable)
            for some in _pieces(n, node.parameters.size):
                own = [column[some] for column in parents]
                codes[variable][some] = node.draw(own, some.stop - some.start, random)
    named = {structure.names[v]: codes[v] for v in structure.observable}
    return frame_of_labels(named, states_of(structure, structure.observable))


def _pieces(n: int, table_entries: int) -> list[slice]:
    """Few enough draws to stay in the cache, and enough to repay summing the table."""
    step = max(_PIECE_DRAWS, 8 * table_entries)
    return [slice(start, min(start + step, n)) for start in range(0, n, step)]


def _draw(
    model: Model, case: Block, cutset: Scope, n: int, random: np.random.Generator, memory: int
) -> dict[int, np.ndarray]:
    """Draw the evidence's ancestors. With a cutset, draw some of it, and the rest for each draw."""
    tables, cutset, case = conditionals_of(model, case, cutset, memory)
    if not cutset:
        return _decode(tables, case, n, random, model.structure.most_states)
    sizes = model.structure.sizes
    count = max(
        k for k in range(len(cutset) + 1) if entries(sizes, cutset[:k]) <= _MOST_JOINT_STATES
    )
    first = cutset[: max(count, 1)]
    chances, [log_total], _ = answer_cases(
        model, Question((first,), cutset=cutset), Cases.of(case), memory
    )
    if log_total == -np.inf:
        raise impossible_evidence(model, case)
    codes: dict[int, np.ndarray] = {}
    states = draw_states(chances[:, 0], 0, n, random)
    for state in np.unique(states):
        known = dict(zip(case.variables, case.codes[:, 0], strict=True))
        known |= zip(first, np.unravel_index(state, [sizes[v] for v in first]), strict=True)
        variables, draws = tuple(sorted(known)), np.flatnonzero(states == state)
        given = Block(variables, np.array([[known[v]] for v in variables], case.codes.dtype))
        for field in "likelihoods", "log_likelihoods":
            soft = {v: array for v, array in getattr(case, field).items() if v not in first}
            given = replace(given, **{field: soft})  # type: ignore[arg-type]
        for variable, own in _draw(model, given, cutset, len(draws), random, memory).items():
            codes.setdefault(variable, np.empty(n, own.dtype))[draws] = own
    return {variable: own for variable, own in codes.items() if variable < len(sizes)}


def _decode(
    tables: list[Conditional], case: Block, n: int, random: np.random.Generator, most_states: int
) -> dict[int, np.ndarray]:
    """Draw from each conditional in turn."""
    kind = np.min_scalar_type(-max([most_states, *(max(table.sizes) for table in tables)]))
    observed = zip(case.variables, case.codes[:, 0], strict=True)
    codes = {variable: np.full(n, code, kind) for variable, code in observed if code >= 0}
    for given, drawn, table, shape in tables:
        sizes = dict(zip(given + drawn, shape, strict=True))
        table = table.reshape(-1, math.prod(shape[len(given) :]))
        codes |= {variable: np.empty(n, kind) for variable in drawn}
        for some in _pieces(n, table.size):
            row = np.zeros(some.stop - some.start, np.intp)
            for variable in given:
                row = row * sizes[variable] + codes[variable][some]
            found = draw_states(table, row, len(row), random)
            for variable in reversed(drawn):
                rest = found // sizes[variable]  # NumPy's divmod is several times slower.
                codes[variable][some], found = found - rest * sizes[variable], rest
    return codes
