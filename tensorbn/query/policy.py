"""What to choose at one decision."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.errors import EvidenceError
from tensorbn.model.labels import GAP, Labels, listing
from tensorbn.notebook import Drawable


class Policy(Drawable):
    """One decision's part of a `Solution`: a choice for each joint state of what it knows.

    The axes of `codes`, `choices` and `reach` are the rows, unless there is a single case, and then
    the parents. `expected_utilities` has one more, for the options.

    Attributes:
        name: The decision's name.
        options: Its states.
        parents: Those of the variables that it knows that can matter to it.
        states: The labels of each parent, and of the decision.

    >>> rain = tbn.Table("Rain", ["no", "yes"], [0.7, 0.3])
    >>> umbrella = tbn.Decision("Umbrella", ["leave", "take"], parents=["Rain"])
    >>> comfort = tbn.Utility("Comfort", [[100, 80], [0, 70]], parents=["Rain", "Umbrella"])
    >>> policy = tbn.solve(tbn.InfluenceDiagram([rain, umbrella, comfort])).policies["Umbrella"]
    >>> policy.parents, policy.choices.tolist(), policy.choose({"Rain": "yes"})
    (('Rain',), ['leave', 'take'], 'take')
    """

    def __init__(
        self,
        name: str,
        states: dict[str, tuple[str, ...]],
        codes: np.ndarray,
        prospects: Callable[[], tuple[np.ndarray, np.ndarray]],
        index: Any,
    ) -> None:
        self.name, self.options = name, states[name]
        self.parents = tuple(parent for parent in states if parent != name)
        self.states = states
        self.codes = codes
        """The chosen option's position, or -1 in a row whose evidence is impossible."""
        self._prospects, self._index = prospects, index

    @cached_property
    def choices(self) -> Any:
        """The chosen option's label."""
        return np.array([*self.options, None], object).take(self.codes)

    @cached_property
    def _outlook(self) -> tuple[np.ndarray, np.ndarray]:
        return self._prospects()

    @property
    def expected_utilities(self) -> np.ndarray:
        """The total to expect from each option, if all else follows the strategy.

        Where `reach` is zero, the decisions that lead there are taken to be made at random. It is
        NaN where none can lead there, and for options that the evidence rules out.
        """
        return self._outlook[0]

    @property
    def reach(self) -> np.ndarray:
        """The chance of the parents' states, under the strategy."""
        return self._outlook[1]

    def choose(self, known: Mapping[str, object] | None = None) -> Any:
        """The choice when the parents have these states. Other keys are ignored."""
        known = {} if known is None else known
        codes = [Labels(self.states[parent]).code(known.get(parent)) for parent in self.parents]
        if missing := [p for p, code in zip(self.parents, codes, strict=True) if code == GAP]:
            raise EvidenceError(f'The choice of "{self.name}" depends on {listing(missing)}.')
        at: Any = (*[slice(None)] * (self.codes.ndim - len(codes)), *codes)
        return np.asarray(self.choices, object)[at]

    def to_frame(self) -> pd.DataFrame:
        """A line for each combination of the parents: the choice, each option's EU, and the reach.

        In a batch, each row of evidence has such lines, under its label in the input's index.
        """
        grid = list(np.indices(self.codes.shape).reshape(self.codes.ndim, self.codes.size))
        index = None
        if len(grid) > len(self.parents):
            rows = grid.pop(0)
            index = pd.Index(rows, name="row") if self._index is None else self._index[rows]
        labelled = zip([*grid, self.codes.ravel()], self.states.values(), strict=True)
        columns = [
            *(pd.Categorical.from_codes(codes, states) for codes, states in labelled),
            *self.expected_utilities.reshape(-1, len(self.options)).T,
            self.reach.ravel(),
        ]
        headers = [*self.parents, "choice", *(f"EU({option})" for option in self.options), "reach"]
        return pd.DataFrame(dict(enumerate(columns)), index).set_axis(headers, axis=1)

    def __repr__(self) -> str:
        if self.codes.ndim > len(self.parents):
            return f"<Policy for {self.name!r} in {len(self.codes):,} rows>"
        return f"{self.name}\n{self.to_frame().to_string(index=False, max_rows=40)}"
