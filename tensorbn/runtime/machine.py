"""What this process may use, and its threads."""

import gc
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

XLA_ADDRESSES = 2**31
"""About the address space that XLA reserves for its threads and its compiler."""
CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

_worker, _limiting = threading.local(), threading.Lock()


def _cgroup_files(controller: str, name: str) -> Iterator[list[str]]:
    """Yield the words of a file in this process's control group, and in each one above it."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):  # Version 2 names no controllers.
                for folder in (own := Path(group.lstrip("/")), *own.parents):
                    with suppress(OSError):
                        yield (CGROUPS / controller / folder / name).read_text().split()


@cache
def _cpu_quota() -> float:
    periods = _cgroup_files("cpu", "cpu.cfs_period_us")
    old = zip(_cgroup_files("cpu", "cpu.cfs_quota_us"), periods, strict=False)
    pairs = [*_cgroup_files("", "cpu.max"), *(quota + period for quota, period in old)]
    return min((int(a) / int(b) for a, b in pairs if a.isdigit()), default=math.inf)


def cores() -> int:
    """Return the number of cores that this process may keep busy."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(visible or 1, _cpu_quota()))


@cache
def default_memory() -> int:
    """Return half of the memory that the machine, its container and `ulimit -v` allow, in bytes."""
    limits = [*_cgroup_files("", "memory.max"), *_cgroup_files("memory", "memory.limit_in_bytes")]
    sizes = [psutil.virtual_memory().total, *(int(word) for [word] in limits if word.isdigit())]
    spare = spare_addresses()
    spare -= XLA_ADDRESSES if spare >= 2 * XLA_ADDRESSES else spare / 3  # For code and threads.
    return int(min(*sizes, spare)) // 2


@cache
def spare_addresses() -> float:
    """Return the bytes of address space that `ulimit -v` left when this was first asked."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return math.inf
    limit = (process := psutil.Process()).rlimit(psutil.RLIMIT_AS)[0]
    return (
        math.inf if limit == psutil.RLIM_INFINITY else max(limit - process.memory_info().vms, 2**24)
    )


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """BLAS's own threads would fight ours for the cores, at ten times the cost of a small product.

    The limit holds for the whole process, so only the caller that sets it restores it.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting.release()


def in_threads(task: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """Yield `task` of each item, in order. An error or an interrupt stops the other calls."""
    if threads <= 1:
        yield from map(task, items)
        return
    stop = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "stop", stop))
    with _one_blas_thread(), pool:
        try:
            yield from pool.map(task, items)
        finally:
            stop.set()


def stop_if_interrupted() -> None:
    """End a long task of `in_threads` whose result nobody waits for any more."""
    if (stop := getattr(_worker, "stop", None)) is not None and stop.is_set():
        raise CancelledError


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the cycle collector, whose passes over all of JAX can double the time of a plan."""
    if paused := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if paused:
            gc.enable()
