"""A posterior under the caller's `jit`, beside a plain call."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax

import tensorbn as tbn
from benchmarks import learning, workload
from benchmarks.measure import Answer, difference, mean_seconds, timed
from benchmarks.networks import TWELVE, bif_files
from benchmarks.report import Cells, Report, Row, measure_each

_MOST_ROWS, _ROWS_BY_TERMS = 2**16, 2**30
_TIMED_SECONDS = 0.3


def run(folder: Path, names: Sequence[str]) -> Report:
    return Report(
        "A posterior under jit",
        "All marginals in float64, with random tables on each network's arcs, so that a plain "
        "call has no zeros to skip. Under `jit`, the network and the rows are arguments. The ratio "
        "is the plain call's warm CPU time, summed over threads, over that of the jitted one.",
        [],
        1e-9,
        measure_each(bif_files(folder, names, TWELVE[:7]), _measure),
    )


def _measure(path: Path) -> Row:
    network = learning.random_start(tbn.read(path))
    terms = tbn.plan(network, tbn.Evidence(workload.scattered_rows(network, 100))).multiply_adds
    count = max(256, min(_MOST_ROWS, _ROWS_BY_TERMS // terms))
    rows = tbn.Evidence(workload.scattered_rows(network, count))
    plain_first, plain, plain_cpu, expected = _calls(partial(tbn.posterior, network, rows))
    with jax.enable_x64(True):
        call = partial(jax.jit(tbn.posterior), *jax.device_put((network, rows)))
        first, jitted, cpu, answer = _calls(call)
    cells: Cells = {
        "Rows": count,
        "Jitted, CPU ms": 1e3 * cpu,
        "Plain, CPU ms": 1e3 * plain_cpu,
        "Jitted, ms": 1e3 * jitted,
        "Plain, ms": 1e3 * plain,
        "First jitted call, s": first,
        "First plain call, s": plain_first,
    }
    return Row(cells, plain_cpu / cpu, difference(answer, expected))


def _calls(posterior: Callable[[], Any]) -> tuple[float, float, float, Answer]:
    """The seconds of a first call, of a warm one and of its CPU time, and the answer."""

    def call() -> Any:
        return jax.block_until_ready(posterior())

    first, answer = timed(call)
    rounds = []
    for _ in range(3):  # Repeated plain calls may move on to faster code.
        start = time.process_time()
        elapsed, (seconds, answer) = timed(mean_seconds, call, _TIMED_SECONDS)
        rounds.append((seconds * (time.process_time() - start) / elapsed, seconds))
    cpu, seconds = min(rounds)
    return first, seconds, cpu, jax.device_get(dict(answer))
