"""Passing the caller's own sharding through a traced query, so that each device takes some rows."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import AbstractMesh, AxisType, PartitionSpec


def _mesh_of(arrays: Any) -> AbstractMesh:
    """The mesh that JAX knows these to lie on. It is empty on a single device."""
    meshes = (jax.typeof(leaf).sharding.mesh for leaf in jax.tree.leaves(arrays))
    return next((mesh for mesh in meshes if not mesh.empty), jax.sharding.get_abstract_mesh())


def _axes(mesh: AbstractMesh, kind: AxisType) -> tuple[str, ...]:
    pairs = zip(mesh.axis_names, mesh.axis_types, strict=True)
    return tuple(name for name, own in pairs if own is kind)


def over_rows(function: Callable[[Any, Any], Any], shared: Any, rowwise: Any) -> Any:
    """`function(shared, rowwise)`. The axes of `rowwise` and of the results: entries, rows."""
    mesh, rows = _mesh_of((rowwise, shared)), jax.tree.leaves(rowwise)[0].shape[1]
    axes = _axes(mesh, AxisType.Auto)
    devices = math.prod(mesh.shape[axis] for axis in axes)
    if devices == 1 or rows < devices:
        return function(shared, rowwise)
    split, spare = PartitionSpec(None, axes), -rows % devices
    padded = jax.tree.map(lambda a: jnp.concatenate([a, a[:, :spare]], 1) if spare else a, rowwise)
    sharded = jax.shard_map(
        function,
        mesh=mesh,
        axis_names=set(axes),
        in_specs=(PartitionSpec(), split),
        out_specs=split,
    )
    return jax.tree.map(lambda array: array[:, :rows], sharded(shared, padded))


def with_inferred_sharding(
    function: Callable[..., Any], shared: Any, rowwise: Any, rows: int
) -> Any:
    """`function(shared, rowwise)`, where the caller's mesh may want every sharding spelled out.

    The rows are the first axis of the arrays in `rowwise`, and the last of the results.
    """
    mesh = _mesh_of((rowwise, shared))
    if not _axes(mesh, AxisType.Explicit):
        return function(shared, rowwise)
    own = (jax.typeof(a).sharding.spec[0] for a in jax.tree.leaves(rowwise) if len(a) == rows)
    split = PartitionSpec(None, next(filter(None, own), None))
    with jax.sharding.use_abstract_mesh(mesh):
        return jax.sharding.auto_axes(function, out_sharding=split)(shared, rowwise)
