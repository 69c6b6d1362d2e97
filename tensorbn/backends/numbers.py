"""Two kinds of number, each written once for NumPy and JAX.

`Linear` is plain floats. `Scaled` keeps the exponent apart, so nothing underflows. It is used
instead of logarithms, whose rounding grows with their size: a few thousand findings would cost
more digits than the results can spare.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import numpy as np
from jax import lax

from tensorbn.arrays import Array, namespace, segment_max, segment_sum
from tensorbn.floats import power_of_two, split_normal
from tensorbn.program.guards import FAINT_BITS
from tensorbn.program.program import Operation

SUM, MAX, EQUAL, RECIPROCAL, ADD, FAINT = Operation

LOWEST_LOG = -1e290
"""`Scaled.exp` takes lower logarithms as this, so that sums of their exponents stay finite."""

_PIECE = 2**15
"""The fewest products that NumPy forms at a time where BLAS cannot help."""
_LN2 = math.log(2)


def smallest_total(array: Array) -> float:
    """Return the least total that underflow cannot have changed, in an array's precision.

    With factors of at most one, each operation loses at most the smallest normal number.
    """
    return 1e-250 if array.dtype == np.float64 else 1e-25


def _no_exponent(array: Array) -> float:
    """The exponent of zero. Finite, so that differences of it are not NaN."""
    return -1e300 if array.dtype == np.float64 else -2e37


class Linear:
    """Plain arrays. Every sum here is that of the operation's semiring."""

    @staticmethod
    def of(array: Array) -> Array:
        return array

    @staticmethod
    def exp(logarithms: Array) -> Array:
        return namespace(logarithms).exp(logarithms)

    @staticmethod
    def each(function: Callable[..., Array], *numbers: Array) -> Array:
        """Apply a function that only moves entries about."""
        return function(*numbers)

    @staticmethod
    def equal(left: Array, right: Array) -> Array:
        return (left == right).astype(right.dtype)

    @staticmethod
    def add(terms: Sequence[Array], operation: Operation = SUM) -> Array:
        plus = namespace(*terms).maximum if operation is MAX else operator.add
        return functools.reduce(plus, terms)

    @staticmethod
    def sum(terms: Array, axis: int, operation: Operation = SUM) -> Array:
        return terms.max(axis) if operation is MAX else terms.sum(axis)

    @staticmethod
    def sum_runs(terms: Array, starts: np.ndarray, operation: Operation = SUM) -> Array:
        """Sum consecutive runs along the first axis, on NumPy."""
        return (np.maximum if operation is MAX else np.add).reduceat(terms, starts)

    @staticmethod
    def scatter(terms: Array, places: Array, size: int) -> Array:
        """Add each of a flat array's terms into its place in a new one."""
        return segment_sum(terms, places, size)

    @staticmethod
    def matmul(left: Array, right: Array, operation: Operation = SUM) -> Array:
        """Multiply two stacks of matrices."""
        if operation is MAX:
            return _matmul_in_pieces(Linear, left, right, MAX)
        if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
            return left @ right
        return jax.numpy.matmul(left, right, precision=lax.Precision.HIGHEST)

    @staticmethod
    def ratio(top: Array, bottom: Array) -> Array:
        """Return a plain array, with zero for zero over zero."""
        return top / namespace(bottom).maximum(bottom, np.finfo(bottom.dtype).tiny)

    @staticmethod
    def log(total: Array) -> Array:
        xp = namespace(total)
        return xp.where(total > 0, xp.log(xp.where(total > 0, total, 1)), -xp.inf)

    @staticmethod
    def reciprocal(numbers: Array) -> Array:
        """Zero for a number too small to trust, whose row is run again."""
        xp, least = namespace(numbers), smallest_total(numbers)
        return xp.where(numbers > least, 1 / xp.maximum(numbers, least), 0)

    @staticmethod
    def plain(numbers: Array) -> Array:
        return numbers

    @staticmethod
    def mantissas(numbers: Array) -> Array:
        """Return a plain array with the same signs and zeros."""
        return numbers

    @staticmethod
    def fingerprint(numbers: Array) -> np.ndarray:
        """Return a NumPy array that is equal where the numbers are."""
        return numbers


@jax.tree_util.register_dataclass
@dataclass(slots=True)
class Scaled:
    """mantissa * 2^exponent, entry by entry. It has the methods of `Linear`, and of an array."""

    mantissa: Array
    exponent: Array

    @staticmethod
    def of(array: Array, exponent: Array = 0.0) -> "Scaled":
        xp = namespace(array)
        mantissa, shift = split_normal(array)
        return Scaled(mantissa, xp.where(array == 0, _no_exponent(array), exponent + shift))

    @staticmethod
    def exp(logarithms: Array) -> "Scaled":
        """The remainder is exact, so two logarithms near -1e9 keep their difference."""
        xp = namespace(logarithms)
        finite = xp.maximum(logarithms, max(LOWEST_LOG, _no_exponent(logarithms) / 2**20))
        rest = xp.fmod(finite, _LN2)
        whole = xp.round((finite - rest) / _LN2)
        return Scaled.of(xp.where(logarithms == -xp.inf, 0, xp.exp(rest)), whole)

    @staticmethod
    def each(function: Callable[..., Array], *numbers: "Scaled") -> "Scaled":
        mantissas, exponents = zip(*((x.mantissa, x.exponent) for x in numbers), strict=True)
        return Scaled(function(*mantissas), function(*exponents))

    @staticmethod
    def equal(left: "Scaled", right: "Scaled") -> "Scaled":
        same = Linear.equal(left.mantissa, right.mantissa)
        return Scaled.of(same * Linear.equal(left.exponent, right.exponent))

    @staticmethod
    def add(terms: Sequence["Scaled"], operation: Operation = SUM) -> "Scaled":
        if len(terms) == 1:
            return Scaled.of(terms[0].mantissa, terms[0].exponent)
        top = Linear.add([x.exponent for x in terms], MAX)
        return Scaled.of(Linear.add([x.over(top) for x in terms], operation), top)

    @staticmethod
    def sum(terms: "Scaled", axis: int, operation: Operation = SUM) -> "Scaled":
        top = terms.exponent.max(axis, keepdims=True)
        return Scaled.of(Linear.sum(terms.over(top), axis, operation), top.squeeze(axis))

    @staticmethod
    def sum_runs(terms: "Scaled", starts: np.ndarray, operation: Operation = SUM) -> "Scaled":
        top = np.maximum.reduceat(terms.exponent, starts)
        spread = top.repeat(np.diff(starts, append=len(terms.exponent)), axis=0)
        return Scaled.of(Linear.sum_runs(terms.over(spread), starts, operation), top)

    @staticmethod
    def scatter(terms: "Scaled", places: Array, size: int) -> "Scaled":
        top = segment_max(terms.exponent, places, size)
        return Scaled.of(segment_sum(terms.over(top[places]), places, size), top)

    @staticmethod
    def matmul(left: "Scaled", right: "Scaled", operation: Operation = SUM) -> "Scaled":
        """With an exponent for each row and each column, BLAS serves unless a term could vanish."""
        exactly = functools.partial(_matmul_in_pieces, Scaled, left, right, operation)
        if operation is MAX:
            return exactly()
        pairs = [(x, x.exponent.max(axis, keepdims=True)) for x, axis in [(left, 2), (right, 1)]]
        spread = [((x.exponent < top + FAINT_BITS) & (x.mantissa != 0)).any() for x, top in pairs]

        def by_blas() -> Scaled:
            product = Linear.matmul(*(x.over(top) for x, top in pairs))
            return Scaled.of(product, pairs[0][1] + pairs[1][1])

        if namespace(*spread) is np:
            return exactly() if any(spread) else by_blas()
        return lax.cond(spread[0] | spread[1], exactly, by_blas)

    @staticmethod
    def ratio(top: "Scaled", bottom: "Scaled") -> Array:
        return Linear.ratio(top.over(bottom.exponent), bottom.mantissa)

    @staticmethod
    def log(total: "Scaled") -> Array:
        return Linear.log(total.mantissa) + total.exponent * _LN2

    @staticmethod
    def reciprocal(numbers: "Scaled") -> "Scaled":
        return Scaled.of(Linear.reciprocal(numbers.mantissa), -numbers.exponent)

    @staticmethod
    def plain(numbers: "Scaled") -> Array:
        return numbers.over(0.0)

    @staticmethod
    def mantissas(numbers: "Scaled") -> Array:
        return numbers.mantissa

    @staticmethod
    def fingerprint(numbers: "Scaled") -> np.ndarray:
        return numbers.mantissa + 1j * numbers.exponent

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mantissa.shape

    def reshape(self, *shape: Any) -> "Scaled":
        return Scaled(self.mantissa.reshape(*shape), self.exponent.reshape(*shape))

    def transpose(self, *axes: Any) -> "Scaled":
        return Scaled(self.mantissa.transpose(*axes), self.exponent.transpose(*axes))

    def over(self, exponent: Array) -> Array:
        """Return these numbers divided by 2^exponent, as a plain array."""
        return self.mantissa * power_of_two(self.exponent - exponent)

    def __mul__(self, other: "Scaled") -> "Scaled":
        """Not normalized: a sum must follow before the next product."""
        return Scaled(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __getitem__(self, index: Any) -> "Scaled":
        return Scaled(self.mantissa[index], self.exponent[index])

    def __setitem__(self, index: Any, other: "Scaled") -> None:
        self.mantissa[index], self.exponent[index] = other.mantissa, other.exponent


Numbers: TypeAlias = type[Linear] | type[Scaled]


def times(numbers: Numbers, left: Array, right: Array, operation: Operation) -> Array:
    """Return the terms of a step, before they are summed."""
    if operation <= MAX:
        return left * right
    if operation is RECIPROCAL:
        return numbers.reciprocal(right)
    if operation is FAINT:  # Only plain floats are watched.
        return ((right != 0) & (abs(right) < 2.0**FAINT_BITS)).astype(right.dtype)
    return numbers.equal(left, right) if operation is EQUAL else numbers.add([left, right])


def _matmul_in_pieces(numbers: Numbers, left: Array, right: Array, operation: Operation) -> Array:
    batch, height, inner = left.shape
    if namespace(numbers.mantissas(left), numbers.mantissas(right)) is np:
        width = max(1, _PIECE // (batch * height * right.shape[2]))
        cuts = (slice(k, k + width) for k in range(0, inner, width))
        pieces = (numbers.sum(left[:, :, k, None] * right[:, None, k], 2, operation) for k in cuts)
        return functools.reduce(lambda a, b: numbers.add([a, b], operation), pieces)
    left, right = (numbers.each(jax.numpy.asarray, side) for side in (left, right))

    def term(k: Array) -> Array:
        return left[:, :, k, None] * right[:, None, k]

    first = numbers.add([term(0)])
    return lax.fori_loop(1, inner, lambda k, total: numbers.add([total, term(k)], operation), first)


def concatenate(numbers: Numbers, pieces: Sequence[Array]) -> Array:
    """Join along the first axis."""
    if len(pieces) == 1:
        return pieces[0]
    return numbers.each(lambda *arrays: namespace(*arrays).concatenate(arrays), *pieces)


def take(numbers: Numbers, values: Array, places: Array) -> Array:
    """Index the first axis by places that are known to be in range."""
    if isinstance(numbers.mantissas(values), np.ndarray) and isinstance(places, np.ndarray):
        return values[places]
    return numbers.each(lambda a: jax.numpy.asarray(a).at[places].get(**_IN_RANGE), values)


_IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def where(numbers: Numbers, condition: Array, chosen: Array, other: Array) -> Array:
    """Choose between two arrays of numbers, entry by entry."""
    return numbers.each(
        lambda a, b: namespace(condition, a, b).where(condition, a, b), chosen, other
    )


def to_lanes(numbers: Numbers, value: Array, lanes: int) -> Array:
    """Repeat a value along its last axis, if it has only one lane."""
    if value.shape[-1] == lanes:
        return value
    return numbers.each(lambda a: namespace(a).broadcast_to(a, (*a.shape[:-1], lanes)), value)
