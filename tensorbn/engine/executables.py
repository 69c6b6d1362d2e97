"""A chosen option, built and bound to a concrete model's numbers."""

import math
from collections.abc import Set
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tensorbn.backends.backend import NumpyEinsum
from tensorbn.backends.numbers import Linear, Numbers
from tensorbn.backends.pattern import ZERO, Patterns, has_ties, holds, pattern_found, pattern_of
from tensorbn.backends.stage import Ports
from tensorbn.engine.options import Option, staged
from tensorbn.engine.plans import MOST_EFFORT, Planned
from tensorbn.engine.tables import arguments_of, floors_of, tables_of
from tensorbn.evidence.signature import FAINT_LOG
from tensorbn.model.model import Model
from tensorbn.program.guards import FAINT_BITS, literal_floor, values_to_watch, with_alarms
from tensorbn.program.program import UNIT, Factor, Source
from tensorbn.program.stages import Stages
from tensorbn.runtime.cache import remember
from tensorbn.runtime.estimate import Estimate
from tensorbn.runtime.executable import SharedSteps
from tensorbn.runtime.host import HostRows
from tensorbn.runtime.machine import without_collection

_SLACK = 1.25
"""A new executable is watched as if each table's smallest entry were raised to this power."""
_MANY_TERMS = 100_000
"""From here on, a second search for an order is repaid within a block of rows."""


class Bound(NamedTuple):
    """An executable's constants, for one model's numbers."""

    constants: Any
    nbytes: int


class Executable:
    """A plan on one backend. It serves all numbers that have its patterns and need no more alarms.

    Given an `earlier` one that some numbers did not fit, it serves that one's numbers too.
    """

    @without_collection()
    def __init__(
        self,
        plan: Planned,
        option: Option,
        numbers: Numbers,
        model: Model,
        earlier: "Executable | None" = None,
    ) -> None:
        self.plan, self.numbers, backend = plan, numbers, option.backend
        earlier = earlier if earlier and earlier.plan is plan else None
        self.watched: Set[int] | None = None
        """The values with alarms. Empty if nothing can underflow, and None if only totals tell."""
        if numbers is Linear and backend.dtype == np.float64:
            self.watched = self._to_watch(model, earlier.watched if earlier else None, 1)
            if self.watched and backend.uses_patterns:
                self.watched = self._to_watch(model, self.watched, _SLACK)
        stages = self._stages(backend)
        self.shared = SharedSteps(stages, numbers, NumpyEinsum(), {})
        self.patterns: Patterns = {}
        ports = self._shared_ports(model)
        if backend.uses_patterns:
            known = earlier.patterns if earlier and earlier.watched == self.watched else {}
            tables = ports.keys() & plan.program.arguments
            self.patterns = {p: pattern_found(numbers, ports[p], known.get(p)) for p in tables}
            # A shared step's ones and ties may be accidents of rounding. They are trusted only if
            # the tables have ties too, and only until other numbers have shown otherwise.
            trusted = not earlier and any(map(has_ties, self.patterns.values()))
            for link in ports.keys() - tables:
                found = pattern_found(numbers, ports[link], known.get(link))
                self.patterns[link] = found if trusted else pattern_of(found == ZERO)
        self.rows = HostRows(stages, numbers, backend, self.patterns, option.mesh, plan.room)
        self.nbytes = self.rows.nbytes + sum(pattern.nbytes for pattern in self.patterns.values())
        self._digest, self.bound = model.digest, self._bound(ports)
        self.nbytes += self.bound.nbytes

    @property
    def estimate(self) -> Estimate:
        return self.rows.estimate

    def _stages(self, backend: Any) -> Stages:
        program = self.plan.program
        if self.watched:
            return staged(with_alarms(program, self.watched), backend)
        wide = backend.wide_terms(program) < math.inf
        stages = staged(program, backend) if wide else self.plan.stages
        return (
            stages if self.watched is None else stages._replace(program=with_alarms(program, set()))
        )

    def _to_watch(self, model: Model, given: Set[int] | None, slack: float) -> Set[int] | None:
        """Return None where watching gains nothing, as a row's total tells all that matters."""
        program, floors = self.plan.program, floors_of(model)
        weights = FAINT_BITS if self.plan.task.signature.faint else FAINT_LOG / math.log(2)

        def floor_of(factor: Factor) -> float:
            if factor.source is Source.PORT:
                return weights if factor.content is None else slack * floors[factor.content]
            return 0 if factor.source is Source.INDICATOR else literal_floor(factor)

        has_logs = tables_of(model).logs is not None
        if (
            not has_logs
            and sum(floor_of(factor) for _, factor in program.factors()) > 2 * FAINT_BITS
        ):
            return given or frozenset()
        if program.decodes or not program.outputs:
            return None
        return values_to_watch(program, floor_of, given or frozenset()) | (
            {UNIT} if has_logs else set()
        )

    def _shared_ports(self, model: Model) -> Ports:
        layout, program = self.plan.factors.layout, self.plan.program
        with np.errstate(all="ignore"):
            return self.shared.before(arguments_of(layout, tables_of(model), program.arguments))

    def _bound(self, ports: Ports) -> Bound:
        nbytes = sum(self.numbers.mantissas(port).nbytes for port in ports.values())
        return Bound(self.rows.pieces.prepare(ports), 2 * nbytes)

    def bound_to(self, model: Model) -> Bound | None:
        """Return the constants for a model, or None if its numbers do not fit this executable."""
        if model.digest == self._digest:
            return self.bound
        return remember(Executable._bind, self, model, key=(self, model.digest))

    def _bind(self, model: Model) -> Bound | None:
        if self.watched is not None and self._to_watch(model, self.watched, 1) != self.watched:
            return None
        ports = self._shared_ports(model)
        fits = all(holds(own, self.numbers, ports[port]) for port, own in self.patterns.items())
        return self._bound(ports) if fits else None


def best_plan(plan: Planned, numbers: Numbers, work_of: Any) -> Planned:
    """Return a plan like this one from the longest search, for code that is about to be compiled.

    Guessing where the zeros lie helps some networks and misleads others, so both are tried.

    Args:
        work_of: Gives the work of a plan's circuit, as a number of terms.
    """
    search = partial(remember, Planned, plan.task, plan.cutset, MOST_EFFORT)
    fitting = plan.least_bytes(numbers) if plan.cutset else 0
    best = plan if plan.effort * plan.slices >= MOST_EFFORT else search()
    if best.least_bytes(numbers) > max(fitting, plan.task.memory):
        return plan
    if best.row_work > _MANY_TERMS and best.density < 0.9:
        other = search(True)
        if other.least_bytes(numbers) <= plan.task.memory and work_of(other) < work_of(best):
            return other
    return best
