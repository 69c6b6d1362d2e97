"""A singly connected network from dependence alone: Chow and Liu's tree, then its directions."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from tensorbn.errors import EvidenceError, ModelError
from tensorbn.learn.structure.dependence import Dependence, measure_groups, measure_pairs
from tensorbn.learn.structure.directions import Arc, Triples, direct, direct_rest
from tensorbn.learn.structure.sources import Group, RowSource, Source, source_of
from tensorbn.learn.structure.tables import check_prior, counted_network
from tensorbn.model.network import Network
from tensorbn.notebook import Drawable

_ROUNDING = 1e-12
"""Bits up to this are no dependence. Sums of entropies err by about a hundredth of it."""
_SMALLER = "Raise threshold=, or use spanning_forest() for the links alone."


@dataclass(frozen=True, eq=False, repr=False)
class Polytree(Drawable):
    """What `learn_polytree` found. An arc is (parent, child), and the strongest come first."""

    network: Network
    directed: tuple[tuple[str, str], ...]
    """The arcs whose direction the data give."""
    undecided: tuple[tuple[str, str], ...]
    """The other arcs, as `network` directs them."""
    contested: tuple[tuple[str, str], ...]
    """Those of `directed` with weaker evidence for the reverse: a hidden cause or a loop."""
    dependence: pd.DataFrame
    """As from `pairwise_dependence`."""

    @property
    def colliders(self) -> dict[str, tuple[str, ...]]:
        """The variables that several of `directed` point to, each with those parents."""
        parents: dict[str, tuple[str, ...]] = {}
        for parent, child in self.directed:
            parents[child] = (*parents.get(child, ()), parent)
        return {child: own for child, own in parents.items() if len(own) > 1}

    def to_frame(self) -> pd.DataFrame:
        """A row for each arc, with its dependence and what is known of its direction."""
        status = (
            dict.fromkeys(self.directed, "directed")
            | dict.fromkeys(self.undecided, "undecided")
            | dict.fromkeys(self.contested, "contested")
        )
        rows = [(*arc, self.dependence.at[arc], status[arc]) for arc in status]
        frame = pd.DataFrame(rows, columns=["parent", "child", "bits", "direction"])
        return frame.sort_values("bits", ascending=False, kind="stable", ignore_index=True)

    def __repr__(self) -> str:
        return (
            f"<Polytree of {len(self.network):,} variables, with {len(self.directed):,} directed "
            f"and {len(self.undecided):,} undecided arcs>"
        )


def learn_polytree(
    source: Any,
    *,
    threshold: float | None = None,
    significance: float = 0.001,
    weights: Any = None,
    prior: float | None = None,
) -> Polytree:
    """The polytree of the strongest dependences in a table, a list of dicts or a network.

    Two variables may be linked if their dependence exceeds `threshold` bits. By default each
    pair has its own, from its rows and states, such that independent columns get any link at all
    with a probability of about `significance`. Directions are always tested at that level.
    `weights` is a column's name, or for each row the number of times that it counts.

    `prior` is added to every count of the tables. By default one row is spread over each
    distribution, so that no row is impossible. A network as the source is never smoothed.
    """
    if threshold is not None:
        _check_threshold(threshold)
    if not (isinstance(significance, numbers.Real) and 0 < significance < 1):
        raise ModelError(f"significance= takes a number between 0 and 1, not {significance!r}.")
    check_prior(prior)
    found = source_of(source, weights)
    names = found.structure.names
    pairs = measure_pairs(found, range(len(names)))
    if weights is not None and pairs.rows.max() < 2:
        raise EvidenceError(
            f"The weights add up to {pairs.rows.max():.3g}, but each is a number of rows. "
            "Multiply shares by the size of the sample."
        )
    if threshold is None:
        links = _forest(pairs.bits, _noise(found, pairs, significance, math.comb(len(names), 2)))
    else:
        links = _forest(pairs.bits, max(threshold, _ROUNDING))
    neighbours: list[list[int]] = [[] for _ in names]
    for a, b in links:
        neighbours[a].append(b)
        neighbours[b].append(a)
    directed, contested = direct(_triples(found, pairs, neighbours, significance))
    undecided = direct_rest(neighbours, directed)

    def named(arcs: set[Arc]) -> tuple[tuple[str, str], ...]:
        ordered = (arc for link in links for arc in (link, link[::-1]) if arc in arcs)
        return tuple((names[parent], names[child]) for parent, child in ordered)

    return Polytree(
        counted_network(found, directed | undecided, prior, _SMALLER),
        named(directed),
        named(undecided),
        named(contested),
        pd.DataFrame(pairs.bits, names, names),
    )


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
    return [(names[a], names[b]) for a, b in _forest(bits, max(threshold, _ROUNDING))]


def _check_threshold(threshold: Any) -> None:
    if not (isinstance(threshold, numbers.Real) and float(threshold) >= 0):
        raise ModelError(f"threshold= takes a number of bits, at least 0, not {threshold!r}.")


def _forest(bits: np.ndarray, threshold: float | np.ndarray) -> list[Arc]:
    a, b = np.nonzero(np.triu(bits > threshold, 1))
    order = np.argsort(-bits[a, b], kind="stable")
    a, b = a[order], b[order]
    # Only the order matters, and ranks leave no ties to the library.
    ranks = coo_array((np.arange(1.0, len(a) + 1), (a, b)), bits.shape)
    chosen = np.sort(minimum_spanning_tree(ranks).data).astype(int) - 1
    return list(zip(a[chosen].tolist(), b[chosen].tolist(), strict=True))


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
