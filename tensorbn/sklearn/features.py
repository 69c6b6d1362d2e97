"""What both estimators share: scikit-learn's X as a table, and its columns as variables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from tensorbn.errors import EvidenceError
from tensorbn.evidence.bins import (
    intervals_of,
    measurements_in,
    measurements_of,
    rules_of,
)
from tensorbn.evidence.encode import encode
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.label_columns import MOST_LEVELS, labels_in
from tensorbn.evidence.lost_states import NOT_FROM_PANDAS
from tensorbn.evidence.states import as_frame
from tensorbn.evidence.tables import is_mixed, is_table
from tensorbn.evidence.unseen import encode_with_unseen
from tensorbn.learn.structure.settings import generator_of
from tensorbn.learn.weights import checked_weights
from tensorbn.model.intervals import Intervals
from tensorbn.model.labels import is_missing
from tensorbn.model.network import Network


class TableEstimator(BaseEstimator):
    """An estimator that takes text, numbers and gaps, and has a `network_` once it is fitted."""

    network_: Network
    variables_: tuple[str, ...]
    """The network's name for each column of X."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _training_table(
        self, X: Any, sample_weight: Any, names: Sequence[str] | None = None
    ) -> tuple[pd.DataFrame, np.ndarray | None]:
        """Return X and its weights. Columns without names get `names`, or "x0", "x1", ..."""
        frame = self._table(X, reset=True)
        if not len(frame):
            raise EvidenceError("X has 0 sample(s), and at least one is needed to learn from.")
        if not hasattr(self, "feature_names_in_"):
            fits = names is not None and len(names) == frame.shape[1]
            frame.columns = names if fits else [f"x{i}" for i in range(frame.shape[1])]
        self.variables_ = tuple(frame.columns)
        if sample_weight is None:
            self._filled_rows = frame.count().to_dict()
            return frame, None
        weights = checked_weights(sample_weight, len(frame), None)
        if not weights.any():
            raise EvidenceError("Every weight is zero, so there is no row to learn from.")
        self._filled_rows = {
            name: weights @ column.notna().to_numpy() for name, column in frame.items()
        }
        return frame, weights

    def _new_table(self, X: Any) -> pd.DataFrame:
        """Return X under the names that it had in `fit`."""
        check_is_fitted(self, "network_")
        frame = self._table(X, reset=False)
        frame.columns = self.variables_
        return frame

    def _evidence(self, frame: pd.DataFrame) -> Evidence:
        """Return the columns that are variables. A label that is no state is a gap."""
        names = [name for name in self.variables_ if name in self.network_]
        if not names:
            return encode(self.network_, [{}] * len(frame))
        structure = self.network_.structure
        sizes = dict(zip(structure.names, structure.sizes, strict=True))
        seldom_repeating = {name for name in names if 2 * sizes[name] > self._filled_rows[name]}
        known = frame if len(names) == frame.shape[1] else frame[names]
        return encode_with_unseen(structure, known, seldom_repeating=seldom_repeating)

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if not is_table(X) or isinstance(X, pd.Series):
            # As an array, a list's numbers and gaps would turn into text beside any text.
            is_list = isinstance(X, list | tuple)
            X = check_array(
                X, dtype=object if is_list else None, ensure_all_finite=False, estimator=self
            )
            X = pd.DataFrame(X, copy=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = as_frame(X)
        for name, column in frame.items():
            if is_mixed(column.array):
                frame[name] = _plain(column)
        frame.attrs[NOT_FROM_PANDAS] = True  # NaN is a gap here, whatever the states are called.
        return frame


def _plain(column: pd.Series) -> pd.Series:
    """Return a column of objects as numbers if all are, and otherwise as their texts."""
    if pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float"):
        return pd.to_numeric(column)
    # scikit-learn's checks require that a dict among measurements is accepted. It has no value.
    return column.map(lambda c: None if is_missing(c) or isinstance(c, Mapping) else str(c))


def feature_states(
    frame: pd.DataFrame,
    bins: Any,
    weights: np.ndarray | None,
    usual_bins: Callable[[np.ndarray], Intervals],
) -> dict[str, tuple[str, ...]]:
    """Return the states of each column that has a value. `usual_bins` serves if `bins` is silent.

    Any column of over ten numbers is a measurement, so that a new number has a state too.
    """
    usual, named = rules_of(bins, frame.columns)
    states = {}
    for name, column in frame.items():
        cells, rule = column.array, named.get(name, usual)
        if rule is None:
            values = None
        elif name in named or (cells.dtype.kind in "iuf" and column.nunique() > MOST_LEVELS):
            values = measurements_in(name, cells)
        else:
            values = measurements_of(name, cells)
        if rule is None or values is None:
            states[name] = labels_in(name, cells, asked_for=rule is None)
        elif name not in named and (bins is None or isinstance(bins, Mapping)):
            states[name] = usual_bins(values)
        else:
            states[name] = intervals_of(values, rule, weights)
    return {name: own for name, own in states.items() if own}


def generator_from(random_state: Any) -> np.random.Generator:
    """Return the random numbers for scikit-learn's `random_state`. A number is a `seed`."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(2**31 - 1)
    return generator_of(random_state)
