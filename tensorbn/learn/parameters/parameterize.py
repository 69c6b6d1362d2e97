"""A model as a function of unconstrained numbers, for any optimizer."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import jax.numpy as jnp
import numpy as np

from tensorbn.arrays import Array, is_traced, namespace
from tensorbn.errors import ModelError
from tensorbn.learn.parameters.pooling import pooling_of
from tensorbn.model.model import Model
from tensorbn.model.parameters import frozen as read_only

M = TypeVar("M", bound=Model)


def parameterize(
    model: M, frozen: str | Iterable[str] = (), tied: Iterable[Iterable[str]] = ()
) -> tuple[dict[str, Array], Callable[[Mapping[str, Array]], M]]:
    """Finite, unconstrained `params`, and the function `build` for which build(params) = model.

    Each distribution is the softmax of its part of `params["logits"]`, and a noisy-OR strength is
    the sigmoid of one logit. Zeros, ones and `frozen` nodes have no logits, and never change.
    The nodes in a group of `tied` share theirs, starting from their mean. A diagram's utilities
    are in `params["utilities"]` as they are, unless all are frozen.

    `build` follows the precision of traced arguments, and uses float64 for concrete ones.
    """
    pooling = pooling_of(model, frozen, tied)
    kind, structure = type(model), model.structure
    entries, utilities = pooling.start()
    # An entry that the model does not store, the complement of a strength, has a logit of zero.
    stored = np.isin(np.arange(pooling.entries), pooling.slots[pooling.stored])
    positions = np.where(stored, stored.cumsum(), 0).astype(np.int32)
    logits, base = np.log(entries), np.zeros(pooling.entries)
    base[pooling.distributions[~stored]] = logits[~stored]
    start = {"logits": (logits - base[pooling.distributions])[stored]}
    if pooling.utilities:
        start["utilities"] = utilities
    shapes = {key: values.shape for key, values in start.items()}

    def build(params: Mapping[str, Array]) -> M:
        found = _shapes(params)
        if found != shapes:
            raise ModelError(f"build() takes a dict of arrays of shapes {shapes}; got {found}.")
        if is_traced(params):
            params = {key: jnp.asarray(values) for key, values in params.items()}
        else:
            params = {key: np.asarray(values, np.float64) for key, values in params.items()}
        logits = namespace(params["logits"]).pad(params["logits"], (1, 0))[positions]
        leaf = pooling.parameters(pooling.softmax(logits), params.get("utilities"))
        return kind.tree_unflatten(structure, [read_only(leaf)])

    return start, build


def _shapes(params: object) -> object:
    if isinstance(params, Mapping):
        return {key: np.shape(values) for key, values in params.items()}
    return f"a {type(params).__name__}"
