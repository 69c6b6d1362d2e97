"""A score summed over weighted rows, with its gradient by a model's cells."""

from collections.abc import Callable, Set
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

from tensorbn.arrays import Array
from tensorbn.evidence.block import Block, Cases
from tensorbn.evidence.traced import TracedCases
from tensorbn.model.labels import GAP
from tensorbn.model.model import Model
from tensorbn.model.structure import Structure
from tensorbn.plan.program import Scope
from tensorbn.query.question import Question
from tensorbn.query.signature import Signature, signature_of
from tensorbn.query.traced import Arrays, Normalized, arrays_of, evaluate, normalized, pure_for
from tensorbn.run.devices import (
    LOOP_OPTIONS,
    ROWS,
    by_rows,
    is_cpu,
    local_mesh,
    own_settings,
    threads_for,
)
from tensorbn.run.target import Choice, current_choice

Score: TypeAlias = Callable[[Array, Array], Array] | None
"""From the answers and the labels to a number for each row. None for the log-likelihood."""

_PIECE_ENTRIES = 2**24
_MOST_PIECE_ROWS = 2**14
_THREAD_WORK = 2**17
"""Cells times rows that repay the handing over to a thread."""


class Scored(NamedTuple):
    question: Question
    score: Score
    block: Block
    weights: np.ndarray
    labels: np.ndarray


class Summed:
    """The rows stay on the devices, in pieces of one shape, so that one compilation serves.

    Derivatives are those of polynomials in the cells, which are not normalized here. They are zero
    by the cells that are 0 or 1 in `model`, which must stay so. The `kept` variables are not
    barren, even if no row observes them.
    """

    def __init__(self, model: Model, scored: Scored, kept: Set[int], memory: int) -> None:
        question, score, block, weights, labels = scored
        structure, mesh = model.structure, local_mesh()
        with own_settings():
            start = normalized(model)
            unseen = sorted(kept - {*signature_of(structure, block).coded})
            gaps = dict.fromkeys(unseen, np.full(block.rows, GAP, np.int8))
            arrays = arrays_of(structure, TracedCases(block, gaps, {}, {}, Cases.of(block)))
        self._threads = threads_for(mesh)
        # What a row picks from the tables is held for a whole piece.
        per_row = len(start.known) if arrays.signature.always else 1
        most = min(memory // 64, _PIECE_ENTRIES) // per_row
        most = mesh.size * (min(max(most, 1), _MOST_PIECE_ROWS) if is_cpu(mesh) else max(most, 1))
        lots = min(self._threads, 1 + len(start.known) * block.rows // _THREAD_WORK)
        count = lots * -(-block.rows // (most * lots))
        size = mesh.size * -(-block.rows // (count * mesh.size))
        columns = arrays.rows, arrays.weights, arrays.log_scale[None], labels[None]

        def piece(first: int) -> tuple:
            at = np.arange(first, first + size)
            own = jax.tree.map(lambda array: np.asarray(array).take(at, 1, mode="clip"), columns)
            counted = np.where(at < block.rows, weights.take(at, mode="clip"), 0)
            return jax.device_put((*own, counted[None]), by_rows(mesh))

        task = structure, start.known, question, arrays.signature, arrays.logged, score
        self._batch = _batch_of(*task, memory // self._threads, mesh, current_choice())
        with own_settings():
            self._pieces = [piece(first) for first in range(0, block.rows, size)]
        self._pool = ThreadPoolExecutor(self._threads)  # Its threads end when it is dropped.
        self._compiled = False

    def __call__(self, cells: np.ndarray, active: int) -> np.ndarray:
        """For each of the first `active` rows of `cells`: the gradient, and then the sum."""

        def task(piece: tuple, active: int = active) -> np.ndarray:
            with own_settings():
                return np.asarray(self._batch(cells, np.int32(active), piece))[:, :active].sum(0)

        if len(self._pieces) == 1:
            return task(self._pieces[0])
        if not self._compiled:
            task(self._pieces[0], 0)  # In this thread, where the caller's choice of lowering holds.
            self._compiled = True
        # In a fixed order, so that a seed repeats a run to the last bit.
        return sum(self._pool.map(task, self._pieces), np.zeros(()))


@lru_cache(maxsize=8)
def _batch_of(
    structure: Structure,
    known: bytes,
    question: Question,
    signature: Signature,
    logged: Scope,
    score: Score,
    memory: int,
    mesh: Mesh,
    _: Choice,
) -> Callable[..., Array]:
    """Kept, so that another fit of the same shape compiles nothing."""

    def value_and_slope(cells: Array, piece: tuple) -> tuple[Array, Array]:
        rows, soft, [log_scale], [labels], [counted] = piece
        arrays = Arrays(signature, logged, rows, soft, log_scale)
        if score is None:
            pure = pure_for(structure, known, question, arrays, memory, nested=False)
            logs, slope = pure.with_slope(cells, rows, arrays.stacked, counted)
            return (counted * (logs + log_scale)).sum(), slope

        def total(cells: Array) -> Array:
            found, _ = evaluate(structure, Normalized(cells, known, 0.0), question, arrays, memory)
            return (counted * score(found, labels)).sum()

        return jax.value_and_grad(total)(cells)

    def batch(cells: Array, active: Array, piece: tuple) -> Array:
        def one(i: Array, found: Array) -> Array:
            value, slope = value_and_slope(cells[i], piece)
            return found.at[i].set(jnp.append(slope, value))

        return lax.fori_loop(0, active, one, jnp.zeros((len(cells), len(known) + 1)))[None]

    specs = PartitionSpec(), PartitionSpec(), by_rows(mesh).spec
    each = PartitionSpec(ROWS)
    sharded = jax.shard_map(batch, mesh=mesh, in_specs=specs, out_specs=each, check_vma=False)
    return jax.jit(sharded, compiler_options=LOOP_OPTIONS)
