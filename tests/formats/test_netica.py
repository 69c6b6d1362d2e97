"""Netica's .dne files."""

import re
from pathlib import Path

import numpy as np
import pytest

import tensorbn as tbn

SAMPLE = Path(__file__).with_name("netica.dne")


def test_every_kind_of_node_is_read():
    model = tbn.read(SAMPLE)
    assert model.names == ("Rain", "Water", "Lawn", "Green", "Luck", "Joy")
    assert model["Lawn"].table()[..., 0].tolist() == [[0.9, 0.2], [0.3, 0.5]]
    assert model["Green"].table().tolist() == [[1, 0], [0, 1]]
    assert model["Luck"].table().tolist() == [1 / 3] * 3
    assert model["Joy"].table().tolist() == [-1, 25]
    assert (model.findings, model.comment) == ({"Rain": "[2.5, inf)"}, 'A lawn; and "rain"')
    rain = model["Rain"]
    assert (rain.title, rain.comment, rain.position) == (
        "Rain in mm",
        "First line\n  second line",
        (120, 60),
    )


def test_findings_follow_edits_and_files(tmp_path):
    model = tbn.read(SAMPLE).rename({"Rain": "R"}, states={"Rain": {3: "much"}})
    tbn.write(model, tmp_path / "m.json")
    assert tbn.read(tmp_path / "m.json").findings == {"R": "much"}
    assert model.remove("R").findings == {}
    with pytest.warns(UserWarning, match="saved findings.*experience"):
        tbn.write(model, tmp_path / "m.xdsl")
    with pytest.raises(tbn.FormatError, match="can only be read"):
        tbn.write(model, tmp_path / "m.dne")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("numcases = 4", "delays = (0, 1)", 'line 27: Node "Lawn" has "delays"'),
        ("numstates = 3", 'numstates = 3; equation = "x"', 'only an "equation"'),
        ("numstates = 3", "discrete = FALSE", "continuous"),
        ("numstates = 3", "kind = DISCONNECTED", "DISCONNECTED"),
        ("node Luck", "node Luck (Base)", "inheritance"),
        ("node Joy", "nod Joy", 'expected "node NAME", not "nod Joy"'),
        ("node Luck", "stray node Luck", 'expected "node NAME"'),
        ("(  )", "(Note)", 'the constant "Note"'),
        ("(#0, 20)", "(no, yse)", 'Did you mean "yes"'),
        ("(0.2, 0.8)", "(0.2)", "expected 8 numbers"),
        ("(dry, wet);", "(dry, wet)", '";" missing'),
        ("evidence = #1", "evidence = #2", '"evidence"'),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, old, new, message):
    (path := tmp_path / "m.dne").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(tbn.FormatError, match=message):
        tbn.read(path)


@pytest.mark.parametrize(
    "name", ["Cancer", "ChestClinic", "DEF_FgivenE", "Vehicles", "IRT5n", "Challenge_3", "curvnet"]
)
def test_posteriors_are_neticas_saved_beliefs(data, name):
    net, checked = tbn.read(path := data / f"dne/{name}.dne"), 0
    found = tbn.posterior(net, net.findings)
    for block in re.split(r"\nnode ", path.read_text())[1:]:
        if (belief := re.search(r"belief = \((.*?)\)", block, re.DOTALL)) and block.split()[
            0
        ] in net:
            expected = np.array(belief[1].split(","), float)
            np.testing.assert_allclose(found[block.split()[0]], expected, rtol=0, atol=1e-6)
            checked += 1
    assert checked


def test_other_public_files(data):
    diagram = tbn.read(data / "dne/CostOfTesting.dne")
    assert tbn.solve(diagram).expected_utility == pytest.approx(0.675)
    twin = tbn.read(data / "dne/LandUseChange.xdsl")
    for node in tbn.read(data / "dne/LandUseChange.dne").nodes:
        np.testing.assert_allclose(node.table(), twin[node.name].table(), atol=1e-8)
