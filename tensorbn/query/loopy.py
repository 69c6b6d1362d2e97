"""Approximate posteriors by loopy belief propagation."""

import numbers
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorbn.arrays import namespace
from tensorbn.errors import ModelError, TooExpensive
from tensorbn.evidence.block import Cases
from tensorbn.evidence.encode import cases_of
from tensorbn.evidence.traced import TracedCases, traced_cases
from tensorbn.model.factor_graph import FactorGraph
from tensorbn.model.labels import GAP
from tensorbn.model.model import Model, structure_of
from tensorbn.model.structure import Structure
from tensorbn.query.answer import check_result_size, impossible_evidence, memory_limit
from tensorbn.query.loopy_graph import Spreader, links_of, states_at, sweep_of, term_count
from tensorbn.query.loopy_result import LoopyPosterior, Progress
from tensorbn.query.posterior import Posterior
from tensorbn.query.question import DISTRIBUTIONS, Distribution
from tensorbn.query.signature import Signature, rows_of
from tensorbn.query.targets import states_of, targets_of
from tensorbn.query.traced import arrays_of, is_traced_query, normalized
from tensorbn.run.circuit import MOST_TERMS
from tensorbn.run.loopy import Propagation
from tensorbn.run.loopy_iteration import Outcome, Stopping
from tensorbn.run.loopy_traced import TERMS, TracedPropagation
from tensorbn.run.machine import default_memory
from tensorbn.wording import size_text

_TERM_BYTES = 64
"""The peak while a sweep is built and cut into tiles."""


def loopy_posterior(
    network: Distribution,
    evidence: Any = None,
    targets: str | Iterable[str] | None = None,
    *,
    max_iter: int = 100,
    tol: float | None = None,
    damping: float = 0.0,
    messages: bool = False,
    memory: float | None = None,
) -> LoopyPosterior:
    """An approximation of P(target | evidence), with no bound on its error unless there is no loop.

    An iteration sends every message once, in time linear in the model's size. A row stops after
    `max_iter` of them, or once no belief or message changes by `tol` (1e-9, or 1e-5 if traced in
    float32). `damping` is the share of an old message that the new one keeps, which calms
    oscillation. With `messages`, the result keeps Pearl's pi and lambda.
    """
    structure, limit = structure_of(network, *DISTRIBUTIONS), memory_limit(memory)
    variables, traced = targets_of(structure, targets), is_traced_query(network, evidence)
    if tol is None:
        tol = 1e-5 if traced and jnp.result_type(float) == np.float32 else 1e-9
    stopping = _stopping(max_iter, tol, damping)
    if (size := _TERM_BYTES * term_count(structure)) > max(limit, default_memory()):
        raise TooExpensive(
            f"Laying out this model's messages would take {size_text(size)}. Raise memory=, or "
            "try find_gates on its largest tables.",
            size,
            max(limit, default_memory()),
        )
    names, sizes = structure.names, structure.sizes
    links = (
        tuple((names[v], names[n], sizes[v]) for v, n in links_of(structure)) if messages else ()
    )
    # The messages come last among the answers.
    beliefs = states_at(structure, variables)
    kept = np.r_[beliefs, np.arange(-2 * sum(size for *_, size in links), 0, dtype=np.int32)]

    if traced:
        given = traced_cases(structure, evidence)
        cases = given.cases
        outcome, exact = _traced(network, given, stopping, kept, messages)
    else:
        cases = cases_of(structure, evidence)
        outcome, exact = _concrete(network, cases, stopping, kept, messages, limit)
    values, possible, residual, iterations = (
        array[..., 0][()] if cases.single else array for array in outcome
    )
    return LoopyPosterior(
        Posterior(states_of(structure, variables), values[: len(beliefs)], possible, cases.index),
        Progress(possible & (residual <= tol), iterations, residual),
        values[len(beliefs) :].T,
        links,
        exact,
    )


def _stopping(max_iter: int, tol: float, damping: float) -> Stopping:
    if not isinstance(max_iter, numbers.Integral) or not 1 <= max_iter < 2**31:
        raise ModelError(f"max_iter= takes a whole number from 1 to 2**31 - 1, not {max_iter!r}.")
    if not isinstance(tol, numbers.Real) or not 0 <= tol < 1:
        raise ModelError(f"tol= takes a change in probability, from 0 to below 1, not {tol!r}.")
    if not isinstance(damping, numbers.Real) or not 0 <= damping < 1:
        raise ModelError(f"damping= takes a plain number from 0 to below 1, not {damping!r}.")
    return Stopping(int(max_iter), float(tol), float(damping))


@lru_cache(maxsize=8)
def _propagation(
    structure: Structure, known: bytes, messages: bool, batch: bool, traced: bool
) -> Any:
    """`known` is as in `Normalized`: a sweep leaves out the zeros that it shows."""
    non_zero = np.frombuffer(known, np.int8) != 0
    sweep = sweep_of(structure, non_zero, TERMS if traced else MOST_TERMS, messages)
    return (TracedPropagation if traced else Propagation)(sweep, batch=batch)


def _concrete(
    model: Model, cases: Cases, stopping: Stopping, kept: np.ndarray, messages: bool, memory: int
) -> tuple[Outcome, bool]:
    structure, rows = model.structure, cases.rows
    check_result_size(8 * len(kept) * max(rows, 1), memory)
    cells, known, *_ = normalized(model)
    if isinstance(model, FactorGraph):
        given = model.checked().parameters
        if (cells[given > 0] < np.finfo(float).tiny).any():  # Scaling lost them, and is optional.
            cells, known = given, np.where(given > 0, GAP, 0).astype(np.int8).tobytes()
    propagation = _propagation(structure, known, messages, rows > 1, False)
    stopping = stopping._replace(max_iter=1) if propagation.exact else stopping
    outcome = Outcome(
        np.empty((len(kept), rows)), np.empty(rows, bool), np.empty(rows), np.empty(rows, np.int32)
    )
    for start, block in cases.blocks():
        weighted = tuple(sorted({*block.likelihoods, *block.log_likelihoods}))
        laid_out, _ = rows_of(structure, block, Signature((), block.variables, weighted))
        spread = Spreader(structure, block.variables, weighted)
        for own, found in propagation(cells, stopping, laid_out, spread, memory):
            for whole, part in zip(outcome, _shown(found, kept, found.possible), strict=True):
                whole[..., start + own] = part
        if cases.single and not outcome.possible[0]:
            raise impossible_evidence(model, block)
    return outcome, propagation.exact


def _traced(
    model: Model, cases: TracedCases, stopping: Stopping, kept: np.ndarray, messages: bool
) -> tuple[Outcome, bool]:
    structure = model.structure
    cells, known, model_scale = normalized(model)
    signature, logged, rows, weights, row_scale = arrays_of(structure, cases)
    propagation = _propagation(structure, known, messages, rows.size > 1, True)
    stopping = stopping._replace(max_iter=1) if propagation.exact else stopping
    linear = jnp.concatenate([jnp.zeros((0, rows.size)), *weights.values()])
    spread = Spreader(structure, signature.coded, logged, tuple(weights))
    found = propagation.run(stopping, jnp.asarray(cells, float), spread(rows, linear))
    valid = jnp.asarray(row_scale, float) + jnp.asarray(model_scale, float) > -np.inf
    return _shown(found, kept, found.possible & valid), propagation.exact


def _shown(found: Outcome, kept: np.ndarray, possible: Any) -> Outcome:
    xp = namespace(found.answers)
    answers, residual = (
        xp.where(possible, a, np.nan) for a in (found.answers[kept], found.residual)
    )
    return Outcome(answers, possible, residual, found.iterations)
