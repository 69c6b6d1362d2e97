"""Sets of rows as bits, and the sizes of their intersections: an AND and a population count.

Small jobs run on NumPy. Once those of one shape have taken about as long as compiling would, they
run on JAX's default device. The counts are whole numbers, so the results are the same.
"""

import os
from functools import cached_property, partial, reduce
from operator import and_

import jax
import numpy as np
from jax import lax

from tensorbn.arrays import Array

_WORD_ROWS = 64
_ROUND_ROWS = 512
"""Rows are padded to a multiple of this: a cache line, and the widest vector."""
MOST_ROWS = 2**16 - _ROUND_ROWS
"""The rows of a block. Its counts fit 16 bits, and a few hundred of its sets fit the cache."""

_COMPILE_WORDS = 6e7
"""NumPy counts this many words, at 0.7 ns each, in the time that XLA takes to compile a kernel."""
_NUMPY_WORDS = 2**15
"""The words of NumPy's temporary arrays, which should stay in the cache."""
_CROSS_SETS, _CROSS_STEP = 32, 4
"""The sets in one call of the kernel, and those that share each pass over the stored ones."""
_CHOSEN_STEP = 64
_COMMON_SETS, _COMMON_STEP = 4096, 128
_COMMON_WIDTH = 4
"""Intersections are padded to a multiple of this many sets, so that few kernels serve them all."""

_kernel = partial(
    jax.jit,
    # On a CPU, XLA would write out the words before it sums them, and split the work among threads.
    compiler_options={
        "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
        "xla_cpu_prefer_vector_width": 512,
    },
)

_words_counted: dict[tuple, int] = {}
"""By kernel and shape."""
_forks: list[None] = []
if hasattr(os, "register_at_fork"):  # JAX hangs in a forked process.
    os.register_at_fork(after_in_child=lambda: _forks.append(None))


def packed(members: np.ndarray, rows: int | None = None) -> np.ndarray:
    """Return booleans with the axes (sets, rows) as words, padded for at least `rows` rows."""
    lines = -(-(rows or members.shape[1]) // _ROUND_ROWS)
    words = np.zeros((len(members), lines * _ROUND_ROWS // _WORD_ROWS), np.uint64)
    bits = np.packbits(members, axis=1)
    words.view(np.uint8)[:, : bits.shape[1]] = bits
    return words


def sizes_of(words: np.ndarray) -> np.ndarray:
    """Return the number of rows in each set. The last axis is that of the words."""
    return np.bitwise_count(words).sum(-1, dtype=np.uint16)


class RowSets:
    """Sets of at most `MOST_ROWS` rows, from `packed`."""

    def __init__(self, words: np.ndarray) -> None:
        self.words = words

    def cross(self, others: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """Return the rows that each of the other sets shares with each of these: (others, sets).

        `chosen` are the positions of the only sets of these that are wanted.
        """
        wanted = len(self.words if chosen is None else chosen)
        width = 0 if chosen is None else -(-wanted // _CHOSEN_STEP) * _CHOSEN_STEP
        counts = np.empty((len(others), wanted), np.uint16)
        if not self._compiles(("cross", width), others.size * wanted):
            words = self.words if chosen is None else self.words[chosen]
            step = max(_NUMPY_WORDS // words.size, 1)
            for start in range(0, len(others), step):
                part = slice(start, start + step)
                counts[part] = sizes_of(others[part, None] & words)
            return counts
        chosen = None if chosen is None else np.resize(chosen, width).astype(np.int32)
        for start in range(0, len(others), _CROSS_SETS):
            part = slice(start, start + _CROSS_SETS)
            count = len(others[part])
            self._others[:count] = others[part]
            found = _cross(self._on_device, chosen, self._others.view(np.uint32), np.int32(count))
            counts[part] = np.asarray(found)[:count, :wanted]
        return counts

    def common(self, chosen: np.ndarray) -> np.ndarray:
        """Return the rows in each intersection. `chosen` has the axes (its sets, intersections)."""
        counts = np.empty(chosen.shape[1], np.uint16)
        width = -(-len(chosen) // _COMMON_WIDTH) * _COMMON_WIDTH
        if not self._compiles(("common", width), chosen.size * self.words.shape[1] // 2):
            step = max(_NUMPY_WORDS // self.words.shape[1], 1)
            for start in range(0, len(counts), step):
                part = slice(start, start + step)
                counts[part] = sizes_of(reduce(and_, (self.words[own] for own in chosen[:, part])))
            return counts
        chosen = chosen[np.arange(width) % len(chosen)]
        for start in range(0, len(counts), _COMMON_SETS):
            part = slice(start, start + _COMMON_SETS)
            count = len(counts[part])
            padded = np.zeros((width, _COMMON_SETS), np.int32)
            padded[:, :count] = chosen[:, part]
            counts[part] = np.asarray(_common(self._on_device, padded, np.int32(count)))[:count]
        return counts

    @cached_property
    def _others(self) -> np.ndarray:
        """Room for one call's sets. It begins on a cache line, so that a CPU reads it in place."""
        size = _CROSS_SETS * self.words.shape[1]
        room = np.zeros(size + 8, np.uint64)
        start = -room.ctypes.data % 64 // room.itemsize
        return room[start : start + size].reshape(_CROSS_SETS, -1)

    @cached_property
    def _on_device(self) -> Array:
        return jax.device_put(self.words.view(np.uint32))  # 64 bits would need JAX's x64 mode.

    def _compiles(self, kernel: tuple[str, int], words: int) -> bool:
        key = kernel, self.words.shape
        total = _words_counted[key] = _words_counted.get(key, 0) + words
        return total > _COMPILE_WORDS and not _forks


@_kernel
def _cross(sets: Array, chosen: Array | None, others: Array, count: Array) -> Array:
    if chosen is not None:
        sets = sets.at[chosen].get(mode="promise_in_bounds")

    def step(index: Array, counts: Array) -> Array:
        some = lax.dynamic_slice_in_dim(others, index * _CROSS_STEP, _CROSS_STEP)
        shared = [lax.population_count(sets & some[i : i + 1]) for i in range(_CROSS_STEP)]
        zeros = [np.uint32(0)] * _CROSS_STEP
        sums = lax.reduce(shared, zeros, lambda a, b: list(map(lax.add, a, b)), [1])
        return lax.dynamic_update_slice_in_dim(
            counts, jax.numpy.stack(sums), index * _CROSS_STEP, 0
        )

    counts = jax.numpy.zeros((len(others), len(sets)), np.uint32)
    return lax.fori_loop(0, -(-count // _CROSS_STEP), step, counts)


@_kernel
def _common(sets: Array, chosen: Array, count: Array) -> Array:
    def step(index: Array, counts: Array) -> Array:
        some = lax.dynamic_slice_in_dim(chosen, index * _COMMON_STEP, _COMMON_STEP, 1)
        shared = reduce(and_, (sets.at[own].get(mode="promise_in_bounds") for own in some))
        sums = lax.population_count(shared).sum(1, dtype=np.uint32)
        return lax.dynamic_update_slice_in_dim(counts, sums, index * _COMMON_STEP, 0)

    counts = jax.numpy.zeros(chosen.shape[1], np.uint32)
    return lax.fori_loop(0, -(-count // _COMMON_STEP), step, counts)
