"""`Classifier()` beside pyAgrum's TAN, on public tables and on scikit-learn's own.

The log-loss is by five stratified folds, without rows that lack the class and classes of fewer than
five rows. tensorbn gets each table as pandas reads it. pyAgrum takes neither gaps nor new values,
so it gets the training rows' median or mode for those, and numbers clipped to their range. Its
figure is the better of two smoothing priors, with its shift of the probabilities by a ROC threshold
turned off.

The rate is that of a warm `predict_proba` from a DataFrame. tensorbn's is on 200,000 rows that are
drawn from the table. pyAgrum's, which is a loop over rows, is on 1,000 of them, and is multiplied
by the cores. The last column is the plain ratio of their times on the table itself.
"""

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyagrum.skbn import createBNClassifier
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from benchmarks.measure import mean_seconds, timed
from benchmarks.networks import files_under
from benchmarks.processes import cores
from benchmarks.report import Cells, Findings, markdown, shown
from tensorbn.sklearn import Classifier

_TARGETS = {
    **dict.fromkeys(["aa228_titanic", "carcinoma", "house_votes_84", "mushroom"], -1),
    **{"values": -1, "weka_hypothyroid": -1, "bnlearn_auto_mpg": -1, "election": 12},
}
"""By file, the position of the class."""
_BUILT_IN = ("iris", "wine", "breast_cancer", "digits")
_FOLDS, _MANY, _FEW = 5, 200_000, 1000
_AGRUM_MOST_LABELS = 25
"""It bins a column with more values."""


def run(folder: Path, names: Sequence[str]) -> Findings:
    lines = [_measure(*table) for table in _tables(folder) if not names or table[0] in names]
    if not lines:
        raise SystemExit(f"Its tables are {', '.join([*_TARGETS, *_BUILT_IN])}.")
    ratios = [float(line["Ratio of rates"]) for line in lines]
    mean, lowest = shown(statistics.geometric_mean(ratios)), shown(min(ratios))
    summary = f"Ratio of rates: geometric mean **{mean}**, minimum **{lowest}**."
    return Findings("Classifying", [markdown(lines), summary], [], ["pyagrum", "scikit-learn"])


def _tables(folder: Path) -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    for name, path in files_under(folder, ".csv").items():
        if name in _TARGETS:
            rows = pd.read_csv(path).dropna(axis=1, how="all")
            y = rows.pop(rows.columns[_TARGETS[name]])
            common = y.map(y.value_counts()) >= _FOLDS
            yield name, rows[common], y[common].astype(str)
    for name in _BUILT_IN:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        yield name, X, y.astype(str)


class _Agrum:
    def __init__(self, prior: float) -> None:
        self.model = createBNClassifier(learningMethod="TAN", prior="Smoothing", priorWeight=prior)

    def fit(self, X: pd.DataFrame, y: pd.Series) -> "_Agrum":
        self._seen = X.loc[:, X.nunique() > 1]
        self.model.fit(self.prepared(X), y)
        self.model.threshold_ = 0.5
        return self

    def prepared(self, X: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, seen in self._seen.items():
            if seen.nunique() > _AGRUM_MOST_LABELS:
                columns[name] = X[name].fillna(seen.median()).clip(seen.min(), seen.max())
            else:
                known = X[name].where(X[name].isin(seen.dropna()), seen.mode()[0])
                columns[name] = "s" + known.astype(str)
        return pd.DataFrame(columns)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self.prepared(X))


def _log_loss(make: Callable[[], Any], X: pd.DataFrame, y: pd.Series) -> float:
    chances = np.zeros((len(y), y.nunique()))
    for train, test in StratifiedKFold(_FOLDS, shuffle=True, random_state=1).split(X, y):
        chances[test] = make().fit(X.iloc[train], y.iloc[train]).predict_proba(X.iloc[test])
    return log_loss(y, chances)


def _measure(name: str, X: pd.DataFrame, y: pd.Series) -> Cells:
    print(name, file=sys.stderr, flush=True)
    many = X.sample(_MANY, replace=True, random_state=0)
    ours, theirs = Classifier().fit(X, y), _Agrum(1).fit(X, y)
    first, _ = timed(ours.predict_proba, many)
    ours.predict_proba(X)
    seconds, small = (mean_seconds(partial(ours.predict_proba, own), 0.3)[0] for own in (many, X))
    peer, peer_small = (
        timed(theirs.model.predict_proba, theirs.prepared(own))[0] for own in (many[:_FEW], X)
    )
    rate, peer_rate = _MANY / seconds, cores() * _FEW / peer
    return {
        "Table": name,
        "Log-loss": _log_loss(Classifier, X, y),
        "pyAgrum's": min(_log_loss(partial(_Agrum, prior), X, y) for prior in (0.5, 1)),
        "Ratio of rates": rate / peer_rate,
        "tensorbn, rows/s": rate,
        "pyAgrum, rows/s": peer_rate,
        "First call, s": first,
        "Ratio on the table itself": peer_small / small,
    }
