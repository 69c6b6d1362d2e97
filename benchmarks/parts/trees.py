"""Latent trees and chains with many states, beside the same written by hand in `jax.numpy`."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import tensorbn as tbn
from benchmarks import latent_trees, learning, tensorbn_runs, workload
from benchmarks.latent_trees import ByHand
from benchmarks.measure import Answer, difference, mean_seconds, timed
from benchmarks.report import Cells, Report, Reports, Row

_MODELS = {
    f"{shape}{states}": (shape, states)
    for shape in latent_trees.SHAPES
    for states in (32, 64, 128, 256)
}
_ROWS_BY_STATES = 2**17
_FIRST_ITERATIONS = 3
_TIMED_SECONDS = 0.2


class Timing(NamedTuple):
    first: float
    warm: float
    answer: Answer


def run(folder: Path, names: Sequence[str]) -> Reports:
    if unknown := [name for name in names if name not in _MODELS]:
        raise SystemExit(f"There is no {', '.join(unknown)}. There are {', '.join(_MODELS)}.")
    works = {
        "an iteration of EM": (_em, f"A first call is a fit of {_FIRST_ITERATIONS} iterations."),
        "a jitted gradient": (_gradient, "By the logits, with the rows as an argument."),
        "the posterior": (_posterior, "Of every hidden variable, by a plain call of tensorbn."),
    }
    rows: dict[str, dict] = {title: {} for title in works}
    for name in names or _MODELS:
        shape, states = _MODELS[name]
        hand = ByHand(latent_trees.generate(shape, states))
        drawn = workload.complete_rows(hand.network, _ROWS_BY_STATES // states)
        codes = {key: column for key, column in drawn.items() if key not in hand.hidden}
        for title, (measure, _) in works.items():
            row = rows[title][name] = _row(workload.row_count(codes), *measure(hand, codes))
            print(f"{name}, {title}: ratio {row.ratio:.3g}", file=sys.stderr, flush=True)
    common = (
        "Both run in float64, in one process, and the code by hand is under `jit` with XLA's own "
        "threads. The ratio is its warm time over tensorbn's."
    )
    return Reports(
        [
            Report(f"Latent trees: {title}", f"{note} {common}", [], 1e-9, rows[title])
            for title, (_, note) in works.items()
        ]
    )


def _row(rows: int, ours: Timing, theirs: Timing) -> Row:
    cells: Cells = {
        "Rows": rows,
        "tensorbn, ms": 1e3 * ours.warm,
        "By hand, ms": 1e3 * theirs.warm,
        "tensorbn's first call, s": ours.first,
        "First call by hand, s": theirs.first,
    }
    return Row(cells, theirs.warm / ours.warm, difference(ours.answer, theirs.answer))


def _calls(function: Callable[..., Any], *arguments: Any) -> Timing:
    def call() -> Any:
        return jax.block_until_ready(function(*arguments))

    first, _ = timed(call)
    # Repeated plain calls move on to compiled code, so warm calls are the best of a few rounds.
    rounds = [mean_seconds(call, _TIMED_SECONDS / 2) for _ in range(3)]
    return Timing(first, min(seconds for seconds, _ in rounds), jax.device_get(rounds[-1][1]))


def _em(hand: ByHand, codes: workload.Codes) -> tuple[Timing, Timing]:
    def ours(iterations: int) -> Answer:
        fit = tbn.fit(hand.network, tbn.Evidence(codes), max_iter=iterations, tol=0, progress=False)
        return learning.tables(fit.network)

    with jax.enable_x64(True):
        step = jax.jit(hand.em_step)
        tables, given = jax.device_put((learning.tables(hand.network), codes))
        theirs = _calls(step, tables, given)
        for _ in range(_FIRST_ITERATIONS):
            tables = step(tables, given)
    first = theirs.first + (_FIRST_ITERATIONS - 1) * theirs.warm
    theirs = Timing(first, theirs.warm, jax.device_get(tables))
    first, answer = timed(ours, _FIRST_ITERATIONS)
    more = max(4, int(2 * _TIMED_SECONDS / theirs.warm))
    return Timing(first, learning.iteration_seconds(ours, 2, 2 + more), answer), theirs


def _gradient(hand: ByHand, codes: workload.Codes) -> tuple[Timing, Timing]:
    params, build = tbn.parameterize(hand.network)
    rows = tbn.Evidence(codes)
    logits = jax.tree.map(np.log, learning.tables(hand.network))

    def loss(params: dict, rows: tbn.Evidence) -> jax.Array:
        return -tbn.log_likelihood(build(params), rows).mean()

    with jax.enable_x64(True):
        ours = _calls(jax.jit(jax.grad(loss)), *jax.device_put((params, rows)))
        theirs = _calls(jax.jit(jax.grad(hand.loss)), *jax.device_put((logits, codes)))
    slopes = np.concatenate([theirs.answer[name].ravel() for name in hand.network.names])
    return ours, theirs._replace(answer={"logits": slopes})


def _posterior(hand: ByHand, codes: workload.Codes) -> tuple[Timing, Timing]:
    ours = _calls(partial(tensorbn_runs.posteriors, hand.network, hand.hidden, tbn.Evidence(codes)))
    with jax.enable_x64(True):
        arguments = jax.device_put((learning.tables(hand.network), codes))
        return ours, _calls(jax.jit(hand.posterior), *arguments)
