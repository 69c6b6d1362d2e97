"""How sure the rows are of each arc, by Friedman, Goldszmidt and Wyner's bootstrap."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tensorbn.errors import ModelError
from tensorbn.evidence.bins import one_warning_of_bins
from tensorbn.learn.structure.constraints import constraints_of
from tensorbn.learn.structure.directions import Arc
from tensorbn.learn.structure.graphs import arcs_of
from tensorbn.learn.structure.search import SIGNIFICANCE, Search
from tensorbn.learn.structure.settings import check_count, check_sample_size, generator_of
from tensorbn.learn.structure.sources import RowSource, source_of
from tensorbn.progress import progress_bar

COLUMNS = ["parent", "child", "strength", "direction"]


def arc_strength(
    rows: Any,
    resamples: int = 200,
    method: str = "search",
    score: str = "bic",
    *,
    required: Iterable[tuple[str, str]] = (),
    forbidden: Iterable[tuple[str, str]] = (),
    tiers: Iterable[Iterable[str]] = (),
    max_parents: int | None = None,
    bins: Any = None,
    weights: Any = None,
    restarts: int = 0,
    significance: float = SIGNIFICANCE,
    seed: int | None = 0,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Learn a graph from each of many resamples of the rows, and count how often each arc is in it.

    `draw` shows the result as a graph. It does not work under `jit`.

    Args:
        rows: A pandas, Polars or Arrow table, or a list of dicts.
        resamples: How many tables of the same size to draw from the rows, with replacement.
        method, score, required, forbidden, tiers, max_parents, bins, weights, restarts,
            significance, seed, progress: As in `learn_network`. The bins are chosen once.

    Returns:
        A row for each pair that any graph links, strongest first, with the columns `parent`,
        `child`, `strength` (the share of the graphs that link the two) and `direction` (the share
        of those in which the arc points this way, which is at least a half). A graph that leaves
        the direction undecided counts a half each way.

    Raises:
        EvidenceError, ModelError: As `learn_network` does.

    >>> rows = tbn.sample(tbn.example("sprinkler"), 2000)
    >>> strength = tbn.arc_strength(rows, resamples=20)
    >>> strength.query("strength > 0.9")["direction"].round(1).tolist()
    [1.0, 1.0, 0.5, 0.5]
    """
    search = Search(method, score, restarts, significance)
    check_count("resamples", resamples, 1)
    generators = generator_of(seed).spawn(resamples)
    with one_warning_of_bins():
        if not isinstance(source := source_of(rows, weights, bins=bins), RowSource):
            raise ModelError("arc_strength() resamples rows. Draw some with sample().")
        source = source.informative()
        check_sample_size(source)
        constraints = constraints_of(source.structure, required, forbidden, tiers, max_parents)
    votes: dict[Arc, float] = defaultdict(float)
    with progress_bar(resamples, "resamples", progress) as bar:
        for random in generators:
            graph = search.run(_resample(source, random), constraints, random, lambda _: None)
            for arc in arcs_of(graph.parents):
                share = 1.0 if arc in graph.decided else 0.5
                votes[arc] += share
                votes[arc[::-1]] += 1 - share
            bar.update()
    names, lines = source.structure.names, []
    for (parent, child), count in sorted(votes.items()):
        against = votes[child, parent]
        if (count, child) > (against, parent):
            total = count + against
            lines.append((names[parent], names[child], total / resamples, count / total))
    frame = pd.DataFrame(lines, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))
    return frame.sort_values(COLUMNS[2:], ascending=False, ignore_index=True)


def _resample(source: RowSource, random: np.random.Generator) -> RowSource:
    """A weighted row is drawn as often as that many rows would be."""
    count = source.codes.shape[1]
    if source.weights is None:
        return source.take(np.sort(random.integers(count, size=count)))
    weights = random.multinomial(round(source.total), source.weights / source.total)
    return RowSource(source.structure, source.codes, weights.astype(float)).informative()
