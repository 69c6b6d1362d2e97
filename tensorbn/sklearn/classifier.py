"""A Bayesian network as a scikit-learn classifier."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.evidence.bins import Rule, intervals_of
from tensorbn.evidence.cuts import class_cuts
from tensorbn.evidence.encode import encode
from tensorbn.evidence.evidence import Evidence
from tensorbn.learn.parameters.fit import fit
from tensorbn.learn.structure.constraints import constraints_of
from tensorbn.learn.structure.naive import naive_network
from tensorbn.learn.structure.network import learn_from_rows
from tensorbn.learn.structure.search import Search
from tensorbn.learn.structure.settings import check_choice, check_prior
from tensorbn.learn.structure.sources import counted_rows, structure_with
from tensorbn.learn.structure.tables import spread_prior
from tensorbn.model.intervals import Intervals
from tensorbn.model.labels import listing
from tensorbn.model.network import Network
from tensorbn.model.node import as_states
from tensorbn.query.posterior import posterior
from tensorbn.sklearn.features import TableEstimator, feature_states, generator_from

_FINE_BINS = 12
"""Naive Bayes and TAN share counts between neighbouring bins, so they can afford this many."""
_FEWEST_ROWS_FOR_CLASS_CUTS = 300
"""On fewer rows, cuts that were chosen by the classes make their smoothing too sure."""


class Classifier(ClassifierMixin, TableEstimator):
    """Predict a class by exact inference in a Bayesian network. It does not work under `jit`.

    X may be an array, or a pandas, Polars or Arrow table, of text, numbers and gaps. A gap, or a
    label that `fit` never saw, is summed out. A column whose spelling has changed is an error.

    Args:
        structure: "naive" makes the class the only parent of every feature. "tan" adds a forest
            among the features. "search" is `learn_network`. A `Network` keeps its arcs and states,
            and has its numbers fitted by EM. It may have hidden variables.
        bins: As in `learn_network`. By default, a column of over ten numbers is cut where that
            tells the classes apart, and for "naive" and "tan" into twelve equal parts besides.
        prior: A count to add to every entry of the tables. By default "naive" and "tan" choose
            their smoothing by leave-one-out log-loss, and the others spread one row over each
            distribution.
        target: The class's name in the network. By default that of y, or the one variable of a
            given network that X lacks, or "y".
        max_parents: For "search", the most parents of any variable.
        random_state: Repeats a "search".

    Attributes:
        network_: The fitted `Network`, with the bins as its states.
        target_: The class's name in it.
        variables_: Its name for each column of X. A column without any value is left out of it.
        classes_: The classes, in the order of the columns of `predict_proba`.

    >>> X = pd.DataFrame({"colour": ["red", "red", "green", None], "size": [1.0, 1.2, 3.5, 3.5]})
    >>> model = Classifier().fit(X, ["cherry", "cherry", "melon", "melon"])
    >>> model.predict(pd.DataFrame({"colour": ["blue"], "size": [3.5]})).tolist()
    ['melon']
    """

    def __init__(
        self,
        structure: str | Network = "tan",
        *,
        bins: Any = None,
        prior: float | None = None,
        target: str | None = None,
        max_parents: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.structure = structure
        self.bins = bins
        self.prior = prior
        self.target = target
        self.max_parents = max_parents
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the network from X, of shape (rows, features), and each row's class and weight.

        Raises:
            EvidenceError: A column cannot be a variable, or y has a gap or an unknown class.
            ModelError: A parameter is not valid.
        """
        check_prior(self.prior)
        if y is None:
            raise EvidenceError("Classifier requires y to be passed, but the target y is None.")
        name = self.target or getattr(y, "name", None)
        if pd.isna(y := column_or_1d(y, warn=True)).any():
            raise EvidenceError("y contains NaN. Drop the rows that have no class.")
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if isinstance(self.structure, Network):
            self.network_ = self._fitted(self.structure, X, codes, sample_weight, name)
        else:
            check_choice("structure", self.structure, ("naive", "tan", "search"))
            self.network_ = self._learned(X, codes, sample_weight, name)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return P(class | row). Axes: rows, `classes_`.

        A row that the network rules out, which takes `prior=0` or a given network's zeros, gets
        the classes' prior.

        Raises:
            EvidenceError: A column's spelling has changed, or a measurement is in no bin.
        """
        evidence = self._evidence(self._new_table(X))
        # With the rows last, as the engine has them, each step runs along contiguous memory.
        chances = posterior(self.network_, evidence, self.target_)[self.target_].T[self._states]
        if not (possible := (totals := chances.sum(0)) > 0).all():
            prior = posterior(self.network_, None, self.target_)[self.target_][self._states]
            chances[:, ~possible], totals[~possible] = prior[:, None], prior.sum()
        return (chances / totals).T

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return ln P(class | row). Axes: rows, `classes_`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def _learned(self, X: Any, codes: np.ndarray, sample_weight: Any, name: Any) -> Network:
        frame, weights = self._training_table(X, sample_weight)
        check_consistent_length(frame, codes)
        if weights is not None and not weights.all():
            frame, codes, weights = frame[weights > 0], codes[weights > 0], weights[weights > 0]
        self.target_ = name if isinstance(name, str) and name else "y"
        while self.target_ in frame:
            self.target_ += "_"
        states = feature_states(
            frame, self.bins, weights, partial(self._usual_bins, codes, weights)
        )
        labels = as_states(self.target_, self.classes_)
        self._states = np.arange(len(labels))
        table = frame[list(states)].assign(
            **{self.target_: pd.Categorical.from_codes(codes, list(labels))}
        )
        source = counted_rows(structure_with(states | {self.target_: labels}), table, weights)
        if self.structure != "search":
            return naive_network(source, self.structure == "tan", self.prior)
        constraints = constraints_of(source.structure, (), (), (), self.max_parents)
        random = generator_from(self.random_state)
        return learn_from_rows(source, Search(), constraints, self.prior, random, None).network

    def _usual_bins(
        self, codes: np.ndarray, weights: np.ndarray | None, values: np.ndarray
    ) -> Intervals:
        if self.structure == "search":
            if cuts := class_cuts(values, codes, weights):
                return Intervals([-math.inf, *cuts, math.inf])
            return intervals_of(values, Rule(), weights)
        edges = set(intervals_of(values, Rule(bins=_FINE_BINS), weights).edges)
        if (len(values) if weights is None else weights.sum()) >= _FEWEST_ROWS_FOR_CLASS_CUTS:
            edges.update(class_cuts(values, codes, weights))
        return Intervals(sorted(edges))

    def _fitted(
        self, network: Network, X: Any, codes: np.ndarray, sample_weight: Any, name: Any
    ) -> Network:
        frame, weights = self._training_table(X, sample_weight, [v for v in network if v != name])
        check_consistent_length(frame, codes)
        absent = [variable for variable in network if variable not in frame]
        if self.target is None and name not in absent:
            if len(absent) != 1:
                raise ModelError(
                    f"Which of {listing(absent or network.names)} is the class? Name it in "
                    "target=. X needs the others as its headers, or a column for each in order."
                )
            [name] = absent
        network.structure.variables([name, *frame.columns])
        if name in frame:
            raise ModelError(f'The class "{name}" is also a column of X. Drop it there.')
        self.target_, labels = name, network.structure.labels[network.structure.index[name]]
        self._states = np.array([labels.code(label) for label in self.classes_])
        rows = Evidence(encode(network, frame).codes | {name: self._states[codes]})
        prior = spread_prior(network) if self.prior is None else self.prior
        return fit(network, rows, prior=prior, weights=weights).network
