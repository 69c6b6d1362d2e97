"""The results of `sensitivity` and `explain`, as bars that start from the present answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tensorbn.display.parts import Part, box, element, label, noted, tooltip
from tensorbn.display.text import SMALL, clip, number, width
from tensorbn.query.explain import Influences
from tensorbn.query.sensitivity import COLUMNS
from tensorbn.wording import counted

_MOST_LINES = 20
_NAMES, _BARS, _LINE, _TOP = 380, 320, 22, 38


class _Line(NamedTuple):
    name: str
    ends: dict[str, float]
    """Where each bar ends, by its style."""
    figures: str


def is_sensitivity(frame: pd.DataFrame) -> bool:
    """Whether this is what `sensitivity` returned, or some of its rows."""
    is_labelled = {"target", "answer"} <= frame.attrs.keys()
    return is_labelled and not frame.empty and list(frame.columns) == COLUMNS


def tornado_part(frame: pd.DataFrame) -> Part:
    """The first rows, widest first. Of two that mirror each other, only one is drawn."""
    lines: dict[tuple, _Line] = {}
    now, used = frame.attrs["answer"], 0
    for node, given, state, value, _, low, high in frame.itertuples(index=False):
        if (node, given, f"{high:.9g}", f"{low:.9g}") not in lines or not state:
            if len(lines) == _MOST_LINES:
                break
            condition = f" | {given}" if given else ""
            name = f"P({node}={state}{condition})" if state else f"{node}{condition}"
            key = (node, given, f"{low:.9g}", f"{high:.9g}")
            lines[key if key not in lines else (used,)] = _Line(
                f"{name} = {number(value)}",
                {"loss": low, "bar": high},
                " to ".join(number(end) or "impossible" for end in (low, high)),
            )
        used += 1
    shown = sorted(lines.values(), key=lambda line: -np.ptp(_finite(now, [line])))
    legend = ["Red: the answer with the number at its least. Blue: at its greatest."]
    if used < len(frame):
        legend.append(f"Not shown: {counted(len(frame) - used, 'later row')}.")
    return noted(_bars(f"{frame.attrs['target']} = {number(now)}", now, shown), legend)


def influences_part(found: Influences) -> Part:
    at = found.states.index(found.state)
    rows = zip(found.findings.items(), found.without[:, at], found.weights, strict=True)
    lines = [
        _Line(
            f"{name} = {observed}",
            {"bar" if weight > 0 else "loss": without},
            f"{number(without)} without, {weight:+.2f} bits",
        )
        for (name, observed), without, weight in rows
    ]
    legend = [
        "A bar ends at the probability without that finding. Blue findings speak for the state, "
        f"and red ones against it. With no findings it is {number(found.prior[at])}."
    ]
    if len(lines) > _MOST_LINES:
        legend.append(f"Not shown: {counted(len(lines) - _MOST_LINES, 'weaker finding')}.")
    title = f"P({found.target}={found.state}) = {number(now := found.posterior[at])}"
    return noted(_bars(title, now, lines[:_MOST_LINES]), legend)


def _finite(now: float, lines: Sequence[_Line]) -> list[float]:
    return [now, *(end for line in lines for end in line.ends.values() if np.isfinite(end))]


def _bars(title: str, now: float, lines: Sequence[_Line]) -> Part:
    names = [clip(line.name, _NAMES) for line in lines]
    left, values = max(map(width, names), default=0) + 24, _finite(now, lines)
    least, most = min(values), max(values)
    wide = left + _BARS + max((width(line.figures, SMALL) for line in lines), default=0) + 24
    bottom = _TOP + _LINE * len(lines)

    def place(value: float) -> float:
        return left + _BARS * float((value - least) / (most - least or 1))

    drawn = [box(0, 0, wide, bottom + 28, "card", 8), label(12, 20, clip(title, wide), "strong")]
    for row, (name, line) in enumerate(zip(names, lines, strict=True)):
        y, group = _TOP + _LINE * (row + 0.5), element("g")
        group.extend([tooltip(line.name), label(left - 12, y, name, anchor="end")])
        for style, end in line.ends.items():
            if np.isfinite(end):
                start, stop = sorted([place(now), place(end)])
                group.append(box(start, y - 7, stop - start, 14, style))
        group.append(label(left + _BARS + 12, y, line.figures, "muted", size=SMALL))
        drawn.append(group)
    drawn.append(element("path", "arc", d=f"M{place(now):.1f} {_TOP}V{bottom}"))
    for value, anchor in {most: "end", least: "start"}.items():
        drawn.append(label(place(value), bottom + 12, number(value), "muted", anchor, SMALL))
    return Part(wide, bottom + 28, drawn)
