"""Gates as XDSL's <noisymax>, in which the first state is the highest and wins.

A gate whose last state is the highest is written with its states reversed. A property of the
node names its kind, by which the reader turns it back.
"""

from collections.abc import Sequence

import numpy as np

from tensorbn.model.gates.noisy import NoisyAnd, NoisyMax, NoisyMin, NoisyOr, OrderedGate
from tensorbn.model.node import Node, as_labels

KIND = "tensorbn_kind"
"""The id of the property."""

RISING = (NoisyMax.__name__, NoisyOr.__name__)


def is_noisymax(node: Node) -> bool:
    """Whether the node is an ordered gate each of whose parents has a state without effect."""
    return isinstance(node, OrderedGate) and all(
        len(_inactive(block[:, :: -node.direction])) for block in node.causes.values()
    )


def _inactive(block: np.ndarray) -> np.ndarray:
    return np.flatnonzero((block[:, -1] == 1) & ~block[:, :-1].any(1))


def strengths_of(block: np.ndarray) -> list[int]:
    """A parent's states in the order of their rows, of which the last must have no effect.

    One swap is its own inverse, so it does not matter which way a reader applies it.
    """
    order, inactive = list(range(len(block))), _inactive(block)[-1]
    order[inactive], order[-1] = order[-1], order[inactive]
    return order


def as_gate(
    name: str,
    kind: str | None,
    states: Sequence[str],
    parents: Sequence[str],
    blocks: Sequence[np.ndarray],
    leak: np.ndarray,
) -> OrderedGate:
    """The gate of this kind, or the nearest that holds these very rows. Default: `NoisyMin`."""
    causes = dict(zip(as_labels(name, "parents", parents), blocks, strict=True))
    if kind not in RISING:
        binary = kind == NoisyAnd.__name__ and len(states) == 2
        return (NoisyAnd if binary else NoisyMin)(name, states, causes, leak)
    gate = NoisyMax(name, states, causes, leak)
    rows = gate.rows()
    if kind == NoisyMax.__name__ or len(states) != 2 or (rows[:, 0] != 1 - rows[:, 1]).any():
        return gate
    strengths = {
        parent: block[1, 1] if len(block) == 2 and block[0, 1] == 0 else block[:, 1]
        for parent, block in causes.items()
    }
    return NoisyOr(name, states, strengths, leak[1])
