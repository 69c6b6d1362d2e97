"""`sensitivity` and `importance`, against enumeration of the changed model."""

import numpy as np
import pytest

import tensorbn as tbn
from tests.oracle import enumerate_case, random_cases, random_network, seeds, star

ASIA = tbn.example("asia")
STATES = ["ok", "fail"]


def changed(model, line, value):
    """The model with one number set, and the rest of its row in proportion."""
    node = model[line.node]
    given = [part.split("=") for part in line.given.split(", ") if "=" in part]
    at = tuple(model[parent].states.index(state) for parent, state in given)
    if isinstance(node, tbn.Utility):
        values = node.table().copy()
        values[at] = value
        return model.replace(tbn.Utility(node.name, values, node.parents))
    if isinstance(node, tbn.Gate):
        causes, leak = {c: rows.copy() for c, rows in node.causes.items()}, node.leak.copy()
        row = causes[given[0][0]][at] if given else leak
    else:
        row = (table := node.table().copy())[at]
    own = np.array(node.states) == line.state
    rest = row * ~own if row[~own].any() else 1.0 * ~own
    row[:] = value * own + (1 - value) * rest / rest.sum()
    if isinstance(node, tbn.Gate):
        return model.replace(node.with_causes(causes, leak))
    return model.replace(tbn.Table(node.name, node.states, table, node.parents))


@pytest.mark.parametrize("seed", seeds(12, 80))
def test_every_parameter_equals_enumeration(seed):
    random = np.random.default_rng(seed)
    net = random_network(random, 4, most_states=3, most_parents=2, gates=0.4)
    name = max(net.names, key=lambda v: len(net[v].states))
    cases = [*random_cases(random, net, 5), {}]
    case = next(c for c in cases if enumerate_case(net, c, [])[1] > -np.inf)
    found = tbn.sensitivity(net, {name: "s0"}, case)

    def terms(model):
        [posterior], log_total = enumerate_case(model, case, [[name]])
        return np.exp(log_total) * np.array([np.nan_to_num(posterior[0]), 1])

    top, total = terms(net)
    assert found.attrs["answer"] == pytest.approx(top / total)
    assert found["derivative"].abs().is_monotonic_decreasing
    for line in found.itertuples():
        low, high = (terms(changed(net, line, end)) for end in (0, 1))
        rise = high - low  # Both terms are linear in the entry.
        with np.errstate(invalid="ignore"):
            expected = (rise[0] - rise[1] * top / total) / total, low[0] / low[1], high[0] / high[1]
        np.testing.assert_allclose(line[-3:], expected, 1e-9, 1e-12, err_msg=str(line))


def test_a_target_that_is_impossible_now_has_derivatives():
    found = tbn.sensitivity(ASIA, {"either": "no"}, {"lung": "yes"}).set_index(["given", "state"])
    assert len(found) == len(ASIA.parameters)
    found = found[found["node"] == "either"]
    [given] = [g for g, s in found.index if "lung=yes" in g and "tub=no" in g and s == "no"]
    assert found.loc[given, "no"][2:].tolist() == pytest.approx([0.9896, 0, 0.9896])


def test_evidence_that_underflows():
    case = {f"F{i}": str(i % 2) for i in range(201)}
    found = tbn.sensitivity(star(201, match=0.9999), {"C": "0"}, case)
    line = found.query("node == 'C' and state == '0'").iloc[0]
    assert line.iloc[-3:].tolist() == pytest.approx([4 * 0.9999 * 0.0001, 0, 1])


def test_odds_beyond_the_range_of_floats():
    found = tbn.sensitivity(star(120, 0.9999), {"C": "0"}, {f"F{i}": "1" for i in range(120)})
    line = found.query("node == 'C' and state == '0'").iloc[0]
    assert line.iloc[-3:].tolist() == pytest.approx([0, 0, 1])


def test_probabilities_near_the_end_of_the_range():
    cause = tbn.Table("A", STATES, [1, 1e-280])
    net = tbn.Network([cause, tbn.NoisyOr("B", STATES, {"A": 0.5}, leak=1e-281)])
    found = tbn.sensitivity(net, {"B": "fail"}).query("state == 'fail'").set_index("given")
    found = found.loc[["", "A=fail", "(leak)"]]
    np.testing.assert_allclose(found["derivative"], [0.5, 1e-280, 1], 1e-9)
    np.testing.assert_allclose(found["low"], [1e-281, 1e-281, 5e-281], 1e-9)


@pytest.mark.parametrize("case", [{}, {"Forecast": "wet"}, {"Umbrella": "leave"}])
def test_expected_utility_equals_finite_differences(case):
    diagram = tbn.InfluenceDiagram(
        [
            tbn.Utility("Comfort", [[100, 80], [-5, 70]], ["Rain", "Umbrella"]),
            tbn.Decision("Umbrella", ["leave", "take"], ["Forecast"]),
            tbn.NoisyOr("Forecast", ["dry", "wet"], {"Rain": 0.8}, 0.1),
            tbn.Table("Rain", ["no", "yes"], [0.7, 0.3]),
            tbn.Utility("Cost", [0, -3], ["Umbrella"]),
            tbn.Utility("Flat", [2, 2], ["Rain"]),
        ]
    )
    found = tbn.sensitivity(diagram, evidence=case)
    assert len(found) == 12
    assert found.attrs["answer"] == pytest.approx(tbn.solve(diagram, case).expected_utility)
    for line in found.itertuples():
        down, up = (
            tbn.solve(changed(diagram, line, line.value + step), case).expected_utility
            for step in (-1e-6, 1e-6)
        )
        assert line.derivative == pytest.approx((up - down) / 2e-6, abs=1e-6)
        if line.node == "Comfort":
            assert line.low == pytest.approx(up - line.derivative * (line.value + 5), abs=1e-5)
            assert line.high - line.low == pytest.approx(105 * line.derivative)


def test_importance_of_rare_and_absent_failures():
    a, b, c = 1e-9, 1e-12, 0.0
    roots = [tbn.Table(n, STATES, [1 - p, p]) for n, p in zip("ABC", (a, b, c), strict=True)]
    net = tbn.Network([*roots, tbn.Or("G", STATES, ["B", "C"])])
    net = net.replace(tbn.And("Top", STATES, ["A", "G"]))
    found = tbn.importance(net, {"Top": "fail"})
    assert found.index.tolist() == ["B", "C", "A"]
    expected = [[a, 1, 1 / b, np.inf], [a * (1 - b), 0, 1 / b, 1], [b, 1, 1 / a, np.inf]]
    np.testing.assert_allclose(found["birnbaum"], np.array(expected)[:, 0], 1e-13)
    np.testing.assert_allclose(found, expected, 1e-12, 1e-14)
    reverse = tbn.importance(net, {"Top": "fail"}, active={"A": "ok"})
    assert reverse.loc["A", "birnbaum"] == pytest.approx(-b, rel=1e-13, abs=0)


@pytest.mark.parametrize("states", [["fail", "ok"], ["yes", "no"]])
def test_importance_finds_the_failure_by_its_label(states):
    root = tbn.Table("A", states, [0.1, 0.9])
    net = tbn.Network([root, tbn.Or("Top", STATES, ["A"], active={"A": states[0]})])
    assert tbn.importance(net, {"Top": "fail"}).loc["A", "achievement"] == pytest.approx(10)


def test_importance_given_evidence():
    found = tbn.importance(ASIA, {"lung": "yes"}, {"xray": "yes"})
    for root in ("asia", "smoke"):
        rows = [{"xray": "yes", root: state} for state in ("yes", "no", None)]
        high, low, now = tbn.posterior(ASIA, rows)["lung"][:, 0]
        expected = [high - low, 1 - low / now, high / now, now / low]
        assert found.loc[root].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("ask", [tbn.sensitivity, tbn.importance])
@pytest.mark.parametrize(
    ("target", "case", "error", "words"),
    [
        ("lung", None, tbn.ModelError, "one variable with a state"),
        ({"lung": "maybe"}, None, tbn.ModelError, '"maybe" is not a state'),
        ({"lung": "yes"}, [{}, {}], tbn.EvidenceError, "not 2 rows"),
        ({"lung": "yes"}, {"tub": "yes", "either": "no"}, tbn.ImpossibleEvidence, "tub"),
    ],
)
def test_refusals(ask, target, case, error, words):
    with pytest.raises(error, match=words):
        ask(ASIA, target, case)
