"""What fitting maximizes on some rows, as a function of the entries.

Each objective also gives the *counts*: entry times derivative. For the log-likelihood these are
EM's expected counts, and for any objective they give the gradient by the logits.
"""

from collections.abc import Collection

import numpy as np
from scipy.special import xlogy

from tensorbn.arrays import Array
from tensorbn.evidence.block import Block
from tensorbn.learn.counts import count_table
from tensorbn.learn.parameters.dataset import Sample
from tensorbn.learn.parameters.pooling import Pooling
from tensorbn.model.gates.gate import Gate
from tensorbn.model.labels import GAP
from tensorbn.model.network import Network
from tensorbn.query.question import Question
from tensorbn.query.summed import Score, Scored, Summed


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
            question = Question((), total=True)
            score: Score = None
        else:
            question, score = Question(((sample.target,),)), _squared
        self.is_counted = not sample.block.rows
        """Whether no row needs inference."""
        if not self.is_counted:
            rows = sample.merged(network.structure.sizes)
            # Pruning would make EM's steps depend on how the rows fall among the processes.
            seen = set(range(len(network))).difference(hidden) if sample.target is None else set()
            scored = Scored(question, score, rows.given, rows.weights, rows.labels)
            self._summed = Summed(network, scored, seen, memory)

    def __call__(self, entries: list[np.ndarray], batch: int) -> np.ndarray:
        """For each of at most `batch` sets of entries: their counts, and then the value."""
        cells = np.empty((batch, len(self._counted)))
        cells[: len(entries)] = [self._pooling.as_cells(own) for own in entries]
        some = cells[: len(entries)]
        counts, values = np.broadcast_to(self._counted, some.shape), np.zeros(len(some))
        if self._counted.any():
            values += xlogy(counts, some).sum(1)
        if not self.is_counted:
            found = self._summed(cells, len(some))
            with np.errstate(invalid="ignore"):  # The value tells of an impossible row.
                counts, values = counts + some * found[:, :-1], values + found[:, -1]
        return np.column_stack([np.array(list(map(self._pooling.pool, counts))), values])


def _squared(answers: Array, labels: Array) -> Array:
    return -((answers - (labels == np.arange(len(answers), dtype=np.int32)[:, None])) ** 2).sum(0)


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
