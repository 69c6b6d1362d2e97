"""A segment step by step, each as one contraction of whole arrays, on NumPy or in JAX."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from tensorbn import costs
from tensorbn.arrays import Array
from tensorbn.backends.numbers import (
    FAINT,
    MAX,
    RECIPROCAL,
    SUM,
    Linear,
    Numbers,
    concatenate,
    times,
    to_lanes,
)
from tensorbn.backends.product import before_sum, product
from tensorbn.backends.stage import Ports, Price, indicator
from tensorbn.program.cost import Cost, is_matrix_product
from tensorbn.program.program import CODES, UNIT, Operation, Scope, Source
from tensorbn.program.stages import Segment

_CACHE_BYTES = 2**23
_MOST_SHAPES = 2**13
_MOST_FUSED_AXES, _MOST_FUSED_REUSE = 8, 8
"""A GPU gets a matrix product past so many axes, or so many terms for each entry moved."""
_MOST_WRITTEN_OUT = 24
_LEAST_LOOPED_LANES = 16
"""From here on, NumPy's own loop along the lanes beats a tiny matrix product for each."""


@dataclass(slots=True)
class Arrangement:
    """How to turn a value into a stack of matrices. The lanes stay its last axis."""

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    merged: tuple[int, ...]
    groups: tuple[Scope, ...]
    """The value's axes that each of the stack's is made of."""
    drops: bool
    """Whether the stack has a first axis for the variables that only this operand has."""

    def __call__(self, value: Array) -> Array:
        return value.reshape(self.shape).transpose(self.axes).reshape(self.merged)

    def summed(self, numbers: Numbers, value: Array, operation: Operation) -> Array:
        return numbers.sum(self(value), 0, operation) if self.drops else self(value)


@lru_cache(maxsize=_MOST_SHAPES)
def _arrangement(shape: tuple[int, ...], *groups: Scope) -> Arrangement:
    axes = sum(groups, ())
    if dropped := tuple(axis for axis in range(len(shape)) if axis not in axes):
        groups, axes = (dropped, *groups), dropped + axes
    merged = [math.prod(shape[axis] for axis in group) for group in groups]
    return Arrangement((*shape, -1), (*axes, len(shape)), (*merged, -1), groups, bool(dropped))


class _Contraction(NamedTuple):
    left: Arrangement
    right: Arrangement
    axes: Scope
    """The result's, as positions among those of both operands."""
    subscripts: tuple[list[int], list[int], list[int]] | None
    """For `np.einsum`, if that suits many lanes better than a product for each."""
    has_sum: bool


@lru_cache(maxsize=_MOST_SHAPES)
def _contraction(
    split: int, first: Scope, shape: tuple[int, ...], kept: tuple[bool, ...]
) -> _Contraction:
    """Lay out one shape of step. Most steps share theirs with others.

    The axes of both operands are numbered together, and the right one's begin at `split`. For
    each, `first` is the first axis of the same variable.
    """
    right = first[split:]
    both = [axis for axis in range(split) if axis in right]
    batch, inner = (tuple(axis for axis in both if kept[axis] == keep) for keep in (True, False))
    height = tuple(axis for axis in range(split) if kept[axis] and axis not in right)
    width = tuple(axis for axis in right if kept[axis] and axis >= split)
    as_left = _arrangement(shape[:split], batch, height, inner)
    own = (tuple(map(right.index, group)) for group in (batch, inner, width))
    as_right, axes = _arrangement(shape[split:], *own), batch + height + width
    m, k, n = as_left.merged[-3], as_left.merged[-2], as_right.merged[-2]
    loops = not is_matrix_product(m * k * n, m * k + k * n + m * n) and len(shape) < 48
    loops &= not split or not (as_left.drops or as_right.drops)
    lanes = len(shape)
    subscripts = [*range(split), lanes], [*right, lanes], [*axes, lanes]
    return _Contraction(as_left, as_right, axes, subscripts if loops else None, bool(inner))


class _Broadcast(NamedTuple):
    """A small step as `(a * b).sum(axes)`, with no axes merged, so that XLA fuses it on a GPU."""

    left: Arrangement
    right: Arrangement
    dropped: Scope

    def __call__(self, left: Array, right: Array) -> Array:
        left, right = self.left(left), self.right(right)
        shape = np.broadcast_shapes(left.shape, right.shape)
        if math.prod(shape[axis] for axis in self.dropped) > _MOST_WRITTEN_OUT:
            left, right = before_sum(left, right)
            return (left * right).sum(self.dropped)
        terms = left * right
        for axis in reversed(self.dropped):  # A reduction would end a fusion, and additions do not.
            terms = Linear.add(lax.split(terms, [1] * terms.shape[axis], axis))
        return terms


def _broadcast(size: Callable[[int], int], left: Scope, right: Scope, kept: Scope) -> _Broadcast:
    """The result has the kept variables in rising order."""
    every = sorted({*left, *right})

    def spread(layout: Scope) -> Arrangement:
        groups = ((layout.index(v),) if v in layout else () for v in every)
        return _arrangement(tuple(map(size, layout)), *groups)

    dropped = tuple(axis for axis, v in enumerate(every) if v not in kept)
    return _Broadcast(spread(left), spread(right), dropped)


class Product(NamedTuple):
    """A step, ready to run."""

    result: int
    left: int
    right: int
    operation: Operation
    sums_lanes: bool
    contraction: _Contraction
    spent: list[int]
    """The values that no later step reads."""
    broadcast: "_Broadcast | None" = None


def einsum_price(cost: Cost, numbers: Numbers) -> Price:
    """Return the price of einsum steps on NumPy."""
    plain = numbers is Linear
    time, memory = (1, 1) if plain else (costs.SCALED_TIME, costs.SCALED_MEMORY)
    moved, looped, terms, peak = (
        min(count, 2**900)
        for count in (cost.moved, cost.looped, cost.multiply_adds, cost.peak_entries)
    )
    lane = costs.EINSUM_ENTRY_SECONDS * (moved + 1) + costs.EINSUM_TERM_SECONDS * looped
    lane += costs.BLAS_TERM_SECONDS * (terms - looped)
    call, lane_bytes = costs.EINSUM_STEP_SECONDS * (cost.steps + 1), 8 * memory * (peak + 1)
    # Enough lanes to outweigh Python's share of the time, or to fill the cache.
    lanes = max(1, int(4 * call / lane), _CACHE_BYTES // lane_bytes)
    return Price(0, time * call, time * lane, 0, lane_bytes, lanes)


class Einsum:
    """A result stays in the layout that its product gives it, so nothing is transposed back."""

    def __init__(
        self,
        segment: Segment,
        numbers: Numbers,
        price: Price,
        dtype: Any = np.float64,
        *,
        fuses: bool = False,
    ) -> None:
        self.segment, self.numbers, self.price = segment, numbers, price
        self.dtype, self.fuses = dtype, fuses
        program, self.products = segment.program, list[Product]()
        self.size = size = program.sizes.__getitem__
        self.layouts = layouts = {i: self.axes(i) for i in segment.inputs}
        spent: dict[int, list[int]] = {i: [] for i, _ in segment.steps}
        last_read = {operand: i for i, step in segment.steps for operand in step[:2]}
        for value in last_read.keys() - set().union(*segment.results.values()):
            spent[last_read[value]].append(value)
        levels = program.levels
        for i, (left, right, scope, operation, reduced_to) in segment.steps:
            if levels[left] and not levels[right]:
                left, right = right, left
            both = layouts[left] + layouts[right]
            contraction = _contraction(
                len(layouts[left]),
                tuple(map(both.index, both)),
                tuple(map(size, both)),
                tuple(map(scope.__contains__, both)),
            )
            layouts[i], broadcast = tuple(map(both.__getitem__, contraction.axes)), None
            if fuses and numbers is Linear and operation is SUM and reduced_to != 0:
                moved = sum(program.entries[value] for value in (i, left, right) if levels[value])
                small = math.prod(map(size, {*both})) <= _MOST_FUSED_REUSE * max(moved, 2**10)
                if small and len({*both}) <= _MOST_FUSED_AXES:
                    broadcast = _broadcast(size, layouts[left], layouts[right], scope)
                    layouts[i] = tuple(sorted(layouts[i]))
            self.products.append(
                Product(
                    i, left, right, operation, reduced_to == 0, contraction, spent[i], broadcast
                )
            )
        self.exits = {
            port: [(i, self._exit(i)) for i in values] for port, values in segment.results.items()
        }
        self._literals, self._slices, self._indicators = {}, [], []
        for i, (source, _, _, port, offset, *_, content) in segment.inputs.items():
            if source is Source.LITERAL:
                self._literals[i] = numbers.of(np.frombuffer(content).astype(dtype)[:, None])
            elif source is Source.PORT:
                self._slices.append((i, port, slice(offset, offset + program.entries[i])))
            else:
                states = np.arange(program.entries[i], dtype=np.int32)[:, None]
                self._indicators.append((i, offset, states))

    def axes(self, value: int) -> Scope:
        """Return a value's variables, less those of one state, of which NumPy allows too few."""
        scope = self.segment.program.values[value].scope
        return tuple(v for v in scope if self.size(v) != 1) if 1 in map(self.size, scope) else scope

    def _exit(self, value: int) -> Arrangement | None:
        layout, axes = self.layouts[value], self.axes(value)
        if layout == axes:
            return None
        return _arrangement(tuple(map(self.size, layout)), tuple(map(layout.index, axes)))

    def prepare(self, shared: Ports) -> Ports:
        return {port: shared[port] for _, port, _ in self._slices if port in shared}

    def load(self, constants: Ports, ports: Ports) -> dict[int, Array]:
        """Return the segment's inputs, by value. Axes: entries, lanes."""
        ports, codes, numbers = constants | ports, ports[CODES], self.numbers
        values = self._literals | {i: ports[port][part] for i, port, part in self._slices}
        for i, line, states in self._indicators:
            values[i] = numbers.of(indicator(codes[line], states, self.dtype))
        for i in self._literals if self.segment.program.order else ():
            if self.segment.program.levels[i]:  # A sum over lanes must count it in each.
                values[i] = to_lanes(numbers, values[i], codes.shape[1])
        return values

    def __call__(self, constants: Ports, ports: Ports) -> Ports:
        numbers, values, codes = self.numbers, self.load(constants, ports), ports[CODES]
        loops = numbers is Linear and isinstance(codes, np.ndarray)
        loops = loops and codes.shape[1] >= _LEAST_LOOPED_LANES
        for i, a, b, operation, sums_lanes, contraction, spent, broadcast in self.products:
            as_left, as_right, _, subscripts, has_sum = contraction
            left, right = values[a], values[b]
            if operation is RECIPROCAL or operation is FAINT:  # These have one operand.
                right, operation = times(numbers, left, right, operation), SUM
            looped = loops and subscripts and operation is SUM and not sums_lanes
            if broadcast:
                values[i] = broadcast(left, right)
            elif a == UNIT and operation <= MAX and not sums_lanes:
                if looped and as_right.drops and subscripts:
                    values[i] = np.einsum(right.reshape(as_right.shape), *subscripts[1:], order="C")
                else:
                    values[i] = as_right.summed(numbers, right, operation)
            elif looped and subscripts and not (has_sum and left.shape[-1] == 1):
                left, right = left.reshape(as_left.shape), right.reshape(as_right.shape)
                values[i] = np.einsum(left, subscripts[0], right, *subscripts[1:], order="C")
            else:
                values[i] = product(
                    numbers,
                    as_left.summed(numbers, left, operation),
                    as_right.summed(numbers, right, operation),
                    operation,
                    sums_lanes=sums_lanes,
                    fuses=self.fuses,
                )
            for value in spent:
                del values[value]
        return {
            port: self._written(values, exits, 1 if port in self.segment.summed else codes.shape[1])
            for port, exits in self.exits.items()
        }

    def _written(self, values: dict[int, Array], exits: Iterable[tuple], lanes: int) -> Array:
        size, numbers = self.segment.program.entries, self.numbers
        pieces = [
            to_lanes(numbers, leave(values[i]) if leave else values[i].reshape(size[i], -1), lanes)
            for i, leave in exits
        ]
        return concatenate(numbers, pieces or [numbers.of(np.zeros((0, lanes), self.dtype))])
