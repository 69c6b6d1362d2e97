from xml.etree import ElementTree

import pandas as pd

import tensorbn as tbn


def arcs_of(picture):
    """Each arc's path and whether it has an arrowhead, by the start of its tooltip."""
    groups = ElementTree.fromstring(picture.svg).iterfind(".//{*}g")
    return {
        group[0].text.split(":")[0]: (group[1], len(group) == 3)
        for group in groups
        if len(group) > 1 and group[1].tag.endswith("path")
    }


def test_strength_is_thickness_even_in_a_cycle():
    lines = [("a", "<b>", 1, 1), ("<b>", "c", 0.5, 0.9), ("c", "a", 0.3, 0.8), ("c", "d", 1, 0.5)]
    columns = ["parent", "child", "strength", "direction"]
    picture = tbn.draw(pd.DataFrame([*lines, ("d", "e", 0.1, 1)], columns=columns))
    shown = {
        title: (path.get("style"), path.get("class"), arrow)
        for title, (path, arrow) in arcs_of(picture).items()
    }
    assert shown == {
        "a \u2192 <b>": ("stroke-width:4.0", "arc", True),
        "<b> \u2192 c": ("stroke-width:2.0", "arc", True),
        "c \u2192 a": ("stroke-width:1.2", "arc dashed faint", False),
        "c \u2192 d": ("stroke-width:4.0", "arc dashed", False),
    }
    assert "0.2." in picture.svg


def test_what_the_learners_return_is_drawn():
    rows = tbn.sample(tbn.example("sprinkler"), 2000)
    assert tbn.draw(tbn.learn_network(rows)).svg.count('class="arc dashed"') == 2
    assert len(arcs_of(tbn.draw(tbn.arc_strength(rows, 5)))) == 4
