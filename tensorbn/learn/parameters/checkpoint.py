"""A fit's restarts in a file, from which it goes on as if it had never stopped."""

import io
import os
import time
import zipfile
from pathlib import Path

import jax
import numpy as np

from tensorbn.errors import FormatError
from tensorbn.learn.parameters.processes import Processes
from tensorbn.learn.parameters.restart import Restart
from tensorbn.replacing import replacing

_SECONDS = 10.0
"""The most work that is lost, beyond one iteration."""


class Checkpoint:
    """Only the first process touches the file. `mark` tells this fit from any other."""

    def __init__(self, path: str | os.PathLike[str], mark: bytes, processes: Processes) -> None:
        if not isinstance(path, str | os.PathLike):
            raise FormatError(f"checkpoint= takes the path of a file, not {path!r}.")
        self.path, self.mark, self.processes = Path(path).expanduser(), mark, processes
        self._saved = -np.inf

    def resume(self, restarts: list[Restart]) -> list[Restart]:
        """The saved restarts, or these if there are none."""
        with self.processes.failing_together():
            found = self.processes.leading and self.path.exists()
            try:
                data = self.path.read_bytes() if found else b""
            except OSError as error:
                raise FormatError(f"{self.path}: cannot read it. {error.strerror}.") from error
        if not (data := self.processes.leaders(data)):
            self.save(restarts)  # Better to learn now that it cannot be written.
            self._saved = -np.inf
            return restarts
        leaves, tree = jax.tree.flatten(restarts)
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data)) as file:
                if file["mark"].tobytes() == self.mark:
                    saved = (file[f"arr_{i}"][()] for i in range(len(leaves)))
                    return jax.tree.unflatten(tree, saved)
            fault = "is the checkpoint of a fit with another network, other rows or other options"
        except (ValueError, KeyError, zipfile.BadZipFile):
            fault = "is not a checkpoint, or is damaged"
        raise FormatError(f"{self.path} {fault}. Name another file, or delete it to start anew.")

    def save(self, restarts: list[Restart], *, now: bool = False) -> None:
        if self.processes.leading and (now or time.monotonic() - self._saved >= _SECONDS):
            try:
                with replacing(self.path) as file:
                    mark = np.frombuffer(self.mark, np.uint8)
                    np.savez(file, *jax.tree.leaves(restarts), mark=mark)
            except OSError as error:
                raise FormatError(f"{self.path}: cannot write it. {error.strerror}.") from error
            self._saved = time.monotonic()
