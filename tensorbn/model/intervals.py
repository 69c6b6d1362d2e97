"""States that stand for ranges of a measurement."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, Self

import numpy as np

from tensorbn.errors import ModelError

OUTSIDE = -2
"""What `Intervals.codes` gives a number that lies in no interval."""

NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"
"""The texts that are a number, as a pattern that both Python and Arrow understand."""

_FEW_EDGES = 64
"""Up to this many, comparing with each is faster than a binary search, whose branches mislead."""

_NUMBER = re.compile(NUMBER)
_INTERVAL = re.compile(rf"\[ *({NUMBER}) *, *({NUMBER}) *\)")


class Intervals(tuple[str, ...]):
    """The states of a measurement: consecutive ranges, each closed on the left.

    It goes wherever a list of states does, and is the tuple of their labels. In evidence, a number
    x finds the state i for which `edges[i] <= x < edges[i + 1]`.

    Args:
        edges: Rising numbers, one more than there are states. The outer two may be infinite.
        labels: A name for each state. By default they read "[0, 30)", "[30, 65)", ...

    Raises:
        ModelError: The edges do not rise, or the labels do not fit them.

    >>> ages = tbn.Intervals([0, 30, 65, float("inf")])
    >>> list(ages)
    ['[0, 30)', '[30, 65)', '[65, inf)']
    >>> net = tbn.Network([tbn.Table("Age", ages, [0.3, 0.5, 0.2])])
    >>> tbn.posterior(net, {"Age": 37})["Age"].tolist()
    [0.0, 1.0, 0.0]
    """

    edges: tuple[float, ...]

    def __new__(cls, edges: Iterable[float], labels: Iterable[object] | None = None) -> Self:
        checked = _checked_edges(edges)
        self = super().__new__(cls, spelled(checked) if labels is None else map(str, labels))
        self.__dict__["edges"] = checked
        if len(self) != len(checked) - 1 or isinstance(labels, str | set | frozenset):
            raise ModelError(
                f"{len(checked):,} edges need a list of {len(checked) - 1:,} labels, "
                f"not {labels!r}."
            )
        for label, (low, high) in zip(self, pairwise(checked), strict=True):
            if _NUMBER.fullmatch(label.strip()) and not low <= float(label) < high:
                raise ModelError(
                    f'The label "{label}" is a number outside its own interval, so evidence could '
                    "mean either. Give it another label."
                )
        return self

    def codes(self, numbers: Any) -> np.ndarray:
        """Return the position of each number's interval: -1 for NaN, and -2 outside them all.

        Numbers in single precision are compared with the edges in that precision, so that 0.7
        lies on the edge 0.7. An infinite edge includes infinity itself.
        """
        numbers = np.asarray(numbers)
        if numbers.dtype.kind != "f":
            numbers = numbers.astype(np.float64)
        with np.errstate(over="ignore"):
            edges = np.array(self.edges, numbers.dtype)
        inside = (numbers >= edges[0]) & ((numbers < edges[-1]) | (edges[-1] == np.inf))
        if len(edges) > _FEW_EDGES:
            codes = np.searchsorted(edges[1:-1], numbers, "right")
        else:
            codes, numbers = np.zeros(numbers.shape, np.int8), numbers.copy()  # Contiguous
            for edge in edges[1:-1]:
                codes += (numbers >= edge).view(np.int8)
        if inside.all():
            return codes
        return np.where(inside, codes, np.where(np.isnan(numbers), -1, OUTSIDE))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("Intervals are immutable.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.edges, tuple(self))

    def __eq__(self, other: object) -> bool:
        """A plain tuple is compared with the labels alone."""
        return tuple.__eq__(self, other) is True and self.edges == getattr(
            other, "edges", self.edges
        )

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        labels = "" if self == spelled(self.edges) else f", labels={list(self)}"
        return f"Intervals([{', '.join(map(edge_text, self.edges))}]{labels})"


def _checked_edges(edges: Any) -> tuple[float, ...]:
    with suppress(TypeError, ValueError):
        values = np.array(list(edges))
        if values.ndim == 1 and values.dtype.kind in "iuf" and len(values) > 1:
            # By way of the text, so that 0.7 in single precision stays 0.7.
            checked = tuple(float(str(value)) + 0.0 for value in values)
            if all(low < high for low, high in pairwise(checked)):
                return checked
    raise ModelError(
        f"Intervals take two or more edges, each a number above the last, not {edges!r}."
    )


def edge_text(edge: float) -> str:
    """Return the shortest text that gives the same number back."""
    return repr(edge).removesuffix(".0")


def spelled(edges: Sequence[float]) -> tuple[str, ...]:
    """Return the default labels for these edges."""
    return tuple(f"[{low}, {high})" for low, high in pairwise(map(edge_text, edges)))


def edges_of(states: Sequence[str]) -> tuple[float, ...] | None:
    """Return the edges of these states, or None if they are no intervals."""
    return states.edges if isinstance(states, Intervals) else None


def as_number(text: str) -> float:
    """Return the number that a text spells, or NaN."""
    return float(text) if _NUMBER.fullmatch(text := text.strip()) else math.nan


def bounds_of(label: str) -> tuple[float, float] | None:
    """Return the two edges of a label such as "[0, 30)", or None for any other label."""
    found = _INTERVAL.fullmatch(label.strip())
    return (float(found[1]), float(found[2])) if found else None


def recognized(labels: tuple[str, ...]) -> tuple[str, ...]:
    """Return the labels as `Intervals` if they spell consecutive ones, and otherwise unchanged.

    So the edges survive wherever the labels do: in a list, in BIF, in a categorical column.
    """
    if not labels or not labels[0].startswith("["):
        return labels
    bounds = [pair for label in labels if (pair := bounds_of(label)) and pair[0] < pair[1]]
    if len(bounds) < len(labels) or any(one[1] != next_[0] for one, next_ in pairwise(bounds)):
        return labels
    return Intervals([bounds[0][0], *(high for _, high in bounds)], labels)
