"""A network of any shape from a table."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import entr

from tensorbn.advice import option, worded
from tensorbn.errors import ModelError
from tensorbn.evidence.bins import one_warning_of_bins
from tensorbn.learn.structure.constraints import Constraints, constraints_of
from tensorbn.learn.structure.directions import Arc
from tensorbn.learn.structure.gaps import refitted, settled
from tensorbn.learn.structure.independence import Separation
from tensorbn.learn.structure.pc import run_pc
from tensorbn.learn.structure.result import LearnedGraph
from tensorbn.learn.structure.search import RESTARTS, SIGNIFICANCE, Search
from tensorbn.learn.structure.settings import check_prior, check_sample_size, generator_of
from tensorbn.learn.structure.sources import RowSource, source_of
from tensorbn.learn.structure.tables import families_of, network_of
from tensorbn.model.network import Network
from tensorbn.progress import progress_bar


def _ways_to_smaller_tables() -> str:
    return (
        f"Pass a lower {option('max_parents')}, fewer {worded('required=', '--require')} arcs or "
        f"fewer {option('bins')}."
    )


@dataclass(frozen=True, eq=False, repr=False)
class LearnedNetwork(LearnedGraph):
    """What `learn_network` found."""

    score: float
    """Higher is better."""
    _arc_bits: dict[tuple[str, str], float]
    """The mutual information of each arc's ends, given the child's other parents."""

    def _bits(self, arc: tuple[str, str]) -> float:
        return self._arc_bits[arc]


def learn_network(
    rows: Any,
    method: str = "search",
    score: str = "bic",
    *,
    required: Iterable[tuple[str, str]] = (),
    forbidden: Iterable[tuple[str, str]] = (),
    tiers: Iterable[Iterable[str]] = (),
    max_parents: int | None = None,
    bins: Any = None,
    weights: Any = None,
    prior: float | None = None,
    restarts: int = RESTARTS,
    significance: float = SIGNIFICANCE,
    seed: int | None = 0,
    progress: bool | None = None,
) -> LearnedNetwork:
    """Learn a network's arcs and tables from a table. It does not work under `jit`.

    Args:
        rows: A pandas, Polars or Arrow table or a list of dicts, with a column for each variable.
            Rows with gaps are used, by structural EM. PC also takes a network, and then tests by
            d-separation, which gives that network's equivalence class.
        method: "search" over orders of the variables, "hill" climbing, which is faster and scores
            no higher, or the "pc" algorithm, which tests for independence.
        score: "bic" (ln L - k/2 ln N, for k free parameters and N rows), "aic" (ln L - k), or
            "bdeu" with an imaginary sample of one row. PC only reports it.
        required, forbidden: (parent, child) pairs that the graph must, or may not, have.
        tiers: Lists of names, earliest first. No arc leads to an earlier tier. A variable in none
            is free.
        max_parents: The most parents of any variable.
        bins: How to bin columns of measurements: a count, a list of edges, a method ("quantile",
            "uniform" or "kmeans"), a pair (method, count), or False to keep labels. A dict of these
            by column bins those columns, whatever they hold. A warning names any columns that
            were binned unasked.
        weights: A column's name, or for each row the number of times that it counts.
        prior: A count to add to every entry of the tables. By default one row is spread over each
            distribution, so that no row is impossible.
        restarts: How many times "search" shakes its best order and tries again.
        significance: The level of each of PC's tests.
        seed: Repeats the search's moves and the draws for gaps. None gives new ones.
        progress: Whether to show a bar. By default, in a terminal or notebook after a second.

    Returns:
        The `network`, its `score`, and its arcs as `directed` and `undecided`.

    Raises:
        EvidenceError: A column cannot be counted, or the weights are not valid.
        ModelError: An option is not valid, or the constraints contradict each other.
        TooExpensive: The tables are too large.

    >>> rows = tbn.sample(tbn.example("sprinkler"), 5000)
    >>> found = tbn.learn_network(rows)
    >>> found
    <LearnedNetwork of 4 variables, with 2 directed and 2 undecided arcs>
    """
    search = Search(method, score, restarts, significance)
    check_prior(prior)
    random = generator_of(seed)
    with one_warning_of_bins():
        source = source_of(rows, weights, bins=bins)
        constraints = constraints_of(source.structure, required, forbidden, tiers, max_parents)
    if isinstance(source, RowSource):
        return learn_from_rows(source, search, constraints, prior, random, progress)
    if method != "pc":
        raise ModelError('A score needs rows. Draw some with sample(), or pass method="pc".')
    with progress_bar(None, "tables", progress) as bar:
        structure = source.structure
        parents, decided = run_pc(Separation(structure), structure.sizes, constraints, bar.update)
    tables = list(source.tables(families_of(structure, parents, _ways_to_smaller_tables())))
    return _result(
        network_of(structure, parents, tables, 0), tables, decided, constraints, math.nan
    )


def learn_from_rows(
    source: RowSource,
    search: Search,
    constraints: Constraints,
    prior: float | None,
    random: np.random.Generator,
    progress: bool | None,
) -> LearnedNetwork:
    """`learn_network`, once its arguments are read."""
    source = source.informative()
    check_sample_size(source)
    with progress_bar(None, "tables", progress) as bar:
        parents, decided, scorer, completion = search.run(source, constraints, random, bar.update)
    families = families_of(source.structure, parents, _ways_to_smaller_tables())
    if source.has_gaps and completion is None:
        completion = settled(source, parents, random)
    scorer = scorer or search.scorer(source, constraints, completion)
    score = scorer.graph(parents)
    tables = [scorer.counter.table(family) * scorer.share for family in families]
    network = network_of(source.structure, parents, tables, prior)
    if source.has_gaps:
        start = network_of(source.structure, parents, tables, None)
        if exact := refitted(start, source, prior, progress):
            # The price of the parameters stays, and ln L becomes that of the observed cells.
            network = exact.network
            score += exact.log_likelihood + sum(_entropy(t) - _entropy(t.sum(-1)) for t in tables)
    return _result(network, tables, decided, constraints, score)


def _result(
    network: Network,
    tables: Iterable[np.ndarray],
    decided: set[Arc],
    constraints: Constraints,
    score: float,
) -> LearnedNetwork:
    """`tables` are the weights of each family's joint states, with the axes of its table."""
    names, bits = network.names, {}
    for child, table in enumerate(tables):
        whole = _entropy(table) - _entropy(table.sum(-1))
        for axis, parent in enumerate(network.structure.parents[child]):
            rest = table.sum(axis)
            nats = (_entropy(rest) - _entropy(rest.sum(-1)) - whole) / table.sum()
            bits[parent, child] = max(nats, 0.0) / math.log(2)
    arcs = sorted(bits, key=bits.__getitem__, reverse=True)

    def named(chosen: Iterable[Arc]) -> tuple[tuple[str, str], ...]:
        return tuple((names[parent], names[child]) for parent, child in chosen)

    return LearnedNetwork(
        network,
        named(arc for arc in arcs if arc in decided),
        named(arc for arc in arcs if arc not in decided),
        named(arc for arc in arcs if constraints.settles(*arc)),
        score,
        dict(zip(named(bits), bits.values(), strict=True)),
    )


def _entropy(weights: np.ndarray) -> float:
    return float(entr(weights).sum())
