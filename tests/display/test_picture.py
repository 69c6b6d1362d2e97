"""Text, colours, saving, and showing in a notebook."""

import re
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tensorbn as tbn
from tensorbn.display.text import clip, number, percent, width
from tensorbn.display.theme import stylesheet
from tests.diagrams import oil
from tests.pictures import SVG, nodes, parsed, texts

ASIA = tbn.example("asia")
TAGS = {"svg", "style", "g", "title", "rect", "path", "polygon", "text"}


def pictures_of(name):
    child = tbn.NoisyOr(f"{name}'", [name, f"{name}'"], {name: 0.5})
    net = tbn.Network([tbn.Table(name, [name, f"{name}'"], [0.5, 0.5]), child])
    decide = tbn.Decision(f"{name}?", [name], [name])
    diagram = tbn.InfluenceDiagram(
        [*net.nodes, decide, tbn.Utility(f"{name}!", [1], [decide.name])]
    )
    post = tbn.posterior(net, [{}, {}])
    things = [*diagram.nodes, diagram, post, tbn.mpe(net), tbn.plan(net), tbn.solve(diagram)]
    return [tbn.draw(net, post, row=0), *map(tbn.draw, things)]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.text(min_size=1).filter(str.strip))
@example('</text><script>alert("x")</script>&amp;]]>')
@example("a\x00\x1b\n\ufffe\\N -> {0}")
@example("長い名前" * 500)
def test_any_name_stays_text(name):
    for picture in pictures_of(name):
        assert {e.tag.removeprefix(SVG) for e in parsed(picture.svg.encode()).iter()} <= TAGS
        assert picture.width < 1600


def test_markup_reads_back_as_it_was():
    name = '<b a="1">&lt;'
    picture = tbn.draw(tbn.Network([tbn.Table(name, [0], [1])]))
    assert texts(picture) == list(nodes(picture)) == [name]


def test_widths_follow_the_script():
    assert width("illi") < width("nano") < width("WMWM") < width("発熱症状")
    assert width("e\u0301") == width("é") == width("e")


def test_long_names_keep_both_ends_and_whole_letters():
    short = clip("left_median_nerve_conduction_velocity_at_the_wrist_17", 190)
    assert short.startswith("left_median") and short.endswith("wrist_17") and width(short) <= 190
    assert re.fullmatch("(e\u0301)+…(e\u0301)+", clip("e\u0301" * 99, 100))


def test_only_certainty_looks_certain():
    assert [percent(p) for p in (0, 1e-9, 0.5, 1 - 1e-9, 1)] == [
        "0%",
        "1e-9",
        "50.0%",
        ">99.9%",
        "100%",
    ]
    assert [number(p) for p in (-0.0, 1e-9, 1 - 1e-9, 12345.6)] == [
        "0",
        "1e-09",
        ">0.9999",
        "12,346",
    ]


def contrast(*colours):
    """As the Web Content Accessibility Guidelines define it."""
    channels = np.array([list(bytes.fromhex(colour)) for colour in colours]) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    light = linear @ [0.2126, 0.7152, 0.0722] + 0.05
    return light.max() / light.min()


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_each_theme_is_legible_on_either_page(theme):
    fills = dict(re.findall(r" \.?(\w+)\{fill:#(\w+)", stylesheet(theme)))
    for ground in ("card", "chance", "observed", "decision", "utility", "heading", "shade", "loss"):
        assert contrast(fills["text"], fills[ground]) >= 4.5
    assert min(contrast(fills["muted"], fills[g]) for g in ("card", "heading")) >= 4.5
    assert min(contrast(fills["solid"], page) for page in ("ffffff", "111111")) >= 3


def test_saving(tmp_path):
    picture = tbn.draw(ASIA)
    picture.save(tmp_path / "asia.SVG")
    assert (tmp_path / "asia.SVG").read_text().strip() == picture.svg
    with pytest.raises(tbn.FormatError, match=r"needs \.svg"):
        picture.save(tmp_path / "asia.png")
    with pytest.raises(tbn.FormatError, match="missing"):
        picture.save(tmp_path / "missing" / "asia.svg")


def test_things_show_by_themselves():
    answer = tbn.solve(oil())
    graph = tbn.FactorGraph({"A": [1, 2]})
    results = [query(ASIA) for query in (tbn.posterior, tbn.mpe, tbn.plan, tbn.learn_polytree)]
    nodes = *oil().nodes, *graph.nodes
    for thing in (ASIA, oil(), graph, *nodes, *results, answer, answer.policies["Test"]):
        bundle = thing._repr_mimebundle_(include=None, exclude=None)
        assert bundle["image/svg+xml"] == tbn.draw(thing).svg
        assert b64encode(bundle["image/svg+xml"].encode()).decode() in bundle["text/html"]


def test_what_has_no_picture_is_left_to_its_text():
    stacked = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), ASIA)
    assert stacked["lung"]._repr_mimebundle_() == {}
    assert tbn.solve(oil(), [{}, {}])._repr_mimebundle_() == {}


@pytest.mark.slow
def test_a_query_does_not_import_the_pictures():
    code = "import sys, tensorbn as t; t.posterior(t.example('asia')); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tensorbn.notebook" in loaded and not {"tensorbn.display", "pygraphviz"} & set(loaded)


def test_the_readmes_picture_shows_todays_numbers():
    case = {"xray": "yes", "dysp": "yes"}
    saved = (Path(__file__).parents[2] / "docs" / "asia.svg").read_text()
    assert texts(saved) == texts(tbn.draw(ASIA, tbn.posterior(ASIA, case), case))


def test_a_small_probability_shows_its_digits():
    net = tbn.Network([tbn.Table("A", ["a", "b", "c"], [6e-10, 2.5e-4, 1 - 2.5e-4])])
    svg = tbn.draw(net, tbn.posterior(net)).svg
    assert ">6e-10<" in svg
    assert ">2.5e-4<" in svg
