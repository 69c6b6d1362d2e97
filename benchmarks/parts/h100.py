"""What all marginals would ask of an H100, beside one opt_einsum contraction. It needs no GPU."""

import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

import tensorbn as tbn
from benchmarks import contraction, h100
from benchmarks.networks import TWELVE, bif_files
from benchmarks.processes import yielded_within
from benchmarks.report import Cells, Findings, markdown, shown

_ROWS, _LARGE_ROWS = 2**18, 2**12
_MOST_NODES = 100
"""A larger network gets fewer rows and no baseline."""
_SECONDS = 300


def run(folder: Path, names: Sequence[str]) -> Findings:
    if missing := h100.missing_packages():
        raise SystemExit(
            f"The CUDA compiler is missing ({', '.join(missing)}). On Python 3.12 or later, run: "
            "pip install -r benchmarks/requirements-h100.txt"
        )
    lines, faults, notes = [], [], []
    for path in bif_files(folder, names):
        network = tbn.read(path)
        small = len(network) <= _MOST_NODES
        if not (names or small or path.stem == TWELVE[-1]):
            continue
        rows = _ROWS if small else _LARGE_ROWS
        with h100.without_a_card():
            found, fault = yielded_within(_SECONDS, _compilations, network, rows, small)
        if not found:
            faults.append(f"{path.stem}, which did not compile: {fault}")
            continue
        notes += [f"The baseline on {path.stem}: {fault}"] * bool(fault)
        lines.append({"Network": path.stem} | _cells(rows, *found))
        print(markdown(lines[-1:]).splitlines()[-1], file=sys.stderr, flush=True)
    if ratios := [line["Share of its bytes"] for line in lines if "Share of its bytes" in line]:
        mean = shown(statistics.geometric_mean(ratios))
        notes.append(f"Share of the baseline's bytes, in geometric mean: **{mean}**.")
    method = (
        "All marginals in float64, with the tables as arguments and gaps in every column. Bytes, "
        "launches and waits are counted in XLA's schedule, and are no timings. The baseline is "
        "`jit(vmap(grad(...)))` of one opt_einsum contraction. Compiling is the CPU time of "
        "planning, tracing and compiling on this machine. No code runs, so no answer is checked."
    )
    paragraphs = [method, markdown(lines), *notes]
    return Findings("Compiled for an H100", paragraphs, faults, ["opt_einsum", "nvidia-cuda-nvcc"])


def _cells(rows: int, ours: h100.Compilation, theirs: h100.Compilation | None = None) -> Cells:
    cells: Cells = {
        "Rows": rows,
        "KB a row": ours.work.bytes / rows / 1e3,
        "Launches": ours.work.launches,
        "Waits": ours.work.waits,
        "Compiling, s": ours.seconds,
        "Temporaries, MB": ours.temporary_bytes / 1e6,
    }
    if theirs:
        cells |= {
            "Baseline, KB a row": theirs.work.bytes / rows / 1e3,
            "Its launches": theirs.work.launches,
            "Its compiling, s": theirs.seconds,
            "Share of its bytes": ours.work.bytes / theirs.work.bytes,
        }
    return cells


def _compilations(network: tbn.Network, rows: int, baseline: bool) -> Iterator[h100.Compilation]:
    codes = dict.fromkeys(network.names, np.zeros(rows, np.int32))
    with jax.enable_x64(True):
        yield h100.compile_for_h100(tbn.posterior, network, tbn.Evidence(codes))._replace(text="")
        if baseline:
            marginals, tables = contraction.marginals_of(network)
            yield h100.compile_for_h100(marginals, tables, codes)._replace(text="")
