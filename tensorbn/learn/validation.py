"""How well a network predicts one variable in rows that it was not learned from."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr

from tensorbn.advice import option, worded
from tensorbn.errors import BadCell, EvidenceError, ModelError
from tensorbn.evidence.bins import measurements_of, one_warning_of_bins, states_by_column
from tensorbn.evidence.encode import encode
from tensorbn.evidence.evidence import Evidence
from tensorbn.evidence.label_columns import labels_in
from tensorbn.evidence.states import as_frame
from tensorbn.evidence.unseen import encode_with_unseen
from tensorbn.learn.parameters.fit import fit
from tensorbn.learn.structure.settings import check_count, generator_of
from tensorbn.learn.structure.sources import counted_rows, structure_with
from tensorbn.learn.structure.tables import spread_prior
from tensorbn.learn.weights import checked_weights, column_of, without_weights
from tensorbn.model.labels import GAP
from tensorbn.model.model import Model, structure_of
from tensorbn.model.network import Network
from tensorbn.progress import progress_bar
from tensorbn.query.posterior import posterior
from tensorbn.wording import counted

_CALIBRATION_BINS = 10
_FIGURES = ("rows", "log_loss", "baseline_log_loss", "accuracy", "brier", "calibration_error")


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Means over the rows that observe the target."""

    target: str
    rows: float
    """Their total weight."""
    log_loss: float
    """-ln P(the true state | the rest of the row). Infinite if any row is called impossible."""
    baseline_log_loss: float
    """That of always predicting the target's frequencies in these rows."""
    accuracy: float
    """The share of rows in which the likeliest state is the true one."""
    brier: float
    """The squared error of the probabilities, summed over the states."""
    calibration_error: float
    """The mean distance between `predicted` and `observed` in `calibration`."""
    calibration: pd.DataFrame
    """By tenth of the likeliest state's probability, from `low` to `high`: the `rows`, their mean
    `predicted` probability, and the share of them in which that state was `observed`."""

    def to_frame(self) -> pd.DataFrame:
        """Return the figures as one row."""
        return pd.DataFrame({figure: [getattr(self, figure)] for figure in _FIGURES})

    def __repr__(self) -> str:
        return (
            f'<Validation of "{self.target}" on {counted(round(self.rows), "row")}: log-loss '
            f"{self.log_loss:.4g} (baseline {self.baseline_log_loss:.4g}), accuracy "
            f"{self.accuracy:.1%}, calibration error {self.calibration_error:.1%}>"
        )


def validate(
    model: Network | Callable[..., Any],
    rows: Any,
    target: str,
    *,
    folds: int | None = None,
    weights: Any = None,
    seed: int | None = 0,
    progress: bool | None = None,
) -> Validation:
    """Predict a target from the rest of each row, and measure that. It does not work under `jit`.

    Args:
        model: A network, or a learner such as `learn_network`: a function from a DataFrame (and
            `weights=`, if there are any) to a network, or to a result that has one.
        rows: A table or a list of dicts, which has the target too. For a network, an `Evidence` of
            codes will do. A label that the model lacks is a gap, except in the target.
        target: The variable to predict.
        folds: Split the rows into this many parts, and predict each from a model of the others: a
            network's tables are fitted again, and a learner is called again. Without it, a network
            is taken as it is, and a learner gets five.
        weights: A column's name, or for each row the number of times that it counts. With `folds`
            they must be whole numbers, as the rows that they stand for are split.
        seed: Repeats the split, in which every part has the target's states in the same shares.
        progress: Whether to show a bar. By default, in a terminal or notebook after a second.

    Returns:
        The log-loss, accuracy and calibration.

    Raises:
        EvidenceError: The rows do not fit the model, or none has the target.
        ModelError: The target is no variable, or an option is not valid.

    >>> asia = tbn.example("asia")
    >>> result = tbn.validate(asia, tbn.sample(asia, 1000), "bronc")
    >>> result.log_loss < result.baseline_log_loss
    True
    """
    how = "functools.partial(learner, bins=...) as the learner, and the target as categories"
    with one_warning_of_bins(worded(how, option("bins"))):
        return _validated(model, rows, target, folds, weights, generator_of(seed), progress)


def _validated(
    model: Network | Callable[..., Any],
    rows: Any,
    target: str,
    folds: int | None,
    weights: Any,
    random: np.random.Generator,
    progress: bool | None,
) -> Validation:
    rows, weights = without_weights(rows, weights)
    index = rows.index if isinstance(rows, pd.DataFrame) else None
    if is_learner := callable(model) and not isinstance(model, Model):
        rows, folds = _with_fixed_labels(rows, target), 5 if folds is None else folds
        truth = rows[target].array.codes
    else:
        (structure := structure_of(model, Network)).variable(target)
        rows = list(rows) if isinstance(rows, Iterator) else rows
        try:
            rows = encode(model, rows)
        except BadCell as error:
            if error.row is None or isinstance(rows, Evidence):
                raise
            rows = encode_with_unseen(structure, as_frame(rows), target=target)
        if rows.rows is None or target not in rows.codes:
            raise EvidenceError(f'The rows need a column "{target}", to compare predictions with.')
        truth = np.broadcast_to(rows.codes[target], len(rows))
    counts = np.ones(len(truth)) if weights is None else checked_weights(weights, len(truth), index)
    if not counts[truth != GAP].any():
        raise EvidenceError(f'No row has a value for "{target}", to compare predictions with.')
    if folds is None:
        return _measures(target, [_predictions(model, rows, target, counts)])  # type: ignore[arg-type]

    check_count("folds", folds, 2)
    take, parts = rows.iloc if is_learner else rows, []
    with progress_bar(folds, "folds", progress) as bar:
        for held in _split(truth, counts, folds, random):
            kept = np.flatnonzero(counts > held)
            options = {} if weights is None else {"weights": (counts - held)[kept]}
            if isinstance(model, Network):
                network = fit(model, take[kept], prior=spread_prior(model), **options).network
            else:
                network = getattr(learned := model(take[kept], **options), "network", learned)
            tested = take[np.flatnonzero(held)]
            # The other folds may have had nothing but gaps in a column, or other numbers.
            cases = encode(network, tested, unknown="gap") if is_learner else tested
            parts.append(_predictions(network, cases, target, held[held > 0]))
            bar.update()
    return _measures(target, parts)


def _with_fixed_labels(rows: Any, target: str) -> pd.DataFrame:
    """Return the table with categories for labels, so that every fold's model has every state.

    Other measurements stay, for the learner to bin, but all folds must share the target's bins.
    """
    frame = as_frame(rows)
    column_of(frame, target)
    states = states_by_column(frame, only=[target])
    for name in frame.columns.drop(target):
        if (numbers := measurements_of(name, cells := frame[name].array)) is None:
            states[name] = labels_in(name, cells, asked_for=True)  # The learner judges them.
        elif cells.dtype.kind not in "iuf":
            frame[name] = numbers
    source = counted_rows(structure_with(states), frame[list(states)], None)
    for (name, own), codes in zip(states.items(), source.codes, strict=True):
        frame[name] = pd.Categorical.from_codes(codes, list(own))
    return frame


def _split(
    truth: np.ndarray, counts: np.ndarray, folds: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield each row's weight in each fold. Rows without the target are only learned from."""
    if (counts != np.round(counts)).any():
        raise EvidenceError(f"With {option('folds')}, each weight must be a whole number of rows.")
    left = (counts * (truth != GAP)).astype(np.int64)
    if left.sum() < folds:
        raise ModelError(f"{folds} folds need as many rows with the target, not {left.sum()}.")
    groups = [np.flatnonzero(truth == state) for state in np.unique(truth[left > 0])]
    # As if the rows were sorted by state, and dealt out to the folds in turn.
    ends = np.cumsum([0, *(left[group].sum() for group in groups)])
    for fold in range(folds):
        held = np.zeros_like(left)
        for group, size in zip(groups, np.diff((ends + fold) // folds), strict=True):
            held[group] = random.multivariate_hypergeometric(left[group], size)
        left -= held
        yield held


def _predictions(
    network: Network, cases: Evidence, target: str, counts: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the posterior, the true state and the weight of each row that counts."""
    truth = np.broadcast_to(cases.codes[target], len(cases))
    hidden = cases.codes | {target: np.full(len(cases), GAP, np.int8)}
    rest = Evidence(hidden, cases.likelihoods, cases.log_likelihoods)
    known = (truth != GAP) & (counts > 0)
    return posterior(network, rest, target)[target][known], truth[known], counts[known]


def _measures(target: str, parts: list[tuple[np.ndarray, ...]]) -> Validation:
    chances, truth, weights = map(np.concatenate, zip(*parts, strict=True))
    chances, total = np.nan_to_num(chances), weights.sum()  # An impossible row predicts nothing.
    of_truth, highest = chances[np.arange(len(truth)), truth], chances.max(1)
    right = (chances.argmax(1) == truth) & (highest > 0)
    tenth = np.minimum(highest * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    rows, predicted, observed = (np.bincount(tenth, weights * v) for v in (1.0, highest, right))
    filled = np.flatnonzero(rows)
    calibration = {
        "low": filled / _CALIBRATION_BINS,
        "high": (filled + 1) / _CALIBRATION_BINS,
        "rows": rows[filled],
        "predicted": predicted[filled] / rows[filled],
        "observed": observed[filled] / rows[filled],
    }
    return Validation(
        target,
        float(total),
        float(0 - weights @ np.log(of_truth) / total) if of_truth.all() else math.inf,
        float(entr(np.bincount(truth, weights) / total).sum()),
        float(weights @ right / total),
        float(weights @ ((chances**2).sum(1) - 2 * of_truth + 1) / total),
        float(np.abs(predicted - observed).sum() / total),
        pd.DataFrame(calibration),
    )
