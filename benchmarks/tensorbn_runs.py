"""tensorbn's side of each part, through its public interface and with its defaults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tensorbn as tbn
from benchmarks.measure import Answer, Case, each_timed, mean_seconds, peak_growth, stacked, timed
from benchmarks.workload import Codes, as_categories, row_count

Form = Callable[[tbn.Network, Codes], Any]
"""Puts rows into one form of evidence."""
Targets = Sequence[str] | None

_CALL_SECONDS = 1.0
_LEAST_TIMED_SECONDS = 0.5
_MOST_RESULT_BYTES = 1.5e9
_MOST_ROWS = 1_000_000
_FIRST_TRIAL_ROWS = 512
_TRIAL_SECONDS = 0.1
_GROWTH = 8
_SETTLING_CALLS = 4
"""A question that is asked again may be compiled as late as its fourth call."""


@dataclass(frozen=True)
class Batches:
    """What one process measured. `rates` and `answers` have an entry per form."""

    first_seconds: float
    peak_bytes: int
    result_bytes: int
    rates: list[float]
    answers: list[Answer]


def posteriors(network: tbn.Network, targets: Targets, evidence: Any) -> Answer:
    """Every target's array is fetched, as it is from a peer."""
    result = tbn.posterior(network, evidence, targets)
    return {name: np.asarray(result[name]) for name in targets or network.names}


def solved(diagram: tbn.InfluenceDiagram, evidence: Any) -> Any:
    """The expected utility. The policies are fetched too, since a peer always makes them."""
    solution = tbn.solve(diagram, evidence)
    dict(solution.policies)
    return solution.expected_utility


def sized_rows(
    network: tbn.Network, targets: Targets, draw: Callable[[int], Codes], form: Form
) -> Codes:
    """As many rows as take about a second, unless all their marginals would be too large."""
    row_bytes = 8 * sum(len(node.states) for node in network.nodes)
    most = min(_MOST_ROWS, int(_MOST_RESULT_BYTES / row_bytes))
    rows, rate = min(most, _FIRST_TRIAL_ROWS), 0.0
    while True:
        call = partial(posteriors, network, targets, form(network, draw(rows)))
        if (seconds := timed(call)[0]) > _TRIAL_SECONDS:
            seconds = min(timed(call)[0] for _ in range(_SETTLING_CALLS))
        previous, rate = rate, rows / seconds
        wanted = min(most, max(1, int(rate * _CALL_SECONDS)))
        # Small batches take a slower route, so one size alone does not predict a larger one.
        settled = seconds > _TRIAL_SECONDS and rate < 2 * previous
        if settled or wanted <= rows or wanted == most:
            return draw(wanted)
        rows = min(wanted, rows * _GROWTH)


def batches(
    network: tbn.Network, targets: Targets, codes: Codes, forms: Sequence[Form], kept: np.ndarray
) -> Batches:
    """A first call, then warm ones in each form. Of the answers, the rows `kept` come back."""
    call = partial(posteriors, network, targets, forms[0](network, codes))
    peak_bytes, (first_seconds, answer) = peak_growth(partial(timed, call))
    result_bytes = sum(array.nbytes for array in answer.values())
    rates, answers = [], []
    for form in forms:
        del answer
        call = partial(posteriors, network, targets, form(network, codes))
        seconds, answer = mean_seconds(call, _LEAST_TIMED_SECONDS)
        rates.append(row_count(codes) / seconds)
        answers.append({name: array[kept] for name, array in answer.items()})
    return Batches(first_seconds, peak_bytes, result_bytes, rates, answers)


def calls(network: tbn.Network, cases: Sequence[Case]) -> tuple[np.ndarray, Answer]:
    """The seconds of each call, and the answers."""
    seconds, answers = each_timed(partial(posteriors, network, None), cases)
    return seconds, stacked(answers)


def first_calls(
    network: tbn.Network, codes: Codes, each: int, kept: np.ndarray
) -> tuple[np.ndarray, Answer]:
    """The seconds of a call on each so many rows. Of the answers, the rows `kept` come back."""
    frame, _ = as_categories(network, codes), tbn.posterior  # Naming a function imports it.
    frames = [frame[start : start + each] for start in range(0, len(frame), each)]
    seconds, answers = each_timed(partial(posteriors, network, None), frames)
    return seconds, {k: np.concatenate([a[k] for a in answers])[kept] for k in network.names}


def first_answer(path: Path, case: Case) -> tuple[float, float, Answer]:
    """The seconds to read a file, the seconds from there to an answer, and the answer."""
    reading, network = timed(tbn.read, path)
    [answering], answer = calls(network, [case])
    return reading, answering, answer
