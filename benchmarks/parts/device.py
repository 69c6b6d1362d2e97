"""The default device's answers and speed. It needs only tensorbn's own dependencies.

Each measurement has a fresh process, and only one holds the device at a time.
"""

import os
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp

import tensorbn as tbn
from benchmarks import contraction, device_checks, workload
from benchmarks.device_checks import TOLERANCES, Expected
from benchmarks.measure import mean_seconds, timed
from benchmarks.networks import TWELVE, all_networks, chosen
from benchmarks.processes import in_fresh_process, yielded_within
from benchmarks.report import Cells, Findings, markdown, shown
from tensorbn.runtime.machine import default_memory
from tensorbn.runtime.xla import device_memory, local_mesh

_BASELINE_SECONDS = 60
_ROWS = [2**power for power in (8, 11, 14, 17, 20)]
_CALL_SECONDS = 0.05
"""A call that takes this long has hidden its overheads, so no larger batch is tried."""
_TIMED_SECONDS = 0.3
_MOST_RESULT_BYTES = 2e9
_COPIED_BYTES = 2**29


class Speed(NamedTuple):
    rate: float
    """Warm rows a second."""
    rows: int
    compiling: float
    """The seconds of a first call less those of a warm one."""
    distance: float


def run(folder: Path, names: Sequence[str]) -> Findings:
    files = chosen(folder, "networks", all_networks(folder), names, TWELVE[:8])
    # Or a process that has only asked for the device's name would hold most of its memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    device, bandwidth = in_fresh_process(_device)
    checks, speeds, mismatches, skipped = [], [], [], []
    for path in files:
        print(path.stem, file=sys.stderr, flush=True)
        try:
            if not isinstance(network := tbn.read(path), tbn.Network):
                raise tbn.ModelError("It is not a Bayesian network.")
            with mock.patch.dict(os.environ, TENSORBN_LOWERING=""):
                expected = in_fresh_process(device_checks.on_numpy, network)
        except tbn.TensorBNError as error:
            skipped.append(f"Skipped {path.stem}: {error}")
            continue
        host, ours, distances = in_fresh_process(_measure, network, expected)
        tried, fault = yielded_within(_BASELINE_SECONDS, _baseline, network, expected)
        theirs = _best(tried)
        if fault:
            skipped.append(f"The baseline on {path.stem}, after {len(tried)} batch sizes: {fault}")
        for name, speed in ("timed", host), ("timed compile", ours), ("baseline", theirs):
            distances["float64"] |= {name: speed.distance} if speed else {}
        for precision, found in distances.items():
            label = f"{path.stem}, {precision}"
            checks.append({"Network": label} | {k: f"{d:.0e}" for k, d in found.items()})
            mismatches += [f"{label}, {k}" for k in found if not found[k] <= TOLERANCES[precision]]
        speeds.append({"Network": path.stem} | _cells(network, host, ours, theirs, bandwidth))
    if not speeds:
        raise SystemExit(" ".join(skipped))
    return Findings(
        f"On {device}",
        [
            "The largest differences from the NumPy path, which may be 1e-9 in float64 and 1e-4 in "
            "float32. A dash is a query beyond the memory limit, or a check of float64 alone.",
            markdown(checks),
            f"All marginals in float64, each cell kept with probability {workload.KEPT}. The "
            "ratios are `tbn.compile` over `jit(vmap(grad(...)))` of one opt_einsum contraction, "
            "each at its best batch size, with rows and results on the device. Bandwidth is a "
            f"share of the measured {shown(bandwidth / 1e9)} GB/s: of the codes and results "
            "alone, and with two operands for each multiply-add, which caches can take past 100%.",
            markdown(speeds),
            *_means(speeds),
            *skipped,
        ],
        mismatches,
        ["opt_einsum"],
    )


def _cells(
    network: tbn.Network, host: Speed, ours: Speed | None, theirs: Speed | None, bandwidth: float
) -> Cells:
    cells: Cells = {"From the host, rows/s": host.rate, "Its compiling, s": host.compiling}
    if ours:
        plan = tbn.plan(network, tbn.Evidence(workload.scattered_rows(network, 100)))
        least = _result_bytes(network) + len(network)
        moved = least + 16 * (plan.multiply_adds - plan.shared_multiply_adds)
        cells |= {
            "On the device, rows/s": ours.rate,
            "Rows": ours.rows,
            "Compiling, s": ours.compiling,
            "Bandwidth": f"{least * ours.rate / bandwidth:.1%}",
            "With operands": f"{moved * ours.rate / bandwidth:.0%}",
        }
    if theirs:
        cells |= {"Baseline, rows/s": theirs.rate, "Baseline compiling, s": theirs.compiling}
    if ours and theirs:
        cells["Speed ratio"] = ours.rate / theirs.rate
        cells["Compile time ratio"] = ours.compiling / theirs.compiling
    return cells


def _means(speeds: list[Cells]) -> list[str]:
    if not (both := [line for line in speeds if "Speed ratio" in line]):
        return []
    speed, compiling = (
        shown(statistics.geometric_mean(line[heading] for line in both))
        for heading in ("Speed ratio", "Compile time ratio")
    )
    return [
        f"Geometric means, on {len(both)} of {len(speeds)}: **{speed}** times the baseline's "
        f"speed, in **{compiling}** of its compile time."
    ]


def _device() -> tuple[str, float]:
    """Its name, and the bytes a second that it reads and writes in a pass over a large array."""
    add, array = jax.jit(lambda array: array + 1, donate_argnums=0), jnp.zeros(_COPIED_BYTES // 4)
    seconds = []
    for _ in range(10):
        spent, array = timed(lambda array: add(array).block_until_ready(), array)
        seconds.append(spent)
    device, count = jax.local_devices()[0], local_mesh().size
    name = f"{device.device_kind} ({device.platform}, {count} of them)"
    return f"{name}, with the {device_checks.lowering()} lowering", 2 * array.nbytes / min(seconds)


def _result_bytes(network: tbn.Network) -> int:
    return 8 * sum(len(node.states) for node in network.nodes)


def _measure(
    network: tbn.Network, expected: Expected
) -> tuple[Speed, Speed | None, dict[str, dict[str, float]]]:
    """The speeds from the host and on the device, and the checks by precision."""

    def from_host(codes: workload.Codes) -> Callable[[], Any]:
        return partial(tbn.posterior, network, tbn.Evidence(codes))

    def on_device(codes: workload.Codes) -> Callable[[], Any]:
        arguments = jax.device_put((network, tbn.Evidence(codes)))
        return partial(tbn.compile(*arguments), *arguments)

    jnp.zeros(1).block_until_ready()  # Starting the device is no part of compiling.
    with tbn.running(lowering=device_checks.lowering()):
        tried = list(_speeds(network, expected, from_host))
    host = max(tried)._replace(compiling=max(speed.compiling for speed in tried))
    try:
        with jax.enable_x64(True):
            ours = _best(list(_speeds(network, expected, on_device)))
    except tbn.TooExpensive:
        ours = None
    return host, ours, {p: device_checks.distances(network, expected, p) for p in TOLERANCES}


def _best(tried: Sequence[Speed]) -> Speed | None:
    """With the compile time of the first, which alone had nothing planned or traced before."""
    return max(tried)._replace(compiling=tried[0].compiling) if tried else None


def _baseline(network: tbn.Network, expected: Expected) -> Iterator[Speed]:
    def on_device(codes: workload.Codes) -> Callable[[], Any]:
        marginals, tables = contraction.marginals_of(network)
        arguments = tables, jax.device_put(codes)
        compiled = marginals.lower(*arguments).compile()
        needed = compiled.memory_analysis().temp_size_in_bytes
        if needed > min(default_memory(), device_memory(local_mesh(one_device=True))) // 2:
            raise MemoryError(f"It would take {needed / 1e9:.3g} GB.")
        return partial(compiled, *arguments)

    jnp.zeros(1).block_until_ready()
    with jax.enable_x64(True):
        yield from _speeds(network, expected, on_device)


def _speeds(
    network: tbn.Network, expected: Expected, prepare: Callable[[workload.Codes], Callable[[], Any]]
) -> Iterator[Speed]:
    """On ever larger batches."""
    for rows in _ROWS:
        preparing, call = timed(prepare, expected.repeated(rows))
        first = timed(lambda call=call: jax.block_until_ready(call()))[0]
        warm, found = mean_seconds(lambda call=call: jax.block_until_ready(call()), _TIMED_SECONDS)
        compiling = max(preparing + first - warm, 1e-3)
        yield Speed(rows / warm, rows, compiling, expected.distance(dict(found)))
        if warm > _CALL_SECONDS or 8 * rows * _result_bytes(network) > _MOST_RESULT_BYTES:
            return
