import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import check_grad
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import tensorbn as tbn
from tensorbn.learn.structure import naive
from tensorbn.learn.structure.sources import source_of
from tensorbn.sklearn import Classifier, Imputer
from tests.oracle import assert_close

ASIA = tbn.example("asia")


def mixed(rows=600):
    random = np.random.default_rng(0)
    y = random.choice(["cat", "dog"], rows)
    sound = np.where((y == "cat") ^ (random.random(rows) < 0.05), "purr", "bark")
    weight = np.where(y == "cat", 4, 20) + random.normal(size=rows)
    return pd.DataFrame({"sound": sound, "weight": weight, "legs": random.integers(3, 5, rows)}), y


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [Classifier(), Classifier("naive"), Classifier("search"), Imputer()], ids=repr
)
def test_scikit_learns_own_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert len(results) > 40


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_imputer_follows_set_output(library):
    getattr(estimator_checks, f"check_set_output_transform_{library}")("Imputer", Imputer())


def test_naive_bayes_with_a_prior_is_scikit_learns():
    random = np.random.default_rng(0)
    X, y = random.integers(4, size=(200, 5)), random.integers(3, size=200)
    expected = CategoricalNB(alpha=2, class_prior=(np.bincount(y) + 2) / 206).fit(X, y)
    assert_close(Classifier("naive", prior=2).fit(X, y).predict_proba(X), expected.predict_proba(X))


def test_a_tree_finds_what_naive_bayes_cannot():
    X = np.random.default_rng(0).integers(2, size=(500, 3))
    model = Classifier().fit(X, y := X[:, 0] ^ X[:, 2])
    assert model.network_["x2"].parents == ("x0", "y")
    assert model.score(X, y) == 1 > 0.65 > Classifier("naive").fit(X, y).score(X, y)


def test_copies_of_a_feature_do_not_make_it_too_sure():
    random = np.random.default_rng(0)
    y = random.integers(2, size=2000)
    X = np.tile((y ^ (random.random(2000) < 0.25))[:, None], 6)
    assert abs(Classifier("naive").fit(X, y).predict_proba([[1] * 6])[0, 1] - 0.75) < 0.03


def test_measurements_are_predicted_well():
    X, y = load_breast_cancer(return_X_y=True)
    assert log_loss(y, cross_val_predict(Classifier(), X, y, cv=2, method="predict_proba")) < 0.15


def test_the_smoothing_is_judged_without_each_row_and_has_its_gradient():
    random = np.random.default_rng(0)
    codes = random.integers(3, size=(40, 3)).astype(float)
    codes[:, :2][random.random((40, 2)) < 0.2] = np.nan
    source = source_of(pd.DataFrame(codes), random.integers(1, 3, 40), bins={"0": 3, "1": 3})
    features = [naive._Feature(source, 0, 0), naive._Feature(source, 1, 1)]
    judge = naive._Judge(source, features, np.ones(3))
    smoothed = judge.smoothed(2.0, 0.7)
    loss, gradient = (lambda w, i=i: judge.loss(w, smoothed, 0.5)[i] for i in (0, 1))
    assert check_grad(loss, gradient, np.array([0.3, 1.1])) < 1e-4
    is_true = source.codes[2][:, None] == np.arange(3)
    assert (smoothed.seen <= smoothed.ratio[judge._cells] * judge._is_seen)[:, is_true].all()


@pytest.mark.parametrize("structure", ["naive", "tan", "search"])
@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.table, np.array], ids=range(4))
def test_text_numbers_gaps_and_unseen_labels(structure, form):
    X, y = mixed()
    model = pickle.loads(pickle.dumps(Classifier(structure).fit(form(X), y)))
    new = pd.DataFrame(
        {"sound": ["moo", None, "purr"], "weight": [1e6, 1e6, None], "legs": [2, 2, 4]}
    )
    chances = model.predict_proba(form(new))
    assert model.predict(form(new)).tolist() == ["dog", "dog", "cat"]
    assert_close(chances[0], chances[1])
    assert_close(chances[0], tbn.posterior(model.network_, {model.variables_[1]: 1e6})["y"])


def test_gaps_in_training_and_a_column_without_values():
    X, y = mixed()
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.3).assign(y=np.nan)
    model = Classifier().fit(X, y)
    assert (model.target_, "y" in model.network_) == ("y_", False)
    assert model.score(X, y) > 0.9
    assert_close(
        Classifier().fit(X[["y"]], y).predict_proba(X[["y"]])[0, 0], np.mean(y == "cat"), 1e-3
    )


def test_a_given_network_keeps_its_states_and_hidden_variables():
    rows = tbn.sample(ASIA, 3000)
    X, y = rows.drop(columns=["bronc", "either"]), rows["bronc"]
    model = Classifier(ASIA).fit(X, y)
    assert (model.network_.arcs, model.classes_.tolist()) == (ASIA.arcs, ["no", "yes"])
    assert np.abs(model.predict_proba(X)[:, ::-1] - tbn.posterior(ASIA, X)["bronc"]).mean() < 0.02
    unnamed = rows.drop(columns="bronc").to_numpy()
    assert Classifier(ASIA, target="bronc").fit(unnamed, y.tolist()).score(unnamed, y) > 0.8
    with pytest.raises(tbn.ModelError, match="Name it in target="):
        Classifier(ASIA).fit(X, y.tolist())


def test_a_row_that_is_ruled_out_gets_the_prior():
    model = Classifier("naive", prior=0).fit([[0, 0], [1, 1], [1, 1]], ["a", "b", "b"])
    assert_close(model.predict_proba([[0, 1], [0, 0]]), [[1 / 3, 2 / 3], [1, 0]])


@pytest.mark.parametrize(
    "types",
    [{}, {"sound": "category", "legs": "Int8", "weight": "float32"}, object, {"weight": "Float64"}],
    ids=range(4),
)
def test_gaps_are_filled_and_all_else_stays(types):
    X, _ = mixed()
    model = Imputer().fit(X.astype(types))
    new = pd.DataFrame(
        {"sound": [None, "bark", "moo"], "weight": [3.5, None, 19], "legs": [3, 4, None]}, [7, 5, 7]
    ).astype(types)
    filled = model.transform(new)
    assert filled["sound"].tolist() == ["purr", "bark", "moo"]
    assert filled["weight"].tolist() == [3.5, pytest.approx(19.2, abs=1), 19]
    assert filled["legs"].tolist() == [3, 4, X["legs"].mode()[0]]
    assert filled.index.equals(new.index)
    assert list(map(str, filled.dtypes)) == list(map(str, new.dtypes))
    assert new.isna().sum().tolist() == [1, 1, 1]


def test_a_column_that_is_all_gaps_takes_the_type_of_its_labels():
    X, _ = mixed()
    new = pd.DataFrame({"sound": [np.nan], "weight": [20.0], "legs": [4]})
    assert Imputer().fit(X).transform(new)["sound"].tolist() == ["bark"]


@pytest.mark.slow
def test_an_imputer_beats_the_mean_in_a_pipeline():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 1)) + random.normal(size=(2000, 4)) / 4
    holes = random.random(X.shape) < 0.2
    pipeline = make_pipeline(Imputer(), Classifier()).fit(np.where(holes, np.nan, X), X[:, 0] > 0)
    filled = pipeline[0].transform(np.where(holes, np.nan, X))
    assert np.array_equal(filled[~holes], X[~holes])
    assert np.mean((filled - X)[holes] ** 2) < 0.3 * X.var()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("sound", [True]),
        ("sound", [0]),
        ("sound", ["P", "B", None]),
        ("sound", ["P"] * 10),
        ("legs", ["four"]),
        ("weight", ["4", "4,5"]),
    ],
)
def test_a_column_in_a_new_spelling_is_refused(name, cells):
    X, y = mixed(60)
    for predict in Classifier("naive", prior=1).fit(X, y).predict, Imputer("hill").fit(X).transform:
        with pytest.raises(tbn.EvidenceError, match=f'Column "{name}" holds'):
            predict(X[: len(cells)].assign(**{name: cells}))


def test_names_may_all_be_new():
    X, y = mixed(60)
    X["name"] = [f"pet {number}" for number in range(60)]
    model = Classifier("naive", prior=1).fit(X[:40], y[:40])
    assert_close(model.predict_proba(X[40:]), model.predict_proba(X[40:].assign(name=None)))


def test_a_word_for_a_gap_among_measurements_is_a_gap():
    X, y = mixed(60)
    empty = X.assign(weight=X.weight.mask(X.index == 0))
    worded = X.assign(weight=X.weight.astype(str).mask(X.index == 0, "?"))
    assert_close(
        *(Classifier(prior=1).fit(rows, y).predict_proba(rows) for rows in (worded, empty))
    )
    assert_close(*(Imputer("hill").fit_transform(rows).weight[0] for rows in (worded, empty)))
