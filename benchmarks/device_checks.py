"""Answers on the default device beside those of the NumPy path."""

import os
from typing import NamedTuple

import jax
import numpy as np

import tensorbn as tbn
from benchmarks import tensorbn_runs, workload
from benchmarks.measure import Answer, difference
from tensorbn.engine import current_settings

TOLERANCES = {"float64": 1e-9, "float32": 1e-4}

ROWS = 31
"""A first call on so few rows runs on NumPy."""
_BATCH = 1000
"""Several chunks, the last of them partly filled."""
_FAMILIES = 3


class Expected(NamedTuple):
    """For `ROWS` rows."""

    codes: workload.Codes
    posteriors: Answer
    log_likelihood: np.ndarray
    best: np.ndarray
    """ln P of the most probable explanation."""
    families: Answer
    """For a few tables. Axes: rows, the parents, the node."""

    def repeated(self, rows: int) -> workload.Codes:
        """Each of the rows in turn, again and again."""
        return {name: np.resize(column, rows) for name, column in self.codes.items()}

    def distance(self, posteriors: Answer) -> float:
        """Of an answer to `repeated` rows, at rows spread from its first to its last."""
        rows = len(next(iter(posteriors.values())))
        kept = np.linspace(0, rows - 1, min(rows, _BATCH)).astype(int)
        return difference(
            {name: np.asarray(array)[kept] for name, array in posteriors.items()},
            {name: array[kept % ROWS] for name, array in self.posteriors.items()},
        )


def lowering() -> str:
    return current_settings().lowering or ("cpu" if jax.default_backend() == "cpu" else "gpu")


def on_numpy(network: tbn.Network) -> Expected:
    """For a fresh process in which no lowering is chosen."""
    assert not os.environ.get("TENSORBN_LOWERING")
    rows = tbn.Evidence(codes := workload.scattered_rows(network, ROWS))
    tables = [node for node in network.nodes if isinstance(node, tbn.Table)]
    nodes = sorted(tables, key=lambda node: len(node.parents))[-_FAMILIES:]
    return Expected(
        codes,
        tensorbn_runs.posteriors(network, None, rows),
        tbn.log_likelihood(network, rows),
        tbn.mpe(network, rows).log_prob,
        {node.name: tbn.joint(network, [*node.parents, node.name], rows) for node in nodes},
    )


def distances(network: tbn.Network, expected: Expected, precision: str) -> dict[str, float]:
    """The largest difference in each query. That of a logarithm is relative where it is above 1."""
    rows, turn = tbn.Evidence(expected.repeated(_BATCH)), np.arange(_BATCH) % ROWS
    with tbn.running(precision=precision, lowering=lowering()):
        posteriors = tensorbn_runs.posteriors(network, None, rows)
        best = tbn.mpe(network, rows)
    # Tied explanations may differ, so each is weighed by the tables themselves.
    weight = 0
    for node in network.nodes:
        table = node.table() / node.table().sum(-1, keepdims=True)
        weight += np.log(table[*(best.codes[name] for name in (*node.parents, node.name))])
    agrees = all(((c < 0) | (c == best.codes[name])).all() for name, c in rows.codes.items())
    found = {
        "posterior": expected.distance(posteriors),
        "mpe": _relative([best.log_prob, weight], expected.best[turn]) if agrees else np.inf,
    }

    def mean(network: tbn.Network, rows: tbn.Evidence) -> tuple[jax.Array, jax.Array]:
        logs = tbn.log_likelihood(network, rows)
        return logs.mean(), logs

    with jax.enable_x64(precision == "float64"):
        try:
            found["compile"] = expected.distance(dict(tbn.compile(network, rows)(network, rows)))
            slope, logs = jax.jit(jax.grad(mean, has_aux=True))(network, rows)
        except tbn.TooExpensive:
            return found
    # p d ln P(e) / dp = P(parents, node | e) - p P(parents | e), with p divided by its sum.
    slopes, wanted = {}, {}
    for name, joint in expected.families.items():
        table, counts = network[name].table(), joint[turn].mean(0)
        slopes[name] = table * np.asarray(slope[name].table())
        wanted[name] = counts - table * (counts.sum(-1) / table.sum(-1))[..., None]
    found["jit(log_likelihood)"] = _relative(logs, expected.log_likelihood[turn])
    return found | ({"gradient": difference(slopes, wanted)} if slopes else {})


def _relative(found: object, expected: np.ndarray) -> float:
    return float(np.max(np.abs(np.asarray(found) - expected) / np.maximum(np.abs(expected), 1)))
