"""Queries inside the caller's `jit`, `vmap` or `grad`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np

from tensorbn.arrays import Array, is_traced
from tensorbn.backends.numbers import Linear, Numbers, Scaled
from tensorbn.engine.chooser import halves_of
from tensorbn.engine.plans import MOST_EFFORT, Planned, Task, plan_for, unsliced
from tensorbn.engine.ports import CELLS, WEIGHTS, holds_tables, logs_of
from tensorbn.engine.question import Question
from tensorbn.engine.refusals import FOREVER, too_large, too_slow
from tensorbn.engine.tables import (
    Tables,
    arguments_of,
    in_callers_precision,
    known_cells,
    patterns_of,
    tables_of,
)
from tensorbn.errors import TooExpensive
from tensorbn.evidence.arrays import Arrays
from tensorbn.evidence.traced import TracedCases, has_tracers
from tensorbn.floats import sum_of_logs
from tensorbn.model.diagram import Utility
from tensorbn.model.model import Model
from tensorbn.model.structure import Structure
from tensorbn.program.derivatives import LOG_TOTAL
from tensorbn.program.program import ANSWERS, CODES, ROW, Port, Program
from tensorbn.runtime.cache import remember
from tensorbn.runtime.machine import cores
from tensorbn.runtime.primitive import call
from tensorbn.runtime.settings import current_settings
from tensorbn.runtime.sharded import over_rows, with_inferred_sharding
from tensorbn.runtime.traced import Function
from tensorbn.runtime.xla import device_memory, local_mesh, usual_promotion

M = TypeVar("M", bound=Model)

_FLOAT32_SURPRISE = 60
"""Beyond e^60 possible rows, many would come near underflow in float32 and have to be rerun."""


class TracedModel(NamedTuple):
    """What a traced query reads of a model, which may itself be concrete."""

    structure: Structure
    tables: Tables
    sparsity: bytes | None
    known: bytes

    @classmethod
    def of(cls, model: Model) -> "TracedModel":
        sparsity = None if is_traced(model.parameters) else model.checked().sparsity
        return cls(
            model.structure, in_callers_precision(tables_of(model)), sparsity, known_cells(model)
        )


def is_traced_query(model: Model, evidence: Any) -> bool:
    return is_traced(model.parameters) or has_tracers(evidence)


def on_any_mesh(function: Callable[[M, TracedCases], Any], model: M, cases: TracedCases) -> Any:
    """Return `function(model, cases)`, whose results have the axes entries and rows."""

    @usual_promotion()
    def rejoined(traced: M | None, fields: tuple) -> Any:
        given = dict(zip(("codes", "likelihoods", "log_likelihoods"), fields, strict=True))
        return function(traced or model, cases._replace(**given))

    traced = model if is_traced(model.parameters) else None
    return with_inferred_sharding(rejoined, traced, cases[1:4], cases.cases.rows)


def evaluate(
    model: TracedModel, question: Question, arrays: Arrays, memory: int, outputs: int | None = None
) -> tuple[Array, Array]:
    """Return the answers, of (entries, rows), and ln of the totals. Invalid input gives NaN.

    Args:
        outputs: How many of the question's outputs to answer, if not all.
    """
    settings, rows = current_settings(), arrays.codes.shape[1]
    room = min(memory, device_memory(local_mesh(one_device=True)))
    task = Task(model.structure, model.sparsity, question, arrays.signature, room, True).interned()
    effort = 1 if isinstance(rows, int) and rows < 2 else MOST_EFFORT // 4
    plan = plan_for(task, Linear, effort, settings.seconds)
    if halves := halves_of(plan, Linear, settings.seconds):
        answers, logs = zip(
            *(evaluate(model, half, arrays, memory) for half in halves), strict=True
        )
        return jnp.concatenate(answers), jnp.minimum(*logs)
    _check(plan, Linear, rows if isinstance(rows, int) else 1)
    choices = settings.lowering, arrays.has_logs, outputs
    function = remember(_function, plan, model.known, settings.seconds, *choices)

    layout, ports = plan.factors.layout, function.program.arguments
    shared = arguments_of(layout, model.tables, ports)
    for port in filter(holds_tables, ports):
        shared.setdefault(logs_of(port), np.zeros(shared[port].shape))
    shared = {name: jnp.asarray(array, float) for name, array in shared.items()}
    by_row = {CODES: arrays.codes, WEIGHTS: arrays.weights, logs_of(WEIGHTS): arrays.logs}
    results = over_rows(lambda shared, own: call(function, shared | own), shared, by_row)
    scales = jnp.asarray(arrays.log_scale, float) + jnp.asarray(model.tables.log_scale, float)
    log_total = sum_of_logs(results[LOG_TOTAL][0], scales)
    return jnp.where(log_total > -np.inf, results[ANSWERS], np.nan), log_total


def _check(plan: Planned, numbers: Numbers, rows: int) -> None:
    limit, memory = current_settings().seconds, plan.task.memory
    needed, seconds = plan.least_bytes(numbers), plan.least_seconds(rows)
    if needed <= memory:
        seconds = min(plan.on_numpy(numbers).seconds(rows, memory, cores()), 20 * seconds)
    if seconds > min(limit, FOREVER):
        whole = unsliced(plan.task).least_bytes(numbers)
        raise too_slow(seconds, limit, plan.work(rows), whole, memory)
    if needed > memory:
        raise too_large(needed, plan.work(), memory)


def _function(
    plan: Planned,
    known: bytes,
    seconds: float,
    lowering: str | None,
    has_logs: bool,
    outputs: int | None,
) -> Function:
    task, fallback = plan.task, plan
    # The rerun's gates should not subtract. If that costs too much, a row that cancels gets NaN.
    unsigned = replace(task, question=task.question._replace(signed=False))
    for candidate in [unsigned] * bool(plan.program.margins) + [task]:
        try:
            _check(found := plan_for(candidate, Scaled, plan.effort, seconds), Scaled, 1)
        except TooExpensive:
            continue
        fallback = found
        break
    layout = plan.factors.layout
    ports = {**plan.program.arguments, **fallback.program.arguments, CELLS: layout.ports[CELLS]}

    def with_ports(program: Program) -> Program:
        kept = program.outputs[:outputs]
        results = {ANSWERS: Port(ROW, sum(program.entries[output.value] for output in kept))}
        return replace(program, outputs=kept, arguments=ports, results=results)

    program = with_ports(plan.program)
    structure, observed = task.structure, {*task.signature.coded, *task.signature.weighted}
    surprise = sum(math.log(structure.sizes[variable]) for variable in observed)
    # No total tells if utilities leave float32's range, and subtraction needs the digits.
    float64 = surprise > _FLOAT32_SURPRISE or has_logs or bool(structure.of_kind(Utility))
    return Function(
        program,
        program if fallback is plan else with_ports(fallback.program),
        patterns_of(layout, known, ports),
        task.memory,
        lowering,
        float64 or bool(program.margins or program.slices),
    )
