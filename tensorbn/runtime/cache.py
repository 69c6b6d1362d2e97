"""The one cache: of plans, executables, and tables laid out for them. It is bounded in bytes."""

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import cachetools

T = TypeVar("T")

_MOST_BYTES = 2**30
_LEAST_BYTES = 2**14


class _Cache:
    def __init__(self) -> None:
        self.entries: cachetools.LRUCache = cachetools.LRUCache(_MOST_BYTES, lambda pair: pair[1])
        self.unlock()

    def unlock(self) -> None:
        self.lock = threading.Lock()
        self.making: dict[Any, threading.RLock] = {}


_cache = _Cache()
if hasattr(os, "register_at_fork"):  # Only the forking thread lives on, whatever the others hold.
    os.register_at_fork(after_in_child=_cache.unlock)


def recall(key: Any, default: Any = None) -> Any:
    """Return what is kept under a key."""
    with _cache.lock:
        try:
            return _cache.entries[key][0]
        except KeyError:
            return default


def keep(key: Any, value: T) -> T:
    """Keep a value, which counts for its `nbytes`, until it is the one least recently used."""
    size = min(max(getattr(value, "nbytes", 0), _LEAST_BYTES), _MOST_BYTES // 2)
    with _cache.lock:
        _cache.entries[key] = value, size
    return value


def remember(make: Callable[..., T], *arguments: Any, key: Any = None) -> T:
    """Return `make(*arguments)`, made only once for equal arguments, or for an equal `key`.

    Threads that ask for the same thing wait for the first. No other lock is held meanwhile, and a
    thing is made only from simpler ones, so threads cannot wait for each other in a circle.
    """
    whole = make, arguments if key is None else key
    if (value := recall(whole, _cache)) is not _cache:
        return value
    with _cache.lock:
        making = _cache.making.setdefault(whole, threading.RLock())
    try:
        with making:
            if (value := recall(whole, _cache)) is _cache:
                value = keep(whole, make(*arguments))
            return value
    finally:
        with _cache.lock:
            _cache.making.pop(whole, None)
