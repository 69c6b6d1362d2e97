"""Sliced against unsliced and against enumeration, and the limits on memory and time."""

import math
import threading
from unittest.mock import patch

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings

import tensorbn as tbn
from tensorbn.planner.problem import Goal
from tensorbn.query.strategy import Strategy
from tests.diagrams import admissible_cases, random_diagram
from tests.oracle import (
    assert_close,
    assert_drawn_from,
    chain,
    enumerate_case,
    full_joint,
    generators,
    grid,
    random_cases,
    random_network,
    some_names,
    traced_peak,
)


@settings(max_examples=70)
@given(generators)
def test_any_cutset_against_enumeration(random):
    net = random_network(random, gates=random.choice([0, 0.6]))
    cases = random_cases(random, net, random.integers(1, 5))
    targets, together, cutset = (some_names(random, net, most) for most in (None, 3, 4))
    post = tbn.posterior(net, cases, targets, cutset=cutset)
    joint = tbn.joint(net, together, cases, cutset=cutset)
    logs = tbn.log_likelihood(net, cases, cutset=cutset)
    best = tbn.marginal_map(net, targets, cases, cutset=cutset)
    for row, case in enumerate(cases):
        (both, every, *each), log = enumerate_case(net, case, [together, targets, *zip(targets)])
        assert post.possible[row] == best.possible[row] == (log > -np.inf)
        assert_close(logs[row], log)
        assert_close(joint[row], both)
        assert_close(np.hstack([post[name][row] for name in targets]), np.hstack(each))
        if log > -np.inf:
            assert_close(best.log_prob[row], log + np.log(every.max()))
            assert_close(every[tuple(best.codes[name][row] for name in targets)], every.max())


@settings(max_examples=30)
@given(generators)
def test_samples_with_any_cutset(random):
    net = random_network(random, gates=random.choice([0, 0.6]))
    [case], cutset = random_cases(random, net, 1), some_names(random, net, 3)
    if (exact := full_joint(net, case)).any():
        assert_drawn_from(tbn.sample(net, 3000, case, cutset=cutset), exact)
    else:
        with pytest.raises(tbn.ImpossibleEvidence):
            tbn.sample(net, 3000, case, cutset=cutset)


@settings(max_examples=80)
@given(generators)
@example(np.random.default_rng(24883950))  # The chosen option rules out a case.
def test_decisions_with_any_cutset(random):
    diagram = random_diagram(random)
    structure, cases = diagram.structure, admissible_cases(random, diagram, 2)
    chance = [v for v in structure.observable if structure.names[v] not in diagram.decisions]
    cutset, ask = tuple(v for v in chance if random.random() < 0.4), Strategy._ask

    def sliced(self, question, block):
        if question.goal is Goal.STRATEGY:
            raise tbn.TooExpensive("As in a small memory")
        return ask(self, question._replace(cutset=cutset), block)

    unit = np.abs(diagram.parameters).max(initial=1)
    expected = tbn.solve(diagram, cases).expected_utility
    with patch.object(Strategy, "_ask", sliced):
        assert_close(tbn.solve(diagram, cases).expected_utility / unit, expected / unit)


def tangle(random, roots=13, zeros=0.0):
    """Each pair of roots has a child. With those observed, all the roots are in one clique."""
    nodes = [tbn.Table(f"R{i}", ["0", "1"], random.dirichlet([3, 3])) for i in range(roots)]
    for i, j in zip(*np.triu_indices(roots, 1), strict=True):
        chance = random.uniform(0.3, 0.7, (2, 2)) * (random.random((2, 2)) >= zeros)
        table = np.stack([1 - chance, chance], -1)
        nodes.append(tbn.Table(f"C{i}_{j}", ["0", "1"], table, [f"R{i}", f"R{j}"]))
    return tbn.Network(nodes)


def leaves(net, rows):
    return tbn.sample(net, rows).filter(like="C")


@settings(max_examples=1)
@given(generators)
def test_a_small_memory_changes_no_answer(random):
    net = tangle(random, 15, zeros=random.choice([0, 0.05]))
    rows, roots = leaves(net, 3), [f"R{i}" for i in random.permutation(15)]
    memory = tbn.plan(net, rows, roots).peak_memory // random.choice([4, 8])
    assert tbn.plan(net, rows, roots, memory=memory).cutset
    for ask in (
        lambda **limit: tbn.posterior(net, rows, roots, **limit).to_frame(),
        lambda **limit: tbn.joint(net, roots[:3], rows, **limit),
        lambda **limit: tbn.log_likelihood(net, rows, **limit),
        lambda **limit: tbn.mpe(net, rows, **limit).log_prob,
        lambda **limit: list(tbn.mpe(net, rows, **limit).codes.values()),
        lambda **limit: list(tbn.marginal_map(net, roots[:3], rows, **limit).codes.values()),
    ):
        assert_close(ask(memory=memory), ask())


def test_samples_in_a_small_memory():
    net = tangle(np.random.default_rng(0), 14)
    case = leaves(net, 1).iloc[0].to_dict() | {"R0": tbn.Likelihood([1, 3])}
    draws = tbn.sample(net, 20_000, case, memory=2**17)
    for start in range(0, 14, 3):
        names = [f"R{i % 14}" for i in range(start, start + 5)]
        assert_drawn_from(draws[names], tbn.joint(net, names, case))
    assert tbn.sample(net, 0, case, memory=2**17).shape == (0, len(net))


@settings(max_examples=1)
@given(generators)
def test_decisions_in_a_small_memory(random):
    net = tangle(random, 15)
    nodes = [
        tbn.Decision("D1", range(3), ["R0"]),
        tbn.Table("Seen", ["0", "1"], random.dirichlet([1, 1], (3, 2)), ["D1", "R1"]),
        tbn.Decision("D2", range(2), ["Seen"]),
        tbn.Utility("U1", random.normal(size=(3, 2)), ["D1", "R2"]),
        tbn.Utility("U2", random.normal(size=(2, 2, 2)), ["D2", "R1", "R3"]),
    ]
    diagram, rows = tbn.InfluenceDiagram([*net.nodes, *nodes]), leaves(net, 2)
    whole, sliced = tbn.solve(diagram, rows), tbn.solve(diagram, rows, memory=2**17)
    assert_close(sliced.expected_utility, whole.expected_utility)
    assert sliced.optimal
    for name, policy in whole.policies.items():
        pd.testing.assert_frame_equal(
            sliced.policies[name].to_frame(), policy.to_frame(), rtol=1e-9
        )


@pytest.mark.slow
def test_a_long_network_is_answered_some_targets_at_a_time():
    """A ladder, whose rungs are observed. Its memory is in the messages, not in any one clique."""
    random, nodes = np.random.default_rng(0), []
    for i in range(60):
        for side in "ABC":
            table = random.dirichlet([1] * 12, (12,) * (i > 0))
            nodes.append(tbn.Table(f"{side}{i}", range(12), table, [f"{side}{i - 1}"] * (i > 0)))
        for pair in "AB", "BC":
            table = random.dirichlet([1, 1], (12, 12))
            nodes.append(tbn.Table(f"{pair}{i}", range(2), table, [f"{s}{i}" for s in pair]))
    net, case = tbn.Network(nodes), {f"{p}{i}": i % 2 for p in ("AB", "BC") for i in range(60)}
    memory = tbn.plan(net, case).peak_memory // 2
    assert tbn.plan(net, case, memory=memory).route == "some targets at a time"
    assert_close(
        tbn.posterior(net, case, memory=memory).to_frame(), tbn.posterior(net, case).to_frame()
    )


def test_barren_targets_are_still_answered_apart():
    net = tangle(np.random.default_rng(0), 30)
    case = {"C0_1": "1"}
    sliced = tbn.posterior(net, case, cutset=["R1", "R7"])
    assert_close(sliced.to_frame(), tbn.posterior(net, case).to_frame())


def test_cases_too_improbable_for_floats():
    net, case = chain(1500), {f"X{i}": i % 2 for i in range(3, 1500)}
    for _ in range(2):
        assert_close(tbn.log_likelihood(net, case, cutset="X2"), tbn.log_likelihood(net, case))
        sliced = tbn.posterior(net, case, "X1", cutset="X2")
        assert_close(sliced["X1"], tbn.posterior(net, case, "X1")["X1"])


@pytest.mark.parametrize("query", [tbn.posterior, tbn.log_likelihood, tbn.mpe, "sample"])
def test_measured_memory_is_within_the_limit(query):
    net, memory = tangle(np.random.default_rng(0), 22), 2**23
    case = leaves(net, 1).iloc[0].to_dict()
    assert tbn.plan(net, case).peak_memory > 4 * memory
    with traced_peak() as peak:
        if query == "sample":
            tbn.sample(net, 3, case, memory=memory)
        else:
            query(net, case, memory=memory)
    assert peak[0] < memory


def test_the_plan_shows_the_cutset_and_its_price():
    net = tangle(np.random.default_rng(0), 20)
    whole = tbn.plan(net, rows := leaves(net, 1))
    sliced = tbn.plan(net, rows, memory=whole.peak_memory // 6)
    assert (whole.cutset, whole.cases, whole.extra_work) == ((), 1, 1)
    assert 3 <= len(sliced.cutset) <= 4
    assert sliced.cases == 2 ** len(sliced.cutset)
    assert sliced.peak_memory <= sliced.memory_limit
    assert_close(sliced.extra_work, sliced.multiply_adds / whole.multiply_adds)
    assert f"{', '.join(sliced.cutset)}: {sliced.cases} cases" in str(sliced)


def test_days_of_work_are_refused_with_an_estimate_and_alternatives():
    net = tangle(np.random.default_rng(0), 50)
    with pytest.raises(tbn.TooExpensive, match=r"(days|years).*loopy_posterior.*limits") as caught:
        tbn.posterior(net, leaves(net, 1))
    assert caught.value.seconds > 86400


def test_the_time_limit_is_the_callers_and_stays_in_its_thread():
    net, found = grid(4), []
    with tbn.limits(seconds=1e-9):
        for cutset in None, "G1_1":
            with pytest.raises(tbn.TooExpensive, match="would take about"):
                tbn.posterior(net, cutset=cutset)
        other = threading.Thread(target=lambda: found.append(tbn.posterior(net)["G3_3"]))
        other.start()
        other.join()
        with tbn.limits(seconds=math.inf):
            found.append(tbn.posterior(net)["G3_3"])
    assert_close(found, [tbn.posterior(net)["G3_3"]] * 2)


@pytest.mark.parametrize("seconds", [0, -1, math.nan, "1h"])
def test_a_bad_time_limit(seconds):
    with pytest.raises(tbn.ModelError, match="seconds="), tbn.limits(seconds=seconds):
        pass


def test_progress(capsys):
    tbn.posterior(grid(3), cutset=["G1_1", "G0_1"])
    assert not capsys.readouterr().err
    with tbn.limits(progress=True):
        tbn.posterior(grid(3), cutset=["G1_1", "G0_1"])
    assert "/4" in capsys.readouterr().err


def has_loops(net, observed):
    return bool(nx.cycle_basis(nx.Graph([arc for arc in net.arcs if arc[0] not in observed])))


@settings(max_examples=100)
@given(generators)
def test_a_loop_cutset_breaks_every_loop_and_has_nothing_spare(random):
    net = random_network(random, nodes=random.integers(1, 25))
    seen = {name for name in net if random.random() < 0.1}
    cutset = set(tbn.loop_cutset(net, seen))
    assert cutset.isdisjoint(seen)
    assert not has_loops(net, cutset | seen)
    assert all(has_loops(net, (cutset - {name}) | seen) for name in cutset)


def test_cases_are_weighted_by_the_evidence_too():
    net, case = tbn.example("asia"), {"dysp": "yes", "xray": "yes"}
    cutset = tbn.loop_cutset(net)
    assert len(cutset) == tbn.plan(net, case, cutset=cutset).cases / 2 == 1
    assert_close(tbn.posterior(net, case, cutset=cutset)["lung"], tbn.posterior(net, case)["lung"])
    with pytest.raises(tbn.ModelError, match="smoke"):
        tbn.posterior(net, case, cutset="smoker")


@pytest.mark.parametrize("mask", [-1e6, -1e9, -1e30])
def test_cases_that_all_cross_a_mask_are_weighed_exactly(mask):
    net = tbn.example("asia")
    evidence = tbn.Evidence({"xray": 0}, log_likelihoods={"xray": [mask, 0]})
    found = tbn.posterior(net, evidence, "lung", cutset=["smoke"])["lung"]
    assert_close(found, tbn.posterior(net, {"xray": "yes"}, "lung")["lung"])
