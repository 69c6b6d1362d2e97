"""One question about one model, for evidence of one signature."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property

import cachetools
import numpy as np

from tensorbn.evidence.block import BLOCK_ROWS, Block
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import Model
from tensorbn.plan.planner import Planner
from tensorbn.plan.problem import Goal, Schedule
from tensorbn.plan.program import Scope, entries
from tensorbn.query.bound import is_signed, most_cancellation
from tensorbn.query.factors import Factors
from tensorbn.query.question import Question
from tensorbn.query.signature import Signature, rows_of
from tensorbn.query.slicing import Slicing, slicing_of
from tensorbn.run.dense import TERM_SECONDS
from tensorbn.run.job import Job, Rows
from tensorbn.run.limits import check_time, current_limits, too_expensive
from tensorbn.run.machine import cores, without_collection
from tensorbn.run.numbers import Linear, Numbers, Scaled, smallest_total
from tensorbn.run.runner import BATCH_ROWS, Runner, working_bytes
from tensorbn.run.target import current_choice

_PLAN_SECONDS = 4e-5
"""For each value of a program."""
_COMPILED_GAIN = 8
"""A low estimate of how much faster a batch runs compiled than on NumPy."""
_MANY_TERMS = 100_000
"""From here on, a second search is repaid within a block."""
_HOPELESS_ENTRIES = 2.0**58
"""With cliques of this size, the steps are not worth planning."""
_LOG_SMALL = math.log(smallest_total(np.zeros(0)))
_LOG_MARGIN = math.log(2**62 / 1e-12)
"""For the most cases that a row can have."""
_MOSTLY = 1 - 1 / Scaled.WEIGHT
"""If this share of the rows has to be rerun, the first run saves nothing."""
_MOST_SLICINGS = 4
_MOST_CACHED_VALUES = 500_000
"""Of all the programs that are kept for models of the same structure, some 300 MB."""


def _schedule_key(factors: Factors, rows: int, *, sparse: bool = False) -> tuple:
    model = factors.model
    return model.structure, model.sparsity, factors.question, factors.signature, rows, sparse


@cachetools.cached(
    cachetools.LRUCache(_MOST_CACHED_VALUES, lambda found: 200 + len(found.program.values)),
    _schedule_key,
    threading.Lock(),
)
@without_collection()
def _schedule(factors: Factors, rows: int, *, sparse: bool = False) -> Schedule:
    planner = Planner(factors.problem, rows, sparse)
    if planner.entries >= _HOPELESS_ENTRIES:
        raise _Hopeless(int(planner.entries))
    return planner.schedule()


class _Hopeless(Exception):
    """Holds a lower bound on the entries of the cliques."""


class Solver:
    """Starts with a quick plan, and searches for a better one when it is about to be compiled."""

    def __init__(
        self, model: Model, question: Question, signature: Signature, cases: int = 1
    ) -> None:
        """Every call is known to have at least so many `cases`."""
        self.model, self.question, self.signature = model, question, signature
        self.factors, self._cases = Factors(model, question, signature, lean=True), cases
        self._runners: dict[tuple[Schedule, Numbers], Runner] = {}
        self._slicings: dict[tuple, Slicing] = {}
        self._tuned: Schedule | None = None
        self._underflows = False
        """Whether most of the last rows were too improbable for plain numbers."""
        self._lock = threading.RLock()
        self._bound: Callable[..., tuple[Runner, float] | None] = cache(self._new_bound)

    @cached_property
    def _quick(self) -> Runner | None:
        with self._lock:
            try:
                return self._runner(_schedule(self.factors, self._cases), Linear)
            except _Hopeless as error:
                [self._entries] = error.args
                return None

    @cached_property
    def schedule(self) -> Schedule:
        """The quick plan, even a hopeless one."""
        return self._quick.schedule if self._quick else Planner(self.factors.problem).schedule()

    def work(self, rows: int = 1) -> int:
        """Multiply-adds for so many rows or, if a plan is hopeless, a lower bound."""
        if not self._quick:
            return rows * self._entries
        return self.schedule.once.multiply_adds + rows * self.schedule.per_row.multiply_adds

    def needed(self, numbers: Numbers = Linear) -> int:
        """The least memory that it runs in without a cutset."""
        if not self._quick:
            return 8 * self._entries
        plans = filter(None, [self.schedule, self._tuned])
        return min(working_bytes(planned, numbers) for planned in plans)

    def given(self, cutset: Scope) -> "Solver":
        """For the cases of a cutset. Their totals are weights, so nothing may cancel."""
        question = self.question._replace(total=True, signed=False, cutset=cutset, of_cases=True)
        cases = min(entries(self.model.structure.sizes, cutset), BLOCK_ROWS)
        return Solver(self.model, question, self.signature.given(cutset), cases)

    def slicing(self, memory: int, numbers: Numbers = Linear) -> Slicing | None:
        """None if the question fits as it is, and has no cutset of its own."""
        free = self.question.cutset and set(self.question.cutset).difference(self.signature.always)
        if not free and self._fitting(memory, numbers):
            return None
        if self.question.goal is Goal.STRATEGY:  # Its maxima lie between sums.
            raise too_expensive(self.needed(numbers), self.work(), memory)
        with self._lock:
            key = memory, numbers, current_limits().seconds
            if key not in self._slicings:
                if len(self._slicings) == _MOST_SLICINGS:
                    del self._slicings[next(iter(self._slicings))]
                self._slicings[key] = slicing_of(self, numbers, memory)
            return self._slicings[key]

    @property
    def held_bytes(self) -> int:
        held = sum(runner.held_bytes for runner in list(self._runners.values()))
        held += sum(s.each.held_bytes for s in list(self._slicings.values()) if s.each is not self)
        return held + 2 * self.model.parameters.nbytes

    def release(self) -> None:
        """Free its arrays now. It refers to itself, so they would wait for the cycle collector."""
        while self._slicings:
            self._slicings.popitem()[1].each.release()
        self._runners.clear()
        vars(self).pop("_quick", None)
        self.factors.table.cache_clear()
        self.factors.support.cache_clear()

    def _job(self, planned: Schedule, numbers: Numbers = Linear) -> Job:
        factors = self.factors
        support = factors.support if self.question.goal is Goal.POSTERIOR else None
        # In float32, only a row's own total tells of underflow: not a case's, nor a utility's.
        plain = numbers is Linear and self.question.goal not in (Goal.STRATEGY, Goal.POLICIES)
        given = planned.program, factors.table, self.signature.coded, factors.weights_at
        return Job(*given, numbers, support, plain and not self.question.cutset)

    def _runner(self, planned: Schedule, numbers: Numbers) -> Runner:
        with self._lock:
            if (planned, numbers) not in self._runners:
                self._runners[planned, numbers] = Runner(self._job(planned, numbers), planned)
            return self._runners[planned, numbers]

    def _search(self, memory: int) -> Runner:
        """Guessing where the zeros lie helps some networks and misleads others, so try both."""

        def search(*, sparse: bool) -> Runner:
            planned = _schedule(self.factors, BLOCK_ROWS, sparse=sparse)
            return Runner(self._job(planned), planned)

        best = search(sparse=False)
        if (
            best.can_expand(memory)
            and _MANY_TERMS < best.circuit.work < best.schedule.per_row.multiply_adds
        ):
            other = search(sparse=True)
            if other.can_expand(memory) and other.circuit.work < best.circuit.work:
                return other
        return best

    def _fitting(self, memory: int, numbers: Numbers = Linear) -> Runner | None:
        """The best runner so far that fits in memory."""
        for planned in self._tuned, self._quick and self.schedule:
            if planned and working_bytes(planned, numbers) <= memory:
                return self._runner(planned, numbers)
        return None

    def least_seconds(self, rows: float, memory: int, numbers: Numbers = Linear) -> float:
        """The time for so many rows on every core, if all goes well."""
        if not self._quick:
            return TERM_SECONDS * min(self._entries * int(min(rows, 2**900)), 2**1000)
        runner = self._fitting(memory, numbers) or self._runner(self.schedule, numbers)
        seconds = runner.seconds(int(min(rows, 2**62))) * max(1, min(rows, 2**900) / 2**62)
        if rows >= BATCH_ROWS and runner.can_expand(memory):
            seconds /= _COMPILED_GAIN
        return seconds / min(cores(), max(rows, 1)) + _once_seconds(runner)

    def is_hopeless(self, rows: float) -> bool:
        """Whether so many rows take too long in any memory."""
        return not self._quick or self.least_seconds(rows, 2**62) > current_limits().seconds

    @property
    def planning_seconds(self) -> float:
        return _PLAN_SECONDS * len(self._quick.job.program.values) if self._quick else 0

    def look_at(self, block: Block, expected: int, memory: int) -> None:
        """Let the estimates for a wide program count on what these rows' evidence removes."""
        if (runner := self._fitting(memory)) and runner.is_wide(expected):
            runner.narrow(rows_of(self.model.structure, block, self.signature)[0], memory)

    def cold_seconds(self, rows: int, memory: int) -> float:
        """The time to expect of a first call, planning and compiling included."""
        if not (runner := self._fitting(memory)):
            if self.question.goal is Goal.STRATEGY or not (slicing := self.slicing(memory)):
                return math.inf
            seconds = 3 * self.planning_seconds + slicing.seconds(rows * slicing.cases)
            return seconds if slicing.needed <= memory else math.inf
        running = runner.seconds(rows)
        compiles = runner.worth_compiling(rows) or current_choice().lowering
        if self._tuned is None and compiles and runner.can_expand(memory):
            running = runner.compile_seconds() + running / _COMPILED_GAIN
        return self.planning_seconds + _once_seconds(runner) + running

    def warm_seconds(self, rows: int, memory: int, budget: float) -> float:
        """The time to expect of a call in steady use. Finding out may take `budget` seconds."""
        if not (runner := self._fitting(memory)):
            return math.inf
        if self._tuned is None and runner.can_expand(memory):
            if runner.worth_compiling(rows):
                return runner.seconds(rows) / _COMPILED_GAIN
            if runner.expand_seconds() <= budget:
                runner.expand()  # Only its circuit tells how much of the work the zeros remove.
        return runner.seconds(rows)

    def runner(self, rows: int, memory: int, numbers: Numbers = Linear) -> Runner:
        """The runner for so many rows, where the question needs no `slicing`."""
        with self._lock:
            quick = self._runner(self.schedule, Linear)
            if self._tuned is None and quick.worth_compiling(rows):
                tuned = self._search(memory)
                self._tuned, tuned.spent = tuned.schedule, quick.spent
                self._runners[tuned.schedule, Linear] = tuned
            return self._fitting(memory, numbers) or quick

    def solve(self, block: Block, answers: np.ndarray, expected: int, memory: int) -> np.ndarray:
        """Fill `answers`, and return ln of the total: in part, unless the question asks for it.

        It is NaN in a row that needs a program without subtraction.
        """
        rows, log_scale = rows_of(self.model.structure, block, self.signature)
        numbers = Scaled if self._underflows else Linear
        log_total = self._run(numbers, block, rows, answers, expected, memory)
        if numbers is Linear and log_total.min() == -np.inf:
            # Tell underflow from impossibility, with numbers that cannot underflow.
            doubtful = np.flatnonzero(log_total == -np.inf)
            share = expected * len(doubtful) // block.rows
            for some, again in in_pieces(doubtful, answers, memory):
                log_total[some] = self._run(
                    Scaled, block.take(some), rows.take(some), again, share, memory
                )
            self._underflows = (log_total[doubtful] > -np.inf).sum() > _MOSTLY * block.rows
        elif numbers is Scaled:
            self._underflows = (log_total < _LOG_SMALL).mean() > _MOSTLY
        return log_total + log_scale + self.factors.log_scale

    def _run(
        self,
        numbers: Numbers,
        block: Block,
        rows: Rows,
        answers: np.ndarray,
        expected: int,
        memory: int,
    ) -> np.ndarray:
        if slicing := self.slicing(memory, numbers):
            log_total = slicing.run(block, answers, expected)
            if numbers is Linear:  # Beside a larger total, the cases that underflowed are nothing.
                log_total[log_total < _LOG_SMALL + _LOG_MARGIN] = -np.inf
            return log_total
        runner = self.runner(expected, memory, numbers)
        if runner.seconds(expected) + _once_seconds(runner) > current_limits().seconds:
            seconds = self.least_seconds(expected, memory, numbers)
            check_time(seconds, self.work(expected), self.needed(numbers), memory)
        log_total = runner.run(rows, answers, expected, memory)
        if bound := self._bound(runner.schedule, numbers):
            absolute, most = bound
            log_size = absolute.run(rows, answers[:0], expected, memory)
            log_total[~(np.isfinite(log_total) & (log_size <= log_total + most))] = np.nan
        return log_total

    def _new_bound(self, planned: Schedule, numbers: Numbers) -> tuple[Runner, float] | None:
        if not (self.model.structure.of_kind(Gate) and is_signed(planned.program)):
            return None
        totals = Schedule(planned.program.totals_alone())
        job = replace(self._job(totals, numbers), support=None)
        job = replace(job, table=lambda key: np.abs(self.factors.table(key)))
        self._runners[totals, numbers] = Runner(job, totals)
        return self._runners[totals, numbers], most_cancellation(planned.program)


def _once_seconds(runner: Runner) -> float:
    return TERM_SECONDS * min(runner.schedule.once.effort, 2**1000)


def in_pieces(
    rows: np.ndarray, answers: np.ndarray, memory: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some rows at a time, with room for their answers, which are then copied into place."""
    step = max(1, min(memory // 4, 2**26) // (8 * len(answers) + 8))
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        yield some, (room := np.empty((len(answers), len(some))))
        answers[:, some] = room
