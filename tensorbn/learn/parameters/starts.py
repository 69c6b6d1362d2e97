"""Where the restarts begin."""

from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from tensorbn.arrays import segment_max
from tensorbn.learn.parameters.pooling import Pooling
from tensorbn.model.gates.gate import Gate
from tensorbn.model.network import Network

_DIGITS = 9
_ROUNDING = 1e-11
"""Derivatives that differ by at most this share are equal."""


def starts_of(
    network: Network,
    pooling: Pooling,
    hidden: Collection[int],
    restarts: int,
    seed: int | None,
    counts_at: Callable[[np.ndarray], np.ndarray],
) -> list[np.ndarray]:
    """Return the entries that each restart begins at: the network's own, and then random ones.

    No method parts two things that the tables treat alike, so such tables are half redrawn. A
    distribution of which the rows say nothing is never redrawn, as no method would move it back.
    Where its numbers were only a random guess, it becomes uniform, so that no seed shows.
    `counts_at` gives the objective's counts for some entries.
    """
    random = np.random.default_rng(seed)
    first, *others = (
        pooling.normalize(random.exponential(size=pooling.entries)) for _ in range(restarts)
    )
    own, _ = pooling.start()
    alike = _entries_of(pooling, _symmetric(network, hidden))
    notes = enumerate(network.structure.notes)
    guessed = _entries_of(pooling, (node for node, said in notes if said.is_guess))
    if not (others or alike.any() or guessed.any()):
        return [own]
    probe = (own + first) / 2
    silent = _is_flat(pooling, counts_at(probe) / probe)
    kept = np.where(guessed, pooling.normalize(np.ones_like(own)), own)
    return [np.where(silent, kept, start) for start in (np.where(alike, probe, own), *others)]


def _entries_of(pooling: Pooling, nodes: Iterable[int]) -> np.ndarray:
    """Return, by entry, whether it belongs to one of these nodes."""
    cells = np.zeros(len(pooling.cells))
    for node in nodes:
        cells[slice(*pooling.offsets[node : node + 2])] = 1
    return pooling.pool(cells) > 0


def _is_flat(pooling: Pooling, derivatives: np.ndarray) -> np.ndarray:
    """Return, by entry, whether the objective is the same for any numbers in its distribution.

    Then all its entries have one derivative, which at a random point they otherwise have not.
    """
    which = pooling.distributions
    highest = segment_max(derivatives, which, pooling.entries)[which]
    lowest = -segment_max(-derivatives, which, pooling.entries)[which]
    return highest - lowest <= _ROUNDING * np.abs(highest)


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
