"""Where the restarts begin."""

from collections.abc import Collection, Iterator

import numpy as np

from tensorbn.learn.parameters.pooling import Pooling
from tensorbn.model.gates.gate import Gate
from tensorbn.model.network import Network

_DIGITS = 9


def starts_of(
    network: Network, pooling: Pooling, hidden: Collection[int], restarts: int, seed: int | None
) -> list[np.ndarray]:
    """The network's own entries, and then ones drawn uniformly.

    No method parts two things that the tables treat alike, so such tables are half redrawn.
    """
    random = np.random.default_rng(seed)
    first, *others = (
        pooling.normalize(random.exponential(size=pooling.entries)) for _ in range(restarts)
    )
    own, _ = pooling.start()
    alike = np.zeros(len(pooling.cells))
    for node in _symmetric(network, hidden):
        alike[slice(*pooling.offsets[node : node + 2])] = 1
    return [np.where(pooling.pool(alike) > 0, (own + first) / 2, own), *others]


def _symmetric(network: Network, hidden: Collection[int]) -> Iterator[int]:
    """The nodes that cannot tell two states of a hidden variable apart, or two such variables."""
    structure, seen = network.structure, set()
    for variable in sorted(hidden):
        if not (children := sorted(structure.graph.successors(variable))):
            continue
        effects = np.hstack([_by_state(network, child, variable) for child in children])
        effects = effects.round(_DIGITS)
        role = tuple(children), effects.tobytes()
        if role in seen or len(np.unique(effects, axis=0)) < len(effects):
            yield from children
        seen.add(role)


def _by_state(network: Network, child: int, parent: int) -> np.ndarray:
    """A child's numbers for each state of a parent."""
    node, axis = network.node(child), network.structure.parents[child].index(parent)
    if isinstance(node, Gate):
        return node.rows()[node.spans[axis]]
    return np.moveaxis(node.table(), axis, 0).reshape(node.family.shape[axis], -1)
