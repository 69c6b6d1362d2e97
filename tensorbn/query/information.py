"""What is worth finding out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from tensorbn.engine import (
    DISTRIBUTIONS,
    Distribution,
    Question,
    answer_cases,
    check_result_size,
    memory_limit,
)
from tensorbn.errors import ModelError
from tensorbn.evidence.block import Block, Cases
from tensorbn.evidence.encode import cases_of, to_evidence
from tensorbn.model.diagram import Decision, InfluenceDiagram
from tensorbn.model.labels import listing
from tensorbn.model.model import structure_of
from tensorbn.planner.relevance import ancestors
from tensorbn.query.solve import solve
from tensorbn.query.targets import targets_of

_PIECE_ENTRIES, _LEAST_ROWS = 2**20, 2**10
"""Posteriors become entropies while they are in the cache, unless that leaves too few rows."""


def value_of_information(
    diagram: InfluenceDiagram,
    variables: str | Iterable[str],
    decision: str,
    evidence: Any = None,
    *,
    limited_memory: bool = False,
    memory: float | None = None,
) -> Any:
    """Return what the maximum expected utility gains if some variables are seen before a decision.

    Args:
        diagram: An `InfluenceDiagram`.
        variables: A name, or a list of names that are seen together.
        decision: The name of the decision that gets them as parents.
        evidence: What is known already, as for `solve`.
        limited_memory: As for `solve`. The two strategies compared may then not be the best.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        The gain, which is at least zero: an array of shape (rows,), or one number for a single
        case. An impossible row of a batch is NaN. It does not work under `jit`.

    Raises:
        EvidenceError: As for `solve`.
        ImpossibleEvidence: The evidence is a single case, and has probability zero.
        ModelError: `decision` is no decision, or a variable is a utility or comes after it.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> rain = tbn.Table("Rain", ["no", "yes"], [0.7, 0.3])
    >>> umbrella = tbn.Decision("Umbrella", ["leave", "take"])
    >>> comfort = tbn.Utility("Comfort", [[100, 80], [0, 70]], parents=["Rain", "Umbrella"])
    >>> diagram = tbn.InfluenceDiagram([rain, umbrella, comfort])
    >>> round(float(tbn.value_of_information(diagram, "Rain", "Umbrella")), 6)
    14.0
    """
    structure = structure_of(diagram, InfluenceDiagram)
    seen, node = structure.variables(variables), diagram[decision]
    if not isinstance(node, Decision):
        raise ModelError(f'"{decision}" is not a decision. They are {listing(diagram.decisions)}.')
    for variable in seen:
        if structure.names[variable] in diagram.utilities:
            raise ModelError(f'"{structure.names[variable]}" is a utility, and cannot be seen.')
        if structure.variable(decision) in ancestors(structure.parents, [variable]):
            raise ModelError(
                f'"{structure.names[variable]}" comes after the decision "{decision}", so it '
                "cannot be seen before it."
            )
    parents = dict.fromkeys([*node.parents, *(structure.names[variable] for variable in seen)])
    informed = diagram.replace(Decision(decision, node.states, list(parents)))
    evidence = to_evidence(structure, cases_of(structure, evidence))  # It is read twice.
    before, after = (
        solve(d, evidence, limited_memory=limited_memory, memory=memory).expected_utility
        for d in (diagram, informed)
    )
    return np.maximum(after - before, 0)  # A strategy is free to ignore what it sees.


def information_gain(
    network: Distribution,
    target: str,
    tests: str | Iterable[str] | None = None,
    evidence: Any = None,
    *,
    memory: float | None = None,
) -> pd.Series | pd.DataFrame:
    """Return the mutual information I(target; test | evidence) of each test, in bits.

    It is the entropy that the target is expected to lose once that test alone is observed.

    Args:
        network: A `Network` or a `FactorGraph`.
        target: The name of the variable to learn about.
        tests: A name, or a list of names. By default, every other variable.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            By default, nothing is observed.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        For a single case, a Series by test, best first. For a batch, a DataFrame with a column for
        each test, in which an impossible row is NaN. It does not work under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ImpossibleEvidence: The evidence is a single case, and has probability zero.
        ModelError: A name is not a variable.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> tbn.information_gain(tbn.example("asia"), "lung", ["dysp", "xray"]).round(2).to_dict()
    {'xray': 0.18, 'dysp': 0.03}
    """
    structure, limit = structure_of(network, *DISTRIBUTIONS), memory_limit(memory)
    network, cases = network.checked(), cases_of(structure, evidence)
    goal = structure.variable(target)
    variables = [v for v in targets_of(structure, tests) if tests is not None or v != goal]
    question = Question(tuple(zip(variables)))
    starts = np.cumsum([0, *question.widths(structure.sizes)])
    width = int(starts[-1])
    check_result_size(8 * len(variables) * cases.rows, limit)
    weights = answer_cases(network, Question(((goal,),)), cases, limit).values
    bits = np.zeros((len(variables), cases.rows))
    owners = csr_array((np.ones(width), np.arange(width), starts), (len(variables), width))

    def entropies(probabilities: np.ndarray) -> np.ndarray:
        terms = np.maximum(probabilities, np.finfo(float).tiny)
        np.log2(terms, out=terms)
        return -(owners @ np.multiply(terms, probabilities, out=terms))

    # I = H(test) - H(test | target), from all tests' posteriors for each state of the target.
    # Each pair of a row and a state that it allows is a row of that query.
    step = max(_LEAST_ROWS, _PIECE_ENTRIES // max(width, 1))
    for start in range(0, cases.rows, count := max(1, step // len(weights))):
        block = cases.read(start, stop := min(start + count, cases.rows))
        rows, states = np.nonzero(weights[:, start:stop].T > 0)
        overall = np.zeros((block.rows, width))
        for some in (slice(first, first + step) for first in range(0, len(rows), step)):
            pairs = Cases.of(_observing(block.take(rows[some]), goal, states[some]), cases.columns)
            to_come = len(weights) * (cases.rows - stop)
            given = answer_cases(network, question, pairs, limit, to_come).values
            shares = weights[states[some], start + rows[some]], (rows[some], np.arange(pairs.rows))
            mixing = csr_array(shares, (block.rows, pairs.rows))
            bits[:, start:stop] -= (mixing @ entropies(given).T).T
            overall += mixing @ given.T
        bits[:, start:stop] += entropies(overall.T)
    bits[:, np.isnan(weights[0])] = np.nan
    np.maximum(bits, 0, out=bits)
    frame = pd.DataFrame(bits.T, cases.index, [structure.names[v] for v in variables], copy=False)
    if cases.single:
        return frame.iloc[0].rename("bits").sort_values(ascending=False, kind="stable")
    return frame


def _observing(block: Block, variable: int, states: np.ndarray) -> Block:
    """Return the block with a variable observed in every row, in place of what was known of it."""
    codes = dict(zip(block.variables, block.codes, strict=True))
    codes[variable] = states.astype(block.codes.dtype)
    soft = (block.likelihoods, block.log_likelihoods)
    rest = ({v: array for v, array in arrays.items() if v != variable} for arrays in soft)
    return Block(tuple(sorted(codes)), np.array([codes[v] for v in sorted(codes)]), *rest)
