"""The first calls of a new process, beside pyAgrum on every core."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import tensorbn as tbn
from benchmarks import agrum, agrum_runs, tensorbn_runs, workload
from benchmarks.measure import difference
from benchmarks.networks import bif_files
from benchmarks.processes import Workers, in_fresh_process
from benchmarks.report import Cells, Report, Reports, Row

_WORKS = {"A first call on 1,000 rows": (1, 1000), "Four calls of 32 rows": (4, 32)}
"""The number of calls, and the rows in each."""
_PEER_SECONDS = 2.0
_LEAST_PEER_ROWS = 16
"""For each worker: rows differ widely in their cost to pyAgrum."""


def run(folder: Path, names: Sequence[str]) -> Reports:
    files, rows = bif_files(folder, names), {title: {} for title in _WORKS}
    with Workers() as workers:
        for path in files:
            network = tbn.read(path)
            tuning = agrum_runs.tune(agrum.to_agrum(network), workload.trial_cases(network))
            for title, size in _WORKS.items():
                row = rows[title][path.stem] = _measure(workers, network, tuning, *size)
                print(f"{path.stem}, {title}: ratio {row.ratio:.3g}", file=sys.stderr, flush=True)
    note = (
        "All marginals from a categorical DataFrame, in a new process, after the imports and with "
        "the network in memory. pyAgrum has a process per core, each of which builds its engine "
        "and takes an equal share of the rows. Where it checks fewer rows than there are, its time "
        "for them is scaled up. The ratio is its time over tensorbn's."
    )
    return Reports([Report(t, note, ["pyagrum"], agrum.TOLERANCE, rows[t]) for t in _WORKS])


def _measure(
    workers: Workers, network: tbn.Network, tuning: agrum_runs.Tuning, calls: int, each: int
) -> Row:
    codes = workload.scattered_rows(network, rows := calls * each)
    share = max(_LEAST_PEER_ROWS, int(_PEER_SECONDS / tuning.seconds_per_case))
    checked = np.linspace(0, rows - 1, min(rows, share * len(workers))).astype(int)
    cases = workload.as_cases(network, codes, checked)
    setup, rate, expected = agrum_runs.cold_batch(workers, network, tuning.settings, cases)
    seconds, answer = in_fresh_process(tensorbn_runs.first_calls, network, codes, each, checked)
    ours, theirs = float(seconds.sum()), setup + rows / rate
    cells: Cells = {"tensorbn, s": ours, "pyAgrum, s": theirs}
    if calls > 1:
        cells["Each call, ms"] = ", ".join(f"{1e3 * call:.0f}" for call in seconds)
    cells |= {"pyAgrum's engine": str(tuning.settings), "Rows checked": len(checked)}
    return Row(cells, theirs / ours, difference(answer, expected))
