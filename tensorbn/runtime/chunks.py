"""A stage in JAX over more rows than one chunk holds."""

from collections.abc import Callable, Collection
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from tensorbn.arrays import Array
from tensorbn.backends.numbers import Numbers
from tensorbn.backends.stage import Ports
from tensorbn.program.program import CODES


def over_chunks(
    step: Callable[[Ports], Ports],
    rows: Ports,
    lanes: int,
    summed: Collection[str],
    numbers: Numbers,
    count: Array = None,
) -> Ports:
    """Apply a function to chunks of so many lanes, which must divide the rows.

    Args:
        summed: The ports that are added up over the chunks. The others are joined.
        count: If only so many chunks hold rows. The others' results are zero.
    """
    size = rows[CODES].shape[1]
    if isinstance(size, int) and size == lanes:
        return step(rows)
    step = jax.jit(step)  # So that it is traced only once.

    def chunk(position: Array) -> Ports:
        return jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, position * lanes, lanes, 1), rows)

    def one_chunk(position: Array, results: Ports) -> Ports:
        put = partial(lax.dynamic_update_slice_in_dim, start_index=position * lanes, axis=1)
        return {
            port: numbers.add([results[port], new])
            if port in summed
            else jax.tree.map(put, results[port], new)
            for port, new in step(chunk(position)).items()
        }

    results = {
        port: zeros_of(numbers, shapes)
        if port in summed
        else jax.tree.map(lambda a: jnp.zeros((a.shape[0], size), a.dtype), shapes)
        for port, shapes in jax.eval_shape(lambda: step(chunk(0))).items()
    }
    return lax.fori_loop(0, size // lanes if count is None else count, one_chunk, results)


def zeros_of(numbers: Numbers, like: Array) -> Array:
    """Return the number zero, in the shape and the precision of other numbers."""
    mantissas = numbers.mantissas(like)
    return numbers.of(jnp.zeros(mantissas.shape, mantissas.dtype))
