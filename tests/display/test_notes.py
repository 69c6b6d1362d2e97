"""Titles, positions, interventions and expected utilities in a model's picture."""

import re
from xml.etree import ElementTree

import pytest

import tensorbn as tbn

ASIA = tbn.example("asia")
WALK = tbn.InfluenceDiagram(
    [
        tbn.Table("Rain", ["no", "yes"], [0.7, 0.3]),
        tbn.Decision("Go", ["stay", "walk"]),
        tbn.Utility("Joy", [[0, 20], [0, -20]], ["Rain", "Go"]),
        tbn.Utility("Fare", [-2, -3], ["Go"]),
    ]
)


def cards(picture):
    """By the text under the pointer, each card's corner and its texts."""
    found = {}
    for group in ElementTree.fromstring(picture.svg).iterfind(".//{*}g[@transform]"):
        if (title := group.find("{*}title")) is not None:
            corner = list(map(float, re.findall(r"-?[\d.]+", group.get("transform"))))
            found[title.text] = corner, [text.text for text in group.iterfind(".//{*}text")]
    return found


def test_titles_show_and_stay_text():
    net = ASIA.annotate("lung", title="<b>Lung</b> & co", comment="</title>")
    assert cards(tbn.draw(net))["lung: </title>"][1] == ["<b>Lung</b> & co"]
    assert tbn.draw(net, notes=False).svg == tbn.draw(ASIA).svg


@pytest.mark.parametrize("step", [1, 300, 1e12])
def test_positions_are_followed_and_spread_out(step):
    net = ASIA
    for at, name in enumerate(ASIA):
        net = net.annotate(name, position=(-step * (at % 4), step * (at // 4)))
    found = cards(tbn.draw(net, tbn.posterior(net)))
    (x0, y0), (x1, y1), (_, y4) = (found[ASIA.names[at]][0] for at in (0, 1, 4))
    assert (x0 - x1 > 100, y0 == pytest.approx(y1), y4 - y0 > 60) == (True, True, True)


def test_an_intervention_is_marked_until_it_is_replaced():
    forced = tbn.do(ASIA, {"lung": "yes"})
    assert cards(tbn.draw(forced))["lung"][1] == ["yes", "lung", "DO"]
    assert cards(tbn.draw(forced.replace(ASIA["lung"])))["lung"][1] == ["lung"]


def test_a_solution_shows_expected_utilities():
    found = cards(tbn.draw(WALK, tbn.solve(WALK)))
    assert [found[name][1][0] for name in ("Joy", "Fare")] == ["8", "-3"]
    assert found["Go"][1][:4] == ["stay", "-2", "walk", "5"]
    rows = [{}, {"Rain": "yes"}]
    assert cards(tbn.draw(WALK, tbn.solve(WALK, rows), rows, row=1))["Fare"][1][0] == "-2"
    with pytest.raises(tbn.ModelError, match="other evidence"):
        tbn.draw(WALK, tbn.solve(WALK, {"Rain": "no"}))
