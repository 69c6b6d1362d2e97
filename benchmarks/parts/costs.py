"""The constants in seconds of `tensorbn/costs.py`, measured again. The folder is not read.

The engine's estimates are linear in them. So a small change in one shows its share of an estimate,
and least squares on the relative errors finds the factor by which each should change.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.optimize import nnls

from benchmarks.cost_trials import CONSTANTS, Trial, trials
from benchmarks.processes import in_fresh_process
from benchmarks.report import Cells, Findings, markdown
from tensorbn import costs

_NUDGE = 1e-6


def run(folder: Path, names: Sequence[str]) -> Findings:
    with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1"):
        constants, errors = in_fresh_process(_measure)
    measured = {line["Constant"] for line in constants}
    left = [f"`{k}`" for k in vars(costs) if k.endswith("_SECONDS") and f"`{k}`" not in measured]
    return Findings(
        "The cost constants",
        [
            "Fitted to CPU times on one core, on generated networks. A constant that is measured "
            "as 0 explained nothing there that the others of its kind did not.",
            markdown(constants),
            "The factor by which an estimate misses its timing, in either direction:",
            markdown(errors),
            f"Not measured: {', '.join(left)}. The GPU's need a GPU, narrowing depends on the "
            "zeros of real tables, and the others are thresholds, not prices. Nor are the "
            "constants in bytes, entries or terms.",
        ],
        [],
        ["scipy"],
    )


def _measure() -> tuple[list[Cells], list[Cells]]:
    """A line for each constant, and one for each kind of trial."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    timed, constants, errors = list(trials()), [], []
    for kind, names in CONSTANTS.items():
        some = [trial for trial in timed if trial.kind == kind]
        factors, before, after = fitted(some, names)
        for name, factor in zip(names, factors, strict=True):
            now = getattr(costs, name)
            cells = {"Now": f"{now:.2g}", "Measured": f"{now * factor:.2g}", "Ratio": float(factor)}
            constants.append({"Constant": f"`{name}`", **cells})
        errors.append(
            {
                "Work": kind,
                "Trials": len(some),
                "Median now": float(np.median(before)),
                "Worst now": float(before.max()),
                "Median after": float(np.median(after)),
                "Worst after": float(after.max()),
            }
        )
    return constants, errors


def fitted(some: Sequence[Trial], names: Sequence[str]) -> tuple[np.ndarray, ...]:
    """The best factor for each constant, and how far each trial is missed before and after."""

    def estimates() -> np.ndarray:
        return np.array([trial.estimate() / trial.seconds for trial in some])

    def share_of(name: str) -> np.ndarray:
        with mock.patch.object(costs, name, getattr(costs, name) * (1 + _NUDGE)):
            return (estimates() - before) / _NUDGE

    before = estimates()
    shares = np.stack([share_of(name) for name in names], 1)
    others = before - shares.sum(1)
    factors, _ = nnls(shares, 1 - others)
    after = others + shares @ factors
    return factors, np.maximum(before, 1 / before), np.maximum(after, 1 / after)
