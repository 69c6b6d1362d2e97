"""The arguments of `fit`, checked."""

import math
import numbers
from typing import Any

import optax

from tensorbn.advice import option
from tensorbn.errors import ModelError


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
        raise ModelError(f"{option('tol')} takes a number, at least 0, not {tol!r}.")
