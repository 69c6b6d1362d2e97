"""Runs of different lengths, laid end to end."""

from collections.abc import Iterator

import numpy as np


def run_starts(lengths: np.ndarray) -> np.ndarray:
    """Where each run begins."""
    return np.cumsum(lengths) - lengths


def members(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every member of these runs in turn: which run it is in, and its position."""
    run = np.arange(len(lengths)).repeat(lengths)
    return run, (starts - run_starts(lengths))[run] + np.arange(len(run))


def pieces(sizes: np.ndarray, most: float) -> Iterator[slice]:
    """Consecutive items whose sizes add up to at most `most`. A larger item goes alone."""
    reached, start = np.cumsum(sizes), 0
    while start < len(sizes):
        stop = np.searchsorted(reached, reached[start] - sizes[start] + most, "right")
        yield slice(start, start := max(int(stop), start + 1))
