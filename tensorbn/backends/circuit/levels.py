"""A circuit on NumPy, a level at a time. For repeated small queries, which no compiler repays."""

from itertools import pairwise
from typing import Any

import numpy as np

from tensorbn import costs
from tensorbn.arrays import Array
from tensorbn.backends.circuit.sums import Product, Sums
from tensorbn.backends.numbers import Numbers, times
from tensorbn.backends.product import product
from tensorbn.backends.stage import Price
from tensorbn.program.program import Operation

_CACHE_BYTES = 2**22
_PIECE_SUMS = 2**13
"""A level is cut into pieces whose temporary arrays stay in the cache."""


def levels_price(levels: float, terms: float, sums: float, entries: float) -> Price:
    """Return the price of so many levels, terms and sums, in a buffer of so many entries."""
    lane = costs.LEVEL_TERM_SECONDS * terms + costs.LEVEL_SUM_SECONDS * (sums + 1)
    lane_bytes = 8 * (entries + 3 * min(terms, 8 * _PIECE_SUMS) + 1)
    lanes = max(1, int(_CACHE_BYTES / lane_bytes))
    return Price(0, costs.LEVEL_SECONDS * (levels + 4), lane, 32 * terms, lane_bytes, lanes)


class Levels:
    """The buffer has every entry, and after them the constants in reverse.

    So a negative operand finds its constant as NumPy's indices do.
    """

    def __init__(self, sums: Sums) -> None:
        self.first, self.size, self.lane_sums = sums.first, sums.size, sums.lane_sums
        self.results = sums.results
        self._used, which = np.unique(np.minimum(sums.left, 0), return_inverse=True)
        self._used = ~self._used[self._used < 0]
        left = np.where(sums.left < 0, which - len(self._used), sums.left)
        starts = np.r_[0, np.cumsum(sums.count)]
        cuts = np.flatnonzero(np.diff(sums.level) | np.diff(sums.operation)) + 1
        cuts = np.unique(np.r_[cuts, 0 : len(sums.count) : _PIECE_SUMS, len(sums.count)]).tolist()
        operands = np.array([left, sums.right], np.intp)
        self.pieces: list[tuple] = [
            (
                int(sums.level[a]),
                slice(self.first + a, self.first + b),
                *operands[:, starts[a] : starts[b]],
                None if starts[b] - starts[a] == b - a else starts[a:b] - starts[a],
                Operation(sums.operation[a]),
            )
            for a, b in pairwise(cuts)
        ]
        self.pieces = sorted([*self.pieces, *sums.products], key=lambda piece: piece[0])
        terms = len(left) + sum(p.shape.work(64) for p in sums.products) / 2
        self.price = levels_price(
            len(self.pieces) + len(sums.products),
            terms + len(self._used),
            len(sums.count) + self.first,
            self.size + len(self._used),
        )

    def prepare(self, numbers: Numbers, constants: Array) -> Any:
        """Return what `fill` needs of a flat array of all the constants."""
        products = [p for p in self.pieces if isinstance(p, Product) and p.shape.constant]
        return constants[self._used][:, None], {p.first: constants[~p.left] for p in products}

    def fill(self, numbers: Numbers, prepared: Any, inputs: Array) -> tuple[Any, Array, Array]:
        """Return where the results are, the buffer of (entries, lanes), and the lanes' sums."""
        (constants, matrices), lanes = prepared, inputs.shape[1]
        buffer: Array = numbers.each(
            lambda _: np.empty((self.size + len(self._used), lanes)), inputs
        )
        lane_sums: Array = numbers.each(lambda _: np.empty(self.lane_sums), inputs)
        buffer[: self.first], buffer[self.size :] = inputs, constants
        view = buffer[:, 0] if lanes == 1 else buffer  # NumPy is quicker with one axis.
        for piece in self.pieces:
            if type(piece) is Product:
                _, shape, left, right, first = piece
                left = matrices[first][..., None] if shape.constant else buffer[left]
                found = product(
                    numbers, left, buffer[right], shape.operation, sums_lanes=shape.sums_lanes
                )
                if shape.sums_lanes:
                    lane_sums[first : first + shape.entries] = found.reshape(-1)
                else:
                    buffer[first : first + shape.entries] = found.reshape(-1, lanes)
                continue
            _, sums, left, right, starts, operation = piece
            terms = times(numbers, view[left], view[right], operation)
            alone = starts is None
            view[sums] = (
                numbers.add([terms]) if alone else numbers.sum_runs(terms, starts, operation)
            )
        return self.results, buffer, lane_sums
