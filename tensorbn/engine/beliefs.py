"""Loopy belief propagation: one iteration is a circuit, which the runtime repeats."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from tensorbn import costs
from tensorbn.advice import option, worded
from tensorbn.arrays import Array, namespace
from tensorbn.backends.backend import Xla
from tensorbn.backends.circuit.levels import Levels
from tensorbn.backends.circuit.loop import TileLoop
from tensorbn.backends.circuit.sums import MOST_TERMS
from tensorbn.backends.numbers import Linear, Scaled
from tensorbn.engine import eager
from tensorbn.engine.answers import impossible_evidence
from tensorbn.engine.history import record, usage_of
from tensorbn.engine.options import xla_for
from tensorbn.engine.refusals import check_result_size
from tensorbn.engine.tables import known_cells, tables_of
from tensorbn.errors import TooExpensive
from tensorbn.evidence.arrays import arrays_of
from tensorbn.evidence.block import Block, Cases, blank_codes
from tensorbn.evidence.signature import Signature, rows_of
from tensorbn.evidence.traced import TracedCases
from tensorbn.loopy.circuit import Iteration
from tensorbn.loopy.graph import iteration_of, spread, states_at, term_count
from tensorbn.loopy.iteration import LOGS, Outcome, Propagation, Stopping, Weights
from tensorbn.loopy.numbers import Guarded, Smooth
from tensorbn.loopy.traced import TERMS, TracedPropagation
from tensorbn.model.labels import GAP
from tensorbn.model.model import Model
from tensorbn.model.structure import Structure
from tensorbn.program.program import CODES
from tensorbn.runtime import status
from tensorbn.runtime.cache import remember
from tensorbn.runtime.host import Pieces, pieces_of
from tensorbn.runtime.machine import default_memory
from tensorbn.runtime.settings import current_settings
from tensorbn.runtime.xla import can_compile, usual_promotion
from tensorbn.wording import size_text

_MOST_BLOCK_BYTES = 2**27


class Beliefs(NamedTuple):
    outcome: Outcome
    exact: bool
    """Whether the model has no loops."""


def _iteration(structure: Structure, known: bytes, messages: bool, most_terms: int) -> Iteration:
    """An iteration leaves out the zeros among the `known` cells."""
    return iteration_of(structure, np.frombuffer(known, np.int8) != 0, most_terms, messages)


def check_layout(structure: Structure, memory: int) -> None:
    """Refuse a model whose circuit could not be built."""
    size, limit = costs.EXPAND_TERM_BYTES * term_count(structure), max(memory, default_memory())
    if size > limit:
        raise TooExpensive(
            f"Laying out this model's messages would take {size_text(size)}. Raise "
            f"{option('memory')}, or try {worded('find_gates', 'infer --find-gates')} on its "
            "largest tables.",
            size,
            limit,
        )


def _pieces(
    iteration: Iteration, numbers: Any, backend: Xla | None, mesh: Mesh | None, memory: int, *_: Any
) -> Pieces:
    sums = iteration.sums
    runner = Levels(sums) if backend is None else TileLoop(sums, backend.style(sums))
    stage = Propagation(iteration, runner, Guarded if numbers is Linear else Smooth)
    return pieces_of(stage, (), numbers, stage.price, len(sums.results["answers"]), mesh, memory)


def beliefs_of(
    model: Model, cases: Cases, stopping: Stopping, kept: np.ndarray, messages: bool, memory: int
) -> Beliefs:
    """Propagate concrete rows, and return the `kept` entries of the beliefs and the messages."""
    structure, rows = model.structure, cases.rows
    check_result_size(8 * len(kept) * max(rows, 1), memory)
    known = remember(known_cells, model, key=(structure, model.checked().digest))
    iteration = remember(_iteration, structure, known, messages, MOST_TERMS)
    stopping = stopping._replace(max_iter=1) if iteration.exact else stopping
    cells, logs, *_ = tables_of(model)
    outcome = Outcome(
        np.empty((len(kept), rows)), np.empty(rows, bool), np.empty(rows), np.empty(rows, np.int32)
    )

    def propagate(block: Block, first: int) -> None:
        def run(attempt: eager.Attempt, some: np.ndarray | None) -> eager.Outcome:
            at = np.arange(block.rows) if some is None else some
            ports, numbers = (
                _ports(structure, block if some is None else block.take(at)),
                attempt.numbers,
            )
            # As for exact queries, compiling waits until the calls so far suggest that it will pay.
            usage, numpy = (
                usage_of((iteration,), Linear),
                remember(_pieces, iteration, Linear, None, None, memory),
            )
            lanes = rows - first if some is None else len(some)
            each = numpy.price.call + lanes * numpy.price.lane
            seconds = each * min(stopping.max_iter, costs.EXPECTED_ITERATIONS)
            stake = seconds + costs.EXPECTED_CALLS_PER_PAST_CALL * usage.calls
            pieces, settings = numpy, current_settings()._replace(precision="float64")
            if numbers is Scaled or (
                can_compile() and (settings.lowering or stake > 2 * costs.COMPILE_SECONDS)
            ):
                backend, mesh = xla_for(2**12 if rows > 1 else 1, settings, memory)
                pieces = remember(_pieces, iteration, numbers, backend, mesh, memory, len(ports))
            record((iteration,), Linear, usage._replace(calls=usage.calls + seconds))
            written = pieces(
                pieces.prepare(
                    {"cells": cells, LOGS: logs, "stopping": stopping, "patient": some is not None}
                ),
                ports,
            )
            found = Outcome(written["answers"], *(written[name][0] for name in Outcome._fields[1:]))
            for whole, part in zip(outcome, _shown(found, kept, found.possible), strict=True):
                whole[..., slice(first, first + len(at)) if some is None else first + at] = part
            states = np.where(found.unsettled(stopping), status.REPEAT, status.FINE)
            states[np.isnan(found.residual) & (numbers is Linear)] = status.UNDERFLOWED
            return eager.Outcome(np.zeros(len(at)), states)

        eager.settle(run, eager.Attempt())

    step = max(1, min(memory, _MOST_BLOCK_BYTES) // (16 * len(iteration.sums.results["answers"])))
    for start in range(0, rows, step):
        propagate(block := cases.read(start, min(start + step, rows)), start)
        if cases.single and not outcome.possible[0]:
            raise impossible_evidence(model, block)
    return Beliefs(outcome, iteration.exact)


def _ports(structure: Structure, block: Block) -> dict[str, np.ndarray]:
    """Lay evidence out for every variable, so that other columns need no other executable."""
    codes = blank_codes(structure, len(structure.sizes), block.rows)
    codes[list(block.variables)] = block.codes
    if not (weighted := tuple(sorted({*block.likelihoods, *block.log_likelihoods}))):
        return {CODES: codes}
    logs = np.zeros((sum(structure.sizes), block.rows))
    laid_out, _ = rows_of(structure, block, Signature((), (), weighted))
    logs[states_at(structure, weighted)] = laid_out.log_weights
    return {CODES: codes, LOGS: logs}


@usual_promotion()
def traced_beliefs(
    model: Model, cases: TracedCases, stopping: Stopping, kept: np.ndarray, messages: bool
) -> Beliefs:
    """As `beliefs_of`, for a traced model or traced evidence."""
    structure, tables = model.structure, tables_of(model)
    arrays = arrays_of(structure, cases)
    iteration = remember(_iteration, structure, known_cells(model), messages, TERMS)
    propagation = remember(TracedPropagation, iteration, cases.cases.rows > 1)
    stopping = stopping._replace(max_iter=1) if iteration.exact else stopping
    coded, states = np.array(arrays.signature.coded, int), sum(structure.sizes)
    weighted = states_at(structure, arrays.signature.weighted)
    allowed = iteration.allowed(spread(arrays.codes, coded, len(structure.sizes), GAP))
    logs = spread(arrays.logs, weighted, states, 0) if len(weighted) else None
    weights = Weights(allowed * spread(arrays.weights, weighted, states, 1), logs)
    cells = jnp.asarray(tables.cells, float)
    cells = cells if tables.logs is None else cells * jnp.exp(jnp.asarray(tables.logs, float))
    found = propagation.run(stopping, cells, weights)
    valid = arrays.log_scale + jnp.asarray(tables.log_scale, float) > -np.inf
    return Beliefs(_shown(found, kept, found.possible & valid), iteration.exact)


def _shown(found: Outcome, kept: np.ndarray, possible: Array) -> Outcome:
    xp = namespace(found.answers)
    answers, residual = (
        xp.where(possible, a, np.nan) for a in (found.answers[kept], found.residual)
    )
    return Outcome(answers, possible, residual, found.iterations)
