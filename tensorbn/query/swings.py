"""How a posterior moves with each cell of a network, from two backward passes.

P(target, evidence) and P(not target, evidence) are both linear in each distribution. So their
gradients give the whole curve of the posterior in every entry (Coupé and van der Gaag).
"""

from typing import NamedTuple

import numpy as np

from tensorbn.engine import Passes, impossible_evidence, remember, tables_of
from tensorbn.evidence.block import Block
from tensorbn.model.gates.gate import Gate
from tensorbn.model.network import Network
from tensorbn.model.pooled import cells_of
from tensorbn.model.structure import Structure
from tensorbn.query.case import restricted

_LEAST = 1e-300
"""Evidence can favour one state by more than a float holds. Such odds count as one over this."""


class Swings(NamedTuple):
    """The arrays go by cell. The other entries of a cell's row change in proportion."""

    now: float
    value: np.ndarray
    derivative: np.ndarray
    low: np.ndarray
    """The posterior with the cell at 0. NaN if the evidence is then impossible."""
    high: np.ndarray


def swings_of(network: Network, variable: int, state: int, case: Block, memory: int) -> Swings:
    """Return how P(variable = state | case) moves, in a `checked` network."""
    cells, logs, *_ = tables_of(network)
    cells = cells if logs is None else cells * np.exp(logs)
    lengths = cells_of(network.structure).lengths

    def gradient(allowed: np.ndarray) -> tuple[float, np.ndarray]:
        block = restricted(case, {variable: allowed[None]})
        [log_total], slopes = Passes(network, block, set(), memory).derivatives(cells)
        return log_total, np.minimum(slopes, 1 / _LEAST)

    chosen = np.arange(network.structure.sizes[variable]) == state
    log_totals, slopes = map(np.array, zip(gradient(chosen), gradient(~chosen), strict=True))
    if log_totals.max() == -np.inf:
        raise impossible_evidence(network, case)
    shares = np.exp(log_totals - log_totals.max())
    shares /= shares.sum()
    if log_totals.min() == -np.inf:  # Zero has no logarithm, but another entry could raise it.
        side = log_totals.argmin()
        slopes[side] = np.maximum(gradient(np.ones_like(chosen))[1] - slopes[1 - side], 0)
    # From here, the first axis has the target and its complement, in units of P(evidence).
    slopes *= np.where(log_totals > -np.inf, np.maximum(shares, _LEAST), 1)[:, None]
    counts, groups = cells * slopes, remember(_rows_by_choice, network.structure)
    by_row = _sums(counts, lengths)
    is_barren = (_sums(by_row.sum(0), groups) == 0).repeat(groups)
    elsewhere = np.where(is_barren, shares[:, None], _others(by_row, groups)).repeat(lengths, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        left = _others(cells, lengths)
        evenly = _others(slopes, lengths) / (lengths - 1).repeat(lengths)
        rest = np.where(left > 0, _others(counts, lengths) / left, evenly)
        low, high = (ends[0] / ends.sum(0) for ends in (elsewhere + rest, elsewhere + slopes))
    change = slopes - rest
    return Swings(shares[0], cells, shares[1] * change[0] - shares[0] * change[1], low, high)


def _rows_by_choice(structure: Structure) -> np.ndarray:
    """Return the sizes of the runs of rows of which an assignment uses exactly one.

    A run is a whole table or, in a gate, one cause's rows or the leak.
    """
    rows = np.bincount(cells_of(structure).owners).tolist()
    runs = (
        (*family.options.sizes, 1) if issubclass(family.kind, Gate) else (count,)
        for family, count in zip(structure.families, rows, strict=True)
    )
    return np.array([size for own in runs for size in own])


def _sums(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, np.cumsum(lengths) - lengths, -1)


def _others(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return, for each value, the sum of the others in its run.

    Subtracting a value that is most of its run would lose the digits of the rest.
    """
    totals = _sums(values, lengths).repeat(lengths, -1)
    is_most = values > 0.75 * totals
    small = _sums(np.where(is_most, 0, values), lengths).repeat(lengths, -1)
    return np.where(is_most, small, totals - values)
