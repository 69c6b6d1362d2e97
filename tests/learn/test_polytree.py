from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import tensorbn as tbn
from tensorbn.learn.structure import sources
from tensorbn.learn.structure.directions import Triples, direct, direct_rest
from tests.oracle import assert_close, base, chain, generators

BINARY = ["0", "1"]


def random_polytree(random, nodes):
    """A forest in which each node leans to the mean of at most three parents."""
    sizes, parents = random.integers(2, 4, nodes), [[] for _ in range(nodes)]
    for new in range(1, nodes):
        old = random.integers(new)
        if random.random() < 0.9:
            child, parent = (old, new) if random.random() < 0.5 else (new, old)
            parents[child] += [parent] * (len(parents[child]) < 3)
    tables = []
    for child, own in enumerate(parents):
        levels = np.meshgrid(*(np.linspace(0, 1, sizes[p]) for p in own), indexing="ij")
        lean = np.mean(levels, axis=0)[..., None] if own else np.array([0.5])
        slope = np.linspace(-1, 1, sizes[child]) * (2 * lean - 1)
        rows = 1 + random.uniform(0.8, 0.95) * slope
        rows /= rows.sum(-1, keepdims=True)
        tables.append(tbn.Table(f"v{child}", range(sizes[child]), rows, [f"v{p}" for p in own]))
    return tbn.Network(tables[i] for i in random.permutation(nodes))


def colliders(arcs):
    return {(a, c, b) for (a, c), (b, d) in product(arcs, repeat=2) if c == d and a != b}


def compelled(net):
    """The arcs that all networks with these links and colliders share, by trying each."""
    choices = product(*((arc, arc[::-1]) for arc in net.arcs))
    return set(net.arcs).intersection(*(c for c in choices if colliders(c) == colliders(net.arcs)))


def assert_recovered(found, net):
    assert set(map(frozenset, found.network.arcs)) == set(map(frozenset, net.arcs))
    assert set(found.directed) == compelled(net)
    assert sorted(found.directed + found.undecided) == sorted(found.network.arcs)
    assert colliders(found.network.arcs) == colliders(net.arcs)
    assert not found.contested


@settings(max_examples=25)
@given(generators)
def test_sampled_polytrees_are_recovered(random):
    net = random_polytree(random, random.integers(1, 10))
    rows = tbn.sample(net, 60_000, seed=random.integers(1000))
    rows = rows.mask(random.random(rows.shape) < random.choice([0, 0.15]))
    assert_recovered(tbn.learn_polytree(rows), net)


@settings(max_examples=10)
@given(generators)
def test_a_polytree_is_recovered_from_its_own_distribution(random):
    net = random_polytree(random, 7)
    found = tbn.learn_polytree(net)
    assert_recovered(found, net)
    assert_close(tbn.joint(found.network, net.names), tbn.joint(net, net.names))


@pytest.mark.parametrize("rows", [30, 600, 20_000])
def test_independent_columns_stay_unlinked(rows):
    random = np.random.default_rng(rows)
    columns = [random.integers(size, size=rows) for size in [2, 3, 5, 12] * 20 + [40, 900]]
    columns += [random.random(rows) < 0.01 for _ in range(10)]
    columns += [random.zipf(1.8, rows), np.arange(rows) % 1000, np.zeros(rows)]
    frame = pd.DataFrame(np.transpose(columns))
    gaps = random.random(frame.shape) < random.choice([0, 0.5, 0.95], frame.shape[1])
    gaps[0] = False
    assert tbn.learn_polytree(frame.mask(gaps), bins=False).network.arcs == ()


@pytest.mark.parametrize("rows_per_cell", [1, 2, 3, 5])
def test_sparse_tables_are_not_mistaken_for_links(rows_per_cell):
    random = np.random.default_rng(0)
    codes = random.integers(200, size=(int(200**2 * rows_per_cell), 2))
    assert not tbn.learn_polytree(pd.DataFrame(codes), bins=False).undecided
    codes[::10, 1] = codes[::10, 0]
    assert tbn.learn_polytree(pd.DataFrame(codes), bins=False).undecided


def test_the_threshold_follows_each_pairs_own_rows():
    patterns = pd.DataFrame({"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "n": [26, 24, 24, 26]})
    assert not tbn.learn_polytree(patterns, weights="n").undecided
    assert tbn.learn_polytree(patterns, weights="n", threshold=0).undecided == (("A", "B"),)
    many = patterns.assign(n=patterns.n * 1000)
    assert tbn.learn_polytree(many, weights="n").undecided == (("A", "B"),)
    assert not tbn.learn_polytree(many, weights="n", threshold=0.01).undecided
    padded = pd.concat([patterns, pd.DataFrame({"A": [0, 1], "n": 10**6})])
    assert not tbn.learn_polytree(padded, weights="n").undecided


def test_one_rare_state_does_not_hide_a_link():
    rows = pd.DataFrame([(0, 0), (1, 1), (0, 1), (1, 0), (2, 0), (0, 2)], columns=["A", "B"])
    assert tbn.learn_polytree(rows, weights=[26_000, 26_000, 24_000, 24_000, 1, 1]).undecided


def test_tables_count_each_familys_complete_rows():
    rows = [{"A": 0, "B": 0}] * 30 + [{"A": 1, "B": 1}] * 45 + [{"A": 1, "B": 0}] * 5
    rows += [{"A": 2}] * 20 + [{"B": 1}] * 7
    net = tbn.learn_polytree(rows, prior=0).network
    assert_close(net["A"].table(), [0.3, 0.5, 0.2])
    assert_close(net["B"].table(), [[1, 0], [0.1, 0.9], [0.5, 0.5]])
    smoothed = np.array([[30.5, 0.5], [5.5, 45.5], [0.5, 0.5]]) / [[31], [51], [1]]
    assert_close(tbn.learn_polytree(rows).network["B"].table(), smoothed)
    assert_close(tbn.learn_polytree(rows, prior=2).network["B"].table()[0], [32 / 34, 2 / 34])


@pytest.mark.parametrize("name", ["mushroom", "weka_hypothyroid"])
def test_no_row_is_impossible(data, name):
    rows = tbn.read_table(data / "tables" / f"{name}.csv")
    rows = rows.dropna(axis=1, how="all").sample(frac=1, random_state=0)
    for training in rows, rows[:1000]:
        net = tbn.learn_polytree(training).network
        assert net.parameters.min() > 0
    assert np.isfinite(tbn.log_likelihood(net, rows)).all()


def test_a_network_is_measured_in_a_few_queries_whatever_its_size(monkeypatch):
    queries = []

    def counted(query):
        return lambda *arguments: queries.append(query) or query(*arguments)

    for name in "joint", "posterior", "log_likelihood":
        monkeypatch.setattr(sources, name, counted(getattr(sources, name)))
    assert set(tbn.learn_polytree(chain(40)).undecided) == set(chain(40).arcs)
    assert len(queries) == 6


def test_a_network_is_measured_alike_in_small_batches(monkeypatch):
    net = random_polytree(np.random.default_rng(0), 7)
    whole = tbn.learn_polytree(net)
    monkeypatch.setattr(sources, "_BATCH_ENTRIES", 100)
    monkeypatch.setattr(sources, "_MOST_BATCHED_STATES", 3)
    assert_close(tbn.learn_polytree(net).network.parameters, whole.network.parameters)


def test_a_hidden_common_cause_is_contested():
    roots = [tbn.Table(name, BINARY, [0.5, 0.5]) for name in "AHD"]
    effects = [tbn.NoisyOr(e, BINARY, {c: 0.8, "H": 0.8}, 0.05) for c, e in ("AB", "DC")]
    rows = tbn.sample(tbn.Network(roots + effects), 20_000).drop(columns="H")
    found = tbn.learn_polytree(rows)
    assert [set(arc) for arc in found.contested] == [{"B", "C"}]
    assert len(found.colliders) == 1
    arcs = found.to_frame()
    assert sorted(arcs.direction) == ["contested", "directed", "undecided"]
    assert arcs.bits.is_monotonic_decreasing


def test_an_arrow_is_not_propagated_through_an_unknown_triple():
    support = np.array([[0, 1, 0, -1], [1, 0, 0, 0], [0, 0, 0, 0], [-1, 0, 0, 0]])
    arcs, contested = direct({0: Triples([1, 2, 3, 4], support)})
    assert (arcs, contested) == ({(1, 0), (2, 0), (0, 4)}, set())
    assert direct_rest([[1, 2, 3, 4], [0], [0], [0, 5], [0], [3]], arcs) == {(0, 3), (3, 5)}


def test_the_stronger_of_two_colliders_wins():
    pair = 1 - np.eye(2)
    arcs, contested = direct({1: Triples([0, 2], pair), 2: Triples([1, 3], 2 * pair)})
    assert (arcs, contested) == ({(1, 2), (3, 2)}, {(1, 2)})


@given(generators)
@settings(max_examples=30)
def test_the_forest_has_the_largest_weight(random):
    bits = np.triu(random.choice([np.nan, 0, 0.1, 0.2, 0.3, *random.random(3)], (9, 9)), 1)
    frame, threshold = pd.DataFrame(bits + bits.T, [*"abcdefghi"], [*"abcdefghi"]), 0.1
    links = tbn.spanning_forest(frame, threshold)
    best = nx.maximum_spanning_tree(nx.from_pandas_adjacency(frame.where(frame > threshold, 0)))
    expected = sorted((weight for *_, weight in best.edges(data="weight")), reverse=True)
    assert [frame.at[link] for link in links] == expected
    assert not nx.cycle_basis(nx.Graph(links))


def test_constraints_direct_arcs_and_the_directions_propagate():
    rows = tbn.sample(chain(4), 5000)
    a, b, c, d = rows
    for options in {"tiers": [[c], [b]]}, {"forbidden": [(b, c)]}, {"required": [(c, b)]}:
        found = tbn.learn_polytree(rows, **options)
        assert (set(found.directed), found.given) == ({(c, b), (b, a)}, ((c, b),))
        assert found.undecided == ((c, d),)
        assert sorted(found.to_frame().direction) == ["directed", "given", "undecided"]


def test_constraints_choose_links():
    rows = tbn.sample(chain(3), 5000).assign(noise=np.arange(5000) % 2)
    a, b, c, noise = rows
    found = tbn.learn_polytree(rows, required=[(noise, a)], forbidden=[(a, b), (b, a)])
    assert set(found.network.arcs) == {(noise, a), (a, c), (c, b)}
    with pytest.raises(tbn.ModelError, match="a polytree has none"):
        tbn.learn_polytree(rows, required=[(a, b), (b, c), (a, c)])


@pytest.mark.slow
def test_a_long_chain():
    found = tbn.learn_polytree(tbn.sample(chain(1000), 10_000))
    assert (set(found.undecided), found.directed) == (set(chain(1000).arcs), ())


def test_a_huge_family_is_refused():
    codes = np.random.default_rng(0).integers(20, size=(100_000, 7))
    rows = pd.DataFrame(codes).assign(Sum=(codes > 9).sum(1))
    with pytest.raises(tbn.TooExpensive, match='"Sum", which has 7 parents'):
        tbn.learn_polytree(rows)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (pd.DataFrame({"id": range(10**5)}), {}, '"id" has 100,000 distinct values'),
        (pd.DataFrame({"id": range(10**4)}, dtype="category"), {}, '"id" has 10,000 distinct'),
        (pd.DataFrame({"A": [0, 1]}), {"weights": [0.4, 0.6]}, "add up to 1"),
        (base(), {"threshold": -1}, "number of bits"),
        (base(), {"prior": -1}, "count to add"),
        (base(), {"significance": 0}, "between 0 and 1"),
        (tbn.InfluenceDiagram(base().nodes), {}, "Expected a Network"),
    ],
)
def test_bad_input_is_explained(source, options, message):
    with pytest.raises(tbn.TensorBNError, match=message):
        tbn.learn_polytree(source, **options)


@pytest.mark.parametrize("dependence", [base(), pd.DataFrame([[0, 1], [2, 0]]), np.eye(2)])
def test_a_forest_needs_a_symmetric_frame(dependence):
    with pytest.raises(tbn.ModelError, match="pairwise_dependence"):
        tbn.spanning_forest(dependence)
