"""Diagnosis on a generated network of QMR-DT's size, beside pyAgrum and Quickscore.

The network has 600 diseases, 4,000 noisy-OR findings and 40,000 links, and some findings have 150
causes. Each of 1,000 cases has its own 5 to 12 present and 30 absent findings. In `even`, any
finding is as likely to be present as any other. In `caused`, they are drawn given one to three
diseases, so they have more causes, and more of them in common. The folder is not read.

tensorbn gets all cases as a list of dicts, in a fresh process, and every disease's posterior is
fetched. Its first call is on other cases than the warm ones.

pyAgrum gets every fifth case, in a process per core. A case's network has only its present
findings, divorced into chains, and their causes, with the absent findings folded into the priors.
Making that network is not timed, and neither is the choice among its engines. Cases with a clique
of over 22 variables are left out of its time, but not out of tensorbn's.

Quickscore is plain NumPy in float64, in a process per core. Its error is its largest difference
from tensorbn, which is itself checked against pyAgrum.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import agrum, agrum_qmr, qmr
from benchmarks.measure import difference, each_timed, mean_seconds, timed
from benchmarks.processes import Workers, in_fresh_process
from benchmarks.qmr import DISEASES, Findings, Numbers
from benchmarks.report import Report, Row
from tensorbn import posterior

_CASES = 1_000
_PEER_STRIDE = 5
_LEAST_TIMED_SECONDS = 2.0


def run(folder: Path, names: Sequence[str]) -> Report:
    with Workers() as workers:
        workers.hold(qmr.generate)
        rows = {kind: _measure(workers, caused=kind == "caused") for kind in ("even", "caused")}
    return Report(
        "Diagnosis with thousands of findings",
        f"Every disease's posterior for {_CASES:,} cases, each with its own findings. The ratio is "
        "tensorbn's warm rate from dicts over pyAgrum's with a process per core, given a pruned "
        "and divorced network for each case.",
        ["pyagrum"],
        agrum.TOLERANCE,
        {**rows},
    )


def _measure(workers: Workers, *, caused: bool) -> Row:
    numbers = qmr.generate()
    drawn = qmr.draw_cases(numbers, 2 * _CASES, caused=caused)
    cases, others = drawn[:_CASES], drawn[_CASES:]
    settings = agrum_qmr.tune(numbers, others)
    peer_rate, expected = _dealt(workers, agrum_qmr.answer, cases[::_PEER_STRIDE], settings)
    quick_rate, quick = _dealt(workers, _quickscore, cases)
    first_seconds, seconds, found = in_fresh_process(_tensorbn, others, cases)

    tried = ~np.isnan(expected[:, 0])
    errors = np.nan_to_num(np.abs(quick - found), nan=np.inf).max(1)
    cells: dict[str, float | str] = {
        "tensorbn, cases/s": _CASES / seconds,
        "pyAgrum, cases/s": peer_rate,
        "First call, s": first_seconds,
        "pyAgrum's engine": str(settings),
        "Cases checked": int(tried.sum()),
        "Too wide for pyAgrum": int((~tried).sum()),
        "Quickscore, cases/s": quick_rate,
        "Its largest error": f"{errors.max():.0e}",
        "Its cases off by over 1e-9": int((errors > agrum.TOLERANCE).sum()),
    }
    distance = difference({"": found[::_PEER_STRIDE][tried]}, {"": expected[tried]})
    return Row(cells, _CASES / seconds / peer_rate, distance)


def _dealt(
    workers: Workers, method: Callable[..., Any], cases: Sequence[Findings], *arguments: Any
) -> tuple[float, np.ndarray]:
    """Cases a second, if the workers had been equally busy, and the answers."""
    step = -(-len(cases) // len(workers))
    shares = [(*arguments, cases[start : start + step]) for start in range(0, len(cases), step)]
    seconds, answers = map(np.concatenate, zip(*workers.call(method, shares), strict=True))
    return len(shares) / np.nanmean(seconds), answers


def _quickscore(numbers: Numbers, cases: Sequence[Findings]) -> tuple[np.ndarray, np.ndarray]:
    seconds, answers = each_timed(partial(qmr.quickscore, numbers), cases)
    return seconds, np.array(answers)


def _tensorbn(
    first: Sequence[Findings], cases: Sequence[Findings]
) -> tuple[float, float, np.ndarray]:
    """The seconds of a first call and of a warm one, and P(disease present) by case."""
    network = qmr.network_of(qmr.generate())

    def call(dicts: list[dict[str, str]]) -> list[np.ndarray]:
        result = posterior(network, dicts, DISEASES)
        return [result[name] for name in DISEASES]

    first_seconds, _ = timed(call, [case.labelled() for case in first])
    warm = partial(call, [case.labelled() for case in cases])
    seconds, found = mean_seconds(warm, _LEAST_TIMED_SECONDS)
    return first_seconds, seconds, np.column_stack([array[:, 1] for array in found])
