"""What earlier calls have paid for. It may make a later call faster, and changes nothing else."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from tensorbn.backends.numbers import Numbers
from tensorbn.engine.plans import Task
from tensorbn.runtime.cache import keep, recall


class Usage(NamedTuple):
    calls: float = 0
    rows: float = 0
    built: Mapping[Any, Any] = MappingProxyType({})
    """The executables that are ready, by backend and mesh."""
    outgrown: Mapping[Any, Any] = MappingProxyType({})
    """Likewise, the last that a model's numbers did not fit."""
    fresh_seconds: float | None = None
    """For a whole question: what its last new signature took, with planning."""

    def after(self, rows: int) -> "Usage":
        return self._replace(calls=self.calls + 1, rows=self.rows + rows)

    @property
    def nbytes(self) -> int:
        return sum(executable.nbytes for executable in self.built.values())


def question_key(task: Task) -> tuple:
    """Return what all signatures of a task's question share."""
    return task.structure, task.sparsity, task.question, task.memory


def usage_of(key: Task | tuple, numbers: Numbers) -> Usage:
    return recall((Usage, key, numbers), _UNUSED)


def record(key: Task | tuple, numbers: Numbers, usage: Usage) -> None:
    keep((Usage, key, numbers), usage)


_UNUSED = Usage()
