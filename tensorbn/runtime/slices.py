"""Stages in sequence, and the loop over a cutset's slices."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import Any

import jax
import numpy as np
from jax import lax

from tensorbn.arrays import Array, namespace
from tensorbn.backends.numbers import MAX, Numbers, concatenate
from tensorbn.backends.stage import Ports, Price, Stage
from tensorbn.program.program import CODES
from tensorbn.program.stages import Loop, ports_read, ports_summed
from tensorbn.runtime.settings import progress


class Chain:
    """Each stage reads the ports of all before it. Only those in `kept` are returned."""

    def __init__(self, stages: Sequence[Stage], kept: Collection[str]) -> None:
        self.stages, self.kept = stages, kept
        self.price = reduce(Price.then, (stage.price for stage in stages), Price())

    def prepare(self, shared: Ports) -> list[Any]:
        return [stage.prepare(shared) for stage in self.stages]

    def __call__(self, constants: list[Any], ports: Ports) -> Ports:
        written: Ports = {}
        for stage, own in zip(self.stages, constants, strict=True):
            written |= stage(own, ports | written)
        return {port: written[port] for port in self.kept}


class SliceLoop:
    """Turns each row into a lane for each of some slices at a time, and reduces their results."""

    def __init__(
        self,
        loop: Loop,
        body: Stage,
        most_lanes: int,
        sizes: Mapping[str, int],
        numbers: Numbers,
        dtype: Any,
        decodes: bool,
    ) -> None:
        self.loop, self.body, self.most_lanes = loop, body, most_lanes
        self.numbers, self.dtype, self.decodes = numbers, dtype, decodes
        self.read, self.summed = ports_read(loop.stages), ports_summed(loop.stages)
        self.sizes, self.count = sizes, math.prod(loop.slices.sizes)
        self.price = Price(lanes=max(1, most_lanes // self.count))

    def prepare(self, shared: Ports) -> Any:
        return self.body.prepare(shared)

    def __call__(self, constants: Any, ports: Ports) -> Ports:
        numbers, codes, sizes = self.numbers, ports[CODES], self.loop.slices.sizes
        xp, rows = namespace(codes), codes.shape[1]
        width = _divisor(sizes, self.most_lanes // rows)
        repeated = {
            port: numbers.each(lambda array: xp.repeat(array, width, 1), ports[port])
            for port in sorted(self.read & ports.keys())
        }
        codes, bases = xp.repeat(codes, width, 1), np.array(sizes)[:, None]
        units = np.cumprod(bases, 0) // bases

        def one_turn(turn: Array, totals: Ports) -> Ports:
            states = (turn * width + np.arange(width)) // units % bases
            own = xp.concatenate([codes, xp.tile(states.astype(codes.dtype), (1, rows))])
            written = self.body(constants, repeated | {CODES: own})
            return {
                port: numbers.add([total, written[port]])
                if port in self.summed
                else self._reduced(total, written[port].reshape(-1, rows, width))
                for port, total in totals.items()
            }

        lanes = dict.fromkeys(self.loop.reduced, rows) | dict.fromkeys(self.summed, 1)
        totals = {p: numbers.of(xp.zeros((self.sizes[p], n), self.dtype)) for p, n in lanes.items()}
        if xp is not np:
            return lax.fori_loop(np.int64(0), np.int64(self.count // width), one_turn, totals)
        with progress(rows * self.count, "cases") as bar:
            for turn in range(self.count // width):
                totals = one_turn(turn, totals)
                bar.update(rows * width)
        return totals

    def _reduced(self, total: Array, new: Array) -> Array:
        """Take more slices into a total of (entries, rows). Their axes: entries, rows, slices."""
        numbers = self.numbers
        if not self.decodes:
            return numbers.add([total, numbers.sum(new, 2)])
        # The first entry is the slice's weight. The others are states: those of the heaviest.
        xp = namespace(*jax.tree.leaves(new))
        both = numbers.each(lambda a, b: xp.concatenate([a[..., None], b], 2), total, new)
        best = numbers.ratio(both[0], numbers.sum(both[0], 1, MAX)[:, None]).argmax(1)
        states = numbers.each(lambda a: xp.take_along_axis(a, best[None, :, None], 2), both[1:])
        weight = numbers.sum(both[:1], 2, self.loop.slices.operation)
        return concatenate(numbers, [weight, states[..., 0]])


def _divisor(sizes: Sequence[int], most: int) -> int:
    """Return a large divisor of the sizes' product that is at most `most`, or else one."""
    width = 1
    for size in sorted(sizes, reverse=True):
        width *= next((d for d in range(min(size, most // width), 1, -1) if size % d == 0), 1)
    return width
