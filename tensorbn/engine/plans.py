"""From a task to a program that fits in memory, by conditioning on a cutset if it must."""

from dataclasses import dataclass
from itertools import chain

from tensorbn import costs
from tensorbn.backends.backend import NumpyEinsum
from tensorbn.backends.numbers import Linear, Numbers
from tensorbn.engine.factors import Factors
from tensorbn.engine.question import Question
from tensorbn.evidence.signature import Signature
from tensorbn.lazy import lazy
from tensorbn.model.diagram import Decision
from tensorbn.model.structure import Structure
from tensorbn.planner.cutset import cutset_for_memory, with_maxima
from tensorbn.planner.planner import Planner
from tensorbn.planner.problem import Goal, Schedule
from tensorbn.program.cost import density_of
from tensorbn.program.derivatives import gradient, transpose
from tensorbn.program.guards import with_margins
from tensorbn.program.program import ANSWERS, SHARED, Program, Scope, entries
from tensorbn.program.stages import Stages, segments_in, stages_of
from tensorbn.runtime.cache import remember
from tensorbn.runtime.estimate import Estimate, estimate_of
from tensorbn.runtime.machine import cores, without_collection

MOST_EFFORT = 2**16
"""A plan's *effort* is the number of rows for which its search for an order is meant to pay."""
_EFFORTS = {8192: MOST_EFFORT, 512: 1024, 32: 64, 0: 1}
"""By the least number of rows that gets each."""
_HOPELESS_ENTRIES = 2.0**58
"""With cliques of this size, the steps are not worth planning."""
_PRICE_OF_ROOM = 4
"""The most that room for the plans themselves may multiply the work by."""
_TRACED_COPIES = 4
"""Under a trace a gradient may follow, which keeps every value and its adjoint, and XLA needs room
of its own."""


@dataclass(frozen=True)
class Task:
    """All that a plan depends on."""

    structure: Structure
    sparsity: bytes | None
    question: Question
    signature: Signature
    memory: int
    traced: bool = False

    @lazy
    def _hash(self) -> int:
        return hash((self.structure, self.sparsity, self.question, self.signature, self.memory))

    def __hash__(self) -> int:
        return self._hash

    def interned(self) -> "Task":
        """Return the equal task that is in the cache, which compares with others there at once."""
        return remember(_same, self)


def _same(task: Task) -> Task:
    return task


def effort_for(rows: float) -> int:
    return next(effort for least, effort in _EFFORTS.items() if rows >= least)


class Planned:
    """One task with one cutset. Its steps are only made when they are first needed."""

    @without_collection()
    def __init__(self, task: Task, cutset: Scope, effort: int, sparse: bool = False) -> None:
        self.task, self.cutset = task, cutset
        self.slices = entries(task.structure.sizes, cutset)
        self.factors = Factors(task.structure, task.sparsity, task.question, task.signature, cutset)
        self.effort, self.sparse = effort, sparse
        planner = Planner(self.factors.problem, min(effort * self.slices, MOST_EFFORT), sparse)
        self.clique_entries = int(planner.entries)
        self.hopeless = self.clique_entries >= _HOPELESS_ENTRIES
        self._planner = planner
        self.nbytes = 4000 * len(self.factors.by_node)
        if not self.hopeless:
            self.nbytes += 600 * len(self.stages.program.values)

    @lazy
    def schedule(self) -> Schedule:
        return vars(self).pop("_planner").schedule()

    @lazy
    def stages(self) -> Stages:
        """Of the program that runs, with its margins, and as a gradient if that is the question."""
        program, question = self.schedule.program, self.task.question
        program = with_margins(program) if self.factors.gates.signed_forms else program
        if question.slopes:
            tables = [name for name, port in program.arguments.items() if port.level == SHARED]
            if question.outputs:
                program = transpose(program, tables, [ANSWERS])
            else:
                program = gradient(program, tables, weighted=True)
        return stages_of(program)

    @property
    def program(self) -> Program:
        return self.stages.program

    @lazy
    def density(self) -> float:
        return density_of(self.program, self.factors.density)

    @lazy
    def shared_work(self) -> int:
        shared = filter(None, [self.stages.before, self.stages.after])
        return sum(segment.cost.multiply_adds for segment in shared)

    @lazy
    def row_work(self) -> int:
        """The multiply-adds of one row with all its slices or, if hopeless, a lower bound."""
        if self.hopeless:
            return self.slices * self.clique_entries
        return sum(times * s.cost.multiply_adds for s, times in segments_in(self.stages.rows))

    def work(self, rows: int = 1) -> int:
        return rows * self.row_work + (0 if self.hopeless else self.shared_work)

    def on_numpy(self, numbers: Numbers) -> Estimate:
        """Return the estimate for einsum steps, which take the least memory of any backend."""
        known = vars(self).setdefault("_on_numpy", {})
        if numbers not in known:
            weight = 1 if numbers is Linear else 2
            price = NumpyEinsum().price
            known[numbers] = estimate_of(self.stages, lambda s: price(s, numbers, 1), weight)
        return known[numbers]

    def least_bytes(self, numbers: Numbers) -> int:
        """Return the least memory that it runs in."""
        if self.hopeless:
            return 8 * self.clique_entries
        least = int(self.on_numpy(numbers).least_bytes)
        if not self.task.traced:
            return least
        segments = [self.stages.before, *(s for s, _ in segments_in(self.stages.rows))]
        every = sum(segment.cost.moved for segment in segments) * (4 if numbers is Linear else 12)
        return _TRACED_COPIES * max(least, every)

    @property
    def aim(self) -> int:
        """The task's memory, less room for the plans themselves, as far as that leaves half."""
        tables, memory = 16 * self.task.structure.offsets[-1], self.task.memory
        return max(memory // 2, memory - costs.PLAN_VALUE_BYTES * len(self.program.values) - tables)

    @property
    def room(self) -> int:
        """The memory that its arrays may fill."""
        return self.aim if self.cutset else self.task.memory

    def least_seconds(self, rows: int) -> float:
        """Return a lower bound on the time for so many rows, in any memory."""
        return costs.BLAS_TERM_SECONDS * min(self.work(rows), 2**1000) / cores()

    @property
    def planning_seconds(self) -> float:
        return 0 if self.hopeless else costs.PLAN_VALUE_SECONDS * len(self.program.values)


def unsliced(task: Task, effort: int = 1) -> Planned:
    """Return the plan with no cutset, whether it fits or not."""
    return remember(Planned, task, (), effort)


def plan_for(task: Task, numbers: Numbers, effort: int, seconds: float) -> Planned:
    """Return the plan with the question's own cutset, and what more it takes to fit, if any can.

    Args:
        seconds: The time limit. No cutset is sought for a plan that is beyond it in any memory.
    """
    if set(task.question.cutset).issubset(task.signature.always):
        whole = unsliced(task, effort)
        # A strategy's maxima lie between its sums, so its slices could not be combined.
        if whole.least_bytes(numbers) <= task.memory or task.question.goal is Goal.STRATEGY:
            return whole
    return remember(_sliced, task, numbers, effort, seconds)


def _sliced(task: Task, numbers: Numbers, effort: int, seconds: float) -> Planned:
    """Each cutset is planned anew, as its slices may have a far better order than the whole."""
    structure, always, memory = task.structure, task.signature.always, task.memory
    cutset = set(task.question.cutset).difference(always)
    seen = task.signature._replace(sometimes=tuple(sorted({*task.signature.sometimes, *cutset})))
    named = Factors(structure, task.sparsity, task.question._replace(signed=False), seen)
    scopes = [factor.scope for factor in chain(*named.by_node.values())]
    candidates = {v for scope in scopes for v in scope if v < len(structure.sizes)}
    candidates -= {*structure.of_kind(Decision), *always}
    maximized, best = named.problem.maximized, None
    while True:
        cutset = with_maxima(scopes, maximized, cutset).difference(always)
        found = Planned(task, tuple(sorted(cutset)), effort) if cutset else unsliced(task, effort)
        needed = found.least_bytes(numbers)
        fits = best is not None and best.least_bytes(numbers) <= memory
        if best and fits and found.work() > _PRICE_OF_ROOM * best.work():
            return best
        if best is None or needed < best.least_bytes(numbers):
            best = found
        if found.hopeless or found.least_seconds(1) > seconds:
            return best
        if needed <= (aim := found.aim):
            return best
        share, free = (memory if needed > memory else aim) / needed, candidates - cutset
        # A maximized variable costs only its own slices, and a summed one those of many more.
        program = found.schedule.program
        more = cutset_for_memory(program, free & maximized, share)
        if not (more := more or cutset_for_memory(program, free, share)):
            return best
        cutset.update(more)
