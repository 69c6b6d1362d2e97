import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings

import tensorbn as tbn
from tensorbn.learn import bits, counts
from tensorbn.learn.structure.dependence import measure_pairs
from tensorbn.learn.structure.sources import source_of
from tests.oracle import assert_close, base, enumerate_case, generators, random_network


def by_definition(table):
    """I(x; y | c) of weights with the axes x, y, c."""
    if not table.any():
        return np.nan
    p = table / table.sum()
    return sum(
        p[x, y, c] * np.log2(p[x, y, c] * p[..., c].sum() / p[x, :, c].sum() / p[:, y, c].sum())
        for x, y, c in np.argwhere(p)
    )


def tabulate(codes, weights):
    table = np.zeros(codes.max(1).clip(0) + 1)
    complete = (codes >= 0).all(0)
    np.add.at(table, tuple(codes[:, complete]), 1 if weights is None else weights[complete])
    return table


def frame_of(codes):
    return pd.DataFrame(np.where(codes < 0, np.nan, codes).T).add_prefix("x")


@settings(max_examples=20)
@given(generators)
def test_a_network_against_enumeration(random):
    net = random_network(random, nodes=4)
    x, y, *known = net.names
    [table], _ = enumerate_case(net, {}, [net.names])
    expected = by_definition(table.reshape(*table.shape[:2], -1))
    assert_close(tbn.mutual_information(net, x, y, known), expected)
    given_last = measure_pairs(source_of(net), [0, 1, 2], 3).bits
    assert_close(given_last[1, 0], by_definition(table.sum(2)))
    found = tbn.pairwise_dependence(net)
    assert_close(found.at[y, x], by_definition(table.sum((2, 3))[..., None]))
    assert_close(found.at[x, x], by_definition(np.diag(table.sum((1, 2, 3)))[..., None]))


@settings(max_examples=25)
@given(generators)
def test_rows_against_the_definition(random):
    rows, sizes = random.integers(2, 90), random.choice([1, 2, 2, 3, 5, 9], 6)
    codes = random.integers(sizes[:, None], size=(6, rows))
    codes[:, 1:][random.random((6, rows - 1)) < random.choice([0, 0, 0.3, 0.9], (6, 1))] = -1
    weights = [None, 1.0 + random.integers(9, size=rows), random.random(rows)][random.integers(3)]
    frame = frame_of(codes)
    with pytest.MonkeyPatch.context() as patch:  # So that every path runs on a small table.
        for name, value in {
            "_TILE_STATES": 5,
            "_CHUNK_ROWS": 32,
            "_WEIGHTED_ROWS": 32,
            "_MOST_PRODUCT_STATES": 5,
        }.items():
            patch.setattr(counts, name, value)
        found = tbn.pairwise_dependence(frame, weights=weights)
        given_last = measure_pairs(source_of(frame, weights), range(5), 5).bits
    assert list(found.index) == list(found.columns) == list(frame.columns)
    assert np.array_equal(found, found.T, equal_nan=True)
    for a, b in product(range(5), repeat=2):
        assert_close(found.iat[a, b], by_definition(tabulate(codes[[a, b]], weights)[..., None]))
        assert_close(given_last[a, b], by_definition(tabulate(codes[[a, b, 5]], weights)))
    assert_close(tbn.mutual_information(frame, "x0", "x1", "x5", weights=weights), given_last[0, 1])


@pytest.mark.parametrize("compile_words", [0, np.inf], ids=["JAX", "NumPy"])
def test_counts_are_exact_when_every_row_matches(monkeypatch, compile_words):
    monkeypatch.setattr(bits, "_COMPILE_WORDS", compile_words)
    monkeypatch.setattr(counts, "_TILE_STATES", 7)
    codes, rows = np.ones((5, 5 * 4096 + 1), np.int8), 5 * 4096 + 1
    for left, right, table in counts.count_pairs(codes, np.full(5, 2), None):
        assert np.array_equal(table, np.tile([[0, 0], [0, rows]], (len(left), len(right))))


@pytest.mark.slow
def test_counts_are_exact_beyond_float32_and_memory_is_flat():
    codes = np.ones((2, 2**24 + 1), np.int8)
    tracemalloc.start()
    [(_, _, table)] = counts.count_pairs(codes, np.array([2, 2]), None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert table[1, 3] == 2**24 + 1
    assert peak < 2**20


def test_burglary_and_earthquake(data):
    net = tbn.read(data / "bnlearn" / "earthquake.bif")
    assert_close(tbn.mutual_information(net, "Burglary", "Earthquake"), 0)
    assert_close(
        tbn.mutual_information(net, "Burglary", "Earthquake", "Alarm"), 0.0099547103, 1e-10
    )


@settings(max_examples=10)
@given(generators)
def test_dependence_within_each_state(random):
    net = random_network(random, nodes=3)
    [table], _ = enumerate_case(net, {}, [net.names])
    expected = [by_definition(table[..., [c]]) for c in range(table.shape[2])]
    patterns = pd.MultiIndex.from_product([n.states for n in net.nodes], names=net.names)
    rows = patterns.to_frame(index=False).astype(
        {node.name: pd.CategoricalDtype(node.states) for node in net.nodes}
    )
    for source, weights in (net, None), (rows, table.ravel()):
        found = tbn.conditional_dependence(source, *net.names, weights=weights)
        assert tuple(found.index) == net.nodes[2].states
        assert_close(found["bits"].to_numpy(), expected)
        assert_close((found["bits"] * found["probability"]).sum(), by_definition(table))
    with pytest.raises(tbn.ModelError, match="three different"):
        tbn.conditional_dependence(net, *net.names[:2], net.names[0])


def test_weighted_patterns_stand_for_their_network():
    columns = {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "p": [0.56, 0.14, 0.03, 0.27]}
    found = tbn.pairwise_dependence(pl.DataFrame(columns), weights="p")
    assert_close(found.to_numpy(), tbn.pairwise_dependence(base()).to_numpy())


def test_many_variables_at_once_and_an_id_beside_them():
    frame = frame_of(np.random.default_rng(0).integers(2, size=(80, 2048))).assign(id=range(2048))
    names = list(frame.columns[:80])
    assert_close(tbn.mutual_information(frame, names[:40], names[40:]), 11)
    assert_close(tbn.mutual_information(frame, "x0", "x1", names[2:]), 0)


APART = pd.DataFrame({"Left": [1, None], "Right": [None, 1]})


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (APART, {}, "No row"),
        (APART, {"given": "Lefty"}, 'Did you mean "Left"'),
        (APART, {"weights": "count"}, '"count" is not a column'),
        (APART, {"weights": [1]}, "there are 2 rows"),
        (APART, {"weights": [1, -1]}, "Row 1: the weight"),
        (APART, {"weights": ["a", "b"]}, "numbers"),
        (APART, {"weights": pd.Series([1, 2], [1, 0])}, "another index"),
        (APART[:1], {}, '"Right" has no values'),
        ([{"Left": {1, 2}, "Right": 1}], {}, "cannot be counted"),
        (base(), {}, '"Left" is not a variable'),
        (base(), {"weights": [1]}, "is for rows"),
    ],
)
def test_bad_input_is_explained(source, options, message):
    with pytest.raises(tbn.TensorBNError, match=message):
        tbn.mutual_information(source, "Left", "Right", **options)
