"""A program inside the caller's `jit`: all rows in plain floats, and a rerun of those that need it.

A traced caller gets no second try, so the rerun is compiled too, as a loop that seldom turns.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorbn.arrays import Array
from tensorbn.backends.backend import Xla
from tensorbn.backends.numbers import Linear, Numbers, Scaled
from tensorbn.backends.pattern import Patterns
from tensorbn.backends.stage import Ports, Stage
from tensorbn.program.derivatives import LOG_TOTAL
from tensorbn.program.program import CODES, ROW, Port, Program
from tensorbn.program.stages import stages_of
from tensorbn.runtime import status
from tensorbn.runtime.cache import remember
from tensorbn.runtime.chunks import over_chunks, zeros_of
from tensorbn.runtime.executable import LIVE, RowSteps, SharedSteps, structural_patterns
from tensorbn.runtime.machine import without_collection

_MOST_RERUNS = 5
"""One with `Scaled` numbers, two for the lowest masks, and one after each dropped sum."""
_CPU_LANES, _GPU_LANES, _GPU_RERUN_LANES = 256, 2**18, 2**12


@dataclass(frozen=True, eq=False)
class Function:
    """A query or one of its derivatives, with all that its lowering needs."""

    program: Program
    fallback: Program
    """For the rerun. It has the same ports, and may have other forms of gates or another cutset."""
    patterns: Patterns
    memory: int
    lowering: str | None
    float64: bool
    """Whether to compute in float64 even for a caller in float32."""

    @property
    def arguments(self) -> dict[str, Port]:
        """Every array that it takes, in order. A port's logarithms are laid out as the port is."""
        ports = self.program.arguments
        logs = {port.logs: port for port in reversed(list(ports.values())) if port.logs}
        return {CODES: Port(ROW, 0), **logs, **ports}

    @property
    def results(self) -> dict[str, Port]:
        return {LOG_TOTAL: Port(ROW, 1), **self.program.results}

    def derive(self, rewrite: Any, *options: Any, **named: Any) -> "Function":
        """Return this function with a rewrite applied to both of its programs."""
        return remember(_derived, self, rewrite, options, tuple(named.items()))

    @property
    def nbytes(self) -> int:
        return 400 * len(self.program.values)


def _derived(function: Function, rewrite: Any, options: tuple, named: tuple) -> Function:
    program = rewrite(function.program, *options, **dict(named))
    same = function.fallback is function.program
    fallback = program if same else rewrite(function.fallback, *options, **dict(named))
    return replace(function, program=program, fallback=fallback)


class _Attempt:
    """One of a function's programs, built for one kind of number."""

    @without_collection()
    def __init__(self, function: Function, numbers: Numbers, backend: Xla) -> None:
        program = function.program if numbers is Linear else function.fallback
        stages = stages_of(program, backend.wide_terms(program))
        patterns = structural_patterns(stages, function.patterns)
        # A CPU's memory also holds the compiler, and gains nothing from wide chunks.
        self.memory = function.memory * (0.8 if backend.gpu and numbers is Linear else 0.2)
        self.shared = SharedSteps(stages, numbers, backend, patterns)
        self.rows = RowSteps(stages, numbers, backend, patterns, lambda b, _: (b, self.lanes(b)))
        self.sums, self.nbytes = stages.sums, self.rows.price.held_bytes + function.nbytes

    def lanes(self, stage: Stage) -> int:
        fitting = self.memory / (stage.price.lane_bytes + 1)
        return max(1, min(stage.price.lanes, 2 ** int(np.log2(fitting + 1))))

    def chunk_lanes(self, rows: Any) -> int:
        """Return the lanes of equal chunks, which leave little to pad."""
        most = self.lanes(self.rows)
        return -(-rows // -(-rows // most)) if isinstance(rows, int) else min(most, _CPU_LANES)


def run(function: Function, gpu: bool, *arrays: Array) -> list[Array]:
    """Return a function's results, in its caller's precision. Call this with float64 enabled."""
    arguments = dict(zip(function.arguments, arrays, strict=True))
    rows, kind = arguments[CODES].shape[1], arrays[-1].dtype
    if isinstance(rows, int) and not rows:
        sizes = [(port.size, 0 if port.level else 1) for port in function.results.values()]
        return [jnp.zeros(shape, kind) for shape in sizes]
    most = _GPU_LANES if gpu else _CPU_LANES
    if isinstance(rows, int) and not function.program.slices:
        most = min(most, 1 if rows == 1 else 1 << (rows - 1).bit_length())
    dtype = np.float64 if function.float64 or kind == np.float64 else np.float32
    backend = Xla(gpu, most, dtype, function.memory, nested=True)
    first = remember(_Attempt, function, Linear, backend)
    backend = replace(backend, dtype=np.float64, lanes=min(most, _GPU_RERUN_LANES))
    second = remember(_Attempt, function, Scaled, backend)

    by_row = {name: arguments[name] for name, p in function.arguments.items() if p.level == ROW}
    results = _all_rows(first, arguments, by_row)
    results = _rerun(function, second, arguments, by_row, results)
    failed, largest = results[status.STATUS] >= status.REPEAT, float(np.finfo(kind).max)

    def finished(name: str, port: Port) -> Array:
        array = jnp.where(failed if port.level else failed.any(), np.nan, results[name])
        if name == LOG_TOTAL:
            return jnp.where(array > -np.inf, jnp.maximum(array, -largest), array).astype(kind)
        if function.program.order:  # An infinite derivative times zero would be NaN.
            array = array.clip(-largest / 1024, largest / 1024)
        return array.astype(kind)

    return [finished(name, port) for name, port in function.results.items()]


def _all_rows(attempt: _Attempt, arguments: Ports, by_row: Ports) -> Ports:
    rows = by_row[CODES].shape[1]
    lanes, shared = attempt.chunk_lanes(rows), attempt.shared.before(arguments)
    if not isinstance(rows, int) or rows % lanes:
        by_row = by_row | {LIVE: jnp.ones((1, rows), bool)}
        # JAX cannot tell by itself that a symbolic number of rows fills a chunk once padded.
        padding = (0, 0, 0), (0, jax.core.max_dim(rows + -rows % lanes, lanes) - rows, 0)
        by_row = {name: lax.pad(a, jnp.zeros((), a.dtype), padding) for name, a in by_row.items()}
    step = partial(attempt.rows, jax.tree.map(jnp.asarray, attempt.rows.prepare(shared)))
    written = over_chunks(step, by_row, lanes, attempt.sums, Linear)
    sums = {port: written.pop(port) for port in attempt.sums}
    results = {port: array[:, :rows] for port, array in written.items()}
    results[LOG_TOTAL] = results[LOG_TOTAL].astype(np.float64)
    return results | attempt.shared.after(shared, sums, arguments)


def _rerun(
    function: Function, attempt: _Attempt, arguments: Ports, by_row: Ports, results: Ports
) -> Ports:
    rows = by_row[CODES].shape[1]
    lanes = attempt.chunk_lanes(rows)
    logs = {port.logs for port in function.arguments.values()}

    def is_needed(state: tuple) -> Array:
        turn, _, results = state
        return (turn < _MOST_RERUNS) & (results[status.STATUS] >= status.REPEAT).any()

    def one_turn(state: tuple) -> tuple:
        turn, shrinkage, results = state
        settled = results[status.STATUS][0] < status.REPEAT
        order, count = jnp.argsort(settled), rows - settled.sum()
        shrinkage = status.shrunk(results[status.STATUS], results[LOG_TOTAL], shrinkage)
        shared = attempt.shared.before(arguments)
        constants = jax.tree.map(jnp.asarray, attempt.rows.prepare(shared))

        @jax.jit
        def chunk(position: Array) -> tuple[Array, Ports]:
            places = position * lanes + jnp.arange(lanes)
            at, live = order[jnp.minimum(places, count - 1)], places < count
            own = {name: jnp.where(live, array[:, at], 0) for name, array in by_row.items()}
            own |= {name: status.nearer(own[name], shrinkage[:, at]) for name in logs & own.keys()}
            return jnp.where(live, at, rows), attempt.rows(constants, own | {LIVE: live[None]})

        def one_chunk(position: Array, state: tuple[Ports, Ports]) -> tuple[Ports, Ports]:
            (results, sums), (at, written) = state, chunk(position)
            sums = {port: Scaled.add([total, written.pop(port)]) for port, total in sums.items()}
            earlier = results[LOG_TOTAL][:, at], written[LOG_TOTAL], shrinkage[:, at]
            written[LOG_TOTAL] = status.true_log_total(*earlier)
            for port, new in written.items():
                old = results[port]
                results = results | {port: old.at[:, at].set(new.astype(old.dtype), mode="drop")}
            return results, sums

        shapes = jax.eval_shape(chunk, count)[1]
        start = results, {port: zeros_of(Scaled, shapes[port]) for port in attempt.sums}
        results, sums = lax.fori_loop(0, -(-count // lanes), one_chunk, start)
        for port, new in attempt.shared.after(shared, sums, arguments).items():
            largest = np.finfo(results[port].dtype).max / 4
            results[port] += new.clip(-largest, largest).astype(results[port].dtype)
        return turn + 1, shrinkage, results

    return lax.while_loop(is_needed, one_turn, (0, jnp.ones((1, rows), np.float64), results))[2]
