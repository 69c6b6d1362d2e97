"""Arithmetic on the bits of floats, for numbers near either end of their range."""

import math

import numpy as np
from jax import lax

from tensorbn.arrays import Array, is_traced, namespace


def power_of_two(exponent: Array) -> Array:
    """Return exactly 2^exponent for whole floats within the normal range, and 0 below it."""
    kind = np.finfo(exponent.dtype)
    bias, digits = kind.maxexp - 1.0, kind.nmant
    # Adding 2^digits leaves the biased exponent in the low bits, from where it is shifted up.
    biased = namespace(exponent).clip(exponent, -bias, bias) + (2.0**digits + bias)
    return (biased.view(f"int{kind.bits}") << digits).view(exponent.dtype)


def fixed(array: Array) -> Array:
    """Return the array with no derivative."""
    return lax.stop_gradient(array) if is_traced(array) else array


def split_normal(array: Array) -> tuple[Array, Array]:
    """Return `frexp` as two floats. In JAX it is only for normal numbers, and has far less code."""
    if isinstance(array, np.ndarray | np.generic):
        mantissa, exponent = np.frexp(array)
        return mantissa, exponent.astype(array.dtype)
    kind, xp = np.finfo(array.dtype), namespace(array)
    bits, field = array.view(f"int{kind.bits}"), (1 << kind.nexp) - 1
    biased = bits >> kind.nmant & field
    mantissa = (bits & ~(field << kind.nmant) | (field >> 1) - 1 << kind.nmant).view(array.dtype)
    ordinary = (biased > 0) & (biased < field)
    return xp.where(ordinary, mantissa, array), (biased - (field // 2 - 1)).astype(array.dtype)


def split(array: Array) -> tuple[Array, Array]:
    """Return `frexp` as two floats, also for subnormal numbers, which XLA's arithmetic flushes."""
    xp, kind = namespace(array), np.finfo(array.dtype)
    if xp is np:
        return split_normal(array)
    bits = array.view(f"int{kind.bits}")
    size = bits & np.iinfo(bits.dtype).max
    subnormal = size < 1 << kind.nmant
    whole = xp.where(bits < 0, -size, size).astype(array.dtype)
    mantissa, exponent = split_normal(xp.where(subnormal, whole, array))
    return mantissa, (exponent + xp.where(subnormal, kind.minexp - kind.nmant, 0)).astype(
        kind.dtype
    )


def quotient(array: Array, divisor: Array) -> tuple[Array, Array]:
    """Return values and logarithms such that array / divisor = value * exp(logarithm).

    The logarithm is zero unless the quotient is near underflow. Only the value has a derivative,
    and only by `array`. The divisor must not be zero, nor much smaller than the array.
    """
    xp = namespace(array, divisor)
    (top, high), (bottom, low) = split(fixed(array)), split(fixed(divisor))
    gap = xp.where(top == 0, 0, high - low)
    apart = xp.where(gap < 0.85 * np.finfo(array.dtype).minexp, gap, 0)
    value = top / bottom * power_of_two(gap - apart)
    if is_traced(array):
        half = xp.floor((low + apart) / 2)
        moving = (array - fixed(array)) * power_of_two(-half)
        value += moving * (power_of_two(half - low - apart) / bottom)
    return value, apart * math.log(2)


def sum_of_logs(left: Array, right: Array) -> Array:
    """Add logarithms. Two finite ones stay finite, since minus infinity means "impossible"."""
    xp = namespace(left, right)
    with np.errstate(over="ignore"):
        total = left + right
    overflowed = (total == -np.inf) & (left > -np.inf) & (right > -np.inf)
    return xp.where(overflowed, np.finfo(total.dtype).min, total)
