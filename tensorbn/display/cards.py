"""One node of a graph: its shape, its name, and what is known of its states."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from tensorbn.display.parts import Part, box, element, label, tooltip
from tensorbn.display.text import SMALL, clip, percent, width, wrap

_NAME_WIDTH, _STATE_WIDTH, _BAR_WIDTH = 190, 120, 48
_LINE, _PAD = 16, 9
_MOST_BARS = 8
_SLIVER = 1.5
"""The shortest bar, so that a rare state looks unlike an impossible one."""
_RADII = {"decision": 0, "utility": 0}


@dataclass(frozen=True)
class Card:
    name: str
    kind: str = "chance"
    """Or "decision" or "utility"."""
    badge: str = ""
    """The kind of gate."""
    states: Sequence[str] = ()
    chances: np.ndarray | None = None
    """One for each state."""
    state: str | None = None
    """The state that was observed or chosen, shown if there are no chances."""
    observed: bool = False
    soft: bool = False
    """Whether the observation leaves several states open."""
    cut: bool = False
    """Whether it has neighbours that the picture leaves out."""
    title: str = ""
    """What shows in place of the name."""
    comment: str = ""
    intervened: bool = False
    figures: Sequence[str] = ()
    """For each state, a text to show in place of its chance."""


def card_part(card: Card) -> Part:
    names = wrap((card.title.strip() or card.name).split(" "), _NAME_WIDTH)
    names[2:] = [clip(" ".join(names[2:]), _NAME_WIDTH)] if names[2:] else []
    badge = width(card.badge, 9) + 14 if card.badge else 0
    inset = _PAD + (12 if card.kind == "utility" else 3)
    head, wide = _LINE * len(names) + 12, max(max(map(width, names)) + badge + 2 * inset, 40)
    style = "intervened" if card.intervened else "observed" if card.observed else card.kind
    edge = f"{style} dashed" if card.soft else style
    radius = _RADII.get(card.kind, 12 if card.chances is None else 8)
    if card.chances is not None:
        body = _bars(card, card.chances, wide)
        wide, high = body.width, head + body.height
        shapes = [
            box(0, 0, wide, high, "card", radius),
            _header(wide, head, radius, style),
            box(0, 0, wide, high, f"{edge} outline", radius),
            body.at(0, head),
        ]
    elif card.state is not None:
        state = clip(card.state, _NAME_WIDTH)
        wide, high = max(wide, width(state) + 2 * inset), head + _LINE
        shapes = [
            _hexagon(wide, high) if card.kind == "utility" else box(0, 0, wide, high, edge, radius),
            label(wide / 2, head + 2, state, "", "middle"),
        ]
    else:
        high = head
        shapes = [
            _hexagon(wide, high) if card.kind == "utility" else box(0, 0, wide, high, edge, radius)
        ]
    for i, name in enumerate(names):
        shapes.append(label((wide - badge) / 2, 14 + _LINE * i, name, "strong", "middle"))
    if card.badge:
        x = (wide - badge + max(map(width, names))) / 2 + 5
        shapes.append(box(x, head / 2 - 7, badge - 5, 14, "card", 7))
        shapes.append(label(x + (badge - 5) / 2, head / 2, card.badge, "strong", "middle", 9))
    if card.cut:
        shapes.insert(0, box(3, 3, wide, high, "card", radius))
    return Part(
        wide,
        high,
        [tooltip(f"{card.name}: {card.comment}" if card.comment else card.name), *shapes],
    )


def _header(wide: float, high: float, r: float, style: str) -> Element:
    outline = f"M0 {high}V{r}q0 -{r} {r} -{r}H{wide - r:.1f}q{r} 0 {r} {r}V{high}Z"
    return element("path", style, d=outline, stroke_opacity=0)


def _hexagon(wide: float, high: float) -> Element:
    xs, ys = (0, 12, wide - 12, wide, wide - 12, 12), (high / 2, 0, 0, high / 2, high, high)
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    return element("polygon", "utility", points=points)


def _bars(card: Card, chances: np.ndarray, least: float) -> Part:
    """A line for each state in order. Of many states, the least likely share the last line."""
    many = len(chances) > _MOST_BARS
    kept = np.sort(np.argsort(-chances, kind="stable")[: _MOST_BARS - many])
    if many:
        kept = kept[chances[kept] >= chances.max() / 1000]  # No bar would show for the rest.
    lines = [
        (
            clip(card.states[i], _STATE_WIDTH, SMALL),
            chances[i],
            card.figures[i] if card.figures else percent(chances[i]),
        )
        for i in kept
    ]
    if many:
        rest = np.delete(chances, kept).sum()
        lines.append((f"{len(chances) - len(kept):,} others", rest, percent(rest)))
    left = _PAD + max(width(state, SMALL) for state, _, _ in lines) + 5
    right = _PAD + max(width(text, SMALL) for text in (">99.9%", *(own for *_, own in lines))) + 3
    wide = max(least, left + _BAR_WIDTH + right)
    track, drawn = wide - left - right, []
    for i, (state, chance, figure) in enumerate(lines):
        y, length = 12 + _LINE * i, max(track * chance, _SLIVER * bool(chance))
        drawn += [
            label(_PAD, y, state, "" if chance else "muted", size=SMALL),
            box(left, y - 4.5, track, 9, "track", 2),
            box(left, y - 4.5, length, 9, "seen" if card.observed else "bar", 2),
            label(wide - _PAD, y, figure, "" if chance else "muted", "end", SMALL),
        ]
    return Part(wide, _LINE * len(lines) + 8, drawn)
