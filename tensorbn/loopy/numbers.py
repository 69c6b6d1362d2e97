"""The two kinds of number, adapted to messages, which are normalized again and again.

A message's total is one whatever its entries have lost, so it cannot tell of underflow.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import jax.numpy as jnp
from jax import lax

from tensorbn.arrays import Array, namespace
from tensorbn.backends.numbers import Linear, Scaled
from tensorbn.program.program import Operation

_SMALLEST = {8: 1e-150, 4: 1e-17}
"""By a float's bytes. The product of two such numbers does not underflow."""
_LARGEST_EXPONENT = 1e30
"""Loops can square an entry in every iteration, so even its exponent has to be kept finite."""


class Guarded(Linear):
    """Plain floats, in which a number that is near underflow turns into NaN, and spreads."""

    @staticmethod
    def of(array: Array) -> Array:
        return namespace(array).where(
            (array > 0) & (array < _SMALLEST[array.itemsize]), jnp.nan, array
        )

    @staticmethod
    def exp(logarithms: Array) -> Array:
        xp = namespace(logarithms)
        small = (logarithms > -jnp.inf) & (logarithms < math.log(_SMALLEST[logarithms.itemsize]))
        return xp.where(small, jnp.nan, xp.exp(logarithms))

    @staticmethod
    def add(terms: Sequence[Array], operation: Operation = Operation.SUM) -> Array:
        return Guarded.of(Linear.add(terms))

    @staticmethod
    def sum_runs(terms: Array, starts: Array, operation: Operation = Operation.SUM) -> Array:
        return Guarded.of(Linear.sum_runs(terms, starts))

    @staticmethod
    def mantissas(numbers: Array) -> Array:
        return numbers


class Smooth(Scaled):
    """`Scaled` numbers that JAX can differentiate, at zero too.

    For that a zero keeps the exponent that its factors give it, which is the scale of its tangent.
    """

    @staticmethod
    def of(array: Array, exponent: Array = 0.0) -> Scaled:
        most = jnp.finfo(array.dtype).maxexp - 2
        shift = jnp.frexp(lax.stop_gradient(array))[1].clip(-most, most).astype(array.dtype)
        exponent = jnp.clip(exponent + shift, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        return Scaled(Scaled(array, -shift).over(0.0), exponent)

    @staticmethod
    def exp(logarithms: Array) -> Scaled:
        """A mask such as -1e30 is drawn in, in order, or its exponent would absorb others."""
        limit = 2.0 ** (jnp.finfo(logarithms.dtype).nmant - 8)
        return Scaled.exp(
            jnp.where(
                logarithms < -limit,
                -limit * (1 + jnp.log(jnp.maximum(logarithms / -limit, 1)) / 8),
                logarithms,
            )
        )

    @staticmethod
    def add(terms: Sequence[Scaled], operation: Operation = Operation.SUM) -> Scaled:
        if len(terms) == 1:
            return Smooth.of(terms[0].mantissa, terms[0].exponent)
        sizes = [jnp.where(term.mantissa == 0, -jnp.inf, term.exponent) for term in terms]
        top, of_zeros = (Linear.add(x, Operation.MAX) for x in (sizes, [t.exponent for t in terms]))
        top = jnp.where(top > -jnp.inf, top, of_zeros)
        # Only a zero can be above the top. Its tangent must not overflow.
        most = top + jnp.finfo(top.dtype).maxexp // 2
        parts = [
            Scaled(term.mantissa, jnp.minimum(term.exponent, most)).over(top) for term in terms
        ]
        return Smooth.of(Linear.add(parts), top)

    @staticmethod
    def reciprocal(numbers: Scaled) -> Scaled:
        zero = numbers.mantissa == 0
        return Scaled(
            jnp.where(zero, 0, 1 / jnp.where(zero, 1, numbers.mantissa)), -numbers.exponent
        )

    @staticmethod
    def plain(numbers: Scaled) -> Array:
        most = jnp.finfo(numbers.exponent.dtype).maxexp // 2
        return Scaled(numbers.mantissa, jnp.minimum(numbers.exponent, most)).over(0.0)

    @staticmethod
    def mantissas(numbers: Scaled) -> Array:
        return numbers.mantissa


Numbers: TypeAlias = type[Guarded] | type[Smooth]
