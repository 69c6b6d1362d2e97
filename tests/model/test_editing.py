"""Editing by label, soft interventions, and printing."""

import jax
import numpy as np
import pandas as pd
import pytest

import tensorbn as tbn

B = ["no", "yes"]
ASIA = tbn.example("asia")
ROWS = [[1, 0, 0], [0.2, 0.5, 0.3]]
CAUSES = [tbn.Table("A", B, [0.7, 0.3]), tbn.Table("C", ["yes", "no"], [0.4, 0.6])]
EFFECTS = [
    tbn.NoisyOr("E", B, {"A": 0.8, "C": 0.5}, 0.1, active={"C": "yes"}),
    tbn.NoisyOr("E", B[::-1], {"A": [0.1, 0.8], "C": [0.5, 0]}, active={"E": "yes"}),
    tbn.NoisyAnd("E", B, {"A": 0.8, "C": 0.5}, 0.1, active={"C": "yes"}),
    tbn.NoisyMax("E", ["0", "1", "2"], {"A": ROWS, "C": ROWS[::-1]}, [0.8, 0.1, 0.1]),
    tbn.Gate("E", ["0", "1", "2"], {"A": ROWS, "C": ROWS}, lambda a, b: (a + b) % 3),
    tbn.Table("E", B, [[[0.1, 0.9], [0.3, 0.7]], [[0.6, 0.4], [1, 0]]], ["A", "C"]),
]


@pytest.mark.parametrize("effect", EFFECTS, ids=lambda node: type(node).__name__)
def test_arcs_come_and_go_and_the_kind_stays(effect):
    net = tbn.Network([*CAUSES, tbn.Table("D", list("xyz"), [0.2, 0.3, 0.5]), effect])
    table = net["E"].table()
    wider = net.add_arc("D", "E")["E"]
    np.testing.assert_allclose(wider.table(), np.stack([table] * 3, 2), atol=1e-15)
    for smaller in (net.remove_arc("A", "E")["E"], net.remove("A")["E"]):
        assert (type(smaller), type(wider), smaller.parents) == (*[type(effect)] * 2, ("C",))
        np.testing.assert_allclose(smaller.table(), 0.7 * table[0] + 0.3 * table[1], atol=1e-15)
    np.testing.assert_allclose(
        net.remove(["A", "C"])["E"].table(), tbn.posterior(net)["E"], atol=1e-12
    )


def test_a_parent_is_averaged_by_its_prior_in_the_whole_network():
    np.testing.assert_allclose(ASIA.remove("either")["xray"].table(), tbn.posterior(ASIA)["xray"])


def test_a_diagram_is_edited_too():
    diagram = tbn.InfluenceDiagram(
        [
            CAUSES[0],
            tbn.Decision("D", ["wait", "act"], ["A"]),
            tbn.Utility("U", [[0, -10], [0, 30]], ["A", "D"]),
        ]
    )
    blind = diagram.remove_arc("A", "D")
    assert tbn.solve(blind).expected_utility == pytest.approx(2)
    assert blind.add_arc("A", "D") == diagram
    assert diagram.remove("A")["U"].table().tolist() == pytest.approx([0, 2])
    assert diagram.remove("D")["U"].table().tolist() == [-5, 15]
    richer = diagram.with_row("U", {"D": "act", "A": "yes"}, value=40)
    assert tbn.solve(richer).expected_utility == pytest.approx(12)


def test_a_row_goes_by_its_labels():
    given = {"either": "no", "bronc": "yes"}
    for row in ({"no": 0.75, "yes": 0.25}, pd.Series({"no": 0.75, "yes": 0.25}), [0.25, 0.75]):
        table = ASIA.with_row("dysp", given, row)["dysp"].table()
        assert table[..., 0].tolist() == [[0.9, 0.25], [0.7, 0.1]]


def test_names_and_labels_may_be_swapped():
    swapped = ASIA.rename(
        {"lung": "tub", "tub": "lung"}, states={"smoke": {"yes": "no", "no": "yes"}}
    )
    assert tbn.posterior(swapped, {"smoke": "no"})["tub"][0] == pytest.approx(0.1)
    ages = tbn.Network([tbn.Table("Age", tbn.Intervals([0, 30, 99]), [0.5, 0.5])])
    assert ages.rename(states={"Age": {"[0, 30)": "young"}})["Age"].states.edges == (0, 30, 99)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: ASIA.add_arc("dysp", "smoke"), "cycle"),
        (lambda: ASIA.add_arc("smoke", "lung"), "already a parent"),
        (lambda: ASIA.remove_arc("lung", "smoke"), "not a parent"),
        (lambda: ASIA.remove("xrya"), 'Did you mean "xray"'),
        (lambda: ASIA.rename({"xray": "dysp"}), 'Two nodes are named "dysp"'),
        (lambda: ASIA.rename({"xrya": "x"}), 'Did you mean "xray"'),
        (lambda: ASIA.with_row("dysp", {"bronc": "no"}, [1, 0]), 'state for "either"'),
        (lambda: ASIA.with_row("lung", {"smoke": "no"}, {"yes": 0.2}), "smoke=no.*sum to 0.2"),
        (lambda: ASIA.with_row("lung", {"asia": "no"}, [1, 0]), "not a parent"),
        (lambda: ASIA.with_row("smoke", value=1), "probabilities="),
        (lambda: tbn.do(ASIA, {"smoke": {"yes": 0.1, "nay": 0.9}}), '"nay" is not a state'),
        (lambda: tbn.do(ASIA, {"smoke": {"yes": 0.1}}), "sum to 0.1"),
    ],
)
def test_an_edit_that_does_not_fit_is_named(edit, message):
    with pytest.raises(tbn.ModelError, match=message):
        edit()


def test_a_soft_intervention_cuts_the_causes_and_has_a_gradient():
    def xray(p):
        forced = tbn.do(ASIA, {"either": {"no": 1 - p, "yes": p}})
        return tbn.posterior(forced, {"lung": "yes"}, "xray")["xray"][0]

    assert xray(0.25) == pytest.approx(0.25 * 0.98 + 0.75 * 0.05)
    assert jax.grad(xray)(0.25) == pytest.approx(0.93, abs=1e-5)


def test_a_node_prints_its_numbers():
    assert str(ASIA["xray"]).splitlines()[1:] == [
        "either  yes   no",
        "yes     0.98  0.02",
        "no      0.05  0.95",
    ]
    assert repr(ASIA["asia"]) == "Table('asia', ['yes', 'no'], [0.01, 0.99])"
    assert str(EFFECTS[0]).splitlines()[-1].split() == ["leak", "0.9", "0.1"]
    large = tbn.Utility("U", np.zeros((2,) * 12), list("abcdefghijkl"))
    assert str(large).endswith("4,096 rows of 1 in all")
    assert "0.9999999999" in str(tbn.Table("A", B, [1 - 1e-10, 1e-10]))
