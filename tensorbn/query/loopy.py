"""Approximate posteriors by loopy belief propagation."""

import numbers
from collections.abc import Iterable
from typing import Any

import jax.numpy as jnp
import numpy as np

from tensorbn import engine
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
    """An approximation of P(target | evidence), with no bound on its error unless there is no loop.

    An iteration sends every message once, in time linear in the model's size. A row stops after
    `max_iter` of them, or once no belief or message changes by `tol` (1e-9, or 1e-5 if traced in
    float32). `damping` is the share of an old message that the new one keeps, which calms
    oscillation. With `messages`, the result keeps Pearl's pi and lambda.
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
        raise ModelError(f"damping= takes a plain number from 0 to below 1, not {damping!r}.")
    return Stopping(int(max_iter), float(tol), float(damping))
