"""What the chooser would do with a query, without doing it."""

from typing import NamedTuple

from tensorbn.engine.answers import call_for
from tensorbn.engine.chooser import (
    ByDiagnosis,
    ByPattern,
    ByTargets,
    choose,
    one_program,
    programs_in,
)
from tensorbn.engine.history import usage_of
from tensorbn.engine.plans import unsliced
from tensorbn.engine.question import Question
from tensorbn.evidence.block import Block, Cases, blank_codes
from tensorbn.evidence.signature import signature_of
from tensorbn.model.model import Model
from tensorbn.planner.problem import Schedule
from tensorbn.program.program import Scope
from tensorbn.program.stages import segments_in


class Report(NamedTuple):
    """Where a route has several programs, all but the times are those of its first."""

    route: str
    backend: str
    seconds: float
    build_seconds: float
    observed: Scope
    multiply_adds: int
    peak_memory: int
    schedule: Schedule | None = None
    names: tuple[str, ...] = ()
    """Of the schedule's variables."""
    steps: int = 0
    shared_multiply_adds: int = 0
    cutset: Scope = ()
    slices: int = 1
    unsliced_multiply_adds: int = 0


def report_on(model: Model, question: Question, cases: Cases, memory: int) -> Report:
    """Report the route of the first block of rows, with an estimate for them all."""
    _, block = next(cases.blocks())
    if not block.rows:
        block = Block((), blank_codes(model.structure, 0, 1))
        cases = Cases.of(block)
    call, _ = call_for(model, question, cases, block, 0, memory)
    route, observed = choose(call, usage_of), signature_of(model.structure, call.block).always
    if isinstance(route, ByDiagnosis):
        work, peak = route.diagnosis.work // block.rows, route.diagnosis.least_bytes
        backend = "NumPy" if route.mesh is None else "XLA"
        return Report("two-layer diagnosis", backend, route.seconds, 0, observed, work, peak)
    first = next(programs_in(route))
    plan, option = first.plan, first.option
    if first.asked is not plan.task:  # The trees shown should not depend on earlier calls.
        plan = one_program(call).plan
    name = "cutset conditioning" if plan.cutset else "one program"
    seconds = plan.least_seconds(cases.rows)
    if isinstance(route, ByPattern):
        name, seconds = f"a program for each of {len(route.groups):,} patterns", route.seconds
    elif isinstance(route, ByTargets):
        name, seconds = "some targets at a time", route.seconds
    elif option is not None:
        name += ", shared with other patterns of evidence" * (plan is not first.plan)
        once = plan.on_numpy(call.numbers).once
        seconds = option.seconds + once.call + once.lane
    segments = [plan.stages.before, *(segment for segment, _ in segments_in(plan.stages.rows))]
    return Report(
        name,
        option.backend.name if option else "none",
        seconds,
        option.build_seconds if option else 0,
        plan.task.signature.always,
        plan.work(),
        plan.least_bytes(call.numbers),
        plan.schedule,
        tuple(plan.factors.gates.names),
        sum(len(segment.steps) for segment in segments),
        plan.shared_work,
        plan.cutset,
        plan.slices,
        unsliced(plan.task).work() if plan.cutset else plan.work(),
    )
