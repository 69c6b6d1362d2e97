"""Approximate posteriors by loopy belief propagation."""

import numbers
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorbn import engine
from tensorbn.advice import option
from tensorbn.engine import DISTRIBUTIONS, Distribution, Stopping, links_of, states_at
from tensorbn.errors import ModelError
from tensorbn.evidence.encode import cases_of
from tensorbn.evidence.traced import traced_cases
from tensorbn.model.model import structure_of
from tensorbn.query.loopy_result import LoopyPosterior, Progress
from tensorbn.query.posterior import Posterior
from tensorbn.query.targets import states_of, targets_of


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
    """Approximate P(target | evidence) by loopy belief propagation, in a model of any width.

    The error has no bound, unless the model has no loop. An iteration sends every message once, in
    time linear in the model's size.

    Args:
        network: A `Network` or a `FactorGraph`.
        evidence: A dict for a single case, or a batch: a list of dicts, a table or an `Evidence`.
            By default, nothing is observed.
        targets: A name, or a list of names. By default, every variable.
        max_iter: The most iterations for any row.
        tol: A row stops once no belief or message changes by this much. By default 1e-9, or 1e-5
            if the query is traced in float32.
        damping: The share of an old message that the new one keeps, from 0 to below 1. It calms
            oscillation.
        messages: Whether the result keeps Pearl's pi and lambda messages.
        memory: A limit on working memory, in bytes. By default, half of what the process may use.

    Returns:
        A mapping from each target's name to its belief, which also says if each row `converged`.
        Axes: rows, unless there is a single case, then states.

    Raises:
        EvidenceError: The evidence does not fit the network.
        ImpossibleEvidence: The messages prove a single concrete case to be impossible.
        ModelError: A name is not a variable, or an option is out of its range.
        TooExpensive: The messages or the result do not fit in memory.

    It works under `jit`, `vmap` and `grad`, with options that are plain numbers. Derivatives are
    those of all `max_iter` iterations.

    >>> tbn.loopy_posterior(tbn.example("asia"), {"xray": "yes", "dysp": "yes"}, "lung")
    lung  yes 0.6144  no 0.3856
    Approximate; converged after 8 iterations.
    """
    structure, limit = structure_of(network, *DISTRIBUTIONS), engine.memory_limit(memory)
    variables, traced = targets_of(structure, targets), engine.is_traced_query(network, evidence)
    if tol is None:
        tol = 1e-5 if traced and jnp.result_type(float) == np.float32 else 1e-9
    stopping = _stopping(max_iter, tol, damping)
    engine.check_layout(structure, limit)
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
        outcome, exact = engine.traced_beliefs(network, given, stopping, kept, messages)
    else:
        cases = cases_of(structure, evidence)
        outcome, exact = engine.beliefs_of(network, cases, stopping, kept, messages, limit)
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
        raise ModelError(
            f"{option('damping')} takes a plain number from 0 to below 1, not {damping!r}."
        )
    return Stopping(int(max_iter), float(tol), float(damping))
