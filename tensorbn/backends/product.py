"""One step as a stack of matrix products, for NumPy or JAX and either kind of number."""

import numpy as np
from jax import lax

from tensorbn.arrays import Array, is_traced
from tensorbn.backends.numbers import MAX, Numbers, times, to_lanes
from tensorbn.program.cost import is_matrix_product
from tensorbn.program.program import Operation

_MOST_UNROLLED = 8
"""Up to so many terms in a sum, XLA runs them faster written out than as matrix products."""
_LEAST_GPU_MATRIX = 256
"""A GPU multiplies by a smaller matrix faster in a kernel that fuses with its neighbours."""


def before_sum(*operands: Array) -> tuple[Array, ...]:
    """Return the operands of a broadcast product that is to be summed, computed apart on a CPU.

    JAX 0.10 gives wrong sums on a CPU where it fuses a reshape, a broadcast and a reduction.
    """
    if not is_traced(operands):
        return operands
    return lax.platform_dependent(operands, cpu=lax.optimization_barrier, default=lambda same: same)


def product(
    numbers: Numbers,
    left: Array,
    right: Array,
    operation: Operation,
    *,
    sums_lanes: bool = False,
    fuses: bool = False,
) -> Array:
    """Return result[b, m, n] = the sum over k of left[b, m, k] * right[b, k, n].

    Every array has the lanes as a fourth axis. `left` may have one lane, which serves them all.

    Args:
        sums_lanes: Whether the result is summed over the lanes too.
        fuses: Whether small products should be left as elementwise code, for a GPU.
    """
    batch, height, inner, own_lanes = left.shape
    _, _, width, lanes = right.shape
    if sums_lanes:
        if own_lanes < lanes or (fuses and height * width < _LEAST_GPU_MATRIX):
            left, right = before_sum(left, right)
            each = product(numbers, left, right, operation, fuses=fuses)
            return numbers.sum(each, 3)[..., None]
        columns = right.transpose(0, 1, 3, 2).reshape(batch, inner * lanes, width)
        return numbers.matmul(left.reshape(batch, height, inner * lanes), columns)[..., None]
    if inner == 1:
        return numbers.add([times(numbers, left, right, operation)])
    traced = not isinstance(numbers.mantissas(right), np.ndarray)
    if own_lanes == 1:
        by_matrix = not fuses or height * inner >= _LEAST_GPU_MATRIX
    else:
        moved = height * inner + inner * width + height * width
        by_matrix = not traced or is_matrix_product(height * inner * width, moved)
    if traced and not (by_matrix and operation < MAX):
        if fuses and operation < MAX:
            left, right = before_sum(left[:, :, :, None], right[:, None])
            return numbers.sum(left * right, 2)
        if inner <= _MOST_UNROLLED:
            terms = [left[:, :, k, None] * right[:, None, k] for k in range(inner)]
            return numbers.add(terms, operation)
    if own_lanes == 1:
        columns = right.reshape(batch, inner, width * lanes)
        return numbers.matmul(left[..., 0], columns, operation).reshape(batch, height, width, lanes)
    left = left.transpose(3, 0, 1, 2).reshape(-1, height, inner)
    right = to_lanes(numbers, right, own_lanes).transpose(3, 0, 1, 2).reshape(-1, inner, width)
    stack = numbers.matmul(left, right, operation)
    return stack.reshape(own_lanes, batch, height, width).transpose(1, 2, 3, 0)
