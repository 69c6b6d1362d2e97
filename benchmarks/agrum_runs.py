"""pyAgrum's side of each part, at its fastest settings."""

import math
import resource
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil
import pyagrum as gum

from benchmarks.agrum import Engine, Settings, certainties, to_agrum
from benchmarks.measure import Answer, Case, each_timed, stacked, timed
from benchmarks.processes import Workers
from benchmarks.report import Skipped
from tensorbn import Network

_TRIAL_SECONDS = 0.15
_LEAST_TRIAL_CASES = 3


@dataclass(frozen=True)
class Tuning:
    settings: Settings
    seconds_per_case: float


def tune(model: gum.BayesNet, cases: Sequence[Case], threads: int = 1) -> Tuning:
    """Race the settings over the same few cases. A loser stops as soon as it has lost."""
    candidates = [Settings(), Settings(lazy=True), Settings(lazy=True, relevance=0)]
    if threads > 1:
        candidates += [Settings(threads=threads), Settings(lazy=True, threads=threads)]
    best, best_seconds = candidates[0], math.inf
    for settings in candidates:
        engine, seconds = Engine(model, settings), 0.0
        for done, case in enumerate(cases, 1):
            seconds += timed(engine.posteriors, case)[0]
            enough = done >= _LEAST_TRIAL_CASES and seconds > _TRIAL_SECONDS
            if seconds > best_seconds or (best_seconds == math.inf and enough):
                break
        if best_seconds == math.inf:
            cases = cases[:done]
        if seconds < best_seconds:
            best, best_seconds = settings, seconds
    return Tuning(best, best_seconds / len(cases))


def calls(
    model: gum.BayesNet, settings: Settings, cases: Sequence[Case]
) -> tuple[np.ndarray, Answer]:
    """The seconds of each call, the first with the engine's construction, and the answers."""
    setup, engine = timed(Engine, model, settings)
    seconds, answers = each_timed(engine.posteriors, cases)
    seconds[0] += setup
    return seconds, _completed(model, cases, answers)


def batch(
    workers: Workers, network: Network, settings: Settings, cases: Sequence[Case]
) -> tuple[float, Answer]:
    """Rows a second with the cases dealt out to a process per core, and the answers."""
    edges = np.linspace(0, len(cases), min(len(workers), len(cases)) + 1).astype(int)
    workers.hold(_Share, network, settings, cases[0])
    shares = workers.call(_Share.run, [(cases[start:stop],) for start, stop in pairwise(edges)])
    rates, answers = zip(*shares, strict=True)
    return sum(rates), {name: np.concatenate([a[name] for a in answers]) for name in network.names}


def cold_batch(
    workers: Workers, network: Network, settings: Settings, cases: Sequence[Case]
) -> tuple[float, float, Answer]:
    """The seconds to build an engine, and then what `batch` gives."""
    rate, answer = batch(workers, network, settings, cases)
    return min(workers.call(_Share.setup_seconds, [()] * len(workers))), rate, answer


def first_answer(path: Path, settings: Settings, case: Case) -> tuple[float, float, Answer]:
    """The seconds to read a file, the seconds from there to an answer, and the answer."""
    try:
        reading, model = timed(gum.loadBN, str(path))
    except gum.GumException as error:
        raise Skipped(f"pyAgrum cannot read the file ({type(error).__name__}).") from None
    [answering], answer = calls(model, settings, [case])
    return reading, answering, answer


@contextmanager
def capped(seconds: int, memory: int) -> Iterator[None]:
    """For a process of its own, which ends after so many seconds, even inside C++."""
    limit = psutil.Process().memory_info().vms + memory
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    signal.alarm(seconds)
    try:
        yield
    except Exception as error:  # A failed allocation can arrive as this very class.
        raise Skipped(f"pyAgrum failed within {memory / 1e9:.0f} GB ({error!r}).") from None


class _Share:
    """A worker's warm engine."""

    def __init__(self, network: Network, settings: Settings, warm_up: Case) -> None:
        self._model = to_agrum(network)
        self._setup, self._engine = timed(Engine, self._model, settings)
        self._engine.posteriors(warm_up)

    def setup_seconds(self) -> float:
        return self._setup

    def run(self, cases: Sequence[Case]) -> tuple[float, Answer]:
        seconds, answers = each_timed(self._engine.posteriors, cases)
        return len(cases) / seconds.sum(), _completed(self._model, cases, answers)


def _completed(model: gum.BayesNet, cases: Sequence[Case], answers: Sequence[Answer]) -> Answer:
    pairs = zip(cases, answers, strict=True)
    return stacked([answer | certainties(model, case) for case, answer in pairs])
