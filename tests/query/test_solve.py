import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy.stats import binom

import tensorbn as tbn
from tensorbn.planner.planner import Planner
from tests.diagrams import (
    admissible_cases,
    enumerated,
    markov,
    oil,
    pigs,
    random_diagram,
    roll_back,
)
from tests.oracle import assert_close, fever, full_joint, generators


def outcomes(diagram, network, case):
    """The variables, and their joint with the evidence and their utility, under some policies."""
    names, _, utility = enumerated(diagram, {})
    return names, full_joint(network, case).transpose([*map(network.names.index, names)]), utility


def worth(diagram, network, case):
    _, chance, utility = outcomes(diagram, network, case)
    return (chance * utility).sum() / chance.sum()


def scale(diagram):
    return np.abs(diagram.parameters).max(initial=1)


@settings(max_examples=200)
@given(generators)
def test_perfect_recall_against_enumeration(random):
    diagram = random_diagram(random)
    cases = admissible_cases(random, diagram, random.integers(1, 4))
    solution, unit = tbn.solve(diagram, cases), scale(diagram)
    for row, case in enumerate(cases):
        best = roll_back(diagram, case, sorted(diagram.decisions))
        assert_close(solution.expected_utility[row] / unit, best / unit)
        if solution.possible[row]:
            assert_close(worth(diagram, solution.network_for(row), case) / unit, best / unit)
            profile = solution.risk_profile(row)
            assert_close([profile.sum(), profile @ profile.index / unit], [1, best / unit])


@settings(max_examples=100)
@given(generators)
def test_policy_tables_against_enumeration(random):
    diagram = random_diagram(random)
    cases = admissible_cases(random, diagram, random.integers(1, 4))
    solution, unit = tbn.solve(diagram, cases, limited_memory=random.random() < 0.5), scale(diagram)
    rows = np.flatnonzero(solution.possible)
    for row, (name, policy) in itertools.product(rows, solution.policies.items()):
        assert len(policy.to_frame()) == policy.codes.size
        for code, option in enumerate(policy.options):
            if cases[row].get(name, option) != option:
                assert np.isnan(policy.expected_utilities[row, ..., code]).all()
                continue
            network = tbn.do(solution.network_for(row), {name: option})
            names, chance, utility = outcomes(diagram, network, cases[row])
            axes = range(len(names)), [*map(names.index, policy.parents)]
            reach, value = (np.einsum(a, *axes) / chance.sum() for a in (chance, chance * utility))
            assert_close(policy.reach[row], reach)
            found = np.where(reach > 0, policy.expected_utilities[row, ..., code], 0)
            assert_close(found * reach / unit, value / unit)


@settings(max_examples=300)
@given(generators)
def test_unordered_decisions_are_solved_only_if_every_order_agrees(random):
    diagram = random_diagram(random, ordered=False)
    [case] = admissible_cases(random, diagram, 1)
    graph = nx.transitive_closure(diagram.structure.graph)
    graph = graph.subgraph(diagram.structure.variables(diagram.decisions))
    try:
        found = tbn.solve(diagram, [case]).expected_utility[0]
    except tbn.ModelError as error:
        assert "No path orders" in str(error)
        return
    for order in itertools.islice(nx.all_topological_sorts(graph), 24):
        best = roll_back(diagram, case, [diagram.names[d] for d in order])
        assert_close(found / scale(diagram), best / scale(diagram))


def every_policy(diagram, name):
    node = diagram[name]
    shape = [len(diagram[parent].states) for parent in node.parents]
    for rows in itertools.product(np.eye(len(node.states)), repeat=int(np.prod(shape))):
        yield tbn.Table(name, node.states, np.reshape(rows, [*shape, -1]), node.parents)


@settings(max_examples=100)
@given(generators)
def test_limited_memory_against_every_strategy(random):
    diagram = random_diagram(random, ordered=False)
    options = [list(itertools.islice(every_policy(diagram, d), 70)) for d in diagram.decisions]
    solution, slack = tbn.solve(diagram, limited_memory=True), 1e-12 * scale(diagram)
    found, network = solution.expected_utility, solution.network
    assert abs(worth(diagram, network, {}) - found) < slack
    rivals = itertools.product(*options) if solution.optimal else zip(itertools.chain(*options))
    for policies in itertools.islice(rivals, 70):
        assert worth(diagram, network.replace(*policies), {}) < found + slack


@settings(max_examples=40)
@given(generators)
def test_one_case_after_another(random):
    diagram, limited = random_diagram(random), random.random() < 0.3
    cases = [case for _ in range(4) for case in admissible_cases(random, diagram, 2)]
    for case in cases:
        solution, unit = tbn.solve(diagram, [case], limited_memory=limited), scale(diagram)
        found = solution.expected_utility[0] / unit
        if not limited:
            assert_close(found, roll_back(diagram, case, sorted(diagram.decisions)) / unit)
        if solution.possible[0]:
            assert_close(found, worth(diagram, solution.network_for(0), case) / unit)


def test_cases_that_observe_other_nodes_share_a_plan(monkeypatch):
    signs = [tbn.Table(f"F{i}", [0, 1], [[0.9, 0.1], [0.3, 0.7]], ["H1"]) for i in range(30)]
    diagram, plans, schedule = pigs().replace(*signs), [], Planner.schedule
    monkeypatch.setattr(Planner, "schedule", lambda self: plans.append(self) or schedule(self))
    found = [tbn.solve(diagram, {sign.name: 1}).expected_utility for sign in signs]
    assert_close(found, [tbn.solve(pigs(), {"H1": tbn.Likelihood([1, 7])}).expected_utility] * 30)
    assert len(plans) <= 3


def test_oil():
    solution = tbn.solve(oil())
    assert_close(solution.expected_utility, 22.5)
    assert solution.policies["Test"].choices == "yes"
    drill = solution.policies["Drill"]
    assert [drill.choose({"Test": "yes", "Seismic": s}) for s in ("diffuse", "open")] == [
        "no",
        "yes",
    ]
    frame = drill.to_frame().set_index(["Test", "Seismic"])
    assert frame.columns.tolist() == ["choice", "EU(yes)", "EU(no)", "reach"]
    assert_close(frame.loc["yes", "closed"].iloc[1:].to_numpy(float), [77.5, -10, 0.24])
    assert_close(frame.loc["no", "open"].iloc[1:].to_numpy(float), [20, 0, 0])
    assert_close(tbn.solve(oil(), {"Test": "no"}).expected_utility, 20)
    assert_close(tbn.value_of_information(oil(), "Oil", "Drill"), 55 - 22.5)


def test_a_batch_sweeps_the_prior():
    dry = np.array([27 / 59, 39 / 56])[:, None] + [-1e-9, 1e-9]
    weights = [tbn.Likelihood([p, 1 - p, 1 - p]) for p in dry.ravel()]
    policy = tbn.solve(oil(), pd.DataFrame({"Oil": weights}, list("abcd"))).policies["Test"]
    assert policy.to_frame()["choice"].to_dict() == {"a": "no", "b": "yes", "c": "yes", "d": "no"}


def test_pigs():
    solution = tbn.solve(pigs(), limited_memory=True)
    assert solution.expected_utility == pytest.approx(726.8121, abs=1e-4)
    choices = [policy.choices.tolist() for policy in solution.policies.values()]
    assert choices == [["leave", "leave"], ["leave", "treat"], ["leave", "treat"]]
    assert not solution.optimal
    assert_close(tbn.solve(pigs()).expected_utility, roll_back(pigs(), {}, ["D1", "D2", "D3"]))


def test_a_risk_profile_of_many_utilities():
    nodes = []
    for i in range(100):
        nodes.append(tbn.Table(f"subtotal {i}", [0, 1], [0.7, 0.3]))
        nodes.append(tbn.Utility(f"U{i}", [-0.1, 0.2], [f"subtotal {i}"]))
    profile = tbn.solve(tbn.InfluenceDiagram(nodes), {"subtotal 7": 1}).risk_profile()
    assert_close(profile.index, 0.3 * np.arange(1, 101) - 10)
    assert_close(profile, binom.pmf(range(100), 99, 0.3))


def test_a_risk_profile_with_subtotals_against_enumeration():
    random = np.random.default_rng(0)
    diagram = markov(5, 2, random)[0]
    parts = [diagram[name] for name in diagram.utilities]
    whole = (tbn.Utility(u.name, np.round(u.table()).T, u.parents[::-1]) for u in parts)
    solution = tbn.solve(diagram := diagram.replace(*whole))
    _, chance, utility = outcomes(diagram, solution.network, {})
    expected = pd.Series(chance[chance > 0], utility[chance > 0]).groupby(level=0).sum()
    assert_close(solution.risk_profile().reset_index(), expected.reset_index())


def test_a_huge_penalty_hides_no_small_gain():
    diagram = tbn.InfluenceDiagram(
        [tbn.Decision("D", list("abc")), tbn.Utility("U", [-1e30, -2e-5, -1e-5], ["D"])]
    )
    assert tbn.solve(diagram).expected_utility == -1e-5


@pytest.mark.parametrize("limited", [False, True])
def test_a_forbidden_option_does_not_swamp_other_decisions(limited):
    nodes = [tbn.Decision("Bribe", [0, 1], ["Drill"]), tbn.Utility("Jail", [0, -1e100], ["Bribe"])]
    solution = tbn.solve(oil().replace(*nodes), {"Test": "no"}, limited_memory=limited)
    assert_close(solution.expected_utility, 20)
    assert_close(solution.policies["Drill"].expected_utilities, [[20, 0]] * 3)


def test_states_that_are_many_mistakes_away():
    count = np.eye(21)
    step = np.stack([count, np.roll(count, 1, 1)], 1)
    nodes = [tbn.Table("S0", range(21), count[0]), tbn.Utility("U", -np.arange(21), ["S20"])]
    for t in range(20):
        nodes.append(tbn.Decision(f"D{t}", ["stay", "step"], [f"S{t}"]))
        nodes.append(tbn.Table(f"S{t + 1}", range(21), step, [f"S{t}", f"D{t}"]))
    last = tbn.solve(tbn.InfluenceDiagram(nodes)).policies["D19"]
    assert_close(last.expected_utilities[:20], -np.arange(20.0)[:, None] - [0, 1])
    assert_close(last.reach, count[0])


@pytest.mark.slow
@pytest.mark.parametrize("limited", [False, True])
def test_long_horizons(limited):
    diagram, value = markov(110, 700, np.random.default_rng(0))
    solution = tbn.solve(diagram, limited_memory=limited)
    assert solution.optimal
    assert_close(solution.expected_utility, value)
    assert_close(solution.policies["D0"].expected_utilities[0].max(), value)
    assert solution.policies["D77"].parents == ("S77",)


def test_many_unordered_decisions():
    nodes = []
    for i in range(100):
        nodes += [tbn.Table(f"S{i}", [0, 1], [0.5, 0.5]), tbn.Decision(f"D{i}", [0, 1], [f"S{i}"])]
        nodes.append(tbn.Utility(f"U{i}", np.eye(2), [f"S{i}", f"D{i}"]))
    assert_close(tbn.solve(tbn.InfluenceDiagram(nodes)).expected_utility, 100)


@pytest.mark.parametrize("limited", [False, True])
def test_nothing_to_decide_to_gain_or_to_read(limited):
    def solve(*nodes):
        return tbn.solve(tbn.InfluenceDiagram(nodes), limited_memory=limited)

    coin = tbn.Table("Coin", [0, 1], [0.25, 0.75])
    bet = solve(coin, tbn.Utility("U", [4, -4], ["Coin"]), tbn.Utility("Fee", -1))
    assert (bet.expected_utility, bet.policies) == (-3, {})
    assert bet.risk_profile().to_dict() == {-5: 0.75, 3: 0.25}
    idle = solve(coin, tbn.Decision("D", ["a", "b"], ["Coin"]))
    assert (idle.expected_utility, idle.policies["D"].choose()) == (0, "a")
    empty = tbn.solve(oil(), [], limited_memory=limited)
    assert empty.expected_utility.shape == (0,)
    assert empty.policies["Drill"].to_frame().empty


def test_a_gate_below_a_decision_stays_factorized():
    causes = {"D": 0.5} | {f"C{i}": 0.5 for i in range(200)}
    diagram = tbn.InfluenceDiagram(fever(200, prior=0.01).nodes).replace(
        tbn.Decision("D", ["no", "yes"], ["C0"]),
        tbn.NoisyOr("E", ["no", "yes"], causes),
        tbn.Utility("U", [0, 1], ["E"]),
    )
    assert_close(tbn.solve(diagram).expected_utility, 1 - 0.5 * 0.995**200)


@pytest.mark.slow
def test_a_compiled_batch_with_negative_utilities():
    diagram = pigs(5).replace(tbn.Utility("Sale", [-1, -700], ["H5"]))
    weights = np.random.default_rng(0).random((200_000, 2))
    found = tbn.solve(diagram, tbn.Evidence(likelihoods={"H1": weights})).expected_utility
    for row in 0, 77, -1:
        case = {"H1": tbn.Likelihood(weights[row])}
        assert_close(found[row], roll_back(diagram, case, diagram.decisions))


def test_refusals():
    with pytest.raises(tbn.EvidenceError, match='"Seismic" depends on the decision "Test"'):
        tbn.solve(oil(), {"Seismic": "open"})
    with pytest.raises(tbn.EvidenceError, match="must be one option"):
        tbn.solve(oil(), {"Test": tbn.Likelihood([1, 2])})
    with pytest.raises(tbn.ImpossibleEvidence):
        tbn.solve(oil(dry=0), {"Oil": "dry"})
    with pytest.raises(tbn.ModelError, match='"Spy" and "Drill"'):
        tbn.solve(oil().replace(tbn.Decision("Spy", [0, 1], ["Oil"])))
    with pytest.raises(tbn.ModelError, match="cannot be seen before"):
        tbn.value_of_information(oil(), "Seismic", "Test")
    with pytest.raises(tbn.ModelError, match="is a utility"):
        tbn.value_of_information(oil(), "Fee", "Drill")
    with pytest.raises(tbn.ModelError, match="as evidence"):
        tbn.do(oil(), {"Test": "no"})
    with pytest.raises(tbn.ModelError, match="one of the 1 rows, not 'a'"):
        tbn.solve(oil()).network_for("a")
    with pytest.raises(tbn.ModelError, match="a chance node or a decision"):
        tbn.InfluenceDiagram([tbn.Utility("U", 3)])
    with pytest.raises(tbn.TooExpensive, match=r'"D39" depends on 77 .* limited_memory=True'):
        tbn.solve(pigs(40))
