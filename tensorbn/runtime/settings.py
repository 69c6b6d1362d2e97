"""What the caller may set for the queries in a `with` block."""

import numbers
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from tqdm import tqdm

from tensorbn.errors import ModelError
from tensorbn.progress import progress_bar


class Settings(NamedTuple):
    seconds: float = 3600
    progress: bool | None = None
    precision: str = "float64"
    lowering: str | None = os.environ.get("TENSORBN_LOWERING") or None


_SETTINGS = ContextVar("settings", default=Settings())  # noqa: B039


def current_settings() -> Settings:
    settings = _SETTINGS.get()
    _check_lowering(settings.lowering)
    return settings


def _check_lowering(lowering: object) -> None:
    if lowering is not None and not (isinstance(lowering, str) and lowering in ("cpu", "gpu")):
        raise ModelError(f'The lowering is "cpu" or "gpu", not {lowering!r}.')


@contextmanager
def _changed(**changes: Any) -> Iterator[None]:
    given = {name: value for name, value in changes.items() if value is not None}
    token = _SETTINGS.set(_SETTINGS.get()._replace(**given))
    try:
        yield
    finally:
        _SETTINGS.reset(token)


def limits(
    *, seconds: float | None = None, progress: bool | None = None
) -> AbstractContextManager[None]:
    """Limit the time of the exact queries inside a `with` block, in this thread or task only.

    Args:
        seconds: A query that is expected to take longer raises `TooExpensive` before it starts.
            The default is an hour, and `math.inf` lifts the limit.
        progress: Whether a long run shows a bar. By default, in a terminal or a notebook.

    Raises:
        ModelError: `seconds` is not a positive number.

    Under `jit`, the limit applies when the query is traced.

    >>> with tbn.limits(seconds=10):
    ...     print(tbn.posterior(tbn.example("asia"), targets="smoke"))
    smoke  yes 0.5  no 0.5
    """
    if seconds is not None and not (isinstance(seconds, numbers.Real) and seconds > 0):
        raise ModelError(f"seconds= takes a positive number, or math.inf, not {seconds!r}.")
    return _changed(seconds=seconds, progress=progress)


def running(
    *, precision: str | None = None, lowering: str | None = None
) -> AbstractContextManager[None]:
    """Choose how the exact queries inside a `with` block are compiled, in this thread or task only.

    Args:
        precision: "float32" allows concrete queries an error of 1e-4, for speed. The default is
            "float64". Traced queries follow their arguments.
        lowering: "cpu" or "gpu". By default it follows the device. Naming one compiles even the
            smallest query.

    Raises:
        ModelError: A choice is none of those.

    `jit` does not trace a function again when these choices change.

    >>> with tbn.running(precision="float32"):
    ...     print(tbn.posterior(tbn.example("asia"), {"smoke": "yes"}, "lung"))
    lung  yes 0.1  no 0.9
    """
    if precision not in (None, "float32", "float64"):
        raise ModelError(f'precision= takes "float64" or "float32", not {precision!r}.')
    _check_lowering(lowering)
    return _changed(precision=precision, lowering=lowering)


def progress(total: int, unit: str) -> tqdm:
    """Return a bar that shows if the caller's settings say so."""
    return progress_bar(total, unit, _SETTINGS.get().progress)
