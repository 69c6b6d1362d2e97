"""The progress of a fit."""

import math
from collections.abc import Sequence

import numpy as np

from tensorbn.display.parts import Part, box, element, label, noted
from tensorbn.display.text import SMALL, width
from tensorbn.learn.parameters.fit import Fit
from tensorbn.wording import counted

_WIDTH, _HEIGHT, _TOP = 440, 170, 44
_MOST_POINTS = 1_000


def fit_part(fit: Fit) -> Part:
    squared = fit.loss == "squared" and fit.iterations
    reached = (
        f"Squared error {fit.history[-1]:,.8g}"
        if squared
        else f"Log-likelihood {fit.log_likelihood:,.8g}"
    )
    verdict = "Converged" if fit.converged else "NOT converged"
    turns = counted(fit.iterations, "iteration")
    remark = f"{verdict} after {turns}. BIC {fit.bic:,.8g}."
    return noted(curve_part(reached, fit.history), [remark])


def curve_part(title: str, history: Sequence[float] | np.ndarray) -> Part:
    """A value for each iteration, counted from 1."""
    values = np.asarray(history, float)
    [finite] = np.nonzero(np.isfinite(values))
    if len(finite) > _MOST_POINTS:
        finite = finite[np.linspace(0, len(finite) - 1, _MOST_POINTS).astype(int)]
    shown = values[finite]
    low, high = (shown.min(), shown.max()) if len(shown) else (0, 0)
    levels, digits = _ticks(low, high, 1e-6 * max(abs(low), 1))
    turns, _ = _ticks(0, len(values), 1)
    texts = [f"{level + 0.0:,.{digits}f}" for level in levels]
    left, bottom = max(width(text, SMALL) for text in texts) + 20, _TOP + _HEIGHT
    xs = np.interp([*turns, *(finite + 1)], turns[[0, -1]], [left, left + _WIDTH])
    ys = np.interp([*levels, *shown], levels[[0, -1]], [bottom, _TOP])
    wide, tall = left + _WIDTH + 24, bottom + 44
    drawn = [box(0, 0, wide, tall, "card", 8), label(12, 20, title, "strong")]
    for y, text in zip(ys, texts, strict=False):
        drawn.append(element("path", "rule", d=f"M{left:.1f} {y:.1f}h{_WIDTH}"))
        drawn.append(label(left - 8, y, text, "muted", "end", SMALL))
    for x, turn in zip(xs, turns, strict=False):
        drawn.append(label(x, bottom + 14, f"{turn:,.0f}", "muted", "middle", SMALL))
    drawn.append(label(left + _WIDTH / 2, bottom + 31, "iteration", "muted", "middle", SMALL))
    points = list(zip(xs[len(turns) :], ys[len(levels) :], strict=True))
    drawn.append(
        element("polyline", "curve", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))
    )
    drawn += [element("circle", "bar", cx=x, cy=y, r=3.5) for x, y in points[-1:]]
    return Part(wide, tall, drawn)


def _ticks(low: float, high: float, finest: float) -> tuple[np.ndarray, int]:
    """Two or more round numbers that span the range, and the decimals that tell them apart."""
    rough = max((high - low) / 5, finest)
    power = math.floor(math.log10(rough))
    step = next(s for s in np.array([1, 2, 5, 10]) * 10.0**power if s >= rough)
    first = math.floor(low / step)
    return np.arange(first, max(math.ceil(high / step), first + 1) + 1) * step, max(0, -power)
