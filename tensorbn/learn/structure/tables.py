"""The tables of a learned graph, from counts."""

from collections.abc import Iterable, Sequence

import numpy as np

from tensorbn.evidence.from_data import check_table_sizes
from tensorbn.learn.structure.graphs import members
from tensorbn.model.network import Network
from tensorbn.model.structure import Structure
from tensorbn.model.table import Table


def families_of(structure: Structure, parents: Sequence[int], remedy: str) -> list[list[int]]:
    """Return the variables of each table: the parents, then the child.

    `remedy` ends the message of `TooExpensive` if the tables are too large.
    """
    families = [[*members(own), child] for child, own in enumerate(parents)]
    shapes = {structure.names[own[-1]]: [structure.sizes[v] for v in own] for own in families}
    check_table_sizes(shapes, remedy)
    return families


def network_of(
    structure: Structure, parents: Sequence[int], tables: Iterable[np.ndarray], prior: float | None
) -> Network:
    """Return the network whose families have these counts, with `prior` added to each.

    A prior of None spreads one row over each distribution. One without any count is uniform.
    """
    nodes = []
    for family, own, counts in zip(structure.families, parents, tables, strict=True):
        counts = counts + (1 / counts.shape[-1] if prior is None else prior)
        counts = np.where(counts.any(-1, keepdims=True), counts, 1)
        names = [structure.names[parent] for parent in members(own)]
        nodes.append(
            Table(family.name, family.states, counts / counts.sum(-1, keepdims=True), names)
        )
    return Network(nodes)


def spread_prior(network: Network) -> dict[str, float]:
    """Return the `prior` for `fit` that spreads one row over each distribution."""
    return {
        name: 1 / size for name, size in zip(network.names, network.structure.sizes, strict=True)
    }
