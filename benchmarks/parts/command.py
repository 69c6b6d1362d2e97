"""`tensorbn infer` on a million CSV rows, beside the three things that it cannot avoid.

Those are Arrow's own reading of the input, a warm `tbn.posterior` on arrays, and Arrow's own
writing of the results, each on every core. The command's time is that of its whole process, with
Python's start, the imports, planning and compilation. Its memory is flat if the peak on twice as
many rows is about the same.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

import tensorbn as tbn
from benchmarks import workload
from benchmarks.measure import timed
from benchmarks.networks import bif_files
from benchmarks.processes import in_fresh_process
from benchmarks.report import Report, Row, Skipped
from tensorbn.formats.rows.results import open_results

ROWS = 10**6
_POLL_SECONDS = 0.02


def run(folder: Path, names: Sequence[str]) -> Report:
    rows: dict[str, Row | Skipped] = {}
    for path in bif_files(folder, names, usual=["alarm", "hepar2"]):
        rows |= in_fresh_process(_measure_network, path)
    return Report(
        "The command line on a million rows",
        "The ratio is the time of reading, the array call and writing, over that of the command's "
        "whole process. At 0.5 the command takes twice as long as its parts.",
        ["pyarrow"],
        1e-12,
        rows,
    )


def _measure_network(path: Path) -> dict[str, Row | Skipped]:
    network = tbn.read(path)
    codes = workload.scattered_rows(network, ROWS)
    table = pa.Table.from_pandas(workload.as_categories(network, codes))
    table = table.add_column(0, "case number", pa.array(np.arange(ROWS)))
    with tempfile.TemporaryDirectory() as folder:
        for name, copies in (("rows.csv", 1), ("longer.csv", 2)):
            with open_results(Path(folder, name)) as writer:
                for batch in table.to_batches(2**16) * copies:
                    writer.write(pa.table(batch))
        evidence, one = tbn.Evidence(codes), [network.names[len(network) // 2]]
        return {
            f"{path.stem}, one target": _measure(path, Path(folder), evidence, one),
            f"{path.stem}, all": _measure(path, Path(folder), evidence, None),
        }


def _measure(path: Path, folder: Path, evidence: tbn.Evidence, targets: list[str] | None) -> Row:
    network, source, output = tbn.read(path), folder / "rows.csv", folder / "out.csv"
    reading = timed(pyarrow.csv.read_csv, source)[0]
    tbn.posterior(network, evidence, targets)
    call, found = timed(tbn.posterior, network, evidence, targets)
    columns = found.columns()
    writing = timed(pyarrow.csv.write_csv, pa.table(columns), output)[0]
    output.unlink()

    chosen = [word for name in targets or () for word in ("-t", name)]
    seconds, peak = _command(path, source, *chosen, "-o", output)
    cells: dict[str, float | str] = {
        "command, s": seconds,
        "its start alone, s": _command(path, *chosen)[0],
        "reading, s": reading,
        "array call, s": call,
        "writing, s": writing,
        "peak MB": peak / 1e6,
        "on 2 million rows": _command(path, folder / "longer.csv", *chosen)[1] / 1e6,
    }
    written = pyarrow.csv.read_csv(output)
    difference = max(np.abs(written[k].to_numpy() - column).max() for k, column in columns.items())
    return Row(cells, (reading + call + writing) / seconds, difference)


def _command(*words: object) -> tuple[float, int]:
    """The seconds and the peak resident bytes of `tensorbn infer`."""
    start, peak = time.perf_counter(), 0
    line = [sys.executable, "-m", "tensorbn", "infer", *map(str, words)]
    with psutil.Popen(line, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(_POLL_SECONDS)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, line)
    return time.perf_counter() - start, peak
