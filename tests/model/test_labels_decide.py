"""Wherever labels come with numbers, the labels decide."""

import pickle
from itertools import product

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest

import tensorbn as tbn
from tests.oracle import assert_close, full_joint

B = ["no", "yes"]
ASIA = tbn.example("asia")
BOTH = {"lung": "yes", "bronc": "yes"}


def chance(net, name, state, case=None):
    return tbn.posterior(net, case, name)[name][net[name].states.index(state)]


def test_a_cause_whose_second_state_is_absent_needs_active():
    causes = {"lung": 0.8, "bronc": 0.6}
    with pytest.raises(tbn.ModelError, match=r'active=\{"lung": "yes"\}'):
        ASIA.replace(tbn.NoisyOr("cough", B, causes, leak=0.01))
    net = ASIA.replace(tbn.NoisyOr("cough", B, causes, leak=0.01, active=BOTH))
    assert_close(chance(net, "cough", "yes", BOTH), 0.9208)
    assert net["cough"].parameters.tolist() == [0.8, 0.6, 0.01]


@pytest.mark.parametrize("kind", [tbn.NoisyOr, tbn.NoisyAnd])
@pytest.mark.parametrize(
    "states",
    [["Yes", "No"], [True, False], ["present", "absent"], ["ON", "OFF"], [1, 0], ["T", "F"]],
)
def test_every_plain_word_for_absent_is_doubted(kind, states):
    with pytest.raises(tbn.ModelError, match="active="):
        kind("E", states, {"A": 0.5})
    gate = kind("E", B, {"A": 0.5})
    for copy in (gate.using("chain"), pickle.loads(pickle.dumps(gate)), jax.jit(lambda g: g)(gate)):
        with pytest.raises(tbn.ModelError, match="active="):
            tbn.Network([tbn.Table("A", states, [0.5, 0.5]), copy])


@pytest.mark.parametrize("states", [["m", "f"], ["ok", "fail"], [-1, 0], ["s", "n"]])
def test_other_labels_go_by_position(states):
    net = tbn.Network([tbn.Table("A", states, [0.5, 0.5]), tbn.NoisyOr("E", B, {"A": 0.8})])
    assert_close(net["E"].table()[:, 1], [0, 0.8])


def two_causes(kind, steps):
    a, c, e = (B[::step] for step in steps)
    return tbn.Network(
        [
            tbn.Table("A", a, [0.7, 0.3][:: steps[0]]),
            tbn.Table("C", c, [0.4, 0.6][:: steps[1]]),
            kind("E", e, {"A": 0.8, "C": 0.3}, 0.1, active=dict.fromkeys("ACE", "yes")),
        ]
    )


@pytest.mark.parametrize("kind", [tbn.NoisyOr, tbn.NoisyAnd])
@pytest.mark.parametrize("steps", list(product([1, -1], repeat=3)), ids=str)
def test_active_states_mean_the_same_in_any_order(kind, steps, tmp_path):
    net, plain = two_causes(kind, steps), two_causes(kind, (1, 1, 1))
    order = tuple(slice(None, None, step) for step in steps)
    assert_close(full_joint(net, {})[order], full_joint(plain, {}))
    cases = [{"E": "yes"}, {"E": "no"}, {"E": "yes", "C": "no"}]
    expected = tbn.posterior(plain, cases)["A"]
    for form in (None, *net["E"].forms):
        assert_close(tbn.posterior(net.using(form), cases)["A"][:, order[0]], expected)
    for suffix in ("json", "xdsl"):
        tbn.write(net, path := tmp_path / f"net.{suffix}")
        assert tbn.read(path) == net
    assert net.replace(plain["A"], plain["C"])["E"].table()[..., order[2]] == pytest.approx(
        plain["E"].table()
    )


def test_a_flipped_gate_is_traced_and_fitted_alike():
    net, plain = two_causes(tbn.NoisyOr, (-1, 1, -1)), two_causes(tbn.NoisyOr, (1, 1, 1))
    rows = tbn.sample(plain, 200)
    slopes = [
        jax.grad(lambda n: tbn.log_likelihood(n, {"E": "yes"}))(n)["E"].parameters
        for n in (net, plain)
    ]
    assert_close(*slopes, 1e-5)
    assert_close(*(tbn.fit(n, rows, max_iter=5).network["E"].parameters for n in (net, plain)))


def test_one_of_several_states_may_be_the_active_one(tmp_path):
    level = tbn.Table("L", ["low", "mid", "high"], [0.2, 0.3, 0.5])
    net = tbn.Network([level, tbn.NoisyOr("E", B, {"L": 0.8}, active={"L": "mid"})])
    assert_close(net["E"].table()[:, 1], [0, 0.8, 0])
    for suffix in ("json", "xdsl"):
        tbn.write(net, path := tmp_path / f"net.{suffix}")
        assert tbn.read(path) == net


def test_a_noisy_max_may_run_from_highest_to_lowest():
    arguments = "E", ["severe", "mild", "absent"], {"A": [[0, 0, 1], [0.3, 0.5, 0.2]]}
    with pytest.raises(tbn.ModelError, match="active="):
        tbn.NoisyMax(*arguments)
    gate = tbn.NoisyMax(*arguments, active={"E": "severe"})
    assert_close(gate.table(), [[0, 0, 1], [0.3, 0.5, 0.2]])


@pytest.mark.parametrize(
    ("active", "fault"),
    [
        ({"lugn": "yes"}, 'Did you mean "lung"'),
        ({"lung": "maybe"}, '"maybe" is not a state'),
        ({"lung": None}, "is not a state"),
        ({"bronc": "yes"}, "has numbers for each"),
        ("yes", "takes a dict"),
    ],
)
def test_bad_active_states_are_named(active, fault):
    with pytest.raises(tbn.ModelError, match=fault):
        ASIA.replace(tbn.NoisyOr("cough", B, {"lung": 0.8, "bronc": [0.6, 0]}, active=active))


def test_a_saved_version_1_gate_keeps_its_meaning(tmp_path):
    (path := tmp_path / "old.json").write_text(
        '{"format": "tensorbn", "version": 1, "model": "Network", "nodes": ['
        '{"name": "A", "kind": "Table", "states": ["yes", "no"], "parents": [], "values": [1, 0]},'
        '{"name": "E", "kind": "NoisyOr", "states": ["yes", "no"], "parents": ["A"],'
        ' "causes": [0.75], "leak": 0}]}'
    )
    net = tbn.read(path)
    assert net["E"].table().tolist() == [[1, 0], [0.25, 0.75]]
    tbn.write(net.replace(net["A"]).using("chain").using(None), path)
    assert tbn.read(path) == net


def test_children_follow_the_labels_of_a_replaced_parent():
    assert_close(chance(ASIA.replace(tbn.Table("smoke", B, [0.8, 0.2])), "lung", "yes"), 0.028)


def test_every_kind_of_child_follows():
    states, numbers = ["a", "b", "c"], np.array([0.1, 0.2, 0.7])
    rows = np.stack([1 - numbers, numbers], 1)
    children = [
        tbn.Table("T", B, rows, ["P"]),
        tbn.NoisyOr("Or", B, {"P": numbers}),
        tbn.NoisyMax("Max", B, {"P": rows}),
        tbn.Decision("D", B, ["P"]),
        tbn.Utility("U", numbers, ["P"]),
    ]
    diagram = tbn.InfluenceDiagram([tbn.Table("P", states, numbers), *children])
    moved = diagram.replace(tbn.Table("P", ["c", "a", "B"], numbers))
    for name in ("T", "Or", "Max", "U"):
        assert_close(moved[name].table(), diagram[name].table()[[2, 0, 1]])


def test_renamed_states_keep_their_numbers_unless_they_also_move():
    renamed = ASIA.replace(tbn.Table("smoke", ["smoker", "no"], [0.5, 0.5]))
    assert renamed["lung"] == ASIA["lung"]
    for states in (["no", "smoker"], ["false", "true"]):
        with pytest.raises(tbn.ModelError, match="both renamed and moved"):
            ASIA.replace(tbn.Table("smoke", states, [0.5, 0.5]))


LUNG = pd.DataFrame({"no": [0.99, 0.9], "yes": [0.01, 0.1]}, index=["no", "yes"])


@pytest.mark.parametrize(
    "values",
    [
        LUNG,
        LUNG.stack(),
        LUNG.rename_axis(index="smoke", columns="lung").T,
        LUNG.rename(columns=str.upper),
        [LUNG.loc["yes"], LUNG.loc["no"]],
        LUNG[::-1].reset_index(drop=True),
        pl.from_pandas(LUNG[::-1]),
    ],
    ids=["frame", "series", "transposed", "upper", "rows", "numbered", "polars"],
)
def test_a_frame_is_placed_by_label(values):
    node = tbn.Table("lung", ["yes", "no"], values, ["smoke"])
    assert ASIA.replace(pickle.loads(pickle.dumps(node))) == ASIA


def test_a_series_is_placed_by_label():
    shares = pd.Series(["no", "no", "no", "yes"]).value_counts(normalize=True)
    assert tbn.Table("s", ["yes", "ex", "no"], shares).table().tolist() == [0.25, 0, 0.75]
    assert tbn.Table("s", [1, 2], pd.Series([0.25, 0.75])).table().tolist() == [0.25, 0.75]


def test_named_levels_may_come_in_any_order():
    rows = tbn.sample(ASIA, 500).astype(str)
    shares = rows.groupby(["smoke", "dysp"])["bronc"].value_counts(normalize=True)
    roots = [tbn.Table(name, ["yes", "no"], [0.5, 0.5]) for name in ("dysp", "smoke")]
    net = tbn.Network([*roots, tbn.Table("bronc", ["yes", "no"], shares, ["dysp", "smoke"])])
    assert net["bronc"].table()[0, 1, 0] == shares["no", "yes", "yes"]


def test_gates_utilities_and_potentials_are_placed_by_label():
    smoke, strengths = ASIA["smoke"], LUNG["yes"]
    nodes = [
        tbn.NoisyOr("Or", B, {"smoke": strengths}),
        tbn.NoisyMax("Max", B, {"smoke": LUNG[B[::-1]]}, pd.Series({"yes": 0, "no": 1})),
        tbn.Utility("U", strengths, ["smoke"]),
    ]
    diagram = tbn.InfluenceDiagram([smoke, *nodes])
    for values in (diagram["Or"].table()[:, 1], diagram["Max"].table()[:, 1], diagram["U"].table()):
        assert_close(values, [0.1, 0.01])
    graph = tbn.FactorGraph({("smoke", "lung"): LUNG}, {"smoke": smoke.states})
    assert graph["lung"].states == ("no", "yes")
    assert graph.potentials[0].table().tolist() == [[0.9, 0.1], [0.99, 0.01]]


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        (LUNG.rename(columns={"yes": "p"}), r'"p" is not a state.*to_numpy'),
        (LUNG.rename(index={"yes": "yse"}), 'Did you mean "yes"'),
        (LUNG[:1], 'none for "yes"'),
        (pd.concat([LUNG, LUNG]), "a label twice"),
        (LUNG["yes"], "a level of labels for each"),
    ],
)
def test_labels_that_do_not_fit_are_refused(values, fault):
    with pytest.raises(tbn.ModelError, match=fault):
        ASIA.replace(tbn.Table("lung", ["yes", "no"], values, ["smoke"]))
