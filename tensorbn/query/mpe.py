"""Best explanations: the most probable assignment of all variables, or of some."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.engine import DISTRIBUTIONS, Distribution, Goal, Question, answer_cases, memory_limit
from tensorbn.errors import TooExpensive
from tensorbn.evidence.encode import cases_of
from tensorbn.model.gates.gate import Gate
from tensorbn.model.labels import GAP
from tensorbn.model.model import structure_of
from tensorbn.model.structure import Structure
from tensorbn.program.program import entries
from tensorbn.query.cutset import cutset_of
from tensorbn.query.targets import ByTarget, frame_of_labels, states_of, targets_of


class Explanation(ByTarget):
    """What `mpe` and `marginal_map` return: a mapping from each target's name to its best state.

    That is a label for a single case, and an array of labels, of shape (rows,), for a batch.

    Attributes:
        states: By target, all its labels.
        codes: By target, the best state's position among those labels.
        log_prob: By row, ln P(assignment, evidence).
        possible: By row, whether the evidence has a probability above zero. If not, the labels are
            None, the codes -1 and `log_prob` minus infinity.

    >>> best = tbn.mpe(tbn.example("asia"), [{"xray": "yes"}, {"xray": "no"}])
    >>> best["lung"].tolist(), best.codes["lung"].tolist()
    (['yes', 'no'], [0, 1])
    """

    def __init__(
        self, states: dict[str, tuple[str, ...]], codes: np.ndarray, log_prob: Any, index: Any
    ) -> None:
        super().__init__(states, log_prob > -np.inf, index)
        self.codes = dict(zip(states, codes, strict=True))
        self.log_prob = log_prob

    def _of(self, name: str) -> Any:
        return np.array([*self.states[name], None], object).take(self.codes[name])

    _describe = _of

    def to_frame(self) -> pd.DataFrame:
        """A row for each case, under the input's index, and a categorical column per target."""
        return frame_of_labels(self.codes, self.states, self._index)


def mpe(
    network: Distribution,
    evidence: Any = None,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> Explanation:
    """Return the most probable explanation: the assignment x that maximizes P(x, evidence).

    Args:
        network: A `Network` or a `FactorGraph`.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            By default, nothing is observed.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.
        cutset: Variables to condition on, even if the query fits in memory without.

    Returns:
        A mapping from every variable's name to its label or, for a batch, to an array of shape
        (rows,). Of tied assignments it gives one. It does not work under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ImpossibleEvidence: The evidence is a single case, and has probability zero.
        ModelError: A name in the cutset is not a variable.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> best = tbn.mpe(tbn.example("asia"), {"xray": "yes", "dysp": "yes"})
    >>> best["lung"], best["tub"], round(float(best.log_prob), 4)
    ('yes', 'no', -3.6522)
    """
    return marginal_map(network, None, evidence, memory=memory, cutset=cutset)


def marginal_map(
    network: Distribution,
    targets: str | Iterable[str] | None,
    evidence: Any = None,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> Explanation:
    """Return the states t of the targets that maximize P(t, evidence), with the rest summed out.

    The sums must come before the maxima, so many scattered targets can cost far more than `mpe`.

    Args:
        network: A `Network` or a `FactorGraph`.
        targets: A name, a list of names, or None for every variable.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            By default, nothing is observed.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.
        cutset: Variables to condition on, even if the query fits in memory without.

    Returns:
        A mapping from each target's name to its label or, for a batch, to an array of shape
        (rows,). Of tied assignments it gives one. It does not work under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ImpossibleEvidence: The evidence is a single case, and has probability zero.
        ModelError: A name is not a variable.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> dict(tbn.marginal_map(tbn.example("asia"), ["lung"], {"xray": "yes"}))
    {'lung': 'no'}
    """
    structure = structure_of(network, *DISTRIBUTIONS)
    variables = targets_of(structure, targets)
    fixed = cutset_of(structure, cutset)
    question = Question(tuple(zip(variables)), True, Goal.BEST, (variables,), cutset=fixed)
    try:
        cases = cases_of(structure, evidence)
        values, log_total, _ = answer_cases(
            network.checked(), question, cases, memory_limit(memory)
        )
    except TooExpensive as error:
        raise _blaming_a_gate(error, structure, set(variables)) from None
    values[:, log_total == -np.inf] = GAP
    codes = values.astype(np.min_scalar_type(-structure.most_states))
    rows = 0 if cases.single else slice(None)
    return Explanation(
        states_of(structure, variables), codes[:, rows], log_total[rows], cases.index
    )


def _blaming_a_gate(error: TooExpensive, structure: Structure, targets: set[int]) -> TooExpensive:
    """The error, with a remedy if one gate's maximized causes alone are beyond the limit."""
    for gate in structure.of_kind(Gate):
        causes = targets.intersection(structure.parents[gate])
        if error.limit < 8 * entries(structure.sizes, causes) <= error.needed:
            return TooExpensive(
                f'{error} The gate "{structure.names[gate]}" ties {len(causes):,} maximized causes '
                "together: marginal_map() with fewer of them as targets sums the others out.",
                error.needed,
                error.limit,
                error.seconds,
            )
    return error
