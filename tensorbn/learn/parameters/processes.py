"""The processes that fit one network together, each to its own rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import jax
import numpy as np

from tensorbn.engine import from_each_process
from tensorbn.errors import TensorBNError


@dataclass(frozen=True)
class Processes:
    """Every process must make the same calls. Alone, a process talks to nobody."""

    together: bool

    @property
    def leading(self) -> bool:
        return not self.together or jax.process_index() == 0

    def each(self, array: np.ndarray) -> np.ndarray:
        return from_each_process(array) if self.together else array[None]

    def total(self, array: np.ndarray) -> np.ndarray:
        """The same, to the last bit, in every process."""
        return self.each(array).sum(0) if self.together else array

    def leaders(self, data: bytes) -> bytes:
        """What the first process passes."""
        own = np.zeros(self.each(np.array(len(data)))[0], np.uint8)
        if self.leading:
            own[:] = np.frombuffer(data, np.uint8)
        return self.each(own)[0].tobytes()

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """An error in one process is raised in all, so that none waits for it."""
        try:
            yield
        except TensorBNError:
            self.each(np.array(True))
            raise
        if (failed := self.each(np.array(False))).any():
            raise TensorBNError(f"Process {failed.argmax()} cannot go on. Its own error says why.")
