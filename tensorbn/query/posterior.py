"""The posterior of single variables."""

from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd

from tensorbn.arrays import exportable_pytree
from tensorbn.engine import DISTRIBUTIONS, Distribution, Question, answer
from tensorbn.errors import ModelError
from tensorbn.model.model import structure_of
from tensorbn.query.cutset import cutset_of
from tensorbn.query.targets import ByTarget, states_of, targets_of


@exportable_pytree
class Posterior(ByTarget):
    """What `posterior` returns: a mapping from each target's name to its probabilities.

    Their axes are the rows, unless there is a single case, and then the states. It is a pytree, so
    a jitted function can return it, though without the input's index.

    Attributes:
        states: By target, the labels along the last axis.
        possible: By row, whether the evidence has a probability above zero. If not, the row is NaN.

    >>> post = tbn.posterior(tbn.example("asia"), [{"smoke": "yes"}, {"smoke": "no"}], "lung")
    >>> post.states["lung"], post["lung"].round(2).tolist()
    (('yes', 'no'), [[0.1, 0.9], [0.01, 0.99]])
    """

    def __init__(
        self, states: dict[str, tuple[str, ...]], values: np.ndarray, possible: Any, index: Any
    ) -> None:
        super().__init__(states, possible, index)
        self._values = values.T

    def tree_flatten(self) -> tuple[tuple[Any, Any], tuple]:
        return (self._values, self.possible), tuple(self.states.items())

    @classmethod
    def tree_unflatten(cls, states: tuple, leaves: tuple[Any, Any]) -> Self:
        posterior = cls(dict(states), np.empty(0), leaves[1], None)
        posterior._values = leaves[0]
        return posterior

    @cached_property
    def _stops(self) -> dict[str, int]:
        return dict(zip(self.states, accumulate(map(len, self.states.values())), strict=True))

    def _of(self, name: str) -> np.ndarray:
        stop = self._stops[name]
        return self._values[..., stop - len(self.states[name]) : stop]

    def _headers(self) -> list[str]:
        return [f"{name}={state}" for name, states in self.states.items() for state in states]

    def columns(self) -> dict[str, np.ndarray]:
        """A contiguous array of the rows for each `VAR=STATE`."""
        headers = self._headers()
        if len(set(headers)) < len(headers):
            raise ModelError("Two targets' states give the same column name. Rename one.")
        return dict(zip(headers, self._matrix(), strict=True))

    def _matrix(self) -> np.ndarray:
        return np.atleast_2d(self._values).T

    def to_frame(self) -> pd.DataFrame:
        """A row for each case, under the input's index, and a column for each `VAR=STATE`."""
        return pd.DataFrame(self._matrix().T, self._index, self._headers(), copy=True)

    def _describe(self, name: str) -> str:
        return "  ".join(f"{s} {p:.4g}" for s, p in zip(self.states[name], self[name], strict=True))


def posterior(
    network: Distribution,
    evidence: Any = None,
    targets: str | Iterable[str] | None = None,
    *,
    memory: float | None = None,
    cutset: str | Iterable[str] | None = None,
) -> Posterior:
    """Return P(target | evidence) for each target.

    Args:
        network: A `Network` or a `FactorGraph`.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            By default, nothing is observed.
        targets: A name, or a list of names. By default, every variable.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.
        cutset: Variables to condition on, even if the query fits in memory without.

    Returns:
        A mapping from each target's name to its probabilities. Axes: rows, unless there is a single
        case, then states. An impossible row of a batch is NaN, and the others stand.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ImpossibleEvidence: The evidence is a single concrete case, and has probability zero.
        ModelError: A name is not a variable.
        TooExpensive: The query is beyond the limits on memory or time.

    It works under `jit`, `vmap` and `grad`, where impossible or invalid values give NaN.

    >>> tbn.posterior(tbn.example("asia"), {"xray": "yes", "dysp": "yes"}, ["lung", "tub"])
    lung  yes 0.6213  no 0.3787
    tub   yes 0.1139  no 0.8861
    """
    structure = structure_of(network, *DISTRIBUTIONS)
    variables = targets_of(structure, targets)
    values, log_total, cases = answer(
        network,
        Question(tuple(zip(variables)), cutset=cutset_of(structure, cutset)),
        evidence,
        memory,
    )
    states = states_of(structure, variables)
    rows = 0 if cases.single else slice(None)
    return Posterior(states, values[:, rows], log_total[rows] > -np.inf, cases.index)
