"""A Bayesian network that fills gaps, as a scikit-learn transformer."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from tensorbn.errors import EvidenceError
from tensorbn.evidence.bins import Rule, intervals_of, measurements_in
from tensorbn.evidence.label_columns import is_gap_text
from tensorbn.learn.structure.constraints import constraints_of
from tensorbn.learn.structure.network import learn_from_rows
from tensorbn.learn.structure.search import Search
from tensorbn.learn.structure.sources import counted_rows, structure_with
from tensorbn.model.intervals import Intervals
from tensorbn.model.labels import GAP
from tensorbn.query.posterior import posterior
from tensorbn.sklearn.features import TableEstimator, feature_states, generator_from

_BATCH_ENTRIES = 2**23
"""Probabilities in the result of one query, which keeps memory flat."""


class Imputer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Fill each gap from the rest of its row, by exact inference in a network that `fit` learns.

    A label or a code gets its most probable value, and a measurement its posterior mean. X may be
    an array, or a pandas, Polars or Arrow table, of text, numbers and gaps. A label that `fit`
    never saw stays, and says nothing of the other columns. A column that had no value in `fit`
    keeps its gaps. It does not work under `jit`.

    Args:
        method, bins: As in `learn_network`. Any column of over ten numbers is a measurement.
        max_parents: The most parents of any variable. Fewer make `transform` cheaper.
        random_state: Repeats the search.

    Attributes:
        network_: The learned `Network`.
        variables_: Its name for each column of X.
        values_: By variable, what each state fills in: a label, or the mean of a bin.

    >>> X = pd.DataFrame({"fruit": ["cherry", "melon"] * 20, "size": [1.0, 9.0] * 20})
    >>> Imputer().fit(X).transform(pd.DataFrame({"fruit": [None, "cherry"], "size": [9, None]}))
        fruit  size
    0   melon   9.0
    1  cherry   1.0
    """

    def __init__(
        self,
        method: str = "search",
        *,
        bins: Any = None,
        max_parents: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.bins = bins
        self.max_parents = max_parents
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the network from X, of shape (rows, features), which may have gaps. y is ignored.

        Raises:
            EvidenceError: A column cannot be a variable, or none has a value.
            ModelError: A parameter is not valid.
        """
        search = Search(self.method)
        frame, _ = self._training_table(X, None)
        usual = partial(intervals_of, rule=Rule(), weights=None)
        if not (states := feature_states(frame, self.bins, None, usual)):
            raise EvidenceError("X has no value to learn from.")
        source = counted_rows(structure_with(states), frame[list(states)], None)
        constraints = constraints_of(source.structure, (), (), (), self.max_parents)
        random = generator_from(self.random_state)
        self.network_ = learn_from_rows(source, search, constraints, None, random, None).network
        self.values_ = {
            name: _state_values(frame[name], codes, own)
            for (name, own), codes in zip(states.items(), source.codes, strict=True)
        }
        return self

    def transform(self, X: Any) -> Any:
        """Return X with its gaps filled: an array, or a pandas DataFrame with headers as one.

        Raises:
            EvidenceError: A column's spelling has changed, or a measurement is in no bin.
            TooExpensive: The network is too wide for exact inference. Lower `max_parents`.
        """
        frame = self._new_table(X)
        evidence = self._evidence(frame)
        gaps = {name: _is_gap(frame[name], evidence.codes[name]) for name in self.values_}
        fills: dict[str, list[np.ndarray]] = {name: [] for name in gaps if gaps[name].any()}
        rows = np.flatnonzero(np.any(list(gaps.values()), 0))
        step = max(_BATCH_ENTRIES // sum(self.network_.structure.sizes), 1)
        for batch in (rows[start : start + step] for start in range(0, len(rows), step)):
            marginals = posterior(self.network_, evidence[batch], list(fills))
            for name, pieces in fills.items():
                chances, values = marginals[name][gaps[name][batch]], self.values_[name]
                is_measured = (
                    isinstance(self.network_[name].states, Intervals) and values.dtype.kind == "f"
                )
                pieces.append(chances @ values if is_measured else values[chances.argmax(1)])
        keeps_frame = isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")
        filled = (X if keeps_frame else frame).copy()
        for name, pieces in fills.items():
            position = self.variables_.index(name)
            filled.isetitem(
                position, _with(filled.iloc[:, position], gaps[name], np.concatenate(pieces))
            )
        if keeps_frame:
            return filled
        if (array := filled.to_numpy()).dtype == object and all(
            t.kind in "iuf" for t in filled.dtypes
        ):
            return filled.to_numpy(float, na_value=np.nan)
        return array


def _is_gap(column: pd.Series, codes: np.ndarray) -> np.ndarray:
    """Return which cells are gaps, of those without a state. The others are unseen labels."""
    is_gap = codes == GAP
    cells = column[is_gap]
    is_gap[is_gap] = cells.isna() | cells.isin([c for c in cells.unique() if is_gap_text(str(c))])
    return is_gap


def _state_values(column: pd.Series, codes: np.ndarray, states: tuple[str, ...]) -> np.ndarray:
    """Return for each state a cell that had it, or the mean of its numbers."""
    seen, first = np.unique(codes, return_index=True)
    if isinstance(states, Intervals) and str(column.iloc[first[-1]]) not in states:
        numbers = measurements_in(str(column.name), column.array)
        finite = np.isfinite(numbers)
        sums, rows = (np.bincount(codes[finite], v, len(states)) for v in (numbers[finite], None))
        overall = sums.sum() / max(rows.sum(), 1)
        empty = np.clip(overall, states.edges[:-1], states.edges[1:])
        return np.where(rows > 0, sums / np.maximum(rows, 1), empty)
    values = np.array(states, object)
    if isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories) == len(states):
        values[:] = column.cat.categories
    values[seen[seen != GAP]] = column.iloc[first[seen != GAP]].to_numpy(object)
    return values


def _with(column: pd.Series, gaps: np.ndarray, values: np.ndarray) -> Any:
    """Return the column with these values in its gaps, in its own type if that can hold them."""
    if values.dtype.kind == "f" and column.dtype.kind in "iu":
        values = values.round()
    elif values.dtype.kind == "f" and column.dtype.kind == "f":
        values = values.astype(f"f{column.dtype.itemsize}")
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.add_categories(pd.Index(values).difference(column.cat.categories))
    cells = column.array.copy()
    try:
        cells[gaps] = pd.Series(values).infer_objects().array
    except (TypeError, ValueError):
        cells = column.to_numpy(object, copy=True)
        cells[gaps] = values
    return pd.Series(cells, column.index, object if column.dtype == object else None)
