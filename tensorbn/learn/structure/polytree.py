"""A singly connected network from dependence alone: Chow and Liu's tree, then its directions."""

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from tensorbn.advice import worded
from tensorbn.errors import ModelError
from tensorbn.evidence.bins import one_warning_of_bins
from tensorbn.learn.structure.constraints import Constraints, constraints_of
from tensorbn.learn.structure.dependence import Dependence, measure_groups, measure_pairs
from tensorbn.learn.structure.directions import (
    Arc,
    Triples,
    direct,
    direct_rest,
    forest,
    neighbours_of,
)
from tensorbn.learn.structure.graphs import arcs_of, parents_of
from tensorbn.learn.structure.result import LearnedGraph
from tensorbn.learn.structure.settings import check_prior, check_sample_size, check_significance
from tensorbn.learn.structure.sources import Group, RowSource, Source, source_of
from tensorbn.learn.structure.tables import families_of, network_of
from tensorbn.model.labels import listing

_ROUNDING = 1e-12
"""Bits up to this are no dependence. Sums of entropies err by about a hundredth of it."""


@dataclass(frozen=True, eq=False, repr=False)
class Polytree(LearnedGraph):
    """What `learn_polytree` found. An arc is (parent, child), and the strongest come first."""

    contested: tuple[tuple[str, str], ...]
    """Those of `directed` with weaker evidence for the reverse: a hidden cause or a loop."""
    dependence: pd.DataFrame
    """As from `pairwise_dependence`."""

    def _bits(self, arc: tuple[str, str]) -> float:
        return self.dependence.at[arc]

    def _directions(self) -> dict[tuple[str, str], str]:
        return super()._directions() | dict.fromkeys(self.contested, "contested")


def learn_polytree(
    source: Any,
    *,
    threshold: float | None = None,
    significance: float = 0.001,
    weights: Any = None,
    prior: float | None = None,
    required: Iterable[tuple[str, str]] = (),
    forbidden: Iterable[tuple[str, str]] = (),
    tiers: Iterable[Iterable[str]] = (),
    bins: Any = None,
) -> Polytree:
    """Learn the polytree of the strongest dependences: Chow and Liu's forest, with directions.

    It does not work under `jit`.

    Args:
        source: A pandas, Polars or Arrow table, a list of dicts, or a network, whose exact
            distribution then stands in for rows.
        threshold: Two variables may be linked if their dependence exceeds this many bits. By
            default each pair has its own, from its rows and states.
        significance: With the default thresholds, about the chance that independent columns get
            any link at all. Directions are always tested at this level.
        weights, prior, required, forbidden, tiers, bins: As in `learn_network`. The tables of a
            network as the source are never smoothed.

    Returns:
        The network, and which of its arcs have a direction that is known.

    Raises:
        EvidenceError: A column cannot be counted, or the weights are not valid.
        ModelError: An option is not valid, or no polytree meets the constraints.
        TooExpensive: A variable has so many parents that the tables are too large.

    >>> found = tbn.learn_polytree(tbn.example("earthquake"))
    >>> sorted(found.colliders["Alarm"])
    ['Burglary', 'Earthquake']
    """
    if threshold is not None:
        _check_threshold(threshold)
    check_significance(significance)
    check_prior(prior)
    with one_warning_of_bins():
        found = source_of(source, weights, bins=bins)
        check_sample_size(found)
        names = found.structure.names
        constraints = constraints_of(found.structure, required, forbidden, tiers)
    pairs = measure_pairs(found, range(len(names)))
    if threshold is None:
        least = _noise(found, pairs, significance, math.comb(len(names), 2))
    else:
        least = max(threshold, _ROUNDING)
    links = _links(pairs.bits, least, constraints, names)
    neighbours = neighbours_of(links, len(names))
    given = {arc for link in links for arc in (link, link[::-1]) if constraints.settles(*arc)}
    directed, contested = direct(_triples(found, pairs, neighbours, significance), given)
    undecided = direct_rest(neighbours, directed)
    parents = parents_of(directed | undecided, len(names))
    smaller = worded(
        "Raise threshold=, or use spanning_forest() for the links alone.", "Raise --threshold."
    )
    tables = found.tables(families_of(found.structure, parents, smaller))

    def named(arcs: set[Arc]) -> tuple[tuple[str, str], ...]:
        ordered = (arc for link in links for arc in (link, link[::-1]) if arc in arcs)
        return tuple((names[parent], names[child]) for parent, child in ordered)

    return Polytree(
        network_of(found.structure, parents, tables, prior if isinstance(found, RowSource) else 0),
        named(directed),
        named(undecided),
        named(given),
        named(contested),
        pd.DataFrame(pairs.bits, names, names),
    )


def _links(
    bits: np.ndarray, threshold: Any, constraints: Constraints, names: Sequence[str]
) -> list[Arc]:
    """The best forest that has every required arc and only links that may have a direction."""
    required = arcs_of(constraints.required)
    if loops := nx.cycle_basis(nx.Graph(required)):
        raise ModelError(
            f"The required arcs form a loop through {listing([names[v] for v in loops[0]])}, and "
            f"a polytree has none. Use {worded('learn_network()', '--method search')}."
        )
    priority = np.where(
        (constraints.allowed | constraints.allowed.T) & (bits > threshold), bits, -1
    )
    for parent, child in required:
        priority[parent, child] = priority[child, parent] = np.inf
    return sorted(forest(priority, 0), key=lambda link: -np.nan_to_num(bits[link]))


def spanning_forest(dependence: pd.DataFrame, threshold: float = 0.0) -> list[tuple[str, str]]:
    """The links, strongest first, of the forest with the largest total dependence.

    `dependence` is symmetric, as from `pairwise_dependence`. Only a pair above `threshold` can
    be linked, and so never one that is NaN or within rounding of zero.
    """
    _check_threshold(threshold)
    if not (
        isinstance(dependence, pd.DataFrame)
        and dependence.index.equals(dependence.columns)
        and all(map(pd.api.types.is_numeric_dtype, dependence.dtypes))
        and np.allclose(bits := dependence.to_numpy(float, na_value=np.nan), bits.T, equal_nan=True)
    ):
        raise ModelError(
            "spanning_forest() takes a symmetric DataFrame of numbers, with the same labels on "
            "both axes. pairwise_dependence() makes one from rows or from a network."
        )
    names = dependence.columns.tolist()
    return [(names[a], names[b]) for a, b in forest(bits, max(threshold, _ROUNDING))]


def _check_threshold(threshold: Any) -> None:
    if not (isinstance(threshold, numbers.Real) and float(threshold) >= 0):
        raise ModelError(f"threshold= takes a number of bits, at least 0, not {threshold!r}.")


def _noise(source: Source, pairs: Dependence, significance: float, tests: int) -> Any:
    """The bits up to which each pair counts as independent, when there are this many tests."""
    if isinstance(source, RowSource):
        return np.maximum(pairs.by_chance(significance / max(tests, 1)), _ROUNDING)
    return _ROUNDING


def _triples(
    source: Source, pairs: Dependence, neighbours: Sequence[Sequence[int]], significance: float
) -> dict[int, Triples]:
    """The ends of a collider depend on each other only given its centre, and others only without.

    So the support for a collider is I(x; y | centre) - I(x; y), each less what chance explains.
    """
    tests = sum(math.comb(len(own), 2) for own in neighbours)

    def excess(measured: Dependence) -> np.ndarray:
        return np.fmax(measured.bits - _noise(source, measured, significance, tests), 0)

    marginal = excess(pairs)
    centres = [centre for centre, own in enumerate(neighbours) if len(own) > 1]
    groups = [Group(neighbours[centre], centre) for centre in centres]
    return {
        centre: Triples(own, excess(measured) - marginal[np.ix_(own, own)])
        for centre, (own, _), measured in zip(
            centres, groups, measure_groups(source, groups), strict=True
        )
    }
