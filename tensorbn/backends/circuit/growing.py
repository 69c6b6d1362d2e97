"""A circuit while its steps are added."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from tensorbn.backends.circuit.sums import CONSTANT_ONE, Product, Sums
from tensorbn.backends.pattern import ZERO
from tensorbn.program.program import Operation

_WORTH_SHARING = 32
"""In a step with fewer sums, looking for equal ones would take more time than it saves."""


class _Run(NamedTuple):
    """Consecutive sums of one step."""

    numbers: np.ndarray
    level: int
    operation: Operation
    counts: np.ndarray
    left: np.ndarray
    right: np.ndarray


class Growing:
    """Entries are numbered as they are added, and in their final order by `finish`."""

    def __init__(self, first: int, maximizes_negatives: bool, most_terms: int) -> None:
        self.first = self.size = first
        self.maximizes_negatives, self.most_terms = maximizes_negatives, most_terms
        self.parts: list[_Run | Product] = []
        self.lane_sums = 0

    def add_product(self, product: Product) -> np.ndarray:
        """Return the numbers of a product's entries, or their places among the lanes' sums."""
        size = product.shape.entries
        if product.shape.sums_lanes:
            first, self.lane_sums = self.lane_sums, self.lane_sums + size
        else:
            first, self.size = self.size, self.size + size
        self.parts.append(product._replace(first=first))
        return np.arange(first, first + size, dtype=np.int32)

    def add_step(
        self, left: np.ndarray, right: np.ndarray, size: int, level: int, operation: Operation
    ) -> tuple[np.ndarray, int]:
        """Return the numbers of a step's entries, and the level that they reach.

        The operands' numbers broadcast together. The axes that the step keeps come first.
        """
        terms = (left != ZERO) & (right != ZERO)
        if operation is Operation.MAX and self.maximizes_negatives:
            terms[...] = True
        left, right = (_fill(side, terms.shape)[terms] for side in (left, right))
        count = terms.reshape(size, -1).sum(1, dtype=np.int32)
        numbered, nonzero = np.zeros(size, np.int32), count > 0
        if len(left):
            numbered[nonzero], level = self._share(count[nonzero], left, right, level, operation)
        return numbered, level

    def _share(
        self,
        count: np.ndarray,
        left: np.ndarray,
        right: np.ndarray,
        level: int,
        operation: Operation,
    ) -> tuple[np.ndarray, int]:
        """Add only the first of several sums that have the same terms."""
        if len(count) < _WORTH_SHARING:
            return self._add(count, left, right, level, operation)
        starts = np.cumsum(count) - count
        terms = left.astype(np.int64) << 32 | right
        mixed = terms * 0x5851F42D4C957F2D
        mixed = (mixed ^ mixed >> 29) * 0x2545F4914F6CDD1D
        hashes = np.add.reduceat(mixed ^ mixed >> 32, starts)
        # A table of the first sum with each hash's low bits. It only proposes a twin, which counts
        # if it is the same, term by term.
        itself, mask = np.arange(len(count)), (8 << len(count).bit_length()) - 1
        first = np.empty(mask + 1, np.int32)
        first[hashes[::-1] & mask] = itself[::-1]
        twin = first[hashes & mask]
        twin = np.where((hashes[twin] == hashes) & (count[twin] == count), twin, itself)
        if (twin == itself).all():
            return self._add(count, left, right, level, operation)
        partner = np.arange(len(terms)) + np.repeat(starts[twin] - starts, count)
        twin = np.where(np.logical_and.reduceat(terms == terms[partner], starts), twin, itself)
        own = twin == itself
        kept = own.repeat(count)
        numbered, level = self._add(count[own], left[kept], right[kept], level, operation)
        return numbered[(np.cumsum(own) - 1)[twin]], level

    def _add(
        self,
        count: np.ndarray,
        left: np.ndarray,
        right: np.ndarray,
        level: int,
        operation: Operation,
    ) -> tuple[np.ndarray, int]:
        if operation is Operation.MAX and len(left) == len(count):
            operation = Operation.SUM  # The same for one term, and shares tiles with more sums.
        if count.max() > (most := 1 if operation is Operation.FAINT else self.most_terms):
            pieces = -(-count // most)
            lengths = np.full(pieces.sum(), most, np.int32)
            lengths[np.cumsum(pieces) - 1] = count - (pieces - 1) * most
            partial, level = self._add(lengths, left, right, level, operation)
            then = operation if operation is Operation.MAX else Operation.SUM
            return self._add(pieces, np.full_like(partial, CONSTANT_ONE), partial, level + 1, then)
        numbered = np.arange(self.size, self.size + len(count), dtype=np.int32)
        self.parts.append(_Run(numbered, level, operation, count, left, right))
        self.size += len(count)
        if left[0] < 0 and operation <= Operation.MAX:
            last = np.cumsum(count) - 1
            numbered = np.where((count == 1) & (left[last] == CONSTANT_ONE), right[last], numbered)
        return numbered, level

    def under(self, roots: Iterable[np.ndarray]) -> np.ndarray:
        """Return, for each entry, whether these or the lanes' sums depend on it."""
        needed = np.zeros(self.size, bool)
        for entries in roots:
            needed[entries] = True
        for part in reversed(self.parts):
            terms: slice | np.ndarray = slice(None)
            if isinstance(part, _Run):
                terms = terms if (own := needed[part.numbers]).all() else own.repeat(part.counts)
            elif not _is_needed(part, needed):
                continue
            needed[part.right[terms]] = True
            if part.left.flat[0] >= 0:
                needed[part.left[terms]] = True
        return needed

    def finish(self, results: Mapping[str, np.ndarray]) -> Sums:
        """Return the sums and products that some results depend on. This uses them up."""
        needed, runs, products = self.under(results.values()), [], []
        while self.parts:
            if isinstance(part := self.parts.pop(), Product):
                products += [part] * _is_needed(part, needed)
                continue
            numbered, level, operation, count, left, right = part
            if not (own := needed[numbered]).all():
                terms = own.repeat(count)
                numbered, count, left, right = numbered[own], count[own], left[terms], right[terms]
            if len(count):
                runs.append(_Run(numbered, level, operation, count, left, right))
        runs.sort(key=lambda run: (run.level, run.operation))
        # Sums over lanes go last, since XLA would copy the buffer around a loop that only reads it.
        last = 1 + max([0, *(run.level for run in runs), *(p.level for p in products)])
        products = [p._replace(level=last) if p.shape.sums_lanes else p for p in products]
        products.sort(key=lambda product: product[:2])

        def joined(pieces: list[np.ndarray]) -> np.ndarray:
            return np.concatenate([np.zeros(0, np.int32), *pieces], dtype=np.int32)

        def renumbered(operands: np.ndarray) -> np.ndarray:
            return np.where(operands < 0, operands, new[np.maximum(operands, 0)])

        own_entries = [p for p in products if not p.shape.sums_lanes]
        old = [run.numbers for run in runs]
        old += [np.arange(p.first, p.first + p.shape.entries) for p in own_entries]
        new, lengths = np.arange(self.size, dtype=np.int32), [len(run.counts) for run in runs]
        new[joined(old)] = np.arange(self.first, self.first + sum(map(len, old)))
        return Sums(
            self.first,
            np.repeat(np.array([run.level for run in runs], np.int32), lengths),
            np.repeat(np.array([run.operation for run in runs], np.int8), lengths),
            joined([run.counts for run in runs]),
            renumbered(joined([run.left for run in runs])),
            new[joined([run.right for run in runs])],
            {port: new[entries] for port, entries in results.items()},
            [
                Product(level, shape, renumbered(left), new[right], first)
                for level, shape, left, right, start in products
                for first in [start if shape.sums_lanes else int(new[start])]
            ],
        )


def _is_needed(product: Product, needed: np.ndarray) -> bool:
    own = needed[product.first : product.first + product.shape.entries]
    return product.shape.sums_lanes or bool(own.any())


def _fill(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """`broadcast_to`, without its overhead on small arrays."""
    filled = np.empty(shape, array.dtype)
    filled[...] = array
    return filled
