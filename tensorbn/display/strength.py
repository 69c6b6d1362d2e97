"""The result of `arc_strength`, as a graph whose surer arcs are thicker."""

import networkx as nx
import pandas as pd

from tensorbn.display.cards import Card, card_part
from tensorbn.display.layout import Link, check_size, graph
from tensorbn.display.parts import Part, noted
from tensorbn.learn.structure.strength import COLUMNS
from tensorbn.wording import counted

_WEAKEST = 0.2
"""Weaker arcs are left out: most pairs are linked in a few resamples."""
_CLEAR_DIRECTION = 0.75
_THICKEST = 4.0


def is_strength(frame: pd.DataFrame) -> bool:
    """Whether this is what `arc_strength` returned, or some of its rows."""
    if frame.empty or list(frame.columns) != COLUMNS:
        return False
    shares = frame[COLUMNS[2:]]
    return all(kind.kind == "f" for kind in shares.dtypes) and shares.stack().between(0, 1).all()


def strength_part(frame: pd.DataFrame) -> Part:
    names = list(dict.fromkeys(frame[COLUMNS[:2]].to_numpy().ravel()))
    place = {name: position for position, name in enumerate(names)}
    shown = frame[(frame["strength"] >= _WEAKEST) & (frame["parent"] != frame["child"])]
    check_size(len(names), len(shown), "Draw only some of its rows.")
    # Layers need a graph without cycles, and arcs from different resamples may form one.
    layers, links = nx.empty_graph(len(names), nx.DiGraph), []
    ranked = shown.sort_values("direction", ascending=False, kind="stable")
    for parent, child, strength, direction in ranked.itertuples(index=False):
        tail, head, arrow = place[parent], place[child], direction >= _CLEAR_DIRECTION
        if nx.has_path(layers, head, tail):
            tail, head, arrow = head, tail, False
        layers.add_edge(tail, head)
        style = " ".join(["dashed"] * (not arrow) + ["faint"] * (strength < 0.5))
        title = f"{parent} \u2192 {child}: strength {strength:.2f}, direction {direction:.2f}"
        links.append(Link(tail, head, style, arrow, _THICKEST * strength, title))
    legend = ["Thicker arcs are in more resamples."]
    legend += ["Faint: in fewer than half."] * any("faint" in link.style for link in links)
    legend += ["Dashed: no clear direction."] * any(not link.arrow for link in links)
    if hidden := len(frame) - len(shown):
        legend.append(f"Not shown: {counted(hidden, 'arc')} below {_WEAKEST}.")
    return noted(graph([card_part(Card(str(name), "chance")) for name in names], links), legend)
