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
    """Each target's state by name: a label, or an array of them with one for each row.

    `log_prob` is ln P(assignment, evidence), and `codes` holds the states' positions. In a row
    whose evidence has probability 0, `possible` is false, the labels are None and the codes -1.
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
    """The most probable state of every variable together, given the evidence."""
    return marginal_map(network, None, evidence, memory=memory, cutset=cutset)


def marginal_map(
    network: Distribution,
    targets: str | Iterable[str] | None,
    evidence: Any = None,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> Explanation:
    """The most probable state of the targets together, with the other variables summed out.

    Of tied assignments it gives one. A single impossible case raises `ImpossibleEvidence`.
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
