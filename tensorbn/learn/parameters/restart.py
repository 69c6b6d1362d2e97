"""One restart of a fit: where it stands, and when it has converged."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from tensorbn.learn.parameters.methods import Method

_ROUNDING = 2.0**-50
"""A gain of this share of the objective cannot be told from none."""


@jax.tree_util.register_dataclass
@dataclass
class Restart:
    state: Any
    """The method's."""
    entries: np.ndarray
    objective: float = -np.inf
    """Of these entries, with the prior."""
    calm: int = 0
    """How many iterations in a row have gained too little."""
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Without the prior: at the start, and after each iteration."""

    def record(
        self,
        method: Method,
        tried: np.ndarray,
        counts: np.ndarray,
        value: float,
        objective: float,
        least_gain: float,
    ) -> None:
        """Take in a pass over the rows. The counts include the prior's."""
        if least_gain:
            least_gain = max(least_gain, _ROUNDING * abs(objective))
        self.calm = self.calm + 1 if abs(objective - self.objective) < least_gain else 0
        if method.climbs and not objective >= self.objective:
            self.state, value = method.retreat(self.state), self.values[-1]
        else:
            self.state = method.advance(self.state, counts)
            self.entries, self.objective = tried, objective
        self.values = np.append(self.values, value)
