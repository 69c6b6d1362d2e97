"""Where to cut a column of numbers into bins.

A column is its distinct values, rising, with the weight of the rows that have each. A method gives
the positions of the values that begin a new bin, so equal values are never split.
"""

import math

import numpy as np
from scipy.special import entr

METHODS = ("quantile", "uniform", "kmeans")
_SLACK = 0.02
"""An edge may move by this share of a bin's rows, to be a rounder number."""
_KMEANS_ROUNDS = 100
_MOST_RUNS = 2000


def cut_points(values: np.ndarray, mass: np.ndarray, method: str, bins: int) -> list[float]:
    """Return the inner edges of at most this many bins: by equal rows, equal width or k-means."""
    if len(values) < 2:
        return []
    if method == "uniform":
        low, high = float(values[0]), float(values[-1])
        slack = (high / bins - low / bins) / 1000
        points = (low * (1 - i / bins) + high * (i / bins) for i in range(1, bins))
        return sorted({_roundest(point - slack, point + slack) for point in points})
    starts = _equal_rows(mass, bins) if method == "quantile" else _kmeans(values, mass, bins)
    return _edges_before(values, mass, starts, _SLACK if method == "quantile" else 0)


def _edges_before(
    values: np.ndarray, mass: np.ndarray, starts: np.ndarray, slack: float = 0
) -> list[float]:
    """Return a round number just below each of the values at `starts`, or equal to it.

    It may put a share `slack` of a bin's rows on the other side.
    """
    totals = mass.cumsum()
    below = totals[starts - 1]
    room = slack * np.diff(below, prepend=0, append=totals[-1]).min()
    lowest = np.searchsorted(totals, below - room)
    highest = np.searchsorted(totals, below + room, "right")
    # By way of the text, so that an edge in single precision is compared as `Intervals` does.
    ranges = zip(values[lowest].astype(str), values[highest].astype(str), strict=True)
    return sorted({_roundest(float(low), float(high)) for low, high in ranges})


def _equal_rows(mass: np.ndarray, bins: int) -> np.ndarray:
    """A value with more than a bin's share of the rows gets one, and the others share the rest."""
    if len(mass) <= bins:
        return np.arange(1, len(mass))
    heaviest = np.sort(mass)[::-1][:bins]
    shares = (mass.sum() - heaviest.cumsum() + heaviest) / np.arange(bins, 0, -1)
    share = shares[np.argmax(heaviest <= shares)]
    capped = np.minimum(mass, share)
    places = ((capped.cumsum() - capped / 2) / share).astype(int)
    return np.flatnonzero(np.diff(places)) + 1


def _kmeans(values: np.ndarray, mass: np.ndarray, bins: int) -> np.ndarray:
    """Lloyd's iteration from bins of equal rows."""
    starts = _equal_rows(mass, bins)
    for _ in range(_KMEANS_ROUNDS):
        firsts = np.r_[0, starts]
        centres = np.add.reduceat(values * (mass / mass.sum()), firsts)
        centres /= np.add.reduceat(mass / mass.sum(), firsts)
        moved = np.searchsorted(values, centres[:-1] / 2 + centres[1:] / 2)
        if np.array_equal(moved := np.unique(moved.clip(1, len(values) - 1)), starts):
            break
        starts = moved
    return starts


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    middle = low / 2 + high / 2
    first = -math.floor(math.log10(max(abs(low), abs(high)))) - 1
    for digits in range(max(first, -307), first + 17):
        for edge in round(middle, digits), high:
            if low < edge <= high and edge == round(edge, digits):
                return edge + 0.0
    return high


def class_cuts(numbers: np.ndarray, classes: np.ndarray, weights: np.ndarray | None) -> list[float]:
    """Return the edges that tell the rows' classes apart, by Fayyad and Irani's description length.

    The best cut is made, and then the best in each part, for as long as a cut saves more than it
    takes to describe.
    """
    finite = np.isfinite(numbers)
    values, which = np.unique(numbers[finite], return_inverse=True)
    if len(values) < 2:
        return []
    own = np.ones(len(which)) if weights is None else weights[finite]
    # A cut is looked for between runs of values, which keeps memory flat.
    firsts = np.r_[0, _equal_rows(mass := np.bincount(which, own), _MOST_RUNS)]
    counts = np.zeros((len(firsts), classes.max() + 1))
    np.add.at(counts, (np.searchsorted(firsts, which, "right") - 1, classes[finite]), own)
    totals, starts, parts = np.vstack([0 * counts[0], counts.cumsum(0)]), [], [(0, len(counts))]
    while parts:
        first, stop = parts.pop()
        whole, below = totals[stop] - totals[first], totals[first + 1 : stop] - totals[first]
        if not len(below) or whole.sum() <= 1:
            continue
        best = int(np.argmin((_nats(below) + _nats(whole - below)).round(9)))
        sides = np.stack([whole, below[best], whole - below[best]])
        signs, kinds = np.array([1, -1, -1]), np.count_nonzero(sides > 0, axis=1)
        price = math.log(whole.sum() - 1) + math.log(3 ** int(kinds[0]) - 2)
        if signs @ _nats(sides) > price - signs @ (kinds * _nats(sides) / sides.sum(1)):
            starts.append(cut := first + 1 + best)
            parts += [(first, cut), (cut, stop)]
    return _edges_before(values, mass, firsts[sorted(starts)])


def _nats(counts: np.ndarray) -> np.ndarray:
    """The entropy of the classes on the last axis, times their rows."""
    counts = np.maximum(counts, 0)  # Differences of fractional weights can miss zero by a rounding.
    return entr(counts).sum(-1) - entr(counts.sum(-1))
