"""Concrete rows: each is run by the chosen route, and again until its status is final."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tensorbn.backends.numbers import Linear, Numbers, Scaled
from tensorbn.backends.stage import Ports
from tensorbn.engine.chooser import (
    ByDiagnosis,
    ByPattern,
    ByTargets,
    Call,
    History,
    OneProgram,
    Route,
    check,
    choose,
    no_history,
)
from tensorbn.engine.executables import Executable, best_plan
from tensorbn.engine.history import Usage, question_key, record, usage_of
from tensorbn.engine.options import Option
from tensorbn.engine.plans import Planned
from tensorbn.engine.ports import WEIGHTS, logs_of
from tensorbn.engine.tables import tables_of
from tensorbn.evidence.signature import Rows, rows_of
from tensorbn.floats import sum_of_logs
from tensorbn.model.model import Model
from tensorbn.program.derivatives import LOG_TOTAL
from tensorbn.program.program import ANSWERS, CODES
from tensorbn.runtime import status
from tensorbn.runtime.cache import remember
from tensorbn.runtime.settings import progress

_MOST_RERUN_BYTES = 2**26


class Attempt(NamedTuple):
    """How some rows are run."""

    numbers: Numbers = Linear
    signed: bool = True
    diagnoses: bool = True
    shrinkage: np.ndarray | None = None
    """The factor for each row's masks."""


class Outcome(NamedTuple):
    log_total: np.ndarray
    """Without what was taken out of the model and of the soft evidence."""
    status: np.ndarray
    log_scale: np.ndarray | float = 0.0
    """ln of what was taken out of the soft evidence."""


def settle(run: Callable[[Attempt, np.ndarray | None], Outcome], first: Attempt) -> np.ndarray:
    """Run all rows, then again those that need it, and return ln of each one's total.

    Args:
        run: Makes an attempt at the rows in some positions, or at all. It keeps their answers.
    """
    log_total, states, log_scale = run(first, None)
    if states.max() < status.REPEAT:
        return log_total + log_scale
    log_total, log_scale = np.array(log_total, float), np.zeros(len(states)) + log_scale
    waiting = [(first, np.arange(len(states)), states)]
    while waiting:
        before, rows, states = waiting.pop()
        for state in np.unique(states[states >= status.REPEAT]):
            some = rows[chosen := states == state]
            shrinkage = np.ones(len(some)) if before.shrinkage is None else before.shrinkage[chosen]
            shrinkage = status.shrunk(states[chosen], log_total[some], shrinkage)
            attempt = Attempt(
                Scaled if state == status.UNDERFLOWED else before.numbers,
                before.signed and state != status.CANCELLED,
                False,
                shrinkage if (shrinkage < 1).any() else None,
            )
            latest, new_states, log_scale[some] = run(attempt, some)
            log_total[some] = status.true_log_total(log_total[some], latest, shrinkage)
            waiting.append((attempt, some, new_states))
    return sum_of_logs(log_total, log_scale)


def row_ports(rows: Rows, shrinkage: np.ndarray | None = None) -> Ports:
    """Return concrete evidence as a program's arguments."""
    if not len(rows.log_weights):
        return {CODES: rows.codes}
    logs = rows.log_weights if shrinkage is None else status.nearer(rows.log_weights, shrinkage)
    return {CODES: rows.codes, logs_of(WEIGHTS): logs}


def answer_block(call: Call, answers: np.ndarray) -> np.ndarray:
    """Fill `answers`, of (entries, rows), and return ln of each row's total."""

    def run(attempt: Attempt, rows: np.ndarray | None) -> Outcome:
        question = call.question if attempt.signed else call.question._replace(signed=False)
        own = call._replace(question=question, numbers=attempt.numbers, diagnoses=attempt.diagnoses)
        if rows is None:
            return _chosen(own, answers, None, usage_of)
        own = own._replace(expected=max(1, call.expected * len(rows) // call.block.rows))
        return _in_groups(own, [rows], answers, attempt.shrinkage, usage_of)

    log_total = settle(run, Attempt(signed=call.settings.precision == "float64"))
    return log_total + tables_of(call.model).log_scale


def _chosen(
    call: Call, answers: np.ndarray, shrinkage: np.ndarray | None, past: History
) -> Outcome:
    while True:
        check(call, route := choose(call, past))
        if (outcome := _followed(call, route, answers, shrinkage, past)) is not None:
            return outcome


def _followed(
    call: Call, route: Route, answers: np.ndarray, shrinkage: np.ndarray | None, past: History
) -> Outcome | None:
    """Return None if the route must be chosen again.

    That is so if it counted on an executable that the model's numbers do not fit, or on a saving
    whose true size is known now that the executable is built.
    """
    if isinstance(route, ByDiagnosis):
        log_total = route.diagnosis.run(answers, route.mesh)
        return Outcome(log_total, np.where(np.isnan(log_total), status.DECLINED, status.FINE))
    if isinstance(route, ByPattern):
        order = np.concatenate(route.groups)
        own = None if shrinkage is None else shrinkage[order]
        with progress(call.block.rows, "rows") as bar:
            found = _in_groups(call, route.groups, answers, own, no_history, bar.update)
        return Outcome(*(array[np.argsort(order)] for array in found))  # type: ignore[index]
    if isinstance(route, ByTargets):
        cut = sum(route.questions[0].widths(call.model.structure.sizes))
        first, second = (
            _chosen(call._replace(question=question), part, shrinkage, past)
            for question, part in zip(route.questions, (answers[:cut], answers[cut:]), strict=True)
        )
        log_total = np.minimum(first.log_total, second.log_total)
        return Outcome(log_total, np.maximum(first.status, second.status), first.log_scale)
    return _one_program(call, route, answers, shrinkage, past is not no_history)


def _in_groups(
    call: Call,
    groups: list[np.ndarray],
    answers: np.ndarray,
    shrinkage: np.ndarray | None,
    past: History,
    count: Callable[[int], object] = int,
) -> Outcome:
    """Answer some groups of rows, each by its own route. The outcome has them one after another."""
    outcomes, done = [], 0
    for group in groups:
        expected = call.expected if len(groups) == 1 else len(group)
        for rows in _pieces(group, len(answers), call.memory):
            room = np.empty((len(answers), len(rows)))
            own = call._replace(block=call.block.take(rows), expected=max(expected, len(rows)))
            shrunk = None if shrinkage is None else shrinkage[done : done + len(rows)]
            outcomes.append(np.broadcast_arrays(*_chosen(own, room, shrunk, past)))
            answers[:, rows], done = room, done + len(rows)
            count(len(rows))
    return Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))


def _pieces(rows: np.ndarray, width: int, memory: int) -> Iterator[np.ndarray]:
    step = max(1, min(memory // 4, _MOST_RERUN_BYTES) // (8 * width + 8))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _one_program(
    call: Call, route: OneProgram, answers: np.ndarray, shrinkage: np.ndarray | None, records: bool
) -> Outcome | None:
    model, numbers, task, option = call.model, call.numbers, route.plan.task, route.option
    assert option is not None
    usage, key = usage_of(task, numbers) if records else Usage(), (option.backend, option.mesh)
    executable = usage.built.get(key)
    if executable and not option.backend.uses_patterns and executable.plan is not route.plan:
        executable = None
    if executable is None:
        earlier = usage.outgrown.get(key)
        arguments = route.plan, option, numbers, model, earlier
        # Threads that choose the same option at once build it once.
        unique = route.plan, key, numbers, model.digest, earlier
        executable = remember(_built, *arguments, key=unique) if records else _built(*arguments)
        usage = usage._replace(built={**usage.built, key: executable})
        if records and option.hoped_saving:
            record(task, numbers, usage)
            if key in usage_of(task, numbers).built:
                return None
    if (bound := executable.bound_to(model)) is None:
        built = {other: own for other, own in usage.built.items() if other != key}
        record(task, numbers, Usage(built=built, outgrown={**usage.outgrown, key: executable}))
        return None
    if records:
        _record(call, route, usage)
    rows, log_scale = rows_of(model.structure, call.block, task.signature)
    written = executable.rows.pieces(
        bound.constants, row_ports(rows, shrinkage), {ANSWERS: answers}
    )
    return Outcome(written[LOG_TOTAL][0], written[status.STATUS][0], log_scale)


def _record(call: Call, route: OneProgram, usage: Usage) -> None:
    numbers, task, rows = call.numbers, route.plan.task, call.block.rows
    record(task, numbers, usage.after(rows))
    if usage.calls and route.asked is task:
        return
    whole = usage_of(key := question_key(task), numbers).after(rows)
    if route.asked is task:
        whole = whole._replace(fresh_seconds=route.plan.planning_seconds + route.seconds)
    else:
        record(route.asked, numbers, usage_of(route.asked, numbers).after(rows))
    record(key, numbers, whole)


def _built(
    plan: Planned, option: Option, numbers: Numbers, model: Model, earlier: Executable | None
) -> Executable:
    if earlier:
        return Executable(earlier.plan, option, numbers, model, earlier)
    if not option.backend.compiles:
        return Executable(plan, option, numbers, model)
    built: dict[Planned, Executable] = {}

    def work_of(candidate: Planned) -> float:
        built[candidate] = Executable(candidate, option, numbers, model)
        return built[candidate].estimate.seconds(2**16, plan.task.memory, 1)

    best = best_plan(plan, numbers, work_of)
    return built.get(best) or Executable(best, option, numbers, model)
