"""Iterations of belief propagation, repeated until each row has settled, on NumPy or in JAX."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorbn import costs
from tensorbn.arrays import Array, namespace
from tensorbn.backends.circuit.levels import Levels
from tensorbn.backends.circuit.loop import TileLoop
from tensorbn.backends.numbers import Scaled, concatenate, take
from tensorbn.backends.stage import Ports
from tensorbn.loopy.circuit import Iteration
from tensorbn.loopy.numbers import Guarded, Numbers
from tensorbn.program.program import CODES

LOGS = "logs"
"""The port of the soft evidence, or of the logarithms of the cells."""
_PORTS = "answers", "carried", "totals"
_PATIENCE = 3
"""Rows that take so many times the mean number of iterations do not hold up the rest."""


class Stopping(NamedTuple):
    max_iter: Array
    tol: Array
    damping: Array


class Weights(NamedTuple):
    """The evidence is linear * exp(logs). Axes: all states of all variables, rows."""

    linear: Array
    logs: Array | None


class Outcome(NamedTuple):
    """The last axis is the rows'."""

    answers: Array
    possible: Array
    residual: Array
    """By how much a belief or a carried message changed in the last iteration. NaN if `Guarded`
    numbers came near underflow."""
    iterations: Array

    def unsettled(self, stopping: Stopping) -> Array:
        changing = self.residual >= stopping.tol
        return self.possible & changing & (self.iterations < stopping.max_iter)


class Messages:
    """What an iteration reads, and what follows from the buffer that it leaves."""

    def __init__(
        self, numbers: Numbers, uniform: Array, weights: Weights, stopping: Stopping
    ) -> None:
        self.numbers, self.stopping, self.states = numbers, stopping, len(weights.linear)
        self.xp = xp = namespace(uniform)
        self.lanes, self.dtype = weights.linear.shape[1], uniform.dtype
        evidence = numbers.of(weights.linear.astype(self.dtype))
        if weights.logs is not None:
            evidence = numbers.add([evidence * numbers.exp(weights.logs)])
        literals, self.uniform = (
            numbers.of(xp.broadcast_to(column[:, None], (len(column), self.lanes)))
            for column in (xp.arange(2, dtype=self.dtype), uniform)
        )
        self.fixed = concatenate(numbers, [literals, evidence])

    def inputs(self, carried: Array) -> Array:
        return concatenate(self.numbers, [self.fixed, carried])

    def blank(self, slots: int) -> Array:
        return self.numbers.each(lambda _: jnp.zeros((slots, self.lanes), self.dtype), self.fixed)

    def damped(self, old: Array, new: Array) -> Array:
        """A state that is ruled out stays so, and is zero at once."""
        numbers, share = self.numbers, self.xp.asarray(self.stopping.damping, self.dtype)
        mixed = numbers.add([old * numbers.of(share), new * numbers.of(1 - share)])
        return numbers.each(partial(self.xp.where, numbers.mantissas(new) == 0), new, mixed)

    def start(self, readout: Mapping[str, Array]) -> Outcome:
        return Outcome(
            self.xp.zeros((len(readout["answers"]), self.lanes), self.dtype),
            self.xp.ones(self.lanes, bool),
            self.xp.full(self.lanes, np.inf, self.dtype),
            self.xp.zeros(self.lanes, np.int32),
        )

    def advance(
        self, buffer: Array, readout: Mapping[str, Array], old: Array, before: Outcome
    ) -> tuple[Array, Outcome]:
        """Return the messages that follow the `old` carried ones, and the outcome so far."""
        numbers, xp = self.numbers, self.xp
        answers, new, totals = (take(numbers, buffer, readout[port]) for port in _PORTS)
        answers = numbers.plain(answers)
        # A new zero counts as a full change, because it may yet show the row to be impossible.
        ruled_out = (numbers.mantissas(new) == 0) & (numbers.mantissas(old) != 0)
        changes = (
            (answers - before.answers)[: self.states if len(readout["carried"]) else 0],
            xp.where(ruled_out, 1, numbers.plain(new) - numbers.plain(old)),
        )
        residual = xp.maximum(*(abs(change).max(0, initial=0) for change in changes))
        # XLA's maximum over an axis can drop NaN.
        residual += 0 * (answers.sum(0) + numbers.mantissas(new).sum(0))
        possible = (numbers.mantissas(totals) > 0).all(0) & ~xp.isnan(residual)
        after = Outcome(answers, possible, residual, before.iterations + 1)
        after = jax.tree.map(partial(xp.where, before.unsettled(self.stopping)), after, before)
        return self.damped(old, new), after


def settle(
    messages: Messages, runner: Levels | TileLoop, constants: Any, *, patient: Array
) -> Outcome:
    """Iterate until each row stops by itself. Unless `patient`, a few slow ones may be left."""

    def go_on(state: tuple[Array, Outcome]) -> Array:
        counts, left = state[1].iterations, state[1].unsettled(messages.stopping).any()
        return left & (patient | (counts.max() <= _PATIENCE * counts.mean()))

    def step(state: tuple[Array, Outcome]) -> tuple[Array, Outcome]:
        readout, buffer, _ = runner.fill(messages.numbers, constants, messages.inputs(state[0]))
        return messages.advance(buffer, readout, *state)

    state = messages.uniform, messages.start(runner.results)
    if messages.xp is not np:
        return lax.while_loop(go_on, step, state)[1]
    while go_on(state):
        state = step(state)
    return state[1]


class Propagation:
    """A stage from a line of codes for each variable, and any soft evidence, to an `Outcome`."""

    def __init__(self, iteration: Iteration, runner: Levels | TileLoop, numbers: Numbers) -> None:
        self.iteration, self.runner, self.numbers = iteration, runner, numbers
        call, lane, lane_bytes = runner.price.call, runner.price.lane, runner.price.lane_bytes
        # Guarding doubles the time. A compiled call is priced with all its iterations.
        repeats = 2 if isinstance(runner, Levels) else costs.EXPECTED_ITERATIONS
        self.price = runner.price._replace(
            call=2 * call, lane=repeats * lane, lane_bytes=6 * lane_bytes
        )

    def prepare(self, shared: Ports) -> Any:
        """The cells are converted on NumPy, because XLA flushes subnormal numbers."""
        cells, logs = np.r_[1, shared["cells"]], shared[LOGS]
        kind: Any = Guarded if self.numbers is Guarded else Scaled
        constants = kind.of(cells)
        if logs is not None:
            constants = kind.add([constants * kind.exp(np.r_[0, logs])])
        stopping = Stopping(*map(np.asarray, shared["stopping"]))
        return (
            self.runner.prepare(self.numbers, constants),
            self.iteration.uniform,
            stopping,
            np.asarray(shared["patient"]),
        )

    def __call__(self, constants: Any, ports: Ports) -> Ports:
        prepared, uniform, stopping, patient = constants
        weights = Weights(self.iteration.allowed(ports[CODES]), ports.get(LOGS))
        messages = Messages(self.numbers, uniform, weights, stopping)
        answers, *others = settle(messages, self.runner, prepared, patient=patient)
        return dict(
            zip(Outcome._fields, [answers, *(array[None] for array in others)], strict=True)
        )
