"""The probability of the evidence."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorbn.engine import DISTRIBUTIONS, Distribution, Question, answer
from tensorbn.model.model import structure_of
from tensorbn.query.cutset import cutset_of


def log_likelihood(
    network: Distribution,
    evidence: Any = None,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> np.ndarray:
    """Return ln P(evidence) for each case.

    A factor graph is not normalized: it gives ln of the product of its potentials, summed over all
    assignments that agree with the evidence. With no evidence, that is ln Z.

    Args:
        network: A `Network` or a `FactorGraph`.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            By default, nothing is observed.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.
        cutset: Variables to condition on, even if the query fits in memory without.

    Returns:
        An array of shape (rows,), or one number for a single case. Impossible evidence gives minus
        infinity, and no error.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ModelError: A name in the cutset is not a variable.
        TooExpensive: The query is beyond the limits on memory or time.

    It works under `jit`, `vmap` and `grad`, where invalid values give NaN.

    >>> rows = [{"smoke": "yes"}, {"tub": "yes", "either": "no"}]
    >>> tbn.log_likelihood(tbn.example("asia"), rows).round(4).tolist()
    [-0.6931, -inf]
    """
    fixed = cutset_of(structure_of(network, *DISTRIBUTIONS), cutset)
    _, log_total, cases = answer(network, Question((), total=True, cutset=fixed), evidence, memory)
    return log_total[0] if cases.single else log_total
