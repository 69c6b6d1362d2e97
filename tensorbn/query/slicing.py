"""A question answered within a memory, by conditioning on a cutset."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tensorbn.errors import EvidenceError
from tensorbn.evidence.block import Block
from tensorbn.model.diagram import Decision
from tensorbn.plan.cutset import narrowing, with_maxima
from tensorbn.plan.problem import Goal
from tensorbn.plan.program import Scope, entries
from tensorbn.query.signature import rows_of
from tensorbn.run.conditioning import Cut, count_cases, over_cases
from tensorbn.run.job import Rows
from tensorbn.run.limits import check_time, progress, too_expensive
from tensorbn.run.numbers import Numbers

if TYPE_CHECKING:
    from tensorbn.query.solver import Solver

_CHUNK_SECONDS = 0.5
_MOST_CHUNK_BYTES = 2**26
_PLAN_BYTES = 2000
"""For each value: in the plans that were tried, and in the one that runs."""
_LOWEST = -(2**21)
"""Cases are weighed by logarithms, which round by more than 1e-9 from about here."""
_PRICE_OF_ROOM = 4
"""The most that room for the plans may multiply the work by."""
_SPARE = 0.25
"""The most that the cases of one chunk take of the memory that their program leaves."""


@dataclass(frozen=True, eq=False)
class Slicing:
    """One way to answer the question of `whole`: with `each`, for every case of a cutset."""

    whole: Solver
    each: Solver
    numbers: Numbers
    memory: int

    @property
    def cutset(self) -> Scope:
        return self.each.question.cutset

    @cached_property
    def cases(self) -> int:
        return entries(self.whole.model.structure.sizes, self.cutset)

    @cached_property
    def _case_bytes(self) -> int:
        """Its evidence and its answers, each with copies, at both levels of a sum in a maximum."""
        each = self.each
        weights = sum(map(len, each.factors.weights_at.values()))
        width = sum(each.question.widths(each.model.structure.sizes))
        return 32 * (width + weights + len(self.cutset) + 8) + 8 * len(each.signature.coded)

    @property
    def needed(self) -> int:
        """The least memory that it runs in."""
        return self.each.needed(self.numbers) + self._case_bytes

    @property
    def work(self) -> int:
        """Multiply-adds for a row that observes none of the cutset."""
        return self.each.work(self.cases)

    @property
    def aim(self) -> int:
        """The memory, less the room for the plans themselves, as far as that leaves half."""
        values = 0 if self.each.is_hopeless(0) else len(self.each.schedule.program.values)
        tables = 2 * self.each.model.parameters.nbytes  # Normalized, and laid out for picking.
        return max(self.memory // 2, self.memory - _PLAN_BYTES * values - tables)

    def cut(self, variables: Scope) -> Cut:
        sizes, coded = self.whole.model.structure.sizes, self.each.signature.coded
        return {coded.index(variable): sizes[variable] for variable in variables}

    def rows_of(self, block: Block) -> Rows:
        """With gaps where the cutset is open."""
        return rows_of(self.whole.model.structure, block, self.each.signature)[0]

    def seconds(self, cases: float) -> float:
        return self.each.least_seconds(cases, self.memory, self.numbers)

    def check(self, cases: float) -> None:
        """Refuse so many cases if they would not fit, or would take too long."""
        work, whole = self.each.work(int(min(cases, 1e300))), self.whole.needed(self.numbers)
        check_time(self.seconds(cases), work, whole, self.memory)
        if self.needed > self.memory:
            raise too_expensive(self.needed, work, self.memory)

    def chunk(self) -> int:
        """How many cases to run at a time."""
        room = min(_SPARE * max(self.aim - self.needed, 0), _MOST_CHUNK_BYTES) / self._case_bytes
        soon = _CHUNK_SECONDS * 256 / self.seconds(256)
        return 1 + int(min(room, max(soon, 7)))

    def run(self, block: Block, answers: np.ndarray, expected: int) -> np.ndarray:
        """As `Runner.run`. Plain numbers give a case that underflows no weight."""
        rows, question = self.rows_of(block), self.whole.question
        count = count_cases(self.cut(self.cutset), rows)
        self.check(count * expected / block.rows)
        to_come = int(count * expected / block.rows)
        most = self.chunk()
        room = max(self.each.needed(self.numbers), self.aim - most * self._case_bytes)
        runner = self.each.runner(to_come, room, self.numbers)

        with progress(int(count), "cases") as bar:

            def run(some: Rows, found: np.ndarray) -> np.ndarray:
                logs = runner.run(some, found, to_come, room)
                bar.update(some.size)
                return logs

            maximized = self.whole.factors.problem.maximized
            summed = self.cut(tuple(v for v in self.cutset if v not in maximized))
            sums = over_cases(run, summed, most, mix=question.goal is not Goal.BEST)
            best = self.cut(tuple(v for v in self.cutset if v in maximized))
            log_total = over_cases(sums, best, most, maximum=True, mix=False)(rows, answers)
        if self.cutset and len(answers) and (np.isfinite(log_total) & (log_total < _LOWEST)).any():
            raise EvidenceError(
                f"Every explanation of a row crosses a log-likelihood over {-_LOWEST:,} below its "
                "variable's highest, so the cases of a cutset cannot be weighed accurately. Use "
                "-inf to rule a state out, or allow enough memory to need no cutset."
            )
        if question.goal is Goal.POLICIES and len(question.outputs) > 1:
            # The true divisor is the total, which is linear in any one policy.
            policy = np.exp(rows.log_weights[self.each.factors.weights_at[question.outputs[1][-1]]])
            total = (policy * answers[1::2][: len(policy)]).sum(0)
            answers /= np.where(total > 0, total, 1)
        return log_total


def slicing_of(whole: Solver, numbers: Numbers, memory: int) -> Slicing:
    """The question's own cutset, with the variables that it takes to fit, if any can.

    Each cutset is planned anew, as its cases may have a far better order than the whole.
    """
    structure, problem = whole.model.structure, whole.factors.problem
    scopes = whole.factors.scopes
    candidates = {v for scope in scopes for v in scope if v < len(structure.sizes)}
    candidates -= {*structure.of_kind(Decision), *whole.signature.always}
    cutset = set(whole.question.cutset).difference(whole.signature.always)
    best = None
    while True:
        cutset = with_maxima(scopes, problem.maximized, cutset).difference(whole.signature.always)
        each = whole.given(tuple(sorted(cutset))) if cutset else whole
        found = Slicing(whole, each, numbers, memory)
        if best and best.needed <= memory and found.work > _PRICE_OF_ROOM * best.work:
            return best
        if best is None or found.needed < best.needed:
            best = found
        if found.needed <= found.aim or found.each.is_hopeless(found.cases):
            return best
        program = found.each.schedule.program
        share = (memory if found.needed > memory else found.aim) / found.needed
        # A maximized variable costs only its own cases, and a summed one those of many more.
        free = candidates - cutset
        more = narrowing(program, free & problem.maximized, share) or narrowing(
            program, free, share
        )
        if not more:
            return best
        cutset.update(more)
