"""Which way each row of a block is answered. Cost decides, and the results are the same."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from tensorbn.evidence.block import Block
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import Model
from tensorbn.model.network import Network
from tensorbn.plan.problem import Goal
from tensorbn.plan.program import Scope
from tensorbn.query.diagnosis import diagnose, diagnosis_seconds
from tensorbn.query.question import Question
from tensorbn.query.signature import patterns_of, signature_of
from tensorbn.query.solver import Solver, in_pieces
from tensorbn.query.solvers import choose_solver, solver_of
from tensorbn.run.limits import check_time, progress
from tensorbn.run.target import current_choice

_SAMPLED_PATTERNS = 3
_FEW_GATES, _FEW_LINKS = 10, 64
"""With evidence on no more gates, and no more causes of them, a program is quick to plan."""
_MOST_EXTRA_WORK, _LEAST_SAVING = 64, 0.85
"""Past so many times the work, targets are halved if that leaves this share of the memory."""
_LINK_SECONDS = 3e-4
"""Planning, for each cause of a gate."""


@dataclass(frozen=True)
class Routes:
    model: Model
    question: Question
    columns: Scope | None
    """The variables that any row could observe, where that is known."""
    memory: int

    def solve(self, block: Block, answers: np.ndarray, expected: int) -> np.ndarray:
        """Fill `answers`, and return ln of the total. `expected` also counts the rows to follow."""
        if not self.model.structure.of_kind(Gate):
            return self._planned(block, answers, expected)
        log_total = self._diagnosed(block, answers, expected)
        # NaN marks the rows that a route leaves to the next.
        for signed in current_choice().precision == "float64", False:
            route = replace(self, question=self.question._replace(signed=signed))
            left = np.flatnonzero(np.isnan(log_total))
            if len(left) == block.rows:
                log_total = route._planned(block, answers, expected)
                continue
            for rows, room in in_pieces(left, answers, self.memory):
                share = expected * len(left) // block.rows
                log_total[rows] = route._planned(block.take(rows), room, share)
        return log_total

    def _diagnosed(self, block: Block, answers: np.ndarray, expected: int) -> np.ndarray:
        model, question, memory = self.model, self.question, self.memory
        gates = set(model.structure.of_kind(Gate))

        def links(variables: Iterable[int]) -> int:
            return sum(len(model.structure.parents[gate]) for gate in gates.intersection(variables))

        if (
            (
                len(gates.intersection(block.variables)) > _FEW_GATES
                or links(block.variables) > _FEW_LINKS
            )
            and isinstance(model, Network)
            and question.goal is Goal.POSTERIOR
            and not question.cutset
            and (fits := (each := diagnosis_seconds(model, question, block, memory)) < np.inf).any()
        ):
            seconds = each[fits].sum() * expected / block.rows
            planning = _LINK_SECONDS * links(chain(block.variables, *question.outputs))
            if seconds < planning or seconds < self._shared(block, expected).cold_seconds(
                expected, memory
            ):
                return diagnose(model, question, block, answers, memory)
        return np.full(block.rows, np.nan)

    def _shared(self, block: Block, expected: int) -> Solver:
        signature = signature_of(self.model.structure, block)
        return choose_solver(
            self.model, self.question, signature, self.columns, expected, self.memory
        )

    def _planned(self, block: Block, answers: np.ndarray, expected: int) -> np.ndarray:
        """One program for all rows, or one for each pattern of evidence."""
        solver = self._shared(block, expected)
        patterns = self._cheaper_apart(solver, block, expected) if block.rows > 1 else []
        if not patterns and (halves := self._cheaper_in_halves(solver)):
            cut = sum(halves[0].question.widths(self.model.structure.sizes))
            first = halves[0]._planned(block, answers[:cut], expected)
            return np.minimum(first, halves[1]._planned(block, answers[cut:], expected))
        if not patterns:
            return solver.solve(block, answers, expected, self.memory)
        log_total = np.empty(block.rows)
        with progress(block.rows, "rows") as bar:
            for pattern in patterns:
                own = self._solver(block.take(pattern))
                for rows, room in in_pieces(pattern, answers, self.memory):
                    log_total[rows] = own.solve(block.take(rows), room, len(pattern), self.memory)
                own.release()
                bar.update(len(pattern))
        return log_total

    def _cheaper_in_halves(self, solver: Solver) -> list["Routes"]:
        """The routes for each half of the targets, if those save memory where a cutset cannot.

        The backward pass keeps every message, and on a long network no few variables are in most.
        """
        question, middle = self.question, len(self.question.outputs) // 2
        if not middle or question.goal is not Goal.POSTERIOR or solver.needed() <= self.memory:
            return []
        slicing = solver.slicing(self.memory)
        if solver.is_hopeless(2) or not slicing:
            return []
        if slicing.needed <= self.memory and slicing.work < _MOST_EXTRA_WORK * solver.work():
            return []
        outputs = question.outputs[:middle], question.outputs[middle:]
        halves = [question._replace(outputs=some) for some in outputs]
        needs = [solver_of(self.model, half, solver.signature).needed() for half in halves]
        saves = min(needs) < _LEAST_SAVING * solver.needed()
        return [replace(self, question=half) for half in halves] if saves else []

    def _solver(self, block: Block) -> Solver:
        """Not kept, as thousands of patterns would push out the solvers that are used again."""
        return Solver(self.model, self.question, signature_of(self.model.structure, block))

    def _cheaper_apart(self, solver: Solver, block: Block, expected: int) -> list[np.ndarray]:
        """The rows by pattern, if their own evidence saves more than their planning costs."""
        solver.look_at(block, expected, self.memory)
        together = solver.cold_seconds(expected, self.memory) * block.rows / expected
        if together < solver.planning_seconds * block.rows / 4:
            return []
        patterns = patterns_of(self.model.structure, block)
        if len(patterns) < 2 or together < solver.planning_seconds * len(patterns) / 4:
            return []
        sample = patterns[:: -(-len(patterns) // _SAMPLED_PATTERNS)]
        solvers = [self._solver(block.take(pattern)) for pattern in sample]
        each = [s.cold_seconds(len(p), self.memory) for s, p in zip(solvers, sample, strict=True)]
        if together < (apart := float(np.mean(each)) * len(patterns)):
            return []
        if apart < np.inf:
            work = expected * sum(own.work() for own in solvers) // len(solvers)
            check_time(apart * expected / block.rows, work, 0, self.memory)
        return patterns
