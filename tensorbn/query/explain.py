"""What each finding of a case does to a posterior."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.engine import (
    DISTRIBUTIONS,
    Distribution,
    Question,
    answer_cases,
    impossible_evidence,
    memory_limit,
)
from tensorbn.evidence.block import Block, Cases
from tensorbn.model.labels import GAP
from tensorbn.model.model import structure_of
from tensorbn.notebook import Drawable
from tensorbn.query.case import event_of, single_case
from tensorbn.query.targets import targets_of


@dataclass(frozen=True, eq=False, repr=False)
class Influences(Drawable):
    """What `explain` returns. The findings are in order of their weights' size, largest first.

    Attributes:
        target: The variable's name.
        states: Its labels.
        state: The label that the weights are for.
        prior: The target's probabilities with no findings, of shape (states,).
        posterior: Those with all findings.
        findings: By variable, the observed label, or "(soft)" for a likelihood or a set.
        without: The posterior with all findings but one, of shape (findings, states).
        weights: By finding, the bits that it adds to the log odds of `state`, given the others.

    >>> tbn.explain(tbn.example("asia"), "lung", {"smoke": "yes", "xray": "yes"}).findings
    {'xray': 'yes', 'smoke': 'yes'}
    """

    target: str
    states: tuple[str, ...]
    state: str
    prior: np.ndarray
    posterior: np.ndarray
    findings: dict[str, str]
    without: np.ndarray
    weights: np.ndarray

    def to_frame(self) -> pd.DataFrame:
        """A row for each finding: what is `observed`, each `VAR=STATE` without it, its `weight`."""
        headers = [f"{self.target}={state}" for state in self.states]
        frame = pd.DataFrame(self.without, pd.Index(list(self.findings), name="finding"), headers)
        frame.insert(0, "observed", list(self.findings.values()))
        return frame.assign(weight=self.weights)

    def summary(self) -> str:
        """A sentence with the probability of `state`, with all findings and with none."""
        at = self.states.index(self.state)
        return (
            f"P({self.target}={self.state}) is {self.posterior[at]:.4g}, and {self.prior[at]:.4g} "
            "with no findings."
        )

    def __repr__(self) -> str:
        head = self.summary()
        return f"{head} Without each:\n{self.to_frame()!r}" if self.findings else head


def explain(
    network: Distribution,
    target: str | Mapping[str, object],
    evidence: Any = None,
    *,
    memory: float | None = None,
) -> Influences:
    """Return a target's posterior without each finding in turn, and each one's weight of evidence.

    Args:
        network: A `Network` or a `FactorGraph`.
        target: One variable with a state, as in `{"lung": "yes"}`, or its name alone for the state
            that is most probable given the evidence.
        evidence: A single case.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        An `Influences`, whose `to_frame()` has a row for each finding. The weight of a finding f
        for the state h is log2 of P(f | h, others) / P(f | not h, others). It is infinite if f
        settles h, and zero if the others do. It does not work under `jit`.

    Raises:
        EvidenceError: The evidence does not fit the network, or is several cases.
        ImpossibleEvidence: The evidence has probability zero.
        ModelError: The target is no variable, or has no such state.
        TooExpensive: The query is beyond the limits on memory or time.

    >>> why = tbn.explain(tbn.example("asia"), {"lung": "yes"}, {"smoke": "yes", "xray": "yes"})
    >>> why.to_frame()["weight"].round(2).to_dict()
    {'xray': 4.04, 'smoke': 0.93}
    """
    structure = structure_of(network, *DISTRIBUTIONS)
    if isinstance(target, Mapping):
        variable, state = event_of(structure, target)
    else:
        [variable], state = targets_of(structure, [target]), None
    case = single_case(structure, evidence)
    codes = zip(case.variables, case.codes[:, 0], strict=True)
    seen = dict.fromkeys([*case.likelihoods, *case.log_likelihoods], "(soft)")
    seen |= {v: structure.families[v].states[code] for v, code in codes if code != GAP}
    findings = sorted(seen)
    cases, question = Cases.of(_leaving_out(case, findings)), Question(((variable,),))
    values, log_total, _ = answer_cases(network.checked(), question, cases, memory_limit(memory))
    if log_total[-1] == -np.inf:
        raise impossible_evidence(network, case)
    state = int(values[:, -1].argmax()) if state is None else state
    with np.errstate(divide="ignore", invalid="ignore"):
        odds = np.log2(values[state]) - np.log2(np.delete(values, state, 0).sum(0))
        weights = np.where(odds[:-2] == odds[-1], 0, odds[-1] - odds[:-2])
    order, family = np.argsort(-abs(weights), kind="stable"), structure.families[variable]
    return Influences(
        family.name,
        family.states,
        family.states[state],
        values[:, -2],
        values[:, -1],
        {structure.names[findings[at]]: seen[findings[at]] for at in order},
        values.T[order],
        weights[order],
    )


def _leaving_out(case: Block, findings: list[int]) -> Block:
    """Return the case without each finding in turn, then without any, and last with all."""
    block = case.take(np.zeros(len(findings) + 2, int))
    lines = {variable: line for line, variable in enumerate(block.variables)}
    for row, variable in enumerate(findings):
        if variable in lines:
            block.codes[lines[variable], [row, -2]] = GAP
        for arrays, blank in ((block.likelihoods, 1), (block.log_likelihoods, 0)):
            if variable in arrays:
                arrays[variable][[row, -2]] = blank
    return block
