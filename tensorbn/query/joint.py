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
    """Return P(variables | evidence), as one table.

    Args:
        network: A `Network` or a `FactorGraph`.
        variables: A name, or a list of different names in the order of the axes.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            By default, nothing is observed.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.
        cutset: Variables to condition on, even if the query fits in memory without.

    Returns:
        An array. Axes: rows, unless there is a single case, then one for each variable. An
        impossible row of a batch is NaN, and the others stand.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ImpossibleEvidence: The evidence is a single concrete case, and has probability zero.
        ModelError: A name is not a variable or is repeated, or the names are in a set.
        TooExpensive: The query is beyond the limits on memory or time.

    It works under `jit`, `vmap` and `grad`, where impossible or invalid values give NaN.

    >>> tbn.joint(tbn.example("asia"), ["smoke", "lung"]).round(3)
    array([[0.05 , 0.45 ],
           [0.005, 0.495]])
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
