import math
import os
import subprocess
import sys
import tracemalloc
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

import tensorbn as tbn
from benchmarks.structure_peers import bnlearn_scores, rscript
from tensorbn.learn import bits, counter
from tensorbn.learn.structure import gaps
from tensorbn.learn.structure import scores as scoring
from tests.oracle import assert_close, base, chain, generators

METHODS = ["search", "hill", "pc"]


def random_dag(random, nodes, density=0.45, states=(2, 2, 3)):
    sizes, tables = random.choice(states, nodes), []
    for child in range(nodes):
        parents = np.flatnonzero(random.random(child) < density)[:3]
        rows = random.dirichlet([0.7] * sizes[child], sizes[parents]) + 0.02
        rows /= rows.sum(-1, keepdims=True)
        tables.append(tbn.Table(f"v{child}", range(sizes[child]), rows, [f"v{p}" for p in parents]))
    return tbn.Network(tables[i] for i in random.permutation(nodes))


def by_definition(rows, arcs, score):
    total = 0.0
    for child in rows:
        scope = [rows[parent] for parent, other in arcs if other == child] + [rows[child]]
        counts = np.zeros([len(column.cat.categories) for column in scope])
        np.add.at(counts, tuple(column.cat.codes.to_numpy() for column in scope), 1)
        q, r = (counts := counts.reshape(-1, counts.shape[-1])).shape
        for row in counts:
            if score == "bdeu":
                total += math.lgamma(1 / q) - math.lgamma(1 / q + row.sum())
                total += sum(math.lgamma(n + 1 / q / r) - math.lgamma(1 / q / r) for n in row)
            else:
                total += sum(n * math.log(n / row.sum()) for n in row if n)
                total -= (r - 1) * (1 if score == "aic" else math.log(len(rows)) / 2)
    return total


def is_acyclic(arcs):
    return nx.is_directed_acyclic_graph(nx.DiGraph(list(arcs)))


def links(arcs):
    return set(map(frozenset, arcs))


def colliders(arcs):
    pairs, linked = product(arcs, repeat=2), links(arcs)
    return {(a, c, b) for (a, c), (b, d) in pairs if c == d and a < b and {a, b} not in linked}


def compelled(arcs, known=()):
    """The arcs that all graphs with these links, colliders and known arcs share, by trying each."""
    choices = product(*([arc] if arc in known else [arc, arc[::-1]] for arc in arcs))
    alike = (own for own in choices if colliders(own) == colliders(arcs) and is_acyclic(own))
    return set(arcs).intersection(*alike)


def assert_equivalent(found, net, known=()):
    assert links(found.network.arcs) == links(net.arcs)
    assert colliders(found.network.arcs) == colliders(net.arcs)
    assert set(found.directed) == compelled(net.arcs, known)
    assert sorted(found.directed + found.undecided) == sorted(found.network.arcs)


def patterns_of(net):
    index = pd.MultiIndex.from_product([node.states for node in net.nodes], names=net.names)
    return index.to_frame(index=False), tbn.joint(net, net.names).ravel()


@settings(max_examples=40)
@given(generators)
def test_a_search_ends_where_no_change_of_one_arc_gains(random):
    rows = tbn.sample(random_dag(random, 5, states=(1, 2, 2, 3, 4)), random.choice([30, 2000]))
    score, scores = random.choice(["bic", "aic", "bdeu"]), []
    width = random.choice([1, 100])
    for method in "hill", "search":
        with pytest.MonkeyPatch.context() as patch:  # So that the paths for wide tables run too.
            for module, name in (
                (scoring, "_WIDE"),
                (scoring, "_SHORTLIST"),
                (counter, "_FEW_VARIABLES"),
            ):
                patch.setattr(module, name, width)
            found = tbn.learn_network(rows, method, score)
        arcs = set(found.network.arcs)
        assert_close(found.score, by_definition(rows, arcs, score), 1e-8)
        assert set(found.directed) == compelled(found.network.arcs)
        for arc in permutations(rows, 2):
            if is_acyclic(changed := (arcs ^ {arc}) - {arc[::-1]}):
                assert by_definition(rows, changed, score) < found.score + 1e-7
        scores.append(found.score)
    assert scores[1] >= scores[0] - 1e-7


def test_the_search_gets_past_hill_climbings_optimum():
    net = tbn.example("sprinkler")
    rows = tbn.sample(net, 20_000)[list(net.names[::-1])]
    assert_equivalent(found := tbn.learn_network(rows), net)
    assert found.score > tbn.learn_network(rows, "hill").score + 1


@pytest.mark.slow
def test_scores_equal_those_of_bnlearn():
    if (program := rscript()) is None:
        pytest.skip("needs R with bnlearn, on the PATH or named by TENSORBN_RSCRIPT")
    rows = tbn.sample(random_dag(np.random.default_rng(1), 12, states=(2, 3, 6)), 700)
    rows["v3"] = rows["v3"].cat.add_categories("unused")
    for method, (score, name) in zip(
        METHODS, [("bic", "bic"), ("bdeu", "bde"), ("aic", "aic")], strict=True
    ):
        found = tbn.learn_network(rows, method, score)
        arcs = [tuple(map(rows.columns.get_loc, arc)) for arc in found.network.arcs]
        assert len(arcs) > 5
        assert_close(found.score, bnlearn_scores(program, rows, arcs)[name], 1e-8)


@settings(max_examples=40)
@given(generators)
def test_pc_with_a_perfect_test_finds_the_class(random):
    net = random_dag(random, random.integers(1, 7))
    assert_equivalent(tbn.learn_network(net, "pc"), net)
    rows, chances = patterns_of(net)
    assert_equivalent(tbn.learn_network(rows, "pc", weights=1e11 * chances), net)
    known = [arc for arc in net.arcs if random.random() < 0.3]
    found = tbn.learn_network(net, "pc", forbidden=[arc[::-1] for arc in known])
    assert_equivalent(found, net, known)
    assert set(found.given) == set(known)


@pytest.mark.slow
def test_pc_on_alarm(data):
    net = tbn.read(data / "bnlearn" / "alarm.bif")
    found = tbn.learn_network(net, "pc")
    assert (links(found.network.arcs), len(found.undecided)) == (links(net.arcs), 4)
    assert set(found.directed) < set(net.arcs)
    rows = tbn.sample(net, 5000)
    one, other = (tbn.learn_network(own, "pc") for own in (rows, rows.iloc[:, ::-1]))
    assert links(one.network.arcs) == links(other.network.arcs)
    assert set(one.directed) == set(other.directed)


def test_pc_does_not_try_every_set_of_a_hubs_leaves():
    leaves = [tbn.Table(f"x{i}", [0, 1], [[0.8, 0.2], [0.3, 0.7]], ["hub"]) for i in range(40)]
    net = tbn.Network([tbn.Table("hub", [0, 1], [0.5, 0.5]), *leaves])
    found = tbn.learn_network(tbn.sample(net, 5000), "pc", significance=1e-6)
    assert set(found.undecided) == set(net.arcs)


@settings(max_examples=30)
@given(generators)
def test_constraints_hold(random):
    rows = tbn.sample(random_dag(random, 6, 0.7), 1000)
    names = random.permutation(rows.columns).tolist()
    required = [(a, b) for a, b in combinations(names, 2) if random.random() < 0.15]
    forbidden = [a for a in permutations(names, 2) if random.random() < 0.3 and a not in required]
    most = max([random.integers(3), *(degree for _, degree in nx.DiGraph(required).in_degree)])
    options = {"required": required, "forbidden": forbidden, "max_parents": most}
    for method in METHODS:
        found = tbn.learn_network(rows, method, tiers=[names[:2], names[2], names[4:]], **options)
        arcs = set(found.network.arcs)
        assert set(required) <= set(found.given) <= set(found.directed)
        assert arcs.isdisjoint(forbidden)
        tier = dict(zip(names, [0, 0, 1, np.nan, 2, 2], strict=True))
        assert not any(tier[parent] > tier[child] for parent, child in arcs)
        assert max(len(node.parents) for node in found.network.nodes) <= most
        assert_close(found.score, by_definition(rows, arcs, "bic"), 1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_weights_stand_for_repeated_rows(method):
    rows = tbn.sample(random_dag(np.random.default_rng(3), 6), 3000)
    found = tbn.learn_network(rows, method)
    counted = tbn.learn_network(rows.value_counts().reset_index(), method, weights="count")
    assert_close(counted.score, found.score, 1e-8)
    assert set(counted.directed) == set(found.directed)


def test_tables_are_smoothed_and_arcs_are_listed():
    rows = pd.DataFrame({"A": [0] * 30 + [1] * 10, "B": [0] * 30 + [1] * 10})
    found = tbn.learn_network(rows, tiers=["A", "B"])
    assert_close(found.network["B"].table(), [[30.5 / 31, 0.5 / 31], [0.5 / 11, 10.5 / 11]])
    assert_close(tbn.learn_network(rows, prior=0).network.parameters.min(), 0)
    [(*arc, bits, direction)] = found.to_frame().to_numpy()
    assert (arc, direction) == (["A", "B"], "given")
    assert_close(bits, tbn.mutual_information(rows, "A", "B"))


@pytest.mark.parametrize("method", METHODS)
def test_tables_with_nothing_to_learn(method):
    for rows in [{"A": 1}], [{"A": 1, "B": 2}] * 3, [{"A": 1}, {"A": 2}]:
        found = tbn.learn_network(rows, method)
        assert (found.network.arcs, len(found.to_frame())) == ((), 0)


@pytest.mark.parametrize(
    "method", ["search", *(pytest.param(m, marks=pytest.mark.slow) for m in METHODS[1:])]
)
def test_rows_with_gaps_are_used(method):
    net = tbn.example("sprinkler")
    rows = tbn.sample(net, 10_000)
    holes = np.random.default_rng(0).random(rows.shape) < 0.3
    holes[:, 0] |= ~holes.any(1) & (np.arange(len(rows)) % 2 == 0)
    found = tbn.learn_network(rows := rows.mask(holes), method)
    assert_equivalent(found, net)
    assert_close(tbn.joint(found.network, net.names), tbn.joint(net, net.names), 0.015)
    price = 9 / 2 * math.log(rows.notna().any(axis=1).sum())
    assert_close(found.score, tbn.log_likelihood(found.network, rows).sum() - price, 1e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_gaps_that_depend_on_other_columns_leave_no_bias(monkeypatch, weighted):
    monkeypatch.setattr(gaps, "_MOST_EXACT_ENTRIES", 0)  # As for a network too wide for exact EM.
    rows = tbn.sample(base(), 20_000)
    rows.loc[(rows["B"].cat.codes == 1) & (np.arange(20_000) % 2 == 0), "A"] = None
    if weighted:
        rows = rows.value_counts(dropna=False).reset_index()
    found = tbn.learn_network(rows, weights="count" if weighted else None)
    assert_close(tbn.joint(found.network, ["A", "B"]), tbn.joint(base(), ["A", "B"]), 0.012)


@pytest.mark.parametrize("seed", range(3))
def test_gaps_make_up_no_arcs(monkeypatch, seed):
    monkeypatch.setattr(gaps, "_MOST_EXACT_ENTRIES", 0)
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.integers(3, size=(1000, 8))).mask(random.random((1000, 8)) < 0.5)
    assert tbn.learn_network(rows).network.arcs == ()


@pytest.mark.parametrize("method", METHODS)
def test_the_device_gives_the_same_network(monkeypatch, method):
    rows, found = tbn.sample(random_dag(np.random.default_rng(5), 10), 2000), []
    for words in 0, np.inf:
        monkeypatch.setattr(bits, "_COMPILE_WORDS", words)
        found.append(tbn.learn_network(rows, method))
    assert (found[0].network, found[0].score) == (found[1].network, found[1].score)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to choose its cores")
def test_results_do_not_depend_on_the_threads():
    program = """
import os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
import numpy as np, tensorbn as tbn
from tests.learn.test_network import METHODS, random_dag
rows = tbn.sample(random_dag(np.random.default_rng(0), 30, 0.1), 70_000)
for method in METHODS:
    found = tbn.learn_network(rows, method)
    print(found.directed, found.undecided, found.score, found.network.digest)
"""
    one, many = (subprocess.check_output([sys.executable, "-c", program, n]) for n in ("1", "64"))
    assert one == many


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_memory_is_flat_in_the_rows_beyond_their_codes(method):
    rows = tbn.sample(chain(10), 2_000_000)
    tracemalloc.start()
    found = tbn.learn_network(rows, method)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert links(found.network.arcs) == links(chain(10).arcs)
    assert peak < 2 * rows.size + 2**23


def test_progress_shows_when_asked(capsys):
    tbn.learn_network(tbn.sample(base(), 100), progress=True)
    assert "tables" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "tabu"}, 'one of "search", "hill", "pc"'),
        ({"score": "k2"}, 'one of "bic"'),
        ({"required": ("A", "B")}, "list of .parent, child. pairs"),
        ({"forbidden": [("A", "b")]}, 'Did you mean "B"'),
        ({"required": [("A", "B"), ("B", "A")]}, "cycle: A -> B -> A"),
        ({"required": [("A", "B")], "forbidden": [("A", "B")]}, "forbidden too"),
        ({"required": [("A", "B")], "tiers": ["B", "A"]}, "earlier tier"),
        ({"required": [("A", "B")], "max_parents": 0}, "1 required parent"),
        ({"tiers": [["A"], ["A", "B"]]}, "two tiers"),
        ({"tiers": "AB"}, "list of lists"),
        ({"max_parents": -1}, "whole number"),
        ({"seed": 0.5}, "whole number"),
        ({"weights": [0.4, 0.6]}, "add up to 1"),
        ({"weights": [0, 0]}, "no row"),
        ({"rows": base()}, "needs rows"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(tbn.TensorBNError, match=message):
        tbn.learn_network(**{"rows": pd.DataFrame({"A": [0, 1], "B": [0, 1]})} | options)
