"""The tables of a learned graph, from counts."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorbn.errors import ModelError
from tensorbn.evidence.from_data import check_table_sizes
from tensorbn.learn.structure.directions import Arc
from tensorbn.learn.structure.sources import RowSource, Source
from tensorbn.model.network import Network
from tensorbn.model.table import Table


def check_prior(prior: Any) -> None:
    """Raise `ModelError` unless this can be a learner's `prior`."""
    if not (prior is None or (isinstance(prior, numbers.Real) and 0 <= float(prior) < math.inf)):
        raise ModelError(f"prior= takes a count to add to every entry, at least 0, not {prior!r}.")


def counted_network(
    source: Source, arcs: Iterable[Arc], prior: float | None, remedy: str
) -> Network:
    """Return the network with these arcs, each table from the rows that observe its whole family.

    `prior` is added to every count. None spreads one row over each distribution, or nothing if
    the source is a network, whose probabilities are exact. A distribution with no count is
    uniform. `remedy` ends the message of `TooExpensive` if the tables are too large.
    """
    structure = source.structure
    families: list[list[int]] = [[variable] for variable in range(len(structure.names))]
    for parent, child in sorted(arcs):
        families[child].insert(-1, parent)
    shapes = {structure.names[own[-1]]: [structure.sizes[v] for v in own] for own in families}
    check_table_sizes(shapes, remedy)
    tables = []
    for scope, counts in zip(families, source.tables(families), strict=True):
        if isinstance(source, RowSource):
            counts = counts + (1 / counts.shape[-1] if prior is None else prior)
        counts = np.where(counts.any(-1, keepdims=True), counts, 1)
        family, parents = structure.families[scope[-1]], [structure.names[v] for v in scope[:-1]]
        rows = counts / counts.sum(-1, keepdims=True)
        tables.append(Table(family.name, family.states, rows, parents))
    return Network(tables)
