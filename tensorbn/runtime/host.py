"""A program fed from the host: concrete rows, in pieces, on threads."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from tensorbn import costs
from tensorbn.backends.backend import Backend, NumpyEinsum
from tensorbn.backends.numbers import Linear, Numbers
from tensorbn.backends.pattern import Patterns
from tensorbn.backends.stage import Ports, Price, Stage
from tensorbn.program.program import CODES, ROW
from tensorbn.program.stages import Segment, Stages
from tensorbn.runtime.compiled import Compiled
from tensorbn.runtime.estimate import Estimate, divide, estimate_of
from tensorbn.runtime.executable import RowSteps
from tensorbn.runtime.machine import cores, in_threads
from tensorbn.runtime.settings import progress
from tensorbn.runtime.xla import device_memory, is_cpu, threads_for

_MOST_CHUNKS, _LEAST_CHUNKS = 64, 8
_ANSWER_BYTES = 2**21
"""A compiled call's answers should still be in the cache when they are copied out."""
_CALL_SECONDS = 0.5
"""No call should take much longer, or an interrupt and a progress bar would have to wait."""
_LONG_SECONDS = 5
_MOST_LOOP_BYTES = 2**26
_CODE_BYTES = 2**23
"""About what a compiled loop holds."""


def threads_of(mesh: Mesh | None) -> int:
    """Return how many calls to have under way. `mesh` is None on NumPy."""
    return cores() if mesh is None else threads_for(mesh)


def host_estimate(
    stages: Stages,
    numbers: Numbers,
    mesh: Mesh | None,
    memory: float,
    of: Callable[[Segment], Price],
) -> Estimate:
    """Return the estimate for a backend that takes the innermost level, with NumPy on the others.

    Args:
        of: Gives the price of each segment of that level.
    """
    innermost = ROW + len(stages.program.slices)

    def price_of(segment: Segment) -> Price:
        return (
            of(segment) if segment.level == innermost else NumpyEinsum().price(segment, numbers, 1)
        )

    estimate = estimate_of(stages, price_of, 1 if numbers is Linear else 2)
    if mesh is None:
        return estimate
    width = sum(port.size for port in stages.program.results.values() if port.level == ROW)
    level = "slice" if estimate.slices else "row"
    price, lanes, _ = _compiled_price(getattr(estimate, level), width, mesh, estimate.room(memory))
    return estimate._replace(**{level: price}, multiple=lanes * mesh.size)  # type: ignore[arg-type]


def _compiled_price(price: Price, width: int, mesh: Mesh, memory: float) -> tuple[Price, int, int]:
    """Return the price of a stage once compiled, the lanes of a chunk, and the chunks of a call."""
    devices = mesh.size
    room = memory / devices if is_cpu(mesh) else min(memory, device_memory(mesh))
    room = max(room - price.held_bytes, 1) / (2 * threads_for(mesh))
    lanes = max(1, min(price.lanes, 2 ** int(np.log2(room / (price.lane_bytes + 1) + 1))))
    # Each call sets up its buffers, so it should have several chunks to use them for.
    chunks = min(max(_ANSWER_BYTES // (8 * (width + 2) * lanes), _LEAST_CHUNKS), _MOST_CHUNKS)
    soon = _CALL_SECONDS / (lanes * price.lane + 1e-9)
    chunks = int(max(1, min(chunks, soon, room / (32 * (width + 2) * lanes))))
    chunks = chunks if is_cpu(mesh) and 1 < lanes <= 2**8 else 1
    call = costs.COMPILED_CALL_SECONDS * devices + (0 if is_cpu(mesh) else price.call)
    call_bytes = devices * lanes * (price.lane_bytes + 16 * (width + 2) * chunks)
    most = devices * lanes * chunks
    return price._replace(call=call, lane_bytes=0, lanes=most, call_bytes=call_bytes), lanes, chunks


class Pieces:
    """A stage over any number of lanes, which it takes in pieces that fit in memory."""

    def __init__(
        self,
        stage: Stage,
        summed: Collection[str],
        numbers: Numbers,
        price: Price,
        memory: float,
        threads: int,
        multiple: int = 1,
    ) -> None:
        self.stage, self.summed, self.numbers, self.price = stage, summed, numbers, price
        self.limits = memory, threads, multiple
        self.nbytes = price.held_bytes + _CODE_BYTES * isinstance(stage, Compiled)

    def prepare(self, shared: Ports) -> Any:
        return self.stage.prepare(shared)

    def __call__(self, constants: Any, ports: Ports, into: Ports | None = None) -> Ports:
        """Run the stage. `into` may hold arrays to fill, for some of its ports."""
        size, results = ports[CODES].shape[1], dict(into or {})
        lanes, threads, seconds = divide(self.price, size, *self.limits) if size > 1 else (1, 1, 0)

        def task(start: int) -> Ports:
            piece = np.s_[:, start : start + lanes]
            own = ports if lanes >= size else {name: a[piece] for name, a in ports.items()}
            # Signed factors can overflow. Their error bound then fails, and the rows are rerun.
            with np.errstate(all="ignore"):
                written = self.stage(constants, own)
            for port in written.keys() - self.summed:
                if lanes >= size and port not in results:
                    results[port] = written[port]
                    continue
                if port not in results:
                    results.setdefault(port, jax.tree.map(blank, written[port]))
                results[port][piece] = written[port]
            return {port: written[port] for port in self.summed}

        def blank(array: np.ndarray) -> np.ndarray:
            return np.empty((len(array), size), array.dtype)

        sums: Ports = {}
        with progress(size, "rows") if seconds > _LONG_SECONDS else nullcontext() as bar:
            # In a fixed order, so that a run repeats to the last bit.
            for new in in_threads(task, range(0, size, lanes), threads):
                sums = {p: self.numbers.add([sums[p], a]) for p, a in new.items()} if sums else new
                if bar is not None:
                    bar.update(min(lanes, size - bar.n))
        return results | sums


def pieces_of(
    stage: Stage,
    summed: Collection[str],
    numbers: Numbers,
    price: Price,
    width: int,
    mesh: Mesh | None,
    memory: float,
) -> Pieces:
    """Return a stage over any number of lanes, compiled for a mesh unless that is None.

    Args:
        width: About how many entries it writes for each lane.
    """
    multiple = 1
    if mesh is not None:
        price, lanes, chunks = _compiled_price(price, width, mesh, memory)
        stage, multiple = Compiled(stage, summed, numbers, mesh, lanes, chunks), lanes * mesh.size
    return Pieces(stage, summed, numbers, price, memory, threads_of(mesh), multiple)


class HostRows:
    """All that a program does for concrete rows, on one backend and for one set of patterns."""

    def __init__(
        self,
        stages: Stages,
        numbers: Numbers,
        backend: Backend,
        patterns: Patterns,
        mesh: Mesh | None,
        memory: float,
    ) -> None:
        self.numbers, self.mesh, sliced = numbers, mesh, bool(stages.program.slices)
        self._width = sum(p.size for p in stages.program.results.values() if p.level == ROW)
        outside = host_estimate(stages, numbers, None, memory, lambda _: Price())
        self._room = outside.room(memory)
        outer = NumpyEinsum() if sliced else None
        self.steps = steps = RowSteps(stages, numbers, backend, patterns, self._slices, outer)

        def built(segment: Segment) -> Price:
            return steps.built[id(segment)].price

        self.estimate = host_estimate(stages, numbers, mesh, memory, built)
        if sliced:
            price = self.estimate.row._replace(
                lanes=min(steps.price.lanes, self.estimate.row.lanes)
            )
            self.pieces = Pieces(steps, stages.sums, numbers, price, memory / 8, 1)
        else:
            row = host_estimate(stages, numbers, None, memory, built).row
            self.pieces = pieces_of(steps, stages.sums, numbers, row, self._width, mesh, self._room)
        self.nbytes = self.estimate.row.held_bytes + self.estimate.slice.held_bytes
        self.nbytes += 400 * len(stages.program.values) + _CODE_BYTES * backend.compiles

    def _slices(self, body: Stage, summed: Collection[str]) -> tuple[Stage, int]:
        """Return the body of a loop over slices, and the lanes that one turn may hand to it."""
        spare = max(self._room - body.price.lane_bytes - body.price.call_bytes, 0)
        lane_bytes = 32 * (self._width + 16) * (1 if self.numbers is Linear else 2)
        lanes = min(spare / 4, _MOST_LOOP_BYTES) / lane_bytes
        room = self._room - lanes * lane_bytes
        pieces = pieces_of(body, summed, self.numbers, body.price, self._width, self.mesh, room)
        seconds = divide(pieces.price, 2**20, *pieces.limits).seconds / 2**20
        return pieces, 1 + int(min(lanes, max(_CALL_SECONDS / (seconds + 1e-12), 7)))
