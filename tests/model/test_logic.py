"""`And`, `Or` and `AtLeast`."""

import pickle

import numpy as np
import pytest
from scipy.stats import binom

import tensorbn as tbn

S = ["ok", "fail"]


def parts(chances):
    return [tbn.Table(f"P{i}", S, [1 - p, p]) for i, p in enumerate(chances)]


@pytest.mark.parametrize("count", [1, 3, 9, 12])
def test_every_threshold_equals_the_distribution_of_the_count(count):
    chances = np.random.default_rng(count).random(count)
    nodes, counts = parts(chances), np.ones(1)
    names = [node.name for node in nodes]
    for p in [1 - chances[0], *chances[1:]]:
        counts = np.convolve(counts, [1 - p, p])
    active = {"P0": "ok", "G": "fail"}
    gates = [(k, tbn.AtLeast("G", S[::-1], names, k, active=active)) for k in range(1, count + 1)]
    gates += [(1, tbn.Or("G", S[::-1], names, active=active))]
    gates += [(count, tbn.And("G", S[::-1], names, active=active))]
    for k, gate in gates:
        found = tbn.posterior(tbn.Network([*nodes, gate]), targets="G")["G"][0]
        assert found == pytest.approx(counts[k:].sum(), rel=1e-9)


@pytest.mark.parametrize(("k", "p"), [(3, 1e-6), (298, 0.99)])
def test_a_wide_vote_is_small_and_keeps_its_digits(k, p):
    nodes = parts([p] * 300)
    vote = pickle.loads(pickle.dumps(tbn.AtLeast("G", S, [node.name for node in nodes], k)))
    net = tbn.Network(nodes).replace(vote).replace(vote)
    assert net.parameters.size < 4000
    assert net.remove("G") == tbn.Network(nodes)
    assert tbn.posterior(net, targets="G")["G"][1] == pytest.approx(binom.sf(k - 1, 300, p), 1e-9)


@pytest.mark.parametrize("kind", ["json", "xdsl", "bif"])
@pytest.mark.filterwarnings("ignore:.*forms of gates")
def test_files_hold_them(tmp_path, kind):
    gates = [tbn.And("A", S, ["P0", "P1"]), tbn.Or("O", S, ["A", "P2"])]
    net = tbn.Network([*parts([0.1, 0.2, 0.3]), *gates, tbn.AtLeast("V", S, ["P0", "A", "O"], 2)])
    tbn.write(net, path := tmp_path / f"tree.{kind}")
    for node in tbn.read(path).nodes:
        assert np.array_equal(node.table(), net[node.name].table())


def test_faults_are_named():
    for k in (0, 3, 1.5):
        with pytest.raises(tbn.ModelError, match="from 1 to its 2 inputs"):
            tbn.AtLeast("G", S, ["A", "B"], k)
    with pytest.raises(tbn.ModelError, match="list of one or more"):
        tbn.Or("G", S, {"A": 0.5})
    with pytest.raises(tbn.ModelError, match="active="):
        tbn.example("asia").replace(tbn.AtLeast("G", S, ["lung", "tub"], 1))


@pytest.mark.parametrize(
    "states", ["pos neg", "abnormal normal", "visit no_visit", "Smoker NonSmoker", "Ja Nein"]
)
def test_a_negated_second_label_needs_active(states):
    cause = tbn.Table("A", states.split(), [0.1, 0.9])
    with pytest.raises(tbn.ModelError, match="active="):
        tbn.Network([cause, tbn.NoisyOr("E", S, {"A": 0.8})])


def test_an_and_is_the_noisy_one_with_certain_causes():
    for active in ({}, {"G": "ok", "A": "ok"}):
        noisy = tbn.NoisyAnd("G", S, {"A": 1, "B": 1}, active=active)
        assert tbn.And("G", S, ["A", "B"], active=active) == noisy
