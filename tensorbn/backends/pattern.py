"""What is known of a port's entries without knowing their numbers.

A pattern has an int32 for each entry: `ZERO`, `ONE`, or 2 + the position of the first entry that
is known to be equal to it. A circuit that is built for a pattern serves all numbers that have it.
"""

from typing import TypeAlias

import numpy as np

from tensorbn.arrays import Array
from tensorbn.backends.numbers import SUM, Linear, Numbers
from tensorbn.program.program import Operation

ZERO, ONE = 0, 1

Patterns: TypeAlias = dict[str, np.ndarray]
"""By port. Nothing is known of a port that is missing."""


def pattern_of(zeros: np.ndarray, ones: np.ndarray | bool = False) -> np.ndarray:
    """Return the pattern with these zeros and ones, in which no other entries are known equal."""
    return np.where(zeros, ZERO, np.where(ones, ONE, np.arange(2, len(zeros) + 2))).astype(np.int32)


def pattern_found(numbers: Numbers, port: Array, earlier: np.ndarray | None = None) -> np.ndarray:
    """Return all that holds of a concrete port or, given an `earlier` pattern, of both."""
    marks = _marks(numbers, port)
    if earlier is not None:
        ranks = np.unique(marks, return_inverse=True)[1]
        marks = ranks * len(ranks) + np.r_[ZERO, ONE, earlier]
    _, first, which = np.unique(marks, return_index=True, return_inverse=True)
    return first[which[2:]].astype(np.int32)


def has_ties(pattern: np.ndarray) -> bool:
    """Return whether any entries other than zeros and ones are equal."""
    return bool(((pattern > ONE) & (pattern != np.arange(2, len(pattern) + 2))).any())


def holds(pattern: np.ndarray, numbers: Numbers, port: Array) -> bool:
    """Return whether a concrete port has a pattern."""
    marks = _marks(numbers, port)
    return np.array_equal(marks[pattern], marks[2:])


def _marks(numbers: Numbers, port: Array) -> np.ndarray:
    return np.concatenate(
        [numbers.fingerprint(x) for x in (numbers.of(np.arange(2.0)), port[:, 0])]
    )


class Possible(Linear):
    """Numbers that are zero only where any numbers with the same zeros would give zero."""

    @staticmethod
    def of(array: Array) -> Array:
        return (array != 0).astype(np.float32)

    @staticmethod
    def equal(left: Array, right: Array) -> Array:
        return np.ones_like(left * right)

    @staticmethod
    def sum(terms: Array, axis: int, operation: Operation = SUM) -> Array:
        return Possible.of(terms.sum(axis))

    @staticmethod
    def matmul(left: Array, right: Array, operation: Operation = SUM) -> Array:
        return Possible.of(left @ right)
