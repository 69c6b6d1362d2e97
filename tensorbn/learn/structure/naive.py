"""Naive Bayes, and Friedman, Geiger and Goldszmidt's tree-augmented form of it (TAN).

The class is a parent of every feature, and in a TAN a feature may have one more. Counted plainly,
such networks are too sure of themselves: related features count twice, and many cells have few
rows. By default the tables are therefore smoothed in the way that best predicts each row's class
from all the other rows:

    P(x | c, p)  is proportional to  Q(x | c, p)^w Q(x | p)^(1 - w)

Here c is the class, p the other parent, and w the feature's weight. Q is counted with some
imaginary rows, which are spread as x is without p. Where the states are intervals, a row also
counts a little in those next to its own.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from tensorbn.learn.structure.dependence import measure_pairs
from tensorbn.learn.structure.directions import direct_rest, forest, neighbours_of
from tensorbn.learn.structure.graphs import Parents, members
from tensorbn.learn.structure.sources import RowSource
from tensorbn.learn.structure.tables import families_of, network_of
from tensorbn.model.intervals import Intervals
from tensorbn.model.labels import GAP
from tensorbn.model.network import Network

_SIGNIFICANCE = 0.01
"""Of the test for each link between features."""
_IMAGINARY_ROWS = (0.25, 1.0, 4.0, 16.0, 64.0)
_CLASS_ROWS = 4.0
"""The imaginary rows of Q(x | c), which are spread as x is overall."""
_BLURS = (0.0, 0.7, 1.4, 2.5)
"""Standard deviations, in bins."""
_SHARED_WEIGHTS = (1.0, 0.7, 0.45, 0.25)
_WEIGHT_SPREAD = 0.3
"""The standard deviation of the prior on each feature's weight, around the best shared one."""
_HIGHEST_WEIGHT = 1.5
_MOST_JUDGED, _FEWEST_JUDGED_ROWS = 2**20, 500
"""The smoothing is chosen on a sample with about this many rows times features times classes."""


def naive_network(source: RowSource, augmented: bool, prior: float | None) -> Network:
    """Return the classifier of the last variable, which has no gaps.

    A `prior` is added to plain counts, in place of the smoothing that is described above.
    """
    target = len(source.codes) - 1
    parents = _tree(source) if augmented else [0] * target
    graph = [*(own | 1 << target for own in parents), 0]
    families = families_of(source.structure, graph, 'Pass fewer bins=, or structure="naive".')
    if prior is not None or not target:
        return network_of(source.structure, graph, source.tables(families), prior)
    classes = source.table([target]) + 1 / source.structure.sizes[target]
    features = [_Feature(source, child, own) for child, own in enumerate(parents)]
    judge = _Judge(source, features, classes)
    has_intervals = any(isinstance(own.states, Intervals) for own in source.structure.families)
    best: tuple[float, float, _Smoothed] | None = None
    for rows, blur in product(_IMAGINARY_ROWS, _BLURS if has_intervals else _BLURS[:1]):
        smoothed = judge.smoothed(rows, blur)
        for shared in _SHARED_WEIGHTS:
            loss, _ = judge.loss(np.full(target, shared), smoothed, shared)
            if best is None or loss < best[0] - 1e-9:  # Rounding must not break a tie.
                best = loss, shared, smoothed
    assert best is not None
    _, shared, smoothed = best
    bounds = [(0, _HIGHEST_WEIGHT)] * target
    weights = minimize(
        judge.loss, np.full(target, shared), (smoothed, shared), jac=True, bounds=bounds
    ).x
    cells = np.exp(smoothed.neutral + weights[judge.owners] * smoothed.ratio)
    tables = [
        table.reshape(feature.joint.shape)[0 if feature.parent is None else slice(-1)]
        for feature, table in zip(features, np.split(cells, judge.starts[1:]), strict=True)
    ]
    return network_of(source.structure, graph, [*tables, classes], 0)


def _tree(source: RowSource) -> Parents:
    """Link the features whose dependence, given the class, most exceeds what chance explains."""
    count = len(source.codes) - 1
    parents = [0] * count
    if count > 1:
        pairs = measure_pairs(source, range(count), count)
        excess = np.nan_to_num(pairs.bits - pairs.by_chance(_SIGNIFICANCE)).round(12)
        for parent, child in direct_rest(neighbours_of(forest(excess, 0), count), set()):
            parents[child] = 1 << parent
    return parents


class _Feature:
    def __init__(self, source: RowSource, variable: int, parents: int) -> None:
        target, self._families = len(source.codes) - 1, source.structure.families
        self.variable, self.parent = variable, parents.bit_length() - 1 if parents else None
        self.alone = source.table([target, variable])
        joint = [source.table([parent, target, variable]) for parent in members(parents)]
        self.joint = np.concatenate([*joint, np.zeros((1, *self.alone.shape))])
        """Axes: the parent, with a last state of no rows for a gap; the class; itself."""

    def logs(self, rows: float, blur: float) -> np.ndarray:
        """Return ln Q(x | p), ln [Q(x | c, p) / Q(x | p)], and that less a row of the cell."""
        across, down = self._blurring(self.variable, blur), np.eye(len(self.joint))
        if self.parent is not None:
            down[:-1, :-1] = self._blurring(self.parent, blur)
        alone, joint = self.alone @ across, np.tensordot(down, self.joint @ across, (0, 0))
        overall = (alone.sum(0) + 1 / len(across)) / (alone.sum() + 1)
        neutral = _shares(joint.sum(1, keepdims=True), overall, rows)
        whole = _shares(joint, _shares(alone, overall, _CLASS_ROWS), rows)
        by_class = _shares(
            alone, overall, _CLASS_ROWS, np.minimum(self.alone, 1), across.diagonal()
        )
        left_out = np.minimum(self.joint, 1) * down.diagonal()[:, None, None]
        without = _shares(joint, by_class, rows, left_out, across.diagonal())
        ratios = np.broadcast_arrays(neutral, whole / neutral, without / neutral)
        return np.log(ratios).reshape(3, -1)

    def _blurring(self, variable: int, blur: float) -> np.ndarray:
        """By a row's state, the share of it that counts in each state."""
        places = np.arange(len(states := self._families[variable].states))
        if not (blur and isinstance(states, Intervals)):
            return np.eye(len(states))
        shares = np.exp(-(((places[:, None] - places) / blur) ** 2) / 2)
        return shares / shares.sum(1, keepdims=True)


def _shares(
    counts: np.ndarray, spread: np.ndarray, rows: float, left_out: Any = 0, own: Any = 1
) -> np.ndarray:
    """Each entry's share of its last axis, with imaginary rows that are `spread`.

    For each entry, the weight `left_out` is taken off, of which the share `own` is in that entry.
    """
    kept = np.maximum(counts - left_out * own, 0)
    return (kept + rows * spread) / (counts.sum(-1, keepdims=True) - left_out + rows)


class _Smoothed(NamedTuple):
    neutral: np.ndarray
    ratio: np.ndarray
    """The first two of `_Feature.logs`, for all features' cells in turn."""
    seen: np.ndarray
    """The ratio for each feature, judged row and class, without that row."""


class _Judge:
    """The leave-one-out log-loss, with the other parent's table left out where it is a gap."""

    def __init__(self, source: RowSource, features: list[_Feature], classes: np.ndarray) -> None:
        count = source.codes.shape[1]
        if (
            most := max(_MOST_JUDGED // (len(features) * len(classes)), _FEWEST_JUDGED_ROWS)
        ) < count:
            source = source.take(np.random.default_rng(0).choice(count, most, replace=False))
        self._features, self._log_classes = features, np.log(classes)
        self._is_true = source.codes[-1][:, None] == np.arange(len(classes))
        self._weights = np.ones(len(self._is_true)) if source.weights is None else source.weights
        cells = np.array([feature.joint.size for feature in features])
        states = np.array(source.structure.sizes[:-1])
        self.owners, self.starts = np.arange(len(cells)).repeat(cells), cells.cumsum() - cells
        """Each cell's feature, and each feature's first cell."""
        widths = states.repeat(cells // states)
        self._firsts = widths.cumsum() - widths
        """The first cell of each distribution."""
        given = [
            source.codes[f.variable if f.parent is None else f.parent].astype(np.intp)
            % len(f.joint)
            for f in features
        ]
        skipped = (cells // states).cumsum() - cells // states
        self._distributions = (skipped[:, None] + np.array(given) * len(classes))[
            ..., None
        ] + np.arange(len(classes))
        self._is_seen = source.codes[:-1, :, None] != GAP
        self._cells = self._firsts[self._distributions] + source.codes[:-1, :, None] * self._is_seen

    def smoothed(self, rows: float, blur: float) -> _Smoothed:
        neutral, ratio, without = np.hstack(
            [feature.logs(rows, blur) for feature in self._features]
        )
        seen = np.where(self._is_true, without[self._cells], ratio[self._cells]) * self._is_seen
        return _Smoothed(neutral, ratio, seen)

    def loss(
        self, weights: np.ndarray, smoothed: _Smoothed, shared: float
    ) -> tuple[float, np.ndarray]:
        """Return the summed log-loss with the prior on the features' weights, and its gradient."""
        cells = np.exp(smoothed.neutral + weights[self.owners] * smoothed.ratio)
        totals = np.add.reduceat(cells, self._firsts)
        slopes = np.add.reduceat(cells * smoothed.ratio, self._firsts) / totals
        logs = np.einsum("f,frc->rc", weights, smoothed.seen) + self._log_classes
        logs = log_softmax(logs - (np.log(totals)[self._distributions] * self._is_seen).sum(0), 1)
        errors = (np.exp(logs) - self._is_true) * self._weights[:, None]
        gradient = np.einsum(
            "frc,rc->f", smoothed.seen - slopes[self._distributions] * self._is_seen, errors
        )
        distance = (weights - shared) / _WEIGHT_SPREAD
        loss = (distance**2).sum() / 2 - (self._weights * logs[self._is_true]).sum()
        return loss, gradient + distance / _WEIGHT_SPREAD
