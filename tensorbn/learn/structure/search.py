"""From rows of codes to a graph, by any method, with or without gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tensorbn.learn.counter import Counter
from tensorbn.learn.structure.constraints import Constraints
from tensorbn.learn.structure.directions import Arc
from tensorbn.learn.structure.equivalence import decided_arcs
from tensorbn.learn.structure.gaps import ROUNDS, Completion
from tensorbn.learn.structure.graphs import Parents
from tensorbn.learn.structure.hill import climb
from tensorbn.learn.structure.independence import GTest
from tensorbn.learn.structure.orders import search_orders
from tensorbn.learn.structure.pc import run_pc
from tensorbn.learn.structure.scores import SCORES, Scorer
from tensorbn.learn.structure.settings import check_choice, check_count, check_significance
from tensorbn.learn.structure.sources import RowSource

METHODS = ("search", "hill", "pc")
RESTARTS, SIGNIFICANCE = 3, 0.01


class Graph(NamedTuple):
    """What a search found."""

    parents: Parents
    decided: set[Arc]
    scorer: Scorer | None
    """On the rows, or on their `completion`. PC does without."""
    completion: Completion | None


@dataclass(frozen=True)
class Search:
    """A method and its options, as `learn_network` describes them."""

    method: str = "search"
    score: str = "bic"
    restarts: int = RESTARTS
    significance: float = SIGNIFICANCE

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("score", self.score, SCORES)
        check_count("restarts", self.restarts)
        check_significance(self.significance)

    def run(
        self,
        source: RowSource,
        constraints: Constraints,
        random: np.random.Generator,
        report: Callable[[int], object],
    ) -> Graph:
        """Return the graph of these rows. `report` is told how many tables were counted."""
        sizes = source.structure.sizes
        if self.method == "pc":
            test = GTest(source, self.significance)
            return Graph(*run_pc(test, sizes, constraints, report), None, None)
        step, parents = partial(report, len(sizes)), constraints.required
        if not source.has_gaps:
            scorer = self.scorer(source, constraints, None)
            if self.method == "search":
                parents = search_orders(scorer, parents, self.restarts, random, step)
            else:
                parents = climb(scorer, parents, step)
            return Graph(parents, decided_arcs(parents, constraints), scorer, None)
        completion = Completion(source, random)
        for left in reversed(range(ROUNDS)):
            scorer = self.scorer(source, constraints, completion)
            # Every round is a restart too, so only one late round takes more of them. In a wide
            # table, the others only climb.
            if self.method == "search" and (left == 2 or not scorer.is_wide):
                restarts = self.restarts * (left == 2)
                parents = search_orders(scorer, parents, restarts, random, step, shortlisted=True)
            else:
                parents = climb(scorer, parents, step, shortlisted=left > 0)
            if left:
                # The last rounds draw from the graph itself, whose tables they settle.
                completion.redraw(completion.enriched(parents) if left > 2 else parents)
        return Graph(parents, decided_arcs(parents, constraints), scorer, completion)

    def scorer(
        self, source: RowSource, constraints: Constraints, completion: Completion | None
    ) -> Scorer:
        """Return the scorer of the rows, or of their completion if they have gaps."""
        if completion is not None:
            return Scorer(completion.counter(), self.score, constraints, completion.share)
        counter = Counter(source.codes, source.structure.sizes, source.weights)
        return Scorer(counter, self.score, constraints)
