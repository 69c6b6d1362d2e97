import pytest

import tensorbn as tbn
from tests.oracle import star
from tests.pictures import nodes, styled, texts

NET = tbn.Network(
    [
        tbn.Table("<A>", ["0", "1"], [0.75, 0.25]),
        tbn.Table("B", ["0", "1"], [[0.8, 0.2], [0.1, 0.9]], ["<A>"]),
    ]
)


def test_a_tornado_has_each_range_once_and_to_scale():
    picture = tbn.draw(tbn.sensitivity(NET, {"B": "1"}))
    widths = [
        sum(float(bar.get("width")) for style in ("bar", "loss") for bar in styled(line, style))
        for line in nodes(picture).values()
    ]
    assert [w / widths[0] for w in widths] == pytest.approx([1, 0.7 / 0.75, 0.25 / 0.75], 1e-4)
    assert "P(B=1) = 0.375" in texts(picture)
    assert any("| <A>=0)" in text for text in texts(picture))


def test_a_long_tornado_says_what_it_leaves_out():
    found = tbn.sensitivity(star(30), {"C": "0"}, {"F0": "0"})
    assert len(nodes(tbn.draw(found))) == 20
    assert "Not shown" in " ".join(texts(tbn.draw(found)))
    assert len(nodes(tbn.draw(found[found["node"] == "C"]))) == 1


def test_an_end_that_contradicts_the_evidence_has_no_bar():
    picture = tbn.draw(tbn.sensitivity(NET, {"B": "1"}, {"<A>": "1"}))
    assert "nan" not in picture.svg
    assert any("impossible" in text for text in texts(picture))


def test_findings_for_and_against():
    found = tbn.explain(star(2), {"C": "0"}, {"F0": "0", "F1": "1"})
    lines = nodes(tbn.draw(found))
    assert styled(lines["F0 = 0"], "bar")
    assert styled(lines["F1 = 1"], "loss")
    assert texts(lines["F0 = 0"])[-1] == "0.1 without, +3.17 bits"
    assert "image/svg+xml" in found._repr_mimebundle_()
    assert "P(C=0) = 0.5" in texts(tbn.draw(tbn.explain(star(2), "C")))
