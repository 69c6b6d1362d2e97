"""Fitting a network's numbers to rows that may have gaps and hidden variables."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import optax

from tensorbn.arrays import is_traced
from tensorbn.engine import check_result_size, memory_limit
from tensorbn.errors import ModelError
from tensorbn.learn.parameters.checkpoint import Checkpoint
from tensorbn.learn.parameters.dataset import sample_of
from tensorbn.learn.parameters.methods import Descent, ExpectationMaximization, Method
from tensorbn.learn.parameters.objective import Objective
from tensorbn.learn.parameters.pooling import Pooling, leaders_of, pooling_of
from tensorbn.learn.parameters.prior import confidence_cells, prior_cells, without_zeros
from tensorbn.learn.parameters.processes import Processes
from tensorbn.learn.parameters.restart import Restart
from tensorbn.learn.parameters.search import Search
from tensorbn.learn.parameters.settings import check_settings
from tensorbn.learn.parameters.starts import starts_of
from tensorbn.model.model import structure_of
from tensorbn.model.network import Network
from tensorbn.notebook import Drawable
from tensorbn.wording import counted

_RESTART_BYTES = 400
"""For each cell, with an optimizer's memory."""
_TIE = 1e-8
"""Restarts that differ by less for each row have found equally good networks."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Drawable):
    """The best restart of a fit. Its figures are summed over the rows, without the prior."""

    network: Network
    log_likelihood: float
    history: np.ndarray
    """After each iteration: the log-likelihood, or the squared error if that is the `loss`."""
    converged: bool
    loss: str
    restarts: np.ndarray
    """The last of each restart's history."""
    free_parameters: int
    rows: float
    """Their total weight."""

    @property
    def iterations(self) -> int:
        return len(self.history)

    @property
    def bic(self) -> float:
        """-2 ln L + (free parameters) ln (rows). Lower is better."""
        return -2 * self.log_likelihood + self.free_parameters * math.log(self.rows)

    def __repr__(self) -> str:
        error = f"squared error {self.history[-1]:.10g}, " if self.loss == "squared" else ""
        return (
            f"<Fit: {error if self.iterations else ''}log-likelihood {self.log_likelihood:.10g}, "
            f"BIC {self.bic:.10g}, {'converged' if self.converged else 'NOT converged'} after "
            f"{counted(self.iterations, 'iteration')}>"
        )


def fit(
    network: Network,
    rows: Any,
    method: str = "em",
    *,
    prior: float | Mapping[str, Any] = 0.0,
    confidence: float | Mapping[str, Any] = 0.0,
    restarts: int = 1,
    seed: int | None = 0,
    max_iter: int = 2000,
    tol: float = 1e-10,
    weights: Any = None,
    frozen: str | Iterable[str] = (),
    tied: Iterable[Iterable[str]] = (),
    loss: str = "likelihood",
    target: str | None = None,
    optimizer: optax.GradientTransformation | None = None,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    distributed: bool = True,
    memory: float | None = None,
) -> Fit:
    """Fit a network's numbers to rows, by maximizing sum_rows weight ln P(row) + sum prior ln p.

    Args:
        network: The structure, and the numbers to start from. A distribution of which the rows say
            nothing keeps its numbers.
        rows: Evidence of any form. Any cell may be a gap, and a variable with no column is hidden.
        method: "em", or "gradient" for Adam and then L-BFGS.
        prior: A count added to every probability, or a dict of counts or arrays of them by name.
            Without one, zeros stay zero. Those of a function of its parents always do.
        confidence: How many rows the network's own numbers count as, in each distribution. Or a
            dict by name, of counts or of arrays with a count for each row. It adds to `prior`.
        restarts: How many starts to try. All but the first are random.
        seed: A whole number, which repeats a run, or None.
        max_iter: The most passes over the rows.
        tol: A restart has converged when an iteration gains less than this for each row.
        weights: How many times each row counts: a column's name, or a number for each row.
        frozen: The names of nodes that keep their numbers.
        tied: Groups of names of nodes that share their numbers.
        loss: "likelihood", or "squared" to minimize
            sum_rows sum_a (P(`target` = a | the rest of the row) - [the row has a])^2.
        target: The variable to predict, for the squared loss.
        optimizer: Any of optax's, for the gradient method.
        progress: Whether to show a bar. By default, in a terminal or a notebook.
        checkpoint: A file in which the fit saves its state, and from which it goes on.
        distributed: Under `jax.distributed`, whether every process calls this with its own rows.
        memory: A limit on working memory, in bytes.

    Returns:
        A `Fit`, whose `network` has the same structure. It does not work under `jit`.

    Raises:
        ImpossibleEvidence: The network gives a row probability zero.
        EvidenceError: The rows do not fit the network.
        ModelError: An option is not valid.
        TooExpensive: The network is too wide for the limits.

    >>> rows = pd.DataFrame({"A": ["no", "yes", "yes", "yes"]})
    >>> tbn.fit(tbn.Network.from_data(rows), rows).network["A"].table().tolist()
    [0.25, 0.75]
    """
    structure, limit = structure_of(network, Network), memory_limit(memory)
    if is_traced(network):
        raise ModelError("The starting network must be concrete. Fit it outside jit.")
    check_settings(method, loss, target, optimizer, restarts, seed, max_iter, tol)
    processes = Processes(distributed and jax.process_count() > 1)
    with processes.failing_together():
        network, pooling, counts = _prepared(network.checked(), prior, confidence, frozen, tied)
        check_result_size(_RESTART_BYTES * restarts * len(pooling.cells), limit)
        sample = sample_of(network, rows, weights, target)
    own = structure.families, network.digest, pooling.slots, counts, method, target, restarts, seed
    if len(np.unique(processes.each(_digest(*own)), axis=0)) > 1:
        raise ModelError("Every process must pass fit() the same network and the same options.")
    weight, hidden = sample.survey(network, processes)
    objective = Objective(network, pooling, sample, hidden, limit)

    mover: Method = (
        ExpectationMaximization(pooling) if method == "em" else Descent(pooling, weight, optimizer)
    )
    if seed is None:
        seed = int(processes.each(np.array(np.random.default_rng().integers(2**63)))[0])

    def counts_at(entries: np.ndarray) -> np.ndarray:
        found = processes.total(objective([entries]))[0, :-1]
        return np.where(np.isfinite(found), found, 0)  # The search reports an impossible row.

    starts = starts_of(network, pooling, hidden, restarts, seed, counts_at)
    runs = [Restart(mover.start(entries), entries) for entries in starts]
    saver = None
    if checkpoint is not None:
        marks = processes.each(_digest(*own, jax.tree.structure(runs), sample.arrays))
        runs = (saver := Checkpoint(checkpoint, marks.tobytes(), processes)).resume(runs)
    one_step = method == "em" and bool(processes.each(np.array(objective.is_counted)).all())
    search = Search(objective, mover, counts, tol * weight, one_step, processes)
    if not search.run(runs, max_iter, saver, progress):
        raise sample.impossible(network)

    best = max(runs, key=lambda run: run.objective)
    if not hidden and runs[0].objective >= best.objective - _TIE * weight:
        best = runs[0]  # Where the rows leave a choice, chance should not make it.
    fitted = Network(Network.tree_unflatten(structure, [pooling.parameters(best.entries)]).nodes)
    notes = (replace(own, is_guess=False) if own.is_guess else own for own in structure.notes)
    fitted = fitted.noted(notes, structure.home)
    sign, log = 1, best.values[-1]
    if target is not None:
        sign, log = -1, processes.total(np.array(sample.log_likelihood(fitted, limit)))
    return Fit(
        fitted,
        float(log),
        sign * best.values[1:],
        search.has_converged(best),
        loss,
        sign * np.array([run.values[-1] for run in runs]),
        pooling.free_parameters,
        weight,
    )


def _prepared(
    network: Network,
    prior: Any,
    confidence: Any,
    frozen: str | Iterable[str],
    tied: Iterable[Iterable[str]],
) -> tuple[Network, Pooling, np.ndarray]:
    """Return the network to start from, its pooling, and the prior's count for each entry."""
    names, cells = (
        network.names,
        prior_cells(network, prior) + confidence_cells(network, confidence),
    )
    fixed, leaders = network.structure.variables(frozen), leaders_of(network.structure, tied)
    network = without_zeros(network, cells, fixed, leaders)
    pairs = [(names[leader], names[variable]) for variable, leader in leaders.items()]
    pooling = pooling_of(network, [names[variable] for variable in fixed], pairs)
    # Tied nodes have one distribution, and so one prior: the mean of theirs.
    return network, pooling, pooling.pool(cells) / pooling.pool(np.ones_like(cells))


def _digest(*parts: Any) -> np.ndarray:
    """The same in every process, which Python's own hash of a text is not."""
    hashed = hashlib.sha256()
    for leaf in jax.tree.leaves(parts):
        is_array = isinstance(leaf, np.ndarray)
        hashed.update(np.ascontiguousarray(leaf).data if is_array else repr(leaf).encode())
    return np.frombuffer(hashed.digest(), np.uint8)
