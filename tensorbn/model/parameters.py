"""A node's numbers, from arrays, lists, or pandas objects whose labels decide their places."""

import sys
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from tensorbn.arrays import Array
from tensorbn.errors import ModelError
from tensorbn.model.axes import Axis, Headed


def frozen(array: Array) -> Array:
    """Return the array itself, made read-only if it is NumPy's."""
    if isinstance(array, np.ndarray):
        array.setflags(write=False)
    return array


def as_parameters(name: str, values: Any) -> Array:
    """Return a private float64 copy of concrete values, or a JAX array of traced ones."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return frozen(np.array(values, dtype=np.float64, order="C"))
    except jax.errors.TracerArrayConversionError:
        return jax.numpy.asarray(values)
    except (TypeError, ValueError) as error:
        raise ModelError(
            f'Node "{name}": the values are not a rectangular array of numbers ({error}).'
        ) from None


def labelled_parameters(
    name: str, values: Any, parents: Sequence[str], states: tuple[str, ...] = ()
) -> tuple[Array, tuple[Axis, ...]]:
    """Return the values as `as_parameters` does, and what their labels say of the parents' axes.

    The array has an axis for each parent and, if there are `states`, a last one in their order.
    A probability that the labels leave out is zero, as after `value_counts`. The axes are an empty
    tuple where there are no labels.
    """
    if not has_labels(values):
        return as_parameters(name, values), ()
    if isinstance(values, list | tuple):  # Its own axis has no labels, but its items' axes do.
        parts = [labelled_parameters(name, item, parents[1:], states) for item in values]
        if len(inner := {axes or (None,) * len(parents[1:]) for _, axes in parts}) > 1:
            raise ModelError(f'Node "{name}": the parts of its values differ in their labels.')
        return as_parameters(name, [part for part, _ in parts]), (None, *inner.pop())
    variables = [*parents, name] if states else list(parents)
    array, axes = _unstacked(name, _as_pandas(values), variables, 0.0 if states else np.nan)
    if states and (order := axes.pop().order(name, name, states, partial=True)):
        array = np.concatenate([array, np.zeros_like(array[..., :1])], -1)[..., order]
    return as_parameters(name, array), tuple(axes)


def has_labels(values: Any) -> bool:
    """Return whether the values are, or hold, a Series or a table with named columns."""
    if isinstance(values, list | tuple):
        return bool(values) and not np.isscalar(values[0]) and any(map(has_labels, values))
    if isinstance(values, np.ndarray | float | int):
        return False
    pandas = sys.modules.get("pandas")  # It is slow to import, and whoever passes its objects has.
    return hasattr(values, "columns") or bool(pandas and isinstance(values, pandas.Series))


def _as_pandas(values: Any) -> Any:
    return values if hasattr(values, "axes") else values.to_pandas()


def _unstacked(
    name: str, values: Any, variables: Sequence[str], missing: float
) -> tuple[np.ndarray, list[Headed]]:
    """Return a pandas object as an array with an axis for each variable, and each axis' labels.

    Each level of the index and of the columns is a variable: the one whose name it has, or else
    the next in order.
    """
    levels = [
        (side, index.get_level_values(level))
        for side, index in enumerate(values.axes)
        for level in range(index.nlevels)
    ]
    if len(levels) != len(variables):
        raise ModelError(
            f'Node "{name}": the {type(values).__name__} needs a level of labels for each of '
            f"{list(variables)}, but has {len(levels)} in all."
        )
    if not all(index.is_unique for index in values.axes):
        raise ModelError(f'Node "{name}": the {type(values).__name__} has a label twice.')
    names = [str(labels.name) for _, labels in levels]
    named = {variable: names.index(variable) for variable in variables if variable in names}
    others = (at for at in range(len(levels)) if at not in named.values())
    places, axes = [], []
    for variable in variables:
        side, labels = levels[named[variable] if variable in named else next(others)]
        codes, distinct = labels.factorize(use_na_sentinel=False)
        places.append(codes[:, None] if side < values.ndim - 1 else codes)
        axes.append(Headed(tuple(distinct.tolist())))
    array = np.full([len(axis.labels) for axis in axes], missing)
    array[tuple(places)] = as_parameters(name, values.to_numpy())
    return array, axes
