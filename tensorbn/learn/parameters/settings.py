"""The arguments of `fit`, checked."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import optax

from tensorbn.errors import ModelError
from tensorbn.learn.parameters.pooling import Pooling
from tensorbn.model.gates.gate import Gate
from tensorbn.model.network import Network


def check_settings(
    method: Any,
    loss: Any,
    target: Any,
    optimizer: Any,
    restarts: Any,
    seed: Any,
    max_iter: Any,
    tol: Any,
) -> None:
    if method not in ("em", "gradient"):
        raise ModelError(f'method= takes "em" or "gradient", not {method!r}.')
    if loss not in ("likelihood", "squared"):
        raise ModelError(f'loss= takes "likelihood" or "squared", not {loss!r}.')
    if (loss == "squared") != (target is not None):
        raise ModelError('loss="squared" and target=, the variable to predict, go together.')
    if method == "em" and (loss == "squared" or optimizer is not None):
        raise ModelError('loss="squared" and optimizer= need method="gradient".')
    if not isinstance(optimizer, optax.GradientTransformation | None):
        raise ModelError(
            f"optimizer= takes one of optax's, such as optax.adam(0.1), not {optimizer!r}."
        )
    seed = 0 if seed is None else seed
    wholes = ("restarts", restarts, 1), ("max_iter", max_iter, 0), ("seed", seed, 0)
    for name, value, least in wholes:
        if not isinstance(value, numbers.Integral) or int(value) < least:
            raise ModelError(f"{name}= takes a whole number, at least {least}, not {value!r}.")
    if not (isinstance(tol, numbers.Real) and 0 <= float(tol) < math.inf):
        raise ModelError(f"tol= takes a number, at least 0, not {tol!r}.")


def prior_counts(network: Network, pooling: Pooling, prior: Any) -> np.ndarray:
    """By entry. Tied nodes have one distribution, and so one prior: the mean of theirs."""
    cells = np.zeros(len(pooling.cells))
    if not isinstance(prior, Mapping):
        cells[:] = _counts(prior, (), "prior=")
    for name, given in prior.items() if isinstance(prior, Mapping) else ():
        node = network.node(variable := network.structure.variable(name))
        shape = node.rows().shape if isinstance(node, Gate) else node.family.shape
        here = slice(*pooling.offsets[variable : variable + 2])
        cells[here] = _counts(given, shape, f'The prior of "{name}"').ravel()
    return pooling.pool(cells) / pooling.pool(np.ones_like(cells))


def _counts(given: Any, shape: tuple[int, ...], what: str) -> np.ndarray:
    try:
        counts = np.broadcast_to(np.asarray(given, np.float64), shape)
    except (TypeError, ValueError):
        other = f"an array of shape {shape}" if shape else "a dict by name"
        raise ModelError(f"{what} takes a count or {other}, not {given!r}.") from None
    if not ((counts >= 0) & (counts < math.inf)).all():
        raise ModelError(f"{what} takes counts that are finite and not negative, not {given!r}.")
    return counts
