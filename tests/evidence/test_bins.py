from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings

import tensorbn as tbn
from tests.oracle import generators

INF = float("inf")


def measured(rows=2000):
    random = np.random.default_rng(0)
    age = random.integers(18, 90, rows)
    return pd.DataFrame(
        {
            "age": age,
            "pressure": 100 + age / 2 + random.normal(0, 8, rows),
            "grade": random.integers(1, 6, rows),
            "dose": random.choice([0.5, 1, 2.5], rows),
        }
    )


def bins_of(column, bins=True, **options):
    return tbn.learn_polytree(pd.DataFrame({"x": column}), bins=bins, **options).bins.get("x")


@pytest.mark.parametrize("learn", [tbn.learn_polytree, tbn.learn_network])
@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, lambda f: f.to_dict("records")])
def test_measurements_are_binned_and_codes_are_not(learn, form, tmp_path):
    with pytest.warns(UserWarning, match='2 columns of measurements in bins: "age", "pressure"'):
        found = learn(form(measured()))
    assert found.network.arcs == (("age", "pressure"),)
    assert found.network["grade"].states == ("1", "2", "3", "4", "5")
    assert found.network["dose"].states == ("0.5", "1", "2.5")
    assert {name: (own.edges[0], own.edges[-1]) for name, own in found.bins.items()} == {
        "age": (-INF, INF),
        "pressure": (-INF, INF),
    }
    tbn.write(found.network, tmp_path / "found.json")
    assert tbn.posterior(tbn.read(tmp_path / "found.json"), {"age": 120})["pressure"].argmax() == 4


@pytest.mark.filterwarnings("error")
def test_every_measure_takes_bins():
    rows, halves = measured(), [0, 54, INF]
    cut = rows.assign(age=rows.age >= 54)
    expected = tbn.mutual_information(cut, "age", "grade")
    assert tbn.mutual_information(rows, "age", "grade", bins={"age": halves}) == expected
    bins = {"age": halves, "pressure": 3}
    assert tbn.pairwise_dependence(rows, bins=bins).at["age", "grade"] == pytest.approx(expected)
    assert len(tbn.conditional_dependence(rows, "age", "grade", "pressure", bins=bins)) == 3
    assert tbn.arc_strength(rows, 3, bins=4).strength.tolist() == [1]


@pytest.mark.parametrize(
    ("column", "bins", "edges"),
    [
        (range(100), 4, [25, 50, 75]),
        (np.arange(101) ** 2, ("uniform", 4), [2500, 5000, 7500]),
        ([*range(30), *range(100, 105), *range(200, 205)], ("kmeans", 2), [100]),
        ([0] * 900 + [*range(1, 101)], 3, [1, 50]),
        ([*range(100)] + [100] * 900, 3, [50, 100]),
        ([-INF, INF, np.nan, *np.arange(20) / 10], 2, [1]),
        (np.float32([0.1, 0.3, 0.6, 0.7, 0.8, 0.9]), {"x": 2}, [0.7]),
        ([Decimal(n) / 10 for n in range(20)], 2, [1]),
        ([f"{n / 10}" for n in range(20)] + [" "], 2, [1]),
        (pd.array([*range(100), None], "Int64"), 2, [50]),
        ([1, 2, 3, 4] * 5, {"x": 2}, [3]),
        (pd.Categorical([1, 2, 3, 4] * 5), {"x": 9}, [2, 3, 4]),
        ([7] * 5, {"x": 3}, []),
        (np.arange(100) * 1e-12, 2, [5e-11]),
    ],
)
def test_edges(column, bins, edges):
    assert bins_of(column, bins).edges == (-INF, *edges, INF)


@pytest.mark.parametrize(
    ("column", "bins"),
    [
        ([*range(1, 13)] * 9, True),
        ([1, 2, 3, 4, 5], True),
        (pd.Categorical(range(50)), True),
        ([f"{n:05}" for n in range(50)], True),
        ([True, False] * 20, True),
        (range(50), False),
        (range(50), {"x": False}),
    ],
)
def test_labels_stay(column, bins):
    assert bins_of(column, bins) is None


@pytest.mark.parametrize("word", ["?", " NA"])
@pytest.mark.parametrize("name", ["age", "pressure"])
def test_a_word_for_a_gap_among_measurements_is_a_gap(name, word):
    rows = measured(100)
    first = rows.index == 0
    worded = rows.assign(**{name: rows[name].astype(str).mask(first, word)})
    empty = rows.assign(**{name: rows[name].mask(first)})
    found, expected = (tbn.learn_polytree(table, bins=3) for table in (worded, empty))
    assert found.network == expected.network
    options = {"arcs": [("H", "grade"), (name, "grade")], "hidden": {"H": 2}, "bins": 3}
    assert tbn.Network.from_data(worded, **options) == tbn.Network.from_data(empty, **options)


DAYS = pd.date_range("2020", periods=40)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([*range(50), "<1"], 'measurements, but also holds "<1"'),
        (pd.Categorical([*map(str, np.arange(12) / 8), "low"]), 'also holds "low"'),
        (DAYS, "40 dates"),
        (DAYS.tz_localize("UTC"), "40 dates"),
        (DAYS.date, "40 dates"),
        (DAYS.strftime("%d.%m.%Y"), "40 dates"),
        (DAYS - DAYS[0], "40 dates"),
        (pd.period_range("2020", periods=40, freq="M"), "40 dates"),
    ],
)
def test_times_and_stray_texts_are_labels_only_on_request(column, message):
    with pytest.raises(tbn.EvidenceError, match=f'"x" .*{message}.*bins={{"x": False}}'):
        bins_of(column)
    kept = tbn.Network.from_data(pd.DataFrame({"x": column}), bins={"x": False})
    assert len(kept["x"].states) == len(column)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("learn", [tbn.learn_polytree, tbn.learn_network, tbn.arc_strength])
def test_a_bad_argument_comes_without_the_warning(learn):
    with pytest.raises(tbn.ModelError, match="pairs"):
        learn(measured(50), required=("age", "grade"))


@pytest.mark.parametrize(
    "learn", [tbn.learn_polytree, tbn.Network.from_data, tbn.pairwise_dependence]
)
def test_the_warning_points_at_the_caller(learn):
    with pytest.warns(UserWarning, match="in bins") as caught:
        learn(measured(50))
    assert [warning.filename for warning in caught] == [__file__]


def test_a_structure_of_ones_own_is_binned_too():
    start = tbn.Network.from_data(measured(), [("age", "pressure")], bins=3)
    assert tbn.fit(start, measured()).network["pressure"].table().argmax(1).tolist() == [0, 1, 2]


@settings(max_examples=60)
@given(generators)
def test_bins_are_filled_evenly_and_weights_stand_for_rows(random):
    values = random.normal(random.choice([0, 1e9]), 10.0 ** random.integers(-3, 9), 200)
    count, weights = int(random.integers(2, 9)), random.integers(1, 3, 200)
    method = random.choice(["quantile", "uniform", "kmeans"])
    found = bins_of(values, (method, count), weights=weights)
    assert found.edges == bins_of(values.repeat(weights), (method, count)).edges
    if method == "quantile":
        filled = np.bincount(found.codes(values), weights, count)
        assert np.abs(filled - weights.mean() * 200 / count).max() < 8


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        ({"Age": 3}, 'Did you mean "age"'),
        ({"age": [20, 50, 100]}, "outside all intervals"),
        ({"age": [50, 20]}, "each a number above the last"),
        ({"name": 3}, '"Ann" is not a number'),
        (0, "a count from 1"),
        ("equal", '"quantile", "uniform", "kmeans"'),
        (("uniform", 2.5), "a pair such as"),
    ],
)
def test_bad_bins_are_explained(bins, message):
    with pytest.raises(tbn.TensorBNError, match=message):
        tbn.learn_network(pd.DataFrame({"age": [18, 60], "name": ["Ann", "Bo"]}), bins=bins)
