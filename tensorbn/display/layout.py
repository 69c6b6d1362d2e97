"""Parts joined by links, placed by the Graphviz that comes inside pygraphviz's wheel.

Graphviz is told numbers and sizes only, so no name can be taken for its syntax.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import networkx as nx
import numpy as np
from pygraphviz import AGraph

from tensorbn.display.parts import PAGE, Part, box, element, flow, tooltip
from tensorbn.errors import TooExpensive

MOST_NODES, MOST_LINKS = 5_000, 50_000
_MOST_ROUTED, _MOST_SPANS = 3_000, 7_000
"""Links, and gaps between layers that they span in all. Routing more takes over a few seconds."""
_SMALL = 200
"""Up to this many links, the search for a tidy layout is not cut short."""
_MOST_FOR_GRAPHVIZ = 1_200
"""Parts. Its time grows with their square, even in a tree."""
_CROWD = 16
"""More parts than this with the very same links share a plate."""
_INCH = 72
_CLEARANCE, _WIDEST = 22, 20_000
"""Between parts that have positions, and across all of them."""
_MOST_SCALE = 2.5
"""For positions in pixels, so that a few crowded nodes do not blow up the picture."""
_NODES = 'node [shape=box, fixedsize=true, label=""]'


class Link(NamedTuple):
    tail: int
    head: int
    """Positions among the parts."""
    style: str = ""
    arrow: bool = True
    thickness: float | None = None
    title: str = ""
    """What shows when the pointer rests on it."""


def check_size(nodes: int, links: int, remedy: str) -> None:
    if nodes > MOST_NODES or links > MOST_LINKS:
        raise TooExpensive(
            f"The picture would have {nodes:,} nodes and {links:,} links, but the limits are "
            f"{MOST_NODES:,} and {MOST_LINKS:,}. {remedy}"
        )


def graph(
    parts: Sequence[Part], links: Sequence[Link], *, directed: bool = True, gap: float = 36
) -> Part:
    """In layers `gap` apart: from the top, or from the left if that fits a page better.

    A small graph that is not `directed` is laid out by springs.
    """
    parts, links = _plated(parts, links)
    if not directed:
        if len(links) <= _SMALL:
            return _placed(parts, links, [], "neato", 'overlap=vpsc; sep="+8"; edge [len=.8]')
        links = _outwards(links)
    depth = _depths(links)
    if len(parts) > _MOST_FOR_GRAPHVIZ:
        return _in_columns(parts, links, depth, gap)
    routed, loose = _thinned(links, depth)
    options = "mclimit=4" if len(links) <= _SMALL else "mclimit=.3; nslimit=2; nslimit1=5"
    busy = len(links) / max(depth.values(), default=1) / 60  # Many links need room to fan out.
    options += f"; ranksep={gap * min(max(busy, 1), 16) / _INCH:.2f}"
    down = _placed(parts, routed, loose, "dot", f"{options}; nodesep=.25")
    if down.width <= 1.25 * PAGE:
        return down
    across = _placed(parts, routed, loose, "dot", f"{options}; nodesep=.14; rankdir=LR")
    return across if across.width < 0.8 * down.width else down


def graph_at(
    parts: Sequence[Part],
    links: Sequence[Link],
    positions: Sequence[tuple[float, float] | None],
    *,
    directed: bool,
) -> Part:
    """With each part's centre at its position, spread out as far as the parts need.

    It is `graph` unless there are positions for all, and they differ.
    """
    known = [position for position in positions if position]
    if len(set(known)) < len(parts) or not 1 < len(parts) <= _MOST_FOR_GRAPHVIZ:
        return graph(parts, links, directed=directed)
    centres, sizes = np.array(known), np.array([part[:2] for part in parts])
    centres -= centres.min(0)
    apart = np.abs(centres[:, None] - centres) + 1e-9
    needed = ((sizes[:, None] + sizes) / 2 + _CLEARANCE) / apart
    np.fill_diagonal(closest := needed.min(-1), 0)
    # Most parts get room by one scale, which keeps the layout. Graphviz moves the others apart.
    most = max(_MOST_SCALE, 2 * sizes.max() * math.sqrt(len(parts)) / centres.max())
    scale = min(np.quantile(closest.max(1), 0.8).clip(1, most), _WIDEST / centres.max())
    pins = [f'{i} [pos="{x:.1f},{-y:.1f}"]' for i, (x, y) in enumerate(centres * scale)]
    splines = "true" if len(links) <= _SMALL else "line"
    options = f'overlap=vpsc; sep="+6"; esep="+3"; splines={splines}'
    routed, loose = links[:_MOST_ROUTED], list(links[_MOST_ROUTED:])
    return _placed(parts, routed, loose, "nop", "; ".join([options, *pins]))


def _plated(parts: Sequence[Part], links: Sequence[Link]) -> tuple[list[Part], list[Link]]:
    """Each crowd as one part, such as the features of a naive Bayes model."""
    ends: list[set[Link]] = [set() for _ in parts]
    for link in links:
        ends[link.tail].add(link._replace(tail=-1))
        ends[link.head].add(link._replace(head=-1))
    twins: dict[frozenset[Link], list[int]] = {}
    for i, own in enumerate(ends):
        twins.setdefault(frozenset(own), []).append(i)
    groups = sorted(
        group
        for same in twins.values()
        for group in ([same] if len(same) > _CROWD else [[i] for i in same])
    )
    place = {i: position for position, group in enumerate(groups) for i in group}
    merged = (link._replace(tail=place[link.tail], head=place[link.head]) for link in links)
    return [_plate([parts[i] for i in group]) for group in groups], list(dict.fromkeys(merged))


def _plate(parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    inside = flow(parts, 1.6 * math.sqrt(sum(part.width * part.height for part in parts)))
    wide, high = inside.width + 20, inside.height + 20
    return Part(wide, high, [box(0, 0, wide, high, "arc", 14), inside.at(10, 10)])


def _outwards(links: Sequence[Link]) -> list[Link]:
    """Undirected links, turned away from the first part of each component."""
    joined = nx.Graph(link[:2] for link in links)
    layers = nx.bfs_layers(joined, [min(own) for own in nx.connected_components(joined)])
    order = {node: (depth, node) for depth, layer in enumerate(layers) for node in layer}
    return [
        link if order[link.tail] < order[link.head] else Link(link.head, link.tail, *link[2:])
        for link in links
    ]


def _depths(links: Sequence[Link]) -> dict[int, int]:
    """About the layer that each linked part will be in."""
    arcs = nx.DiGraph(link[:2] for link in links)
    layers = list(nx.topological_generations(arcs))
    depth = {node: depth for depth, layer in enumerate(layers) for node in layer}
    return depth | {v: min(map(depth.__getitem__, arcs[v])) - 1 for v in depth if not depth[v]}


def _thinned(links: Sequence[Link], depth: dict[int, int]) -> tuple[Sequence[Link], list[Link]]:
    """The links to route and those to leave loose: in a tangle, all but a spanning forest."""
    spans = sum(depth[link.head] - depth[link.tail] for link in links)
    if len(links) <= _MOST_ROUTED and spans <= _MOST_SPANS:
        return links, []
    forest = _forest(links, depth)
    routed = [link for link in links if forest.has_edge(link.tail, link.head)]
    return routed, [link for link in links if not forest.has_edge(link.tail, link.head)]


def _forest(links: Sequence[Link], depth: dict[int, int]) -> nx.Graph:
    """The spanning forest whose links cross the fewest layers."""
    spans = ((tail, head, {"weight": depth[head] - depth[tail]}) for tail, head, *_ in links)
    return nx.minimum_spanning_tree(nx.Graph(spans))


def _in_columns(
    parts: Sequence[Part], links: Sequence[Link], depth: dict[int, int], gap: float
) -> Part:
    """A column for each layer, in linear time.

    Along a spanning forest, leaves take turns down the page, and the others stand amid their
    branches. The links beyond the forest pass faintly beneath.
    """
    forest = _forest(links, depth)
    forest.add_nodes_from(range(len(parts)))
    layers = [depth.get(i, 0) for i in range(len(parts))]
    widths, free = np.zeros((2, max(layers) + 1))
    np.maximum.at(widths, layers, [part.width for part in parts])
    middles = (widths + 2 * gap).cumsum() - 2 * gap - widths / 2
    centres: dict[int, complex] = {}
    next_leaf = 0.0
    for i in nx.dfs_postorder_nodes(forest):
        half, branches = parts[i].height / 2, [centres[j].imag for j in forest[i] if j in centres]
        wanted = (min(branches) + max(branches)) / 2 if branches else next_leaf + half
        y = max(wanted, free[layers[i]] + half)
        centres[i], free[layers[i]] = complex(middles[layers[i]], y), y + half + gap / 4
        next_leaf = next_leaf if branches else free[layers[i]]

    def route(link: Link) -> list[complex]:
        """From the right of the tail to the left of the head."""
        start = centres[link.tail] + parts[link.tail].width / 2
        tip = centres[link.head] - parts[link.head].width / 2
        end = tip - 8 * link.arrow
        return [tip] * link.arrow + [start, start + gap, end - gap, end]

    beneath, above = element("g", "faint"), element("g")
    for link in links:
        (above if forest.has_edge(*link[:2]) else beneath).append(_arc(route(link), link))
    placed = (
        part.at(centres[i].real - part.width / 2, centres[i].imag - part.height / 2)
        for i, part in enumerate(parts)
    )
    return Part(middles[-1] + widths[-1] / 2, free.max(), [beneath, above, *placed])


def _placed(
    parts: Sequence[Part], routed: Sequence[Link], loose: list[Link], engine: str, options: str
) -> Part:
    lines = [_NODES, options, "edge [arrowsize=.8]"]
    lines += [
        f"{i} [width={part.width / _INCH:.3f}, height={part.height / _INCH:.3f}]"
        for i, part in enumerate(parts)
    ]
    lines += [f"{a} -> {b} [dir={'forward' if arrow else 'none'}]" for a, b, _, arrow, *_ in routed]
    laid = AGraph(string=f"digraph {{{'; '.join(lines)}}}")
    laid.layout(engine)
    left, bottom, right, top = map(float, laid.graph_attr["bb"].split(","))

    def points(text: str) -> list[complex]:
        pairs = (word.split(",")[-2:] for word in text.split())
        return [complex(float(x) - left, top - float(y)) for x, y in pairs]

    centres = [points(laid.get_node(i).attr["pos"])[0] for i in range(len(parts))]
    bows = [_bow(link, parts, centres) for link in loose]
    beneath = element("g", "faint")
    beneath.extend(map(_arc, bows, loose))
    drawn = [beneath] if loose else []
    drawn += [_arc(points(laid.get_edge(*link[:2]).attr["pos"]), link) for link in routed]
    for part, centre in zip(parts, centres, strict=True):
        drawn.append(part.at(centre.real - part.width / 2, centre.imag - part.height / 2))
    laid.close()
    reached = np.array([0, complex(right - left, top - bottom), *(bow[-2] for bow in bows)])
    whole = Part(np.ptp(reached.real), np.ptp(reached.imag), drawn)
    return whole._replace(elements=[whole.at(-reached.real.min(), -reached.imag.min())])


def _bow(link: Link, parts: Sequence[Part], centres: list[complex]) -> list[complex]:
    """A route from border to border, in Graphviz's form. It bends, so that parts in line differ."""
    tail, head = centres[link.tail], centres[link.head]
    bend = (tail + head) / 2 + 0.12j * (head - tail)

    def border(i: int) -> complex:
        way, (wide, high, _) = bend - centres[i], parts[i]
        return centres[i] + way / max(2 * abs(way.real) / wide, 2 * abs(way.imag) / high)

    tip = border(link.head)
    end = tip + 8 * link.arrow * (bend - head) / abs(bend - head)
    return [tip] * link.arrow + [border(link.tail), bend, bend, end]


def _arc(route: list[complex], link: Link) -> Element:
    """Graphviz gives the arrow's tip, if any, and then the points of a Bézier spline."""

    def listed(*points: complex) -> str:
        return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)

    start, *rest = route[link.arrow :]
    group = element("g")
    group.extend([tooltip(link.title)] if link.title else [])
    group.append(
        path := element("path", f"arc {link.style}".strip(), d=f"M{listed(start)}C{listed(*rest)}")
    )
    if link.thickness is not None:
        path.set("style", f"stroke-width:{link.thickness:.1f}")
    if link.arrow:
        tip, base = route[0], route[-1]
        side = (tip - base) * (0.38j if link.thickness is None else 0.6j)
        group.append(element("polygon", "solid", points=listed(tip, base + side, base - side)))
    return group
