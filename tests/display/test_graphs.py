"""Graphs, read back from their SVG."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn
from tests.diagrams import oil
from tests.oracle import random_network
from tests.pictures import arcs, boxes, nodes, parsed, styled, texts

ASIA = tbn.example("asia")
CASE = {"xray": "yes", "dysp": "yes"}


def gates(parents):
    causes = ({f"v{p}": 0.5 for p in own} for own in parents)
    return tbn.Network(tbn.NoisyOr(f"v{i}", [0, 1], own, 0.1) for i, own in enumerate(causes))


def observed(picture):
    return {name for name, node in nodes(picture).items() if styled(node, "observed")}


def assert_apart_and_inside(picture):
    frames = np.array(list(boxes(picture).values()))
    assert frames.min() >= 0 and (frames[:, 2:] <= (picture.width, picture.height)).all()
    before = frames[:, None, :2] < frames[None, :, 2:]
    assert (before & before.transpose(1, 0, 2)).all(-1).sum() == len(frames)


@pytest.mark.parametrize("seed", range(8))
def test_every_node_and_arc_is_drawn_where_it_belongs(seed):
    net = random_network(np.random.default_rng(seed), nodes=12, gates=0.4)
    picture = tbn.draw(net, tbn.posterior(net) if seed % 2 else None)
    assert set(nodes(picture)) == set(net.names)
    assert arcs(picture) == dict.fromkeys(net.arcs, ("", True))
    assert_apart_and_inside(picture)


def test_bars_are_as_long_as_the_posterior():
    picture = tbn.draw(ASIA, tbn.posterior(ASIA, CASE), CASE)
    lung = nodes(picture)["lung"]
    assert texts(lung) == ["yes", "62.1%", "no", "37.9%", "lung"]
    bar, track = (float(styled(lung, style)[0].get("width")) for style in ("bar", "track"))
    assert bar / track == pytest.approx(0.6212528, abs=1e-5)
    assert observed(picture) == set(CASE)


def test_observations_show_without_a_result_and_soft_ones_differ():
    drawn = nodes(tbn.draw(ASIA, evidence={"xray": "no", "smoke": tbn.Likelihood([1, 3])}))
    assert texts(drawn["xray"]) == ["no", "xray"] and not styled(drawn["xray"], "dashed")
    assert styled(drawn["smoke"], "observed") and styled(drawn["smoke"], "dashed")


def test_one_row_of_a_batch():
    rows = pd.DataFrame({"xray": ["yes", None], "dysp": ["yes", "no"]}, index=[1, 0])
    for query in (tbn.posterior, tbn.mpe):
        for row, case in ((0, CASE), (-1, {"dysp": "no"})):
            alone = tbn.draw(ASIA, query(ASIA, case), case)
            batch = tbn.draw(ASIA, query(ASIA, rows), rows, row=row)
            assert (texts(batch), observed(batch)) == (texts(alone), set(case))
    for row in (None, 2, "0"):
        with pytest.raises(tbn.EvidenceError, match=r"has 2 rows.*row="):
            tbn.draw(ASIA, tbn.posterior(ASIA, rows), row=row)
    with pytest.raises(tbn.ImpossibleEvidence):
        tbn.draw(ASIA, tbn.posterior(ASIA, [{"lung": "yes", "either": "no"}]))


def test_the_least_likely_of_many_states_share_a_bar():
    net = tbn.Network([tbn.Table("A", range(20), np.arange(20) / 190)])
    shown = texts(tbn.draw(net, tbn.posterior(net)))
    assert shown[:-1:2] == [*map(str, range(13, 20)), "13 others"] and shown[-2] == "41.1%"


def test_decisions_utilities_and_gates_are_marked():
    picture = tbn.draw(oil().replace(tbn.NoisyOr("Leak", [0, 1], {"Drill": [0.1, 0]})))
    drawn = nodes(picture)
    assert {name for name in drawn if styled(drawn[name], "decision")} == {"Test", "Drill"}
    assert {name for name in drawn if styled(drawn[name], "utility")} == {"Fee", "Pay"}
    assert texts(drawn["Leak"]) == ["Leak", "OR"]
    assert [arc for arc, (style, _) in arcs(picture).items() if style] == [("Seismic", "Drill")]


@pytest.mark.parametrize("size", [3, 16])
def test_a_factor_graph_has_no_arrows(size):
    graph = tbn.FactorGraph({(str(a), str(b)): np.eye(2) for a, b in combinations(range(size), 2)})
    picture = tbn.draw(graph)
    found = arcs(picture)
    assert set(map(frozenset, found)) == set(map(frozenset, graph.arcs))
    assert set(found.values()) == {("", False)}
    assert_apart_and_inside(picture)


def test_a_polytree_dashes_what_is_undecided():
    found = tbn.learn_polytree(ASIA)
    assert found.directed and found.undecided
    assert arcs(tbn.draw(found)) == (
        dict.fromkeys(found.directed, ("", True))
        | dict.fromkeys(found.undecided, ("dashed", False))
        | dict.fromkeys(found.contested, ("dotted", True))
    )


def test_a_junction_tree_alternates_cliques_and_separators():
    plan = tbn.plan(ASIA, {"dysp": tbn.Likelihood([1, 2])})
    cliques = [", ".join(clique.variables) for clique in plan.cliques]
    links = {
        frozenset((cliques[end], ", ".join(separator)))
        for pair, separator in plan.separators.items()
        for end in pair
    }
    assert links and set(map(frozenset, arcs(tbn.draw(plan)))) == links


def test_a_neighbourhood():
    assert set(nodes(tbn.draw(ASIA, around="lung"))) == {"smoke", "lung", "either"}
    assert set(nodes(tbn.draw(ASIA, around=["asia", "xray"], depth=0))) == {"asia", "xray"}
    chain = tbn.FactorGraph({("A", "B"): np.eye(2), ("B", "C"): np.eye(2)})
    assert set(nodes(tbn.draw(chain, around="A"))) == {"A", "B", "f(A, B)"}


def test_a_crowd_of_twins_shares_one_arc():
    picture = tbn.draw(gates([[]] + [[0]] * 1000))
    assert len(nodes(picture)) == 1001 and len(arcs(picture)) == 1
    assert 0.5 < picture.width / picture.height < 2
    assert_apart_and_inside(picture)


def test_a_tangle_keeps_every_arc():
    net = gates(map(range, range(40)))
    assert set(arcs(tbn.draw(net))) == set(net.arcs)


@pytest.mark.slow
def test_a_thousand_nodes():
    random = np.random.default_rng(0)
    net = gates(random.integers(max(i - 30, 0), i, 3) if i else [] for i in range(1000))
    picture = tbn.draw(net)
    assert len(nodes(picture)) == 1000 and len(styled(parsed(picture), "arc")) == len(net.arcs)
    assert_apart_and_inside(picture)
    assert list(picture._repr_mimebundle_()) == ["text/html"]


def test_too_large_a_model_is_refused_but_its_parts_are_drawn():
    net = tbn.Network(tbn.Table(f"v{i}", [0], [1]) for i in range(5001))
    with pytest.raises(tbn.TooExpensive, match=r"5,001 nodes.*around="):
        tbn.draw(net)
    assert net._repr_mimebundle_() == {}
    assert list(nodes(tbn.draw(net, around="v7"))) == ["v7"]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["asia.bif"], {}, "A str cannot be drawn"),
        ([ASIA, CASE], {}, "not a dict"),
        ([ASIA], {"theme": "sepia"}, "not a theme"),
        ([ASIA], {"around": "lnug"}, 'Did you mean "lung"'),
        ([ASIA], {"around": []}, "names no node"),
        ([ASIA], {"depth": -1}, "from 0 up"),
        ([ASIA["lung"]], {"evidence": CASE}, "go with a model"),
    ],
)
def test_wrong_arguments(arguments, options, message):
    with pytest.raises(tbn.ModelError, match=message):
        tbn.draw(*arguments, **options)


def test_a_result_of_another_model_is_refused():
    other = tbn.Network([tbn.Table("lung", ["no", "yes"], [0.9, 0.1])])
    with pytest.raises(tbn.ModelError, match="another model"):
        tbn.draw(ASIA, tbn.posterior(other))


def test_an_approximation_says_so():
    rough = tbn.loopy_posterior(ASIA, [CASE, {}], max_iter=4)
    assert texts(tbn.draw(ASIA, rough, row=1))[-1] == "Approximate, by loopy propagation."
    for picture in (tbn.draw(rough), tbn.draw(rough, row=0), tbn.draw(ASIA, rough, row=0)):
        assert texts(picture)[-1].endswith("NOT converged.")


@pytest.mark.parametrize("query", [tbn.posterior, tbn.mpe])
def test_a_result_for_other_evidence_is_refused(query):
    with pytest.raises(tbn.ModelError, match="for other evidence"):
        tbn.draw(ASIA, query(ASIA, {"xray": "no"}), {"xray": "yes"})


@pytest.mark.parametrize("seed", range(4))
def test_the_layout_for_large_graphs_keeps_every_node_and_arc(seed, monkeypatch):
    monkeypatch.setattr("tensorbn.display.layout._MOST_FOR_GRAPHVIZ", 0)
    net = random_network(np.random.default_rng(seed), nodes=25)
    picture = tbn.draw(net, tbn.posterior(net) if seed % 2 else None)
    assert arcs(picture) == dict.fromkeys(net.arcs, ("", True))
    assert_apart_and_inside(picture)
