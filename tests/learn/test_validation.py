import math

import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn
from tests.oracle import assert_close

NET = tbn.Network(
    [
        tbn.Table("A", [0, 1], [0.5, 0.5]),
        tbn.Table("B", [0, 1], [[0.85, 0.15], [0.35, 0.65]], ["A"]),
    ]
)
ROWS = pd.DataFrame({"A": [0, 0, 1, 1], "B": [0, 1, 1, None], "n": [3, 1, 4, 9]})


def test_the_figures_by_hand():
    found = tbn.validate(NET, ROWS, "B", weights="n")
    expected = {
        "rows": 8,
        "log_loss": -(3 * math.log(0.85) + math.log(0.15) + 4 * math.log(0.65)) / 8,
        "baseline_log_loss": -(3 * math.log(3 / 8) + 5 * math.log(5 / 8)) / 8,
        "accuracy": 7 / 8,
        "brier": 2 * (3 * 0.15**2 + 0.85**2 + 4 * 0.35**2) / 8,
        "calibration_error": (0.1 + 0.35) / 2,
    }
    assert found.to_frame().iloc[0].to_dict() == pytest.approx(expected, abs=1e-12)
    assert_close(found.calibration.to_numpy(), [[0.6, 0.7, 4, 0.65, 1], [0.8, 0.9, 4, 0.85, 0.75]])


def test_an_impossible_row_is_wrong():
    rows = [{"lung": "yes", "either": "no", "xray": "yes"}]
    found = tbn.validate(tbn.example("asia"), rows, "xray")
    assert (found.log_loss, found.accuracy) == (math.inf, 0)


def test_every_row_is_held_out_once_and_folds_are_stratified():
    rows = pd.DataFrame({"row": map(str, range(23)), "B": [0] * 8 + [1] * 12 + [None] * 3})
    trained = []

    def learner(frame):
        trained.append(frame)
        return tbn.Network.from_data(frame)

    assert_close(tbn.validate(learner, rows, "B", folds=4).log_loss, math.log(2))
    assert [frame.B.value_counts().tolist() for frame in trained] == [[9, 6]] * 4
    assert pd.concat(trained).index.value_counts().sort_index().tolist() == [3] * 20 + [4] * 3


def test_cross_validation_sees_through_a_model_that_memorizes():
    rows = pd.DataFrame(np.random.default_rng(0).integers(8, size=(100, 3)), columns=list("ABC"))
    arcs = [("A", "C"), ("B", "C")]
    network = tbn.learn_network(rows, required=arcs).network
    seen, unseen = (tbn.validate(network, rows, "C", folds=folds) for folds in (None, 2))
    assert seen.log_loss < 1.3 < unseen.baseline_log_loss < unseen.log_loss < math.inf


@pytest.mark.filterwarnings("ignore:Put")
def test_measurements_and_rare_labels_in_folds():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    rows = pd.DataFrame({"x": x, "y": x + random.normal(size=300) / 5, "z": ["a"] * 299 + ["b"]})
    found = tbn.validate(tbn.learn_network, rows, "y")
    assert found.log_loss < 0.7 * found.baseline_log_loss
    assert tbn.validate(tbn.learn_polytree, rows, "z").log_loss < 0.03


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "b"}, 'Did you mean "B"'),
        ({"rows": ROWS[["A"]]}, 'need a column "B"'),
        ({"rows": ROWS[3:]}, "No row has a value"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 4}, "4 folds need as many rows"),
        ({"folds": 2, "weights": [0.5] * 4}, "whole number of rows"),
        ({"model": "asia"}, "Expected a Network"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(tbn.TensorBNError, match=message):
        tbn.validate(**{"model": NET, "rows": ROWS, "target": "B"} | arguments)


@pytest.mark.parametrize("form", [pd.DataFrame, lambda frame: iter(frame.to_dict("records"))])
def test_an_unseen_label_is_a_gap(form):
    rows = pd.DataFrame({"A": [0, 7, "?"], "B": [0, 1, 1]})
    assert_close(tbn.validate(NET, form(rows), "B").log_loss, -math.log(0.85 * 0.4**2) / 3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"a": ["no", "yes"], "B": [0, 1]}, '"A" holds "no", "yes", and none of its states'),
        ({"A": [0, 1], "B": [0, 2]}, '"B" holds "2", .* drop those rows'),
    ],
)
def test_a_new_spelling_or_an_unseen_target_is_refused(rows, message):
    with pytest.raises(tbn.EvidenceError, match=message):
        tbn.validate(NET, pd.DataFrame(rows), "B")


def test_all_folds_bin_alike_and_warn_once():
    rows = pd.DataFrame({"x": ["?", *map(str, range(1, 60))], "y": np.arange(60) > 30})
    with pytest.warns(UserWarning, match='bins: "x".*functools.partial') as caught:
        found = tbn.validate(tbn.learn_polytree, rows, "y", folds=3)
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match="in bins"):
        clean = tbn.validate(tbn.learn_polytree, rows.assign(x=[None, *range(1, 60)]), "y", folds=3)
    assert found.log_loss == clean.log_loss
