"""The posterior of several variables together."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorbn.engine import DISTRIBUTIONS, Distribution, Question, answer
from tensorbn.errors import ModelError
from tensorbn.model.model import structure_of
from tensorbn.query.cutset import cutset_of
from tensorbn.query.targets import check_names, targets_of


def joint(
    network: Distribution,
    variables: str | Iterable[str],
    evidence: Any = None,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> np.ndarray:
    """P(variables | evidence). Axes: rows, unless there is a single case, then the variables.

    A single impossible case raises `ImpossibleEvidence`; in a batch, its row is NaN.
    """
    structure = structure_of(network, *DISTRIBUTIONS)
    if isinstance(variables, set | frozenset):
        raise ModelError("joint() takes a list of variables, whose order is that of the axes.")
    check_names(variables)
    scope = structure.variables(variables)
    if not scope or len(set(scope)) < len(scope):
        raise ModelError("joint() takes one variable or more, each once.")
    targets_of(structure, [structure.names[variable] for variable in scope])
    question = Question((scope,), cutset=cutset_of(structure, cutset))
    values, _, cases = answer(network, question, evidence, memory)
    table = values.T.reshape(cases.rows, *(structure.sizes[variable] for variable in scope))
    return table[0] if cases.single else table
