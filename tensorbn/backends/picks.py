"""The stages that index tables by each lane's codes, and the transpose of that."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tensorbn import costs
from tensorbn.arrays import Array
from tensorbn.backends.numbers import Numbers, take
from tensorbn.backends.pattern import ZERO, pattern_of
from tensorbn.backends.stage import Ports, Price
from tensorbn.program.program import CODES, Factor, Program
from tensorbn.program.stages import Picking, Scattering


class _Places(NamedTuple):
    lines: Array
    strides: Array
    """For each table: the lines of the codes that pick from it, and the stride of each."""
    tables: Array
    offsets: Array
    """For each picked entry: its table, and its place in the port when all codes are zero."""

    def __call__(self, codes: Array) -> Array:
        """Return each entry's place in its port. Axes: entries, lanes."""
        shifts = (codes[self.lines] * self.strides[..., None]).sum(1, dtype=self.strides.dtype)
        return self.offsets[:, None] + shifts[self.tables]


@lru_cache(maxsize=2**10)
def _grid(sizes: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    places = np.zeros(1, np.int64)
    for size, stride in zip(sizes, strides, strict=True):
        places = (places[:, None] + stride * np.arange(size)).ravel()
    return places


def _places(program: Program, factors: Sequence[Factor], port_size: int) -> _Places:
    most, kind = max(len(f.picks) for f in factors), np.int32 if port_size < 2**31 else np.int64
    picks = np.array([f.picks + ((0, 0, 0),) * (most - len(f.picks)) for f in factors], kind)
    size = program.sizes.__getitem__
    grids = [_grid(tuple(map(size, factor.scope)), factor.strides) for factor in factors]
    tables = np.arange(len(factors), dtype=np.int32).repeat(list(map(len, grids)))
    offsets = np.concatenate(grids) + np.array([factor.offset for factor in factors])[tables]
    return _Places(picks[..., 0], picks[..., 1], tables, offsets.astype(kind))


def picking_price(entries: int) -> Price:
    """Return the price of picking or scattering so many entries for each lane."""
    call, lane = 4 * costs.EINSUM_STEP_SECONDS, 2 * costs.EINSUM_ENTRY_SECONDS * entries
    return Price(0, call, lane, 8 * entries, 8 * entries)


class Picker:
    """Runs a `Picking`."""

    def __init__(self, program: Program, picking: Picking, numbers: Numbers) -> None:
        self.source, self.port, self.numbers = picking.factors[0].port, picking.port, numbers
        self._picking, self._program = picking, program
        self.places = _places(program, picking.factors, program.arguments[self.source].size)
        self.price = picking_price(len(self.places.offsets))

    def pattern(self, source: np.ndarray) -> np.ndarray:
        """Return the pattern of the picked entries: zero only if they are for any codes."""
        zeros, size = [], self._program.sizes.__getitem__
        for factor in self._picking.factors:
            _, strides, sizes = zip(*factor.picks, strict=True)
            picks = _grid(sizes, strides)
            own = _grid(tuple(map(size, factor.scope)), factor.strides)
            zeros.append((source[factor.offset + picks[:, None] + own] == ZERO).all(0))
        return pattern_of(np.concatenate(zeros))

    def prepare(self, shared: Ports) -> Any:
        return self.places, shared[self.source][:, 0]

    def __call__(self, constants: Any, ports: Ports) -> Ports:
        places, tables = constants
        return {self.port: take(self.numbers, tables, places(ports[CODES]))}


class Scatterer:
    """Runs a `Scattering`."""

    def __init__(self, program: Program, scattering: Scattering, numbers: Numbers) -> None:
        self.port, self.target, self.numbers = scattering.port, scattering.target, numbers
        self.size = program.results[scattering.factors[0].port].size
        self.places = _places(program, scattering.factors, self.size)
        price = picking_price(2 * len(self.places.offsets))
        self.price = price._replace(call=price.call + costs.EINSUM_ENTRY_SECONDS * self.size)

    def prepare(self, shared: Ports) -> Any:
        return self.places

    def __call__(self, constants: Any, ports: Ports) -> Ports:
        terms, places = ports[self.port].reshape(-1), constants(ports[CODES]).reshape(-1)
        return {self.target: self.numbers.scatter(terms, places, self.size)[:, None]}
