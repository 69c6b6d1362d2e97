"""All marginals of the UAI competitions' problems, beside pyAgrum.

The folder holds uai/, with each problem's .uai, .uai.evid, .uai.MAR and .uai.PR. Each library
answers in a fresh process, after its imports and after reading, so its time includes planning.
In another process, tensorbn's is split into `tbn.plan` and the run that follows it.

pyAgrum is stopped at 60 s or 8 GB. The problems that it fails are listed, and are not in the mean.
Marginals and log10 of the total are compared with the competition's, in units of their last digit.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import agrum_uai
from benchmarks.measure import timed
from benchmarks.networks import chosen, files_under
from benchmarks.processes import in_fresh_process
from benchmarks.report import Report, Row, Skipped, measure_each
from benchmarks.uai import distance, read_answers
from tensorbn import log_likelihood, plan, posterior, read
from tensorbn.formats.models.uai_tasks import read_evid


def run(folder: Path, names: Sequence[str]) -> Report:
    found = {name: path.with_suffix("") for name, path in files_under(folder, ".uai.MAR").items()}
    files = chosen(folder, "UAI problems with answers", found, names, ())
    return Report(
        "The UAI problems",
        "All marginals for one case, with planning, in a fresh process. The ratio is pyAgrum's "
        "time over tensorbn's. Differences are from the competition's answers, in units of their "
        "sixth digit.",
        ["pyagrum"],
        1,
        measure_each(files, _measure),
    )


def _measure(path: Path) -> Row:
    model, printed = read(path), read_answers(path)
    codes = read_evid(f"{path}.evid", model).codes
    case = {name: int(code) for name, [code] in codes.items() if code >= 0}
    seconds, found = in_fresh_process(_first_answer, path, case)
    planning, running, work = in_fresh_process(_in_two_parts, path, case)
    difference, rate = distance(found, printed), work / running / 1e6
    try:
        peer_seconds, answer = agrum_uai.first_answer(path, case, model.names)
        peer_difference = f"{distance(np.hstack(list(answer.values())), printed[:-1]):.0e}"
    except Skipped as failure:
        if difference <= 1:
            raise Skipped(
                f"{failure} tensorbn took {seconds:.3g} s, and was right: {planning:.3g} s to plan "
                f"and {running:.3g} s to run, at {rate:,.0f} M multiply-adds a second."
            ) from None
        peer_seconds, peer_difference = math.nan, "failed"  # A mismatch has to be reported.
    cells: dict[str, float | str] = {
        "tensorbn, s": seconds,
        "pyAgrum, s": peer_seconds,
        "Plan, s": planning,
        "Run, s": running,
        "Multiply-adds": work,
        "M multiply-adds/s": rate,
        "pyAgrum's difference": peer_difference,
    }
    return Row(cells, peer_seconds / seconds, difference)


def _first_answer(path: Path, case: dict[str, int]) -> tuple[float, np.ndarray]:
    """The seconds to all marginals, and those followed by log10 of the total."""
    model = read(path)
    seconds, marginals = timed(lambda: list(posterior(model, case).values()))
    return seconds, np.hstack([*marginals, log_likelihood(model, case) / math.log(10)])


def _in_two_parts(path: Path, case: dict[str, int]) -> tuple[float, float, int]:
    model = read(path)
    planning, planned = timed(plan, model, case)
    return planning, timed(posterior, model, case)[0], planned.multiply_adds
