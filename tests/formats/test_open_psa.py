"""Fault trees in the Open-PSA format."""

import csv
import math
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorbn as tbn

SAMPLE = Path(__file__).with_name("tree.xml")
CHANCES = {"A": 0.1, "B": 0.35, "C": 0.7}
TRUTHS = {
    "and": all,
    "or": any,
    "nand": lambda x: not all(x),
    "nor": lambda x: not any(x),
    "xor": lambda x: sum(x) % 2 == 1,
    'atleast min="2"': lambda x: sum(x) >= 2,
    "iff": lambda x: x[0] == x[1],
    "imply": lambda x: x[1] or not x[0],
    "not": lambda x: not x[0],
}
FORMULAS = st.recursive(
    st.sampled_from(list(CHANCES)),
    lambda inner: st.tuples(st.sampled_from(list(TRUTHS)), st.lists(inner, min_size=2, max_size=4)),
    max_leaves=12,
)


def arguments(formula):
    return formula[1][: {"not": 1, "iff": 2, "imply": 2}.get(formula[0])]


def text_of(formula):
    if isinstance(formula, str):
        return f'<basic-event name="{formula}"/>'
    return f"<{formula[0]}>{''.join(map(text_of, arguments(formula)))}</{formula[0].split()[0]}>"


def holds(formula, failed):
    if isinstance(formula, str):
        return failed[formula]
    return TRUTHS[formula[0]]([holds(inner, failed) for inner in arguments(formula)])


@settings(max_examples=60)
@given(FORMULAS)
def test_any_formula_equals_enumeration(tmp_path, formula):
    events = "".join(
        f'<define-basic-event name="{name}"><float value="{p}"/></define-basic-event>'
        for name, p in CHANCES.items()
    )
    gate = f'<define-gate name="Top">{text_of(formula)}</define-gate>'
    (path := tmp_path / "m.xml").write_text(f"<opsa-mef>{gate}{events}</opsa-mef>")
    cases = (dict(zip(CHANCES, case, strict=True)) for case in product([False, True], repeat=3))
    expected = sum(
        math.prod(p if case[name] else 1 - p for name, p in CHANCES.items())
        for case in cases
        if holds(formula, case)
    )
    assert tbn.posterior(tbn.read(path), targets="Top")["Top"][1] == pytest.approx(expected)


def test_events_parameters_and_labels():
    tree = tbn.read(SAMPLE)
    pumps = 0.1 * 0.2 + 0.1 * 0.3 + 0.2 * 0.3 - 2 * 0.1 * 0.2 * 0.3
    assert tbn.posterior(tree)["Top"][0] == pytest.approx((1 - pumps) * math.exp(-0.01))
    assert (tree.title, tree["Top"].title) == ("Cooling", "No cooling")
    assert (tree["Top"].states, tree["Top"].parents) == (("ok", "fail"), ("Top (1)", "Power"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<model-data>", '<define-CCF-group name="x"/><model-data>', "line 15: <define-ccf-group>"),
        ("<model-data>", '<define-event-tree name="x"/><model-data>', "<define-event-tree>"),
        ('<int value="10"/>', "<system-mission-time/>", "<system-mission-time>"),
        ('<float value="1e-3"/>', '<parameter name="rate"/>', "cycle"),
        ('<event name="A"/>', '<event name="Top"/>', "cycle"),
        ('<event name="A"/>', '<event name="D"/>', '"D" is not a declared'),
        ('<float value="0.1"/>', "", '"A" needs one formula or value'),
        ('"0.1"', '"1.5"', "needs a probability, not 1.5"),
        ('min="2"', 'min="4"', "from 1 to its 3"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, old, new, message):
    (path := tmp_path / "m.xml").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(tbn.FormatError, match=message):
        tbn.read(path)


def test_an_enormous_vote_is_refused_unallocated(tmp_path):
    names = [f'name="e{i}"' for i in range(2000)]
    events = "".join(f"<define-house-event {name}/>" for name in names)
    vote = f'<atleast min="1000">{"".join(f"<event {name}/>" for name in names)}</atleast>'
    text = f'<opsa-mef>{events}<define-gate name="G">{vote}</define-gate></opsa-mef>'
    (path := tmp_path / "m.xml").write_text(text)
    with pytest.raises(tbn.FormatError, match="at most 67,108,864"):
        tbn.read(path)


@pytest.mark.parametrize(
    "name", ["baobab1", "das9201", "das9204", "das9205", "das9601", "ftr10", "isp9605"]
)
def test_top_events_are_those_of_scram(data, name):
    answers = dict(csv.reader((data / "aralia/answers.csv").read_text().splitlines()))
    tree = tbn.read(data / f"aralia/{name}.xml")
    [top] = set(tree.names) - {parent for parent, _ in tree.arcs}
    found = tbn.posterior(tree, targets=top)[top][1]
    assert found == pytest.approx(float(answers[f"{name}.xml"]), rel=5e-6, abs=0)
