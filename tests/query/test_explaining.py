"""`explain`, `contributions` and `best_explanations`, against enumeration."""

import itertools

import jax
import numpy as np
import pytest

import tensorbn as tbn
from tests.oracle import (
    assert_close,
    enumerate_case,
    fever,
    full_joint,
    random_cases,
    random_gate,
    random_network,
    seeds,
    some_names,
)

ASIA = tbn.example("asia")
IMPOSSIBLE = {"tub": "yes", "either": "no"}


def problem(seed):
    random = np.random.default_rng(seed)
    net = random_network(random, 5, most_states=3, gates=0.3)
    cases = [*random_cases(random, net, 5), {}]
    return random, net, next(c for c in cases if enumerate_case(net, c, [])[1] > -np.inf)


@pytest.mark.parametrize("seed", seeds(10, 50))
def test_explain_leaves_out_each_finding(seed):
    _, net, case = problem(seed)
    name = max(net.names, key=lambda v: (v not in case, len(net[v].states)))
    found = tbn.explain(net, name, case)
    assert_close(found.posterior, enumerate_case(net, case, [[name]])[0][0])
    assert_close(found.prior, enumerate_case(net, {}, [[name]])[0][0])
    assert found.posterior[found.states.index(found.state)] == found.posterior.max()
    assert {v for v in case if isinstance(case[v], str)} <= set(found.findings) <= set(case)
    for finding, without in zip(found.findings, found.without, strict=True):
        rest = {v: cell for v, cell in case.items() if v != finding}
        assert_close(without, enumerate_case(net, rest, [[name]])[0][0])


def test_weights_are_likelihood_ratios():
    case = tbn.Evidence({"smoke": 0}, log_likelihoods={"lung": np.log([1, 32])})
    frame = tbn.explain(ASIA, {"lung": "yes"}, case).to_frame()
    assert frame["observed"].to_dict() == {"lung": "(soft)", "smoke": "yes"}
    assert_close(frame["weight"], [-5, np.log2((0.1 / 0.055) / (0.9 / 0.945))])
    assert frame.loc["lung", "lung=yes"] == pytest.approx(0.1)
    settled = tbn.explain(ASIA, "lung", {"either": "no", "smoke": "yes"})
    assert settled.to_frame()["weight"].to_dict() == {"either": np.inf, "smoke": 0}
    assert tbn.explain(ASIA, "lung").to_frame().empty


@pytest.mark.parametrize("seed", seeds(12, 50))
def test_contributions_equal_enumeration(seed):
    random = np.random.default_rng(seed)
    net = random_network(random, 3, most_states=3, zeros=0)
    states = ["s0", "s1", "s2"][: 2 + seed % 2]
    gate = random_gate(random, "E", states, {v: len(net[v].states) for v in net}, 0)
    rows = [own / own.sum(-1, keepdims=True) for own in (*gate.causes.values(), gate.leak)]
    exact = np.einsum("abc,ai,bj,ck,l->ijkl", full_joint(net, {}), *rows)
    for parts in itertools.product(range(len(states)), repeat=4):
        pairs = gate.operator[parts[:2]], gate.operator[parts[2:]]
        exact[parts] *= gate.operator[pairs] == 1
    found = tbn.contributions(net.replace(gate), "E", [{"E": "s1"}, {}])
    for axis, name in enumerate([*gate.parents, "(leak)"]):
        assert_close(found[name][0], np.einsum(exact, range(4), [axis]) / exact.sum())
    assert_close(found["(leak)"][1], rows[-1])


def test_an_operator_without_a_neutral_state_keeps_its_leak():
    gate = tbn.Gate("E", ["a", "b"], {"smoke": np.eye(2)}, np.zeros((2, 2)), [0.5, 0.5])
    found = tbn.contributions(ASIA.replace(gate), "E", {"E": "a", "smoke": "no"})
    assert {name: own.tolist() for name, own in found.items()} == {"smoke": [0, 1]}


@pytest.mark.slow
def test_contributions_under_jit():
    def ask(net):
        return tbn.contributions(net, "E", {"E": "yes"})["C0"]

    assert_close(jax.jit(ask)(fever(2)), ask(fever(2)), 1e-5)


@pytest.mark.parametrize("seed", seeds(10, 50))
def test_best_explanations_equal_enumeration(seed):
    random, net, case = problem(seed)
    names = some_names(random, net) if seed % 2 else list(net.names)
    exact = np.einsum(full_joint(net, case), range(len(net)), list(map(net.names.index, names)))
    found = tbn.best_explanations(net, 7, case, targets=names)
    places = [tuple(int(best.codes[name]) for name in names) for best in found]
    assert len(set(places)) == len(places)
    assert_close([exact[place] for place in places], np.sort(exact[exact > 0])[::-1][:7])
    assert_close([best.log_prob for best in found], np.log([exact[place] for place in places]))


def test_every_tie_is_listed_once():
    coins = tbn.Network(tbn.Table(name, ["h", "t"], [0.5, 0.5]) for name in "ABC")
    found = [tuple(best.values()) for best in tbn.best_explanations(coins, 20)]
    assert sorted(found) == list(itertools.product("ht", repeat=3))


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda: tbn.explain(ASIA, "lung", IMPOSSIBLE), tbn.ImpossibleEvidence, "tub"),
        (lambda: tbn.explain(ASIA, "lungs"), tbn.ModelError, 'mean "lung"'),
        (lambda: tbn.best_explanations(ASIA, 2, IMPOSSIBLE), tbn.ImpossibleEvidence, "tub"),
        (lambda: tbn.best_explanations(ASIA, 0), tbn.ModelError, "from 1 up"),
        (lambda: tbn.contributions(ASIA, "dysp"), tbn.ModelError, "find_gates"),
    ],
)
def test_refusals(ask, error, words):
    with pytest.raises(error, match=words):
        ask()
