"""A circuit: sums of products of single entries, and matrix products among them.

Entries are numbered: the inputs, then the sums, then the products' results. Each has a value in
every lane. An operand -1 - c stands for constant c, which all lanes share.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorbn import costs
from tensorbn.program.program import Operation

MOST_TERMS = 8
"""A longer sum is split into partial sums."""
CONSTANT_ONE, CONSTANT_ZERO = -1, -2


class Shape(NamedTuple):
    """A kind of matrix product: (batch, height, inner) by (batch, inner, width)."""

    batch: int
    height: int
    inner: int
    width: int
    constant: bool
    """Whether the left operand is."""
    sums_lanes: bool
    operation: Operation

    @property
    def entries(self) -> int:
        return self.batch * self.height * self.width

    def work(self, lanes: int) -> float:
        """Return its time for one lane, as a number of the circuit's terms."""
        left, right = self.batch * self.height * self.inner, self.batch * self.inner * self.width
        by_blas = (self.constant or self.sums_lanes) and self.operation is Operation.SUM
        terms = left * self.width * (costs.MATRIX_TERM if by_blas else costs.LANE_MATRIX_TERM)
        moved = right + left / (lanes if self.constant else 1)
        written = costs.SUM_TERMS * self.entries / (lanes / 4 if self.sums_lanes else 1)
        return terms + moved + written + costs.PRODUCT_TERMS / lanes


class Product(NamedTuple):
    level: int
    shape: Shape
    left: np.ndarray
    right: np.ndarray
    """The operands' entries, or the left one's constants."""
    first: int
    """Its first entry or, if it sums the lanes, the first of its places among all such sums."""


@dataclass(frozen=True, eq=False)
class Sums:
    """A sum or a product reads only from lower levels."""

    first: int
    """The number of inputs. The first two hold zero and one."""
    level: np.ndarray
    operation: np.ndarray
    count: np.ndarray
    """For each sum: its level and operation, in rising order, and how many terms are its own."""
    left: np.ndarray
    right: np.ndarray
    """For each term: two entries, or a constant and an entry. A sum has one kind of term."""
    results: Mapping[str, np.ndarray]
    """The entries that are read out, by port."""
    products: Sequence[Product] = ()
    """By level, and then by shape."""

    @property
    def size(self) -> int:
        """The number of entries."""
        products = sum(p.shape.entries for p in self.products if not p.shape.sums_lanes)
        return self.first + len(self.count) + products

    @property
    def lane_sums(self) -> int:
        """The number of entries in the products that sum the lanes."""
        return sum(p.shape.entries for p in self.products if p.shape.sums_lanes)

    @property
    def nbytes(self) -> int:
        operands = sum(product.left.size + product.right.size for product in self.products)
        return 8 * (len(self.left) + len(self.count)) + 4 * operands
