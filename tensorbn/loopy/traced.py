"""Belief propagation as JAX operations, on the caller's device and in the caller's precision.

A traced caller gets no second try, so the numbers are `Smooth` throughout.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorbn.arrays import Array
from tensorbn.backends.backend import Xla
from tensorbn.backends.circuit.loop import TileLoop
from tensorbn.backends.numbers import take
from tensorbn.backends.pattern import ZERO
from tensorbn.loopy.circuit import Iteration
from tensorbn.loopy.iteration import Messages, Outcome, Stopping, Weights, settle
from tensorbn.loopy.numbers import Guarded, Smooth
from tensorbn.program.program import Operation

TERMS = 2
"""The most terms in a sum of a traced iteration, whose tiles are all padded to that."""
_LANES = 64


class TracedPropagation:
    """Rows stop when they have settled, but derivatives are those of all `max_iter` iterations.

    Values can settle long before their tangents do, as when there is no evidence yet.
    """

    def __init__(self, iteration: Iteration, batch: bool) -> None:
        style = Xla(False, _LANES if batch else 1).style(iteration.sums)
        self.uniform, self.loop = iteration.uniform, TileLoop(iteration.sums, style)
        self.tiling, self.nbytes = self.loop.tiling, iteration.nbytes
        tiles, kinds, height = self.tiling.tiles, self.tiling.kinds, self.tiling.height
        width, constant, operation = np.array(kinds, int)[tiles.kind].T
        place = np.arange(2 * TERMS * height)
        used = place < 2 * height * width[:, None]
        operands = np.where(
            used, tiles.operands.take(tiles.source[:, None] + place, mode="clip"), 0
        )
        left, self.right = operands.reshape(-1, TERMS, 2, height).transpose(2, 0, 1, 3)
        self.constant, self.inverts = constant.astype(bool), operation == Operation.RECIPROCAL
        self.constants = self.tiling.constants[
            np.where(self.constant[:, None, None], left, 0)
        ].astype(np.int32)
        self.left = np.where(self.constant[:, None, None], ZERO, left)
        self.run = jax.jit(self._run, static_argnums=0)

    def _run(self, stopping: Stopping, cells: Array, weights: Weights) -> Outcome:
        constants, rows = jnp.insert(cells, 0, 1), weights.linear.shape[1]
        lanes = max(1, min(rows, _LANES))
        chunks = -(-rows // lanes)

        def cut(array: Array) -> Array:
            padded = array[:, np.minimum(np.arange(chunks * lanes, dtype=np.int32), rows - 1)]
            return padded.reshape(len(array), chunks, lanes).swapaxes(0, 1)

        def joined(array: Array) -> Array:
            array = jnp.moveaxis(array, 0, -2)
            return array.reshape(*array.shape[:-2], chunks * lanes)[..., :rows]

        def chunk(weights: Weights) -> Outcome:
            outcome = self._settle(stopping, *lax.stop_gradient((constants, weights)))
            answers = partial(self._unrolled, stopping)
            return outcome._replace(
                answers=_moving_as(answers, outcome.answers, constants, weights)
            )

        return jax.tree.map(joined, lax.map(jax.checkpoint(chunk), jax.tree.map(cut, weights)))

    def _settle(self, stopping: Stopping, constants: Array, weights: Weights) -> Outcome:
        smooth = self._iteration(stopping, constants, weights)
        guarded = Messages(Guarded, jnp.asarray(self.uniform, constants.dtype), weights, stopping)
        found = settle(
            guarded, self.loop, self.loop.prepare(Guarded, Guarded.of(constants)), patient=True
        )
        prepared = self.loop.prepare(Smooth, Smooth.of(constants))
        again = partial(settle, smooth, self.loop, prepared, patient=True)
        return lax.cond(jnp.isnan(found.residual).any(), again, lambda: found)

    def _iteration(self, stopping: Stopping, constants: Array, weights: Weights) -> Messages:
        return Messages(Smooth, jnp.asarray(self.uniform, constants.dtype), weights, stopping)

    def _unrolled(self, stopping: Stopping, constants: Array, weights: Weights) -> Array:
        """The answers after `max_iter` iterations, in a form whose reverse pass is linear in time.

        It would copy the buffer for every tile if the tiles chose their code by branching.
        """
        iteration, tiles = self._iteration(stopping, constants, weights), self.tiling.tiles
        operands = np.stack([self.left, self.right], 1).astype(np.int32)
        own = Smooth.of(constants)[self.constants]
        tables = operands, own, self.constant, self.inverts, tiles.target.astype(np.int32)

        def write(buffer: Array, block: Array, first: Array) -> Array:
            return Smooth.each(
                lambda a, b: lax.dynamic_update_slice_in_dim(a, b, first, 0), buffer, block
            )

        def one_tile(buffer: Array, table: tuple[Array, ...]) -> tuple[Array, None]:
            operands, own, constant, inverts, target = table
            both = take(Smooth, buffer, operands)
            terms = Smooth.each(partial(jnp.where, constant), own[..., None], both[0]) * both[1]
            sums = Smooth.add([terms[term] for term in range(TERMS)])
            result = Smooth.each(partial(jnp.where, inverts), Smooth.reciprocal(sums), sums)
            return write(buffer, result, target), None

        def fill(carried: Array) -> Array:
            buffer = write(iteration.blank(self.tiling.slots), iteration.inputs(carried), 0)
            return lax.scan(one_tile, buffer, tables)[0]

        @jax.checkpoint
        def step(old: Array, _: None) -> tuple[Array, None]:
            return iteration.damped(old, take(Smooth, fill(old), tiles.results["carried"])), None

        carried = iteration.uniform
        if stopping.max_iter > 1:
            carried, _ = lax.scan(step, carried, length=stopping.max_iter - 1)
        return Smooth.plain(take(Smooth, fill(carried), tiles.results["answers"]))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _moving_as(function: Array, value: Array, *arguments: Array) -> Array:
    """`value`, with the derivatives of `function(*arguments)`, which only they evaluate."""
    return value


@_moving_as.defjvp
def _moving_as_jvp(function: Array, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    return _moving_as(function, *primals), jax.jvp(function, primals[1:], tangents[1:])[1]
