"""What a solved influence diagram shows in its nodes."""

from typing import Any

import numpy as np

from tensorbn.display.results import position
from tensorbn.display.text import number
from tensorbn.errors import ImpossibleEvidence, ModelError
from tensorbn.evidence.encode import cases_of, to_evidence
from tensorbn.model.diagram import InfluenceDiagram
from tensorbn.model.model import Model
from tensorbn.query.joint import joint
from tensorbn.query.posterior import posterior
from tensorbn.query.solve import Solution

_AGREEMENT = 1e-4
"""The utilities' parts add up to the solution's total within this share of their range."""


def outlook_fields(
    model: Model, solution: Solution, evidence: Any, row: int | None
) -> tuple[dict[str, dict[str, Any]], str]:
    """Return the fields of each node's `Card` when the strategy is followed, and a remark.

    A utility shows its expected value. A decision that waits for nothing shows each option's.
    """
    if not isinstance(model, InfluenceDiagram) or model != solution.diagram:
        raise ModelError("The solution is of another model. Pass the diagram that was solved.")
    totals = np.atleast_1d(solution.expected_utility)
    at = position(row, len(totals), "solution") if np.ndim(solution.expected_utility) else 0
    if np.isnan(totals[at]):
        raise ImpossibleEvidence("That row's evidence is impossible, so it has no result to draw.")
    case = to_evidence(model.structure, cases_of(model.structure, evidence))
    case = case if case.rows is None else case[position(row, case.rows, "evidence")]
    network = solution.network_for(at)
    fields: dict[str, dict[str, Any]] = {
        name: {"chances": np.asarray(chances)} for name, chances in posterior(network, case).items()
    }
    total = scale = 0.0
    for utility in map(model.__getitem__, model.utilities):
        weights = joint(network, utility.parents, case) if utility.parents else 1.0
        expected = float((weights * utility.table()).sum())
        total, scale = total + expected, scale + float(np.abs(utility.table()).max())
        fields[utility.name] = {"state": number(expected)}
    if abs(total - totals[at]) > _AGREEMENT * scale:
        raise ModelError("The solution is for other evidence. Pass the evidence that gave it.")
    for name, policy in solution.policies.items():
        if not policy.parents:
            utilities = np.atleast_2d(policy.expected_utilities)[at]
            fields[name]["figures"] = list(map(number, utilities))
    return fields, f"Expected utility {totals[at]:,.10g}."
