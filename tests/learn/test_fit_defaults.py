"""No seed shows where the rows say nothing, and a prior reaches every entry."""

import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn
from tests.oracle import assert_close

B = ["no", "yes"]
ROWS = pd.DataFrame(
    [("a", "x", "no"), ("a", "x", "yes"), ("a", "x", "yes"), ("b", "y", "no"), ("a", "y", None)],
    columns=["P", "Q", "C"],
)
ARCS = [("P", "C"), ("Q", "C")]


@pytest.mark.parametrize("method", ["em", "gradient"])
@pytest.mark.parametrize(("seed", "restarts", "step"), [(0, 1, 1), (1, 4, -1)])
def test_what_no_row_speaks_of_is_uniform(method, seed, restarts, step):
    rows = ROWS.iloc[:, ::step]
    start = tbn.Network.from_data(rows, ARCS, seed=seed)
    table = tbn.fit(start, rows, method, restarts=restarts, seed=seed).network["C"].table()
    assert_close(table[[0, 1], [1, 0]], np.full((2, 2), 0.5), 1e-9)
    assert_close(table[0, 0], [1 / 3, 2 / 3], 1e-4)


def test_so_it_is_beside_a_hidden_parent():
    for seed in range(3):
        start = tbn.Network.from_data(ROWS, [*ARCS, ("H", "C")], {"H": 2}, seed)
        assert len(np.unique(start["C"].table()[0, 0])) == 4
        table = tbn.fit(start, ROWS, restarts=5, seed=seed).network["C"].table()
        assert_close(table[[0, 1], [1, 0]], np.full((2, 2, 2), 0.5), 1e-9)


def test_given_numbers_stay_there_in_every_restart():
    given = tbn.Table("C", B, np.full((2, 2, 2), [0.9, 0.1]), ["P", "Q"])
    start = tbn.Network.from_data(ROWS, [*ARCS, ("H", "P")], {"H": 2}).replace(given)
    for seed in range(4):
        table = tbn.fit(start, ROWS, restarts=6, seed=seed, max_iter=1).network["C"].table()
        assert_close(table[[0, 1], [1, 0]], [[0.9, 0.1]] * 2)


def test_the_titanic(data):
    rows = tbn.read_table(data / "tables/aa228_titanic.csv")
    parents = list(rows.columns.drop("survived")[:5])
    tables = []
    for seed, restarts, step in [(0, 1, 1), (7, 3, -1)]:
        own = rows.iloc[:, ::step]
        start = tbn.Network.from_data(own, [(p, "survived") for p in parents], seed=seed)
        tables.append(tbn.fit(start, own, restarts=restarts, seed=seed).network["survived"].table())
    unseen = rows.groupby(parents, observed=False).size().to_numpy() == 0
    assert unseen.any()
    assert (tables[0].reshape(-1, 2)[unseen] == 0.5).all()
    assert_close(*tables)


@pytest.mark.parametrize("method", ["em", "gradient"])
def test_a_prior_lifts_zeros_but_not_those_of_a_function(method):
    net = tbn.Network(
        [
            tbn.Table("A", B, [1, 0]),
            tbn.Table("C", B, [[1, 0], [0.5, 0.5]], ["A"]),
            tbn.Table("Copy", B, np.eye(2), ["C"]),
            tbn.Table("Kept", B, [1, 0]),
        ]
    )
    rows = pd.DataFrame({"A": ["no", "no", "yes"], "C": ["yes", "yes", "no"]})
    with pytest.raises(tbn.ImpossibleEvidence, match="prior="):
        tbn.fit(net, rows, method)
    fitted = tbn.fit(net, rows, method, prior=1, frozen=iter(["Kept"])).network
    assert_close(fitted["A"].table(), [0.6, 0.4], 1e-4)
    assert_close(fitted["C"].table(), [[1 / 4, 3 / 4], [2 / 3, 1 / 3]], 1e-4)
    assert (fitted["Copy"], fitted["Kept"]) == (net["Copy"], net["Kept"])


@pytest.mark.parametrize(
    "gate",
    [
        tbn.NoisyOr("E", B, {"A": 0.5}),
        tbn.NoisyOr("E", B[::-1], {"A": 0.5}, active={"E": "yes"}),
        tbn.NoisyMax("E", B, {"A": [[1, 0], [0.5, 0.5]]}),
    ],
)
def test_a_prior_lifts_a_leak_but_an_absent_cause_stays_without_effect(gate):
    net = tbn.Network([tbn.Table("A", B, [0.5, 0.5]), gate])
    fitted = tbn.fit(net, [{"A": "no", "E": "yes"}] * 2, prior=1).network["E"]
    yes = gate.states.index("yes")
    assert_close(fitted.leak[yes], 0.75)
    assert fitted.causes["A"][0, yes] == 0


def test_a_prior_is_placed_by_label_and_shared_by_tied_nodes():
    net = tbn.Network([tbn.Table(name, B, [1, 0]) for name in "AC"])
    prior = {"A": pd.Series({"yes": 6, "no": 0})}
    fitted = tbn.fit(net, [{"C": "no"}], prior=prior, tied=[["A", "C"]]).network
    assert_close(fitted["C"].table(), [0.25, 0.75])


def test_nodes_whose_parents_differ_in_order_cannot_be_tied():
    roots = [tbn.Table("P", B, [0.5, 0.5]), tbn.Table("Q", B[::-1], [0.5, 0.5])]
    net = tbn.Network([*roots, *(tbn.Table(f"C{p}", B, np.eye(2), [p]) for p in "PQ")])
    with pytest.raises(tbn.ModelError, match="their parents list their states in different"):
        tbn.fit(net, [{"P": "no"}], tied=[["CP", "CQ"]])


def test_no_seed_shows_where_the_fit_has_fewer_rows_than_the_start():
    rows = pd.DataFrame({"A": list("xxyyzz") * 5, "B": list("uvuvvv") * 5})
    start = tbn.Network.from_data(rows, [("A", "B"), ("H", "B")], {"H": 2}, seed=3)
    fitted = tbn.fit(start, rows[rows.A != "z"]).network
    assert fitted["B"].table()[2].tolist() == [[0.5, 0.5]] * 2
    again = tbn.fit(fitted, rows[rows.A == "z"].assign(H="0"), prior={"A": 1}).network
    np.testing.assert_allclose(again["B"].table()[:2], fitted["B"].table()[:2])


@pytest.mark.parametrize("method", ["em", "gradient"])
def test_confidence_counts_the_given_numbers_as_rows(method):
    asia, rows = tbn.example("asia").remove("either"), [{"smoke": "yes", "lung": "yes"}] * 5
    fitted = tbn.fit(asia, rows, method, confidence=20).network
    np.testing.assert_allclose(fitted["lung"].table()[:, 0], [7 / 25, 0.01], atol=1e-4)
    np.testing.assert_allclose(fitted["bronc"].table(), asia["bronc"].table(), atol=1e-4)


def test_confidence_by_name_and_by_row_adds_to_the_prior():
    net = tbn.Network([tbn.example("asia")[name] for name in ("smoke", "lung")])
    rows = [{"smoke": "yes", "lung": "yes"}, {"smoke": "no", "lung": "yes"}]
    fitted = tbn.fit(net, rows, confidence={"lung": [10, 100]}, prior=1).network
    np.testing.assert_allclose(fitted["lung"].table()[:, 0], [3 / 13, 3 / 103])
    with pytest.raises(tbn.ModelError, match="confidence= takes counts"):
        tbn.fit(net, rows, confidence=-1)
