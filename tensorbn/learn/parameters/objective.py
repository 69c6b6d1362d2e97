"""What fitting maximizes on some rows, as a function of the entries.

Each objective also gives the *counts*: entry times derivative. For the log-likelihood these are
EM's expected counts, and for any objective they give the gradient by the logits.
"""

from collections.abc import Collection

import numpy as np
from scipy.special import xlogy

from tensorbn.engine import Passes, Question
from tensorbn.evidence.block import Block
from tensorbn.learn.counts import count_table
from tensorbn.learn.parameters.dataset import Sample
from tensorbn.learn.parameters.pooling import Pooling
from tensorbn.model.gates.gate import Gate
from tensorbn.model.labels import GAP
from tensorbn.model.network import Network


class Objective:
    """The log-likelihood or, if the sample has a target, minus its posterior's squared error."""

    def __init__(
        self,
        network: Network,
        pooling: Pooling,
        sample: Sample,
        hidden: Collection[int],
        memory: int,
    ) -> None:
        self._pooling, self._counted = pooling, np.zeros(len(pooling.cells))
        sample = sample.take(sample.counting)
        if sample.target is None:
            if (complete := _complete(network, sample.block)).any():
                self._counted = _count(network, sample.take(complete))
            sample = sample.take(~complete)
        self._target = sample.target
        self.is_counted = not sample.block.rows
        """Whether no row needs inference."""
        if not self.is_counted:
            rows = sample.merged(network.structure.sizes)
            # Pruning would make EM's steps depend on how the rows fall among the processes.
            seen = set(range(len(network))).difference(hidden) if sample.target is None else set()
            self._passes, self._rows = Passes(network, rows.given, seen, memory), rows

    def __call__(self, entries: list[np.ndarray]) -> np.ndarray:
        """Return, for each of some sets of entries, their counts and then the value."""
        results = []
        for cells in map(self._pooling.as_cells, entries):
            counts, value = (0.0, 0.0) if self.is_counted else self._inferred(cells)
            if self._counted.any():
                value += xlogy(self._counted, cells).sum()
            results.append(np.append(self._pooling.pool(self._counted + counts), value))
        return np.array(results)

    def _inferred(self, cells: np.ndarray) -> tuple[np.ndarray, float]:
        weights = self._rows.weights
        if self._target is None:
            logs, counts = self._passes.counts(Question((), total=True), cells, weights[None])
            return counts, weights @ logs
        answers = self._passes.answers(question := Question(((self._target,),)), cells)
        errors = answers - (self._rows.labels == np.arange(len(answers))[:, None])
        _, counts = self._passes.counts(question, cells, np.nan_to_num(-2 * weights * errors))
        return counts, -weights @ (errors**2).sum(0)


def _complete(network: Network, block: Block) -> np.ndarray:
    """The rows that leave nothing to infer. Nobody observes what each cause of a gate did."""
    if len(block.variables) < len(network) or network.structure.of_kind(Gate):
        return np.zeros(block.rows, bool)
    complete = block.codes.min(0) != GAP
    for weights in block.likelihoods.values():
        complete &= (weights == 1).all(1)
    for logs in block.log_likelihoods.values():
        complete &= (logs == 0).all(1)
    return complete


def _count(network: Network, rows: Sample) -> np.ndarray:
    columns = dict(zip(rows.block.variables, rows.block.codes, strict=True))
    weights = None if (rows.weights == 1).all() else rows.weights
    tables = [
        count_table([columns[v] for v in (*parents, child)], family.shape, weights).ravel()
        for child, (family, parents) in enumerate(
            zip(network.structure.families, network.structure.parents, strict=True)
        )
    ]
    return np.concatenate(tables)
