"""The one chooser: by which route, and on which backend, some rows are answered.

It computes no answer and records nothing. A route's `least_seconds` depends only on the call, and
decides a refusal. Its `seconds` also counts what earlier calls have built, and picks a route.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from jax.sharding import Mesh

from tensorbn import costs
from tensorbn.backends.numbers import Linear, Numbers
from tensorbn.diagnosis.route import Diagnosis, diagnosis_of
from tensorbn.engine.history import Usage, question_key
from tensorbn.engine.options import Option, options_for
from tensorbn.engine.plans import Planned, Task, effort_for, plan_for, unsliced
from tensorbn.engine.question import Question
from tensorbn.engine.refusals import FOREVER, too_large, too_slow
from tensorbn.evidence.block import Block
from tensorbn.evidence.signature import patterns_of, signature_of
from tensorbn.model.gates.gate import Gate
from tensorbn.model.model import Model
from tensorbn.model.network import Network
from tensorbn.planner.problem import Goal
from tensorbn.program.program import Scope
from tensorbn.runtime.settings import Settings
from tensorbn.runtime.xla import can_compile, is_cpu, local_mesh

_SAMPLED_PATTERNS = 3
_FEW_GATES, _FEW_LINKS = 10, 64
"""With evidence on no more gates, and no more causes of them, a program is quick to plan."""
_DIAGNOSIS_SHAPES = 8
"""About how many times a batch compiles its subset pass."""
_MOST_EXTRA_WORK, _LEAST_SAVING = 64, 0.95
"""Past so many times the work, targets are halved if that leaves this share of the memory."""
_SAFE_SHARE = 0.01
"""A wider signature stands in only this far within the time limit, so that no verdict changes."""


class Call(NamedTuple):
    """All that a choice depends on, beside the history."""

    model: Model
    question: Question
    block: Block
    expected: int
    """The block's rows, and those known to follow."""
    memory: int
    settings: Settings
    columns: Scope | None = None
    """The variables that any row could observe, where that is known."""
    numbers: Numbers = Linear
    diagnoses: bool = True
    """Whether two-layer diagnosis may take the rows."""


class OneProgram(NamedTuple):
    plan: Planned
    option: Option | None
    """None if the plan cannot run."""
    seconds: float
    least_seconds: float
    asked: Task
    """The rows' own task. The plan's may have a wider signature."""


class ByPattern(NamedTuple):
    """A program for each group of rows that observe the same variables."""

    groups: list[np.ndarray]
    examples: list[OneProgram]
    seconds: float
    least_seconds: float


class ByTargets(NamedTuple):
    """A route for each half of the targets."""

    questions: tuple[Question, Question]
    routes: "tuple[Route, Route]"
    seconds: float
    least_seconds: float


class ByDiagnosis(NamedTuple):
    diagnosis: Diagnosis
    mesh: Mesh | None
    """None on NumPy."""
    seconds: float
    least_seconds: float


Route: TypeAlias = OneProgram | ByPattern | ByTargets | ByDiagnosis
History: TypeAlias = Callable[[Task | tuple, Numbers], Usage]


def no_history(*_: object) -> Usage:
    return Usage()


def choose(call: Call, history: History = no_history) -> Route:
    """Return the fastest route within the limits or, if there is none, the one nearest to them."""
    routes, limit = list(_routes(call, history)), min(call.settings.seconds, FOREVER)
    if allowed := [route for route in routes if route.least_seconds <= limit]:
        return min(allowed, key=lambda route: route.seconds)
    return min(routes, key=lambda route: route.least_seconds)


def check(call: Call, route: Route) -> None:
    """Raise `TooExpensive` if a route is beyond the call's limits."""
    limit, memory = call.settings.seconds, call.memory
    if route.least_seconds <= min(limit, FOREVER):
        return
    if isinstance(route, ByDiagnosis):
        raise too_slow(route.least_seconds, limit, route.diagnosis.work, 0, memory)
    example = next(programs_in(route))
    plan, seconds = example.plan, route.least_seconds
    if example.option is None:
        seconds = plan.least_seconds(call.expected)
        if seconds <= min(limit, FOREVER) or call.question.goal is Goal.STRATEGY:
            raise too_large(plan.least_bytes(call.numbers), plan.work(), memory)
    whole = unsliced(plan.task).least_bytes(call.numbers) if plan.cutset else 0
    needed = whole or plan.least_bytes(call.numbers)
    raise too_slow(seconds, limit, plan.work(call.expected), needed, memory)


def programs_in(route: Route) -> Iterator[OneProgram]:
    """Yield the programs that a route has planned so far."""
    if isinstance(route, OneProgram):
        yield route
    elif isinstance(route, ByPattern):
        yield from route.examples
    elif isinstance(route, ByTargets):
        yield from chain(*map(programs_in, route.routes))


def _routes(call: Call, history: History) -> Iterator[Route]:
    if diagnosed := _by_diagnosis(call):
        route, planning = diagnosed
        yield route
        if route.seconds < planning or call.settings.seconds < planning:
            return
    yield (together := one_program(call, history))
    if call.block.rows > 1 and (apart := _by_pattern(call, together)):
        yield apart
    if halves := _by_targets(call, together, history):
        yield halves


def _by_diagnosis(call: Call) -> tuple[ByDiagnosis, float] | None:
    """Also returns the time that planning a program would take."""
    model, question, block, structure = call.model, call.question, call.block, call.model.structure
    if not (call.diagnoses and structure.of_kind(Gate) and isinstance(model, Network)):
        return None
    gates = set(structure.of_kind(Gate))

    def links(variables: Iterable[int]) -> int:
        return sum(len(structure.parents[gate]) for gate in gates.intersection(variables))

    few = len(gates.intersection(block.variables)) <= _FEW_GATES
    if question.goal is not Goal.POSTERIOR or question.cutset or question.slopes:
        return None
    if few and links(block.variables) <= _FEW_LINKS:
        return None
    if (diagnosis := diagnosis_of(model, question.outputs, block, call.memory)) is None:
        return None
    seconds = diagnosis.seconds * call.expected / block.rows
    planning = costs.PLAN_CAUSE_SECONDS * links(chain(block.variables, *question.outputs))
    mesh, forced = None, call.settings.lowering
    if (forced or seconds > _DIAGNOSIS_SHAPES * costs.COMPILE_SECONDS) and can_compile():
        # A CPU is faster on NumPy, whose rows need no padding and open their slots one by one.
        mesh = local_mesh()
        mesh = mesh if forced or not is_cpu(mesh) else None
    return ByDiagnosis(diagnosis, mesh, seconds, seconds), planning


def one_program(call: Call, history: History = no_history) -> OneProgram:
    """Return the best program for all of a call's rows.

    A signature's own program does the least arithmetic, but has to be planned first. So where
    signatures keep changing, one that lets every column have gaps serves them all, for as long as
    that is the cheaper way.
    """
    model, structure = call.model, call.model.structure
    signature = signature_of(structure, call.block)
    task = Task(structure, model.sparsity, call.question, signature, call.memory).interned()
    own = history(task, call.numbers)
    if (
        not (own.built or own.outgrown)
        and (whole := history(question_key(task), call.numbers)).fresh_seconds
    ):
        free = structure.observable if call.columns is None else call.columns
        wider = replace(task, signature=signature.widened(free, weights=call.columns is None))
        usage = history(wider := wider.interned(), call.numbers)
        usage = usage if usage.calls else usage._replace(calls=whole.calls, rows=whole.rows)
        if unsliced(wider).least_bytes(call.numbers) <= call.memory:
            route = best_for(call, wider, usage)._replace(asked=task)
            safe = route.least_seconds < _SAFE_SHARE * call.settings.seconds
            if safe and (1 + own.calls) * route.seconds < whole.fresh_seconds:
                return route
    return best_for(call, task, own)


def best_for(call: Call, task: Task, usage: Usage) -> OneProgram:
    """Pick the backend that is cheapest for this call and for those that the past suggests."""
    plan = plan_for(task, call.numbers, effort_for(call.expected), call.settings.seconds)
    if plan.least_bytes(call.numbers) > call.memory:
        return OneProgram(plan, None, math.inf, math.inf, task)
    options, least = options_for(call, plan, usage)
    best = min(options, key=lambda option: option.all_seconds - option.hoped_saving)
    return OneProgram(plan, best, best.seconds + best.build_share, least, task)


def _by_pattern(call: Call, together: OneProgram) -> ByPattern | None:
    """Consider this only if the rows' own evidence might save more than their planning costs."""
    block, planning = call.block, together.plan.planning_seconds
    share = block.rows / call.expected
    refused = together.least_seconds > call.settings.seconds
    if not refused and together.seconds * share < planning * min(block.rows, 2**8) / 4:
        return None
    groups = patterns_of(call.model.structure, block)
    if len(groups) < 2 or (not refused and together.seconds * share < planning * len(groups) / 4):
        return None
    examples = [
        one_program(call._replace(block=block.take(rows), expected=len(rows)))
        for rows in groups[:: -(-len(groups) // _SAMPLED_PATTERNS)]
    ]
    count = len(groups) / len(examples) / share
    planned = count * sum(example.plan.planning_seconds for example in examples)
    seconds = planned + count * sum(example.seconds for example in examples)
    least = planned + count * sum(example.least_seconds for example in examples)
    return ByPattern(groups, examples, seconds, least)


def _by_targets(call: Call, together: OneProgram, history: History) -> ByTargets | None:
    if not (questions := halves_of(together.plan, call.numbers, call.settings.seconds)):
        return None
    first, second = (choose(call._replace(question=half), history) for half in questions)
    totals = first.seconds + second.seconds, first.least_seconds + second.least_seconds
    return ByTargets(questions, (first, second), *totals)


def halves_of(plan: Planned, numbers: Numbers, seconds: float) -> tuple[Question, Question] | None:
    """Return a question for each half of the targets, if those save memory where a cutset cannot.

    The backward pass keeps every message, and on a long network no few variables are in most.
    """
    task, question, fits = (
        plan.task,
        plan.task.question,
        plan.least_bytes(numbers) <= plan.task.memory,
    )
    if (
        len(question.outputs) < 2
        or question.goal is not Goal.POSTERIOR
        or (fits and not plan.cutset)
    ):
        return None
    whole = unsliced(task)
    needed, middle = whole.least_bytes(numbers), len(question.outputs) // 2
    if needed <= task.memory or whole.least_seconds(2) > seconds or whole.hopeless:
        return None
    if fits and plan.work() < _MOST_EXTRA_WORK * whole.work():
        return None
    # Halving must be able to end: a single target, which needs no backward pass, has to fit.
    for single in question.outputs[0], question.outputs[middle], question.outputs[-1]:
        alone = replace(task, question=question._replace(outputs=(single,)))
        if unsliced(alone).least_bytes(numbers) > task.memory:
            return None
    first, second = (
        question._replace(outputs=some)
        for some in (question.outputs[:middle], question.outputs[middle:])
    )
    if not fits or plan.work() > _MOST_EXTRA_WORK * len(question.outputs) * whole.work():
        return first, second  # Even a target at a time is better.
    needs = [unsliced(replace(task, question=q)).least_bytes(numbers) for q in (first, second)]
    return (first, second) if min(needs) < _LEAST_SAVING * needed else None
