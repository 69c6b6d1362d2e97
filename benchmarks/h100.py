"""XLA's code for an H100, compiled without one, and the work that its schedule asks of the card.

These are counts and no timings: they know nothing of caches, occupancy or arithmetic.
"""

import importlib.metadata
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies

_PACKAGES = "jax-cuda13-plugin", "nvidia-cuda-nvcc", "nvidia-nvjitlink", "nvidia-nvvm"
_DATA_SHEET = {
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "clock_rate_ghz": 1.98,
    "core_count": 132,
    "cuda_compute_capability": "{major: 9}",
    "device_memory_size": 84_929_347_584,
    "fpus_per_core": 128,
    "l2_cache_size": 50 * 2**20,
    "memory_bandwidth": 3_352_320_000_000,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "threads_per_warp": 32,
}
_BOOKKEEPING = {"add-dependency", "bitcast", "constant", "get-tuple-element", "parameter", "tuple"}
"""Operations that start no kernel."""
_SELECTIONS = {"dynamic-slice", "gather", "slice"}
"""Operations that read only as much of their first operand as they give."""
_UPDATE = "dynamic-update-slice"


@dataclass(frozen=True)
class Work:
    launches: int = 0
    bytes: int = 0
    """What the kernels read and write, together."""
    waits: int = 0
    """How often the host needs a value from the card to go on: at a branch, of which only the
    lightest side is counted, and at a loop of unknown length, whose body is not counted."""

    def __add__(self, other: "Work") -> "Work":
        return Work(*(getattr(self, field) + getattr(other, field) for field in vars(self)))

    def __mul__(self, times: int) -> "Work":
        return Work(*(times * count for count in vars(self).values()))


class Compilation(NamedTuple):
    work: Work
    seconds: float
    """The CPU time of tracing and compiling."""
    temporary_bytes: int
    text: str
    """The scheduled HLO."""


def missing_packages() -> list[str]:
    """Those of the CUDA compiler that are not installed."""
    return [name for name in _PACKAGES if not any(importlib.metadata.distributions(name=name))]


@contextmanager
def without_a_card() -> Iterator[None]:
    """Processes that start in this block can call `compile_for_h100`."""
    with mock.patch.dict(os.environ, JAX_PLATFORMS="cpu", JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1"):
        yield


def compile_for_h100(function: Callable[..., Any], *arguments: Any) -> Compilation:
    """Compile `jit(function)` for the shapes and types of these arguments."""
    sharding = _on_the_card()

    def abstract(leaf: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(np.shape(leaf), jax.dtypes.result_type(leaf), sharding=sharding)

    before = time.process_time()
    executable = jax.jit(function).lower(*jax.tree.map(abstract, arguments)).compile()
    seconds, text = time.process_time() - before, executable.as_text()
    temporary = executable.memory_analysis().temp_size_in_bytes
    return Compilation(Schedule(text).work(), seconds, temporary, text)


def _on_the_card() -> jax.NamedSharding:
    jax.devices()  # This loads the plugins.
    sheet = " ".join(f"{key}: {value}" for key, value in _DATA_SHEET.items())
    config = (
        f'platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3" '
        f"gpu_device_info {{{sheet}}} "
        "runtime_version {major: 13} dnn_version_info {major: 9 minor: 7}"
    )
    topology = topologies.get_topology_desc(platform="cuda", topology="1x1x1", target_config=config)
    return jax.NamedSharding(jax.sharding.Mesh(np.array(topology.devices), "h100"), jax.P())


@dataclass(eq=False)
class Operation:
    kind: str
    bytes: int
    """Of its result."""
    operands: list["Operation"]
    attributes: str

    @property
    def origin(self) -> "Operation":
        """What it is another view of, or else itself."""
        return self.operands[0].origin if self.kind == "bitcast" else self


class Computation(NamedTuple):
    operations: list[Operation]
    result: Operation


class Schedule:
    """The computations of a compiled module, read from its text."""

    def __init__(self, text: str) -> None:
        blocks = re.findall(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL)
        self._computations = {name: _computation(lines) for _, name, lines in blocks}
        [self._entry] = [name for is_entry, name, _ in blocks if is_entry]

    def work(self, name: str | None = None) -> Work:
        """Of one run of a computation, or of the whole module."""
        return sum(map(self._work_of, self._computations[name or self._entry].operations), Work())

    def _work_of(self, operation: Operation) -> Work:
        kind, attributes = operation.kind, operation.attributes
        callees = [name for name in _references(attributes) if name in self._computations]
        if kind in _BOOKKEEPING or kind.endswith("-done"):
            return Work()
        if kind == "fusion":
            kernel = self._computations[callees[0]]
            return Work(1, _bytes_read(kernel) + _bytes_written(kernel.result))
        if kind in ("async-start", "call"):
            return self.work(callees[0])
        if kind == "conditional":
            return Work(waits=1) + min(map(self.work, callees), key=lambda work: work.bytes)
        if kind == "while":
            if turns := re.search(r"known_trip_count\W+n\W+(\d+)", attributes):
                return self.work(_references(attributes.partition("body=")[2])[0]) * int(turns[1])
            return Work(waits=1)
        return Work(1, sum(each.bytes for each in (operation, *operation.operands)))


def _references(text: str) -> list[str]:
    return re.findall(r"%([\w.-]+)", text)


def _computation(lines: str) -> Computation:
    operations: dict[str, Operation] = {}
    result = None
    pattern = r"^ +(ROOT )?%(\S+) = (.+?) ([\w-]+)\((.*?)\)(,.*)?$"
    for is_result, name, shape, kind, given, rest in re.findall(pattern, lines, re.MULTILINE):
        operands = [operations[operand] for operand in _references(given)]
        operations[name] = Operation(kind, _bytes_of(shape), operands, rest)
        result = operations[name] if is_result else result
    return Computation(list(operations.values()), result)


def _bytes_of(shape: str) -> int:
    """Of an array such as `f64[8,3]{1,0}`, or of a tuple of them."""
    total = 0
    for dtype, axes in re.findall(r"(\w+)\[([\d,]*)\]", shape):
        bits = re.search(r"\d+", dtype)
        total += (int(bits[0]) // 8 if bits else 1) * math.prod(map(int, re.findall(r"\d+", axes)))
    return total


def _bytes_read(kernel: Computation) -> int:
    """Each input counts once at most, and only as far as the kernel selects from it."""
    wanted = {each: 0 for each in kernel.operations if each.kind == "parameter"}
    for reader in kernel.operations:
        for place, operand in enumerate(reader.operands):
            source, first = operand.origin, place == 0
            if source in wanted and not (first and reader.kind in ("bitcast", _UPDATE)):
                selects = first and reader.kind in _SELECTIONS
                wanted[source] += reader.bytes if selects else source.bytes
    return sum(min(count, source.bytes) for source, count in wanted.items())


def _bytes_written(result: Operation) -> int:
    """An update in place writes only the new part."""
    result = result.origin
    if result.kind == "tuple":
        return sum(map(_bytes_written, result.operands))
    if result.kind == _UPDATE:
        return result.operands[1].bytes + _bytes_written(result.operands[0])
    return 0 if result.kind == "parameter" else result.bytes
