"""A circuit in JAX: one loop over tiles and matrix products, whose tables are data.

So compile time does not grow with the circuit, and all products of one shape share their code.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorbn import costs
from tensorbn.arrays import Array
from tensorbn.backends.circuit.sums import Shape, Sums
from tensorbn.backends.circuit.tiles import Kind, Stack, Style, Tiles, tile
from tensorbn.backends.numbers import Numbers, take, times, where
from tensorbn.backends.pattern import ZERO
from tensorbn.backends.product import product
from tensorbn.backends.stage import Price
from tensorbn.program.program import Operation

_SPLIT_BYTES = 2**18
"""From twice this many bytes of operands, XLA splits a kernel among its threads."""


class TileLoop:
    """The compiled counterpart of `Levels`."""

    def __init__(self, sums: Sums, style: Style) -> None:
        self.tiling, self.style, self.lane_sums = tile(sums, style), style, sums.lane_sums
        tiling, self.results = self.tiling, self.tiling.tiles.results
        held = sum(table.nbytes for table in jax.tree.leaves(tiling.tiles))
        operands = (p.left.size * (not p.shape.constant) + p.right.size for p in sums.products)
        temporary = 4 * max(operands, default=0)
        lane, lane_bytes = costs.TILE_TERM_SECONDS * tiling.work, 8 * (tiling.slots + temporary)
        self.price = Price(0, 0, lane, 3 * held, lane_bytes, style.lanes)

    def prepare(self, numbers: Numbers, constants: Array) -> Any:
        """Return what `fill` needs of a flat array of all the constants."""
        tiling, at = self.tiling, partial(take, numbers, constants)
        stacks = tuple(
            stack._replace(left=at(stack.left)) if shape.constant else stack
            for shape, stack in zip(tiling.shapes, tiling.tiles.stacks, strict=True)
        )
        return tiling.tiles._replace(stacks=stacks), at(tiling.constants)

    def fill(self, numbers: Numbers, prepared: Any, inputs: Array) -> tuple[Any, Array, Array]:
        """Return where the results are, the buffer of (slots, lanes), and the lanes' sums."""
        tiles, constants = jax.tree.map(jnp.asarray, prepared)
        rest = self.tiling.slots - inputs.shape[0]
        buffer = numbers.each(lambda array: jnp.pad(array, ((0, rest), (0, 0))), inputs)
        lane_sums = numbers.each(lambda array: jnp.zeros(self.lane_sums, array.dtype), inputs)
        one_tile = partial(self._one_tile, numbers, tiles, constants)

        stacks = list(enumerate(zip(self.tiling.shapes, tiles.stacks, strict=True), 1))
        writing = [(k, shape, stack) for k, (shape, stack) in stacks if not shape.sums_lanes]

        def phase(begin: Array, end: Array, buffer: Array) -> Array:
            if self.tiling.kinds:
                buffer = lax.fori_loop(begin[0], end[0], one_tile, buffer)
            for k, shape, stack in writing:
                buffer = lax.fori_loop(begin[k], end[k], _writer(numbers, shape, stack), buffer)
            return buffer

        def numbered(position: Array, buffer: Array) -> Array:
            return phase(tiles.phases[position], tiles.phases[position + 1], buffer)

        if writing:
            buffer = lax.fori_loop(0, len(tiles.phases) - 1, numbered, buffer)
        else:  # With fixed bounds, a GPU need not report back to its host.
            buffer = phase(self.tiling.tiles.phases[0], self.tiling.tiles.phases[-1], buffer)
        for _, (shape, stack) in stacks:
            if shape.sums_lanes:
                write = _writer(numbers, shape, stack, buffer)
                lane_sums = lax.fori_loop(0, len(stack.target), write, lane_sums)
        return tiles.results, buffer, lane_sums

    def _one_tile(
        self, numbers: Numbers, tiles: Tiles, constants: Array, position: Array, buffer: Array
    ) -> Array:
        kinds, height, at = self.tiling.kinds, self.tiling.height, partial(take, numbers)
        kind, source, target = (table[position] for table in tiles[:3])

        def operands(width: int, source: Array) -> Array:
            flat = lax.dynamic_slice(tiles.operands, [source], [2 * width * height])
            return flat.reshape(width, 2, height)

        def sums(kind: Kind, source: Array, buffer: Array) -> Array:
            lefts = constants[:, None] if kind.constant else buffer
            terms = [
                times(numbers, at(lefts, left), at(buffer, right), kind.operation)
                for left, right in operands(kind.width, source)
            ]
            return numbers.add(terms, kind.operation)  # XLA's reductions are several times slower.

        def unsplit_sums(kind: Kind, source: Array, buffer: Array) -> Array:
            """Like `sums`, but stop XLA from dividing the tile among a CPU's threads.

            That costs more than the tile. XLA does not divide a kernel that ends in an in-place
            write, so the result goes into a scratch block. Its offset is always zero, but is
            computed at run time so that XLA cannot remove the write.
            """

            def in_place(block: Array) -> Array:
                blank = jnp.zeros_like(block, shape=(height + 1, block.shape[1]))
                return _write(blank, block, source // np.uint32(len(tiles.operands)))

            return numbers.each(in_place, sums(kind, source, buffer))

        def any_sums() -> Array:
            """Compute every kind and select, because a GPU waits on its host for a branch."""
            constant = jnp.array([own.constant for own in kinds])[kind]
            operation = jnp.array([own.operation for own in kinds], jnp.int8)[kind]
            pairs = []
            for left, right in operands(kinds[0].width, source):
                fixed = at(constants[:, None], jnp.where(constant, left, 0))
                varying = at(buffer, jnp.where(constant, ZERO, left))
                pairs.append((where(numbers, constant, fixed, varying), at(buffer, right)))
            result = None
            for own in sorted({own.operation for own in kinds}):
                terms = pairs if own <= Operation.MAX else pairs[:1]  # The others never sum.
                found = numbers.add([times(numbers, *pair, own) for pair in terms], own)
                chosen = operation == own.value
                result = found if result is None else where(numbers, chosen, found, result)
            return result

        if self.style.branchless:
            result = any_sums()
        else:
            splits = self.style.nested and numbers.mantissas(buffer).nbytes >= _SPLIT_BYTES
            branches = [partial(unsplit_sums if splits else sums, own) for own in kinds]
            result = lax.switch(kind, branches, source, buffer)[:height]
        return numbers.each(partial(_write, first=target), buffer, result)


def _writer(numbers: Numbers, shape: Shape, stack: Stack, buffer: Array = None) -> Callable:
    """Return a loop's body, which writes one product. Without a `buffer`, it reads its own."""

    def one_product(position: Array, written: Array) -> Array:
        at = partial(take, numbers, written if buffer is None else buffer)
        left, right, target = (column[position] for column in stack)
        left = left[..., None] if shape.constant else at(left)
        found = product(numbers, left, at(right), shape.operation, sums_lanes=shape.sums_lanes)
        block = found.reshape(shape.entries, *written.shape[1:])
        return numbers.each(partial(_write, first=target), written, block)

    return one_product


def _write(buffer: Array, block: Array, first: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(buffer, block, first, 0)
