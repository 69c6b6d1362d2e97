"""All that steers JAX and XLA: devices, compiler options, and the caller's settings."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tensorbn.errors import TensorBNError
from tensorbn.runtime.machine import XLA_ADDRESSES, cores, spare_addresses

T = TypeVar("T")

ROWS = "rows"
"""The one axis of the mesh."""

LOOP_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
"""For a loop of small kernels, of which each core runs its own. Only a CPU heeds them.

XLA would split every kernel that reads from a large buffer among its threads, however little of it
is read. Handing out the parts takes several times longer than computing them.
"""
if jax.__version_info__ <= (0, 10, 2):  # Its other code generator takes half the time on this loop.
    LOOP_OPTIONS["xla_cpu_use_fusion_emitters"] = False

_process = {"forked": False, "after JAX": False}


def _note_fork() -> None:
    _process.update({"forked": True, "after JAX": _mesh.cache_info().misses > 0})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def can_compile() -> bool:
    """Return whether XLA is sure to work. A forked child lacks any threads that it had started."""
    return not _process["forked"] and spare_addresses() >= 2 * XLA_ADDRESSES


@contextmanager
def usual_promotion() -> Iterator[None]:
    """Mix types and ranks as JAX does by default, however strict the caller is."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


@contextmanager
def own_settings() -> Iterator[None]:
    """Compute in float64, whatever the caller has set. It holds for one thread."""
    if _process["after JAX"]:
        raise TensorBNError(
            "This process was forked from one that had used JAX, which cannot run in it. Start "
            'processes with multiprocessing.get_context("spawn").'
        )
    with (
        jax.enable_x64(True),
        usual_promotion(),
        jax.disable_jit(False),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.transfer_guard("allow"),
    ):
        yield


def apart(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function in a new thread, which is outside the caller's transformations and mesh."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(own_settings()(function), *arguments).result()


def local_mesh(*, one_device: bool = False) -> Mesh:
    """Return the device that `jax.default_device` names, or else all of this process's."""
    return _mesh(jax.default_device.value, one_device)


@cache
def _mesh(chosen: Any, one_device: bool) -> Mesh:
    devices = [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)
    return Mesh(np.array(devices[:1] if one_device else devices), ROWS)


@cache
def device_memory(mesh: Mesh) -> int:
    """Return half of what JAX may use on one device, in bytes. A CPU has no limit of its own."""
    return (mesh.devices.flat[0].memory_stats() or {}).get("bytes_limit", 2**63) // 2


def by_rows(mesh: Mesh) -> NamedSharding:
    """Return the sharding for arrays whose axes are entries, then rows."""
    return NamedSharding(mesh, PartitionSpec(None, ROWS))


@cache
def is_cpu(mesh: Mesh) -> bool:
    return mesh.devices.flat[0].platform == "cpu"


def threads_for(mesh: Mesh) -> int:
    """Return how many compiled calls should be under way.

    A compiled loop keeps to one core of a CPU. On a GPU, one call computes while another's rows
    arrive and a third's answers leave.
    """
    return max(1, cores() // mesh.size) if is_cpu(mesh) else 3


def from_each_process(tree: Any) -> Any:
    """Return every process's arrays, along a new first axis. All of them must call this."""
    with own_settings():
        return jax.tree.map(np.asarray, multihost_utils.process_allgather(tree))
