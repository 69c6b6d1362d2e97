"""Code that serves NumPy and JAX alike."""

import json
from typing import Any, TypeAlias, TypeVar

import jax
import numpy as np

Array: TypeAlias = Any
"""A NumPy array, a JAX array or a tracer."""
Class = TypeVar("Class", bound=type[Any])


def namespace(*arrays: Array) -> Any:
    """NumPy if all the arrays are NumPy's, and otherwise `jax.numpy`."""
    for array in arrays:
        if not isinstance(array, np.ndarray | np.generic):
            return jax.numpy
    return np


def is_traced(tree: Any) -> bool:
    """Whether any leaf belongs to a JAX transformation in progress."""
    if isinstance(tree, np.ndarray):
        return False
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def exportable_pytree(cls: Class) -> Class:
    """Register a pytree that a saved `jax.export` can take or return. Its static part is JSON."""
    jax.tree_util.register_pytree_node_class(cls)
    jax.export.register_pytree_node_serialization(
        cls,
        serialized_name=f"tensorbn.{cls.__name__}",
        serialize_auxdata=lambda static: json.dumps(static).encode(),
        deserialize_auxdata=lambda text: _as_tuples(json.loads(text)),
    )
    return cls


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def segment_sum(values: Array, segments: np.ndarray, count: int) -> Array:
    """The sum of the values in each of `count` segments."""
    if isinstance(values, np.ndarray):
        return np.bincount(segments, values, count)
    return jax.ops.segment_sum(values, segments, count)


def segment_max(values: Array, segments: np.ndarray, count: int) -> Array:
    """Minus infinity for an empty segment. It has no derivative."""
    if isinstance(values, np.ndarray):
        np.maximum.at(largest := np.full(count, -np.inf), segments, values)
        return largest
    return jax.ops.segment_max(jax.lax.stop_gradient(values), segments, count)
