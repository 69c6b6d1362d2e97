"""A program's stages as functions of arrays: the shared steps, and a chunk of rows.

The same code serves NumPy and JAX, so eager calls, `jit` and fitting differ only in what feeds it.
"""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tensorbn.arrays import Array, namespace
from tensorbn.backends.backend import Backend
from tensorbn.backends.einsum import Einsum
from tensorbn.backends.numbers import Linear, Numbers, concatenate, smallest_total, take, where
from tensorbn.backends.pattern import ZERO, Patterns, Possible, pattern_of
from tensorbn.backends.picks import Picker, Scatterer
from tensorbn.backends.stage import Ports, Price, Stage
from tensorbn.program import stages as described
from tensorbn.program.derivatives import LOG_TOTAL
from tensorbn.program.guards import FAINT_BITS
from tensorbn.program.program import CODES, ROW, SHARED, Output, Port, Program
from tensorbn.program.stages import ALARMS, DIVISORS, MARGINS, TOTALS, Stages
from tensorbn.runtime import status
from tensorbn.runtime.slices import Chain, SliceLoop

LIVE = "live"
"""A port that is false in the lanes that only pad a chunk."""
_LOG_SMALLEST_ANSWER = math.log(1e-290)
"""Underflow cannot have taken a millionth of a larger unnormalized answer."""


def _loaded(numbers: Numbers, name: str, port: Port, arguments: Ports, dtype: Any) -> Array:
    """Return an argument as numbers. One that is not given is all ones."""
    if port.logs not in arguments:
        return numbers.of(arguments[name].astype(dtype, copy=False))
    factor = numbers.exp(arguments[port.logs].astype(dtype, copy=False))
    if name not in arguments:
        return factor
    return numbers.add([numbers.of(arguments[name].astype(dtype, copy=False)) * factor])


def _unloaded(numbers: Numbers, value: Array, port: Port, arguments: Ports, dtype: Any) -> Array:
    if port.logs in arguments:
        value = value * numbers.exp(arguments[port.logs].astype(dtype, copy=False))
    return numbers.plain(value)


class _Placement:
    """From the outputs' values, one after another, to their places in a result."""

    def __init__(self, program: Program, outputs: Sequence[Output], size: int) -> None:
        lengths = [program.entries[output.value] for output in outputs]
        self.size, self.rounds = size, list[np.ndarray]()
        starts = list(accumulate(lengths, initial=0))
        if starts == [*(output.place.offset for output in outputs), size]:
            return
        for output, start, length in zip(outputs, starts, lengths, strict=False):
            here = slice(output.place.offset, output.place.offset + length)
            free = next((r for r in self.rounds if (r[here] == starts[-1]).all()), None)
            if free is None:  # Outputs that overlap are added up.
                self.rounds.append(free := np.full(size, starts[-1], np.int32))
            free[here] = np.arange(start, start + length)
        self.rounds = self.rounds or [np.zeros(size, np.int32)]

    def __call__(self, numbers: Numbers, packed: Array, dtype: Any) -> Array:
        if not self.rounds:
            return packed
        padded = concatenate(numbers, [packed, numbers.of(np.zeros((1, packed.shape[1]), dtype))])
        return numbers.add([take(numbers, padded, places) for places in self.rounds])


def _placements(stages: Stages, level: int) -> dict[str, _Placement]:
    program = stages.program
    ports = {name: port for name, port in program.results.items() if port.level == level}
    return {name: _Placement(program, stages.placed[name], p.size) for name, p in ports.items()}


def structural_patterns(stages: Stages, patterns: Patterns) -> Patterns:
    """Return the arguments' patterns, with the zeros that they imply in the shared steps' links."""
    if not stages.before.steps or not any((own == ZERO).any() for own in patterns.values()):
        return patterns
    ports = {
        name: Possible.of(patterns.get(name, np.ones(port.size)))[:, None]
        for name, port in stages.program.arguments.items()
        if port.level == SHARED
    }
    with np.errstate(over="ignore"):
        links = Einsum(stages.before, Possible, Price())({}, ports | {CODES: np.zeros((0, 1))})
    return patterns | {name: pattern_of(link[:, 0] == 0) for name, link in links.items()}


class SharedSteps:
    """The steps that run once for all rows: those before them, and those after."""

    def __init__(
        self, stages: Stages, numbers: Numbers, backend: Backend, patterns: Patterns
    ) -> None:
        self.stages, self.numbers, self.dtype = stages, numbers, backend.dtype
        self._xp = namespace(None) if backend.compiles else np
        self._before, self._after = (
            backend.build(segment, numbers, patterns) if segment and segment.results else None
            for segment in (stages.before, stages.after)
        )
        self._placements = _placements(stages, SHARED)

    def _run(self, stage: Stage | None, ports: Ports) -> Ports:
        codes = {CODES: self._xp.zeros((0, 1), np.int8)}
        return stage(stage.prepare({}), ports | codes) if stage else {}

    def before(self, arguments: Ports) -> Ports:
        """Return the shared arguments as numbers, and the links that are computed from them."""
        ports = {
            name: _loaded(self.numbers, name, port, arguments, self.dtype)
            for name, port in self.stages.program.arguments.items()
            if port.level == SHARED and (name in arguments or port.logs in arguments)
        }
        return ports | self._run(self._before, ports)

    def after(self, shared: Ports, sums: Ports, arguments: Ports) -> Ports:
        """Return the shared results as plain arrays, given `before`'s ports and the rows' sums."""
        numbers, packed, results = self.numbers, self._run(self._after, shared | sums), {}
        for name, placement in self._placements.items():
            scattered = [sums[link] for link, to in self.stages.scattered.items() if to == name]
            total = numbers.add([placement(numbers, packed[name], self.dtype), *scattered])
            port = self.stages.program.results[name]
            results[name] = _unloaded(numbers, total, port, arguments, self.dtype)
        return results


class RowSteps:
    """A stage from a chunk's plain arguments to its results, their status, and the rows' sums."""

    def __init__(
        self,
        stages: Stages,
        numbers: Numbers,
        backend: Backend,
        patterns: Patterns,
        innermost: Callable[[Chain, Collection[str]], tuple[Stage, int]] | None = None,
        outer: Backend | None = None,
    ) -> None:
        """Build every stage.

        Args:
            innermost: Given the body of a loop over slices and its summed ports, returns what to
                run in its place, and on how many lanes at most.
            outer: The backend for the steps outside such a body, if it is another.
        """
        self.stages, self.numbers, self.program = stages, numbers, stages.program
        self.backend, self.outer, self.innermost = backend, outer or backend, innermost
        self.dtype, self.patterns = backend.dtype, dict(patterns)
        self.built: dict[int, Stage] = {}
        """By the `id` of each segment, picking or scattering."""
        written = {port for s, _ in described.segments_in(stages.rows) for port in s.results}
        checks = written & {TOTALS, ALARMS, MARGINS, DIVISORS}
        self._placements = _placements(stages, ROW)
        self._chain = self._chained(stages.rows, [*checks, *self._placements, *stages.sums], ROW)
        self.price = self._chain.price
        size = self.program.entries
        divisors = [size[output.divisor] for output in self.program.outputs]
        shares = [size[output.value] // size[output.divisor] for output in self.program.outputs]
        self._divisors = np.arange(sum(divisors), dtype=np.int32)
        if DIVISORS in checks:
            self._divisors = self._divisors.repeat(np.repeat(shares, divisors))

    def _chained(
        self, stages: Sequence[described.Stage], kept: Collection[str], level: int
    ) -> Chain:
        program, numbers, built = self.program, self.numbers, list[Stage]()
        backend = self.backend if level == ROW + len(program.slices) else self.outer
        for stage in stages:
            if isinstance(stage, described.Loop):
                built.append(self._loop(stage, level + 1))
                continue
            if isinstance(stage, described.Segment):
                built.append(backend.build(stage, numbers, self.patterns))
            elif isinstance(stage, described.Scattering):
                built.append(Scatterer(program, stage, numbers))
            else:
                built.append(picker := Picker(program, stage, numbers))
                if self.backend.uses_patterns and picker.source in self.patterns:
                    self.patterns[stage.port] = picker.pattern(self.patterns[picker.source])
            self.built[id(stage)] = built[-1]
        return Chain(built, kept)

    def _loop(self, loop: described.Loop, level: int) -> SliceLoop:
        summed = described.ports_summed(loop.stages)
        chain = self._chained(loop.stages, [*loop.reduced, *summed], level)
        body: Stage = chain
        lanes = chain.price.lanes
        if self.innermost and level == ROW + len(self.program.slices):
            body, lanes = self.innermost(chain, summed)
        details = self.stages.sizes, self.numbers, self.dtype, self.program.decodes
        return SliceLoop(loop, body, lanes, *details)

    def prepare(self, shared: Ports) -> Any:
        return self._chain.prepare(shared)

    def __call__(self, constants: Any, rows: Ports) -> Ports:
        numbers, program, dtype = self.numbers, self.program, self.dtype
        ports = {
            name: _loaded(numbers, name, port, rows, dtype)
            for name, port in program.arguments.items()
            if port.level == ROW and (name in rows or port.logs in rows)
        }
        written = self._chain(constants, ports | {CODES: rows[CODES]})
        results = {}
        for name, placement in self._placements.items():
            if DIVISORS in written:  # Only a query's own answers have divisors.
                divisors = take(numbers, written[DIVISORS], self._divisors)
                results[name] = numbers.ratio(written[name], divisors)
            else:
                placed = placement(numbers, written[name], dtype)
                results[name] = _unloaded(numbers, placed, program.results[name], rows, dtype)
        log_total = numbers.log(written[TOTALS]).sum(0, keepdims=True)
        state = self._status(written, rows, results, log_total)
        # A zero total stops the derivatives of its own part of the network, but not of the others.
        xp, spoils = namespace(state), state >= status.REPEAT
        if program.order and len(program.totals) > 1:
            spoils |= (impossible := state == status.IMPOSSIBLE)
            results = {name: xp.where(impossible, 0, array) for name, array in results.items()}
        if self.stages.sums:
            whole = ~(spoils & rows.get(LIVE, True)).any()
            nothing = numbers.of(np.zeros((), dtype))
            results |= {p: where(numbers, whole, written[p], nothing) for p in self.stages.sums}
            state = xp.where(whole | spoils, state, status.REPEAT)
        return results | {LOG_TOTAL: log_total, status.STATUS: state}

    def _status(self, written: Ports, rows: Ports, results: Ports, log_total: Array) -> Array:
        xp, program = namespace(log_total), self.program
        state = xp.where(log_total > -np.inf, status.FINE, status.IMPOSSIBLE)
        logs = [rows[port.logs] for port in program.arguments.values() if port.logs in rows]
        if self.numbers is not Linear:
            masked = (log_total < status.DEEPEST) & (log_total > -np.inf)
            state = xp.where(masked, status.MASKED, state) if logs else state
        elif program.alarms is None or program.alarms or logs:
            doubtful = ~(written[TOTALS] > smallest_total(log_total)).all(0, keepdims=True)
            if program.alarms is not None:
                for answers in results.values() if not program.decodes else ():
                    least = Linear.log(abs(answers).min(0, keepdims=True, initial=1))
                    doubtful |= least + log_total < _LOG_SMALLEST_ANSWER
                alarms = [(own < FAINT_BITS * math.log(2)) & (own > -np.inf) for own in logs]
                alarms += [written[ALARMS] > 0] if program.alarms else []
                doubtful &= xp.concatenate(alarms).any(0, keepdims=True)
            state = xp.where(doubtful, status.UNDERFLOWED, state)
        if program.margins:
            kept = (self.numbers.mantissas(written[MARGINS]) >= 0).all(0, keepdims=True)
            state = xp.where(kept, state, status.CANCELLED)
        return state
