"""A stage compiled for concrete rows. One executable serves any number of them."""

import threading
from collections.abc import Collection
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tensorbn.arrays import Array
from tensorbn.backends.numbers import Numbers
from tensorbn.backends.stage import Ports, Stage
from tensorbn.program.program import CODES
from tensorbn.runtime.chunks import over_chunks
from tensorbn.runtime.executable import LIVE
from tensorbn.runtime.xla import LOOP_OPTIONS, apart, by_rows


class Compiled:
    """Takes and returns NumPy arrays. Each device runs an equal share, a chunk at a time."""

    def __init__(
        self,
        stage: Stage,
        summed: Collection[str],
        numbers: Numbers,
        mesh: Mesh,
        lanes: int,
        chunks: int,
    ) -> None:
        """A call may have up to so many chunks, of so many lanes, for each device."""
        self.stage, self.summed, self.numbers, self.mesh = stage, summed, numbers, mesh
        self.lanes, self.each, self.price = lanes, lanes * chunks, stage.price
        self.executable: Any = None
        self._compiling = threading.Lock()

    def prepare(self, shared: Ports) -> Any:
        whole = NamedSharding(self.mesh, PartitionSpec())
        return apart(jax.device_put, self.stage.prepare(shared), whole)

    def _chunks(self, constants: Any, rows: Ports, count: Array) -> Ports:
        step = partial(self.stage, constants)
        return over_chunks(step, rows, self.lanes, self.summed, self.numbers, count)

    def _compile(self, *example: Any) -> Any:
        whole, split = PartitionSpec(), by_rows(self.mesh)
        specs: Any = {"in_specs": (whole, split.spec, whole), "out_specs": split.spec}
        sharded = jax.shard_map(self._chunks, mesh=self.mesh, check_vma=False, **specs)
        jitted = jax.jit(sharded, in_shardings=(None, split, None))
        return jitted.lower(*example).compile(LOOP_OPTIONS)

    def __call__(self, constants: Any, ports: Ports) -> Ports:
        rows, devices = ports[CODES].shape[1], self.mesh.size
        chunks = -(-rows // (devices * self.lanes))
        share = chunks * self.lanes

        def padded(array: np.ndarray) -> np.ndarray:
            """Each device's share of the rows, at the start of its part."""
            parts = np.zeros((len(array), devices, self.each), array.dtype)
            for device, start in enumerate(range(0, rows, share)):
                own = array[:, start : start + share]
                parts[:, device, : own.shape[1]] = own
            return parts.reshape(len(array), devices * self.each)

        def joined(array: Array) -> np.ndarray:
            parts = np.asarray(array).reshape(len(array), devices, self.each)[..., :share]
            return parts.reshape(len(array), devices * share)[:, :rows]

        live = {LIVE: np.ones((1, rows), bool)} if self.summed else {}
        arguments = constants, jax.tree.map(padded, ports | live), np.int32(chunks)
        if self.executable is None:
            with self._compiling:
                self.executable = self.executable or apart(self._compile, *arguments)
        with jax.enable_x64(True), jax.transfer_guard("allow"):
            return {
                port: self.numbers.sum(jax.tree.map(np.asarray, array), 1)[:, None]
                if port in self.summed
                else jax.tree.map(joined, array)
                for port, array in self.executable(*arguments).items()
            }
