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
    """ln P(evidence) for each row, or one number for a single case. -inf where it is impossible.

    For a factor graph it is ln of the product of the potentials, summed over all that agrees.
    """
    fixed = cutset_of(structure_of(network, *DISTRIBUTIONS), cutset)
    _, log_total, cases = answer(network, Question((), total=True, cutset=fixed), evidence, memory)
    return log_total[0] if cases.single else log_total
